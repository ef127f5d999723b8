import pytest

from tests.helpers import SIZE, write_image_set


@pytest.fixture
def unlabeled_workspace(workspace, tmp_path):
    """`workspace`, with the frames 0000 to 0005, which have depth and no mask."""
    workspace.import_paths(
        write_image_set(tmp_path / "set", range(6), ["image", "depth"]), size=SIZE
    )
    return workspace
