"""The policy for merging a mask into a frame. The decisions are pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from mjuglass.core import Message, NextStep
from mjuglass.dataset.assignments import AssignedFrame
from mjuglass.dataset.records import (
    ACCEPTED_DRAFT_ORIGIN,
    CORRECTED_DRAFT_ORIGIN,
    DRAFT_ORIGIN,
    IMPORT_ORIGIN,
)
from mjuglass.dataset.storage.encoding import EncodedMask
from mjuglass.dataset.storage.rows import MaskVersion

MODEL_MASK_IN_TEST_REASON = (
    "a model predicted this mask and nobody changed it, so it cannot be the target of a test frame."
)


class MergeOutcome(Enum):
    """The effect of an imported mask. The values are keys of JSON output."""

    SET = "masks set"
    UNCHANGED = "unchanged"
    UNLABELED = "still unlabelled"
    SUPERSEDED = "kept beside a newer mask"
    REMOVED = "for removed frames"


@dataclass(frozen=True)
class ImportedMask:
    """A mask that was rasterized from an annotation.

    Attributes:
        mask: Its pixels, at the dataset's size.
        origin: The annotation's format.
        is_empty: Whether the annotation marks nothing, as for an image that nobody opened.
        confirms_no_glass: Whether the file states that there is no glass.
        accepts_draft: Whether the annotator accepted the model's mask that the file contains.
        is_model_output: Whether the file identifies the mask as a model's unchanged output.
        is_file_draft: Whether it is the draft that its file was written with.
        assignment_id: The assignment that the file belongs to, in this or another workspace.
        assigned_frame: What that assignment contained, if it is this workspace's.
        base_digest: The digest of the mask that the annotation was derived from, if known.
        is_copy_of_base: Whether it differs from that mask only by the loss of its format.
    """

    mask: EncodedMask
    origin: str
    is_empty: bool = False
    confirms_no_glass: bool = False
    accepts_draft: bool = False
    is_model_output: bool = False
    is_file_draft: bool = False
    assignment_id: str | None = None
    assigned_frame: AssignedFrame | None = None
    base_digest: str | None = None
    is_copy_of_base: bool = False

    @property
    def is_unedited(self) -> bool:
        """Whether it is exactly what its assignment contained."""
        assigned = self.assigned_frame
        return assigned is not None and assigned.shapes_digest == self.mask.digest


class FrameMasks(NamedTuple):
    """The frame that a mask is merged into.

    Attributes:
        current: Its mask.
        history: Its versions that were not undone, oldest first.
        rejects_model_masks: Whether it is a test frame for which no draft was requested.
    """

    current: MaskVersion | None
    history: Sequence[MaskVersion]
    rejects_model_masks: bool = False


@dataclass(frozen=True)
class MergeDecision:
    """What to do with an imported mask.

    Attributes:
        outcome: `MergeOutcome.SET` makes it the frame's mask.
        new_version_origin: If not None, store it as a new version with this origin.
        existing_number: The stored version that it duplicates, if it is not stored again.
        warning: The warning to report, without a location.
        is_skipped_as_empty: Whether `accept_empty` would have made it a mask without glass.
    """

    outcome: MergeOutcome
    new_version_origin: str | None = None
    existing_number: int | None = None
    warning: Message | None = None
    is_skipped_as_empty: bool = False


def decide_annotation_merge(
    imported: ImportedMask, frame: FrameMasks, replace: bool = False, accept_empty: bool = False
) -> MergeDecision:
    """Return the decision for an annotation, which takes effect only if a person decided on it.

    Args:
        imported: The annotation.
        frame: The frame's masks.
        replace: Let the annotation replace a newer mask.
        accept_empty: Take an annotation without glass to mean that the frame has none.
    """
    current = frame.current
    no_change = MergeOutcome.UNCHANGED if current else MergeOutcome.UNLABELED
    if _is_returned_unedited(imported):
        return MergeDecision(no_change)
    if _is_unaccepted_draft(imported, frame.history):
        reason = "equals a model's draft that nobody accepted or changed, so it is skipped."
        return MergeDecision(no_change, warning=None if current else Message(reason))
    if not accept_empty and _lacks_confirmation(imported, current):
        is_skipped = current is None or current.mask.glass_pixels > 0
        return MergeDecision(no_change, is_skipped_as_empty=is_skipped)
    origin = _get_origin(imported, frame.history)
    if origin == ACCEPTED_DRAFT_ORIGIN:
        if frame.rejects_model_masks:
            return MergeDecision(no_change, warning=Message(MODEL_MASK_IN_TEST_REASON))
        if current and (imported.is_model_output or imported.is_file_draft) and not replace:
            return MergeDecision(no_change)
    return _decide_merge_by_age(imported, frame, origin, replace)


def _is_returned_unedited(imported: ImportedMask) -> bool:
    """Return whether an assigned mask or draft was imported without any decision."""
    if not imported.is_unedited or (assigned := imported.assigned_frame) is None:
        return False
    return bool(assigned.mask_number) or not (imported.accepts_draft or imported.confirms_no_glass)


def _is_unaccepted_draft(imported: ImportedMask, history: Sequence[MaskVersion]) -> bool:
    """Return whether a draft was imported unedited through another format or workspace."""
    if imported.assigned_frame or imported.accepts_draft or imported.confirms_no_glass:
        return False
    if imported.is_file_draft:
        return True
    if imported.is_model_output or not imported.mask.glass_pixels:
        return False
    return {version.origin for version in _find_equal_versions(imported, history)} == {DRAFT_ORIGIN}


def _lacks_confirmation(imported: ImportedMask, current: MaskVersion | None) -> bool:
    """Return whether a mask without glass may result from an unreviewed frame."""
    if imported.mask.glass_pixels or imported.confirms_no_glass:
        return False
    assigned = imported.assigned_frame
    if imported.accepts_draft and (imported.is_file_draft or (assigned and assigned.draft_number)):
        return False
    # Shapes of other classes show that the frame was annotated, but not that it has no glass.
    erases_glass = current is not None and current.mask.glass_pixels > 0
    return imported.is_empty or (erases_glass and assigned is None)


def _get_origin(imported: ImportedMask, history: Sequence[MaskVersion]) -> str:
    assigned = imported.assigned_frame
    if imported.is_model_output or imported.is_file_draft:
        return ACCEPTED_DRAFT_ORIGIN
    if assigned and assigned.draft_number:
        return ACCEPTED_DRAFT_ORIGIN if imported.is_unedited else CORRECTED_DRAFT_ORIGIN
    # An accepted draft that was converted to another format is still the model's.
    is_draft = imported.mask.glass_pixels and any(
        version.origin in (DRAFT_ORIGIN, ACCEPTED_DRAFT_ORIGIN)
        for version in _find_equal_versions(imported, history)
    )
    return ACCEPTED_DRAFT_ORIGIN if is_draft else imported.origin


def _find_equal_versions(
    imported: ImportedMask, versions: Sequence[MaskVersion]
) -> list[MaskVersion]:
    digests = {imported.mask.digest, imported.base_digest if imported.is_copy_of_base else None}
    return [version for version in versions if version.mask.digest in digests]


def _decide_merge_by_age(
    imported: ImportedMask, frame: FrameMasks, origin: str, replace: bool
) -> MergeDecision:
    current = frame.current
    is_current = current is not None and bool(_find_equal_versions(imported, [current]))
    equal_versions = [
        version
        for version in _find_equal_versions(imported, frame.history)
        if version.origin != DRAFT_ORIGIN
    ]
    # Each annotator's mask is stored even if it equals another's, to measure their agreement.
    is_duplicate = any(
        imported.assigned_frame is None or version.assignment_id == imported.assignment_id
        for version in equal_versions
    )
    if is_current and (imported.assigned_frame is None or is_duplicate):
        return MergeDecision(MergeOutcome.UNCHANGED)
    if is_current:
        return MergeDecision(MergeOutcome.UNCHANGED, origin)
    if replace:
        return MergeDecision(MergeOutcome.SET, origin)
    new_version_origin = None if is_duplicate else origin
    if current is not None and (is_duplicate or _is_stale(imported, current)):
        reason = "the frame has a newer mask than this annotation's base. Both are kept."
        warning = Message(reason, next_step=NextStep.REPLACE_MASK)
        return MergeDecision(MergeOutcome.SUPERSEDED, new_version_origin, warning=warning)
    existing_number = equal_versions[-1].number if is_duplicate else None
    return MergeDecision(MergeOutcome.SET, new_version_origin, existing_number)


def _is_stale(imported: ImportedMask, current: MaskVersion) -> bool:
    if imported.assigned_frame is None:
        return imported.base_digest not in (None, current.mask.digest)
    # Annotators may correct their own earlier masks, and nobody else's.
    is_own_mask = current.assignment_id == imported.assignment_id
    return current.number != imported.assigned_frame.mask_number and not is_own_mask


def decide_source_merge(
    mask: EncodedMask, origin: str, frame: FrameMasks, is_correction: bool
) -> MergeDecision:
    """Return the decision for a mask that is imported together with its frame.

    It never replaces a mask made by labeling.

    Args:
        mask: The mask.
        origin: Its origin.
        frame: The frame's masks, including those that were undone.
        is_correction: Let it replace a later import's mask, although the frame had it before.
    """
    current = frame.current
    if current is None:
        if origin == ACCEPTED_DRAFT_ORIGIN and frame.rejects_model_masks:
            return MergeDecision(MergeOutcome.UNLABELED)
        return MergeDecision(MergeOutcome.SET, origin)
    is_duplicate = any(version.mask.digest == mask.digest for version in frame.history)
    if current.mask.digest == mask.digest or (is_duplicate and not is_correction):
        return MergeDecision(MergeOutcome.UNCHANGED)
    if current.origin != IMPORT_ORIGIN or origin == ACCEPTED_DRAFT_ORIGIN:
        warning = Message("the frame keeps the mask that it was labeled with.")
        return MergeDecision(MergeOutcome.SUPERSEDED, origin, warning=warning)
    return MergeDecision(MergeOutcome.SET, origin)
