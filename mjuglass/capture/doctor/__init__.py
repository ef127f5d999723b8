"""Diagnosing the host and the cameras before a recording depends on them."""
