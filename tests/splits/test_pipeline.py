import pytest

from mjuglass import ConflictError, InvalidInputError, NotFoundError
from mjuglass.core import NextStep
from tests.helpers import requires_torch


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"difficult_count": 0}, "difficult_count must be"),
        ({"difficult_count": 1.5}, "difficult_count must be"),
        ({"id_lists": {"tset": "ids.txt"}}, "Did you mean 'test'"),
        ({"id_lists": {"test": "ids.txt"}, "random": True}, "not both"),
    ],
)
def test_build_splits_rejects_invalid_argument(workspace, arguments, reason):
    with pytest.raises(InvalidInputError, match=reason):
        workspace.build_splits(**arguments)


@requires_torch
def test_build_splits_rejects_more_difficult_frames_than_test_frames(populated_workspace):
    with pytest.raises(InvalidInputError, match="13 difficult frames are more than the 12"):
        populated_workspace.build_splits(difficult_count=13, recipe="smoke")
    assert populated_workspace.read_status().summary.unassigned_count == 40


def test_build_splits_rejects_workspace_without_dataset(workspace):
    with pytest.raises(NotFoundError) as error_info:
        workspace.build_splits()
    assert error_info.value.next_step is NextStep.IMPORT_FRAMES


def test_build_splits_rejects_random_split_after_other_kind(populated_workspace):
    populated_workspace.build_splits()
    with pytest.raises(ConflictError) as error_info:
        populated_workspace.build_splits(random=True)
    assert error_info.value.next_step is NextStep.RESET_SPLITS
