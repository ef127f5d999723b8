"""Aggregating per-frame statistics of runs into a benchmark's result."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mjuglass.benchmark.published_scores import get_published_scores, is_mju_glass
from mjuglass.benchmark.results import BenchmarkResult, Comparison, ModelResult
from mjuglass.core import Array
from mjuglass.dataset import (
    TAG_DESCRIPTIONS,
    GlassDataset,
    Sample,
    Snapshot,
    UsableFrames,
    compute_fingerprint,
    compute_frame_tags,
    get_difficult_ids,
)
from mjuglass.inference import Predictor
from mjuglass.metrics import (
    PerImageScores,
    Scores,
    compute_paired_differences,
    compute_per_image_scores,
    compute_pooled_scores,
    get_pixel_counts,
)
from mjuglass.models import FUSION_NAMES, NETWORK_NAMES, get_model_spec
from mjuglass.runs import Run
from mjuglass.splits import is_difficult_split_stale

_MIN_TIMING_SECONDS = 0.2
_MIN_TIMING_REPEATS = 3
_UNTAGGED = "untagged"
_Subsets = Mapping[str, Sequence[int]]
"""Indices of test frames by the name of their subset."""


class ScoredRun(NamedTuple):
    """A run, and one row of `compute_frame_statistics` for each labeled test frame."""

    run: Run
    statistics: Array


def aggregate_results(
    test_data: UsableFrames, scored_runs: Sequence[ScoredRun], recipe_title: str
) -> BenchmarkResult:
    """Compute the result from one run of each model for each seed, and measure latencies."""
    snapshot = test_data.snapshot
    records = test_data.records
    difficult_ids = get_difficult_ids(snapshot)
    difficult_indices = [
        index for index, record in enumerate(records) if record.id in difficult_ids
    ]
    subsets = {"all": list(range(len(records)))}
    if difficult_indices:
        subsets["difficult"] = difficult_indices
    camera_subsets = _group_by_camera(test_data)
    tag_subsets = _group_by_tag(snapshot, test_data)
    has_published_scores = is_mju_glass(snapshot.records)
    runs_by_model: dict[str, list[ScoredRun]] = defaultdict(list)
    for scored_run in scored_runs:
        runs_by_model[scored_run.run.model].append(scored_run)

    results = []
    pixel_counts = {}
    for model, model_runs in runs_by_model.items():
        counts = get_pixel_counts(np.stack([scored.statistics for scored in model_runs]))
        pixel_counts[model] = counts
        first_run = model_runs[0].run
        predictor = Predictor.load(first_run.directory)
        per_image = [compute_per_image_scores(scored.statistics) for scored in model_runs]
        results.append(
            ModelResult(
                model=model,
                run_names=tuple(scored.run.name for scored in model_runs),
                parameter_count=first_run.record.parameter_count,
                latency_ms=_measure_latency_ms(predictor, test_data[0]),
                scores=_reduce_subsets(counts, subsets, _compute_mean),
                standard_deviations=_reduce_subsets(counts, subsets, _compute_standard_deviation),
                published_scores=get_published_scores(model) if has_published_scores else {},
                per_image=PerImageScores(*_reduce_seeds(per_image, _compute_mean)),
                scores_by_camera=_reduce_subsets(counts, camera_subsets, _compute_mean),
                scores_by_tag=_reduce_subsets(counts, tag_subsets, _compute_mean),
            )
        )
    groups = [record.group or record.id for record in records]
    mining_runs = {name for frame in snapshot.difficult.frames for name in frame.run_mious}
    return BenchmarkResult(
        recipe_title=recipe_title,
        seeds=tuple(sorted({scored.run.record.identity.seed for scored in scored_runs})),
        dataset_fingerprint=compute_fingerprint(snapshot.records),
        size=snapshot.size,
        split_kind=snapshot.split_kind,
        frame_count=len(snapshot.records),
        simulated_count=sum(record.simulated for record in snapshot.records),
        test_count=len(records),
        composition=test_data.composition,
        training_no_depth_count=sum(
            UsableFrames(snapshot, split, test_data.depth_model).composition.excluded_no_depth_count
            for split in ("train", "val")
        ),
        test_group_count=len(set(groups)),
        difficult_count=len(difficult_indices),
        difficult_without_glass_count=sum(
            records[index].glass_pixels == 0 for index in difficult_indices
        ),
        is_difficult_stale=is_difficult_split_stale(snapshot),
        mining_run_names=tuple(sorted(mining_runs)),
        backend=predictor.backend,
        camera_counts={name: len(indices) for name, indices in camera_subsets.items()},
        tag_counts={name: len(indices) for name, indices in tag_subsets.items()},
        models=tuple(results),
        comparisons=tuple(_compare_models(results, pixel_counts, groups)),
    )


def _group_by_camera(data: GlassDataset) -> _Subsets:
    subsets = defaultdict(list)
    for index, record in enumerate(data.records):
        subsets[record.camera or "unknown"].append(index)
    return dict(sorted(subsets.items()))


def _group_by_tag(snapshot: Snapshot, data: GlassDataset) -> _Subsets:
    subsets = defaultdict(list)
    for index, tags in enumerate(compute_frame_tags(snapshot, data.store_indices)):
        for tag in tags or [_UNTAGGED]:
            subsets[tag].append(index)
    return {tag: subsets[tag] for tag in (*TAG_DESCRIPTIONS, _UNTAGGED) if tag in subsets}


def _reduce_subsets(
    pixel_counts: Array, subsets: _Subsets, reduce: Callable[[list[float]], float | None]
) -> dict[str, Scores]:
    """Pool seeds × frames × counts over each subset's frames, and then reduce over seeds."""
    return {
        name: Scores(
            *_reduce_seeds(list(map(compute_pooled_scores, pixel_counts[:, indices])), reduce)
        )
        for name, indices in subsets.items()
    }


def _reduce_seeds(
    scores_by_seed: Sequence[Sequence[float | None]], reduce: Callable[[list[float]], float | None]
) -> list[float | None]:
    columns = zip(*scores_by_seed, strict=True)
    return [reduce([score for score in column if score is not None]) for column in columns]


def _compute_mean(scores: list[float]) -> float | None:
    return statistics.fmean(scores) if scores else None


def _compute_standard_deviation(scores: list[float]) -> float | None:
    return statistics.stdev(scores) if len(scores) > 1 else None


def _measure_latency_ms(predictor: Predictor, sample: Sample) -> float:
    predictor(sample["rgb"], sample["depth"])  # Warm-up.
    durations: list[float] = []
    while len(durations) < _MIN_TIMING_REPEATS or sum(durations) < _MIN_TIMING_SECONDS:
        start_time = time.perf_counter()
        predictor(sample["rgb"], sample["depth"])
        durations.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(durations)


def _compare_models(
    results: Sequence[ModelResult], pixel_counts: Mapping[str, Array], groups: Sequence[str]
) -> Iterator[Comparison]:
    """Compare a network's fusions, other trained models with the best of those, and the top two."""
    pairs = [
        (f"{network}-{later}", f"{network}-{earlier}")
        for network in NETWORK_NAMES
        for earlier, later in combinations(FUSION_NAMES, 2)
    ]
    specs = {result.model: get_model_spec(result.model) for result in results}
    if baselines := [result for result in results if specs[result.model].fusion]:
        best = max(baselines, key=lambda result: result.iou).model
        pairs += [
            (name, best) for name, spec in specs.items() if spec.is_trainable and not spec.fusion
        ]
    top_models = [result.model for result in sorted(results, key=lambda result: -result.iou)[:2]]
    if len(top_models) == 2 and set(top_models) not in map(set, pairs):
        pairs.append((top_models[0], top_models[1]))
    for model, baseline in pairs:
        if model in pixel_counts and baseline in pixel_counts:
            differences = compute_paired_differences(
                pixel_counts[model], pixel_counts[baseline], groups
            )
            yield Comparison(model, baseline, differences)
