import pytest

from tests.helpers import make_box_shape, requires_torch, write_labelme
from tests.workspace.helpers import create_workspace, list_frame_ids

pytestmark = requires_torch


@pytest.fixture(scope="module")
def mislabeled_workspace(tmp_path_factory, mju_set):
    """A workspace whose first training frame has a mask in the wrong position."""
    workspace = create_workspace(tmp_path_factory, mju_set)
    workspace.build_splits()
    path = tmp_path_factory.mktemp("annotations") / f"{list_frame_ids(workspace, 'train')[0]}.json"
    workspace.import_annotations(write_labelme(path, [make_box_shape(55, 0, 63, 47)]))
    return workspace


@pytest.fixture(scope="module")
def audit_result(mislabeled_workspace):
    recipe = {"base": "smoke", "max_steps": 80}
    return mislabeled_workspace.audit_dataset(cross_check=True, recipe=recipe)


def test_cross_check_checks_every_mask_with_two_runs(audit_result):
    assert audit_result.unchecked_mask_count == 0
    assert len(audit_result.checked_mask_counts) == 2


def test_cross_check_ranks_wrong_training_mask_first(audit_result, mislabeled_workspace):
    finding = next(finding for finding in audit_result.findings if finding.kind == "disputed-mask")
    assert finding.frame_ids == (list_frame_ids(mislabeled_workspace, "train")[0],)
