"""Recordings as sources of frames."""
