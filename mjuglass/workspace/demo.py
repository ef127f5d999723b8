"""The whole workflow on simulated rooms."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mjuglass.benchmark import BenchmarkResult
from mjuglass.capture import SimulatedSource
from mjuglass.core import (
    GLASS,
    ConflictError,
    Size,
    colorize_depth,
    logger,
    overlay_mask,
    render_captioned_grid,
    resize_color,
    threshold_probability,
    write_file,
)
from mjuglass.dataset import has_dataset, track_export
from mjuglass.formats import encode_png
from mjuglass.inference import Predictor
from mjuglass.training import Recipe
from mjuglass.workspace.api import Workspace

SCENE_COUNT = 30
VIEWS_PER_SCENE = 5
RECIPE = Recipe("demo", "smoke", {"width": 128, "height": 96, "batch_size": 8, "max_steps": 200})
MODELS = [
    f"{network}-{fusion}"
    for fusion in ("rgb", "concat", "wff")
    for network in ("deeplabv3plus", "pspnet")
]
_MARKER_FILE_NAME = "simulated-demo.txt"
_TILE_SIZE = Size(320, 240)
_IMAGE_ROW_COUNT = 4


@dataclass(frozen=True)
class DemoResult:
    """The demo's benchmark, and an image of its best model's predictions."""

    benchmark: BenchmarkResult
    image_path: Path


def run_demo(workspace: Workspace) -> DemoResult:
    """Record, import, split, train and score. A second call reuses what the first has finished.

    Raises:
        ConflictError: If the workspace holds other data.
    """
    paths = workspace.paths
    marker = paths.root / _MARKER_FILE_NAME
    if not marker.exists():
        if has_dataset(paths.dataset) or any(paths.recordings.glob("*")):
            raise ConflictError(
                "holds a dataset or recordings, which must not be mixed with simulated frames. "
                "Run the demo in another directory.",
                paths.root,
            )
        write_file(marker, "The mjuglass demo made this workspace. Its frames are simulated.\n")
    if not has_dataset(paths.dataset) or not len(workspace.load_dataset()):
        logger.info("1/2 Recording and importing two simulated cameras in %d rooms", SCENE_COUNT)
        add_simulated_frames(workspace, SCENE_COUNT, VIEWS_PER_SCENE, seed=0)
    logger.info("2/2 Splitting, training six small models, and mining the difficult frames")
    result = workspace.run_benchmark(models=MODELS, recipe=RECIPE)
    return DemoResult(result, _write_prediction_image(workspace, result))


def add_simulated_frames(
    workspace: Workspace, scene_count: int, views_per_scene: int, seed: int
) -> None:
    """Record two simulated cameras in a sequence of rooms, and import every frame.

    Raises:
        KeyboardInterrupt: If the recording was interrupted, so that it is incomplete.
    """
    source = SimulatedSource(seed, sequence_plan=(scene_count, views_per_scene))
    status = workspace.capture_recording(source=source, camera_count=2)
    frame_count = scene_count * views_per_scene
    if status is None or any(camera.frame_count < frame_count for camera in status.cameras):
        raise KeyboardInterrupt
    workspace.import_paths([status.directory], all_frames=True)


def _write_prediction_image(workspace: Workspace, result: BenchmarkResult) -> Path:
    best = max(result.models, key=lambda model: model.scores["all"].miou or 0)
    predictor = Predictor.load(workspace.paths.runs / best.run_names[0])
    data = workspace.load_dataset("test")
    # Evenly spaced quantiles of the amount of glass, so that the image is not a best case.
    order = np.argsort([record.glass_pixels for record in data.records], kind="stable")
    positions = (
        len(order) * (2 * row + 1) // (2 * _IMAGE_ROW_COUNT) for row in range(_IMAGE_ROW_COUNT)
    )
    samples = [data[order[position]] for position in positions]
    rows = []
    for sample in samples:
        rgb, depth = sample["rgb"], sample["depth"]
        tiles = [
            rgb,
            colorize_depth(depth),
            overlay_mask(rgb, sample["mask"] == GLASS),
            overlay_mask(rgb, threshold_probability(predictor(rgb, depth))),
        ]
        rows.append([resize_color(tile, _TILE_SIZE) for tile in tiles])
    captions = ["color", "depth (black: invalid)", "target", f"prediction: {best.model}"]
    path = workspace.paths.reports / "demo.png"
    with track_export(workspace.paths, path, (sample["id"] for sample in samples)):
        write_file(path, encode_png(render_captioned_grid(rows, captions, "Simulated test frames")))
    return path
