"""Strings that catalogs, exports and --json output contain. The literals are release 0.1.0's."""

import pytest

from mjuglass.cli.output import _format_skip_reason
from mjuglass.core import SkipReason
from mjuglass.dataset import Action, MergeOutcome, records, split_description
from mjuglass.formats.annotations import coco, cvat, label_studio, labelme, png, yolo

SKIP_REASONS = {
    SkipReason.ALREADY_IMPORTED: "imported before",
    SkipReason.ANNOTATION_FILE: "not an image; annotations go in with 'mjuglass annotate import'",
    SkipReason.DEPTH_DISABLED: "left out by --no-depth",
    SkipReason.DEPTH_WITHOUT_IMAGE: "depth without an image",
    SkipReason.DUPLICATE: "a copy of another file",
    SkipReason.EMPTY_RECORDING: "recording file without a whole frame",
    SkipReason.IMAGE_OF_ANNOTATION: "a picture, or a mask that an annotation file stands for",
    SkipReason.INVALID_HDF5: "HDF5 file that is not a usable export",
    SkipReason.MASK_WITHOUT_IMAGE: "mask without an image",
    SkipReason.NOT_ANNOTATION: "not an annotation",
    SkipReason.NOT_IMAGE: "not an image",
    SkipReason.NOT_IN_MANIFEST: "beside an export, whose manifest says all",
    SkipReason.NOT_IN_TUM_INDEX: "not in rgb.txt or depth.txt",
    SkipReason.NOT_RECORDING: "not a recording",
    SkipReason.OUTSIDE_ROLE_DIRECTORIES: "outside the set's image, depth and mask folders",
    SkipReason.SYSTEM_FILE: "hidden or system file",
    SkipReason.UNANNOTATED_TASK: "task that nobody has annotated",
    SkipReason.UNPAIRED: "no frame of the other stream close enough in time",
}
MERGE_OUTCOMES = {
    MergeOutcome.SET: "masks set",
    MergeOutcome.UNCHANGED: "unchanged",
    MergeOutcome.UNLABELED: "still unlabelled",
    MergeOutcome.SUPERSEDED: "kept beside a newer mask",
    MergeOutcome.REMOVED: "for removed frames",
}
ACTIONS = {
    Action.IMPORT_FRAMES: "import",
    Action.OPEN_ANNOTATOR: "annotate",
    Action.PACK_ASSIGNMENTS: "annotate pack",
    Action.IMPORT_ANNOTATIONS: "annotate import",
    Action.SUGGEST_MASKS: "annotate suggest",
    Action.UNDO_ANNOTATIONS: "annotate undo",
    Action.BUILD_SPLITS: "build-split",
    Action.REMOVE: "remove",
    Action.RESTORE: "restore",
    Action.REVIEW: "view",
}


def test_skip_reasons_are_unchanged():
    # Two JSON keys name a command or an option, so the command line maps those enum values.
    assert {reason: _format_skip_reason(reason) for reason in SkipReason} == SKIP_REASONS


@pytest.mark.parametrize(
    ("enum_class", "expected"), [(MergeOutcome, MERGE_OUTCOMES), (Action, ACTIONS)]
)
def test_enum_values_are_unchanged(enum_class, expected):
    assert {member: member.value for member in enum_class} == expected


def test_mask_origins_are_unchanged():
    assert records.IMPORT_ORIGIN == "import"
    assert records.SIMULATOR_ORIGIN == "simulator"
    assert records.DRAFT_ORIGIN == "model draft"
    assert records.ACCEPTED_DRAFT_ORIGIN == "model-labelled, accepted"
    assert records.CORRECTED_DRAFT_ORIGIN == "model-labelled, corrected"
    assert coco.FORMAT == "COCO"
    assert cvat.FORMAT == "CVAT"
    assert label_studio.FORMAT == "Label Studio"
    assert labelme.FORMAT == "labelme"
    assert png.FORMAT == "PNG"
    assert yolo.FORMAT == "YOLO"


def test_split_kinds_are_unchanged():
    assert split_description.IMPORTED_METHOD == "as imported"
    assert split_description.RANDOM_METHOD == "at random, so near copies are on both sides"
    assert split_description.LISTED_METHOD_PREFIX == "from lists of ids for "
    assert split_description.FRAME_METHOD == "frame by frame"
    assert split_description.BLOCK_METHOD == "by blocks of time"
    assert split_description.TIMED_SEQUENCE_METHOD == "by time group"
