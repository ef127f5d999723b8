import json

import pytest
import safetensors
import torch

from mjuglass.core.errors import UnsupportedVersionError
from mjuglass.training import checkpoint
from mjuglass.training.checkpoint import (
    CHECKPOINT_FILE_NAME,
    TrainingState,
    get_mutable_weights,
    restore_checkpoint,
    save_checkpoint,
)

HISTORY = [{"step": 3, "loss": 0.5, "seconds": 1.5}]


def create_network_and_optimizer():
    """Return a layer with a trainable weight and a frozen bias, and its optimizer."""
    network = torch.nn.Conv2d(2, 2, 3).to(memory_format=torch.channels_last)
    network.bias.requires_grad_(False)
    return network, torch.optim.AdamW([network.weight], fused=True)


def run_step(network, optimizer):
    optimizer.zero_grad()
    (network.weight * torch.arange(36).reshape(2, 2, 3, 3)).square().sum().backward()
    optimizer.step()


@pytest.fixture
def saved_training(tmp_path):
    """The network and optimizer whose checkpoint is in `tmp_path`."""
    network, optimizer = create_network_and_optimizer()
    run_step(network, optimizer)
    state = TrainingState(3, 1.5, HISTORY, 2, 40.0, get_mutable_weights(network))
    save_checkpoint(tmp_path, network, optimizer, state)
    return network, optimizer


@pytest.fixture
def checkpoint_file(saved_training, tmp_path):
    with safetensors.safe_open(tmp_path / CHECKPOINT_FILE_NAME, "pt") as file:
        yield file


def test_save_checkpoint_keeps_stored_metadata_keys(checkpoint_file):
    metadata = {key: json.loads(text) for key, text in checkpoint_file.metadata().items()}
    assert metadata == {
        "progress": {
            "step": 3,
            "seconds": 1.5,
            "history": HISTORY,
            "best_step": 2,
            "best_miou": 40.0,
            "best_weights": {},
            "format_version": 1,
        }
    }


def test_save_checkpoint_keeps_stored_tensor_names(checkpoint_file):
    expected = {"now/weight", "best/weight", "0/step", "0/exp_avg", "0/exp_avg_sq"}
    assert set(checkpoint_file.keys()) == expected


def test_restore_checkpoint_returns_saved_state(saved_training, tmp_path):
    state = restore_checkpoint(tmp_path, *create_network_and_optimizer())
    assert torch.equal(state.best_weights.pop("weight"), saved_training[0].weight)
    assert state == TrainingState(3, 1.5, HISTORY, 2, 40.0)


def test_restore_checkpoint_reproduces_next_step(saved_training, tmp_path):
    network, optimizer = create_network_and_optimizer()
    restore_checkpoint(tmp_path, network, optimizer)
    run_step(network, optimizer)
    run_step(*saved_training)
    assert torch.equal(network.weight, saved_training[0].weight)


def test_restore_checkpoint_restarts_after_corruption(tmp_path, caplog):
    (tmp_path / CHECKPOINT_FILE_NAME).write_bytes(b"truncated")
    assert restore_checkpoint(tmp_path, *create_network_and_optimizer()) == TrainingState()
    assert "is corrupt" in caplog.text


def test_restore_checkpoint_rejects_later_format(saved_training, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 0)
    with pytest.raises(UnsupportedVersionError):
        restore_checkpoint(tmp_path, *create_network_and_optimizer())
