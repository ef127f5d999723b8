"""Assigning groups of frames to train, val and test."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, permutations
from typing import NamedTuple

import numpy as np

from mjuglass.core import InvalidInputError, NextStep, NotFoundError, compute_digest
from mjuglass.dataset import SPLITS, WITHHELD, FrameRecord
from mjuglass.splits.glass_coverage import distribute_glass, list_missing_glass
from mjuglass.splits.sequences import MIN_GUARD_SECONDS, Group, get_position, split_at_pauses
from mjuglass.splits.stratification import stratify_groups

_TEST_FRACTION = 0.3
_VAL_FRACTION_OF_TRAIN = 0.1
SPLIT_FRACTIONS = {
    "train": (1 - _TEST_FRACTION) * (1 - _VAL_FRACTION_OF_TRAIN),
    "val": (1 - _TEST_FRACTION) * _VAL_FRACTION_OF_TRAIN,
    "test": _TEST_FRACTION,
}
_MAX_FRACTION_ERROR = 0.15
"""If whole sequences miss a split's fraction by more, the longest is partitioned into blocks."""
_MAX_GUARD_SECONDS = 20.0
_GUARDS_PER_SEQUENCE_DURATION = 20
_MAX_STRATIFIED_CAMERAS = 16

_Assigned = Sequence[tuple[FrameRecord, str]]


class SplitAssignment(NamedTuple):
    """A frame's split, and the id of the first frame of its group."""

    split: str
    group: str


SplitPlan = dict[str, SplitAssignment]
"""Assignments by frame id."""


def plan_splits(groups: Sequence[Group]) -> SplitPlan:
    """Assign every frame. A frame keeps its split, unless an empty split is taken from `train`.

    Raises:
        NotFoundError: If existing splits leave no training frame.
        InvalidInputError: If the frames are too few or too close in time.
    """
    plan: SplitPlan = {}
    new_groups = []
    for group in groups:
        if any(record.split for record in group):
            plan |= extend_group(group)
        else:
            new_groups.append(group)
    if not any(assignment.split in SPLITS for assignment in plan.values()):
        return plan | _divide_groups(new_groups, SPLIT_FRACTIONS)

    records = chain.from_iterable(groups)
    assigned = [(record, plan[record.id].split) for record in records if record.id in plan]
    plan |= _assign_whole_groups(new_groups, SPLIT_FRACTIONS, assigned)
    if not any(assignment.split == "train" for assignment in plan.values()):
        raise NotFoundError("has no training frames. Import some.", None, NextStep.RESET_SPLITS)
    for split, fraction in (("test", _TEST_FRACTION), ("val", _VAL_FRACTION_OF_TRAIN)):
        if all(assignment.split != split for assignment in plan.values()):
            parts = ([item for item in group if plan[item.id].split == "train"] for group in groups)
            train_groups = list(chain.from_iterable(map(split_at_pauses, parts)))
            plan |= _divide_groups(train_groups, {"train": 1 - fraction, split: fraction})
    return plan


def _assign_group(group: Group, split: str) -> SplitPlan:
    return {record.id: SplitAssignment(split, group[0].id) for record in group}


def extend_group(group: Group) -> SplitPlan:
    """Give each new frame the split of its assigned neighbors, or withhold it if they differ."""
    plan = {}
    group_by_split: dict[str, str] = {}
    for record in group:
        if record.split:
            first_group = group_by_split.setdefault(record.split, record.group or record.id)
            plan[record.id] = SplitAssignment(record.split, record.group or first_group)
    # A frame that was withheld as a duplicate says nothing about its neighbors.
    anchors = [record for record in group if record.split in SPLITS]
    anchors = anchors or [record for record in group if record.split]
    assignments = [plan[record.id] for record in anchors]
    positions = list(map(get_position, anchors))
    for record in group:
        if not record.split:
            index = bisect_left(positions, get_position(record))
            neighbors = assignments[max(index - 1, 0) : index + 1]
            plan[record.id] = neighbors[0]
            if neighbors[0].split != neighbors[-1].split:
                withheld_group = group_by_split.setdefault(WITHHELD, record.id)
                plan[record.id] = SplitAssignment(WITHHELD, withheld_group)
    return plan


def _divide_groups(groups: list[Group], fractions: dict[str, float]) -> SplitPlan:
    """Return the best plan: no empty split, then glass in each, then acceptable sizes.

    A group is partitioned only if no plan of whole groups has acceptable sizes.

    Raises:
        InvalidInputError: If every plan leaves a split empty.
    """
    records = list(chain.from_iterable(groups))
    labeled = [record for record in records if record.is_labeled]

    def rank_plan(plan: SplitPlan) -> tuple[bool, int, list[bool], float]:
        error = _measure_error(plan, records, fractions)
        assigned = [(record, plan[record.id].split) for record in labeled]
        unlabeled_splits = fractions.keys() - {split for _, split in assigned}
        return (
            error == math.inf,
            len(unlabeled_splits) if len(groups) < len(fractions) else 0,
            list_missing_glass(assigned, fractions),
            max(error, _MAX_FRACTION_ERROR),
        )

    plans = [_assign_whole_groups(groups, fractions)]
    if labeled and _measure_error(plans[0], records, fractions) > _MAX_FRACTION_ERROR:
        plans.append(_assign_whole_groups(groups, fractions, balance_labeled=False))
    if groups and all(
        _measure_error(plan, records, fractions) > _MAX_FRACTION_ERROR for plan in plans
    ):
        # Blocks of all frames may leave a split without labels, if those are from one interval.
        counted_sets = [records]
        if len(groups) < len(fractions) <= len(labeled) < len(records):
            counted_sets.insert(0, labeled)
        for counted in counted_sets:
            plans += _partition_largest_group(groups, fractions, {record.id for record in counted})
    plan = min(plans, key=rank_plan)
    if _measure_error(plan, records, fractions) == math.inf:
        raise InvalidInputError(
            f"the frames ({len(records)}) are too few, or too close in time, to split into "
            f"{', '.join(fractions)} without near-duplicates across splits. Add more: a sequence "
            "needs about ten seconds, and separate scenes are better."
        )
    return plan


def _measure_error(plan: SplitPlan, records: Group, fractions: dict[str, float]) -> float:
    """Return the largest error in the fraction of a held-out split, or inf if a split is empty."""
    sizes = Counter(plan[record.id].split for record in records)
    if not all(sizes[split] for split in fractions):
        return math.inf
    total = sum(sizes[split] for split in fractions)
    held_out_splits = fractions.keys() - {"train"}
    return max(abs(sizes[split] / total - fractions[split]) for split in held_out_splits)


def _assign_whole_groups(
    groups: list[Group],
    fractions: dict[str, float],
    assigned: _Assigned = (),
    balance_labeled: bool = True,
) -> SplitPlan:
    """Stratify groups by all frames, or first those with labeled frames by only those."""
    records = list(chain.from_iterable(groups))
    camera_counts = Counter(record.camera for record in records if record.camera)
    cameras = sorted(camera_counts, key=lambda camera: (-camera_counts[camera], camera))
    cameras = cameras[:_MAX_STRATIFIED_CAMERAS]
    counts_depth = len({record.has_depth for record in records}) > 1
    splits = list(fractions)
    records_by_split: dict[str, Group] = defaultdict(list)
    for record, split in assigned:
        records_by_split[split].append(record)
    ordered_groups = []
    group_splits = []
    for labeled_only in (True, False):
        selected = [
            group
            for group in groups
            if (balance_labeled and any(record.is_labeled for record in group)) == labeled_only
        ]
        if not selected:
            continue
        # Hashing shuffles groups of equal size, which would otherwise be in name or time order.
        selected.sort(key=lambda group: compute_digest(group[0].id))
        totals = np.array(
            [
                _sum_attributes(frames, cameras, labeled_only, counts_depth)
                for frames in (*selected, *(records_by_split[split] for split in splits))
            ]
        )
        group_totals, split_totals = np.split(totals, [len(selected)])
        order = np.argsort(-group_totals[:, 0], kind="stable")
        split_indices = stratify_groups(
            group_totals[order], split_totals, np.array(list(fractions.values()))
        )
        for group_index, split_index in zip(order, split_indices, strict=True):
            ordered_groups.append(selected[group_index])
            group_splits.append(splits[split_index])
            records_by_split[splits[split_index]] += selected[group_index]
    plan: SplitPlan = {}
    group_splits = distribute_glass(ordered_groups, group_splits, splits, assigned)
    for group, split in zip(ordered_groups, group_splits, strict=True):
        plan |= _assign_group(group, split)
    return plan


def _sum_attributes(
    records: Iterable[FrameRecord], cameras: list[str], labeled_only: bool, counts_depth: bool
) -> list[float]:
    """Return the totals of frames, glass fraction, frames with glass and depth, and per camera."""
    totals = [0.0] * (4 + len(cameras))
    for record in records:
        if record.is_labeled or not labeled_only:
            totals[0] += 1
            totals[1] += record.glass_fraction
            totals[2] += record.glass_pixels > 0
            totals[3] += counts_depth and record.has_depth
            if record.camera in cameras:
                totals[4 + cameras.index(record.camera)] += 1
    return totals


def _partition_largest_group(
    groups: list[Group], fractions: dict[str, float], counted_ids: set[str]
) -> Iterator[SplitPlan]:
    """Yield a plan for each order of the blocks, since glass may be in only part of the group."""
    largest = max(groups, key=lambda group: sum(record.id in counted_ids for record in group))
    plan = _assign_whole_groups([group for group in groups if group is not largest], fractions)
    sizes = Counter(plan[frame_id].split for frame_id in plan.keys() & counted_ids)
    deficits = {
        split: fraction * len(counted_ids) - sizes[split] for split, fraction in fractions.items()
    }
    for order in permutations(split for split in deficits if deficits[split] > 0):
        ordered_deficits = {split: deficits[split] for split in order}
        yield plan | _partition_sequence(largest, ordered_deficits, counted_ids)


def _partition_sequence(
    sequence: Group, deficits: dict[str, float], counted_ids: set[str]
) -> SplitPlan:
    """Partition a sequence into one block per split, withholding guard intervals between them."""
    start_time, last_time = get_position(sequence[0]), get_position(sequence[-1])
    duration = last_time - start_time
    guard_seconds = duration / _GUARDS_PER_SEQUENCE_DURATION
    guard_seconds = min(max(guard_seconds, MIN_GUARD_SECONDS), _MAX_GUARD_SECONDS)
    times = [get_position(record) for record in sequence if record.id in counted_ids]
    # A guard interval costs frames only if they are closer together than its length.
    intervals = sorted(later - earlier for earlier, later in pairwise(times)) or [0.0]
    is_dense = intervals[len(intervals) // 2] < guard_seconds
    frames_per_guard = guard_seconds / (duration or 1) * len(times) if is_dense else 0
    usable_count = max(len(times) - frames_per_guard * (len(deficits) - 1), 0)

    plan: SplitPlan = {}
    for block_number, (split, deficit) in enumerate(deficits.items(), 1):
        first_index = bisect_left(times, start_time)
        if first_index == len(times):
            break
        frame_count = max(round(usable_count * deficit / sum(deficits.values())), 1)
        end_time = times[min(first_index + frame_count, len(times)) - 1]
        if block_number == len(deficits):
            end_time = last_time
        block = [record for record in sequence if start_time <= get_position(record) <= end_time]
        plan |= _assign_group(block, split)
        start_time = end_time + guard_seconds
    return plan | _assign_group([record for record in sequence if record.id not in plan], WITHHELD)
