import shutil

import pytest

from mjuglass import Workspace
from tests.helpers import SIZE, make_frame, save_image, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

MIXED_DESCRIPTION = "mju: by time group; published: as imported"


@pytest.fixture
def published_set(tmp_path):
    write_image_set(tmp_path / "published/train", [101, 102])
    write_image_set(tmp_path / "published/val", [103])
    write_image_set(tmp_path / "published/test", [104])
    return tmp_path / "published"


def read_description(workspace):
    return workspace.read_status().summary.split_kind


@pytest.fixture
def mixed_workspace(populated_workspace, published_set):
    populated_workspace.build_splits()
    populated_workspace.import_paths(published_set)
    return populated_workspace


def test_import_describes_split_of_each_source(mixed_workspace):
    assert read_description(mixed_workspace) == MIXED_DESCRIPTION


@pytest.mark.parametrize("layout", ["hdf5", "mju"])
def test_export_carries_description_of_each_source(mixed_workspace, tmp_path, layout):
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(mixed_workspace.export_dataset(layout, tmp_path / "export").path)
    assert read_description(other_workspace) == MIXED_DESCRIPTION


def test_merged_export_keeps_warning_of_random_split(populated_workspace, published_set, tmp_path):
    populated_workspace.build_splits(random=True)
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(published_set, size=SIZE)
    other_workspace.import_paths(populated_workspace.export_dataset("hdf5", tmp_path / "a.h5").path)
    assert read_description(other_workspace) == (
        "mju: at random, so near copies are on both sides; published: as imported"
    )


def test_import_reports_conflict_and_keeps_split(workspace, published_set, tmp_path):
    workspace.import_paths(published_set, size=SIZE)
    shutil.copytree(published_set / "train", tmp_path / "other/test")
    shutil.copytree(published_set / "val", tmp_path / "other/val")
    result = workspace.import_paths(tmp_path / "other")
    assert result.split_conflict_count == 2
    (warning,) = result.diagnostics.warnings
    assert "stays in train, not test" in warning.reason
    assert workspace.load_dataset("train").frames["name"].tolist() == ["0101", "0102"]


def test_import_of_export_with_other_split_counts_conflicts(populated_workspace, cli, tmp_path):
    populated_workspace.build_splits(random=True)
    export_path = populated_workspace.export_dataset("hdf5", tmp_path / "random.h5").path
    exported_splits = populated_workspace.load_dataset().frames["split"]
    populated_workspace.build_splits(reset=True)
    conflict_count = (populated_workspace.load_dataset().frames["split"] != exported_splits).sum()
    assert cli.run_json("import", export_path)["split_conflicts"] == conflict_count > 0
    assert read_description(populated_workspace) == "by time group"


def test_repeated_import_reports_no_conflict_for_withheld_duplicate(workspace, published_set):
    rgb, _, mask = make_frame(104)
    save_image(published_set / "train/image/copy.png", rgb)
    save_image(published_set / "train/mask/copy.png", mask * 255)
    write_image_set(published_set / "test", [105])
    workspace.import_paths(published_set, size=SIZE)
    workspace.build_splits()
    assert len(workspace.load_dataset("withheld")) == 1
    assert workspace.import_paths(published_set).split_conflict_count == 0
