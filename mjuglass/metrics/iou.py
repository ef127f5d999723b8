"""IoU, mIoU and bIoU in percent, computed from pixel counts."""

import math
from typing import NamedTuple

import numpy as np

from mjuglass.core import Array

SCORE_TITLES = {"iou": "IoU", "miou": "mIoU", "biou": "bIoU"}

_FRACTIONAL_SCORES = ("f_beta", "mae")
# Maps the pixel counts to the intersections, then the unions, of glass, background and the bands.
_OVERLAP_MATRIX = np.array(
    [
        [1, 0, 0, 1, 0, 0],  # tp
        [0, 0, 0, 1, 1, 0],  # fp
        [0, 0, 0, 1, 1, 0],  # fn
        [0, 1, 0, 0, 1, 0],  # tn
        [0, 0, 1, 0, 0, 0],  # band_intersection
        [0, 0, 0, 0, 0, 1],  # band_union
    ],
    np.float64,
)


class Scores(NamedTuple):
    """Segmentation scores in percent. A score is None if its union is empty.

    The field names are keys of JSON output and training logs, so they must not change.

    Attributes:
        iou: The intersection over union of glass.
        miou: The mean IoU of glass and background, without a class that is absent from both the
            target and the prediction.
        biou: The IoU of the bands inside the boundaries of the target and the prediction.
    """

    iou: float | None
    miou: float | None
    biou: float | None


def compute_pooled_scores(counts: Array) -> Scores:
    """Return the scores of the sum of `counts`, which is …×6 with a row for each frame."""
    totals = counts.reshape(-1, len(_OVERLAP_MATRIX)).sum(axis=0, dtype=np.int64)
    scores = compute_score_array(totals).tolist()
    return Scores(*(None if math.isnan(score) else score for score in scores))


def compute_score_array(counts: Array) -> Array:
    """Convert …×6 pixel counts to …×3 scores in the order of `Scores`, with NaN for None."""
    overlaps = counts @ _OVERLAP_MATRIX
    with np.errstate(invalid="ignore"):
        scores = 100 * overlaps[..., :3] / overlaps[..., 3:]
    glass_iou, background_iou = scores[..., 0], scores[..., 1]
    # fmax and fmin skip NaN, so their mean is the mean over the classes that are present.
    scores[..., 1] = (np.fmax(glass_iou, background_iou) + np.fmin(glass_iou, background_iou)) / 2
    return scores


def format_score(score: float | None, key: str = "iou") -> str:
    """Format the score named `key`: a percentage with 2 decimals, and a fraction with 3."""
    if score is None:
        return "n/a"
    return f"{score:.3f}" if key in _FRACTIONAL_SCORES else f"{score:.2f}"
