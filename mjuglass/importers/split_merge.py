"""Merging the splits that sources assign into a dataset's own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mjuglass.core import Diagnostics, format_count
from mjuglass.dataset import (
    SPLITS,
    WITHHELD,
    FrameState,
    Transaction,
    format_split_description,
    parse_split_description,
    read_all_records,
)
from mjuglass.importers.base import FrameSet, SourceFrame


class SplitMerger:
    """Gives frames the split of their source, unless they have one.

    Attributes:
        conflict_ids: The frames that keep a split other than their source's.
    """

    def __init__(self, transaction: Transaction, diagnostics: Diagnostics) -> None:
        self._transaction = transaction
        self._diagnostics = diagnostics
        self._assigned_frames: dict[str, tuple[str, frozenset[str]]] = {}
        self._first_conflict = ""
        self.conflict_ids: set[str] = set()

    def merge_split(self, source: SourceFrame, state: FrameState) -> None:
        """Apply the split of `source`. If one import gives two, the later in `SPLITS` is kept."""
        if source.split in (None, state.split):
            return
        if state.split and state.frame_id not in self._assigned_frames:
            if state.split == WITHHELD:  # It is neither trained on nor scored.
                return
            self.conflict_ids.add(state.frame_id)
            self._first_conflict = self._first_conflict or (
                f"{state.frame_id} stays in {state.split}, not {source.split}"
            )
            return
        if state.split:
            splits = [split for split in SPLITS if split in (state.split, source.split)]
            if len(splits) < 2:
                return
            self._diagnostics.add_warning(
                f"the same image is in {splits[0]} and {splits[1]}; it is kept in {splits[1]}.",
                source.location,
            )
            if source.split != splits[1]:
                return
        self._transaction.set_split(state.frame_id, source.split, source.group)
        self._assigned_frames[state.frame_id] = source.metadata.source, source.split_methods

    def finish_merge(self, frame_sets: Sequence[FrameSet]) -> None:
        """Report the conflicts, and update the description of the splits."""
        if self.conflict_ids:
            self._diagnostics.add_warning(
                f"The imported splits conflict with the existing ones for "
                f"{format_count(len(self.conflict_ids), 'frame')} (first: {self._first_conflict}). "
                "To use the imported splits, import into a new workspace.",
            )
        if not self._assigned_frames:
            return
        transaction = self._transaction
        records = read_all_records(transaction.directory)
        sources = {record.id: record.source for record in records}
        methods = defaultdict(frozenset, parse_split_description(transaction.split_kind, records))
        difficult_splits = [item.difficult for item in frame_sets if item.difficult.frames]
        if difficult_splits and not methods:
            frames = tuple(frame for difficult in difficult_splits for frame in difficult.frames)
            transaction.set_difficult_split(replace(difficult_splits[0], frames=frames))
        for frame_id, (source, source_methods) in self._assigned_frames.items():
            methods[sources.get(frame_id, source)] |= source_methods
        transaction.split_kind = format_split_description(methods)
