import numpy as np
import pytest
from PIL import Image

from mjuglass.core.errors import InvalidInputError
from mjuglass.metrics import compute_scores
from mjuglass.metrics.frame_statistics import (
    compute_frame_statistics,
    get_pixel_counts,
    quantize_probability,
)
from mjuglass.metrics.iou import compute_pooled_scores
from tests.metrics.helpers import create_random_field, create_random_target, extract_band

MASK = np.tri(12, 16, dtype=np.uint8)


def create_random_stack(seed):
    """Return targets and float32 probabilities of a random number and size."""
    rng = np.random.default_rng(seed)
    frame_count = rng.integers(1, 6)
    shape = tuple(rng.integers(12, 140, 2).tolist())
    targets = [create_random_target(rng, shape, rng.uniform(0, 0.3)) for _ in range(frame_count)]
    probabilities = [create_random_field(rng, shape) for _ in range(frame_count)]
    return np.array(targets), np.array(probabilities, np.float32)


def compute_iou(target, prediction):
    return 100 * (target & prediction).sum() / (target | prediction).sum()


def compute_expected_scores(targets, predictions):
    is_scored = targets != 255
    is_glass, is_predicted = targets == 1, predictions & is_scored
    glass_iou = compute_iou(is_glass, is_predicted)
    background_iou = compute_iou(targets == 0, ~predictions & is_scored)
    target_bands = np.array([extract_band(mask) for mask in is_glass])
    prediction_bands = np.array([extract_band(mask) for mask in is_predicted])
    return glass_iou, (glass_iou + background_iou) / 2, compute_iou(target_bands, prediction_bands)


@pytest.mark.parametrize("seed", range(20))
def test_compute_scores_matches_formula(seed):
    targets, probabilities = create_random_stack(seed)
    expected = compute_expected_scores(targets, probabilities > 0.5)
    assert compute_scores(targets, probabilities) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_compute_scores_equals_evaluation(seed):
    targets, probabilities = create_random_stack(seed)
    half = np.float32(0.5)
    probabilities[:, :3] = np.float32([np.nextafter(half, 0), half, np.nextafter(half, 1)])[:, None]
    statistics = map(compute_frame_statistics, targets, quantize_probability(probabilities))
    expected = compute_pooled_scores(get_pixel_counts(np.array(list(statistics))))
    assert compute_scores(targets, probabilities) == expected


@pytest.mark.parametrize("seed", range(5))
def test_compute_scores_is_invariant_to_frame_order_and_transposition(seed):
    targets, probabilities = create_random_stack(seed)
    actual = compute_scores(targets[::-1].swapaxes(1, 2), probabilities[::-1].swapaxes(1, 2))
    assert actual == compute_scores(targets, probabilities)


@pytest.mark.parametrize("seed", range(5))
def test_compute_scores_disregards_prediction_at_ignored_pixels(seed):
    targets, probabilities = create_random_stack(seed)
    inverted = np.where(targets == 255, 1 - probabilities, probabilities)
    assert compute_scores(targets, inverted) == compute_scores(targets, probabilities)


@pytest.mark.parametrize(
    "convert_mask",
    [
        pytest.param(lambda mask: mask > 0, id="bool"),
        pytest.param(lambda mask: mask.astype(np.int8), id="int8"),
        pytest.param(lambda mask: mask.astype(np.int64), id="int64"),
        pytest.param(lambda mask: mask.tolist(), id="nested list"),
        pytest.param(lambda mask: [mask, mask], id="list of arrays"),
        pytest.param(lambda mask: Image.fromarray(mask > 0), id="1-bit image"),
    ],
)
def test_compute_scores_accepts_array_like(convert_mask):
    prediction = np.roll(MASK, 2, axis=1)
    actual = compute_scores(convert_mask(MASK), convert_mask(prediction))
    assert actual == pytest.approx(compute_expected_scores(MASK[None], prediction[None] > 0))


@pytest.mark.parametrize("prediction", [MASK * 255, MASK.astype(np.float16), MASK * 0.01 + 0.5])
def test_compute_scores_accepts_prediction_encoding(prediction):
    assert compute_scores(MASK, prediction) == (100, 100, 100)


def test_compute_scores_returns_none_without_glass():
    assert compute_scores(MASK * 0, MASK * 0) == (None, 100, None)


def test_compute_scores_treats_255_as_ignore_and_warns(caplog):
    assert compute_scores(MASK * 255, MASK) == (None, 100, None)
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert "pass target > 0" in record.getMessage()


@pytest.mark.parametrize("target", [MASK, MASK * 0, np.where(MASK, 1, 255)])
def test_compute_scores_does_not_warn_about_unambiguous_target(caplog, target):
    compute_scores(target, MASK)
    assert not caplog.records


@pytest.mark.parametrize(
    ("target", "prediction", "reason"),
    [
        (MASK, MASK.T, r"target has shape \(12, 16\), but prediction has shape \(16, 12\)"),
        (MASK, MASK[None], r"prediction has shape \(1, 12, 16\)"),
        (MASK[0], MASK[0], "target must be H×W or N×H×W"),
        (MASK, MASK[None, None], "prediction must be H×W or N×H×W"),
        (np.dstack([MASK] * 3), np.dstack([MASK] * 3), "suggests H×W×C"),
        (MASK[:0], MASK[:0], "target is empty"),
        ([MASK, MASK[1:]], [MASK, MASK[1:]], "must have one size"),
        (np.ma.masked_equal(MASK, 0), MASK, "target is a masked array"),
        (MASK.astype(float), MASK, "target must be bool or integer, but has dtype float64"),
        (MASK * 2, MASK, "target must contain only .* but contains 0, 2"),
        (np.where(MASK, 257, 0), MASK, "but contains 0, 257"),
        (np.where(MASK, 1, -100), MASK, "but contains -100, 1"),
        (MASK, MASK * 128, "integer prediction .* but contains 0, 128"),
        (MASK, np.where(MASK, 1, 255), "integer prediction .* but contains 1, 255"),
        (MASK, np.where(MASK, 0, -1), "integer prediction .* but contains -1, 0"),
        (MASK, np.where(MASK, 0.9, -2.0), "from -2.0 to 0.9. Apply a sigmoid"),
        (MASK, np.where(MASK, np.inf, 0), "from 0.0 to inf"),
        (MASK, np.where(MASK, np.nan, 0), "prediction contains NaN"),
        (MASK, MASK.astype(complex), "prediction must be .* but has dtype complex128"),
    ],
)
def test_compute_scores_rejects_invalid_input(target, prediction, reason):
    with pytest.raises(InvalidInputError, match=reason):
        compute_scores(target, prediction)


def test_compute_scores_rejects_tensor_with_gradient():
    torch = pytest.importorskip("torch")
    with pytest.raises(InvalidInputError, match=r"prediction cannot be converted.*detach"):
        compute_scores(MASK, torch.zeros(MASK.shape, requires_grad=True))
