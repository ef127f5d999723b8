"""Deciding whether a source file that is imported again updates its frame."""

from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mjuglass.core import Array, Diagnostics, NextStep, compute_digest
from mjuglass.dataset import EncodedImages, FrameState, Snapshot, StoredPixels, Transaction
from mjuglass.importers.base import SourceFrame

_MIN_EDITED_IMAGE_CORRELATION = 0.8
_RESCALING_TOLERANCE = 0.02


class FileChanges(NamedTuple):
    """Which of a frame's files differ from the last import from the same location."""

    color: bool = False
    depth: bool = False
    mask: bool = False


class _Decision(Enum):
    KEEP = auto()
    REPLACE = auto()
    DEFER = auto()
    """Keep the pixels and report why. The files still count as changed in the next import."""


class FrameUpdates:
    """Remembers the files of each frame, so that a changed file updates it, and a stale one never.

    A frame's property holds the digests of its files by location, and any explicit depth unit.
    """

    def __init__(self, transaction: Transaction, diagnostics: Diagnostics) -> None:
        self._transaction = transaction
        self._diagnostics = diagnostics

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self._transaction.directory)

    @cached_property
    def _ids_by_image(self) -> dict[tuple[str, str], str]:
        return {(record.name, record.rgb_digest): record.id for record in self._snapshot.records}

    @cached_property
    def _ids_by_location(self) -> dict[str, list[str]]:
        ids_by_location: dict[str, list[str]] = {}
        for frame_id, locations in self._snapshot.read_locations().items():
            for location in locations:
                ids_by_location.setdefault(location, []).append(frame_id)
        return ids_by_location

    def find_edited_frame(self, source: SourceFrame, images: EncodedImages) -> str | None:
        """Return the frame that was first imported from an earlier version of this color file.

        A camera reuses file names, so an unrelated image at the same path is another frame.
        """
        if frame_id := self._ids_by_image.get((source.metadata.name, images.rgb_digest)):
            return frame_id
        frame_ids = self._ids_by_location.get(source.location, [])
        for frame_id in reversed(frame_ids):
            number = self._transaction.get_state(frame_id).pixels_number
            old_thumbnail = self._transaction.pixels.read_thumbnail(number)
            if old_thumbnail and _is_same_image(old_thumbnail, images.thumbnail):
                return frame_id
        if not frame_ids:
            return None
        frame_id = frame_ids[-1]
        if self._transaction.is_purged(frame_id):
            # Nothing is left to compare with, and the file may still show what was purged.
            reason = (
                f"is the path of the purged frame {frame_id}, so it is not imported. If it is "
                "another image, rename it."
            )
            self._diagnostics.add_warning(reason, source.location)
            return frame_id
        reason = f"now holds another image, which is a new frame. Frame {frame_id} is unchanged."
        self._diagnostics.add_warning(reason, source.location)
        return None

    def find_changes(self, frame_id: str, source: SourceFrame) -> FileChanges:
        """Compare the files of `source` with those that were last imported from its location."""
        old_digests = self._read_entry(frame_id)["files"].get(compute_digest(source.location))
        if not old_digests or not source.file_digests:
            return FileChanges()
        pairs = zip(old_digests, source.file_digests, strict=True)
        return FileChanges(*(bool(old and new and old != new) for old, new in pairs))

    def update_pixels(
        self, source: SourceFrame, new: StoredPixels | None, state: FrameState
    ) -> bool:
        """Give an existing frame the pixels `new` if they are newer, and return whether it did."""
        decision = self._decide_update(source, new, state) if new else _Decision.KEEP
        if new and decision is _Decision.REPLACE:
            self._transaction.set_pixels(state.frame_id, new.number)
        self.record_files(state.frame_id, source, is_deferred=decision is _Decision.DEFER)
        return decision is _Decision.REPLACE

    def record_files(self, frame_id: str, source: SourceFrame, is_deferred: bool = False) -> None:
        """Remember the files of `source`, or with `is_deferred`, only its mask file."""
        if not source.file_digests:
            return
        entry = self._read_entry(frame_id)
        location_key = compute_digest(source.location)
        new_digests = ("", "", source.file_digests[2]) if is_deferred else source.file_digests
        pairs = zip(entry["files"].get(location_key, new_digests), new_digests, strict=True)
        files = entry["files"] | {location_key: [new or old for old, new in pairs]}
        new_entry = entry | {"files": files}
        if source.replaces_depth and source.depth_unit_mm:
            new_entry["unit"] = source.depth_unit_mm
        if new_entry != entry:
            self._transaction.set_property(_format_key(frame_id), new_entry)

    def _decide_update(
        self, source: SourceFrame, new: StoredPixels, state: FrameState
    ) -> _Decision:
        frame_id = state.frame_id
        current = self._transaction.pixels.get_pixels(state.pixels_number)
        changes = self.find_changes(frame_id, source)
        has_new_color = new.rgb_digest != current.rgb_digest
        if not has_new_color and new.depth_digest in (None, current.depth_digest):
            return _Decision.KEEP
        if has_new_color and not changes.color:
            past_digests = {
                item.rgb_digest for item in self._transaction.list_past_pixels(frame_id)
            }
            if source.id or new.rgb_digest in past_digests:
                return _Decision.KEEP
        if new.depth_digest is None and current.depth_digest is not None:
            reason = f"has changed, but has no depth beside it, so frame {frame_id} is unchanged."
            return self._defer_update(source, reason)
        if source.replaces_depth or current.depth_digest in (None, new.depth_digest):
            return _Decision.REPLACE
        if not (has_new_color or changes.depth):
            return self._decide_unrecorded_depth(source, new, state)
        return self._check_depth_unit(source, frame_id)

    def _decide_unrecorded_depth(
        self, source: SourceFrame, new: StoredPixels, state: FrameState
    ) -> _Decision:
        """Decide on other depth from a location whose file is not known to have changed."""
        frame_id, pixels = state.frame_id, self._transaction.pixels
        past_digests = {item.depth_digest for item in self._transaction.list_past_pixels(frame_id)}
        if new.depth_digest in past_digests or not source.file_digests:
            return _Decision.KEEP
        if source.id:
            reason = f"has other depth than frame {frame_id}, and may be older, so it is not used."
            return self._defer_update(source, reason)
        file_digests = {digests[1] for digests in self._read_entry(frame_id)["files"].values()}
        if source.file_digests[1] in file_digests:
            return _Decision.KEEP
        # Without a record, the same file may have been imported with another unit.
        if not any(file_digests) and _is_rescaled(
            pixels.read_depth(state.pixels_number), pixels.read_depth(new.number)
        ):
            reason = f"differs from frame {frame_id} only in the depth unit, so it is not used."
            return self._defer_update(source, reason, NextStep.REIMPORT_DEPTH)
        return self._check_depth_unit(source, frame_id)

    def _check_depth_unit(self, source: SourceFrame, frame_id: str) -> _Decision:
        unit_mm = self._read_entry(frame_id).get("unit")
        if unit_mm is None or source.depth_unit_mm in (None, unit_mm):
            return _Decision.REPLACE
        reason = f"has changed, but frame {frame_id} has the explicit depth unit {unit_mm:g} mm."
        return self._defer_update(source, reason, NextStep.REIMPORT_DEPTH)

    def _defer_update(
        self, source: SourceFrame, reason: str, next_step: NextStep | None = None
    ) -> _Decision:
        self._diagnostics.add_warning(reason, source.location, next_step)
        return _Decision.DEFER

    def _read_entry(self, frame_id: str) -> dict[str, Any]:
        return self._transaction.read_property(_format_key(frame_id)) or {"files": {}}


def _format_key(frame_id: str) -> str:
    return f"files of {frame_id}"


def _is_same_image(first_thumbnail: bytes, second_thumbnail: bytes) -> bool:
    first, second = (np.frombuffer(data, np.uint8) for data in (first_thumbnail, second_thumbnail))
    if not first.std() or not second.std():
        return first_thumbnail == second_thumbnail
    return bool(np.corrcoef(first, second)[0, 1] >= _MIN_EDITED_IMAGE_CORRELATION)


def _is_rescaled(first_depth: Array, second_depth: Array) -> bool:
    factor = first_depth.mean() / max(second_depth.mean(), 1e-9)
    return np.allclose(first_depth, factor * second_depth, _RESCALING_TOLERANCE, max(factor, 1))
