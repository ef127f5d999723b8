"""Decoding and encoding color and depth images.

Every decoder takes a `location`, which names the image in its errors.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from mjuglass.core import Array, InvalidInputError, NextStep, Size

MAX_PIXEL_COUNT = 120_000_000
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"}

_PILLOW_FORMATS = ["PNG", "JPEG", "BMP", "WEBP", "TIFF", "PPM"]
_PNG_SIGNATURE = b"\x89PNG"
_PNG_BIT_DEPTH_OFFSET = 24
_JPEG_QUALITY = 90
_MAX_DEPTH_MM = np.iinfo(np.uint16).max


class _Transform(NamedTuple):
    """An optional horizontal mirroring, followed by a counterclockwise rotation."""

    is_mirrored: bool
    quarter_turn_count: int


NORMAL_ORIENTATION = 1
_TRANSFORMS_BY_ORIENTATION = {
    2: _Transform(is_mirrored=True, quarter_turn_count=0),
    3: _Transform(is_mirrored=False, quarter_turn_count=2),
    4: _Transform(is_mirrored=True, quarter_turn_count=2),
    5: _Transform(is_mirrored=True, quarter_turn_count=1),
    6: _Transform(is_mirrored=False, quarter_turn_count=3),
    7: _Transform(is_mirrored=True, quarter_turn_count=3),
    8: _Transform(is_mirrored=False, quarter_turn_count=1),
}


@contextmanager
def open_image(source: bytes | Path, location: object) -> Iterator[Image.Image]:
    """Yield a Pillow image whose pixels are decoded on first use.

    Raises:
        InvalidInputError: If `source` is not an image, has more than `MAX_PIXEL_COUNT` pixels, or
            fails to decode inside the block.
    """
    size_reason = f"has more than the limit of {MAX_PIXEL_COUNT // 10**6} million pixels."
    file = source if isinstance(source, Path) else io.BytesIO(source)
    try:
        with Image.open(file, formats=_PILLOW_FORMATS) as image:
            if image.width * image.height > MAX_PIXEL_COUNT:
                raise InvalidInputError(size_reason, location)
            yield image
    except Image.DecompressionBombError as error:
        raise InvalidInputError(size_reason, location) from error
    except UnidentifiedImageError as error:
        raise InvalidInputError("is not an image." if source else "is empty.", location) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InvalidInputError(f"is a corrupt image ({error}).", location) from error


def load_pixels(image: Image.Image, location: object) -> None:
    """Decode the pixels of `image`, inside the block of `open_image`.

    Raises:
        InvalidInputError: If a TIFF tag has the wrong type, for which Pillow raises `TypeError`.
    """
    try:
        image.load()
    except TypeError as error:
        raise InvalidInputError(f"is a corrupt image ({error}).", location) from error


def read_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation of `image`, from 1 (normal) to 8."""
    if image.format == "PNG" and "exif" not in image.info:
        return NORMAL_ORIENTATION  # getexif() would decode the entire image.
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if orientation in _TRANSFORMS_BY_ORIENTATION else NORMAL_ORIENTATION


def apply_orientation(pixels: Array, orientation: int) -> Array:
    """Mirror and rotate stored `pixels` as their EXIF `orientation` specifies."""
    if orientation == NORMAL_ORIENTATION:
        return pixels
    transform = _TRANSFORMS_BY_ORIENTATION[orientation]
    if transform.is_mirrored:
        pixels = pixels[:, ::-1]
    return np.ascontiguousarray(np.rot90(pixels, transform.quarter_turn_count))


def read_file_orientation(data: bytes, location: object) -> int:
    """Return the EXIF orientation of an image file, from 1 (normal) to 8.

    Raises:
        InvalidInputError: If `data` is not a valid image.
    """
    with open_image(data, location) as image:
        return read_orientation(image)


def read_oriented_size(source: bytes | Path, location: object) -> Size:
    """Return the size of an image file after EXIF orientation, without decoding its pixels.

    Raises:
        InvalidInputError: If `source` is not a valid image.
    """
    with open_image(source, location) as image:
        transform = _TRANSFORMS_BY_ORIENTATION.get(read_orientation(image))
        if transform and transform.quarter_turn_count % 2:
            return Size(width=image.height, height=image.width)
        return Size(image.width, image.height)


def decode_color(data: bytes, location: object) -> tuple[Array, int]:
    """Return the EXIF-oriented uint8 H×W×3 pixels of an image file, and its EXIF orientation.

    Raises:
        InvalidInputError: If `data` is not a valid image, or has the pixel format of depth.
    """
    with open_image(data, location) as image:
        if image.mode.startswith(("I", "F")):
            raise InvalidInputError(
                "has one channel of 16 bits or more, so it is depth, not color. Keep depth files "
                "in a directory named 'depth'.",
                location,
            )
        load_pixels(image, location)
        rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        orientation = read_orientation(image)
    return apply_orientation(rgb, orientation), orientation


def decode_depth(data: bytes, location: object) -> Array:
    """Return the EXIF-oriented H×W raw depth of an image file, in its own unit and dtype.

    Raises:
        InvalidInputError: If `data` is not a valid image, or its color channels differ.
    """
    with open_image(data, location) as image:
        if image.mode.startswith("RGB") and _is_16_bit_png(data):
            # Pillow would silently keep only the high byte of each channel.
            import imagecodecs

            raw_depth = imagecodecs.png_decode(data)
        else:
            load_pixels(image, location)
            raw_depth = np.asarray(image.convert("RGB") if image.mode in ("P", "LA") else image)
        orientation = read_orientation(image)
    if raw_depth.ndim == 3:
        if (raw_depth[..., 1:3] != raw_depth[..., :1]).any():
            raise InvalidInputError("is a color visualization of depth, not raw depth.", location)
        raw_depth = raw_depth[..., 0]
    return apply_orientation(raw_depth, orientation)


def _is_16_bit_png(data: bytes) -> bool:
    return data.startswith(_PNG_SIGNATURE) and data[_PNG_BIT_DEPTH_OFFSET] == 16


def convert_to_millimeters(raw_depth: Array, unit_mm: float, location: object) -> Array:
    """Convert raw depth to uint16 millimeters. Negative and non-finite values become 0.

    Args:
        raw_depth: H×W depth of any numeric dtype.
        unit_mm: Millimeters per raw depth value.
        location: The name of the image in errors.

    Raises:
        InvalidInputError: If a value exceeds 65,535 mm.
    """
    if unit_mm == 1 and raw_depth.dtype == np.uint16:
        return raw_depth
    depth_mm = np.rint(raw_depth * np.float64(unit_mm))
    if raw_depth.dtype.kind != "u":
        depth_mm[~(np.isfinite(depth_mm) & (depth_mm > 0))] = 0
    max_depth_mm = depth_mm.max()
    if max_depth_mm > _MAX_DEPTH_MM:
        raise InvalidInputError(
            f"at {unit_mm:g} mm per value, depth reaches {max_depth_mm / 1000:.0f} m, above the "
            f"limit of {_MAX_DEPTH_MM // 1000} m.",
            location,
            NextStep.SET_DEPTH_UNIT,
        )
    return depth_mm.astype(np.uint16)


def encode_png(pixels: Array) -> bytes:
    """Encode a color image, uint16 depth or a uint8 mask as PNG, favoring speed over size."""
    from imagecodecs import PNG, png_encode

    is_mask = pixels.ndim == 2 and pixels.itemsize == 1
    row_filter = PNG.FILTER.NONE if is_mask else PNG.FILTER.UP
    # Searching for matches other than runs takes 50% longer, and the file is no smaller.
    data = png_encode(
        np.ascontiguousarray(pixels), level=1, strategy=PNG.STRATEGY.RLE, filter=row_filter
    )
    return bytes(data)


def encode_jpeg(rgb: Array) -> bytes:
    """Encode a uint8 H×W×3 image as JPEG."""
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()
