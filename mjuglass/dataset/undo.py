"""Reverting annotation imports and drafts."""

from dataclasses import dataclass
from pathlib import Path

from mjuglass.core import NotFoundError
from mjuglass.dataset.mask_versions import is_revision_undone, mark_revision_undone
from mjuglass.dataset.model_masks import reconcile_model_masks
from mjuglass.dataset.storage.rows import Action
from mjuglass.dataset.storage.transaction import open_transaction

_UNDOABLE_ACTIONS = (Action.IMPORT_ANNOTATIONS, Action.SUGGEST_MASKS)


@dataclass(frozen=True)
class UndoResult:
    """The change that was reverted.

    Attributes:
        action: The stored name of the change.
        timestamp: When it was made, in Unix seconds.
        frame_count: The number of frames whose mask or draft was reverted.
    """

    action: str
    timestamp: float
    frame_count: int


def undo_last_annotation(directory: Path) -> UndoResult:
    """Revert the last annotation import or set of drafts. Its masks stay in the history.

    Raises:
        NotFoundError: If all of them have been undone.
    """
    with open_transaction(directory, Action.UNDO_ANNOTATIONS) as transaction:
        revisions = (
            revision
            for revision in reversed(transaction.list_revisions())
            if revision.action in _UNDOABLE_ACTIONS
            and not is_revision_undone(transaction, revision.number)
        )
        if (revision := next(revisions, None)) is None:
            raise NotFoundError("has no annotation import to undo.", directory)
        mark_revision_undone(transaction, revision.number)
        reverted_ids = []
        for before, after in transaction.list_state_changes(revision.number):
            current = transaction.get_state(after.frame_id)
            # An accepted draft becomes a draft again if its frame is assigned to test.
            is_unchanged = set(current.mask_numbers) == set(after.mask_numbers)
            is_changed_by_revision = after.mask_numbers != before.mask_numbers
            if (
                is_unchanged
                and is_changed_by_revision
                and not transaction.is_purged(after.frame_id)
            ):
                transaction.set_mask(after.frame_id, *before.mask_numbers)
                reverted_ids.append(after.frame_id)
        reconcile_model_masks(transaction, reverted_ids)
    return UndoResult(revision.action, revision.timestamp, len(reverted_ids))
