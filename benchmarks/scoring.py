"""Scoring.

Masks of `nyu-glass` are scored against themselves shifted by four pixels, on one core. The scores
must equal the baseline's. Freed memory is kept for reuse, which halves the baseline's time.
"""

import itertools

import cv2
import numpy as np

from benchmarks import common
from mjuglass import GlassDataset
from mjuglass.core.arrays import GLASS, IGNORE
from mjuglass.core.memory import retain_freed_memory
from mjuglass.metrics.confusion import BAND_PIXELS, count_pixels
from mjuglass.metrics.iou import Scores, compute_pooled_scores

FRAME_COUNT = 120
SHIFT_PIXELS = 4
ROUND_COUNT = 20
EROSION_KERNEL = np.ones((2 * BAND_PIXELS + 1, 2 * BAND_PIXELS + 1), np.uint8)


def compute_iou(target: np.ndarray, prediction: np.ndarray) -> float:
    union_count = np.count_nonzero(target | prediction)
    return 100 * np.count_nonzero(target & prediction) / max(union_count, 1)


def extract_band(binary_mask: np.ndarray) -> np.ndarray:
    eroded = cv2.erode(
        binary_mask.view(np.uint8), EROSION_KERNEL, borderType=cv2.BORDER_CONSTANT, borderValue=0
    )
    return binary_mask & ~eroded.view(bool)


def compute_baseline_scores(target: np.ndarray, prediction: np.ndarray) -> Scores:
    """Score one frame with NumPy and OpenCV."""
    is_scored = target != IGNORE
    is_glass = target == GLASS
    prediction = prediction & is_scored
    glass_iou = compute_iou(is_glass, prediction)
    background_iou = compute_iou(~is_glass & is_scored, ~prediction & is_scored)
    band_iou = compute_iou(extract_band(is_glass), extract_band(prediction))
    return Scores(glass_iou, (glass_iou + background_iou) / 2, band_iou)


def main() -> None:
    options = common.create_parser(__doc__).parse_args()
    dataset = GlassDataset(common.prepare_nyu_workspace(options), "test")
    retain_freed_memory()
    masks = [sample["mask"] for sample in itertools.islice(dataset, FRAME_COUNT)]
    frames = [(mask, np.roll(mask == GLASS, SHIFT_PIXELS, axis=1)) for mask in masks if mask.any()]

    def run_mjuglass() -> list[Scores]:
        return [compute_pooled_scores(count_pixels(*frame)) for frame in frames]

    def run_baseline() -> list[Scores]:
        return [compute_baseline_scores(*frame) for frame in frames]

    np.testing.assert_allclose(run_mjuglass(), run_baseline())
    with common.pin_to_one_core():
        seconds = common.measure_median_seconds(
            {"mjuglass": run_mjuglass, "baseline": run_baseline}, ROUND_COUNT
        )
    common.print_header()
    common.print_comparison(
        "IoU, mIoU and bIoU of a frame",
        seconds["mjuglass"] / len(frames),
        seconds["baseline"] / len(frames),
        "NumPy and OpenCV",
    )


if __name__ == "__main__":
    main()
