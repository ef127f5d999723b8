"""Curation.

`benchmarks/faults.py` injects faults into real frames, with seeds that were not used for tuning.
Near-duplicates are recompressed, mirrored, rescaled, or translated and rotated with another
exposure. Label errors are detected from the probabilities of `lite` on the test split of
`nyu-glass`, and precision is the mean of 5 trials. The recording has real frames, with 1280×800 raw
depth, from a camera that pans continuously.
"""

import itertools
import math
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from benchmarks import common, faults
from benchmarks.soak import MemorySource
from mjuglass import GlassDataset, Predictor, Workspace
from mjuglass.audit import Finding
from mjuglass.audit.context import AuditContext
from mjuglass.audit.depth_shift import check_depth_shift
from mjuglass.audit.image_checks import check_duplicates
from mjuglass.audit.label_errors import score_label_error
from mjuglass.core import Size
from mjuglass.dataset import Snapshot, Store, StoreSubset
from mjuglass.dataset.image_statistics import analyze_frame
from mjuglass.dataset.storage.codecs import DEPTH_CODEC
from mjuglass.dataset.store import FrameChunks

DUPLICATE_COUNT = 200
SHIFT_TRIAL_COUNT = 20
SHIFTED_FRAME_COUNT = 25
MIN_SHIFT_PIXELS = 8
MAX_SHIFT_PIXELS = 30
SHIFT_TOLERANCE_PIXELS = 2
LABEL_ERROR_TRIAL_COUNT = 5
RECORDING_SECONDS = 40
CAMERA_COUNT = 2
FPS = 30


class DuplicatedSnapshot:
    """The records and thumbnails of `snapshot` and of `duplicates`, without splits."""

    def __init__(self, snapshot: Snapshot, duplicates: list[np.ndarray]) -> None:
        injected_records = [
            snapshot.records[0]._replace(id=f"duplicate{index}", rgb_digest=str(index))
            for index in range(len(duplicates))
        ]
        self.injected_ids = {record.id for record in injected_records}
        self.records = [
            record._replace(split=None) for record in (*snapshot.records, *injected_records)
        ]
        injected_thumbnails = np.stack([analyze_frame(rgb, None)[1] for rgb in duplicates])
        self.split_kind = None
        self._thumbnails = np.concatenate([snapshot.read_thumbnails(), injected_thumbnails])

    def read_thumbnails(self) -> np.ndarray:
        return self._thumbnails

    def read_locations(self) -> dict[str, list[str]]:
        return {}


class ShiftedStore(StoreSubset):
    """Some frames of `store` as one source, with their depth translated by `shift`."""

    def __init__(self, store: Store, indices: range, shift: np.ndarray) -> None:
        super().__init__(store, indices)
        self.records = [record._replace(source="injected") for record in self.records]
        self._shift = shift

    def read_chunks(self, index: int) -> FrameChunks:
        rgb_chunk, depth_chunk, mask_chunk = super().read_chunks(index)
        depth = faults.translate_array(DEPTH_CODEC.decode(depth_chunk, self.size), self._shift)
        return rgb_chunk, DEPTH_CODEC.encode(depth), mask_chunk


class LabelErrorScores(NamedTuple):
    """One method's score for each mask, higher if it is more suspect, and its total duration."""

    scores: np.ndarray
    seconds: float


def create_context(snapshot: Any) -> AuditContext:
    """Return a context for an object with those parts of `Snapshot` that one check uses."""
    return AuditContext(cast(Snapshot, snapshot))


def measure_duplicate_detection(root: Path, rng: np.random.Generator) -> None:
    data = GlassDataset(root)
    indices = rng.choice(len(data), DUPLICATE_COUNT, replace=False)
    duplicates = [
        faults.create_near_duplicate(data[index]["rgb"], kind, rng)
        for index, kind in zip(indices, itertools.cycle(faults.DUPLICATE_KINDS))
    ]
    snapshot = DuplicatedSnapshot(Snapshot(root / "dataset"), duplicates)
    flagged_ids = {finding.frame_ids[0] for finding in check_duplicates(create_context(snapshot))}
    outcome = (
        f"{len(flagged_ids & snapshot.injected_ids)} of {DUPLICATE_COUNT} detected; "
        f"{len(flagged_ids - snapshot.injected_ids)} of {len(data):,} others flagged"
    )
    common.print_row("Near-duplicates in `nyu-glass`", outcome, "", "")


def find_depth_shifts(store: Store) -> list[Finding]:
    return list(check_depth_shift(create_context(store)))


def measure_shift_detection(dataset_name: str, store: Store, rng: np.random.Generator) -> None:
    errors_pixels = []
    for _ in range(SHIFT_TRIAL_COUNT):
        start_index = rng.integers(len(store.records) - SHIFTED_FRAME_COUNT + 1)
        indices = range(start_index, start_index + SHIFTED_FRAME_COUNT)
        shift = faults.sample_shift(rng, MIN_SHIFT_PIXELS, MAX_SHIFT_PIXELS)
        findings = find_depth_shifts(ShiftedStore(store, indices, shift))
        errors_pixels += [math.dist(finding.details["shift_px"], shift) for finding in findings]
    accurate_count = sum(error <= SHIFT_TOLERANCE_PIXELS for error in errors_pixels)
    title = (
        f"Depth shifted by {MIN_SHIFT_PIXELS}–{MAX_SHIFT_PIXELS} pixels in {SHIFTED_FRAME_COUNT} "
        f"frames of `{dataset_name}`"
    )
    outcome = (
        f"{len(errors_pixels)} of {SHIFT_TRIAL_COUNT} detected, {accurate_count} within "
        f"{SHIFT_TOLERANCE_PIXELS} pixels, maximum error {max(errors_pixels):.1f}; "
        f"{len(find_depth_shifts(store))} flagged without a shift"
    )
    common.print_row(title, outcome, "", "")


def score_with_mjuglass(masks: np.ndarray, probabilities: np.ndarray) -> LabelErrorScores:
    start_time = time.perf_counter()
    scores = [score_label_error(*frame).score for frame in zip(masks, probabilities, strict=True)]
    return LabelErrorScores(np.array(scores), time.perf_counter() - start_time)


def score_with_cleanlab(masks: np.ndarray, probabilities: np.ndarray) -> LabelErrorScores:
    from cleanlab.segmentation.rank import get_label_quality_scores

    class_probabilities = np.stack([1 - probabilities, probabilities], axis=1)
    start_time = time.perf_counter()
    qualities, _ = get_label_quality_scores(masks, class_probabilities, verbose=False)
    return LabelErrorScores(-np.asarray(qualities, float), time.perf_counter() - start_time)


def measure_label_error_detection(data: GlassDataset, run_directory: Path, seed: int) -> None:
    predictor = Predictor.load(run_directory)
    masks = np.stack([sample["mask"] for sample in data])
    probabilities = np.stack([predictor(sample["rgb"], sample["depth"]) for sample in data])
    trials = [
        faults.create_label_errors(masks, seed + trial_index)
        for trial_index in range(LABEL_ERROR_TRIAL_COUNT)
    ]
    precisions = {}
    seconds_per_mask = {}
    for name, score_masks in (("cleanlab", score_with_cleanlab), ("mjuglass", score_with_mjuglass)):
        clean = score_masks(masks, probabilities)
        trial_precisions = []
        for replacements in trials:
            indices = list(replacements)
            incorrect_masks = np.stack(list(replacements.values()))
            scores = clean.scores.copy()
            scores[indices] = score_masks(incorrect_masks, probabilities[indices]).scores
            top_indices = np.argsort(-scores)[: len(indices)]
            trial_precisions.append(np.isin(top_indices, indices).mean())
        precisions[name] = np.mean(trial_precisions)
        seconds_per_mask[name] = clean.seconds / len(masks)
    common.print_row(
        "Label errors in 5% of frames: precision in the top 5%",
        f"{precisions['mjuglass']:.2f}",
        f"cleanlab, {precisions['cleanlab']:.2f}",
        f"{precisions['mjuglass'] / precisions['cleanlab']:.1f}×",
    )
    common.print_comparison(
        "Scoring one mask", seconds_per_mask["mjuglass"], seconds_per_mask["cleanlab"], "cleanlab"
    )


def measure_keyframe_import(data_directory: Path, root: Path) -> None:
    workspace = Workspace(root)
    status = workspace.capture_recording(
        source=MemorySource(data_directory, Size(1280, 800), is_panning=True),
        camera_count=CAMERA_COUNT,
        fps=FPS,
        duration_seconds=RECORDING_SECONDS,
    )
    if status is None:
        raise SystemExit("The capture recorded no frame.")
    frame_count = sum(camera.frame_count for camera in status.cameras)

    def import_recording() -> None:
        shutil.rmtree(workspace.paths.dataset, ignore_errors=True)
        common.run_command("-C", root, "import")

    seconds = common.measure_median_seconds({"import": import_recording}, round_count=1)["import"]
    title = (
        f"Keyframe import, two cameras at {FPS} fps: "
        f"{len(GlassDataset(root))} of {frame_count:,} frames"
    )
    common.print_comparison(title, seconds, frame_count / (CAMERA_COUNT * FPS), "real time", "s")


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    nyu_root = common.prepare_nyu_workspace(options)
    rng = np.random.default_rng(options.seed)
    common.print_header()
    measure_duplicate_detection(nyu_root, rng)
    measure_shift_detection("nyu-glass", GlassDataset(nyu_root).store, rng)
    with tempfile.TemporaryDirectory() as directory:
        common.run_command("-C", directory, "import", options.data / "tum-sequence")
        measure_shift_detection("tum-sequence", GlassDataset(directory).store, rng)
        measure_keyframe_import(options.data, Path(directory, "capture"))
    run_directory = common.train_model(nyu_root, "lite", "lite_nyu.yaml")
    measure_label_error_detection(GlassDataset(nyu_root, "test"), run_directory, options.seed)


if __name__ == "__main__":
    main()
