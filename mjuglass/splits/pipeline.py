"""Assigning a workspace's frames to splits."""

from dataclasses import dataclass, field
from pathlib import Path

from mjuglass.core import (
    ConflictError,
    InvalidInputError,
    Message,
    NextStep,
    ResourceError,
    format_count,
    logger,
)
from mjuglass.dataset import (
    ACCEPTED_DRAFT_ORIGIN,
    DIFFICULT,
    WITHHELD,
    Action,
    DatasetSummary,
    DifficultSplit,
    Snapshot,
    Transaction,
    get_split_indices,
    list_model_mask_ids,
    open_transaction,
    reconcile_model_masks,
    summarize_dataset,
)
from mjuglass.splits.frame_features import Relation
from mjuglass.splits.leak_check_state import read_leak_check_state, store_leak_check_state
from mjuglass.splits.proposal import SplitOptions, SplitProposal, WithheldDuplicate, propose_splits

_MAX_LOGGED_DUPLICATES = 5


@dataclass(frozen=True)
class SplitResult:
    """The splits after an assignment.

    Attributes:
        snapshot: The dataset with these splits.
        withheld_duplicates: The frames that this assignment withheld as duplicates.
    """

    snapshot: Snapshot = field(repr=False)
    withheld_duplicates: tuple[WithheldDuplicate, ...] = field(default=(), repr=False)

    @property
    def summary(self) -> DatasetSummary:
        """The size of each split, among other counts."""
        return summarize_dataset(self.snapshot)

    @property
    def difficult_without_glass_count(self) -> int:
        """The number of difficult frames that contain no glass."""
        indices = get_split_indices(self.snapshot, DIFFICULT)
        return sum(self.snapshot.records[index].glass_pixels == 0 for index in indices)

    def __repr__(self) -> str:
        return f"SplitResult({self.summary.format_rows()['Splits']})"


def assign_splits(directory: Path, options: SplitOptions | None = None) -> SplitResult:
    """Give every frame of a dataset a split, and withhold leaks.

    If no split changes, this also works on a dataset that is read-only or locked.

    Raises:
        ConflictError: If `options` contradict the existing splits, or the dataset is locked.
        InvalidInputError: If the frames are too few.
        ResourceError: If the dataset must change, and cannot be written.
    """
    options = options or SplitOptions()
    snapshot = Snapshot(directory)
    proposal = propose_splits(snapshot, options)
    _check_difficult_count(proposal, options.difficult_count)
    is_unchanged = (
        proposal.records == snapshot.records
        and proposal.description == snapshot.split_kind
        and not _has_model_mask_in_test(snapshot)
    )
    if is_unchanged and read_leak_check_state(snapshot) is proposal.leak_state:
        return SplitResult(snapshot)
    try:
        with open_transaction(directory, Action.BUILD_SPLITS) as transaction:
            if transaction.revision != snapshot.revision + 1:
                snapshot = Snapshot(directory)
                proposal = propose_splits(snapshot, options)
            demoted_count = _store_proposal(transaction, snapshot, proposal, options.reset)
    except (ConflictError, ResourceError):
        if is_unchanged:  # Only the result of the leak check is lost.
            return SplitResult(snapshot)
        raise
    _log_withheld_frames(proposal)
    if demoted_count:
        reason = (
            f"Test has {format_count(demoted_count, 'frame')} whose mask is unchanged model "
            "output. Those masks are drafts again, and are not scored."
        )
        logger.warning(Message(reason, next_step=NextStep.LABEL_MORE_FRAMES))
    return SplitResult(Snapshot(directory), proposal.withheld_duplicates)


def _check_difficult_count(proposal: SplitProposal, difficult_count: int | None) -> None:
    test_count = sum(record.is_labeled and record.split == "test" for record in proposal.records)
    if difficult_count and difficult_count > test_count:
        raise InvalidInputError(
            f"{difficult_count} difficult frames are more than the {test_count} labeled "
            "frames of the test split. Request fewer, or label more."
        )


def _has_model_mask_in_test(snapshot: Snapshot) -> bool:
    frame_ids = list_model_mask_ids(snapshot)
    return any(record.split == "test" and record.id in frame_ids for record in snapshot.records)


def _store_proposal(
    transaction: Transaction, snapshot: Snapshot, proposal: SplitProposal, reset: bool
) -> int:
    """Write `proposal`, and return the number of test masks that became drafts."""
    model_mask_ids = []
    for index, record in enumerate(proposal.records):
        if record != snapshot.records[index]:
            transaction.set_split(record.id, record.split, record.group)
        if record.mask_origin == ACCEPTED_DRAFT_ORIGIN or snapshot.has_draft(index):
            model_mask_ids.append(record.id)
    if reset:
        transaction.set_difficult_split(DifficultSplit())
        for record in Snapshot(snapshot.path, removed=True).records:
            transaction.set_split(record.id, None, None)
    transaction.split_kind = proposal.description
    transaction.add_marker(f"split {transaction.revision}")
    store_leak_check_state(transaction, proposal.records, proposal.leak_state)
    return reconcile_model_masks(transaction, model_mask_ids)


def _log_withheld_frames(proposal: SplitProposal) -> None:
    duplicates = proposal.withheld_duplicates
    if withheld_count := sum(record.split == WITHHELD for record in proposal.records):
        logger.info(
            "Withheld frames: %d, including %s.",
            withheld_count,
            format_count(len(duplicates), "new near-duplicate"),
        )
    for duplicate in duplicates[:_MAX_LOGGED_DUPLICATES]:
        logger.info(
            "  %s %s %s, which is in %s",
            duplicate.id,
            duplicate.relation.value,
            duplicate.original_id,
            duplicate.original_split,
        )
    if any(duplicate.relation is Relation.SEQUENCE for duplicate in duplicates):
        reason = "Some sequences span several splits. New splits would assign each to one."
        logger.warning(Message(reason, next_step=NextStep.RESET_SPLITS))
