"""Confidence intervals for the score difference between two models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mjuglass.core import Array
from mjuglass.metrics.iou import Scores, compute_score_array

_RESAMPLE_COUNT = 4000
_RESAMPLES_PER_BATCH = 200
_MAX_SCORE = 100
_INTERVAL_PERCENTILES = (2.5, 97.5)


class ScoreDifference(NamedTuple):
    """The difference between two models in one score, in percentage points.

    The field names are keys of JSON and CSV reports, so they must not change.

    Attributes:
        mean: The mean difference over seeds.
        low: The lower bound of the 95% interval. None with one group, which cannot be resampled.
        high: The upper bound of that interval.
        verdict: The interpretation that reports print, such as "better" or "within noise".
    """

    mean: float
    low: float | None
    high: float | None
    verdict: str


def compute_paired_differences(
    counts: Array, baseline_counts: Array, groups: Sequence[str]
) -> dict[str, ScoreDifference]:
    """Return a model's pooled scores minus a baseline's, with 95% confidence intervals.

    An interval adds two sources of variance: the groups of frames in the test split, estimated by
    a paired bootstrap over groups, and the training seed. Each is widened for a small sample as
    in Student's t distribution. The result is deterministic.

    Args:
        counts: The model's pixel counts, seeds × frames × 6.
        baseline_counts: The baseline's pixel counts, for the same seeds and frames.
        groups: The time group of each frame.

    Returns:
        A difference for each field of `Scores` that is defined for both models.
    """
    group_names, group_indices = np.unique(groups, return_inverse=True)
    group_count = len(group_names)
    seed_count, _, column_count = counts.shape
    group_totals = np.zeros((group_count, 2, seed_count, column_count))
    np.add.at(
        group_totals, group_indices, np.stack([counts, baseline_counts]).transpose(2, 0, 1, 3)
    )

    seed_differences = _compute_differences(group_totals, np.ones((1, group_count)))[0]
    means = seed_differences.mean(axis=0)
    if group_count > 1:
        errors = _sample_errors(group_totals, seed_differences)
        bounds = means + np.percentile(errors, _INTERVAL_PERCENTILES, axis=0)
        # The model's score is from 0 to 100, and so is the baseline's.
        lows, highs = np.clip(bounds, -_MAX_SCORE, _MAX_SCORE)
    else:
        lows = highs = np.full_like(means, np.nan)
    return {
        name: _interpret_interval(float(mean), float(low), float(high), seed_count)
        for name, mean, low, high in zip(Scores._fields, means, lows, highs, strict=True)
        if np.isfinite(mean)
    }


def _compute_differences(group_totals: Array, group_weights: Array) -> Array:
    """Return the score differences as resamples × seeds × scores.

    Args:
        group_totals: Pixel counts, groups × (model, baseline) × seeds × 6.
        group_weights: How often each resample contains each group, resamples × groups.
    """
    scores = compute_score_array(np.tensordot(group_weights, group_totals, 1))
    return scores[:, 0] - scores[:, 1]


def _sample_errors(group_totals: Array, seed_differences: Array) -> Array:
    """Return random errors of the mean of `seed_differences`, as resamples × scores."""
    rng = np.random.default_rng(0)
    group_count, seed_count = len(group_totals), len(seed_differences)
    probabilities = np.full(group_count, 1 / group_count)
    batches = []
    for _ in range(_RESAMPLE_COUNT // _RESAMPLES_PER_BATCH):
        group_weights = rng.multinomial(group_count, probabilities, _RESAMPLES_PER_BATCH)
        batches.append(_compute_differences(group_totals, group_weights).mean(axis=1))

    # A resample without glass has no IoU, and counts as no difference.
    errors = np.nan_to_num(np.concatenate(batches)) - seed_differences.mean(axis=0)
    errors *= np.sqrt(group_count / rng.chisquare(group_count - 1, (_RESAMPLE_COUNT, 1)))
    if seed_count > 1:
        standard_error = seed_differences.std(axis=0, ddof=1) / np.sqrt(seed_count)
        errors += rng.standard_t(seed_count - 1, (_RESAMPLE_COUNT, 1)) * standard_error
    return errors


def _interpret_interval(mean: float, low: float, high: float, seed_count: int) -> ScoreDifference:
    if np.isnan(low):
        return ScoreDifference(mean, None, None, "one test group cannot tell")
    if low <= 0 <= high:
        return ScoreDifference(mean, low, high, "within noise")
    if seed_count == 1:
        return ScoreDifference(mean, low, high, "one seed cannot tell")
    return ScoreDifference(mean, low, high, "better" if low > 0 else "worse")
