from dataclasses import replace

import numpy as np
import pytest

from mjuglass.core import IGNORE, Size
from mjuglass.dataset import (
    ACCEPTED_DRAFT_ORIGIN,
    DRAFT_ORIGIN,
    IMPORT_ORIGIN,
    AssignedFrame,
    FrameMasks,
    ImportedMask,
    MaskDetails,
    MergeOutcome,
    decide_annotation_merge,
    decide_source_merge,
    encode_mask,
)
from mjuglass.dataset.storage.rows import MaskVersion

EMPTY, FIRST, SECOND, THIRD, PARTLY_IGNORED = (
    encode_mask(np.array([pixels], np.uint8), Size(3, 1))
    for pixels in ([0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [IGNORE, 0, 0])
)


def make_frame_masks(*masks_and_origins, is_test=False):
    """Return a frame with these versions, whose mask is the last unless that is a draft."""
    history = [
        MaskVersion(
            number=number,
            revision=number,
            origin=origin,
            assignment_id=None,
            details=MaskDetails(),
            mask=mask,
        )
        for number, (mask, origin) in enumerate(masks_and_origins, 1)
    ]
    current = history[-1] if history and history[-1].origin != DRAFT_ORIGIN else None
    return FrameMasks(current, history, is_test)


UNLABELED_FRAME = make_frame_masks()
LABELED_FRAME = make_frame_masks((FIRST, IMPORT_ORIGIN))
RELABELED_FRAME = make_frame_masks((FIRST, IMPORT_ORIGIN), (SECOND, "labelme"))
DRAFTED_FRAME = make_frame_masks((FIRST, DRAFT_ORIGIN))
EMPTY_ANNOTATION = ImportedMask(EMPTY, "COCO", is_empty=True)
ASSIGNED_DRAFT = ImportedMask(
    FIRST, "labelme", assignment_id="a1", assigned_frame=AssignedFrame(None, 1, FIRST.digest)
)


@pytest.mark.parametrize("frame", [UNLABELED_FRAME, LABELED_FRAME, DRAFTED_FRAME])
@pytest.mark.parametrize("may_replace", [False, True])
def test_decide_annotation_merge_skips_empty_annotation(frame, may_replace):
    decision = decide_annotation_merge(EMPTY_ANNOTATION, frame, may_replace)
    assert decision.is_skipped_as_empty
    assert decision.outcome is not MergeOutcome.SET
    assert decision.new_version_origin is None


def test_decide_annotation_merge_does_not_report_empty_annotation_of_empty_mask():
    decision = decide_annotation_merge(EMPTY_ANNOTATION, make_frame_masks((EMPTY, IMPORT_ORIGIN)))
    assert decision.outcome is MergeOutcome.UNCHANGED
    assert not decision.is_skipped_as_empty


@pytest.mark.parametrize(
    ("frame", "expected_outcome"),
    [(UNLABELED_FRAME, MergeOutcome.SET), (LABELED_FRAME, MergeOutcome.UNCHANGED)],
)
def test_decide_annotation_merge_lets_other_classes_label_but_not_erase(frame, expected_outcome):
    imported = ImportedMask(PARTLY_IGNORED, "CVAT")
    assert decide_annotation_merge(imported, frame).outcome is expected_outcome


def test_decide_annotation_merge_rejects_stale_empty_mask_despite_accept_empty():
    frame = make_frame_masks((EMPTY, IMPORT_ORIGIN), (FIRST, "labelme"))
    decision = decide_annotation_merge(EMPTY_ANNOTATION, frame, accept_empty=True)
    assert decision.outcome is MergeOutcome.SUPERSEDED


@pytest.mark.parametrize(
    "imported",
    [
        ASSIGNED_DRAFT,
        ImportedMask(FIRST, "PNG"),
        ImportedMask(THIRD, "labelme", is_file_draft=True),
    ],
    ids=["assigned", "converted", "other workspace"],
)
def test_decide_annotation_merge_skips_untouched_draft(imported):
    decision = decide_annotation_merge(imported, DRAFTED_FRAME, replace=True, accept_empty=True)
    assert (decision.outcome, decision.new_version_origin) == (MergeOutcome.UNLABELED, None)


def test_decide_annotation_merge_keeps_mask_over_converted_draft():
    frame = make_frame_masks((FIRST, DRAFT_ORIGIN), (SECOND, "labelme"))
    decision = decide_annotation_merge(ImportedMask(FIRST, "PNG"), frame, replace=True)
    assert decision.outcome is MergeOutcome.UNCHANGED


@pytest.mark.parametrize(
    "imported",
    [replace(ASSIGNED_DRAFT, accepts_draft=True), ImportedMask(THIRD, "PNG", is_model_output=True)],
    ids=["accepted draft", "prediction"],
)
@pytest.mark.parametrize(("is_test", "origin"), [(False, ACCEPTED_DRAFT_ORIGIN), (True, None)])
def test_decide_annotation_merge_stores_model_mask_only_outside_test(imported, is_test, origin):
    frame = DRAFTED_FRAME._replace(rejects_model_masks=is_test)
    assert decide_annotation_merge(imported, frame).new_version_origin == origin


def test_decide_annotation_merge_keeps_mask_over_prediction():
    imported = ImportedMask(THIRD, "PNG", is_model_output=True)
    assert decide_annotation_merge(imported, LABELED_FRAME).outcome is MergeOutcome.UNCHANGED


@pytest.mark.parametrize(
    ("base_digest", "expected_outcome"),
    [
        (FIRST.digest, MergeOutcome.SUPERSEDED),
        (SECOND.digest, MergeOutcome.SET),
        (None, MergeOutcome.SET),
    ],
    ids=["older", "current", "unknown"],
)
def test_decide_annotation_merge_compares_base_with_current_mask(base_digest, expected_outcome):
    imported = ImportedMask(THIRD, "COCO", base_digest=base_digest)
    assert decide_annotation_merge(imported, RELABELED_FRAME).outcome is expected_outcome


def test_decide_source_merge_accepts_empty_mask():
    decision = decide_source_merge(EMPTY, IMPORT_ORIGIN, UNLABELED_FRAME, is_correction=False)
    assert decision.outcome is MergeOutcome.SET


@pytest.mark.parametrize(
    ("frame", "expected_outcome"),
    [(LABELED_FRAME, MergeOutcome.SET), (RELABELED_FRAME, MergeOutcome.SUPERSEDED)],
)
def test_decide_source_merge_replaces_only_imported_mask(frame, expected_outcome):
    decision = decide_source_merge(THIRD, IMPORT_ORIGIN, frame, is_correction=True)
    assert decision.outcome is expected_outcome


def test_decide_source_merge_rejects_model_mask_in_test():
    frame = make_frame_masks(is_test=True)
    decision = decide_source_merge(FIRST, ACCEPTED_DRAFT_ORIGIN, frame, is_correction=False)
    assert decision.outcome is MergeOutcome.UNLABELED
