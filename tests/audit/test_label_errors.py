import numpy as np
import pytest

from mjuglass.audit.label_errors import MIN_LABEL_ERROR_SCORE, score_label_error
from mjuglass.core import IGNORE

PROBABILITY = np.pad(
    np.full((200, 200), 0.97, np.float32), ((140, 140), (220, 220)), constant_values=0.005
)
CORRECT_MASK = (PROBABILITY > 0.5).view(np.uint8)


def test_score_label_error_accepts_imprecise_boundary():
    shifted_mask = np.roll(CORRECT_MASK, 6, axis=1)
    assert score_label_error(shifted_mask, PROBABILITY).score < MIN_LABEL_ERROR_SCORE


def test_score_label_error_detects_missing_pane():
    error = score_label_error(np.zeros_like(CORRECT_MASK), PROBABILITY)
    assert error.score > MIN_LABEL_ERROR_SCORE
    assert error.unmarked_fraction == pytest.approx(CORRECT_MASK.mean(), rel=0.1)


def test_score_label_error_skips_ignored_pixels():
    assert score_label_error(np.full_like(CORRECT_MASK, IGNORE), PROBABILITY).score == 0
