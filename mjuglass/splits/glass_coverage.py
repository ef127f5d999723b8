"""Making sure that every split contains glass, so that its scores are defined."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from mjuglass.dataset import FrameRecord

_PRIORITY = ("train", "test", "val")


def list_missing_glass(
    assigned: Iterable[tuple[FrameRecord, str]], splits: Collection[str]
) -> list[bool]:
    """Return whether each of `splits` lacks glass, in an order in which lower is better."""
    covered_splits = {split for record, split in assigned if record.glass_pixels}
    return [split in splits and split not in covered_splits for split in _PRIORITY]


def distribute_glass(
    groups: Sequence[Sequence[FrameRecord]],
    group_splits: Sequence[str],
    splits: Collection[str],
    assigned: Iterable[tuple[FrameRecord, str]] = (),
) -> list[str]:
    """Return `group_splits`, with groups exchanged so that each of `splits` has glass if possible.

    Args:
        groups: The groups that may move.
        group_splits: The split of each.
        splits: The splits that should contain glass.
        assigned: The other frames, with their splits.
    """
    result = list(group_splits)
    glass_indices = [
        index for index, group in enumerate(groups) if any(record.glass_pixels for record in group)
    ]
    fixed_splits = {split for record, split in assigned if record.glass_pixels}
    for rank, split in enumerate(_PRIORITY):
        counts = Counter([*fixed_splits, *(result[index] for index in glass_indices)])
        if split not in splits or counts[split]:
            continue
        source_indices = [index for index in glass_indices if counts[result[index]] > 1]
        members = [index for index, member_split in enumerate(result) if member_split == split]
        if members and not source_indices:
            source_indices = [
                index for index in glass_indices if result[index] in _PRIORITY[rank + 1 :]
            ]
        if not source_indices:
            continue
        swap_index = max(members, key=lambda index: len(groups[index]), default=None)
        swap_size = 0 if swap_index is None else len(groups[swap_index])
        source_index = min(source_indices, key=lambda index: abs(len(groups[index]) - swap_size))
        if swap_index is not None:
            result[swap_index] = result[source_index]
        result[source_index] = split
    return result
