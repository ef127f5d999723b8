import shutil

import pytest

from tests.helpers import SIZE, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")


def write_directories(root, names):
    for seed, name in enumerate(names):
        write_image_set(root / name, [seed])
    return root


def list_splits(workspace):
    records = sorted(workspace.load_dataset().records, key=lambda record: record.name)
    return [record.split for record in records]


@pytest.mark.parametrize(
    "splits_by_directory",
    [
        {"train": "train", "test_hard": "test", "test_easy": "test"},
        {"Train": "train", "Test-Easy": "test", "TestHard": "test", "val seen": "val"},
        {"train_day": "train", "test_night": "test"},
        {"train_station": None, "office": None},
        {"train_station": None, "test_lab": None, "office": None},
        {"train/office": "train", "test/train_station": "test"},
        {"train/office": "train", "test_hard/train_station": "test", "test_hard/hall": "test"},
        {"train": "train", "contest": None, "latest": None},
    ],
)
def test_import_takes_split_from_qualified_directory(workspace, tmp_path, splits_by_directory):
    workspace.import_paths(write_directories(tmp_path / "set", splits_by_directory), size=SIZE)
    assert list_splits(workspace) == list(splits_by_directory.values())


def test_import_takes_qualified_split_inside_archive(workspace, tmp_path):
    directory = write_directories(tmp_path / "set", ["train", "test_hard"])
    workspace.import_paths(shutil.make_archive(tmp_path / "glass", "zip", directory), size=SIZE)
    assert list_splits(workspace) == ["train", "test"]


@pytest.mark.parametrize("path", ["test_hard", "test_hard/image"])
def test_import_takes_qualified_split_of_directory_alone(workspace, tmp_path, path):
    directory = write_directories(tmp_path / "set", ["train", "test_hard"])
    workspace.import_paths(directory / path, size=SIZE)
    assert list_splits(workspace) == ["test"]
