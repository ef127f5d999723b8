"""The history of a frame's masks."""

from dataclasses import dataclass
from pathlib import Path

from mjuglass.dataset.merge_policy import MergeDecision, MergeOutcome
from mjuglass.dataset.query import create_frame_lookup
from mjuglass.dataset.storage.encoding import EncodedMask
from mjuglass.dataset.storage.rows import UNDO_MARKER_PREFIX, MaskDetails, MaskVersion
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.dataset.storage.transaction import Transaction


@dataclass(frozen=True)
class MaskHistoryEntry:
    """One mask or draft that a frame has had.

    Attributes:
        timestamp: When it was stored, in Unix seconds.
        origin: What produced it.
        annotator: Who it was assigned to, if it came from an annotator's archive.
        glass_pixels: Its number of glass pixels.
        is_current: Whether it is the frame's mask now.
    """

    timestamp: float
    origin: str
    annotator: str | None
    glass_pixels: int
    is_current: bool


def list_mask_history(directory: Path, frame_query: str) -> tuple[MaskHistoryEntry, ...]:
    """Return the masks and drafts of the frame that `frame_query` matches, oldest first.

    Raises:
        NotFoundError: If `frame_query` is not the id or name of a frame.
        InvalidInputError: If it matches several.
    """
    snapshot = Snapshot(directory)
    record = create_frame_lookup(snapshot).find_frame(frame_query)
    current_number = snapshot.get_mask_number(snapshot.records.index(record))
    annotators = {assignment.id: assignment.annotator for assignment in snapshot.list_assignments()}
    timestamps = {revision.number: revision.timestamp for revision in snapshot.list_revisions()}
    return tuple(
        MaskHistoryEntry(
            timestamp=timestamps[version.revision],
            origin=version.origin,
            annotator=annotators.get(version.assignment_id or ""),
            glass_pixels=version.mask.glass_pixels,
            is_current=version.number == current_number,
        )
        for version in snapshot.list_mask_versions(record.id)
    )


def list_active_versions(transaction: Transaction, frame_id: str) -> list[MaskVersion]:
    """Return a frame's mask versions that were not undone, oldest first."""
    versions = transaction.list_mask_versions(frame_id)
    return [
        version for version in versions if not is_revision_undone(transaction, version.revision)
    ]


def apply_merge_decision(
    transaction: Transaction,
    frame_id: str,
    mask: EncodedMask,
    decision: MergeDecision,
    assignment_id: str | None = None,
    details: MaskDetails | None = None,
) -> None:
    """Store `mask` as a new version, make it current, or both, as `decision` specifies.

    Args:
        transaction: The open transaction.
        frame_id: The frame.
        mask: The mask.
        decision: The result of the merge policy.
        assignment_id: The assignment that a new version belongs to.
        details: What to store with a new version.
    """
    number = decision.existing_number
    if origin := decision.new_version_origin:
        number = transaction.add_mask_version(frame_id, mask, origin, assignment_id, details)
    if decision.outcome is MergeOutcome.SET:
        transaction.set_mask(frame_id, number)


def mark_revision_undone(transaction: Transaction, revision: int) -> None:
    """Exclude the mask versions of `revision` from `list_active_versions`."""
    transaction.add_marker(_format_undo_marker(revision))


def is_revision_undone(transaction: Transaction, revision: int) -> bool:
    """Return whether `mark_revision_undone` has been called with `revision`."""
    return transaction.has_marker(_format_undo_marker(revision))


def _format_undo_marker(revision: int) -> str:
    return f"{UNDO_MARKER_PREFIX}{revision}"
