import shutil

import pytest

from mjuglass import Predictor
from mjuglass.runs import find_latest_run
from tests.workspace.helpers import MINIMAL_RECIPE, SPLIT_COUNTS, copy_workspace, create_workspace


@pytest.fixture(scope="module")
def trained_workspace(tmp_path_factory, mju_set):
    """A workspace with two runs, whose names are not in the order of training."""
    workspace = create_workspace(tmp_path_factory, mju_set)
    workspace.train_model("unet-rgb", recipe="smoke", seed=3)
    workspace.train_model("holes", recipe="smoke")
    return workspace


def test_list_runs_sorts_oldest_first(trained_workspace):
    assert trained_workspace.list_runs()["name"].tolist() == ["unet-rgb-smoke-3", "holes-smoke-0"]


def test_list_runs_describes_run(trained_workspace):
    row = trained_workspace.list_runs().iloc[0]
    assert (row["model"], row["recipe"], row["seed"]) == ("unet-rgb", "smoke", 3)
    assert row["train_frame_count"] == SPLIT_COUNTS["train"]
    network = Predictor.load(row["directory"]).inference_backend.network
    assert row["parameter_count"] == sum(parameter.numel() for parameter in network.parameters())


def test_list_runs_has_validation_iou_of_kept_weights(trained_workspace):
    row = trained_workspace.list_runs().iloc[0]
    expected_iou = trained_workspace.evaluate_run(row["name"], split="val").iou
    assert row["validation_iou"] == pytest.approx(expected_iou, abs=0.5)


def test_list_runs_has_nan_iou_for_untrained_model(trained_workspace):
    assert trained_workspace.list_runs()["validation_iou"].isna().tolist() == [False, True]


def test_list_runs_skips_unfinished_and_corrupt_runs(trained_workspace, workspace):
    copy_workspace(trained_workspace, workspace)
    (workspace.paths.runs / "unfinished").mkdir()
    (workspace.paths.runs / "holes-smoke-0/run.json").write_text("{")
    assert workspace.list_runs()["name"].tolist() == ["unet-rgb-smoke-3"]


def test_list_runs_keeps_columns_without_runs(trained_workspace, workspace):
    table = workspace.list_runs()
    assert table.empty
    assert list(table.columns) == list(trained_workspace.list_runs().columns)


def test_list_runs_has_name_and_parent_of_fine_tuned_runs(trained_workspace, workspace):
    copy_workspace(trained_workspace, workspace)
    child = workspace.train_model("unet-rgb", recipe="smoke", init="unet-rgb-smoke-3")
    workspace.train_model("unet-rgb", recipe="smoke", init=child)
    assert workspace.list_runs()[["name", "parent"]].dropna().to_numpy().tolist() == [
        ["unet-rgb-smoke-0-finetuned", "unet-rgb-smoke-3"],
        ["unet-rgb-smoke-0-finetuned.2", "unet-rgb-smoke-0-finetuned"],
    ]


def test_run_benchmark_keeps_baseline_name_after_fine_tuning(trained_workspace, workspace):
    copy_workspace(trained_workspace, workspace)
    workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE, init="unet-rgb-smoke-3")
    (result,) = workspace.run_benchmark("unet-rgb", recipe=MINIMAL_RECIPE).models
    assert result.run_names == ("unet-rgb-custom-0",)


def test_find_latest_run_skips_fold_and_untrained_runs(trained_workspace, workspace):
    copy_workspace(trained_workspace, workspace)
    fold = workspace.paths.runs / "unet-rgb-smoke_half1-3"
    shutil.copytree(workspace.paths.runs / "unet-rgb-smoke-3", fold, copy_function=shutil.copy)
    assert find_latest_run(workspace.paths.runs).name == "unet-rgb-smoke-3"
