import pytest
import torch

from mjuglass.core.errors import CorruptDataError, InvalidInputError, NotFoundError
from mjuglass.core.messages import NextStep
from mjuglass.models import create
from mjuglass.models.serialization import (
    DESCRIPTION_FILE_NAME,
    SavedModel,
    load_model,
    load_weights,
    save_model,
)
from mjuglass.training.recipes import load_recipe

CONFIG = load_recipe("smoke").resolve_config("unet-rgb")


@pytest.fixture
def run_directory(tmp_path):
    save_model(tmp_path, SavedModel("unet-rgb", CONFIG, create("unet-rgb", False, CONFIG)))
    return tmp_path


def test_load_model_preserves_random_state(run_directory):
    expected = torch.get_rng_state()
    load_model(run_directory)
    assert torch.equal(torch.get_rng_state(), expected)


def test_load_model_suggests_training_for_empty_directory(tmp_path):
    with pytest.raises(NotFoundError, match="is not a finished run") as raised:
        load_model(tmp_path)
    assert raised.value.next_step is NextStep.TRAIN_MODEL


def test_load_model_rejects_incomplete_description(run_directory):
    (run_directory / DESCRIPTION_FILE_NAME).write_text('{"format_version": 1}')
    with pytest.raises(CorruptDataError, match=r"model\.json: is corrupt"):
        load_model(run_directory)


def test_load_weights_rejects_other_network(run_directory):
    with pytest.raises(InvalidInputError, match="does not fit the model"):
        load_weights(create("unet-wff", False, CONFIG), run_directory)
