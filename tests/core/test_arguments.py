import math
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest

from mjuglass import InvalidInputError
from mjuglass.core import (
    MAX_EDGE_PIXELS,
    check_positive_number,
    parse_paths,
    parse_size,
    parse_strings,
    parse_time,
)

# The output of `date -d 2025-03-01T14:30Z +%s`.
UNIX_SECONDS = 1740839400


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, "1"])
def test_check_positive_number_names_invalid_argument(value):
    with pytest.raises(InvalidInputError, match=r"^fps must be"):
        check_positive_number("fps", value)


def test_parse_size_converts_numpy_integers():
    size = parse_size(np.array([64, 48]))
    assert (size.width, size.height) == (64, 48)
    assert type(size.width) is int


@pytest.mark.parametrize("size", [64, (64,), (0, 48), (64.0, 48), (MAX_EDGE_PIXELS + 1, 48), "64"])
def test_parse_size_rejects_invalid_value(size):
    with pytest.raises(InvalidInputError, match=r"^size must be"):
        parse_size(size)


@pytest.mark.parametrize("paths", ["images", Path("images"), ["images"]])
def test_parse_paths_accepts_one_or_several(paths):
    assert parse_paths(paths) == [Path("images")]


def test_parse_strings_does_not_iterate_string():
    assert parse_strings("glass") == ["glass"]


@pytest.mark.parametrize(
    "value",
    [
        UNIX_SECONDS,
        str(UNIX_SECONDS),
        "2025-03-01T14:30Z",
        "2025-03-01T15:30+01:00",
        datetime(2025, 3, 1, 14, 30, tzinfo=timezone.utc),
    ],
)
def test_parse_time_returns_unix_seconds(value):
    assert parse_time(value).unix_seconds == UNIX_SECONDS


@pytest.mark.parametrize("value", ["2025-03-01T14:30", "2025-03-01T14:30+08:00"])
def test_parse_time_keeps_wall_clock_as_written(value):
    assert parse_time(value).wall_clock_seconds == UNIX_SECONDS


def test_parse_time_rejects_other_text():
    with pytest.raises(InvalidInputError, match="'yesterday'"):
        parse_time("yesterday")
