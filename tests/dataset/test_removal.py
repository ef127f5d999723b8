from datetime import datetime, timezone

import pytest

from mjuglass import ConflictError, GlassDataset, InvalidInputError, NotFoundError, Workspace
from mjuglass.core import NextStep
from tests.helpers import START_TIMESTAMP, assert_sample_equal, make_frame, save_image

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

# Two frames of each camera are earlier than this.
CUTOFF_TIMESTAMP = START_TIMESTAMP + 1.5
CUTOFF_DATETIME = datetime.fromtimestamp(CUTOFF_TIMESTAMP, timezone.utc)
PURGED_INDEX = 5


@pytest.fixture
def removed_ids(split_workspace, tmp_path):
    """Two frames that were removed from `workspace` after its export to `before.h5`."""
    split_workspace.export_dataset("hdf5", tmp_path / "before.h5")
    return split_workspace.remove_frames(camera="cam1", before=CUTOFF_TIMESTAMP).frame_ids


@pytest.mark.parametrize("before", [CUTOFF_TIMESTAMP, CUTOFF_DATETIME, CUTOFF_DATETIME.isoformat()])
def test_remove_frames_requires_all_conditions(split_workspace, before):
    records = split_workspace.load_dataset().records
    result = split_workspace.remove_frames(camera="cam1", before=before)
    assert result.frame_ids == (records[0].id, records[2].id)


def test_remove_frames_accepts_id_name_or_path(split_workspace):
    record = split_workspace.load_dataset().records[3]
    for query in (record.id.upper(), record.name, f"C:\\set\\images\\{record.name}.PNG"):
        assert split_workspace.remove_frames(query, dry_run=True).frame_ids == (record.id,)


def test_remove_frames_dry_run_removes_nothing(split_workspace):
    assert len(split_workspace.remove_frames(camera="cam1", dry_run=True).frame_ids) == 20
    assert len(split_workspace.load_dataset()) == 40


@pytest.mark.parametrize(
    ("arguments", "error_class", "next_step"),
    [
        ({}, InvalidInputError, NextStep.GIVE_FRAME_FILTER),
        ({"purge": True}, InvalidInputError, NextStep.GIVE_FRAME_FILTER),
        ({"before": "yesterday"}, InvalidInputError, None),
        ({"camera": "cam3"}, NotFoundError, None),
        ({"frames": "unknown"}, NotFoundError, None),
    ],
)
def test_remove_frames_rejects_invalid_filter(split_workspace, arguments, error_class, next_step):
    with pytest.raises(error_class) as error_info:
        split_workspace.remove_frames(**arguments)
    assert error_info.value.next_step is next_step
    assert len(split_workspace.load_dataset()) == 40


def test_remove_frames_rejects_unknown_keyword(split_workspace):
    with pytest.raises(InvalidInputError, match="camrea"):
        split_workspace.remove_frames(split="test", camrea="cam1")
    assert len(split_workspace.load_dataset()) == 40


def test_removed_frames_leave_splits(workspace, removed_ids):
    assert sum(workspace.read_status().summary.split_counts.values()) == 38


def test_removed_frames_are_not_exported(workspace, removed_ids, tmp_path):
    path = workspace.export_dataset("hdf5", tmp_path / "after.h5").path
    assert set(removed_ids).isdisjoint(GlassDataset(path).frames["id"])


def test_removed_frames_are_not_imported_again(workspace, removed_ids, mju_set, tmp_path):
    renamed_image = save_image(tmp_path / "renamed/copy.png", make_frame(0)[0])
    removed_counts = {mju_set: 2, tmp_path / "before.h5": 2, renamed_image.parent: 1}
    for source, removed_count in removed_counts.items():
        result = workspace.import_paths(source)
        assert (result.added_count, result.removed_count) == (0, removed_count), source
    assert len(workspace.load_dataset()) == 38


def test_restore_frames_dry_run_selects_only_removed_frames(workspace, removed_ids):
    assert workspace.restore_frames(camera="cam1", dry_run=True).frame_ids == removed_ids
    assert len(workspace.load_dataset()) == 38


def test_restore_frames_restores_fingerprint(workspace, removed_ids, mju_set, tmp_path):
    workspace.import_paths(mju_set)
    workspace.restore_frames(removed_ids)
    assert workspace.load_dataset().fingerprint == GlassDataset(tmp_path / "before.h5").fingerprint


def test_restore_frames_rejects_purged_frame(split_workspace):
    frame_id = split_workspace.load_dataset().records[PURGED_INDEX].id
    split_workspace.remove_frames(frame_id, purge=True)
    with pytest.raises(ConflictError, match="cannot be restored"):
        split_workspace.restore_frames(frame_id)


def test_restore_frames_dry_run_agrees_with_restore_on_purged_frames(workspace, removed_ids):
    workspace.remove_frames(removed_ids[0], purge=True)
    assert workspace.restore_frames(removed_ids, dry_run=True).frame_ids == removed_ids[1:]
    with pytest.raises(ConflictError, match="cannot be restored"):
        workspace.restore_frames(removed_ids[0], dry_run=True)
    assert workspace.restore_frames(removed_ids).frame_ids == removed_ids[1:]


def test_purge_erases_chunks_despite_later_import(split_workspace, mju_set, tmp_path):
    data = split_workspace.load_dataset()
    chunks = data.store.read_chunks(PURGED_INDEX)
    export_directory = split_workspace.export_dataset("mju", tmp_path / "export").path
    split_workspace.write_annotator_archives("A", frames=data.records[PURGED_INDEX].id)
    split_workspace.remove_frames(data.records[PURGED_INDEX].id, purge=True)
    split_workspace.import_paths([mju_set, export_directory])
    files = [path for path in split_workspace.paths.dataset.rglob("*") if path.is_file()]
    stored_bytes = b"".join(path.read_bytes() for path in files)
    assert [chunk in stored_bytes for chunk in chunks] == [False, False, False]
    assert split_workspace.verify_dataset() == ()


def test_purge_affects_only_purged_frame_of_open_dataset(split_workspace):
    data = split_workspace.load_dataset()
    data.store.read_chunks(PURGED_INDEX)  # Opens the connection before the purge.
    split_workspace.remove_frames(data.records[PURGED_INDEX].id, purge=True)
    assert_sample_equal(data[PURGED_INDEX + 1], *make_frame(PURGED_INDEX + 1))
    with pytest.raises(ConflictError, match="purged"):
        data[PURGED_INDEX]


def test_purge_lists_remaining_copies(split_workspace, mju_set, tmp_path):
    record = split_workspace.load_dataset().records[PURGED_INDEX]
    split_workspace.export_dataset("mju", tmp_path / "export")
    split_workspace.write_annotator_archives("A", frames=record.id)
    result = split_workspace.remove_frames(record.id, purge=True)
    assert set(result.remaining_copies) == {
        str(mju_set / "images" / f"{record.name}.png"),
        str(tmp_path / "export"),
        str(split_workspace.directory / "labels/packs/A.zip"),
    }


def test_purge_lists_copies_in_moved_workspace(split_workspace, mju_set, tmp_path):
    record = split_workspace.load_dataset().records[0]
    split_workspace.export_dataset("hdf5", split_workspace.directory / "all.h5")
    split_workspace.write_annotator_archives("A", frames=record.id)
    moved_workspace = Workspace(split_workspace.directory.rename(tmp_path / "moved"))
    result = moved_workspace.remove_frames(record.id, purge=True)
    expected_paths = [
        mju_set / "images" / f"{record.name}.png",
        tmp_path / "moved/all.h5",
        tmp_path / "moved/labels/packs/A.zip",
    ]
    assert list(result.remaining_copies) == sorted(map(str, expected_paths))
