"""Keeping a frame's calibration consistent with the size at which the frame is stored."""

import json
from contextlib import suppress
from functools import lru_cache

from mjuglass.core import Size


@lru_cache(maxsize=256)
def fit_calibration(text: str | None, size: Size) -> str | None:
    """Return the JSON of a `Calibration` with its color intrinsics scaled to `size`.

    Text that is not a calibration, which only a foreign export can contain, is returned unchanged.
    """
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        color = json.loads(text or "")["color"]
        if (color["width"], color["height"]) != size:
            from mjuglass.geometry import Calibration

            return Calibration.model_validate_json(text or "").resize_color(size).model_dump_json()
    return text
