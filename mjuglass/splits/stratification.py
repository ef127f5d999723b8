"""Assigning groups of frames so that each split gets its fraction of frames, glass and cameras."""

import numpy as np

from mjuglass.core import Array

_FRAME_COUNT_WEIGHT = 6.0
"""The weight of a split's size, relative to each of its other totals."""
_MAX_GROUPS_TO_SWAP = 400
_MAX_SWAP_COUNT = 200


def stratify_groups(group_totals: Array, split_totals: Array, fractions: Array) -> Array:
    """Return the split index of each group, minimizing the squared error of the splits' totals.

    Args:
        group_totals: Groups × attributes, largest group first. The first attribute counts frames.
        split_totals: Splits × attributes, for the frames that are already assigned.
        fractions: Each split's target fraction of every total.
    """
    scale = 1 / np.maximum(group_totals.sum(axis=0) + split_totals.sum(axis=0), 1e-9)
    scale[0] *= _FRAME_COUNT_WEIGHT
    group_totals = group_totals * scale
    split_totals = split_totals * scale
    excess = split_totals - fractions[:, None] * (
        group_totals.sum(axis=0) + split_totals.sum(axis=0)
    )
    is_empty = split_totals[:, 0] <= 0
    split_indices = np.empty(len(group_totals), int)
    for index, totals in enumerate(group_totals):
        costs = (2 * excess @ totals + totals @ totals) / fractions
        if len(group_totals) - index <= np.count_nonzero(is_empty):
            costs[~is_empty] = np.inf  # The last groups go to the splits that have none.
        split_index = split_indices[index] = costs.argmin()
        excess[split_index] += totals
        is_empty[split_index] = False
    # The greedy pass is accurate for many small groups, but not for a few large ones.
    if 1 < len(group_totals) <= _MAX_GROUPS_TO_SWAP:
        _swap_groups(group_totals, split_indices, excess, fractions)
    return split_indices


def _swap_groups(
    group_totals: Array, split_indices: Array, excess: Array, fractions: Array
) -> None:
    """Repeatedly swap the two groups that lower the cost most, in place."""
    differences = group_totals[None] - group_totals[:, None]
    squared_norms = (differences**2).sum(axis=2)
    for _ in range(_MAX_SWAP_COUNT):
        projections = np.einsum("abd,ad->ab", differences, excess[split_indices])
        one_sided = (2 * projections + squared_norms) / fractions[split_indices, None]
        cost_changes = np.where(split_indices[:, None] == split_indices, 0, one_sided + one_sided.T)
        first, second = np.unravel_index(cost_changes.argmin(), cost_changes.shape)
        if cost_changes[first, second] > -1e-9:
            return
        excess[split_indices[first]] += differences[first, second]
        excess[split_indices[second]] -= differences[first, second]
        split_indices[[first, second]] = split_indices[[second, first]]
