import math
import zipfile

import pytest

from mjuglass import ConflictError, IncompleteResultWarning, InvalidInputError, NotFoundError
from mjuglass.core import NextStep
from mjuglass.formats import file_tree
from tests.helpers import SIZE, make_frame, save_image, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

MEBIBYTE = 1 << 20


@pytest.fixture
def image_set(tmp_path):
    return write_image_set(tmp_path / "set", range(4))


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"depth_unit_mm": 0}, "depth_unit_mm must be"),
        ({"depth_unit_mm": math.nan}, "depth_unit_mm must be"),
        ({"depth_unit_mm": "1"}, "depth_unit_mm must be"),
        ({"target_count": 0}, "target_count must be"),
        ({"target_count": 1.5}, "target_count must be"),
        ({"target_count": 5, "all_frames": True}, "all_frames or target_count, not both"),
        ({"size": (64, 0)}, "size must be"),
        ({"size": 64}, "size must be"),
        ({"size": "64x48"}, "size must be"),
        ({"glass_values": "white"}, "'white' is neither an integer nor a color"),
    ],
)
def test_import_paths_rejects_invalid_argument(workspace, image_set, arguments, reason):
    with pytest.raises(InvalidInputError, match=reason):
        workspace.import_paths(image_set, **arguments)
    assert not workspace.directory.exists()


def test_import_paths_rejects_missing_path(workspace, tmp_path):
    with pytest.raises(NotFoundError) as error_info:
        workspace.import_paths(str(tmp_path / "missing"))
    assert error_info.value.location == str(tmp_path / "missing")


def test_import_paths_without_paths_requires_recordings(workspace):
    with pytest.raises(NotFoundError) as error_info:
        workspace.import_paths()
    assert error_info.value.next_step is NextStep.RECORD_FRAMES


def test_import_paths_rejects_other_size_than_dataset(workspace, image_set):
    workspace.import_paths(image_set, size=SIZE)
    with pytest.raises(ConflictError, match="has frame size 64×48"):
        workspace.import_paths(image_set, size=(32, 24))


def test_import_paths_continues_after_invalid_files(workspace, image_set):
    truncated_path = image_set / "image/0001.png"
    truncated_path.write_bytes(truncated_path.read_bytes()[:500])
    _, depth, _ = make_frame(2)
    cropped_path = save_image(image_set / "depth/0002.png", depth[:40])
    with pytest.warns(IncompleteResultWarning, match="2 inputs could not be used"):
        result = workspace.import_paths(image_set, size=SIZE)
    truncated_failure, cropped_failure = result.diagnostics.failures
    assert truncated_failure.location == str(truncated_path)
    assert truncated_failure.reason.startswith("is a corrupt image")
    assert cropped_failure.location == str(cropped_path)
    assert cropped_failure.reason.startswith("is 64×40, but its image is 64×48")
    assert cropped_failure.next_step is NextStep.ALIGN_DEPTH
    assert workspace.load_dataset().frames["name"].tolist() == ["0000", "0003"]


@pytest.mark.parametrize("name", ["../a.png", "/a.png", "C:\\a.png", "images\\..\\..\\a.png"])
def test_import_paths_rejects_member_outside_archive(workspace, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr(name, b"")
    with pytest.raises(InvalidInputError, match="escapes"):
        workspace.import_paths(tmp_path / "set.zip")


def test_import_paths_rejects_archive_beyond_expansion_limit(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(file_tree, "FREE_EXPANSION_BYTES", MEBIBYTE)
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", bytes(8 * MEBIBYTE))
    with pytest.raises(InvalidInputError, match="expands past"):
        workspace.import_paths(tmp_path / "set.zip")
