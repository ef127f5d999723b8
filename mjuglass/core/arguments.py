"""Validation of arguments to the Python API."""

import math
import numbers
import os
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from mjuglass.core.arrays import MAX_EDGE_PIXELS, Size
from mjuglass.core.errors import InvalidInputError
from mjuglass.core.files import StrPath

_UNIX_TIME_PATTERN = re.compile(r"\d{9,}(\.\d*)?")


def check_positive_number(name: str, value: float | None) -> None:
    """Check that the argument `name` is None, or finite and above 0.

    Raises:
        InvalidInputError: If it is not.
    """
    if value is not None and not (isinstance(value, numbers.Real) and 0 < value < math.inf):
        raise InvalidInputError(f"{name} must be a positive, finite number, not {value!r}.")


def check_integer(name: str, value: int | None, min_value: int = 1) -> None:
    """Check that the argument `name` is None, or an integer of at least `min_value`.

    Raises:
        InvalidInputError: If it is not.
    """
    if value is not None and not (isinstance(value, numbers.Integral) and value >= min_value):
        raise InvalidInputError(f"{name} must be an integer of {min_value} or more, not {value!r}.")


def parse_size(size: Sequence[int] | None) -> Size | None:
    """Convert (width, height) to a `Size`.

    Raises:
        InvalidInputError: If it is not two integers from 1 to `MAX_EDGE_PIXELS`.
    """
    if size is None:
        return None
    edges = list(size) if isinstance(size, Iterable) else []
    if len(edges) != 2 or not all(
        isinstance(edge, numbers.Integral) and 0 < edge <= MAX_EDGE_PIXELS for edge in edges
    ):
        raise InvalidInputError(
            f"size must be (width, height), each from 1 to {MAX_EDGE_PIXELS}, not {size!r}."
        )
    return Size(int(edges[0]), int(edges[1]))


def parse_path(path: StrPath) -> Path:
    """Convert a path, expanding `~` as a shell does for a command."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser rejects "~name.png")


def parse_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """Convert one path or several, so that a string is never iterated as characters."""
    return list(map(parse_path, [paths] if isinstance(paths, str | os.PathLike) else paths))


def parse_strings(values: str | Iterable[str]) -> list[str]:
    """Convert one string or several to a list."""
    return [values] if isinstance(values, str) else list(values)


class TimeBound(NamedTuple):
    """A time that the user specified, in both forms that a frame's time can have.

    Attributes:
        unix_seconds: The instant.
        wall_clock_seconds: Its date and time as written, read as UTC. A file name such as
            IMG_20250301_143010 has no time zone, and is stored that way too.
    """

    unix_seconds: float
    wall_clock_seconds: float

    @classmethod
    def from_unix_seconds(cls, seconds: float) -> "TimeBound":
        """Return a bound that is compared with stored timestamps as they are."""
        return cls(seconds, seconds)

    def get_seconds(self, is_wall_clock: bool) -> float:
        """Return the form that is comparable with a frame's timestamp."""
        return self.wall_clock_seconds if is_wall_clock else self.unix_seconds


def parse_time(value: datetime | float | str | None) -> TimeBound | None:
    """Convert a datetime, an ISO 8601 string or Unix seconds.

    A time without a UTC offset is local time.

    Raises:
        InvalidInputError: If a string is neither a date nor Unix seconds.
    """
    if isinstance(value, str) and not _UNIX_TIME_PATTERN.fullmatch(value):
        try:
            value = datetime.fromisoformat(value.replace("Z", "+00:00"))
        except ValueError:
            raise InvalidInputError(
                f"{value!r} is neither Unix seconds nor a time such as 2025-03-01T14:30."
            ) from None
    if isinstance(value, datetime):
        return TimeBound(value.timestamp(), value.replace(tzinfo=timezone.utc).timestamp())
    return None if value is None else TimeBound.from_unix_seconds(float(value))
