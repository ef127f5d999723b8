import numpy as np
import pytest

from mjuglass.metrics.confusion import count_pixels
from tests.metrics.helpers import create_random_field, create_random_target, extract_band


@pytest.mark.parametrize("shape", [(1, 1), (9, 63), (40, 64), (33, 65), (120, 200), (480, 640)])
@pytest.mark.parametrize("seed", range(3))
def test_count_pixels_matches_formula(shape, seed):
    rng = np.random.default_rng(seed)
    target = create_random_target(rng, shape, ignored_fraction=0.1 * seed)
    prediction = create_random_field(rng, shape) < 0.6
    is_glass, is_background = target == 1, target == 0
    target_band = extract_band(is_glass)
    prediction_band = extract_band(prediction & (target != 255))
    regions = [
        is_glass & prediction,
        is_background & prediction,
        is_glass & ~prediction,
        is_background & ~prediction,
        target_band & prediction_band,
        target_band | prediction_band,
    ]
    assert count_pixels(target, prediction).tolist() == [region.sum() for region in regions]
