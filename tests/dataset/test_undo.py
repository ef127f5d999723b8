import numpy as np
import pytest

from mjuglass import NotFoundError
from tests.helpers import SIZE, make_frame, save_image, write_image_set


@pytest.fixture(autouse=True)
def import_annotations(workspace, tmp_path):
    """Replace the masks of the frames 0001 and 0002."""
    workspace.import_paths(write_image_set(tmp_path / "set", [1, 2]), size=SIZE)
    for seed in (1, 2):
        save_image(tmp_path / f"annotations/{seed:04d}.png", make_frame(seed + 50)[2] * 255)
    workspace.import_annotations(tmp_path / "annotations")


def test_undo_after_purge_reverts_other_frames(workspace):
    workspace.remove_frames("0001", purge=True)
    assert workspace.undo_annotations().frame_count == 1
    np.testing.assert_array_equal(workspace.load_dataset()[0]["mask"], make_frame(2)[2])


def test_undo_after_purge_of_all_frames_completes(workspace):
    workspace.remove_frames(["0001", "0002"], purge=True)
    assert workspace.undo_annotations().frame_count == 0
    with pytest.raises(NotFoundError, match="no annotation import"):
        workspace.undo_annotations()


def test_undo_reverts_removed_frame(workspace):
    workspace.remove_frames("0001")
    workspace.undo_annotations()
    workspace.restore_frames("0001")
    np.testing.assert_array_equal(workspace.load_dataset()[0]["mask"], make_frame(1)[2])
