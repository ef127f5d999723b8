"""Near-duplicates: frames of the same view, even if mirrored, recompressed or exposed differently.

A k-d forest over low-frequency descriptors proposes a few candidates per frame, so the search is
O(n log n). A candidate is accepted if the fine detail of the two thumbnails correlates once they
are aligned.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from mjuglass.core import Array, map_in_threads, track_progress
from mjuglass.splits.frame_features import (
    MIRROR_SIGNS,
    FrameFeatures,
    NearDuplicate,
    split_into_blocks,
)
from mjuglass.splits.nearest_neighbors import KdForest
from mjuglass.splits.similarity import (
    MAX_DUPLICATE_SHIFT_FRACTION,
    correlate_pairs,
    measure_similarity,
)

MIN_SIMILARITY = 0.8
_CANDIDATE_COUNT = 3
# Each stage of the search rejects candidates below a correlation, at a growing cost.
_MIN_DESCRIPTOR_CORRELATION = 0.55
_MIN_HALF_SIZE_CORRELATION = 0.45


def find_near_duplicates(
    features: FrameFeatures, query_indices: Sequence[int], reference_indices: Sequence[int]
) -> list[NearDuplicate]:
    """Return, for each query frame that has one, a near-duplicate among the reference frames.

    Args:
        features: The features of all frames.
        query_indices: The frames to look up.
        reference_indices: The frames to search. A frame never matches itself.
    """
    if not len(query_indices) or not len(reference_indices):
        return []
    thumbnails, all_details = features.thumbnails, features.half_size_details
    references = np.asarray(reference_indices)
    forest = KdForest(features.descriptors[references])

    def search_block(indices: Sequence[int]) -> list[NearDuplicate]:
        queries, details = features.descriptors[list(indices)], all_details[list(indices)]
        results = [
            forest.find_nearest(queries * signs, _CANDIDATE_COUNT + 1)
            for signs in (1, MIRROR_SIGNS)
        ]
        neighbors, distances = (np.hstack(parts) for parts in zip(*results, strict=True))
        is_mirrored = np.repeat([False, True], neighbors.shape[1] // 2)
        is_other_frame = references[neighbors] != np.reshape(indices, (-1, 1))
        is_close = 1 - distances / 2 >= _MIN_DESCRIPTOR_CORRELATION
        rows, columns = np.nonzero(is_other_frame & is_close)
        correlations = correlate_pairs(
            np.concatenate([details, details[..., ::-1]]),
            rows + len(indices) * is_mirrored[columns],
            all_details,
            references[neighbors[rows, columns]],
            MAX_DUPLICATE_SHIFT_FRACTION,
        )
        is_candidate = correlations >= _MIN_HALF_SIZE_CORRELATION
        candidates = zip(rows[is_candidate], columns[is_candidate], strict=True)
        duplicates: dict[int, NearDuplicate] = {}
        for row, column in sorted(candidates, key=lambda cell: (cell[0], distances[cell])):
            if row not in duplicates:
                original_index = reference_indices[neighbors[row, column]]
                match = compare_frames(
                    thumbnails, indices[row], original_index, bool(is_mirrored[column])
                )
                if match.similarity >= MIN_SIMILARITY:
                    duplicates[row] = match
        return list(duplicates.values())

    blocks = split_into_blocks(query_indices)
    results = track_progress(map_in_threads(search_block, blocks), "Comparing views", len(blocks))
    return list(chain.from_iterable(results))


def compare_frames(
    thumbnails: Array, index: int, original_index: int, is_mirrored: bool
) -> NearDuplicate:
    """Measure the similarity of two frames, which may be below `MIN_SIMILARITY`."""
    thumbnail = thumbnails[index][:, ::-1] if is_mirrored else thumbnails[index]
    similarity = measure_similarity(thumbnail, thumbnails[original_index])
    return NearDuplicate(index, original_index, similarity, is_mirrored)
