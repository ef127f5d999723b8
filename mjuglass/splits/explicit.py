"""Splits that do not depend on time: the user's lists, and the paper's likely random split."""

from collections.abc import Collection, Mapping, Sequence

from mjuglass.core import ConflictError, InvalidInputError, NextStep, compute_digest
from mjuglass.dataset import SPLITS, WITHHELD, FrameRecord
from mjuglass.splits.glass_coverage import distribute_glass
from mjuglass.splits.planning import SPLIT_FRACTIONS


def assign_random_splits(records: Sequence[FrameRecord]) -> dict[str, str]:
    """Return a split for each unassigned frame by id, in an order that depends only on the ids."""
    splits: dict[str, str] = {}
    for is_labeled in (True, False):
        stratum = [record for record in records if record.is_labeled == is_labeled]
        unassigned_ids = [record.id for record in stratum if not record.split]
        unassigned_ids.sort(key=compute_digest)
        for split in ("test", "val"):
            target_count = max(round(SPLIT_FRACTIONS[split] * len(stratum)), 1 if is_labeled else 0)
            missing_count = max(target_count - sum(record.split == split for record in stratum), 0)
            splits |= dict.fromkeys(unassigned_ids[:missing_count], split)
            unassigned_ids = unassigned_ids[missing_count:]
        splits |= dict.fromkeys(unassigned_ids, "train")
    groups = [[record] for record in records if record.is_labeled and not record.split]
    groups.sort(key=lambda group: compute_digest(group[0].id))
    frame_ids = [record.id for (record,) in groups]
    assigned = [(record, record.split) for record in records if record.split]
    group_splits = distribute_glass(groups, [splits[key] for key in frame_ids], SPLITS, assigned)
    return splits | dict(zip(frame_ids, group_splits, strict=True))


def assign_splits_from_lists(
    records: Sequence[FrameRecord], ids_by_split: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """Return a split for each unassigned frame by id, following the user's lists.

    Raises:
        InvalidInputError: If a frame is in two lists.
        ConflictError: If the lists contradict a frame's existing split.
    """
    listed_splits: dict[str, str] = {}
    for split, frame_ids in ids_by_split.items():
        for frame_id in frame_ids:
            if (first_split := listed_splits.setdefault(frame_id, split)) != split:
                raise InvalidInputError(
                    f"Frame {frame_id} is listed for both {first_split} and {split}."
                )
    for record in records:
        if not record.split:
            continue
        if _is_conflict(record.split, listed_splits.pop(record.id, None), ids_by_split):
            raise ConflictError(
                f"Frame {record.id} is in {record.split}, which contradicts the lists.",
                next_step=NextStep.RESET_SPLITS,
            )
    return assign_unlisted_frames(records, ids_by_split) | listed_splits


def assign_unlisted_frames(
    records: Sequence[FrameRecord], listed_splits: Collection[str]
) -> dict[str, str]:
    """Assign all unassigned frames to the first of train and test that has no list, or withhold."""
    split = next((split for split in ("train", "test") if split not in listed_splits), WITHHELD)
    return {record.id: split for record in records if not record.split}


def _is_conflict(
    current_split: str, listed_split: str | None, listed_splits: Collection[str]
) -> bool:
    if listed_split is None:
        return current_split in listed_splits
    # Without a list of its own, val is held out from the training list.
    if (listed_split, current_split) == ("train", "val") and "val" not in listed_splits:
        return False
    return current_split not in (listed_split, WITHHELD)
