"""Finding frames that duplicate, or belong with, a frame of another split."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate

from mjuglass.dataset import (
    AUTOMATIC_METHODS,
    RANDOM_METHOD,
    SPLITS,
    FrameRecord,
    SplitMethods,
)
from mjuglass.splits.frame_features import FrameFeatures, NearDuplicate, Relation
from mjuglass.splits.sequences import (
    MIN_GUARD_SECONDS,
    Group,
    find_augmented_copies,
    get_position,
)

_LOW_AND_HIGH_PRIORITY_SPLITS = (("val", "test"), ("train", "test"), ("train", "val"))
_GUARD_TOLERANCE_SECONDS = 1e-3


def find_duplicates(
    records: Sequence[FrameRecord],
    features: FrameFeatures | None,
    query_indices: Sequence[int],
    reference_indices: Sequence[int],
) -> list[NearDuplicate]:
    """Return exact duplicates and, given `features`, the results of `find_near_duplicates`.

    Exact duplicates are found by digest, because blank images have no detail to compare.
    """
    index_by_digest = {records[index].rgb_digest: index for index in reversed(reference_indices)}
    duplicates = []
    unmatched_indices = []
    for index in query_indices:
        original_index = index_by_digest.get(records[index].rgb_digest, index)
        if original_index == index:
            unmatched_indices.append(index)
        else:
            duplicates.append(NearDuplicate(index, original_index, 1.0))
    if features is None or not unmatched_indices or not reference_indices:
        return duplicates
    from mjuglass.splits.near_duplicates import find_near_duplicates

    return duplicates + find_near_duplicates(features, unmatched_indices, reference_indices)


class LeakFinder:
    """The one definition of a leak, for building splits, scoring and auditing.

    Two frames that were both assigned at random leak only if they are identical.

    Args:
        records: The frames, with the splits and groups to check.
        features: Their features.
        methods: How each source was split.
        groups: The sequences of `records`. One that was split automatically must not span splits.
    """

    def __init__(
        self,
        records: Sequence[FrameRecord],
        features: FrameFeatures,
        methods: SplitMethods,
        groups: Sequence[Group] = (),
    ) -> None:
        self._records = records
        self._features = features
        self._random_sources = {name for name in methods if methods[name] == {RANDOM_METHOD}}
        self._copies = find_augmented_copies(records)
        sources = {name for name in methods if methods[name].issubset(AUTOMATIC_METHODS)}
        index_by_id = {record.id: index for index, record in enumerate(records)}
        self._sequences = []
        for group in groups:
            positions = {
                index_by_id[record.id]: get_position(record)
                for record in group
                if record.source in sources and record.timestamp is not None
            }
            if len({records[index].split for index in positions}) > 1:
                self._sequences.append(positions)

    def find_leaks(self, new_ids: Collection[str] = ()) -> list[NearDuplicate]:
        """Return the frames to withhold so that no related pair spans two splits.

        The frame in the higher-priority split (test, then val, then train) is kept, unless only
        that frame is in `new_ids`, because runs may already have trained on the other.
        """
        records = self._records
        indices_by_split = {
            split: [index for index, record in enumerate(records) if record.split == split]
            for split in SPLITS
        }
        leaks: dict[int, NearDuplicate] = {}

        def add_leaks(query_indices: list[int], reference_indices: list[int]) -> None:
            query_indices = [index for index in query_indices if index not in leaks]
            reference_indices = [index for index in reference_indices if index not in leaks]
            for match in self.find_matches(query_indices, reference_indices):
                leaks[match.frame_index] = match

        for low_split, high_split in _LOW_AND_HIGH_PRIORITY_SPLITS:
            low_indices, high_indices = indices_by_split[low_split], indices_by_split[high_split]
            add_leaks(
                [index for index in high_indices if records[index].id in new_ids],
                [index for index in low_indices if records[index].id not in new_ids],
            )
            add_leaks(low_indices, high_indices)
        return list(leaks.values())

    def find_matches(
        self, query_indices: Sequence[int], reference_indices: Sequence[int]
    ) -> list[NearDuplicate]:
        """Return one related reference frame for each query frame that has any."""
        records = self._records
        random_queries, other_queries = self._partition_indices_by_method(query_indices)
        random_references, other_references = self._partition_indices_by_method(reference_indices)
        matches = find_duplicates(records, None, random_queries, random_references)
        for queries, references in (
            (random_queries, other_references),
            (other_queries, reference_indices),
        ):
            query_set, reference_set = set(queries), set(references)
            matches += find_duplicates(records, self._features, queries, references)
            matches += self._match_copies(query_set, reference_set)
            for positions in self._sequences:
                matches += self._match_sequence(positions, query_set, reference_set)
        first_matches: dict[int, NearDuplicate] = {}
        for match in matches:
            first_matches.setdefault(match.frame_index, match)
        return list(first_matches.values())

    def _partition_indices_by_method(self, indices: Sequence[int]) -> tuple[list[int], list[int]]:
        partitions: dict[bool, list[int]] = {True: [], False: []}
        for index in indices:
            record = self._records[index]
            partitions[bool(record.split) and record.source in self._random_sources].append(index)
        return partitions[True], partitions[False]

    def _match_copies(self, queries: set[int], references: set[int]) -> list[NearDuplicate]:
        matches = []
        for indices in self._copies:
            original_index = next((index for index in indices if index in references), None)
            if original_index is not None:
                matches += [
                    NearDuplicate(index, original_index, 1.0, relation=Relation.AUGMENTED_COPY)
                    for index in indices
                    if index in queries
                ]
        return matches

    def _match_sequence(
        self, positions: Mapping[int, float], queries: set[int], references: set[int]
    ) -> list[NearDuplicate]:
        """Match the queries that lie within a block of references, or its guard interval."""
        indices_by_block = defaultdict(list)
        for index in positions:
            if index in references:
                indices_by_block[self._records[index].group or index].append(index)
        margin = MIN_GUARD_SECONDS - _GUARD_TOLERANCE_SECONDS
        blocks = sorted(
            (positions[indices[0]] - margin, positions[indices[-1]] + margin, indices[0])
            for indices in indices_by_block.values()
        )
        farthest_ends = list(accumulate(((end, index) for _, end, index in blocks), max))
        matches = []
        for index, position in positions.items():
            count = bisect_right(blocks, position, key=lambda block: block[0])
            if index in queries and count and position < farthest_ends[count - 1][0]:
                original_index = farthest_ends[count - 1][1]
                matches.append(
                    NearDuplicate(index, original_index, 0.0, relation=Relation.SEQUENCE)
                )
        return matches
