"""Scores that are means over images, as other glass segmentation papers report them."""

from typing import NamedTuple

import numpy as np

from mjuglass.core import Array
from mjuglass.metrics.frame_statistics import BIN_COUNT, get_histograms, get_pixel_counts

BETA_SQUARED = 0.3
PER_IMAGE_TITLES = {"iou": "IoU", "f_beta": "Fβ", "mae": "MAE", "ber": "BER"}
PER_IMAGE_CONVENTIONS = {
    "iou": "percent at threshold 0.5, mean over frames that show glass",
    "f_beta": "β² 0.3, best of 256 thresholds, mean precision and recall of frames with glass",
    "mae": "of the 8-bit probability, mean over all frames",
    "ber": "percent at threshold 0.5, mean over frames that show both classes",
}


class PerImageScores(NamedTuple):
    """Means over the frames that `PER_IMAGE_CONVENTIONS` states, or None if there are none.

    The field names are keys of JSON output, so they must not change.

    Attributes:
        iou: The intersection over union of glass, in percent.
        f_beta: The maximum F-measure over all thresholds, from 0 to 1.
        mae: The mean absolute error of the probability, from 0 to 1.
        ber: The balanced error rate, in percent.
    """

    iou: float | None
    f_beta: float | None
    mae: float | None
    ber: float | None


def compute_per_image_scores(statistics: Array) -> PerImageScores:
    """Return the per-image scores of frame statistics, which have a row for each frame."""
    tp, fp, fn, tn = get_pixel_counts(statistics).T[:4]
    histograms = get_histograms(statistics)
    glass_counts, background_counts = tp + fn, tn + fp
    scored_counts = glass_counts + background_counts
    has_glass = glass_counts > 0
    has_both_classes = has_glass & (background_counts > 0)

    bin_probabilities = np.arange(BIN_COUNT) / (BIN_COUNT - 1)
    error_sums = histograms[:, 0] @ bin_probabilities + histograms[:, 1] @ (1 - bin_probabilities)
    with np.errstate(invalid="ignore", divide="ignore"):
        ious = 100 * tp / (tp + fp + fn)
        absolute_errors = error_sums / scored_counts
        balanced_error_rates = 100 - 50 * (tp / glass_counts + tn / background_counts)
    return PerImageScores(
        iou=_compute_mean(ious[has_glass]),
        f_beta=_compute_max_f_beta(histograms[has_glass]),
        mae=_compute_mean(absolute_errors[scored_counts > 0]),
        ber=_compute_mean(balanced_error_rates[has_both_classes]),
    )


def _compute_mean(scores: Array) -> float | None:
    return float(scores.mean()) if len(scores) else None


def _compute_max_f_beta(histograms: Array) -> float | None:
    """Return the maximum over thresholds of the F-measure of the mean precision and recall."""
    if not len(histograms):
        return None
    # Summing from the highest bin gives the positives at each threshold, in descending order.
    positives = histograms[..., ::-1].cumsum(axis=2)
    fp, tp = positives[:, 0], positives[:, 1]
    precision = (tp / np.maximum(tp + fp, 1)).mean(axis=0)
    recall = (tp / tp[:, -1:]).mean(axis=0)
    with np.errstate(invalid="ignore"):
        scores = (1 + BETA_SQUARED) * precision * recall / (BETA_SQUARED * precision + recall)
    return float(np.nanmax(scores))
