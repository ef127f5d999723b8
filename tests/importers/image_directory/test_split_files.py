import pytest

from mjuglass import InvalidInputError
from tests.helpers import SIZE, make_frame, save_image, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")


@pytest.fixture
def split_set(tmp_path):
    """0001 and 0002 in train/, and another image with the name 0001 in test/."""
    write_image_set(tmp_path / "a/train", [1, 2])
    save_image(tmp_path / "a/test/image/0001.png", make_frame(9)[0])
    return tmp_path / "a"


def test_import_takes_splits_from_directories_and_split_files(workspace, split_set, tmp_path):
    listed_set = write_image_set(tmp_path / "b", [3, 4])
    (listed_set / "train.txt").write_text("image\\0003.png\r\n", encoding="utf-8-sig")
    (listed_set / "val.txt").write_text("0004\n")
    workspace.import_paths([split_set, listed_set], size=SIZE)
    assert sorted((record.name, record.split) for record in workspace.load_dataset().records) == [
        ("0001", "test"),
        ("0001", "train"),
        ("0002", "train"),
        ("0003", "train"),
        ("0004", "val"),
    ]


def test_split_file_selects_image_by_directory(workspace, split_set):
    (split_set / "val.txt").write_text("train/image/0001.png train/mask/0001.png")
    workspace.import_paths(split_set, size=SIZE)
    assert workspace.load_dataset().frames["split"].tolist() == ["test", "val", "train"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [("0001", "matches both"), ("test/image/0001.png", "its directory puts in test")],
)
def test_split_file_rejects_ambiguous_name_or_test_image(workspace, split_set, line, reason):
    (split_set / "val.txt").write_text(line)
    with pytest.raises(InvalidInputError, match=reason) as error_info:
        workspace.import_paths(split_set, size=SIZE)
    assert error_info.value.location == str(split_set / "val.txt")
