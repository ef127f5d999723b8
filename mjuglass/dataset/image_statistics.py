"""Statistics of a frame, computed at import so that splits and audits decode no pixels."""

from typing import NamedTuple

import numpy as np

from mjuglass.core import Array, Size

THUMBNAIL_SIZE = Size(64, 48)
ANALYSIS_SIZE = Size(320, 240)
"""The size at which sharpness and edges are measured, whatever the size of the frame."""

_MIN_SATURATED_LEVEL = 250
_MIN_EDGE_GRADIENT_GRAY_LEVELS = 12
_BORDER_PIXELS = 8  # Rectified images often have a blank border.
_DEPTH_SAMPLING_STRIDE_PIXELS = 8


class ImageStatistics(NamedTuple):
    """Statistics of one frame.

    Attributes:
        brightness: The mean gray level, 0 to 255.
        saturated_fraction: The fraction of pixels that are saturated.
        edge_fraction: The fraction of pixels that lie on an edge.
        sharpness: The result of `measure_sharpness`.
        valid_depth_fraction: The fraction of pixels with valid depth.
        median_depth_mm: The median of the valid depth, or 0 if there is none.
    """

    brightness: float
    saturated_fraction: float
    edge_fraction: float
    sharpness: float
    valid_depth_fraction: float
    median_depth_mm: float


PURGED_STATISTICS = ImageStatistics(0, 0, 0, 0, 0, 0)
"""The sentinel for the statistics of a purged frame. Compare by identity."""


def analyze_frame(rgb: Array, depth: Array | None) -> tuple[ImageStatistics, Array]:
    """Return the statistics and gray thumbnail of uint8 `rgb` and `depth` in millimeters."""
    import cv2

    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    gray = cv2.resize(gray, ANALYSIS_SIZE, interpolation=cv2.INTER_AREA)
    inner = gray[_BORDER_PIXELS:-_BORDER_PIXELS, _BORDER_PIXELS:-_BORDER_PIXELS]
    gradient = cv2.max(
        cv2.absdiff(inner[2:, 1:-1], inner[:-2, 1:-1]),
        cv2.absdiff(inner[1:-1, 2:], inner[1:-1, :-2]),
    )
    stride = _DEPTH_SAMPLING_STRIDE_PIXELS
    sampled_depth = np.zeros((1, 1)) if depth is None else depth[::stride, ::stride]
    valid_depth = sampled_depth[sampled_depth > 0]
    statistics = ImageStatistics(
        brightness=float(cv2.mean(inner)[0]),
        saturated_fraction=float(np.count_nonzero(inner >= _MIN_SATURATED_LEVEL) / inner.size),
        edge_fraction=float(
            np.count_nonzero(gradient >= _MIN_EDGE_GRADIENT_GRAY_LEVELS) / gradient.size
        ),
        sharpness=measure_sharpness(inner),
        valid_depth_fraction=valid_depth.size / sampled_depth.size,
        median_depth_mm=float(np.median(valid_depth)) if valid_depth.size else 0.0,
    )
    return statistics, cv2.resize(gray, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)


def measure_sharpness(gray: Array) -> float:
    """Return the sharpness of a gray image along its blurrier axis, from 0 to about 1.

    It compares differences over 1 pixel with those over 4, so it does not depend on contrast.
    """
    import cv2

    def compute_ratio(adjacent: tuple[Array, Array], distant: tuple[Array, Array]) -> float:
        return 2 * cv2.norm(*adjacent) / max(cv2.norm(*distant), 1.0)

    vertical = compute_ratio((gray[1:], gray[:-1]), (gray[4:], gray[:-4]))
    horizontal = compute_ratio((gray[:, 1:], gray[:, :-1]), (gray[:, 4:], gray[:, :-4]))
    # The ratio is 1 for a step edge and 0.5 for a ramp.
    return max(2 * min(vertical, horizontal) - 1, 0.0)
