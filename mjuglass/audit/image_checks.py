"""Checks for leaks, duplicates and blur."""

from collections.abc import Iterator, Sequence

from mjuglass.audit.context import AuditContext
from mjuglass.audit.findings import Finding
from mjuglass.core import Array, NextStep
from mjuglass.dataset import RANDOM_METHOD, WITHHELD, FrameRecord
from mjuglass.splits import (
    MIN_SIMILARITY,
    FrameFeatures,
    LeakFinder,
    NearDuplicate,
    Relation,
    compare_frames,
    find_duplicates,
    group_dataset,
)

_MIN_SHARPNESS = 0.35
_MIN_EDGE_FRACTION = 0.02  # Sharpness is meaningless in an image without edges.


def check_duplicates(context: AuditContext) -> Iterator[Finding]:
    """Yield a "leak" for each duplicate across splits, and a "duplicate" for each other one."""
    records = context.records
    features = FrameFeatures(context.snapshot.read_thumbnails)
    groups = group_dataset(context.snapshot, features)
    # A random split keeps its near-duplicates, but they are still reported.
    methods = {
        name: item for name, item in context.split_methods.items() if RANDOM_METHOD not in item
    }
    leaks = LeakFinder(records, features, methods, groups).find_leaks()
    for leak in leaks:
        yield _make_finding("leak", leak, records)
    leaked_indices = {leak.frame_index for leak in leaks}
    indices = [
        index
        for index, record in enumerate(records)
        if record.split != WITHHELD and index not in leaked_indices
    ]
    duplicates = find_duplicates(records, features, indices, indices)
    for duplicate in _select_redundant(duplicates, records, features.thumbnails):
        yield _make_finding("duplicate", duplicate, records)


def _make_finding(kind: str, duplicate: NearDuplicate, records: Sequence[FrameRecord]) -> Finding:
    record, original = records[duplicate.frame_index], records[duplicate.original_index]
    relation = "shows the mirrored view of" if duplicate.is_mirrored else duplicate.relation.value
    evidence = (
        f"In {record.split or 'no split'}, it {relation} {original.id}, which is in "
        f"{original.split or 'no split'}"
    )
    if duplicate.relation is Relation.SAME_VIEW:
        evidence += f" (similarity {duplicate.similarity:.2f})"
    details = {"original": original.id, "similarity": round(duplicate.similarity, 3)}
    is_sequence = duplicate.relation is Relation.SEQUENCE
    next_step = NextStep.RESET_SPLITS if is_sequence else NextStep.REMOVE_FRAME
    return Finding(kind, (record.id,), duplicate.similarity, f"{evidence}.", next_step, details)


def _select_redundant(
    duplicates: list[NearDuplicate], records: Sequence[FrameRecord], thumbnails: Array
) -> Iterator[NearDuplicate]:
    """Yield duplicates of frames that are kept, so that removing all loses no view and no mask."""

    def get_removal_order(index: int) -> tuple[bool, int]:
        return not records[index].is_labeled, index

    ordered = []
    for duplicate in duplicates:
        kept, redundant = sorted(
            (duplicate.frame_index, duplicate.original_index), key=get_removal_order
        )
        ordered.append(duplicate._replace(frame_index=redundant, original_index=kept))
    ordered.sort(key=lambda duplicate: get_removal_order(duplicate.frame_index))
    selected: dict[int, NearDuplicate] = {}
    for duplicate in ordered:
        if previous := selected.get(duplicate.original_index):
            is_mirrored = duplicate.is_mirrored != previous.is_mirrored
            duplicate = compare_frames(
                thumbnails, duplicate.frame_index, previous.original_index, is_mirrored
            )
        if duplicate.frame_index not in selected and duplicate.similarity >= MIN_SIMILARITY:
            selected[duplicate.frame_index] = duplicate
            yield duplicate


def check_blur(context: AuditContext) -> Iterator[Finding]:
    """Yield a finding for each frame whose edges are blurred."""
    for record, statistics in zip(context.records, context.statistics, strict=True):
        if statistics.sharpness < _MIN_SHARPNESS and statistics.edge_fraction > _MIN_EDGE_FRACTION:
            evidence = f"Its sharpness is {statistics.sharpness:.2f}; sharp frames have 0.5 to 1."
            yield Finding(
                "blur", (record.id,), -statistics.sharpness, evidence, NextStep.INSPECT_FRAME
            )
