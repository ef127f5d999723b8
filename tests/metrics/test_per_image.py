import numpy as np
import pytest

from mjuglass.metrics.frame_statistics import compute_frame_statistics
from mjuglass.metrics.per_image import compute_per_image_scores
from tests.metrics.helpers import create_noisy_predictions

TARGETS, PROBABILITIES_UINT8 = create_noisy_predictions()


@pytest.fixture(scope="module")
def scores():
    statistics = np.array(list(map(compute_frame_statistics, TARGETS, PROBABILITIES_UINT8)))
    return compute_per_image_scores(statistics)


def compute_torchmetrics_mean(metric_name):
    torch = pytest.importorskip("torch")
    metric = getattr(pytest.importorskip("torchmetrics.functional"), metric_name)
    probabilities = torch.from_numpy(PROBABILITIES_UINT8 / 255)
    targets = torch.from_numpy(TARGETS).long()
    return np.mean(
        [
            metric(probability, target, "binary", ignore_index=255)
            for probability, target in zip(probabilities, targets, strict=True)
        ]
    )


def test_iou_matches_torchmetrics(scores):
    assert scores.iou == pytest.approx(100 * compute_torchmetrics_mean("jaccard_index"), rel=1e-5)


def test_ber_matches_torchmetrics(scores):
    recall = compute_torchmetrics_mean("recall")
    specificity = compute_torchmetrics_mean("specificity")
    assert scores.ber == pytest.approx(100 - 50 * (recall + specificity), rel=1e-5)


def test_mae_matches_formula(scores):
    errors = np.abs(PROBABILITIES_UINT8 / 255 - TARGETS)
    assert scores.mae == pytest.approx(errors.mean(axis=(1, 2), where=TARGETS != 255).mean())


def test_f_beta_matches_threshold_sweep(scores):
    is_glass = TARGETS == 1
    f_betas = []
    for threshold in range(1, 250):
        predictions = (threshold <= PROBABILITIES_UINT8) & (TARGETS != 255)
        tp = (predictions & is_glass).sum(axis=(1, 2))
        precision = (tp / np.maximum(predictions.sum(axis=(1, 2)), 1)).mean()
        recall = (tp / is_glass.sum(axis=(1, 2))).mean()
        f_betas.append(1.3 * precision * recall / (0.3 * precision + recall))
    assert scores.f_beta == pytest.approx(max(f_betas))
