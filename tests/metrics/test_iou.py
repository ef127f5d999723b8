import numpy as np
import pytest

from mjuglass.metrics.confusion import count_pixels
from mjuglass.metrics.frame_statistics import compute_frame_statistics, get_pixel_counts
from mjuglass.metrics.iou import compute_pooled_scores
from tests.metrics.helpers import create_noisy_predictions

EMPTY_MASK = np.zeros((10, 10), np.uint8)


def test_pooled_scores_sum_counts_before_dividing():
    scores = compute_pooled_scores(np.array([[10, 0, 0, 90, 4, 4], [0, 20, 10, 70, 0, 12]]))
    assert scores == pytest.approx((25, (25 + 100 * 160 / 190) / 2, 25))


def test_pooled_scores_omit_absent_class():
    assert compute_pooled_scores(count_pixels(EMPTY_MASK, EMPTY_MASK > 0)) == (None, 100, None)


def test_pooled_scores_include_class_that_is_only_predicted():
    prediction = np.arange(100).reshape(10, 10) == 5
    assert compute_pooled_scores(count_pixels(EMPTY_MASK, prediction)).miou == 49.5


def test_pooled_scores_match_torchmetrics():
    torch = pytest.importorskip("torch")
    functional = pytest.importorskip("torchmetrics.functional")
    targets, probabilities_uint8 = create_noisy_predictions()
    ious = functional.jaccard_index(
        torch.from_numpy(probabilities_uint8 / 255 > 0.5).long(),
        torch.from_numpy(targets).long(),
        "multiclass",
        num_classes=2,
        average=None,
        ignore_index=255,
    ).numpy()
    statistics = np.array(list(map(compute_frame_statistics, targets, probabilities_uint8)))
    scores = compute_pooled_scores(get_pixel_counts(statistics))
    assert (scores.iou, scores.miou) == pytest.approx((100 * ious[1], 100 * ious.mean()))
