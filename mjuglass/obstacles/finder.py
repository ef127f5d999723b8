"""Glass as an obstacle: depth with the panes filled in, and a laser scan of that depth."""

import math
from typing import NamedTuple

import numpy as np

from mjuglass.core import Array, InvalidInputError, threshold_probability
from mjuglass.geometry import Intrinsics
from mjuglass.obstacles.plane_fitting import LevelRays, convert_to_meters, estimate_pane_depth

_MIN_RANGE_M = 0.05
_MAX_RANGE_M = 10.0
_BEAM_WIDTH_RADIANS = math.radians(0.5)
_STOP_DISTANCE_M = 0.6
"""An obstacle within this distance must stop the robot."""
_OCCLUDER_MARGIN_MM = 50
"""Valid depth that is this far in front of a pane is a separate object."""

# A point is an obstacle between these heights. The lower one grows with distance, as noise does.
_FLOOR_TOLERANCE_M = 0.04
_FLOOR_TOLERANCE_PER_METER = 0.02
_MAX_OBSTACLE_HEIGHT_M = 2.0


class Obstacles(NamedTuple):
    """The obstacles in one frame.

    Attributes:
        depth: uint16 H×W millimeters, with each pane's estimated depth. Glass at an unknown
            distance is 0.
        unknown: bool H×W, true for glass at an unknown distance.
        ranges: For each beam from right to left, the horizontal distance to the nearest obstacle
            in meters. NaN is unknown.
        angle_min: The bearing of the first beam in radians; left is positive.
        angle_increment: The angle between beams in radians.
        unknown_beams: For each beam, whether it crosses glass at an unknown distance.
    """

    depth: Array
    unknown: Array
    ranges: Array
    angle_min: float
    angle_increment: float
    unknown_beams: Array

    @property
    def cautious_ranges(self) -> Array:
        """`ranges` with glass at an unknown distance put at 0.6 m, as ROS costmaps discard NaN."""
        return np.where(self.unknown_beams, np.fmin(self.ranges, _STOP_DISTANCE_M), self.ranges)

    def scan_fields(self) -> dict[str, float]:
        """Return the scalar fields of a ROS `LaserScan`, as keyword arguments."""
        return {
            "angle_min": self.angle_min,
            "angle_max": self.angle_min + self.angle_increment * (len(self.ranges) - 1),
            "angle_increment": self.angle_increment,
            "time_increment": 0.0,
            "scan_time": 0.0,
            "range_min": _MIN_RANGE_M,
            "range_max": _MAX_RANGE_M,
        }


class ObstacleFinder:
    """Converts one camera's depth and glass predictions to obstacles.

    Args:
        intrinsics: The intrinsics of the color camera, at the size of the frames.
        height_mm: The camera's height above the floor.
        pitch_degrees: The angle of its optical axis below the horizontal.
    """

    def __init__(self, lens: Intrinsics, height_mm: float, pitch_degrees: float) -> None:
        self.intrinsics = lens
        self._rays = LevelRays(lens, height_mm, pitch_degrees)
        self._angle_min = float(self._rays.bearings.min())
        beam_positions = (self._rays.bearings - self._angle_min) / _BEAM_WIDTH_RADIANS
        self._beam_indices = np.rint(beam_positions).astype(int)
        self._distance_per_depth = np.linalg.norm(self._rays.horizontal, axis=2)

    def __call__(self, depth: Array, probability: Array) -> Obstacles:
        """Find the obstacles in one frame.

        Args:
            depth: uint16 H×W millimeters, aligned to the color image; 0 is invalid.
            probability: The H×W probability of glass, or a binary mask.

        Raises:
            InvalidInputError: If `depth` is not uint16, or a shape differs from the intrinsics'.
        """
        expected_shape = self.intrinsics.size.shape
        if depth.dtype != np.uint16 or not depth.shape == probability.shape == expected_shape:
            raise InvalidInputError(
                f"depth must be uint16, and depth and probability must have shape "
                f"{expected_shape}, but depth is {depth.dtype} {depth.shape} and probability is "
                f"{probability.shape}."
            )
        is_glass = np.ascontiguousarray(threshold_probability(probability))
        pane_depth_m = estimate_pane_depth(self._rays, depth, is_glass)
        is_unknown = is_glass & np.isnan(pane_depth_m)

        # Depth that was measured through glass is discarded: it would report the path as free.
        pane_depth_mm = np.rint(np.nan_to_num(pane_depth_m) * 1000).astype(np.uint16)
        is_occluder = (depth > 0) & (depth + np.float32(_OCCLUDER_MARGIN_MM) < pane_depth_mm)
        filled_depth = np.where(is_glass & ~is_occluder, pane_depth_mm, depth)

        ranges = self._compute_ranges(filled_depth, is_glass)
        unknown_beams = np.zeros(len(ranges), bool)
        unknown_beams[self._beam_indices[is_unknown]] = True
        # A range claims free space up to it. One within the stop distance is safe to keep.
        ranges[unknown_beams & (ranges > _STOP_DISTANCE_M)] = np.nan
        return Obstacles(
            filled_depth, is_unknown, ranges, self._angle_min, _BEAM_WIDTH_RADIANS, unknown_beams
        )

    def _compute_ranges(self, depth: Array, is_glass: Array) -> Array:
        """Return the horizontal distance in meters to the nearest obstacle in each beam."""
        depth_m = convert_to_meters(depth)
        distances_m = depth_m * self._distance_per_depth
        heights_m = depth_m * self._rays.vertical + self._rays.camera_height_m
        is_above_floor = heights_m > _FLOOR_TOLERANCE_M + _FLOOR_TOLERANCE_PER_METER * distances_m
        is_at_obstacle_height = is_above_floor & (heights_m < _MAX_OBSTACLE_HEIGHT_M)
        is_obstacle = (depth > 0) & (is_at_obstacle_height | is_glass)
        ranges = np.full(self._beam_indices.max() + 1, np.inf, np.float32)
        np.minimum.at(ranges, self._beam_indices[is_obstacle], distances_m[is_obstacle])
        # ROS interprets infinity as free space, which missing depth does not prove.
        ranges[ranges > _MAX_RANGE_M] = np.nan
        return ranges
