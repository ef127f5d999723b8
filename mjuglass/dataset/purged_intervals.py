"""The time intervals that purged frames came from, which no import may fill again."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any, NamedTuple

from mjuglass.core import TimeBound
from mjuglass.dataset.frame_filter import FrameFilter, get_frame_time
from mjuglass.dataset.records import FrameMetadata, FrameRecord
from mjuglass.dataset.storage.snapshot import Snapshot, read_all_records
from mjuglass.dataset.storage.transaction import Transaction

_PROPERTY_KEY = "purged intervals"
_MAX_MARGIN_SECONDS = 5.0


class _Interval(NamedTuple):
    start: float
    end: float


class PurgedIntervals:
    """Tests whether a frame lies in an interval that was purged from `snapshot`'s dataset.

    A purge by filter defines its own interval. Any other purged keyframe represents the part of its
    camera's stream that is nearer to it than to a frame that was kept.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._filters = list(map(_parse_filter, snapshot.read_property(_PROPERTY_KEY) or []))
        self._intervals: dict[tuple[str | None, str | None], list[_Interval]] = {}
        if not (purged_ids := snapshot.list_purged_ids()):
            return
        lifetimes = snapshot.read_frame_lifetimes()
        streams = defaultdict(list)
        for record in read_all_records(snapshot.path):
            if record.recording and record.timestamp is not None:
                streams[record.recording, record.camera].append(record)
        for stream, records in streams.items():
            keyframe_ids = {
                record.id
                for record in records
                if record.id in purged_ids and not self._matches_filter(record)
            }
            intervals: list[_Interval] = []
            for revision in {lifetimes[frame_id][1] for frame_id in keyframe_ids}:
                # Frames that were imported after a purge must not shrink its interval.
                existing = [record for record in records if lifetimes[record.id][0] <= revision]
                earlier_ids = {item for item in keyframe_ids if lifetimes[item][1] <= revision}
                intervals += _derive_intervals(existing, earlier_ids)
            self._intervals[stream] = _merge_intervals(intervals)

    def contains_frame(self, frame: FrameMetadata | FrameRecord) -> bool:
        """Return whether `frame` was captured during a purged interval."""
        if frame.timestamp is not None:
            intervals = self._intervals.get((frame.recording, frame.camera), [])
            index = bisect_right(intervals, frame.timestamp, key=lambda interval: interval.start)
            if index and frame.timestamp <= intervals[index - 1].end:
                return True
        return self._matches_filter(frame)

    def _matches_filter(self, frame: FrameMetadata | FrameRecord) -> bool:
        return any(frame_filter.matches_metadata(frame) for frame_filter in self._filters)


def store_purged_interval(
    transaction: Transaction, frame_filter: FrameFilter, records: Sequence[FrameRecord]
) -> None:
    """Store the interval that `frame_filter`, which selected the purged `records`, describes."""
    if frame_filter.ids or frame_filter.split or frame_filter.name:
        return  # These select single frames.
    if documents := list(map(asdict, _bound_filter(frame_filter, records))):
        existing = transaction.read_property(_PROPERTY_KEY) or []
        transaction.set_property(_PROPERTY_KEY, [*existing, *documents])


def _bound_filter(
    frame_filter: FrameFilter, records: Sequence[FrameRecord]
) -> Iterator[FrameFilter]:
    """Yield filters for the same frames that cannot match unrelated or future data."""
    now = TimeBound.from_unix_seconds(time.time())
    if frame_filter.after and frame_filter.before and frame_filter.before <= now:
        yield frame_filter
        return
    for recording in sorted({record.recording for record in records if record.recording}):
        # The clock of the capturing host may be ahead of this one.
        last_time = max(
            record.timestamp or 0 for record in records if record.recording == recording
        )
        end = max(now, TimeBound.from_unix_seconds(last_time))
        yield replace(
            frame_filter, recording=recording, before=min(frame_filter.before or end, end)
        )
    if not (frame_filter.after or frame_filter.before):
        return
    times_by_source = defaultdict(list)
    for record in records:
        if not record.recording and (timestamp := get_frame_time(record)) is not None:
            times_by_source[record.source].append(timestamp)
    for source, times in times_by_source.items():
        after = frame_filter.after or TimeBound.from_unix_seconds(min(times))
        before = frame_filter.before
        if before is None or before > now:
            before = TimeBound.from_unix_seconds(max(times))
        yield replace(frame_filter, source=source, after=after, before=before)


def _parse_filter(document: dict[str, Any]) -> FrameFilter:
    after, before = (document[key] and TimeBound(*document[key]) for key in ("after", "before"))
    return replace(FrameFilter(**document), after=after, before=before)


def _merge_intervals(intervals: list[_Interval]) -> list[_Interval]:
    """Return the union of `intervals` as disjoint intervals, in order."""
    merged: list[_Interval] = []
    for interval in sorted(intervals):
        if merged and interval.start <= merged[-1].end:
            merged[-1] = _Interval(merged[-1].start, max(merged[-1].end, interval.end))
        else:
            merged.append(interval)
    return merged


def _derive_intervals(records: list[FrameRecord], purged_ids: set[str]) -> Iterator[_Interval]:
    """Yield one interval for each run of consecutive purged frames of a stream, in order."""
    frames = sorted((record.timestamp or 0.0, record.id in purged_ids) for record in records)
    times = [-float("inf"), *(timestamp for timestamp, _ in frames), float("inf")]
    first = 1
    for is_purged, run in groupby(frames, key=lambda frame: frame[1]):
        last = first + len(list(run)) - 1
        if is_purged:
            margin_before = min((times[first] - times[first - 1]) / 2, _MAX_MARGIN_SECONDS)
            margin_after = min((times[last + 1] - times[last]) / 2, _MAX_MARGIN_SECONDS)
            yield _Interval(times[first] - margin_before, times[last] + margin_after)
        first = last + 1
