"""The command line: it parses arguments, calls `Workspace`, and prints the result."""

from mjuglass.cli.application import main

__all__ = ["main"]
