"""Directories and archives of images as sources of frames."""
