from typing import NamedTuple

import numpy as np
import pytest

from mjuglass import Aligner
from mjuglass.simulation.renderer import CALIBRATION, CameraPose, RenderedFrame, Renderer
from mjuglass.simulation.scene import GLASS_PANE, Scene

SAMPLED_PIXELS = np.s_[::7, ::7]
RAY_X, RAY_Y = (rays[SAMPLED_PIXELS].ravel() for rays in CALIBRATION.color.compute_rays())
IS_IN_DEPTH_VIEW = (np.abs(RAY_X) < 0.6) & (np.abs(RAY_Y) < 0.38)


class Rendering(NamedTuple):
    """A frame, with the rendered and the reference values at its sampled pixels."""

    frame: RenderedFrame
    pose: CameraPose
    is_glass: np.ndarray
    depth_m: np.ndarray
    solid_distance_m: np.ndarray
    glass_distance_m: np.ndarray


def trace_reference(scene, origin, directions):
    """Return the distances to the nearest solid and pane, testing every ray and box in float64."""
    with np.errstate(divide="ignore"):
        t_planes = (scene.corners.reshape(-1, 1, 2, 3) - origin) / directions[:, None]
    t_entry = t_planes.min(axis=2).max(axis=2)
    t_exit = t_planes.max(axis=2).min(axis=2)
    distances = np.where((t_entry <= t_exit) & (t_entry > 0), t_entry, np.inf)
    distances[0] = t_exit[0]
    is_pane = scene.materials == GLASS_PANE
    return distances[~is_pane].min(axis=0), distances[is_pane].min(axis=0, initial=np.inf)


@pytest.fixture(scope="module", params=[(0.2, 0), (0.95, 45)], ids=["low", "high"])
def height_and_pitch(request):
    return request.param


@pytest.fixture(scope="module")
def renderings(height_and_pitch):
    renderer = Renderer(*height_and_pitch)
    aligner = Aligner(CALIBRATION)
    rays = np.column_stack([RAY_X, RAY_Y, np.ones_like(RAY_X)])

    def render_scene(seed):
        scene = Scene(seed, 0)
        frame = renderer.render(scene, seed)
        pose = renderer.compute_color_pose(scene, seed)
        is_glass = frame.mask[SAMPLED_PIXELS].ravel() == 1
        depth_m = aligner(frame.raw_depth)[SAMPLED_PIXELS].ravel() / 1000
        distances_m = trace_reference(scene, pose.origin, rays @ pose.axes.T)
        return Rendering(frame, pose, is_glass, depth_m, *distances_m)

    return list(map(render_scene, range(8)))


def select_pixels(renderings, is_glass):
    """Return the depth and the pane distance of the glass or other pixels in the depth view."""
    columns = [
        np.stack([rendering.depth_m, rendering.glass_distance_m])[
            :, IS_IN_DEPTH_VIEW & (rendering.is_glass == is_glass)
        ]
        for rendering in renderings
    ]
    return np.concatenate(columns, axis=1)


def test_render_has_sensor_sizes(renderings):
    for rendering in renderings:
        assert rendering.frame.rgb.shape == (480, 640, 3)
        assert rendering.frame.raw_depth.shape == (800, 1280)


def test_color_pose_has_height_and_pitch(renderings, height_and_pitch):
    for rendering in renderings:
        origin, axes = rendering.pose
        assert (origin[2], np.degrees(-np.arcsin(axes[2, 2]))) == pytest.approx(height_and_pitch)


def test_render_mask_matches_reference(renderings):
    for rendering in renderings:
        expected = rendering.glass_distance_m < rendering.solid_distance_m
        assert np.mean(rendering.is_glass == expected) > 0.999


def test_render_depth_aligns_to_color_viewpoint(renderings):
    for rendering in renderings:
        is_valid = ~rendering.is_glass & (rendering.depth_m > 0)
        ratios = rendering.depth_m[is_valid] / rendering.solid_distance_m[is_valid]
        assert np.mean(np.abs(ratios - 1) < 0.03) > 0.95


def test_render_depth_of_glass_is_mostly_invalid(renderings):
    depth_m, _ = select_pixels(renderings, is_glass=True)
    assert np.mean(depth_m == 0) > 0.5


def test_render_depth_of_glass_is_sometimes_behind_pane(renderings):
    depth_m, glass_distance_m = select_pixels(renderings, is_glass=True)
    assert np.mean(depth_m > glass_distance_m + 0.05) > 0.02


def test_render_depth_of_background_is_sometimes_invalid(renderings):
    depth_m, _ = select_pixels(renderings, is_glass=False)
    assert 0.005 < np.mean(depth_m == 0) < 0.3
