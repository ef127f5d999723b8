"""Random rooms made of axis-aligned boxes, and the robot's path through them.

Lengths are in meters, and z points up. A range is the bounds of a uniform distribution. Changing
the order of the random samples changes the scene that a seed gives.
"""

import math
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mjuglass.core import Array

# The materials. They are plain integers, because the numba kernels compare them.
OPAQUE = 0
GLASS_PANE = 1
INFRARED_ABSORBER = 2

_Range = tuple[float, float]
_Point = tuple[float, float, float]

_ROOM_HALF_WIDTH_M = 5
_CEILING_HEIGHT_M = 2.6
_FLOOR_Z_EXTENT_M = (-0.1, 0.001)

_PARTITION_DISTANCE_RANGE_M = (1.45, 1.95)
_PARTITION_HALF_LENGTH_M = 2
_POSTS_PER_PARTITION = 5
_POST_JITTER_M = 0.2
_POST_HALF_WIDTH_M = 0.025
_POST_HALF_THICKNESS_M = 0.05
_WALL_HALF_THICKNESS_M = 0.04
_PANE_HALF_THICKNESS_M = 0.004
_PANE_SILL_RANGE_M = (0.03, 0.1)
_WINDOW_SILL_RANGE_M = (0.25, 0.6)

_FAR_FURNITURE_COUNT = 12
_FAR_FURNITURE_DISTANCE_RANGE_M = (2.4, 4.2)
_FAR_FURNITURE_HALF_WIDTH_RANGE_M = (0.2, 0.5)
_NEAR_FURNITURE_COUNT = 3
_NEAR_FURNITURE_DISTANCE_RANGE_M = (1.3, 1.5)
_NEAR_FURNITURE_HALF_WIDTH_RANGE_M = (0.08, 0.18)
_FURNITURE_HEIGHT_PER_HALF_WIDTH_RANGE = (1.5, 3.5)
_BLACK_FURNITURE_PROBABILITY = 0.25

_ROOM_BRIGHTNESS_RANGE = (0.55, 0.95)
_FLOOR_BRIGHTNESS_RANGE = (0.3, 0.8)
_WALL_BRIGHTNESS_RANGE = (0.5, 0.95)
_POST_BRIGHTNESS_RANGE = (0.1, 0.5)
_GLASS_BRIGHTNESS_RANGE = (0.8, 1)
_FURNITURE_BRIGHTNESS_RANGE = (0.3, 1)
_BLACK_FURNITURE_BRIGHTNESS_RANGE = (0.05, 0.15)
_CHANNEL_GAIN_RANGE = (0.7, 1)
_TILES_PER_METER_RANGE = (1.5, 6)
_LIGHT_INTENSITY_RANGE = (0.55, 1.15)

_PATH_RADIUS_M = 0.7
_SPEED_M_PER_SECOND = 0.3
_HEADING_OFFSET_RANGE_RADIANS = (0.2, 1.1)
_YAW_AMPLITUDE_RADIANS = 0.4
_YAW_FREQUENCY_RADIANS_PER_SECOND = 0.5


class _Panel(Enum):
    """The part of a partition between two posts."""

    PANE = "pane"
    WINDOW = "window"
    WALL = "wall"
    DOORWAY = "doorway"


_PANEL_PROBABILITIES = {
    _Panel.PANE: 0.45,
    _Panel.WINDOW: 0.15,
    _Panel.WALL: 0.27,
    _Panel.DOORWAY: 0.13,
}


class _Texture(NamedTuple):
    red: float
    green: float
    blue: float
    tiles_per_meter: float


class _Box(NamedTuple):
    min_corner: _Point
    max_corner: _Point
    material: int
    texture: _Texture


class Scene:
    """Four partitions with panes and doorways, inside a furnished room. Box 0 is the room.

    Args:
        seed: Selects a series of scenes.
        index: Selects a scene of that series.

    Attributes:
        corners: N×6 float32: the minimum x, y and z of each box, then the maximum.
        materials: N int32: the material of each box.
        textures: N×4 float32: red, green and blue from 0 to 1, and tiles per meter.
        light_intensity: The factor by which all colors are scaled.
    """

    def __init__(self, seed: int, index: int) -> None:
        rng = np.random.default_rng([seed, index])
        boxes = _sample_boxes(rng)
        self.corners = np.array([[*box.min_corner, *box.max_corner] for box in boxes], np.float32)
        self.materials = np.array([box.material for box in boxes], np.int32)
        self.textures = np.array([box.texture for box in boxes], np.float32)
        self.light_intensity = rng.uniform(*_LIGHT_INTENSITY_RANGE)
        self._start_angle_radians = rng.uniform(0, math.tau)
        self._heading_offset_radians = rng.uniform(*_HEADING_OFFSET_RANGE_RADIANS)

    def compute_robot_pose(self, time_seconds: float) -> tuple[Array, float]:
        """Return the robot's position on the floor (x, y, 0), and its heading in radians.

        The robot circles the center of the room, facing outward, with an oscillating heading.
        """
        angle = self._start_angle_radians + time_seconds * _SPEED_M_PER_SECOND / _PATH_RADIUS_M
        position = _PATH_RADIUS_M * np.array([math.cos(angle), math.sin(angle), 0])
        yaw = _YAW_AMPLITUDE_RADIANS * math.sin(_YAW_FREQUENCY_RADIANS_PER_SECOND * time_seconds)
        return position, angle + self._heading_offset_radians + yaw


def _sample_boxes(rng: np.random.Generator) -> list[_Box]:
    boxes = [
        _create_room_box((0, _CEILING_HEIGHT_M), _sample_texture(rng, _ROOM_BRIGHTNESS_RANGE)),
        _create_room_box(_FLOOR_Z_EXTENT_M, _sample_texture(rng, _FLOOR_BRIGHTNESS_RANGE)),
    ]
    for normal_axis in (0, 1):
        for sign in (-1, 1):
            offset_m = sign * rng.uniform(*_PARTITION_DISTANCE_RANGE_M)
            boxes += _sample_partition(rng, normal_axis, offset_m)
    boxes += [
        _sample_furniture(rng, _FAR_FURNITURE_DISTANCE_RANGE_M, _FAR_FURNITURE_HALF_WIDTH_RANGE_M)
        for _ in range(_FAR_FURNITURE_COUNT)
    ]
    boxes += [
        _sample_furniture(rng, _NEAR_FURNITURE_DISTANCE_RANGE_M, _NEAR_FURNITURE_HALF_WIDTH_RANGE_M)
        for _ in range(_NEAR_FURNITURE_COUNT)
    ]
    return boxes


def _create_room_box(z_extent: _Range, texture: _Texture) -> _Box:
    """Return an opaque box with the footprint of the room."""
    min_corner = (-_ROOM_HALF_WIDTH_M, -_ROOM_HALF_WIDTH_M, z_extent[0])
    max_corner = (_ROOM_HALF_WIDTH_M, _ROOM_HALF_WIDTH_M, z_extent[1])
    return _Box(min_corner, max_corner, OPAQUE, texture)


def _sample_texture(rng: np.random.Generator, brightness_range: _Range) -> _Texture:
    red, green, blue = rng.uniform(*brightness_range) * rng.uniform(*_CHANNEL_GAIN_RANGE, size=3)
    return _Texture(red, green, blue, rng.uniform(*_TILES_PER_METER_RANGE))


def _sample_partition(rng: np.random.Generator, normal_axis: int, offset_m: float) -> list[_Box]:
    """Return a row of posts and panels in the plane where x (axis 0) or y (1) is `offset_m`."""
    wall_texture = _sample_texture(rng, _WALL_BRIGHTNESS_RANGE)
    post_texture = _sample_texture(rng, _POST_BRIGHTNESS_RANGE)
    glass_texture = _sample_texture(rng, _GLASS_BRIGHTNESS_RANGE)
    full_height = (0, _CEILING_HEIGHT_M)
    boxes = []

    def add_slab(
        extent: _Range, z_extent: _Range, half_thickness_m: float, material: int, texture: _Texture
    ) -> None:
        normal_extent = (offset_m - half_thickness_m, offset_m + half_thickness_m)
        x, y = (normal_extent, extent) if normal_axis == 0 else (extent, normal_extent)
        boxes.append(_Box((x[0], y[0], z_extent[0]), (x[1], y[1], z_extent[1]), material, texture))

    posts = np.linspace(-_PARTITION_HALF_LENGTH_M, _PARTITION_HALF_LENGTH_M, _POSTS_PER_PARTITION)
    posts += rng.uniform(-_POST_JITTER_M, _POST_JITTER_M, _POSTS_PER_PARTITION)
    for post in posts:
        extent = (post - _POST_HALF_WIDTH_M, post + _POST_HALF_WIDTH_M)
        add_slab(extent, full_height, _POST_HALF_THICKNESS_M, OPAQUE, post_texture)
    for extent in pairwise(posts):
        panel = _sample_panel(rng)
        if panel is _Panel.WALL:
            add_slab(extent, full_height, _WALL_HALF_THICKNESS_M, OPAQUE, wall_texture)
        elif panel is not _Panel.DOORWAY:
            is_window = panel is _Panel.WINDOW
            sill_height_m = rng.uniform(*_WINDOW_SILL_RANGE_M if is_window else _PANE_SILL_RANGE_M)
            sill_texture = wall_texture if is_window else post_texture
            glass_z_extent = (sill_height_m, _CEILING_HEIGHT_M)
            add_slab(extent, (0, sill_height_m), _WALL_HALF_THICKNESS_M, OPAQUE, sill_texture)
            add_slab(extent, glass_z_extent, _PANE_HALF_THICKNESS_M, GLASS_PANE, glass_texture)
    return boxes


def _sample_panel(rng: np.random.Generator) -> _Panel:
    panels = list(_PANEL_PROBABILITIES)
    return panels[rng.choice(len(panels), p=list(_PANEL_PROBABILITIES.values()))]


def _sample_furniture(
    rng: np.random.Generator, distance_range_m: _Range, half_width_range_m: _Range
) -> _Box:
    distance_m = rng.uniform(*distance_range_m)
    half_width_m = rng.uniform(*half_width_range_m)
    angle = rng.uniform(0, math.tau)
    is_black = rng.random() < _BLACK_FURNITURE_PROBABILITY
    height_m = rng.uniform(*_FURNITURE_HEIGHT_PER_HALF_WIDTH_RANGE) * half_width_m
    brightness_range = (
        _BLACK_FURNITURE_BRIGHTNESS_RANGE if is_black else _FURNITURE_BRIGHTNESS_RANGE
    )
    x = distance_m * math.cos(angle)
    y = distance_m * math.sin(angle)
    return _Box(
        min_corner=(x - half_width_m, y - half_width_m, 0),
        max_corner=(x + half_width_m, y + half_width_m, height_m),
        material=INFRARED_ABSORBER if is_black else OPAQUE,
        texture=_sample_texture(rng, brightness_range),
    )
