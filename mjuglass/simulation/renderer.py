"""Rendering a scene as the color and depth sensors of a Gemini Pro on the robot would see it."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from mjuglass.core import Array
from mjuglass.geometry import Calibration, Intrinsics
from mjuglass.simulation.raycast import render_color, render_depth
from mjuglass.simulation.scene import Scene

# The intrinsics are those that owners of the camera report. Its extrinsics are not published, so
# these are invented.
CALIBRATION = Calibration(
    depth=Intrinsics(width=1280, height=800, fx=954.8, fy=954.8, cx=632.8, cy=396.6),
    color=Intrinsics(
        width=640,
        height=480,
        fx=433.8,
        fy=435.5,
        cx=329.1,
        cy=243.7,
        distortion=(0.063, -0.104, 0.0001, -0.0015, 0),
    ),
    rotation=((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    translation_mm=(-10, 0, 0),
)
# 8×3: the columns of `Scene.corners` that hold the x, y and z of each vertex of a box.
_VERTEX_COLUMNS = np.array(list(itertools.product((0, 3), (1, 4), (2, 5))))
_NEAR_PLANE_M = 1e-4
_MILLIMETERS_PER_METER = 1000
_NOISE_SEEDS_PER_SECOND = 1000


class CameraPose(NamedTuple):
    """The pose of a sensor in the scene.

    Attributes:
        origin: Its x, y and z in meters.
        axes: 3×3, with its right, down and forward directions as columns.
    """

    origin: Array
    axes: Array


class RenderedFrame(NamedTuple):
    """One simulated frame, at the sizes of `CALIBRATION`.

    Attributes:
        rgb: The color image.
        raw_depth: uint16 depth in millimeters from the depth sensor's viewpoint; 0 is invalid.
        mask: The exact glass mask of `rgb`, as uint8 0 or 1.
    """

    rgb: Array
    raw_depth: Array
    mask: Array


class Renderer:
    """A simulated RGB-D camera on the robot.

    Args:
        height_m: The height of the color sensor above the floor.
        pitch_degrees: Its tilt, positive downward.
    """

    def __init__(self, height_m: float, pitch_degrees: float) -> None:
        self._height_m = height_m
        self._pitch_radians = math.radians(pitch_degrees)
        self._color_sensor = _Sensor(CALIBRATION.color)
        self._depth_sensor = _Sensor(CALIBRATION.depth)

    def compute_color_pose(self, scene: Scene, time_seconds: float) -> CameraPose:
        """Return the pose of the color sensor after the robot has moved for `time_seconds`."""
        position, heading = scene.compute_robot_pose(time_seconds)
        pitch = self._pitch_radians
        level_forward = np.array([math.cos(heading), math.sin(heading), 0])
        right = np.array([math.sin(heading), -math.cos(heading), 0])
        forward = level_forward * math.cos(pitch) - np.array([0, 0, math.sin(pitch)])
        axes = np.column_stack([right, np.cross(forward, right), forward])
        return CameraPose(position + np.array([0, 0, self._height_m]), axes)

    def render(self, scene: Scene, time_seconds: float) -> RenderedFrame:
        """Return the frame after the robot has moved for `time_seconds`. It is deterministic."""
        color_pose = self.compute_color_pose(scene, time_seconds)
        depth_offset_m = color_pose.axes @ CALIBRATION.translation_mm / _MILLIMETERS_PER_METER
        depth_pose = CameraPose(
            color_pose.origin + depth_offset_m, color_pose.axes @ CALIBRATION.rotation
        )
        noise_seed = int(time_seconds * _NOISE_SEEDS_PER_SECOND)
        color_view = self._color_sensor.build_view(scene, color_pose)
        depth_view = self._depth_sensor.build_view(scene, depth_pose)
        rgb, mask = render_color(*color_view, scene.textures, scene.light_intensity, noise_seed)
        return RenderedFrame(rgb, render_depth(*depth_view, noise_seed), mask)


class _View(NamedTuple):
    """The arguments that both kernels start with. The `raycast` module describes them."""

    rays: Array
    origin: Array
    axes: Array
    boxes: Array
    materials: Array
    pixel_bounds: Array


class _Sensor:
    """The rays of one sensor."""

    def __init__(self, intrinsics: Intrinsics) -> None:
        self._rays = np.stack(np.broadcast_arrays(*intrinsics.compute_rays())).astype(np.float32)
        x, y = self._rays
        # With distortion, x/z varies within a column, and y/z within a row.
        column_slope_ranges = (x.min(axis=0), x.max(axis=0))
        row_slope_ranges = (y.min(axis=1), y.max(axis=1))
        self._slope_ranges = (column_slope_ranges, row_slope_ranges)

    def build_view(self, scene: Scene, pose: CameraPose) -> _View:
        boxes = scene.corners - np.tile(pose.origin, 2)
        return _View(
            rays=self._rays,
            origin=np.ascontiguousarray(pose.origin, np.float32),
            axes=np.ascontiguousarray(pose.axes, np.float32),
            boxes=np.ascontiguousarray(boxes, np.float32),
            materials=scene.materials,
            pixel_bounds=self._compute_pixel_bounds(boxes[:, _VERTEX_COLUMNS] @ pose.axes),
        )

    def _compute_pixel_bounds(self, vertices: Array) -> Array:
        """Return the columns and rows in which each box can appear, so that most rays skip it.

        Args:
            vertices: N×8×3, in the sensor's coordinate frame.
        """
        z = vertices[..., 2]
        is_in_front = z > _NEAR_PLANE_M
        crosses_near_plane = is_in_front.any(axis=1) & ~is_in_front.all(axis=1)
        bounds = []
        for axis, (min_ray_slopes, max_ray_slopes) in enumerate(self._slope_ranges):
            offsets = vertices[..., axis]
            slopes = offsets / np.where(is_in_front, z, 1)
            min_slopes = np.where(is_in_front, slopes, np.inf).min(axis=1)
            max_slopes = np.where(is_in_front, slopes, -np.inf).max(axis=1)
            # A box that extends behind the sensor is unbounded on each side where it has a vertex.
            min_slopes[crosses_near_plane & (offsets < 0).any(axis=1)] = -np.inf
            max_slopes[crosses_near_plane & (offsets > 0).any(axis=1)] = np.inf
            bounds.append(np.searchsorted(max_ray_slopes, min_slopes))
            bounds.append(np.searchsorted(min_ray_slopes, max_slopes, side="right"))
        return np.stack(bounds, axis=1).astype(np.int64)
