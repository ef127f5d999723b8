"""Rasterizers for polygons, ellipses and bitmaps."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from mjuglass.core import Array
from mjuglass.formats.annotations.base import (
    MIN_POLYGON_POINTS,
    DegenerateShapeError,
    Point,
    Rasterizer,
    require_points,
)


def create_inclusive_polygon(points: Sequence[Point]) -> Rasterizer:
    """Return a polygon by the rule of Pillow and labelme: truncated coordinates, outline included.

    Raises:
        DegenerateShapeError: If there are fewer than 3 points.
    """
    require_points(points, MIN_POLYGON_POINTS, "polygon", allow_more=True)
    return lambda canvas, value: ImageDraw.Draw(canvas).polygon(points, value, value)


def create_ellipse(center: Point, radii: Point, angle_degrees: float) -> Rasterizer:
    """Return an ellipse as CVAT exports it: drawn by OpenCV, with integer center and radii.

    Raises:
        DegenerateShapeError: If a radius is not positive.
    """
    if min(radii) <= 0:
        raise DegenerateShapeError("an ellipse has no radius")

    def rasterize_ellipse(canvas: Image.Image, value: int) -> None:
        import cv2

        binary_mask = np.zeros((canvas.height, canvas.width), np.uint8)
        pixel_center, axes = ((round(x), round(y)) for x, y in (center, radii))
        cv2.ellipse(binary_mask, pixel_center, axes, angle_degrees % 360, 0, 360, (1,), cv2.FILLED)
        paste_bitmap(canvas, value, binary_mask.view(bool))

    return rasterize_ellipse


def create_bitmap(decode_bitmap: Callable[[], Array], left: int = 0, top: int = 0) -> Rasterizer:
    """Return a rasterizer for a bool H×W array that is decoded only if it is drawn."""
    return lambda canvas, value: paste_bitmap(canvas, value, decode_bitmap(), left, top)


def paste_bitmap(
    canvas: Image.Image, value: int, binary_mask: Array, left: int = 0, top: int = 0
) -> None:
    """Set `canvas` to `value` where `binary_mask` is true, clipped to the canvas."""
    canvas.paste(value, (left, top), convert_to_stencil(binary_mask))


def convert_to_stencil(binary_mask: Array) -> Image.Image:
    """Convert a bool H×W array to the 0/255 image that `Image.paste` takes as a mask."""
    return Image.fromarray(binary_mask.view(np.uint8) * np.uint8(255))


def rotate_points(points: Sequence[Point], center: Point, angle_degrees: float) -> list[Point]:
    """Rotate `points` about `center`, clockwise in image coordinates."""
    cos, sin = math.cos(math.radians(angle_degrees)), math.sin(math.radians(angle_degrees))
    center_x, center_y = center
    offsets = [(x - center_x, y - center_y) for x, y in points]
    return [(center_x + dx * cos - dy * sin, center_y + dx * sin + dy * cos) for dx, dy in offsets]
