"""Bringing annotations to the dataset's frames."""
