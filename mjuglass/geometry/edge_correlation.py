"""The correlation between the edges of aligned depth and those of a color image.

An edge map is a float32 array of `EDGE_MAP_SIZE`, and all lengths are in its pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mjuglass.core import Array, Size, resize_color, resize_nearest

EDGE_MAP_SIZE = Size(320, 240)

_SEARCH_RADIUS_PIXELS = 12
_MIN_RELATIVE_DEPTH_STEP = 0.04
_MEDIAN_WINDOW_PIXELS = 3
_VIEW_MARGIN_PIXELS = 3
_SMOOTHING_SIGMA_PIXELS = 1
_BACKGROUND_WINDOW_PIXELS = 15
_MIN_EDGE_MAP_DEVIATION = 1e-3
_ZERO_SHIFT_SCORE_RATIO = 0.7
"""No shift is reported if the score without one is at least this fraction of the best score."""


class EdgeAlignment(NamedTuple):
    """The best match between two edge maps.

    Attributes:
        score: The correlation at the best shift, which is near 0 for unrelated images.
        shift: The offset of depth from color, to the right and down, as fractions of the width
            and the height.
    """

    score: float
    shift: tuple[float, float]


def detect_color_edges(rgb: Array) -> Array:
    """Return the edge map of a color image."""
    gray = cv2.cvtColor(resize_color(rgb, EDGE_MAP_SIZE), cv2.COLOR_RGB2GRAY).astype(np.float32)
    dx = cv2.Sobel(gray, cv2.CV_32F, 1, 0)
    dy = cv2.Sobel(gray, cv2.CV_32F, 0, 1)
    return _apply_band_pass(np.sqrt(cv2.magnitude(dx, dy)))


def detect_depth_edges(depth: Array) -> Array:
    """Return an edge map of depth discontinuities and hole boundaries.

    The boundary of the depth camera's field of view is excluded.
    """
    depth = cv2.medianBlur(resize_nearest(depth, EDGE_MAP_SIZE), _MEDIAN_WINDOW_PIXELS)
    kernel = np.ones((3, 3), np.uint8)
    max_depth, min_depth = cv2.dilate(depth, kernel), cv2.erode(depth, kernel)
    edges = (max_depth - min_depth > _MIN_RELATIVE_DEPTH_STEP * max_depth).astype(np.float32)

    view_mask = np.zeros(EDGE_MAP_SIZE.shape, np.uint8)
    valid_mask = (depth > 0).view(np.uint8)
    contours, _ = cv2.findContours(valid_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if contours:
        cv2.fillConvexPoly(view_mask, cv2.convexHull(np.concatenate(contours)), (1,))
    return _apply_band_pass(edges * cv2.erode(view_mask, kernel, iterations=_VIEW_MARGIN_PIXELS))


def _apply_band_pass(edges: Array) -> Array:
    """Smooth `edges` and remove the low frequencies, which unrelated images of rooms share."""
    background = cv2.blur(edges, (_BACKGROUND_WINDOW_PIXELS, _BACKGROUND_WINDOW_PIXELS))
    return cv2.GaussianBlur(edges, (0, 0), _SMOOTHING_SIGMA_PIXELS) - background


def correlate_edges(color_edges: Array, depth_edges: Array, radius: int) -> Array:
    """Return the normalized correlation of two edge maps at each shift of up to `radius` pixels.

    The result is a square of side 2 × `radius` + 1 with zero shift at its center. It is all zeros
    if either map has no edges.
    """
    template = depth_edges[radius:-radius, radius:-radius]
    if min(template.std(), color_edges.std()) < _MIN_EDGE_MAP_DEVIATION:
        return np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    return cv2.matchTemplate(color_edges, template, cv2.TM_CCORR_NORMED)


def measure_edge_alignment(color_edges: Array, depth_edges: Array) -> EdgeAlignment:
    """Find the shift at which two edge maps correlate best."""
    scores = correlate_edges(color_edges, depth_edges, _SEARCH_RADIUS_PIXELS)
    _, best_score, _, (x, y) = cv2.minMaxLoc(scores)
    center = _SEARCH_RADIUS_PIXELS
    # A straight edge matches at any shift along itself, so a shift must be clearly better.
    if scores[center, center] >= _ZERO_SHIFT_SCORE_RATIO * best_score:
        return EdgeAlignment(best_score, (0.0, 0.0))
    shift = (center - x) / EDGE_MAP_SIZE.width, (center - y) / EDGE_MAP_SIZE.height
    return EdgeAlignment(best_score, shift)
