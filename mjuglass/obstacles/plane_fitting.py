"""Estimating the depth of glass panes from the depth of their frames and floor contacts.

Panes are assumed to be vertical, so each is a line in the top view. Points are in meters, in a
level coordinate frame at the camera: x forward, y left, and z up from the floor.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mjuglass.core import Array
from mjuglass.geometry import Intrinsics

_BOUNDARY_WIDTH_PIXELS = 3
_FLOOR_BAND_M = 0.15
"""Points within this distance of the floor plane count as being on the floor."""
_MAX_SAMPLE_POINTS = 600
_MAX_LINES_PER_PANE = 2
_MAX_FRAME_THICKNESS_M = 0.08
_MAX_PANE_DEPTH_M = 10.0
_MAX_FRACTION_BELOW_FLOOR = 0.02

_RANSAC_ITERATIONS = 96
_INLIER_TOLERANCE_M = 0.04
_MIN_INLIER_COUNT = 20
_MIN_LINE_LENGTH_M = 0.15
_LINE_LENGTH_PERCENTILES = (3, 97)
_MAX_FRACTION_BEHIND_LINE = 0.1
_MIN_INCIDENCE_COSINE = 0.15

_DENSITY_CELL_M = 0.03
_DENSITY_CELL_STRIDE = 1 << 16
_DENSITY_WEIGHT_EXPONENT = -0.75

_MIN_GLASS_POINT_COUNT = 8
_BEARING_PERCENTILES = (2, 98)
_EPSILON = 1e-6


class LevelRays:
    """The ray through each pixel in the level frame, scaled so that ray × depth is the point.

    Args:
        intrinsics: The intrinsics of the camera.
        height_mm: The camera's height above the floor.
        pitch_degrees: The angle of its optical axis below the horizontal.

    Attributes:
        horizontal: The x and y components, float32 H×W×2.
        vertical: The z component, float32 H×W.
        bearings: The horizontal angle in radians, H×W; left is positive.
        camera_height_m: The z coordinate of the rays' origin.
    """

    def __init__(self, intrinsics: Intrinsics, height_mm: float, pitch_degrees: float) -> None:
        ray_x, ray_y = np.broadcast_arrays(*intrinsics.compute_rays())
        cos, sin = math.cos(math.radians(pitch_degrees)), math.sin(math.radians(pitch_degrees))
        self.horizontal = np.stack([cos - sin * ray_y, -ray_x], axis=2).astype(np.float32)
        self.vertical = (-sin - cos * ray_y).astype(np.float32)
        self.bearings = np.arctan2(self.horizontal[..., 1], self.horizontal[..., 0])
        self.camera_height_m = height_mm / 1000


class _Line(NamedTuple):
    """The top-view points p with `normal` · p = `offset_m`.

    Attributes:
        normal: A unit vector that points away from the camera.
        offset_m: The distance of the line from the camera.
        inliers: The N×2 points that the line was fitted to.
    """

    normal: Array
    offset_m: float
    inliers: Array

    def compute_signed_distances(self, points: Array) -> Array:
        """Return the distance of N×2 `points` from the line; behind it is positive."""
        return points @ self.normal - self.offset_m

    def select_points_in_front(self, points: Array) -> Array:
        """Return the `points` that are too far in front of the line to belong to its frame."""
        return points[self.compute_signed_distances(points) < -_MAX_FRAME_THICKNESS_M]


def convert_to_meters(depth: Array) -> Array:
    """Convert uint16 millimeters to float32 meters."""
    return depth * np.float32(0.001)


def estimate_pane_depth(rays: LevelRays, depth: Array, is_glass: Array) -> Array:
    """Return the depth of each glass pixel, from planes fitted to each connected pane.

    Args:
        rays: The camera's rays.
        depth: uint16 H×W millimeters; 0 is invalid.
        is_glass: A contiguous bool H×W mask.

    Returns:
        float32 H×W meters along the optical axis; NaN outside glass and where no plane fits.
    """
    pane_depth_m = np.full(depth.shape, np.nan, np.float32)
    label_count, labels, boxes, _ = cv2.connectedComponentsWithStats(is_glass.view(np.uint8))
    margin = _BOUNDARY_WIDTH_PIXELS
    kernel = np.ones((2 * margin + 1, 2 * margin + 1), np.uint8)
    for label in range(1, label_count):
        x, y, width, height, _ = boxes[label]
        window = np.s_[
            max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin
        ]
        is_pane = labels[window] == label
        depth_m = convert_to_meters(depth[window])
        horizontal_rays, vertical_rays = rays.horizontal[window], rays.vertical[window]

        is_boundary = cv2.dilate(is_pane.view(np.uint8), kernel).view(bool) & ~is_glass[window]
        is_floor = depth_m * vertical_rays + rays.camera_height_m < _FLOOR_BAND_M
        is_floor_contact = is_boundary & is_floor & np.roll(is_pane, margin, axis=0)
        lines = _find_pane_lines(
            _sample_points(horizontal_rays, depth_m, is_floor_contact),
            _sample_points(horizontal_rays, depth_m, is_boundary),
        )
        if not lines:
            continue

        glass_points = _sample_points(horizontal_rays, depth_m, is_pane & ~is_floor)
        lines = [_refine_offset(line, glass_points) for line in lines]
        depths_m = _intersect_rays(lines, horizontal_rays[is_pane], rays.bearings[window][is_pane])
        # A plane that puts the glass below the floor belongs to an object behind the glass.
        heights_m = depths_m * vertical_rays[is_pane] + rays.camera_height_m
        if np.mean(heights_m < -_FLOOR_BAND_M) < _MAX_FRACTION_BELOW_FLOOR:
            pane_depth_m[window][is_pane] = depths_m
    return pane_depth_m


def _sample_points(horizontal_rays: Array, depth_m: Array, is_selected: Array) -> Array:
    """Return the top-view points of at most `_MAX_SAMPLE_POINTS` selected, valid pixels."""
    rows, columns = np.nonzero(is_selected & (depth_m > 0))
    stride = len(rows) // _MAX_SAMPLE_POINTS + 1
    rows, columns = rows[::stride], columns[::stride]
    return horizontal_rays[rows, columns] * depth_m[rows, columns, None]


def _find_pane_lines(floor_contact_points: Array, boundary_points: Array) -> list[_Line]:
    """Fit lines to a pane's floor contact first, and then to the rest of its boundary.

    The frame is the farthest object along the boundary, because any other object that touches the
    pane's outline is in front of it.
    """
    lines: list[_Line] = []
    for constraint_points in (floor_contact_points, boundary_points):
        points = constraint_points
        for line in lines:
            points = line.select_points_in_front(points)
        while len(lines) < _MAX_LINES_PER_PANE:
            best_line = _find_best_line(points, constraint_points)
            if best_line is None:
                break
            lines.append(best_line)
            points = best_line.select_points_in_front(points)
    return lines


def _find_best_line(points: Array, constraint_points: Array) -> _Line | None:
    """Fit a line to `points` by RANSAC, among those with few `constraint_points` behind them."""
    if len(points) < _MIN_INLIER_COUNT:
        return None
    weights = _compute_density_weights(points)
    rng = np.random.default_rng(0)
    starts, ends = points[
        rng.choice(len(points), (2, _RANSAC_ITERATIONS), p=weights / weights.sum())
    ]
    lengths = np.linalg.norm(ends - starts, axis=1)
    normals = _rotate_clockwise(ends - starts) / np.maximum(lengths, _EPSILON)[:, None]
    normals *= np.sign(np.einsum("nd,nd->n", normals, starts))[:, None]
    offsets = np.einsum("nd,nd->n", normals, starts)[:, None]

    residuals = np.abs(normals @ points.T - offsets)
    scores = (1 - (residuals / _INLIER_TOLERANCE_M) ** 2).clip(0) @ weights
    # A line that points at the camera is depth noise along a ray, not a visible surface.
    is_facing_camera = offsets[:, 0] > _MIN_INCIDENCE_COSINE * np.linalg.norm(starts, axis=1)
    is_behind = normals @ constraint_points.T - offsets > _MAX_FRAME_THICKNESS_M
    is_farthest = is_behind.mean(axis=1) < _MAX_FRACTION_BEHIND_LINE
    scores[~((lengths > _MIN_LINE_LENGTH_M) & is_facing_camera & is_farthest)] = 0

    inliers = points[residuals[scores.argmax()] < _INLIER_TOLERANCE_M]
    if not scores.any() or len(inliers) < _MIN_INLIER_COUNT:
        return None
    line = _fit_line(inliers)
    # A single post, however tall, does not constrain the pane's direction.
    start, end = np.percentile(inliers @ _rotate_clockwise(line.normal), _LINE_LENGTH_PERCENTILES)
    return line if end - start > _MIN_LINE_LENGTH_M else None


def _compute_density_weights(points: Array) -> Array:
    """Return a weight for each point that falls with the number of points in its grid cell.

    A tall post is one dense cell in the top view, and must not outweigh a long sill.
    """
    cell_keys = np.floor(points / _DENSITY_CELL_M) @ (1, _DENSITY_CELL_STRIDE)
    _, cell_indices, point_counts = np.unique(cell_keys, return_inverse=True, return_counts=True)
    return point_counts[cell_indices] ** _DENSITY_WEIGHT_EXPONENT


def _rotate_clockwise(vectors: Array) -> Array:
    """Rotate …×2 `vectors` by 90 degrees."""
    return vectors[..., ::-1] * (1, -1)


def _fit_line(points: Array) -> _Line:
    """Fit a line to `points` by total least squares."""
    centroid = points.mean(axis=0)
    _, eigenvectors = np.linalg.eigh((points - centroid).T @ (points - centroid))
    normal = eigenvectors[:, 0]
    normal = normal * np.sign(normal @ centroid)
    return _Line(normal, float(normal @ centroid), points)


def _refine_offset(line: _Line, glass_points: Array) -> _Line:
    """Move `line` to the median of the nearby `glass_points`, if there are enough.

    A frame protrudes from its glass, and the little valid depth on the glass measures how far.
    """
    distances_m = line.compute_signed_distances(glass_points)
    is_nearby = (distances_m > -_INLIER_TOLERANCE_M) & (distances_m < _MAX_FRAME_THICKNESS_M)
    if np.count_nonzero(is_nearby) < _MIN_GLASS_POINT_COUNT:
        return line
    return line._replace(offset_m=line.offset_m + np.median(distances_m[is_nearby]))


def _intersect_rays(lines: list[_Line], horizontal_rays: Array, bearings: Array) -> Array:
    """Return the depth in meters at which each of N×2 rays meets a line; NaN if out of range.

    A ray uses the first line whose inliers span its bearing, or else the line closest in bearing.
    """
    depths_m = np.full(len(horizontal_rays), np.nan, np.float32)
    min_bearing_gaps = np.full(len(horizontal_rays), np.inf)
    for line in lines:
        inlier_bearings = np.arctan2(line.inliers[:, 1], line.inliers[:, 0])
        min_bearing, max_bearing = np.percentile(inlier_bearings, _BEARING_PERCENTILES)
        bearing_gaps = np.maximum(min_bearing - bearings, bearings - max_bearing).clip(0)
        line_depths_m = line.offset_m / np.maximum(horizontal_rays @ line.normal, _EPSILON)
        depths_m = np.where(bearing_gaps < min_bearing_gaps, line_depths_m, depths_m)
        min_bearing_gaps = np.minimum(bearing_gaps, min_bearing_gaps)
    return np.where((depths_m > 0) & (depths_m < _MAX_PANE_DEPTH_M), depths_m, np.nan)
