import pytest

from mjuglass import NotFoundError
from mjuglass.core import NextStep
from mjuglass.workspace import Stage
from tests.helpers import SIZE, requires_torch, write_image_set
from tests.workspace.helpers import MINIMAL_RECIPE


def test_read_status_requires_dataset(workspace):
    with pytest.raises(NotFoundError) as error_info:
        workspace.read_status()
    assert error_info.value.next_step is NextStep.IMPORT_FRAMES


@pytest.mark.parametrize(
    ("roles", "expected_stage"), [(["image"], Stage.ANNOTATE), (["image", "mask"], Stage.SPLIT)]
)
def test_read_status_suggests_stage_after_import(workspace, tmp_path, roles, expected_stage):
    workspace.import_paths(write_image_set(tmp_path / "set", range(12), roles), size=SIZE)
    assert workspace.read_status().next_stage is expected_stage


def test_read_status_suggests_audit_after_splits(populated_workspace):
    populated_workspace.build_splits()
    assert populated_workspace.read_status().next_stage is Stage.AUDIT


def test_read_status_suggests_benchmark_after_audit(populated_workspace):
    populated_workspace.build_splits()
    populated_workspace.audit_dataset()
    assert populated_workspace.read_status().next_stage is Stage.BENCHMARK


@requires_torch
def test_read_status_suggests_prediction_after_training(populated_workspace):
    run = populated_workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE)
    status = populated_workspace.read_status()
    assert status.next_stage is Stage.PREDICT
    assert status.run_name == run.name
