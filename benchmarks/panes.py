"""Pane distance.

Errors in centimeters, within 2.5 m, from ground-truth masks, against the exact geometry of 150
simulated rooms that were not used for tuning. They are over all pixels of glass, and then over each
pane's median.
"""

import time
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import common
from mjuglass import Aligner, ObstacleFinder
from mjuglass.simulation.renderer import CALIBRATION, Renderer
from mjuglass.simulation.scene import GLASS_PANE, Scene


class Mounting(NamedTuple):
    height_mm: float
    pitch_degrees: float


class PaneAccuracy(NamedTuple):
    median_error_cm: float
    p95_error_cm: float
    median_pane_error_cm: float
    p95_pane_error_cm: float
    unknown_percent: float
    latency_ms: float


COLUMN_TITLES = ("median", "95%", "median by pane", "95% by pane", "unknown (%)", "ms per frame")
MOUNTINGS = {"cam1": Mounting(200, 0), "cam2": Mounting(950, 45)}
ROOM_COUNT = 150
SECONDS_PER_ROOM = 7.0
MAX_DEPTH_M = 2.5
BOX_MARGIN_M = 0.01
SAMPLED_PIXELS = np.s_[::2, ::2]


def compute_true_depth(scene: Scene, origin: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the depth in meters of the nearest pane, by intersecting each ray with each box."""
    x, y = CALIBRATION.color.compute_rays()
    rays = np.stack([x, y, np.ones_like(x)], axis=2)[SAMPLED_PIXELS] @ axes.T
    nearest_depth_m = np.full(rays.shape[:2], np.inf)
    for box in scene.corners[scene.materials == GLASS_PANE]:
        lower, upper = box[:3], box[3:]
        normal_axis = np.argmin(upper - lower)
        pane_position = (lower[normal_axis] + upper[normal_axis]) / 2
        depth_m = (pane_position - origin[normal_axis]) / rays[..., normal_axis]
        points = origin + depth_m[..., None] * rays
        is_inside = ((points > lower - BOX_MARGIN_M) & (points < upper + BOX_MARGIN_M)).all(axis=2)
        is_hit = (depth_m > 0) & is_inside
        nearest_depth_m[is_hit] = np.minimum(nearest_depth_m, depth_m)[is_hit]
    return nearest_depth_m


def measure_accuracy(mounting: Mounting, seed: int, room_count: int) -> PaneAccuracy:
    """Compare the estimated depth of the panes with their true depth, in one view of each room."""
    aligner = Aligner(CALIBRATION)
    renderer = Renderer(mounting.height_mm / 1000, mounting.pitch_degrees)
    finder = ObstacleFinder(CALIBRATION.color, *mounting)
    pixel_errors_cm = []
    pane_errors_cm = []
    latencies_seconds = []
    for room_index in range(room_count):
        scene = Scene(seed, room_index)
        timestamp = SECONDS_PER_ROOM * room_index
        _, raw_depth, mask = renderer.render(scene, timestamp)
        depth = aligner(raw_depth)
        start_time = time.perf_counter()
        estimated_depth_m = finder(depth, mask).depth[SAMPLED_PIXELS] / 1000
        latencies_seconds.append(time.perf_counter() - start_time)

        true_depth_m = compute_true_depth(scene, *renderer.compute_color_pose(scene, timestamp))
        _, labels = cv2.connectedComponents(mask)
        labels = np.where(true_depth_m <= MAX_DEPTH_M, labels[SAMPLED_PIXELS], 0)
        errors_cm = 100 * np.abs(estimated_depth_m - true_depth_m)
        errors_cm[estimated_depth_m == 0] = np.nan
        pixel_errors_cm.append(errors_cm[labels > 0])
        for label in np.unique(labels[labels > 0]):
            if np.isfinite(errors_cm[labels == label]).any():
                pane_errors_cm.append(np.nanmedian(errors_cm[labels == label]))

    pooled_errors_cm = np.concatenate(pixel_errors_cm)
    return PaneAccuracy(
        median_error_cm=np.nanmedian(pooled_errors_cm),
        p95_error_cm=np.nanpercentile(pooled_errors_cm, 95),
        median_pane_error_cm=np.median(pane_errors_cm),
        p95_pane_error_cm=np.percentile(pane_errors_cm, 95),
        unknown_percent=100 * np.isnan(pooled_errors_cm).mean(),
        latency_ms=1000 * np.median(latencies_seconds),
    )


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    seed = parser.parse_args().seed
    common.print_header("Camera", *COLUMN_TITLES)
    for camera, mounting in MOUNTINGS.items():
        accuracy = measure_accuracy(mounting, seed, ROOM_COUNT)
        common.print_row(camera, *(f"{value:.1f}" for value in accuracy))


if __name__ == "__main__":
    main()
