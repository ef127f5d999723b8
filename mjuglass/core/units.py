"""Conversions between units."""

NANOSECONDS_PER_SECOND = 1_000_000_000
