import pytest

from mjuglass.models import create
from mjuglass.training.optimizer import compute_learning_rate, create_optimizer, set_learning_rate
from mjuglass.training.recipes import load_recipe


def test_set_learning_rate_scales_only_backbone():
    config = load_recipe({"base": "smoke", "backbone_rate": 0.25}).resolve_config("lite")
    network = create("lite", False, config)
    optimizer = create_optimizer(network, config)
    set_learning_rate(optimizer, 2.0)
    backbone_group, other_group = optimizer.param_groups
    assert set(backbone_group["params"]) == set(network.rgb_stream.parameters())
    assert (backbone_group["lr"], other_group["lr"]) == (0.5, 2.0)


@pytest.mark.parametrize(("step", "factor"), [(0, 0.2), (3, 0.8), (50, 0.5**0.9), (99, 0.01**0.9)])
def test_compute_learning_rate_warms_up_then_decays(step, factor):
    assert compute_learning_rate(2.0, step, step_count=100) == pytest.approx(2 * factor)
