"""Run-length encoded (RLE) masks, and polygons by COCO's rule, which pycocotools converts to RLE.

RLE counts are the lengths of alternating runs, starting with background.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from mjuglass.core import Array, Size, format_count
from mjuglass.formats.annotations.base import (
    MIN_POLYGON_POINTS,
    DegenerateShapeError,
    Point,
    Rasterizer,
)
from mjuglass.formats.annotations.fields import FieldTypeError, MalformedAnnotationError
from mjuglass.formats.annotations.rasterize import convert_to_stencil

_MAX_OUTLINE_PIXELS = 5_000_000

# COCO's compressed counts: each character is an offset from "0" that holds 5 bits of a count.
_FIRST_CHARACTER = ord("0")
_MAX_CODE = 63
_BITS_PER_CODE = 5
_VALUE_MASK = 0b011111
_SIGN_BIT = 0b010000
_CONTINUATION_BIT = 0b100000
_MAX_CODES_PER_COUNT = 7


def _import_pycocotools() -> Any:
    from pycocotools import mask

    return mask


@dataclass(frozen=True)
class RleUnion:
    """A rasterizer for a union of RLE masks. Merging them is much faster than drawing each.

    Attributes:
        encoders: Functions that return pycocotools RLE objects for a canvas size.
    """

    encoders: list[Callable[[Size], list[Any]]]

    def __call__(self, canvas: Image.Image, value: int) -> None:
        """Fill the union on `canvas` with `value`."""
        size = Size(*canvas.size)
        rle_masks = [rle_mask for encode in self.encoders for rle_mask in encode(size)]
        rle_counts = decompress_counts(_import_pycocotools().merge(rle_masks)["counts"])
        if len(rle_counts) < 2:
            return
        # Runs are in column-major order. Only the bounding box is expanded and transposed.
        left, rle_counts[0] = divmod(rle_counts[0], size.height)
        if len(rle_counts) % 2:
            rle_counts[-1] %= size.height
        columns = expand_counts(rle_counts).reshape(-1, size.height)
        rows = np.flatnonzero(columns.any(axis=0))
        if len(rows):
            stencil = convert_to_stencil(columns[:, rows[0] : rows[-1] + 1])
            origin = int(left), int(rows[0])
            canvas.paste(value, origin, stencil.transpose(Image.Transpose.TRANSPOSE))


def create_coco_polygons(polygons: Sequence[Sequence[Point]]) -> Rasterizer:
    """Return the union of `polygons` by COCO's rule, with coordinates at pixel corners.

    Raises:
        DegenerateShapeError: If no polygon has at least 3 points.
        MalformedAnnotationError: If the outlines are too long.
    """
    outlines = [np.array(points) for points in polygons if len(points) >= MIN_POLYGON_POINTS]
    if not outlines:
        point_count = len(polygons[0]) if polygons else 0
        raise DegenerateShapeError(f"a polygon has {format_count(point_count, 'point')}")
    # pycocotools allocates in proportion to the outline's length, and crashes if that fails.
    if sum(np.abs(np.diff(points, axis=0)).sum() for points in outlines) > _MAX_OUTLINE_PIXELS:
        raise MalformedAnnotationError(
            f"an outline is longer than the limit of {_MAX_OUTLINE_PIXELS:,} pixels"
        )
    coordinates = [points.ravel().tolist() for points in outlines]
    return RleUnion([lambda size: _import_pycocotools().frPyObjects(coordinates, *size.shape)])


def create_coco_mask(counts: object, size: Size) -> Rasterizer:
    """Return a rasterizer for COCO's field `counts`, a compressed string or a list of integers.

    Raises:
        MalformedAnnotationError: If it is neither, or does not cover a mask of `size`.
    """
    if isinstance(counts, str):
        data = counts.encode(errors="surrogatepass")
        parse_counts(decompress_counts(data), size, "counts")
        return RleUnion([lambda _: [{"size": list(size.shape), "counts": data}]])
    rle_mask = {"size": list(size.shape), "counts": parse_counts(counts, size, "counts").tolist()}
    return RleUnion([lambda _: [_import_pycocotools().frPyObjects(rle_mask, *size.shape)]])


def parse_counts(value: Any, size: Size, name: str) -> Array:
    """Parse the field `name` as the RLE counts of a mask of `size`.

    Raises:
        FieldTypeError: If `value` is not a list of integers.
        MalformedAnnotationError: If they do not sum to the number of pixels.
    """
    try:
        rle_counts = np.asarray(value, np.int64)
    except (TypeError, ValueError, OverflowError) as error:
        raise FieldTypeError(name, "a list of integers", value) from error
    pixel_count = size.width * size.height
    if (
        rle_counts.ndim != 1
        or ((rle_counts < 0) | (rle_counts > pixel_count)).any()
        or rle_counts.sum() != pixel_count
    ):
        raise MalformedAnnotationError(
            f"the run lengths in '{name}' do not sum to the mask's "
            f"{format_count(pixel_count, 'pixel')}"
        )
    return rle_counts


def expand_counts(rle_counts: Array) -> Array:
    """Decode RLE counts to a flat bool array."""
    return np.repeat(np.arange(len(rle_counts)) % 2 == 1, rle_counts)


def decompress_counts(data: bytes) -> Array:
    """Decode COCO's compressed RLE counts. The decoder of pycocotools does not validate its input.

    Raises:
        MalformedAnnotationError: If `data` is corrupt.
    """
    codes = np.frombuffer(data, np.uint8).astype(np.int64) - _FIRST_CHARACTER
    ends = np.flatnonzero((codes & _CONTINUATION_BIT) == 0)
    lengths = np.diff(ends, prepend=-1)
    if (
        not len(ends)
        or ends[-1] != len(codes) - 1
        or codes.min() < 0
        or codes.max() > _MAX_CODE
        or lengths.max() > _MAX_CODES_PER_COUNT
    ):
        raise MalformedAnnotationError("the compressed run lengths in 'counts' are corrupt")
    starts = ends - lengths + 1
    shifts = _BITS_PER_CODE * (np.arange(len(codes)) - np.repeat(starts, lengths))
    rle_counts = np.add.reduceat((codes & _VALUE_MASK) << shifts, starts)
    is_negative = (codes[ends] & _SIGN_BIT) != 0
    rle_counts -= is_negative << _BITS_PER_CODE * lengths
    # From the fourth on, each count is stored as its difference from the count two before it.
    for start in (1, 2):
        rle_counts[start::2] = rle_counts[start::2].cumsum()
    return rle_counts
