"""Inferring the unit of an image set's depth."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from mjuglass.core import Array, InvalidInputError, MjuglassError, NextStep
from mjuglass.formats import FileEntry, decode_depth

_SAMPLE_COUNT = 16
_SAMPLING_STRIDE = 4
_MIN_PLAUSIBLE_MEDIAN_MM = 300
_MAX_PLAUSIBLE_MEDIAN_MM = 6500
_MAX_UINT16 = 65535


def sample_raw_depth(entries: Sequence[FileEntry]) -> dict[FileEntry, Array]:
    """Decode about `_SAMPLE_COUNT` evenly spaced files, and return them subsampled."""
    samples = {}
    for entry in entries[:: max(1, len(entries) // _SAMPLE_COUNT)]:
        with suppress(MjuglassError):  # The error is reported when the frame is read.
            raw_depth = decode_depth(entry.read_bytes(), entry)
            samples[entry] = raw_depth[::_SAMPLING_STRIDE, ::_SAMPLING_STRIDE].copy()
    return samples


def require_same_dtype(samples: Iterable[tuple[FileEntry, Array]]) -> None:
    """Check that one explicit unit can apply to all samples.

    Raises:
        InvalidInputError: If they mix 8-bit, 16-bit and floating-point depth.
    """
    examples = {_format_dtype(raw_depth): entry for entry, raw_depth in samples}
    if len(examples) > 1:
        details = " and ".join(f"{entry} is {dtype}" for dtype, entry in examples.items())
        raise InvalidInputError(
            f"{details}, so one depth unit cannot fit both. Import them separately."
        )


def require_16_bit_depth(raw_depth: Array, location: object) -> None:
    """Check that depth has the only type for which a unit can be assumed.

    Raises:
        InvalidInputError: If it is 8-bit or floating-point.
    """
    if (dtype := _format_dtype(raw_depth)) != "16-bit":
        raise InvalidInputError(
            f"is {dtype} depth, whose unit is unknown.", location, NextStep.SET_DEPTH_UNIT
        )


def infer_depth_unit(samples: dict[FileEntry, Array], layout_unit_mm: float | None) -> float:
    """Return the millimeters per depth value: the layout's unit, or else 1 if that is plausible.

    Raises:
        InvalidInputError: If the samples are unlikely to be in millimeters.
    """
    for entry, raw_depth in samples.items():
        require_16_bit_depth(raw_depth, entry)
    if layout_unit_mm or not samples:
        return layout_unit_mm or 1.0
    example = next(iter(samples))
    if any("normali" in name.lower() for name in (example.root.name, *example.directories)):
        raise InvalidInputError("normalized depth is not metric.", example, NextStep.SET_DEPTH_UNIT)
    valid_depth = np.concatenate(
        [raw_depth[(raw_depth > 0) & (raw_depth < _MAX_UINT16)] for raw_depth in samples.values()]
    )
    median_mm = float(np.median(valid_depth)) if valid_depth.size else None
    if median_mm and not _MIN_PLAUSIBLE_MEDIAN_MM <= median_mm <= _MAX_PLAUSIBLE_MEDIAN_MM:
        raise InvalidInputError(
            f"read as millimeters, this set's median depth is {median_mm / 1000:.2f} m, which is "
            "unlikely indoors. It may be in another unit, or scaled per image.",
            example,
            NextStep.SET_DEPTH_UNIT,
        )
    return 1.0


def _format_dtype(raw_depth: Array) -> str:
    if raw_depth.dtype.kind == "f":
        return "floating-point"
    return "8-bit" if raw_depth.dtype.itemsize == 1 else "16-bit"
