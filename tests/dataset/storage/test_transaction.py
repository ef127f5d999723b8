import numpy as np
import pytest

from mjuglass import NotFoundError
from mjuglass.dataset import (
    Action,
    DifficultFrame,
    DifficultSplit,
    Snapshot,
    encode_mask,
    open_transaction,
    read_current_revision,
)
from tests.helpers import make_box_mask, make_frame

BOX_MASK = make_box_mask(10, 10, 40, 30)


@pytest.fixture
def directory(split_workspace):
    return split_workspace.paths.dataset


@pytest.fixture
def frame_id(directory):
    """The id of the frame at index 0, whose pixels are `make_frame(0)`."""
    return Snapshot(directory).records[0].id


def add_box_mask(transaction, frame_id):
    return transaction.add_mask_version(frame_id, encode_mask(BOX_MASK, transaction.size), "COCO")


def test_set_split_changes_only_split_and_group(directory, frame_id):
    first_record, *other_records = Snapshot(directory).records
    with open_transaction(directory, Action.BUILD_SPLITS) as transaction:
        transaction.set_split(frame_id, "withheld", "group-1")
    expected = first_record._replace(split="withheld", group="group-1")
    assert Snapshot(directory).records == [expected, *other_records]


def test_set_mask_selects_version_and_recounts_valid_depth(directory, frame_id):
    with open_transaction(directory, Action.IMPORT_ANNOTATIONS) as transaction:
        transaction.set_mask(frame_id, add_box_mask(transaction, frame_id))
    snapshot = Snapshot(directory)
    np.testing.assert_array_equal(snapshot.read_mask(0), BOX_MASK)
    record = snapshot.records[0]
    _, depth, _ = make_frame(0)
    assert record.valid_depth_glass_pixels == np.count_nonzero(depth[BOX_MASK == 1])
    assert record.valid_depth_background_pixels == np.count_nonzero(depth[BOX_MASK == 0])


def test_set_mask_with_only_draft_leaves_frame_unlabeled(directory, frame_id):
    with open_transaction(directory, Action.SUGGEST_MASKS) as transaction:
        transaction.set_mask(frame_id, None, add_box_mask(transaction, frame_id))
    snapshot = Snapshot(directory)
    assert not snapshot.records[0].is_labeled
    np.testing.assert_array_equal(snapshot.read_draft(0), BOX_MASK)


def test_set_pixels_replaces_color_and_depth(split_workspace, directory, frame_id):
    other_id = Snapshot(directory).records[1].id
    with open_transaction(directory, Action.IMPORT_FRAMES) as transaction:
        transaction.set_pixels(frame_id, transaction.get_state(other_id).pixels_number)
    sample = split_workspace.load_dataset()[frame_id]
    rgb, depth, _ = make_frame(1)
    np.testing.assert_array_equal(sample["rgb"], rgb)
    np.testing.assert_array_equal(sample["depth"], depth)


def test_set_removed_moves_frame_to_removed_snapshot(directory, frame_id):
    first_record, *other_records = Snapshot(directory).records
    with open_transaction(directory, Action.REMOVE) as transaction:
        transaction.set_removed(frame_id, True)
    assert Snapshot(directory).records == other_records
    assert Snapshot(directory, removed=True).records == [first_record]


def test_set_queued_toggles_queue_membership(directory, frame_id):
    for is_queued in (True, False):
        with open_transaction(directory, Action.REVIEW) as transaction:
            transaction.set_queued(frame_id, is_queued)
        assert Snapshot(directory).is_queued(0) is is_queued


def test_set_mask_dequeues_frame(directory, frame_id):
    with open_transaction(directory, Action.REVIEW) as transaction:
        transaction.set_queued(frame_id, True)
    with open_transaction(directory, Action.IMPORT_ANNOTATIONS) as transaction:
        transaction.set_mask(frame_id, add_box_mask(transaction, frame_id))
    assert not Snapshot(directory).is_queued(0)


def test_set_difficult_split_stores_all_fields(directory, frame_id):
    frame = DifficultFrame(frame_id, 4.0, {"first": 4.0, "second": None})
    difficult = DifficultSplit((frame,), "fingerprint", requested_count=1, is_provisional=True)
    with open_transaction(directory, Action.BUILD_SPLITS) as transaction:
        transaction.set_difficult_split(difficult)
    assert Snapshot(directory).difficult == difficult


def test_setter_rejects_unknown_frame(directory):
    with (
        open_transaction(directory, Action.REMOVE) as transaction,
        pytest.raises(NotFoundError, match="has no frame unknown"),
    ):
        transaction.set_removed("unknown", True)


def test_setter_with_current_value_creates_no_revision(directory, frame_id):
    revision = read_current_revision(directory)
    with open_transaction(directory, Action.RESTORE) as transaction:
        transaction.set_removed(frame_id, False)
    assert read_current_revision(directory) == revision


def test_flushed_change_is_visible_only_to_its_transaction(directory, frame_id):
    with open_transaction(directory, Action.REMOVE) as transaction:
        transaction.set_removed(frame_id, True)
        transaction.flush_changes()
        assert transaction.get_state(frame_id).is_removed
        assert Snapshot(directory).records[0].id == frame_id


def test_flushed_change_of_failed_transaction_is_not_committed_later(directory, frame_id):
    with pytest.raises(RuntimeError), open_transaction(directory, Action.REMOVE) as transaction:
        transaction.set_removed(frame_id, True)
        transaction.flush_changes()
        raise RuntimeError
    with open_transaction(directory, Action.REVIEW) as transaction:
        transaction.add_marker("later revision")
    assert Snapshot(directory).records[0].id == frame_id
