"""Predictions of any model, as a directory or archive with one image per frame."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from mjuglass.core import Array, InvalidInputError, NotFoundError, Size
from mjuglass.dataset import NameIndex
from mjuglass.formats import FileEntry, decode_mask_values, list_files

_MAX_UINT8 = 255
_MAX_CLASS_COUNT = 8

Quantizer = Callable[[Array], Array]
"""Converts the values of a prediction file to a uint8 probability."""


def find_prediction_files(
    directory: Path, frame_ids: Sequence[str], open_archives: ExitStack
) -> list[FileEntry]:
    """Return `<id>.png`, in any letter case, for each id. The least nested file wins.

    Raises:
        NotFoundError: If a frame has none.
    """
    entries = list_files(directory, open_archives)
    index = NameIndex(
        (entry.stem.lower(), entry)
        for entry in entries
        if entry.suffix == ".png" and not entry.is_system_file
    )
    matches = {
        frame_id: index.find_closest_matches(frame_id, ignore_role_tags=False)
        for frame_id in frame_ids
    }
    if missing_ids := [frame_id for frame_id, files in matches.items() if not files]:
        raise NotFoundError(
            f"has no prediction for {len(missing_ids)} of {len(frame_ids)} frames, such as "
            f"{missing_ids[0]}.png. Every frame needs one, even if it is all zeros.",
            directory,
        )
    return list(map(_select_least_nested, matches.values()))


def _select_least_nested(entries: list[FileEntry]) -> FileEntry:
    first, *others = sorted(entries, key=lambda entry: len(entry.directories))
    if others and len(others[0].directories) == len(first.directories):
        raise InvalidInputError(f"{first} and {others[0]} both predict one frame. Keep one.")
    return first


def read_prediction(entry: FileEntry, size: Size) -> Array:
    """Return the file's uint8 or uint16 values. A mask in one color is returned as 0 and 255.

    Raises:
        InvalidInputError: If the image is not of `size`, or has several colors.
    """
    values = decode_mask_values(entry.read_bytes(), entry)
    if (actual_size := Size.from_image(values)) != size:
        raise InvalidInputError(f"is {actual_size}, and the dataset's frames are {size}.", entry)
    if values.dtype in (np.uint8, np.uint16):
        return values
    if (max_value := values.max()) <= _MAX_UINT8:
        return values.clip(0).astype(np.uint8)
    if np.count_nonzero(values) != np.count_nonzero(values == max_value):
        raise InvalidInputError("has several colors. Give a mask or a gray probability.", entry)
    return quantize_binary(values)


def quantize_uint8(values: Array) -> Array:
    """Interpret `values` as a probability from 0 to 255."""
    return values.astype(np.uint8, copy=False)


def quantize_uint16(values: Array) -> Array:
    """Interpret `values` as a probability over the whole range of their type."""
    return quantize_uint8(values >> 8 * (values.itemsize - 1))


def quantize_binary(values: Array) -> Array:
    """Interpret every positive value as glass."""
    return (values > 0) * np.uint8(_MAX_UINT8)


def select_quantizer(max_value: int, used_values: Array, location: object) -> Quantizer:
    """Infer the encoding of a set. One file cannot show whether a small value is a class.

    Args:
        max_value: The highest value in any file.
        used_values: The sorted values at scored pixels, if `max_value` fits 8 bits.
        location: The set, for the error.

    Raises:
        InvalidInputError: If the values look like the indices of several classes.
    """
    if max_value > _MAX_UINT8:
        return quantize_uint16
    if max_value == 1 or (0 < max_value < _MAX_UINT8 and used_values.tolist() == [0, max_value]):
        return quantize_binary
    class_indices = np.setdiff1d(used_values, [0, _MAX_UINT8])
    if 0 < len(class_indices) == class_indices[-1] < _MAX_CLASS_COUNT:
        raise InvalidInputError(
            f"its masks hold the values {', '.join(map(str, used_values))}, so it is unclear which "
            "mean glass. Use 0 and 1, or 0 and 255, or a probability of 0 to 255.",
            location,
        )
    return quantize_uint8
