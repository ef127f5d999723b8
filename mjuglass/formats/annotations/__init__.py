"""Annotation files: one module for each format, all parsed into the same shapes."""
