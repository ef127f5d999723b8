from contextlib import closing

import pytest

from mjuglass import CorruptDataError, GlassDataset, UnsupportedVersionError
from mjuglass.dataset.storage import catalog
from tests.dataset.helpers import get_catalog_path, list_shard_files, set_catalog_version
from tests.helpers import assert_sample_equal, make_frame


def test_insert_row_rejects_unknown_column(tmp_path):
    catalog.create_catalog(tmp_path)
    with (
        closing(catalog.connect_catalog(tmp_path)) as connection,
        pytest.raises(ValueError, match="marker"),
    ):
        catalog.insert_row(connection, "marks", marker="split 1", revision=1)


def test_catalog_opens_after_move_to_path_with_uri_delimiters(split_workspace, tmp_path):
    moved_directory = split_workspace.directory.rename(tmp_path / "moved?#%")
    assert_sample_equal(GlassDataset(moved_directory)[3], *make_frame(3))


def test_catalog_rejects_newer_format_version(split_workspace):
    set_catalog_version(split_workspace, 2)
    with pytest.raises(UnsupportedVersionError, match="Upgrade mjuglass") as error_info:
        split_workspace.read_status()
    assert error_info.value.version == 2


def test_import_keeps_shards_of_missing_catalog(split_workspace, mju_set):
    (shard_path,) = list_shard_files(split_workspace)
    get_catalog_path(split_workspace).unlink()
    with pytest.raises(CorruptDataError, match="Restore it"):
        split_workspace.import_paths(mju_set)
    assert shard_path.is_file()
