"""Converting a mask to polygons that rasterize to the same mask."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from mjuglass.core import BACKGROUND, GLASS, IGNORE, Array, Size
from mjuglass.formats.annotations.base import MAX_POINTS_PER_IMAGE, MIN_POLYGON_POINTS
from mjuglass.formats.annotations.rasterize import create_inclusive_polygon

_LAYER_VALUES = (GLASS, IGNORE, BACKGROUND)
_MAX_NESTING_DEPTH = 8
_MAX_POLYGON_COUNT = 500
_MAX_POINT_COUNT = MAX_POINTS_PER_IMAGE // 2


class MaskPolygon(NamedTuple):
    """A polygon whose outline belongs to it, as in labelme.

    Attributes:
        value: The mask value that fills it.
        points: At least 3 vertices, as x, y in pixels.
    """

    value: int
    points: list[list[int]]


def trace_polygons(mask: Array, tolerance_pixels: float = 0) -> list[MaskPolygon] | None:
    """Return polygons in drawing order: glass, its holes, the glass in those, and so on.

    Args:
        mask: A uint8 H×W mask.
        tolerance_pixels: How far an outline may deviate to save vertices. With 0, the polygons
            rasterize to exactly `mask`.

    Returns:
        The polygons, or None if the mask needs more than a person can edit.
    """
    import cv2

    polygons: list[MaskPolygon] = []
    exact_point_count = 0
    canvas = Image.new("L", Size.from_image(mask))
    for value in _LAYER_VALUES * _MAX_NESTING_DEPTH:
        is_missing = (mask == value) & (np.asarray(canvas) != value)
        contours, _ = cv2.findContours(
            is_missing.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        if len(polygons) + len(contours) > _MAX_POLYGON_COUNT:
            return None
        for contour in contours:
            points = pad_polygon(contour[:, 0]).tolist()
            create_inclusive_polygon([(x, y) for x, y in points])(canvas, value)
            exact_point_count += len(points)
            if tolerance_pixels:
                simplified_contour = cv2.approxPolyDP(contour, tolerance_pixels, closed=True)
                if len(simplified_contour) >= MIN_POLYGON_POINTS:
                    points = simplified_contour[:, 0].tolist()
            polygons.append(MaskPolygon(value, points))
        if np.array_equal(np.asarray(canvas), mask):
            return polygons if exact_point_count <= _MAX_POINT_COUNT else None
    return None


def pad_polygon(points: Array) -> Array:
    """Repeat the N×2 `points` of a single pixel or a line until they form a polygon."""
    if len(points) >= MIN_POLYGON_POINTS:
        return points
    return np.resize(points, (MIN_POLYGON_POINTS, 2))
