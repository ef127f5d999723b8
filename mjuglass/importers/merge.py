"""Merging source frames into a dataset: idempotent, resumable and in bounded memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from mjuglass.core import Diagnostics, DiagnosticsReport, format_count
from mjuglass.dataset import (
    FrameMasks,
    FrameState,
    MergeOutcome,
    NewPixels,
    PurgedIntervals,
    Snapshot,
    StoredPixels,
    Transaction,
    apply_merge_decision,
    compute_image_tags,
    decide_source_merge,
    store_orientation,
)
from mjuglass.importers.base import FrameSet, SourceFrame
from mjuglass.importers.encoding import EncodedFrame, iterate_batches
from mjuglass.importers.frame_updates import FrameUpdates
from mjuglass.importers.split_merge import SplitMerger


@dataclass(frozen=True)
class ImportResult:
    """The outcome of an import.

    Attributes:
        added_count: New frames.
        updated_count: Existing frames that got other pixels or another mask.
        existing_count: Existing frames that did not change.
        removed_count: Frames that were not added because they had been removed.
        split_conflict_count: Existing frames that keep a split other than their source's.
        unselected_count: Recorded frames that were not selected as keyframes.
        is_target_reached: Whether those were left out because of `target_count`.
        attribute_counts: How many of the new frames are "simulated", "without depth" and so on.
        diagnostics: The files that were skipped or could not be read.
    """

    added_count: int
    updated_count: int
    existing_count: int
    removed_count: int
    split_conflict_count: int
    unselected_count: int
    is_target_reached: bool
    attribute_counts: Mapping[str, int]
    diagnostics: DiagnosticsReport


class _Outcome(Enum):
    ADDED = auto()
    UPDATED = auto()
    EXISTING = auto()
    REMOVED = auto()


def merge_frame_sets(
    transaction: Transaction, frame_sets: Sequence[FrameSet], diagnostics: Diagnostics
) -> ImportResult:
    """Add the new frames of `frame_sets`, and update the existing ones."""
    merger = _FrameMerger(transaction, diagnostics)
    for batch in iterate_batches(transaction, frame_sets, diagnostics):
        merger.merge_batch(batch)
    merger.splits.finish_merge(frame_sets)
    _remove_invalid_frames(transaction, frame_sets, diagnostics)
    if not diagnostics.failures:
        for marker in filter(None, (frame_set.marker for frame_set in frame_sets)):
            transaction.add_marker(marker)
    transaction.pixels.discard_unused_shards()
    return ImportResult(
        added_count=merger.outcome_counts[_Outcome.ADDED],
        updated_count=merger.outcome_counts[_Outcome.UPDATED],
        existing_count=merger.outcome_counts[_Outcome.EXISTING],
        removed_count=merger.outcome_counts[_Outcome.REMOVED],
        split_conflict_count=len(merger.splits.conflict_ids),
        unselected_count=sum(frame_set.unselected_count for frame_set in frame_sets),
        is_target_reached=any(frame_set.is_target_reached for frame_set in frame_sets),
        attribute_counts=dict(merger.attribute_counts),
        diagnostics=diagnostics.build_report(),
    )


def _remove_invalid_frames(
    transaction: Transaction, frame_sets: Sequence[FrameSet], diagnostics: Diagnostics
) -> None:
    frame_ids = {frame_id for frame_set in frame_sets for frame_id in frame_set.invalid_ids}
    states = filter(None, map(transaction.find_state, sorted(frame_ids)))
    active_ids = [state.frame_id for state in states if not state.is_removed]
    for frame_id in active_ids:
        transaction.set_removed(frame_id, True)
    if active_ids:
        diagnostics.add_warning(
            f"Removed {format_count(len(active_ids), 'frame')} of an earlier import (first: "
            f"{active_ids[0]}), because color and depth came from different cameras."
        )


class _FrameMerger:
    def __init__(self, transaction: Transaction, diagnostics: Diagnostics) -> None:
        self._transaction = transaction
        self._diagnostics = diagnostics
        self._updates = FrameUpdates(transaction, diagnostics)
        self._purged_intervals = PurgedIntervals(Snapshot(transaction.directory))
        self.splits = SplitMerger(transaction, diagnostics)
        self.outcome_counts: Counter[_Outcome] = Counter()
        self.attribute_counts: Counter[str] = Counter()

    @cached_property
    def _removed_rgb_digests(self) -> set[str]:
        return self._transaction.list_removed_rgb_digests()

    def merge_batch(self, batch: list[EncodedFrame]) -> None:
        batch = list(map(self._identify_frame, batch))
        new_pixels = {
            frame.input_digest: frame.pixels
            for frame in batch
            if frame.pixels and self._needs_pixels(frame.source, frame.pixels)
        }
        if new_pixels:
            self._transaction.pixels.add_pixels(list(new_pixels.values()))
        for frame in batch:
            self._diagnostics.used_file_count += frame.source.file_count
            self.outcome_counts[self._merge_frame(frame)] += 1
        self._transaction.flush_changes()

    def _identify_frame(self, frame: EncodedFrame) -> EncodedFrame:
        """Give an edited color file the id of its frame, instead of one from its new pixels."""
        pixels = frame.pixels
        if pixels is None or frame.source.id or self._transaction.find_state(pixels.frame_id):
            return frame
        frame_id = self._updates.find_edited_frame(frame.source, pixels.images)
        return frame._replace(pixels=pixels._replace(frame_id=frame_id)) if frame_id else frame

    def _is_excluded(self, source: SourceFrame, rgb_digest: str) -> bool:
        """Return whether a new frame was removed under another name, or its interval purged."""
        is_removed = rgb_digest in self._removed_rgb_digests
        return is_removed or self._purged_intervals.contains_frame(source.metadata)

    def _needs_pixels(self, source: SourceFrame, pixels: NewPixels) -> bool:
        images = pixels.images
        state = self._transaction.find_state(pixels.frame_id)
        if state is None:
            return not self._is_excluded(source, images.rgb_digest)
        current = self._transaction.pixels.get_pixels(state.pixels_number)
        has_new_depth = images.depth_digest not in (None, current.depth_digest)
        if images.rgb_digest != current.rgb_digest:
            is_edited = (
                source.id is None or self._updates.find_changes(state.frame_id, source).color
            )
            return not state.is_removed and is_edited
        may_replace = source.replaces_depth or source.file_digests or current.depth_digest is None
        return not state.is_removed and has_new_depth and bool(may_replace)

    def _merge_frame(self, frame: EncodedFrame) -> _Outcome:
        source, transaction = frame.source, self._transaction
        stored = transaction.pixels.find_pixels(frame.input_digest)
        pixels = frame.pixels or stored
        if pixels and (state := transaction.find_state(pixels.frame_id)):
            transaction.add_location(state.frame_id, source.location)
            if state.is_removed:
                return _Outcome.REMOVED
            outcome = self._update_frame(frame, state, stored)
        elif stored is None or self._is_excluded(source, stored.rgb_digest):
            return _Outcome.REMOVED
        else:
            pixels, state = stored, FrameState(stored.frame_id, stored.number)
            transaction.add_frame(state.frame_id, source.metadata, stored.number)
            transaction.add_location(state.frame_id, source.location)
            self._merge_mask(frame, state, is_correction=False)
            self._updates.record_files(state.frame_id, source)
            self._count_attributes(frame, stored)
            outcome = _Outcome.ADDED
        self.splits.merge_split(source, state)
        if frame.orientation:
            store_orientation(transaction, state.frame_id, frame.orientation, pixels.source_size)
        return outcome

    def _update_frame(
        self, frame: EncodedFrame, state: FrameState, stored: StoredPixels | None
    ) -> _Outcome:
        source = frame.source
        changes = self._updates.find_changes(state.frame_id, source)
        has_new_pixels = self._updates.update_pixels(source, stored, state)
        has_new_mask = self._merge_mask(frame, state, source.replaces_mask or changes.mask)
        return _Outcome.UPDATED if has_new_pixels or has_new_mask else _Outcome.EXISTING

    def _merge_mask(self, frame: EncodedFrame, state: FrameState, is_correction: bool) -> bool:
        """Apply the merge policy, and return whether the frame's mask changed."""
        if frame.mask is None:
            return False
        source, transaction = frame.source, self._transaction
        history = transaction.list_mask_versions(state.frame_id) if state.mask_number else []
        current = next(
            (version for version in history if version.number == state.mask_number), None
        )
        masks = FrameMasks(current, history, rejects_model_masks=state.split == "test")
        decision = decide_source_merge(frame.mask, source.mask_origin, masks, is_correction)
        apply_merge_decision(transaction, state.frame_id, frame.mask, decision)
        if decision.warning:
            location = f"{source.location}: frame {state.frame_id}"
            self._diagnostics.warnings.append(replace(decision.warning, location=location))
        return decision.outcome is MergeOutcome.SET

    def _count_attributes(self, frame: EncodedFrame, stored: StoredPixels) -> None:
        metadata = frame.source.metadata
        tags = []
        if frame.pixels and metadata.recording:
            tags = compute_image_tags(frame.pixels.images.statistics)
        # These names are keys of JSON output.
        attributes = {
            "simulated": metadata.simulated,
            "without depth": stored.depth_digest is None,
            "without a mask": frame.mask is None,
            **{f"with {tag}": True for tag in tags},
            "resized": stored.source_size != self._transaction.size,
            "in a given split": frame.source.split is not None,
        }
        self.attribute_counts.update(name for name, applies in attributes.items() if applies)
