import pytest

from mjuglass import ConflictError, NotFoundError
from mjuglass.core import NextStep
from tests.helpers import write_image_set

LISTED_COUNT = 3


@pytest.fixture
def records(populated_workspace):
    return populated_workspace.load_dataset().records


@pytest.fixture
def list_path(tmp_path):
    return tmp_path / "test.txt"


@pytest.fixture
def listed_workspace(populated_workspace, records, list_path):
    """A workspace whose test split is a list of its first `LISTED_COUNT` frames."""
    list_path.write_text("\n".join(record.id for record in records[:LISTED_COUNT]))
    populated_workspace.build_splits(id_lists={"test": list_path})
    return populated_workspace


def test_random_split_has_paper_fractions(populated_workspace):
    summary = populated_workspace.build_splits(random=True).summary
    assert summary.split_counts == {"train": 25, "val": 3, "test": 12}
    assert "random" in summary.split_kind


def test_random_split_ignores_sequences(populated_workspace):
    populated_workspace.build_splits(random=True)
    test_records = populated_workspace.load_dataset("test").records
    # A sequence has four frames within 100 s, so three whole sequences would fill the split.
    assert len({record.timestamp // 100 for record in test_records}) > 3


def test_id_list_accepts_ids_names_and_paths_in_utf16(populated_workspace, records, list_path):
    lines = [records[0].id.upper(), f"C:\\data\\images\\{records[1].name}.PNG", "", records[2].name]
    list_path.write_text("\r\n".join(lines), encoding="utf-16")
    populated_workspace.build_splits(id_lists={"test": list_path})
    expected = populated_workspace.load_dataset().records[:3]
    assert populated_workspace.load_dataset("test").records == expected


def test_listed_split_gets_no_later_frames(listed_workspace, tmp_path):
    listed_workspace.import_paths(write_image_set(tmp_path / "later", range(100, 120)))
    assert listed_workspace.build_splits().summary.split_counts["test"] == LISTED_COUNT


@pytest.mark.parametrize("frame_index", [0, 9], ids=["subset of test", "frame of other split"])
def test_id_list_rejects_change_of_existing_split(
    listed_workspace, records, list_path, frame_index
):
    list_path.write_text(records[frame_index].id)
    with pytest.raises(ConflictError) as error_info:
        listed_workspace.build_splits(id_lists={"test": list_path})
    assert error_info.value.next_step is NextStep.RESET_SPLITS


def test_id_list_error_names_line_of_unknown_frame(populated_workspace, list_path):
    list_path.write_text("unknown\n")
    with pytest.raises(NotFoundError) as error_info:
        populated_workspace.build_splits(id_lists={"test": list_path})
    assert error_info.value.location == f"{list_path}: line 1"
