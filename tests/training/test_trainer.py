import pytest
import torch

from mjuglass.core.errors import TrainingError
from mjuglass.models import create
from mjuglass.models.random_state import use_random_seed
from mjuglass.training.data_loader import ResizedFrames
from mjuglass.training.recipes import load_recipe
from mjuglass.training.trainer import train_network

MODEL = "pspnet-add"  # It has dropout.


@pytest.fixture
def run_training(labeled_data, tmp_path_factory):
    """A function that trains from fixed initial weights, and returns the `TrainingState`."""

    def run_training(**overrides):
        recipe = load_recipe({"base": "smoke", "max_steps": 2, **overrides})
        config = recipe.resolve_config(MODEL)
        with use_random_seed(0):
            network = create(MODEL, pretrained=False, architecture=config)
        frames = ResizedFrames(labeled_data, config.input_size)
        directory = tmp_path_factory.mktemp("run")
        return train_network(network, config, 0, frames, labeled_data, directory)

    return run_training


def test_train_network_preserves_random_state(run_training):
    expected = torch.get_rng_state()
    run_training()
    assert torch.equal(torch.get_rng_state(), expected)


def test_train_network_restores_cudnn_benchmark(run_training, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    run_training()
    assert not torch.backends.cudnn.benchmark


@pytest.mark.skipif(torch.cuda.is_available(), reason="GPU kernels are not deterministic")
def test_train_network_is_independent_of_global_seed(run_training):
    weights = []
    for global_seed in (1, 2):
        torch.manual_seed(global_seed)
        weights.append(run_training(splice=0.5, depth_faults=0.5).best_weights)
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_train_network_logs_at_interval_and_at_validations(run_training):
    history = run_training(max_steps=6, validations=2).history
    assert {entry["step"]: "val" in entry for entry in history} == {3: True, 5: False, 6: True}


def test_train_network_rejects_divergence(run_training):
    with pytest.raises(TrainingError, match="finite"):
        run_training(learning_rate=1e30)
