import logging

import numpy as np
import pytest

from mjuglass import InvalidInputError, Predictor
from mjuglass.workspace import Stage
from tests.evaluation.helpers import compute_iou
from tests.helpers import CommandRunner
from tests.workspace.helpers import copy_workspace, create_workspace, list_frame_ids

MINING_MODELS = ["deeplabv3plus-rgb", "pspnet-rgb"]
DIFFICULT_COUNT = 4
# It is as fast as the smoke recipe, but its base makes its scores count as real.
SMALL_QUICK_RECIPE = {
    "base": "quick",
    "backbone": "test_resnet",
    "pretrained": False,
    "max_steps": 2,
    "width": 64,
    "height": 64,
}


@pytest.fixture(scope="module")
def source_workspace(tmp_path_factory, mju_set):
    workspace = create_workspace(tmp_path_factory, mju_set)
    workspace.build_splits(difficult_count=DIFFICULT_COUNT, recipe="smoke")
    return workspace


@pytest.fixture
def mined_workspace(source_workspace, workspace):
    return copy_workspace(source_workspace, workspace)


@pytest.fixture
def stale_workspace(mined_workspace):
    """A workspace whose test split has changed since its difficult split was mined."""
    mined_workspace.remove_frames(list_frame_ids(mined_workspace, "difficult")[0])
    return mined_workspace


def compute_mean_miou(predictors, sample):
    target = sample["mask"] == 1
    ious = []
    for predictor in predictors:
        prediction = predictor(sample["rgb"], sample["depth"]) > 0.5
        ious += [compute_iou(target, prediction), compute_iou(~target, ~prediction)]
    return np.mean(ious)


def test_build_splits_mines_frames_with_lowest_miou(source_workspace):
    runs_directory = source_workspace.paths.runs
    predictors = [Predictor.load(runs_directory / f"{model}-smoke-0") for model in MINING_MODELS]
    mious = {
        sample["id"]: compute_mean_miou(predictors, sample)
        for sample in source_workspace.load_dataset("test")
    }
    mined_mious = [mious[frame_id] for frame_id in list_frame_ids(source_workspace, "difficult")]
    assert mined_mious == pytest.approx(sorted(mious.values())[:DIFFICULT_COUNT], abs=1)


def test_build_splits_reuses_mining_runs(mined_workspace, caplog):
    caplog.set_level(logging.INFO, "mjuglass")
    result = mined_workspace.build_splits(difficult_count=5, recipe="smoke")
    assert result.summary.split_counts["difficult"] == 5
    assert caplog.text.count("Reusing") == 2


def test_build_splits_rejects_excess_difficult_count_before_any_change(populated_workspace):
    with pytest.raises(InvalidInputError, match="more than the 12"):
        populated_workspace.build_splits(difficult_count=13)
    assert not populated_workspace.paths.runs.exists()
    assert populated_workspace.read_status().summary.split_counts == {}


def test_difficult_split_survives_export_and_import(mined_workspace, tmp_path_factory, tmp_path):
    export = mined_workspace.export_dataset("hdf5", tmp_path / "glass.h5")
    imported_store = create_workspace(tmp_path_factory, export.path).load_dataset().store
    assert len(imported_store.difficult.frames) == DIFFICULT_COUNT
    assert imported_store.difficult == mined_workspace.load_dataset().store.difficult


def test_read_status_suggests_mining_stale_split(stale_workspace):
    status = stale_workspace.read_status()
    assert status.next_stage is Stage.MINE_DIFFICULT
    assert status.difficult_count == DIFFICULT_COUNT


def test_info_gives_command_that_mines_stale_split(stale_workspace):
    document = CommandRunner(stale_workspace.directory).run_json("info")
    assert document["next"] == f"mjuglass build-split --difficult {DIFFICULT_COUNT}"


def test_run_benchmark_reports_stale_split_without_mining_models(stale_workspace):
    result = stale_workspace.run_benchmark("pspnet-rgb", recipe="smoke")
    assert result.is_difficult_stale
    assert "has changed since" in repr(result)


def test_run_benchmark_mines_stale_split_again(stale_workspace):
    result = stale_workspace.run_benchmark(MINING_MODELS, recipe="smoke")
    assert result.difficult_count == DIFFICULT_COUNT
    assert not result.is_difficult_stale


def test_run_benchmark_replaces_split_that_smoke_benchmark_mined(populated_workspace):
    smoke_result = populated_workspace.run_benchmark(MINING_MODELS, recipe="smoke")
    assert smoke_result.mining_run_names == ("deeplabv3plus-rgb-smoke-0", "pspnet-rgb-smoke-0")
    result = populated_workspace.run_benchmark(MINING_MODELS, recipe=SMALL_QUICK_RECIPE)
    assert result.mining_run_names == ("deeplabv3plus-rgb-custom-0", "pspnet-rgb-custom-0")
