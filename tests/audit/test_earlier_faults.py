"""The audit finds states that no command produces now, so these tests write them directly."""

import json

import numpy as np
import pytest

from mjuglass.capture import SimulatedSource
from mjuglass.dataset import (
    ACCEPTED_DRAFT_ORIGIN,
    Action,
    PurgedIntervals,
    encode_mask,
    open_transaction,
)
from tests.helpers import HEIGHT, SIZE, WIDTH, make_box_mask, requires_torch, write_labelme
from tests.splits.helpers import make_view, store_splits, write_clip, write_frame, write_scenes
from tests.workspace.helpers import MINIMAL_RECIPE, list_frame_ids

EMPTY_MASK = np.zeros((HEIGHT, WIDTH), np.uint8)


def list_flagged_ids(workspace, kind):
    findings = workspace.audit_dataset().findings
    return sorted(key for finding in findings if finding.kind == kind for key in finding.frame_ids)


def store_masks(workspace, frame_ids, mask, origin):
    with open_transaction(workspace.paths.dataset, Action.IMPORT_ANNOTATIONS) as transaction:
        for frame_id in frame_ids:
            number = transaction.add_mask_version(
                frame_id, encode_mask(mask, transaction.size), origin
            )
            transaction.set_mask(frame_id, number)


@pytest.fixture
def split_workspace(workspace, tmp_path):
    workspace.import_paths(write_scenes(tmp_path / "set", range(20)), size=SIZE)
    workspace.build_splits()
    return workspace


def test_audit_finds_augmented_copy_across_splits(workspace, tmp_path):
    write_frame(tmp_path / "set/test", f"hall_jpg.rf.{1:032x}", make_view(0))
    write_frame(tmp_path / "set/train", f"hall_jpg.rf.{2:032x}", make_view(1))
    workspace.import_paths(tmp_path / "set", size=SIZE)
    assert list_flagged_ids(workspace, "leak") == list_frame_ids(workspace, "train")


def test_audit_finds_sequence_across_splits(workspace, tmp_path):
    workspace.import_paths(write_clip(tmp_path / "clip", 0, range(4)), size=SIZE)
    store_splits(workspace, lambda index: "test" if index == 1 else "train", "frame by frame")
    assert list_flagged_ids(workspace, "leak") == sorted(list_frame_ids(workspace, "train"))


def test_audit_finds_model_mask_in_test(split_workspace):
    frame_ids = [list_frame_ids(split_workspace, split)[0] for split in ("test", "train")]
    store_masks(split_workspace, frame_ids, make_box_mask(1, 1, 9, 9), ACCEPTED_DRAFT_ORIGIN)
    assert list_flagged_ids(split_workspace, "model-mask") == frame_ids[:1]


def test_audit_finds_validation_split_without_glass(split_workspace):
    frame_ids = sorted(list_frame_ids(split_workspace, "val"))
    store_masks(split_workspace, frame_ids, EMPTY_MASK, "import")
    assert list_flagged_ids(split_workspace, "split") == frame_ids


def test_audit_finds_test_directory_in_train(workspace, tmp_path):
    write_scenes(tmp_path / "set/test_hard", [0])
    write_scenes(tmp_path / "set/train", [1])
    workspace.import_paths(tmp_path / "set", size=SIZE)
    store_splits(workspace, lambda index: "train", "as imported")
    assert list_flagged_ids(workspace, "split") == list_frame_ids(workspace)[:1]


def test_audit_finds_only_unconfirmed_empty_annotations(split_workspace, tmp_path):
    frame_ids = sorted(list_frame_ids(split_workspace, "train"))
    store_masks(split_workspace, frame_ids[:4], EMPTY_MASK, "COCO")
    path = write_labelme(tmp_path / f"{frame_ids[4]}.json", [])
    assert split_workspace.import_annotations(path, accept_empty=True).empty_count == 0
    assert list_flagged_ids(split_workspace, "empty-mask") == frame_ids[:4]


def test_audit_finds_frames_imported_into_purged_interval(workspace, monkeypatch):
    recording = workspace.capture_recording(source=SimulatedSource(0, (1, 12)), camera_count=1)
    workspace.import_paths(recording.directory, target_count=4, size=SIZE)
    first, second = workspace.load_dataset().records[:2]
    workspace.remove_frames([first.id, second.id], purge=True)
    with monkeypatch.context() as patch:
        patch.setattr(PurgedIntervals, "contains_frame", lambda *_: False)
        workspace.import_paths(recording.directory, all_frames=True)
    flagged_ids = list_flagged_ids(workspace, "purged-interval")
    records = workspace.load_dataset().records
    inner_ids = {item.id for item in records if first.timestamp < item.timestamp < second.timestamp}
    assert inner_ids
    assert inner_ids <= set(flagged_ids)
    assert max(records, key=lambda record: record.timestamp).id not in flagged_ids


@requires_torch
def test_audit_finds_run_that_saw_test_frames(split_workspace):
    split_workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE)
    assert list_flagged_ids(split_workspace, "invalid-run") == []
    frame_id = list_frame_ids(split_workspace, "train")[0]
    with open_transaction(split_workspace.paths.dataset, Action.BUILD_SPLITS) as transaction:
        transaction.set_split(frame_id, "test", frame_id)
    assert list_flagged_ids(split_workspace, "invalid-run") == [frame_id]


@requires_torch
def test_audit_finds_fusion_run_trained_without_depth(split_workspace):
    path = split_workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE).directory / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "pspnet-wff"}))
    expected_ids = list_frame_ids(split_workspace, "train") + list_frame_ids(split_workspace, "val")
    assert list_flagged_ids(split_workspace, "invalid-run") == sorted(expected_ids)
