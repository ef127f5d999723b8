"""Selecting frames by their metadata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from mjuglass.core import InvalidInputError, NextStep, NotFoundError, TimeBound
from mjuglass.dataset.query import FrameLookup
from mjuglass.dataset.records import FrameMetadata, FrameRecord
from mjuglass.formats import parse_stem


@dataclass(frozen=True)
class FrameFilter:
    """Conditions that a frame must all meet.

    Attributes:
        ids: Ids or names.
        name: A glob pattern for the frame's name.
        camera: The camera's name.
        source: The source's name.
        recording: A recording's id or directory.
        split: The split's name.
        after: The earliest time, inclusive.
        before: The latest time, inclusive.
    """

    ids: Sequence[str] = ()
    name: str | None = None
    camera: str | None = None
    source: str | None = None
    recording: str | None = None
    split: str | None = None
    after: TimeBound | None = None
    before: TimeBound | None = None

    def select_frames(self, lookup: FrameLookup) -> list[FrameRecord]:
        """Return the matching records of `lookup`.

        Raises:
            InvalidInputError: If the filter has no condition, so that it would match every frame.
            NotFoundError: If no record matches.
        """
        if not self.ids and self == FrameFilter(self.ids):
            raise InvalidInputError("No frames were specified.", None, NextStep.GIVE_FRAME_FILTER)
        candidates = lookup.find_frames(self.ids) if self.ids else lookup.records
        selected = [
            record
            for record in candidates
            if self.split in (None, record.split) and self.matches_metadata(record)
        ]
        if not selected:
            raise NotFoundError("No frame matches the filter.")
        return selected

    def matches_metadata(self, frame: FrameMetadata | FrameRecord) -> bool:
        """Return whether `frame` meets all conditions other than `ids` and `split`."""
        return (
            self.camera in (None, frame.camera)
            and self.source in (None, frame.source)
            and (self.name is None or fnmatchcase(frame.name, self.name))
            and (self.recording is None or _is_from_recording(frame, self.recording))
            and self._is_in_interval(frame)
        )

    def _is_in_interval(self, frame: FrameMetadata | FrameRecord) -> bool:
        if self.after is None and self.before is None:
            return True
        if (timestamp := get_frame_time(frame)) is None:
            return False
        stem = parse_stem(frame.name)
        is_wall_clock = stem.is_wall_clock and stem.timestamp == timestamp
        start = self.after.get_seconds(is_wall_clock) if self.after else -math.inf
        end = self.before.get_seconds(is_wall_clock) if self.before else math.inf
        return start <= timestamp <= end


def get_frame_time(frame: FrameMetadata | FrameRecord) -> float | None:
    """Return a frame's stored time in Unix seconds, or else the time in its name."""
    return parse_stem(frame.name).timestamp if frame.timestamp is None else frame.timestamp


def _is_from_recording(frame: FrameMetadata | FrameRecord, recording: str) -> bool:
    # The name of a recording's directory ends with its id.
    return bool(frame.recording and recording.rstrip("/\\").endswith(frame.recording))
