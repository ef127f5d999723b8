"""Formatting of quantities and suggestions in messages."""

from collections.abc import Iterable
from difflib import get_close_matches

_DURATION_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))


def format_count(count: int, noun: str) -> str:
    """Return `count` with a regular `noun`, as in "1 frame" and "1,200 frames"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_duration(seconds: float) -> str:
    """Return `seconds` in the largest unit that gives a value of at least 2."""
    for unit, unit_seconds in _DURATION_UNITS:
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{seconds:.0f} s"


def format_bytes(byte_count: float) -> str:
    """Return `byte_count` in decimal MB or GB."""
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.1f} MB"


def format_suggestion(value: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice closest to `value`, or all if none is close."""
    choices = list(choices)
    if closest := get_close_matches(value.lower(), choices, n=1):
        return f"Did you mean '{closest[0]}'?"
    return f"Choose from: {', '.join(choices)}."
