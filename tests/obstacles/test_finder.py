import numpy as np
import pytest

from benchmarks.panes import MOUNTINGS, measure_accuracy
from mjuglass import Intrinsics, ObstacleFinder
from mjuglass.core.errors import InvalidInputError

INTRINSICS = Intrinsics(width=320, height=240, fx=200, fy=200, cx=160, cy=120)
CAMERA_HEIGHT_M = 0.5
WALL_DISTANCE_M = 4.0


def create_hall_depth():
    """Return a level camera's depth image of a floor and a distant wall."""
    rows_below_horizon = np.maximum(np.arange(INTRINSICS.height) - INTRINSICS.cy, 1e-9)
    floor_depth_m = CAMERA_HEIGHT_M * INTRINSICS.fy / rows_below_horizon
    column_mm = np.rint(1000 * np.minimum(floor_depth_m, WALL_DISTANCE_M))
    return np.tile(column_mm[:, None], INTRINSICS.width).astype(np.uint16)


def create_mask(top, bottom, left=100, right=220):
    mask = np.zeros(INTRINSICS.size.shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def create_standing_pane(distance_m):
    """Return the mask of a pane that touches the floor at `distance_m`."""
    return create_mask(20, round(INTRINSICS.cy + CAMERA_HEIGHT_M * INTRINSICS.fy / distance_m))


def get_forward_beam(obstacles):
    return round(-obstacles.angle_min / obstacles.angle_increment)


WINDOW_MASK = create_mask(30, 110, 20, 120)
UNSUPPORTED_MASKS = [create_mask(0, 240), create_mask(0, 240, 0, 320)]


@pytest.fixture(scope="module")
def finder():
    return ObstacleFinder(lens=INTRINSICS, height_mm=1000 * CAMERA_HEIGHT_M, pitch_degrees=0)


@pytest.fixture(scope="module")
def window_obstacles(finder):
    """The obstacles for a window without depth, in a frame 1.5 m ahead on the left."""
    depth = create_hall_depth()
    depth[create_mask(24, 116, 14, 126)] = 1500
    depth[WINDOW_MASK] = 0
    return finder(depth=depth, probability=WINDOW_MASK)


@pytest.mark.parametrize("distance_m", [1.0, 1.6, 2.5])
def test_finder_locates_frameless_pane_by_floor_contact(finder, distance_m):
    mask = create_standing_pane(distance_m)
    obstacles = finder(create_hall_depth(), mask)
    assert np.median(obstacles.depth[mask]) == pytest.approx(1000 * distance_m, rel=0.035)
    assert obstacles.ranges[get_forward_beam(obstacles)] == pytest.approx(distance_m, rel=0.035)


@pytest.mark.parametrize("distance_m", [1.0, 1.6, 2.5])
def test_finder_preserves_depth_outside_glass(finder, distance_m):
    depth = create_hall_depth()
    mask = create_standing_pane(distance_m)
    np.testing.assert_array_equal(finder(depth, mask).depth[~mask], create_hall_depth()[~mask])


def test_finder_locates_window_by_frame(window_obstacles):
    assert np.abs(window_obstacles.depth[WINDOW_MASK] - 1500.0).max() < 10


def test_finder_orders_beams_from_right_to_left(window_obstacles):
    ranges = window_obstacles.ranges
    angles = window_obstacles.angle_min + window_obstacles.angle_increment * np.arange(len(ranges))
    forward_m = ranges * np.cos(angles)
    assert forward_m[np.abs(angles - 0.4) < 0.1] == pytest.approx(1.5, abs=0.02)
    assert forward_m[np.abs(angles + 0.4) < 0.1] == pytest.approx(WALL_DISTANCE_M, abs=0.05)


@pytest.mark.parametrize("mask", UNSUPPORTED_MASKS)
def test_finder_marks_unsupported_glass_unknown(finder, mask):
    obstacles = finder(create_hall_depth(), mask)
    np.testing.assert_array_equal(obstacles.unknown, mask)
    assert not obstacles.depth[mask].any()


@pytest.mark.parametrize("mask", UNSUPPORTED_MASKS)
def test_finder_never_reports_unsupported_glass_as_free(finder, mask):
    obstacles = finder(create_hall_depth(), mask)
    assert np.isnan(obstacles.ranges[get_forward_beam(obstacles)])
    assert not np.isinf(obstacles.ranges).any()


@pytest.mark.parametrize("mask", UNSUPPORTED_MASKS)
def test_cautious_ranges_put_unknown_glass_at_stop_distance(finder, mask):
    obstacles = finder(create_hall_depth(), mask)
    assert obstacles.cautious_ranges[get_forward_beam(obstacles)] == pytest.approx(0.6)


def test_finder_reports_no_free_space_without_depth(finder):
    depth = np.zeros(INTRINSICS.size.shape, np.uint16)
    assert np.isnan(finder(depth, create_mask(0, 0)).cautious_ranges).all()


def test_finder_keeps_close_wall_in_beam_of_unknown_glass(finder):
    depth = np.full(INTRINSICS.size.shape, 500, np.uint16)
    depth[:30] = 0
    obstacles = finder(depth, create_mask(5, 8))
    assert obstacles.unknown.any()
    assert obstacles.ranges[get_forward_beam(obstacles)] == pytest.approx(0.5, abs=0.01)


def test_finder_rejects_mismatched_shape(finder):
    with pytest.raises(InvalidInputError, match=r"probability is \(320,\)"):
        finder(create_hall_depth(), np.zeros(320))


@pytest.mark.parametrize("camera", MOUNTINGS)
def test_finder_is_accurate_in_simulated_rooms(camera):
    accuracy = measure_accuracy(MOUNTINGS[camera], seed=7, room_count=8)
    assert accuracy.median_error_cm < 3
    assert accuracy.unknown_percent < 25
