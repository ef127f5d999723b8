"""Matching the items of two streams by timestamp."""

from collections import deque
from typing import Any, NamedTuple

from mjuglass.core import NANOSECONDS_PER_SECOND

# Just over half a period: two free-running streams always have a neighbor this close, and a missing
# frame is never replaced by the previous one.
_TOLERANCE_PERIODS = 0.6
_DEFAULT_MAX_PENDING_COUNT = 16


class _PendingItem(NamedTuple):
    time_ns: int
    item: Any


class StreamSynchronizer:
    """Matches each item with the closest pending item of the other stream, at most once.

    Args:
        fps: The rate of both streams.
        max_pending_count: The number of items that one stream may be ahead of the other.
        min_tolerance_ns: A lower bound for `tolerance_ns`.

    Attributes:
        tolerance_ns: The largest difference between the timestamps of a match.
        unmatched_counts: The number of discarded items of each stream. The caller may reset them.
    """

    def __init__(
        self,
        fps: float,
        max_pending_count: int = _DEFAULT_MAX_PENDING_COUNT,
        min_tolerance_ns: int = 0,
    ) -> None:
        tolerance_ns = round(_TOLERANCE_PERIODS * NANOSECONDS_PER_SECOND / fps)
        self.tolerance_ns = max(tolerance_ns, min_tolerance_ns)
        self.unmatched_counts = [0, 0]
        self._max_pending_count = max_pending_count
        self._queues: tuple[deque[_PendingItem], ...] = (deque(), deque())

    def add_item(self, stream_index: int, time_ns: int, item: Any) -> tuple[Any, Any] | None:
        """Add the next item of stream 0 or 1.

        Returns:
            The items of stream 0 and stream 1, if `item` completes a match.
        """
        self._discard_superseded_items(1 - stream_index, time_ns)
        pending = self._queues[stream_index]
        candidates = self._queues[1 - stream_index]
        if candidates and candidates[0].time_ns <= time_ns + self.tolerance_ns:
            match = candidates.popleft().item
            return (item, match) if stream_index == 0 else (match, item)
        pending.append(_PendingItem(time_ns, item))
        # Any remaining candidate is too late for this item, and so are all future ones.
        if candidates or len(pending) > self._max_pending_count:
            self._discard_oldest_item(stream_index)
        return None

    def _discard_superseded_items(self, stream_index: int, time_ns: int) -> None:
        """Discard items that are too old for `time_ns`, or further from it than their successor."""
        pending = self._queues[stream_index]
        while pending:
            age_ns = time_ns - pending[0].time_ns
            is_next_closer = len(pending) > 1 and abs(time_ns - pending[1].time_ns) < abs(age_ns)
            if age_ns <= self.tolerance_ns and not is_next_closer:
                return
            self._discard_oldest_item(stream_index)

    def _discard_oldest_item(self, stream_index: int) -> None:
        self._queues[stream_index].popleft()
        self.unmatched_counts[stream_index] += 1
