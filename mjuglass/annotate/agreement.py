"""Agreement between annotators on the frames that they share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mjuglass.core import GLASS, IGNORE, Array
from mjuglass.dataset import Assignment, Transaction, list_active_versions


@dataclass(frozen=True)
class Agreement:
    """The agreement of two annotators.

    Attributes:
        annotators: Their names.
        frame_count: The frames that both labeled.
        iou: The pooled IoU of their glass, in percent.
        worst_frame_id: The frame on which the most pixels differ.
    """

    annotators: tuple[str, str]
    frame_count: int
    iou: float
    worst_frame_id: str


class _Overlap(NamedTuple):
    frame_id: str
    intersection: int
    union: int


def measure_agreement(
    transaction: Transaction, frame_ids: Iterable[str], assignments: Sequence[Assignment]
) -> list[Agreement]:
    """Compare the latest mask of each annotator on those frames, for every pair of annotators."""
    annotators = {item.id: item.annotator for item in assignments if item.annotator}
    if not annotators:
        return []
    overlaps_by_pair = defaultdict(list)
    for frame_id in sorted(frame_ids):
        latest_numbers = {
            annotators[version.assignment_id]: version.number
            for version in list_active_versions(transaction, frame_id)
            if version.assignment_id in annotators
        }
        for pair in combinations(sorted(latest_numbers), 2):
            first, second = (transaction.read_mask(latest_numbers[name]) for name in pair)
            overlaps_by_pair[pair].append(_measure_overlap(frame_id, first, second))
    agreements = []
    for pair, overlaps in sorted(overlaps_by_pair.items()):
        intersection = sum(overlap.intersection for overlap in overlaps)
        union = sum(overlap.union for overlap in overlaps)
        worst = max(overlaps, key=lambda overlap: overlap.union - overlap.intersection)
        iou = 100 * intersection / union if union else 100.0
        agreements.append(Agreement(pair, len(overlaps), iou, worst.frame_id))
    return agreements


def _measure_overlap(frame_id: str, first: Array, second: Array) -> _Overlap:
    is_scored = (first != IGNORE) & (second != IGNORE)
    first_glass = (first == GLASS) & is_scored
    second_glass = (second == GLASS) & is_scored
    return _Overlap(
        frame_id,
        intersection=int(np.count_nonzero(first_glass & second_glass)),
        union=int(np.count_nonzero(first_glass | second_glass)),
    )
