"""Computing the splits that a dataset should have, without changing it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mjuglass.core import (
    ConflictError,
    InvalidInputError,
    NextStep,
    check_integer,
    format_count,
    format_suggestion,
    locate_errors,
    logger,
)
from mjuglass.dataset import (
    AUTOMATIC_METHODS,
    BLOCK_METHOD,
    FRAME_METHOD,
    IMPORTED_METHOD,
    LISTED_METHOD_PREFIX,
    RANDOM_METHOD,
    SPLITS,
    TIMED_SEQUENCE_METHOD,
    UNTIMED_SEQUENCE_METHOD,
    WITHHELD,
    FrameRecord,
    Snapshot,
    SplitMethods,
    create_frame_lookup,
    format_split_description,
    get_frame_time,
    list_model_mask_ids,
    parse_split_description,
    read_id_list,
    require_frames,
)
from mjuglass.splits.explicit import (
    assign_random_splits,
    assign_splits_from_lists,
    assign_unlisted_frames,
)
from mjuglass.splits.frame_features import FrameFeatures, NearDuplicate, Relation
from mjuglass.splits.leak_check_state import LeakCheckState, read_leak_check_state
from mjuglass.splits.leakage import LeakFinder
from mjuglass.splits.planning import SplitPlan, extend_group, plan_splits
from mjuglass.splits.sequences import Group, group_dataset, group_frames

_MIN_SEQUENCE_LENGTH = 3
"""Two similar neighbors stay together too, but occur by chance among photos."""


@dataclass(frozen=True)
class SplitOptions:
    """How to assign splits.

    Attributes:
        reset: Discard the existing splits, even imported ones.
        random: Assign frame by frame, as the paper probably did.
        id_lists: A text file of frame ids or names for each split that the user defines.
        difficult_count: Require at least this many labeled test frames.
    """

    reset: bool = False
    random: bool = False
    id_lists: Mapping[str, Path] = field(default_factory=dict)
    difficult_count: int | None = None

    def __post_init__(self) -> None:
        check_integer("difficult_count", self.difficult_count)
        if unknown_splits := self.id_lists.keys() - set(SPLITS):
            name = min(unknown_splits)
            raise InvalidInputError(
                f"There is no split '{name}'. {format_suggestion(name, SPLITS)}"
            )
        if self.random and self.id_lists:
            raise InvalidInputError("Pass random or lists of ids, not both.")


@dataclass(frozen=True)
class WithheldDuplicate:
    """A frame that was moved out of `split` because it belongs with a frame of another split."""

    id: str
    split: str
    similarity: float
    original_id: str
    original_split: str
    relation: Relation = Relation.SAME_VIEW


class SplitProposal(NamedTuple):
    """The splits that a dataset should have.

    Attributes:
        records: Its records, with their new splits and groups.
        description: How the splits were made.
        withheld_duplicates: The frames that are newly withheld because they leak.
        leak_state: Whether leaks were kept, because a split would be empty without them.
    """

    records: list[FrameRecord]
    description: str | None
    withheld_duplicates: tuple[WithheldDuplicate, ...] = ()
    leak_state: LeakCheckState = LeakCheckState.LEAK_FREE


def propose_splits(snapshot: Snapshot, options: SplitOptions) -> SplitProposal:
    """Assign the frames without a split, and check for leaks unless that was done for these frames.

    Raises:
        ConflictError: If `options` contradict the existing splits.
        InvalidInputError: If the frames are too few to split.
    """
    require_frames(snapshot)
    records = snapshot.records
    is_complete = all(record.split and record.group for record in records) and (
        {record.split for record in records}.issuperset(SPLITS)
    )
    is_requested = options.reset or options.random or options.id_lists
    is_leak_free = read_leak_check_state(snapshot) is LeakCheckState.LEAK_FREE
    if is_complete and is_leak_free and not is_requested:
        return SplitProposal(records, snapshot.split_kind)
    removed_records = Snapshot(snapshot.path, removed=True).records
    methods = parse_split_description(snapshot.split_kind, records + removed_records)
    if options.reset:
        records = [record._replace(split=None, group=None) for record in records]
        removed_records, methods = [], {}
    splits, explicit_methods = _assign_explicit_splits(snapshot, records, methods, options)
    records_to_plan = [
        record._replace(split=splits[record.id]) if record.id in splits else record
        for record in records
    ]
    splits = _inherit_removed_splits(records_to_plan, removed_records)
    splits |= {record.id: record.split for record in records_to_plan if record.split}
    methods |= explicit_methods
    features = FrameFeatures(snapshot.read_thumbnails)
    is_random = all(methods.get(record.source) == {RANDOM_METHOD} for record in records)
    groups = group_frames(records) if is_random else group_dataset(snapshot, features)
    groups = _prepare_groups(groups, records, splits, list_model_mask_ids(snapshot))
    with locate_errors(snapshot.path):
        plan = plan_splits(groups)
    methods |= _describe_plan(records_to_plan, groups, plan, methods)
    checked_ids = set() if options.reset else snapshot.list_ids_after_last_split()
    new_ids = {record.id for record in records if record.id not in checked_ids}
    records = [
        record._replace(split=plan[record.id].split, group=plan[record.id].group)
        for record in records
    ]
    leaks = LeakFinder(records, features, methods, groups).find_leaks(new_ids)
    return _withhold_leaks(SplitProposal(records, format_split_description(methods)), leaks)


def _prepare_groups(
    groups: Sequence[Group],
    records: list[FrameRecord],
    splits: dict[str, str],
    model_mask_ids: set[str],
) -> list[Group]:
    """Give the frames their known splits. A model's mask is no label, since test cannot use it."""
    stored_groups = {record.id: record.group for record in records}

    def prepare_frame(record: FrameRecord) -> FrameRecord:
        if record.id in model_mask_ids:
            record = record._replace(mask_digest=None, glass_pixels=0)
        return record._replace(split=splits.get(record.id), group=stored_groups[record.id])

    return [list(map(prepare_frame, group)) for group in groups]


def _assign_explicit_splits(
    snapshot: Snapshot, records: list[FrameRecord], methods: SplitMethods, options: SplitOptions
) -> tuple[dict[str, str], SplitMethods]:
    """Return the splits that lists or the random protocol give, and the methods that change.

    Raises:
        ConflictError: If a random split is requested, and another kind exists.
    """
    existing_methods = frozenset[str]().union(*methods.values())
    if options.random and existing_methods - {RANDOM_METHOD}:
        reason = f"is already split ({snapshot.split_kind})."
        raise ConflictError(reason, snapshot.path, NextStep.RESET_SPLITS)
    if options.id_lists:
        lookup = create_frame_lookup(snapshot)
        ids_by_split = {
            split: read_id_list(path, lookup) for split, path in options.id_lists.items()
        }
        names = frozenset([LISTED_METHOD_PREFIX + " and ".join(sorted(ids_by_split))])
        splits = assign_splits_from_lists(records, ids_by_split)
        return splits, {record.source: names for record in records}
    # A source keeps its method. A new one takes the method that all others have.
    default_method = RANDOM_METHOD if options.random else _find_explicit_method(existing_methods)
    method_by_source = {source: _find_explicit_method(names) for source, names in methods.items()}
    records_by_method = defaultdict(list)
    for record in records:
        if method := method_by_source.get(record.source, default_method):
            records_by_method[method].append(record)
    splits = {}
    new_methods = {}
    for method, members in records_by_method.items():
        if method == RANDOM_METHOD:
            splits |= assign_random_splits(members)
        else:
            listed_splits = method.removeprefix(LISTED_METHOD_PREFIX).split()
            splits |= assign_unlisted_frames(members, listed_splits)
        for source in {record.source for record in members}:
            new_methods[source] = methods.get(source, frozenset([method]))
    return splits, new_methods


def _find_explicit_method(methods: frozenset[str]) -> str | None:
    """Return the method by which later frames are assigned, if it is random or from lists."""
    if methods == {RANDOM_METHOD}:
        return RANDOM_METHOD
    method, *other_methods = methods - {IMPORTED_METHOD} or [""]
    return method if method.startswith(LISTED_METHOD_PREFIX) and not other_methods else None


def _inherit_removed_splits(
    records: list[FrameRecord], removed_records: list[FrameRecord]
) -> dict[str, str]:
    """Keep new frames with the removed ones of their sequence, which runs may have trained on."""
    anchors = {record.id: record for record in removed_records if record.split}
    splits: dict[str, str] = {}
    for group in group_frames([*records, *anchors.values()]) if anchors else []:
        if any(record.id in anchors for record in group):
            splits |= {key: assignment.split for key, assignment in extend_group(group).items()}
    return splits


def _describe_plan(
    records: list[FrameRecord], groups: Sequence[Group], plan: SplitPlan, methods: SplitMethods
) -> SplitMethods:
    """Return the methods of the sources whose frames `plan` assigns. Holding out val adds none."""
    imported_sources = {source for source, names in methods.items() if IMPORTED_METHOD in names}

    def is_moved_to_test(record: FrameRecord) -> bool:
        return plan[record.id].split == "test" and record.split != "test"

    changed_records = {
        record.id: record
        for record in records
        if not record.split or (record.source in imported_sources and is_moved_to_test(record))
    }
    new_methods: dict[str, set[str]] = {}
    for group in groups:
        changed = [changed_records[item.id] for item in group if item.id in changed_records]
        if not changed:
            continue
        if len({plan[record.id].split for record in changed} - {WITHHELD}) > 1:
            method = BLOCK_METHOD
        elif group[0].timestamp is not None and get_frame_time(changed[0]) is not None:
            method = TIMED_SEQUENCE_METHOD
        elif len({record.timestamp for record in group}) >= _MIN_SEQUENCE_LENGTH:
            method = UNTIMED_SEQUENCE_METHOD
        else:
            method = FRAME_METHOD
        for record in changed:
            new_methods.setdefault(record.source, set(methods.get(record.source, ()))).add(method)
    return {
        source: frozenset(names.difference(AUTOMATIC_METHODS))
        | {max(names.intersection(AUTOMATIC_METHODS), key=AUTOMATIC_METHODS.index)}
        for source, names in new_methods.items()
    }


def _withhold_leaks(proposal: SplitProposal, leaks: Sequence[NearDuplicate]) -> SplitProposal:
    """Withhold the leaking frames, unless a split would lose all frames, or all labeled ones."""
    records = list(proposal.records)

    def get_stratum(record: FrameRecord) -> tuple[str | None, bool]:
        return record.split, record.is_labeled

    remaining_counts = Counter(map(get_stratum, records))
    remaining_counts.subtract(get_stratum(records[leak.frame_index]) for leak in leaks)
    duplicates = []
    for leak in leaks:
        record, original = proposal.records[leak.frame_index], proposal.records[leak.original_index]
        if remaining_counts[record.split, True] or remaining_counts[get_stratum(record)]:
            records[leak.frame_index] = record._replace(split=WITHHELD)
            duplicates.append(
                WithheldDuplicate(
                    record.id,
                    record.split or "",
                    round(leak.similarity, 3),
                    original.id,
                    original.split or "",
                    leak.relation,
                )
            )
    if kept_count := len(leaks) - len(duplicates):
        logger.warning(
            "Kept %s of frames in another split, because their own split would be empty without "
            "them. A test split with any cannot be scored; add frames of other scenes.",
            format_count(kept_count, "near-duplicate"),
        )
    state = LeakCheckState.LEAKS_KEPT if kept_count else LeakCheckState.LEAK_FREE
    return SplitProposal(records, proposal.description, tuple(duplicates), state)
