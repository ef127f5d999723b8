"""Selecting frames that cover all sequences and differ from each other."""

from collections.abc import Sequence

import numpy as np

from mjuglass.dataset import Snapshot
from mjuglass.splits.frame_features import FrameFeatures
from mjuglass.splits.nearest_neighbors import KdForest
from mjuglass.splits.sequences import group_dataset

_MAX_SAMPLED_COUNT = 2000
"""Bounds the quadratic cost. Any further frames are evenly spaced."""
_MAX_SQUARED_DISTANCE = 4.0  # Between unit vectors.


def select_diverse_frames(
    snapshot: Snapshot, candidate_indices: Sequence[int], covered_indices: Sequence[int], count: int
) -> list[int]:
    """Return `count` candidates by farthest-point sampling, starting with one per sequence.

    Args:
        snapshot: The dataset.
        candidate_indices: The frames to select from.
        covered_indices: Frames that were selected earlier, from which the new ones should differ.
        count: The number of frames to return, if there are as many candidates.
    """
    if not 0 < count < len(candidate_indices):
        return list(candidate_indices[: max(count, 0)])
    records = snapshot.records
    features = FrameFeatures(snapshot.read_thumbnails)
    sequences = (
        group for group in group_dataset(snapshot, features) if group[0].timestamp is not None
    )
    sequence_by_id = {
        record.id: number for number, group in enumerate(sequences) for record in group
    }
    sequence_numbers = np.array([sequence_by_id.get(record.id, -1) for record in records])
    candidate_numbers = sequence_numbers[list(candidate_indices)]
    is_uncovered = ~np.isin(candidate_numbers, [-1, *sequence_numbers[list(covered_indices)]])
    descriptors = features.descriptors[list(candidate_indices)]
    distances = np.full(len(descriptors), _MAX_SQUARED_DISTANCE)
    if covered_indices:
        forest = KdForest(features.descriptors[list(covered_indices)])
        distances = np.minimum(distances, forest.find_nearest(descriptors, 1)[1][:, 0])
    squared_norms = np.einsum("nd,nd->n", descriptors, descriptors)
    selected = []
    for _ in range(min(count, _MAX_SAMPLED_COUNT)):
        position = int(np.argmax(distances + 2 * _MAX_SQUARED_DISTANCE * is_uncovered))
        selected.append(position)
        products = descriptors @ descriptors[position]
        distances = np.minimum(distances, squared_norms + squared_norms[position] - 2 * products)
        distances[position] = -np.inf
        is_uncovered &= candidate_numbers != candidate_numbers[position]
    remaining = np.flatnonzero(np.isfinite(distances))
    selected += remaining[
        np.linspace(0, len(remaining) - 1, count - len(selected), dtype=int)
    ].tolist()
    return [candidate_indices[position] for position in selected]
