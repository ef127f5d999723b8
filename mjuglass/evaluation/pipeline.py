"""Scoring a run, or prediction files, on one split of a workspace."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from mjuglass.core import (
    Array,
    InvalidInputError,
    NextStep,
    WorkspacePaths,
    find_invalid_depth,
    logger,
    map_in_threads,
    threshold_probability,
    track_progress,
)
from mjuglass.dataset import DIFFICULT, Snapshot, UsableFrames
from mjuglass.evaluation.prediction_files import (
    Quantizer,
    find_prediction_files,
    quantize_binary,
    quantize_uint8,
    read_prediction,
    select_quantizer,
)
from mjuglass.evaluation.result import EvaluationResult
from mjuglass.evaluation.statistics_cache import load_statistics
from mjuglass.inference import Predictor
from mjuglass.metrics import compute_frame_statistics, get_histograms
from mjuglass.models import MISSING_DEPTH_MODEL, find_depth_model
from mjuglass.runs import Run
from mjuglass.splits import STALE_DIFFICULT_WARNING, is_difficult_split_stale

T = TypeVar("T")


def evaluate_run(paths: WorkspacePaths, run_path: Path, split: str) -> EvaluationResult:
    """Score a run, or the `holes` baseline, which needs neither a run nor torch.

    Raises:
        InvalidInputError: If `run_path` is a file, or the model needs depth and the split has none.
    """
    snapshot = Snapshot(paths.dataset)
    directory = paths.find_run(run_path)
    if directory.is_file():
        raise InvalidInputError(
            "is not a run's directory. An ONNX file is scored by its predictions.",
            run_path,
            NextStep.SCORE_PREDICTIONS,
        )
    is_baseline = str(run_path).lower() == MISSING_DEPTH_MODEL and not directory.exists()
    run = None if is_baseline else Run.load(directory)
    data = _load_split(
        snapshot, split, find_depth_model([run.model if run else MISSING_DEPTH_MODEL])
    )
    return _score_run(run, data) if run else _score_missing_depth(data)


def evaluate_predictions(paths: WorkspacePaths, directory: Path, split: str) -> EvaluationResult:
    """Score one `<id>.png` per frame: a binary mask, or an 8-bit or 16-bit probability."""
    snapshot = Snapshot(paths.dataset)
    data = _load_split(snapshot, split)
    frame_ids = [record.id for record in data.records]
    with ExitStack() as open_archives:
        entries = find_prediction_files(directory, frame_ids, open_archives)

        def score_files(quantize: Quantizer) -> tuple[Array, int]:
            def score_file(index: int) -> tuple[Array, int]:
                values = read_prediction(entries[index], data.size)
                target = snapshot.read_mask(data.store_indices[index])
                return compute_frame_statistics(target, quantize(values)), int(values.max())

            rows, max_values = zip(*_map_frames(score_file, data), strict=True)
            return np.array(rows), max(max_values)

        statistics, max_value = score_files(quantize_uint8)
        used_values = np.flatnonzero(get_histograms(statistics).sum(axis=(0, 1)))
        quantize = select_quantizer(max_value, used_values, directory)
        if quantize is not quantize_uint8:
            statistics, _ = score_files(quantize)

    def predict_mask(index: int) -> Array:
        with ExitStack() as open_archives:
            (entry,) = find_prediction_files(directory, [frame_ids[index]], open_archives)
            return threshold_probability(quantize(read_prediction(entry, data.size)) / 255)

    return EvaluationResult.from_statistics(data, statistics, predict_mask)


def _load_split(snapshot: Snapshot, split: str, depth_model: str | None = None) -> UsableFrames:
    data = UsableFrames(snapshot, split, depth_model)
    if split == DIFFICULT and is_difficult_split_stale(snapshot):
        logger.warning(STALE_DIFFICULT_WARNING)
    return data


def _map_frames(function: Callable[[int], T], data: UsableFrames) -> Sequence[T]:
    return list(track_progress(map_in_threads(function, range(len(data))), "Scoring", len(data)))


def _score_run(run: Run, data: UsableFrames) -> EvaluationResult:
    from mjuglass.runs import join_process_group

    with join_process_group():
        statistics = load_statistics(run, data)
    load_predictor = cache(Predictor.load)
    directory = run.directory.absolute()

    def predict_mask(index: int) -> Array:
        sample = data[index]
        return threshold_probability(load_predictor(directory)(sample["rgb"], sample["depth"]))

    return EvaluationResult.from_statistics(data, statistics, predict_mask)


def _score_missing_depth(data: UsableFrames) -> EvaluationResult:
    def score_frame(index: int) -> Array:
        sample = data[index]
        probability_uint8 = quantize_binary(find_invalid_depth(sample["depth"]))
        return compute_frame_statistics(sample["mask"], probability_uint8)

    statistics = np.array(_map_frames(score_frame, data))
    return EvaluationResult.from_statistics(
        data, statistics, lambda index: find_invalid_depth(data[index]["depth"])
    )
