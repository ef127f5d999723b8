"""Decoding mask images, and inferring what their values mean from an entire set.

A mask value is one integer per pixel: a gray level, a palette index, a packed color or `VOID`.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from mjuglass.core import (
    GLASS,
    IGNORE,
    Array,
    InvalidInputError,
    MjuglassError,
    NextStep,
    map_in_threads,
    track_progress,
)
from mjuglass.formats.file_tree import FileEntry
from mjuglass.formats.images import (
    apply_orientation,
    encode_png,
    load_pixels,
    open_image,
    read_orientation,
)

VOID = -1
"""The mask value of index 255 in a class palette, which labelme and VOC use for ignored pixels."""

_COLOR_BIT = 1 << 24
"""Marks a value as a packed color, so that blue (0, 0, 255) differs from gray 255."""
_RED = _COLOR_BIT | 0xFF0000
_WHITE = 255
_MID_GRAY = 127
_TRANS10K_VALUES = frozenset({_WHITE, _RED})

_PALETTE_LENGTH = 256
_VOID_INDEX = 255
_OPAQUE_ALPHA = 255
_ALPHA_THRESHOLD = 127

# A JPEG mask is thresholded according to its maximum: colors such as (128, 0, 0) are never white.
_MIN_JPEG_MAXIMUM = 100
_MAX_DIM_JPEG_MAXIMUM = 200
_DIM_JPEG_THRESHOLD = 64

_MIN_SOFT_EDGE_VALUE_COUNT = 3
_MAX_LISTED_VALUES = 12
_MAX_LISTED_FILES = 3


@dataclass(frozen=True)
class MaskEncoding:
    """The meaning of the values in a set of mask images. All other values are background.

    Attributes:
        glass_values: The values that mean glass.
        ignore_value: The value that marks ignored pixels, as `VOID` always does.
        is_explicit: Whether the user specified `glass_values`.
    """

    glass_values: frozenset[int]
    ignore_value: int | None = None
    is_explicit: bool = False

    def decode(self, data: bytes, location: object) -> Array:
        """Decode an image file to a uint8 H×W mask of `BACKGROUND`, `GLASS` and `IGNORE`.

        Raises:
            InvalidInputError: If `data` is not a usable mask image.
        """
        values = decode_mask_values(data, location)
        if len(self.glass_values) == 1:
            (glass_value,) = self.glass_values
            mask = (values == np.int32(glass_value)).view(np.uint8)
        else:
            mask = np.isin(values, list(self.glass_values)).view(np.uint8)
        if self.ignore_value is not None:
            mask[values == self.ignore_value] = IGNORE
        if values.dtype == np.int16:  # Only a class palette has this dtype.
            mask[values == VOID] = IGNORE
        return mask


STANDARD_ENCODING = MaskEncoding(frozenset({_WHITE}), _MID_GRAY)
"""The encoding that mjuglass writes: 0 is background, 255 is glass and 127 is ignored."""


def encode_mask_png(mask: Array) -> bytes:
    """Encode a mask as a PNG in `STANDARD_ENCODING`."""
    if mask.max() <= GLASS:  # Most masks have no ignored pixels, and need only one pass.
        return encode_png(mask * np.uint8(_WHITE))
    glass = (mask == GLASS).view(np.uint8)
    ignored = (mask == IGNORE).view(np.uint8)
    return encode_png(glass * np.uint8(_WHITE) + ignored * np.uint8(_MID_GRAY))


def parse_mask_value(text: str) -> int:
    """Parse a gray level or palette index such as "1", or a color such as "#800000".

    Raises:
        InvalidInputError: If `text` is neither.
    """
    try:
        if not text.startswith("#"):
            return int(text)
        red, green, blue = bytes.fromhex(text[1:])
    except ValueError as error:
        raise InvalidInputError(
            f"The mask value '{text}' is neither an integer nor a color of the form #rrggbb."
        ) from error
    return int(_pack_colors(np.array([red, green, blue], np.uint8)))


def decode_mask_values(data: bytes, location: object) -> Array:
    """Return the EXIF-oriented H×W mask values of an image file.

    Raises:
        InvalidInputError: If `data` is not a valid image, is floating-point, or is a JPEG that is
            too dark to threshold.
    """
    with open_image(data, location) as image:
        load_pixels(image, location)
        if image.format in ("JPEG", "MPO"):
            values = _threshold_jpeg(image, location)
        elif image.mode == "1":
            values = np.asarray(image.convert("L"))
        elif image.mode == "P":
            values = _decode_palette_values(image)
        elif image.mode in ("L", "I", "F") or image.mode.startswith("I;16"):
            values = np.asarray(image)
        else:
            values = _decode_rgba_values(np.asarray(image.convert("RGBA")))
        if values.dtype.kind == "f":
            raise InvalidInputError("contains floating-point values. Save masks as PNG.", location)
        return apply_orientation(values, read_orientation(image))


def _threshold_jpeg(image: Image.Image, location: object) -> Array:
    brightness = np.asarray(image.convert("RGB")).max(axis=2)
    maximum = int(brightness.max())
    if 0 < maximum < _MIN_JPEG_MAXIMUM:
        raise InvalidInputError(
            f"is a JPEG mask whose maximum value is {maximum}, too low to distinguish from "
            "compression noise. Save it as PNG.",
            location,
        )
    threshold = _MID_GRAY if maximum > _MAX_DIM_JPEG_MAXIMUM else _DIM_JPEG_THRESHOLD
    return (brightness > threshold).astype(np.uint8) * np.uint8(_WHITE)


def _decode_palette_values(image: Image.Image) -> Array:
    """Return the indices of a class map, or the colors of any other palette image."""
    indices = np.asarray(image)
    palette = np.zeros((_PALETTE_LENGTH, 3), np.uint8)
    colors = np.reshape(image.getpalette() or [], (-1, 3))
    palette[: len(colors)] = colors
    packed_palette = _pack_colors(palette)
    used_indices = np.array([index for _, index in image.getcolors() or []])
    used_colors = packed_palette[used_indices]
    is_grayscale = used_colors.max() < _COLOR_BIT and len(set(used_colors)) == len(used_colors)
    # PNG optimizers reorder a palette freely, but a class map keeps black at index 0.
    is_reordered = packed_palette[0] != 0 and (used_colors == 0).any()
    if is_grayscale or is_reordered:
        return packed_palette[indices]
    if packed_palette[_VOID_INDEX] == _WHITE:
        return indices
    return np.where(indices == _VOID_INDEX, np.int16(VOID), indices)


def _decode_rgba_values(rgba: Array) -> Array:
    """Return the colors of the opaque pixels, or the alpha channel if only that holds the mask."""
    values = _pack_colors(rgba)
    alpha = rgba[..., 3]
    if alpha.min() == _OPAQUE_ALPHA:
        return values
    is_visible = alpha > _ALPHA_THRESHOLD
    if values.min() == values.max() or not values[is_visible].any():
        return alpha
    return np.where(is_visible, values, 0)


def _pack_colors(rgb: Array) -> Array:
    """Convert …×3 colors to mask values: the level of a gray, and otherwise a packed color."""
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    is_gray = (red == green) & (red == blue)
    return np.where(is_gray, red, _COLOR_BIT | red << 16 | green << 8 | blue)


class _SetStatistics(NamedTuple):
    """The values in a set of mask images.

    Attributes:
        pixel_counts: The number of pixels with each value. That of 0 is incomplete.
        example_files: The first file that contains each value.
        has_class_with_white: Whether one file contains both white and a lower, nonzero value.
    """

    pixel_counts: Counter[int]
    example_files: dict[int, FileEntry]
    has_class_with_white: bool


def infer_mask_encoding(
    masks: Collection[FileEntry], glass_values: Collection[int] = (), all_labels: bool = False
) -> MaskEncoding:
    """Infer the encoding of a set of mask images from the values in all of them.

    One file alone does not show whether 255 means glass or ignore.

    Args:
        masks: The image files. Unreadable ones are skipped.
        glass_values: The values that mean glass, if the user specified them.
        all_labels: Whether every class of a multi-class set is glass.

    Raises:
        InvalidInputError: If the values are ambiguous, or no mask contains `glass_values`.
    """
    statistics = _compute_set_statistics(masks)
    values = frozenset(statistics.pixel_counts) - {0, VOID}
    if glass_values:
        return _create_explicit_encoding(frozenset(glass_values), values)

    if values <= {_WHITE, _MID_GRAY} and (values != {_MID_GRAY} or len(masks) == 1):
        return STANDARD_ENCODING
    if (len(values) == 1 and _MID_GRAY not in values) or values == _TRANS10K_VALUES:
        return MaskEncoding(values)
    if values == {1, _WHITE} and statistics.has_class_with_white:
        return MaskEncoding(frozenset({1}), _WHITE)
    if _has_soft_edges(statistics.pixel_counts):
        return MaskEncoding(frozenset(range(_MID_GRAY + 1, _WHITE + 1)))
    if all_labels:
        if statistics.has_class_with_white:
            return MaskEncoding(values - {_WHITE}, _WHITE)
        return MaskEncoding(values)

    examples = "; ".join(
        f"{_format_value(value)} in {statistics.example_files[value]}"
        for value in sorted(values)[:_MAX_LISTED_FILES]
    )
    raise InvalidInputError(
        f"The masks contain the values {_format_values(values)} ({examples}), so it is unclear "
        "which mean glass.",
        next_step=NextStep.SET_GLASS_VALUES,
    )


def _create_explicit_encoding(glass_values: frozenset[int], values: frozenset[int]) -> MaskEncoding:
    if values and not glass_values & (values | {0}):
        raise InvalidInputError(
            f"No mask contains the glass value {_format_values(glass_values)}. The masks contain "
            f"{_format_values(values)}.",
            next_step=NextStep.SET_GLASS_VALUES,
        )
    ignore_value = None if glass_values & {0, _WHITE} else _WHITE
    return MaskEncoding(glass_values, ignore_value, is_explicit=True)


def _compute_set_statistics(masks: Collection[FileEntry]) -> _SetStatistics:
    pixel_counts: Counter[int] = Counter()
    example_files: dict[int, FileEntry] = {}
    has_class_with_white = False
    histograms = track_progress(map_in_threads(_count_values, masks), "Reading masks", len(masks))
    for histogram, entry in zip(histograms, masks, strict=True):
        pixel_counts.update(histogram)
        example_files.update(dict.fromkeys(histogram.keys() - example_files.keys(), entry))
        if _WHITE in histogram and any(0 < value < _WHITE for value in histogram):
            has_class_with_white = True
    return _SetStatistics(pixel_counts, example_files, has_class_with_white)


def _count_values(entry: FileEntry) -> dict[int, int]:
    """Return the number of pixels with each value. The value 0 may be omitted."""
    try:
        values = decode_mask_values(entry.read_bytes(), entry)
    except MjuglassError:
        return {}  # The error is reported when the file's frame is read.
    # Most masks are binary, and counting those needs no sort.
    maximum = int(values.max())
    maximum_count = np.count_nonzero(values == maximum)
    if (maximum == 0 and values.dtype.kind == "u") or maximum_count == np.count_nonzero(values):
        return {maximum: int(maximum_count)}
    unique_values, counts = np.unique(values, return_counts=True)
    return dict(zip(unique_values.tolist(), counts.tolist(), strict=True))


def _has_soft_edges(pixel_counts: Counter[int]) -> bool:
    """Return whether the values are those of black and white masks with antialiased edges."""
    gray_values = set(pixel_counts) - {0, _WHITE}
    return (
        len(gray_values) >= _MIN_SOFT_EDGE_VALUE_COUNT
        and min(gray_values) <= _MID_GRAY < max(gray_values) < _WHITE
        and sum(pixel_counts[value] for value in gray_values) < pixel_counts[_WHITE]
    )


def _format_value(value: int) -> str:
    return f"#{value - _COLOR_BIT:06x}" if value >= _COLOR_BIT else str(value)


def _format_values(values: Iterable[int]) -> str:
    texts = [_format_value(value) for value in sorted(values)]
    if len(texts) > _MAX_LISTED_VALUES:
        texts[_MAX_LISTED_VALUES:] = ["…"]
    return ", ".join(texts)
