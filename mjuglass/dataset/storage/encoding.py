"""Compressing and hashing arrays for the store. This is the expensive part, and is thread-safe."""

from typing import NamedTuple

import numpy as np

from mjuglass.core import (
    BACKGROUND,
    GLASS,
    Array,
    CorruptDataError,
    NextStep,
    Size,
    hash_pixels,
    resize_color,
    resize_nearest,
)
from mjuglass.dataset.image_statistics import ImageStatistics, analyze_frame
from mjuglass.dataset.storage.codecs import DEPTH_CODEC, MASK_CODEC, RGB_CODEC


class EncodedImages(NamedTuple):
    """A frame's color and depth at the dataset's size: compressed, hashed and analyzed."""

    rgb_chunk: bytes
    rgb_digest: str
    depth_chunk: bytes | None
    depth_digest: str | None
    statistics: ImageStatistics
    thumbnail: bytes


class EncodedMask(NamedTuple):
    """A mask at the dataset's size: compressed, hashed and counted. Purging erases `chunk`."""

    chunk: bytes | None
    digest: str
    glass_pixels: int
    background_pixels: int


def encode_images(rgb: Array, depth: Array | None, size: Size) -> EncodedImages:
    """Resize uint8 color and uint16 depth in millimeters to `size`, and encode them."""
    rgb = resize_color(rgb, size)
    depth = None if depth is None else resize_nearest(depth, size)
    statistics, thumbnail = analyze_frame(rgb, depth)
    return EncodedImages(
        rgb_chunk=RGB_CODEC.encode(rgb),
        rgb_digest=hash_pixels(rgb),
        depth_chunk=None if depth is None else DEPTH_CODEC.encode(depth),
        depth_digest=None if depth is None else hash_pixels(depth),
        statistics=statistics,
        thumbnail=thumbnail.tobytes(),
    )


def encode_mask(mask: Array, size: Size) -> EncodedMask:
    """Resize a uint8 mask to `size`, and encode it."""
    mask = resize_nearest(mask, size)
    return EncodedMask(
        chunk=MASK_CODEC.encode(mask),
        digest=hash_pixels(mask),
        glass_pixels=int(np.count_nonzero(mask == GLASS)),
        background_pixels=int(np.count_nonzero(mask == BACKGROUND)),
    )


def decode_mask(mask: EncodedMask, size: Size) -> Array:
    """Invert `encode_mask`.

    Raises:
        CorruptDataError: If it fails its checksum.
    """
    try:
        return MASK_CODEC.decode(mask.chunk, size)
    except ValueError as error:
        reason = f"The mask with digest {mask.digest} is corrupt."
        raise CorruptDataError(reason, None, NextStep.VERIFY_DATASET) from error
