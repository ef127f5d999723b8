import logging
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mjuglass import InvalidInputError, Predictor, ResourceError, TrainingError
from tests.helpers import SIZE, make_box_shape, write_image_set, write_labelme
from tests.workspace.helpers import (
    MINIMAL_RECIPE,
    SPLIT_COUNTS,
    copy_workspace,
    create_workspace,
    list_frame_ids,
    write_recipe,
)

MODEL = "pspnet-rgb"


@pytest.fixture(scope="module")
def source_workspace(tmp_path_factory, mju_set):
    return create_workspace(tmp_path_factory, mju_set)


@pytest.fixture(scope="module")
def smoke_run(source_workspace):
    return source_workspace.train_model(MODEL, recipe="smoke")


@pytest.fixture
def trained_workspace(source_workspace, smoke_run, workspace):
    """A copy of the workspace of `smoke_run`."""
    return copy_workspace(source_workspace, workspace)


@pytest.fixture
def unrelated_workspace(workspace, tmp_path):
    """A workspace that shares no frame with that of `smoke_run`."""
    workspace.import_paths(write_image_set(tmp_path / "set", range(100, 120)), size=SIZE)
    return workspace


def read_weights(run_directory):
    return (run_directory / "weights.safetensors").read_bytes()


def change_training_mask(workspace, directory):
    path = directory / f"{list_frame_ids(workspace, 'train')[0]}.json"
    workspace.import_annotations(write_labelme(path, [make_box_shape(1, 1, 9, 9)]))


def test_train_model_learns(trained_workspace):
    recipe = {"base": "smoke", "max_steps": 120}
    run = trained_workspace.train_model("deeplabv3plus-wff", recipe=recipe)
    assert trained_workspace.evaluate_run(run).iou > 70


@pytest.mark.usefixtures("smoke_run")
def test_train_model_builds_missing_splits(source_workspace):
    assert source_workspace.read_status().summary.split_counts == SPLIT_COUNTS


def test_train_model_returns_record_and_history(source_workspace, smoke_run):
    assert smoke_run.directory == source_workspace.paths.runs / "pspnet-rgb-smoke-0"
    assert smoke_run.record.recipe_title == "smoke"
    assert smoke_run.history[-1].step == smoke_run.record.identity.config["max_steps"] == 20


def test_train_model_reuses_finished_run(trained_workspace, smoke_run, caplog):
    caplog.set_level(logging.INFO, "mjuglass")
    run = trained_workspace.train_model(MODEL, recipe="smoke")
    assert run.record == smoke_run.record
    assert f"Reusing {run.directory}" in caplog.messages


def test_train_model_starts_new_run_after_mask_change(trained_workspace, smoke_run, tmp_path):
    change_training_mask(trained_workspace, tmp_path)
    assert trained_workspace.train_model(MODEL, recipe="smoke").name == f"{smoke_run.name}.2"


def test_train_model_reuses_first_run_after_undo(trained_workspace, smoke_run, tmp_path):
    change_training_mask(trained_workspace, tmp_path)
    trained_workspace.train_model(MODEL, recipe="smoke")
    trained_workspace.undo_annotations()
    assert trained_workspace.train_model(MODEL, recipe="smoke").name == smoke_run.name


def test_train_model_is_reproducible(trained_workspace, smoke_run, tmp_path):
    run = trained_workspace.train_model(MODEL, recipe=write_recipe(tmp_path, "base: smoke"))
    assert run.name != smoke_run.name
    assert read_weights(run.directory) == read_weights(smoke_run.directory)


def test_train_model_treats_mapping_like_file(trained_workspace, tmp_path):
    recipe_file = write_recipe(tmp_path, "{base: smoke, max_steps: 2}")
    file_run = trained_workspace.train_model(MODEL, recipe=recipe_file)
    mapping_run = trained_workspace.train_model(MODEL, recipe={"base": "smoke", "max_steps": 2})
    assert mapping_run.name == "pspnet-rgb-custom-0"
    assert mapping_run.record.recipe_title == "custom (smoke with max_steps 2)"
    assert read_weights(mapping_run.directory) == read_weights(file_run.directory)


def test_train_model_reuses_run_for_mapping_without_overrides(trained_workspace, smoke_run):
    assert trained_workspace.train_model(MODEL, recipe={"base": "smoke"}).name == smoke_run.name


def test_train_model_separates_runs_of_different_mappings(trained_workspace):
    names = [
        trained_workspace.train_model(MODEL, recipe={"base": "smoke", "max_steps": steps}).name
        for steps in (1, 2, 1)
    ]
    assert names == ["pspnet-rgb-custom-0", "pspnet-rgb-custom-0.2", "pspnet-rgb-custom-0"]


@pytest.mark.parametrize(
    ("text", "expected_reason"),
    [
        ("max_step: 3", "Did you mean 'max_steps'"),
        ("base: quik", "Did you mean 'quick'"),
        ("batch_size: 1", "batch_size"),
        ("epochs: 1\nepochs: 2", "given twice"),
        ("base:\nmax_steps: 2", "base: has no value"),
        ("[1, 2", "not valid YAML"),
    ],
)
def test_train_model_rejects_invalid_recipe_file(workspace, tmp_path, text, expected_reason):
    recipe_file = write_recipe(tmp_path, text)
    with pytest.raises(InvalidInputError) as error_info:
        workspace.train_model(MODEL, recipe=recipe_file)
    assert expected_reason in error_info.value.reason
    assert error_info.value.location == str(recipe_file)


@pytest.mark.parametrize(
    ("overrides", "error_class", "expected_reason"),
    [
        ({"learning_rate": 1e30}, TrainingError, "finite"),
        ({"batch_size": 4096, "width": 1024, "height": 1024}, ResourceError, "not enough memory"),
    ],
)
def test_train_model_leaves_no_run_after_failure(
    populated_workspace, overrides, error_class, expected_reason
):
    with pytest.raises(error_class, match=expected_reason):
        populated_workspace.train_model("unet-add", recipe={"base": "smoke", **overrides})
    assert not any(populated_workspace.paths.runs.glob("*/run.json"))


@pytest.mark.parametrize("model", ["deeplabv3plus-wff", "large"])
def test_train_model_resumes_killed_run(populated_cli, workspace, tmp_path, caplog, model):
    recipe_file = write_recipe(tmp_path, "{base: smoke, max_steps: 30, validations: 6}")
    checkpoint_file = workspace.paths.runs / f"{model}-tuned-0/checkpoint.safetensors"
    with populated_cli.start_process("train", model, "--recipe", recipe_file) as process:
        while not checkpoint_file.exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    time.sleep(1)  # TensorBoard orders its files by their creation time in whole seconds.

    caplog.set_level(logging.INFO, "mjuglass")
    resumed_run = workspace.train_model(model, recipe=recipe_file)
    assert "Resuming" in caplog.text
    resumed_directory = resumed_run.directory.rename(tmp_path / "resumed")
    uninterrupted_run = workspace.train_model(model, recipe=recipe_file)
    assert read_weights(resumed_directory) == read_weights(uninterrupted_run.directory)
    assert EventAccumulator(str(resumed_directory)).Reload().Scalars("val/miou")[-1].step == 30


def test_train_model_starts_from_weights_of_init(populated_workspace, tmp_path_factory, tmp_path):
    parent_run = populated_workspace.train_model("lite", recipe="smoke")
    image_set = write_image_set(tmp_path / "set", range(100, 120))
    recipe = {"base": "smoke", "max_steps": 1, "learning_rate": 1e-9}
    run = create_workspace(tmp_path_factory, image_set).train_model(
        "lite", recipe=recipe, init=parent_run
    )
    torch.testing.assert_close(
        Predictor.load(run).inference_backend.network.classifier.weight,
        Predictor.load(parent_run).inference_backend.network.classifier.weight,
    )


def test_train_model_rejects_init_of_other_model(unrelated_workspace, smoke_run):
    with pytest.raises(InvalidInputError, match="not of unet-rgb") as error_info:
        unrelated_workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE, init=smoke_run)
    assert error_info.value.location == str(smoke_run.directory)
