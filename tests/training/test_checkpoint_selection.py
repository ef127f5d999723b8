import json

import numpy as np
import pytest

from mjuglass.training.trainer import Trainer
from tests.helpers import HEIGHT, SIZE, WIDTH, save_image, write_image_set

MODEL = "pspnet-rgb"
RECIPE = {"base": "smoke", "max_steps": 4, "validations": 2}
VALIDATION_SEEDS = (6, 7)


@pytest.fixture(autouse=True)
def decreasing_validation_scores(monkeypatch):
    scores = ({"iou": score, "miou": score, "biou": score} for score in range(90, 0, -10))
    monkeypatch.setattr(Trainer, "_validate_network", lambda *_: next(scores))


@pytest.fixture
def train_model(workspace, tmp_path):
    """Return a function that trains with validation masks of one value, or else ordinary ones."""

    def import_and_train(mask_value=None):
        for split, seeds in (("train", range(6)), ("val", VALIDATION_SEEDS), ("test", (8, 9))):
            write_image_set(tmp_path / "set" / split, seeds)
        if mask_value is not None:
            for path in (tmp_path / "set/val/mask").iterdir():
                save_image(path, np.full((HEIGHT, WIDTH), mask_value, np.uint8))
        workspace.import_paths(tmp_path / "set", size=SIZE)
        return workspace.train_model(MODEL, recipe=RECIPE)

    return import_and_train


def test_train_model_keeps_best_checkpoint(train_model):
    assert train_model().record.best_step == 2


@pytest.mark.parametrize("mask_value", [0, 255], ids=["no glass", "only glass"])
def test_train_model_keeps_last_checkpoint_if_validation_has_one_class(
    train_model, caplog, mask_value
):
    assert train_model(mask_value).record.best_step == 4
    assert "the last weights are kept" in caplog.text


def test_train_model_reuses_run_with_last_checkpoint(train_model, workspace):
    assert train_model(0).name == workspace.train_model(MODEL, recipe=RECIPE).name


def test_train_model_replaces_run_whose_checkpoint_was_selected_without_glass(
    train_model, workspace
):
    old_run = train_model(0)
    record_file = old_run.directory / "run.json"
    record_file.write_text(json.dumps(json.loads(record_file.read_bytes()) | {"best_step": 2}))
    new_run = workspace.train_model(MODEL, recipe=RECIPE)
    assert (new_run.name, new_run.record.best_step) == (f"{old_run.name}.2", 4)
