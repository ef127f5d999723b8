"""Log time: the wall time at the start of a recording plus the monotonic time since then."""

import time
from typing import NamedTuple

from mjuglass.core import NANOSECONDS_PER_SECOND

NANOSECONDS_PER_MILLISECOND = 1_000_000
NANOSECONDS_PER_MICROSECOND = 1_000

_MIN_JUMP_NS = 50 * NANOSECONDS_PER_MILLISECOND
# For this long after a jump, queued frames may still have timestamps from before it.
_JUMP_GRACE_PERIOD_NS = NANOSECONDS_PER_SECOND
_MIN_FRAME_AGE_NS = -5 * NANOSECONDS_PER_MILLISECOND
_MAX_FRAME_AGE_NS = 60 * NANOSECONDS_PER_SECOND
_OFFSET_SAMPLE_COUNT = 3


class Clock(NamedTuple):
    """The source of log time. It agrees between processes, as the system's monotonic clock does.

    Attributes:
        start_ns: The wall time at the start, which is the first log time.
        monotonic_start_ns: The monotonic time at the start.
    """

    start_ns: int
    monotonic_start_ns: int

    @classmethod
    def from_current_time(cls, backdating_seconds: float = 0) -> "Clock":
        """Return a clock that starts now, with log times `backdating_seconds` in the past."""
        backdating_ns = round(backdating_seconds * NANOSECONDS_PER_SECOND)
        return cls(time.time_ns() - backdating_ns, time.monotonic_ns())

    def get_time_ns(self) -> int:
        """Return the current log time."""
        return self.start_ns + time.monotonic_ns() - self.monotonic_start_ns

    def get_seconds_since(self, time_ns: int) -> float:
        """Return the time that has elapsed since the log time `time_ns`."""
        return (self.get_time_ns() - time_ns) / NANOSECONDS_PER_SECOND

    def wait_until(self, time_ns: int, timeout_seconds: float) -> bool:
        """Sleep until the log time `time_ns`. Return False if the timeout expires first."""
        remaining_seconds = -self.get_seconds_since(time_ns)
        time.sleep(max(min(remaining_seconds, timeout_seconds), 0))
        return remaining_seconds <= timeout_seconds


class WallTimeConverter:
    """Converts a driver's wall-clock arrival times to log time, across jumps of the wall clock."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._offset_ns = self._measure_offset_ns()
        self._offset_before_jump_ns = self._offset_ns
        self._jump_time_ns = 0

    def to_log_time(self, wall_time_ns: int) -> int:
        """Return the log time of a recent arrival, or the current one if that is implausible."""
        now_ns = self._clock.get_time_ns()
        offset_ns = self._measure_offset_ns()
        if abs(offset_ns - self._offset_ns) > _MIN_JUMP_NS:
            self._offset_before_jump_ns = self._offset_ns
            self._jump_time_ns = now_ns
        self._offset_ns = offset_ns

        ages_ns = [now_ns - (wall_time_ns - offset_ns)]
        if now_ns - self._jump_time_ns < _JUMP_GRACE_PERIOD_NS:
            ages_ns.append(now_ns - (wall_time_ns - self._offset_before_jump_ns))
        plausible_ages_ns = [
            age_ns for age_ns in ages_ns if _MIN_FRAME_AGE_NS <= age_ns < _MAX_FRAME_AGE_NS
        ]
        return now_ns - min(plausible_ages_ns, default=0)

    def _measure_offset_ns(self) -> int:
        """Return wall time minus log time. Preemption between the two reads can only lower it."""
        return max(time.time_ns() - self._clock.get_time_ns() for _ in range(_OFFSET_SAMPLE_COUNT))
