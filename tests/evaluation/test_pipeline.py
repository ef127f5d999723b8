import pytest

from mjuglass import InvalidInputError, NotFoundError
from mjuglass.core import NextStep
from tests.helpers import SIZE, requires_torch, write_image_set
from tests.workspace.helpers import SPLIT_COUNTS


def test_evaluate_run_scores_holes_without_run(split_workspace):
    assert split_workspace.evaluate_run("holes").iou == 100


@pytest.mark.parametrize("split", SPLIT_COUNTS)
def test_evaluate_run_selects_split(split_workspace, split):
    result = split_workspace.evaluate_run("holes", split=split)
    assert result.split == split
    assert result.frame_count == SPLIT_COUNTS[split]


@requires_torch
def test_evaluate_run_accepts_run_path_or_name(split_workspace, smoke_run):
    expected_iou = split_workspace.evaluate_run(smoke_run).iou
    for run in (smoke_run.directory, f"runs/{smoke_run.name}", smoke_run.name):
        assert split_workspace.evaluate_run(run).iou == expected_iou


@requires_torch
def test_evaluate_run_scores_run_of_other_workspace(workspace, smoke_run, tmp_path):
    workspace.import_paths(write_image_set(tmp_path / "set", range(100, 120)), size=SIZE)
    workspace.build_splits()
    assert workspace.evaluate_run(smoke_run).frame_count == 6


def test_evaluate_run_rejects_unknown_run(split_workspace):
    with pytest.raises(NotFoundError, match="not a finished run") as error_info:
        split_workspace.evaluate_run("missing")
    assert error_info.value.next_step is NextStep.TRAIN_MODEL


def test_evaluate_run_rejects_onnx_file(split_workspace, tmp_path):
    (tmp_path / "glass.onnx").touch()
    with pytest.raises(InvalidInputError) as error_info:
        split_workspace.evaluate_run(tmp_path / "glass.onnx")
    assert error_info.value.next_step is NextStep.SCORE_PREDICTIONS


def test_evaluate_run_requires_splits(populated_workspace):
    with pytest.raises(NotFoundError) as error_info:
        populated_workspace.evaluate_run("holes")
    assert error_info.value.next_step is NextStep.BUILD_SPLITS
