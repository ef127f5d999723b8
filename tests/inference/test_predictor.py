import numpy as np
import pytest

from mjuglass import InvalidInputError, Predictor
from tests.helpers import HEIGHT, WIDTH, make_frame
from tests.inference.helpers import save_untrained_model


@pytest.mark.parametrize("model", ["holes", "pspnet-wff"])
def test_predictor_rejects_absent_required_depth(tmp_path, model):
    with pytest.raises(InvalidInputError, match=f"has no depth, which {model} needs"):
        Predictor.load(save_untrained_model(tmp_path, model))(make_frame(0)[0])


@pytest.mark.parametrize("model", ["lite", "pspnet-rgb"])
def test_predictor_treats_absent_optional_depth_as_invalid(tmp_path, model):
    predictor = Predictor.load(save_untrained_model(tmp_path, model))
    rgb = make_frame(0)[0]
    expected = predictor(rgb, np.zeros((HEIGHT, WIDTH), np.uint16))
    np.testing.assert_array_equal(predictor(rgb), expected)
