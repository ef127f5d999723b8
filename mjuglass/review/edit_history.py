"""The edits that the page's keys make, and undoing them."""

from pathlib import Path
from typing import NamedTuple

from mjuglass.core import ConflictError, InvalidInputError, NotFoundError
from mjuglass.dataset import (
    ACCEPTED_DRAFT_ORIGIN,
    MODEL_MASK_IN_TEST_REASON,
    Action,
    FrameState,
    Transaction,
    open_transaction,
)


class _Edit(NamedTuple):
    before: FrameState
    after: FrameState


class EditHistory:
    """Applies edits to the dataset in `directory`, and remembers them while the server runs."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._edits: list[_Edit] = []

    def apply_edit(self, action: str, frame_id: str) -> None:
        """Toggle "exclude" or "queue" on a frame, or "accept" its draft.

        Raises:
            InvalidInputError: If `action` is none of those.
        """
        with open_transaction(self._directory, Action.REVIEW) as transaction:
            before = _get_editable_state(transaction, frame_id)
            if action == "exclude":
                transaction.set_removed(frame_id, not before.is_removed)
            elif action == "queue":
                transaction.set_queued(frame_id, not before.is_queued)
            elif action == "accept":
                _accept_draft(transaction, before)
            else:
                raise InvalidInputError(f"There is no action '{action}'.")
            after = transaction.get_state(frame_id)
        self._edits.append(_Edit(before, after))

    def undo_edit(self) -> str:
        """Revert the last edit, and return the id of its frame.

        Raises:
            NotFoundError: If there is no edit.
            ConflictError: If the attribute that it changed has been changed again.
        """
        if not self._edits:
            raise NotFoundError("There is nothing to undo.")
        with open_transaction(self._directory, Action.REVIEW) as transaction:
            before, after = self._edits.pop()
            frame_id = before.frame_id
            current = _get_editable_state(transaction, frame_id)
            changes = zip(before, after, current, strict=True)
            if any(old != new != now for old, new, now in changes):
                raise ConflictError(f"{frame_id} has been changed since, so it is not reverted.")
            if before.is_removed != after.is_removed:
                transaction.set_removed(frame_id, before.is_removed)
            elif before.mask_numbers != after.mask_numbers:
                transaction.set_mask(frame_id, *before.mask_numbers)
            else:
                transaction.set_queued(frame_id, before.is_queued)
        return frame_id


def _get_editable_state(transaction: Transaction, frame_id: str) -> FrameState:
    state = transaction.find_state(frame_id)
    if state is None or transaction.is_purged(frame_id):
        raise NotFoundError(f"The dataset has no frame '{frame_id}'.")
    return state


def _accept_draft(transaction: Transaction, state: FrameState) -> None:
    draft = transaction.get_mask_version(state.draft_number)
    if draft is None or state.mask_number:
        raise NotFoundError("This frame has no draft to accept.")
    if state.split == "test" and state.frame_id not in transaction.list_test_draft_ids():
        raise ConflictError(MODEL_MASK_IN_TEST_REASON, state.frame_id)
    number = transaction.add_mask_version(
        state.frame_id, draft.mask, ACCEPTED_DRAFT_ORIGIN, details=draft.details
    )
    transaction.set_mask(state.frame_id, number)
