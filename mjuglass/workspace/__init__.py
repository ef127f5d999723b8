"""The Python API of a workspace."""
