"""Starting, monitoring and restarting one camera's process, and counting its frames."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial

from mjuglass.capture import drop_causes
from mjuglass.capture.child_process import ChildProcess
from mjuglass.capture.clock import NANOSECONDS_PER_MILLISECOND
from mjuglass.capture.messages import EncodedFrame, FrameSample
from mjuglass.capture.sources.base import CameraInfo
from mjuglass.capture.status import CameraState
from mjuglass.capture.worker import CameraJob
from mjuglass.core import NANOSECONDS_PER_SECOND, CameraError, MjuglassError

_RATE_WINDOW_NS = 2 * NANOSECONDS_PER_SECOND
_MIN_RATE_FRAME_COUNT = 2
_MIN_RETRY_DELAY_SECONDS = 0.25
_MAX_BACKOFF_EXPONENT = 4  # A delay of 4 s.
_MESSAGE_TIMEOUT_SECONDS = {
    CameraState.LOADING: 300.0,  # Includes compilation on a slow computer.
    CameraState.OPENING: 60.0,
    CameraState.RECORDING: 4.0,
}


class SupervisedCamera:
    """A camera of the rig, across all of the processes that run it.

    Args:
        job: The job of each process.
        on_message: Called from a background thread with this camera and each message.

    Attributes:
        job: The job of each process.
        name: The camera's name in the rig.
        process: The current process, or None while the camera is down.
        state: The state of that process.
        error: Why that process failed, if it reported an error or was killed.
        info: The description from the last time that the camera was opened.
        last_message_time: The `time.monotonic()` of the last message or change of state.
        is_blocked_on_disk: Whether a frame is waiting for the writer, which suspends the timeout.
        failure_count: The number of processes that have exited since the last frame.
        stream_epoch: The number of times that streaming has been started.
        frame_count: The number of frames written.
        drop_counts: The number of dropped frames, by cause.
        next_sequence: The sequence number of the next frame.
        last_frame_time_ns: The log time of the latest frame, if there is one.
        valid_depth_fraction: The fraction of the latest frame's pixels with valid depth.
        skew_ms: The arrival time of the latest depth minus that of its color.
        sample: The latest sample from the current process.
    """

    def __init__(
        self, job: CameraJob, on_message: Callable[["SupervisedCamera", object], None]
    ) -> None:
        self.job = job
        self.name = job.name
        self.process: ChildProcess | None = None
        self.state = CameraState.DOWN
        self.error: MjuglassError | None = None
        self.info: CameraInfo | None = None
        self.last_message_time = time.monotonic()
        self.is_blocked_on_disk = False
        self.failure_count = 0
        self.stream_epoch = 0
        self.frame_count = 0
        self.drop_counts: Counter[str] = Counter()
        self.next_sequence = 0
        self.last_frame_time_ns: int | None = None
        self.valid_depth_fraction = 0.0
        self.skew_ms = 0.0
        self.sample: FrameSample | None = None
        self._on_message = on_message
        self._retry_time = 0.0
        self._recent_times_ns: deque[int] = deque()

    @property
    def restart_count(self) -> int:
        """The number of times that streaming has been started after the first."""
        return max(self.stream_epoch - 1, 0)

    @property
    def fps(self) -> float:
        """The recent rate of written frames, or 0 if there are too few."""
        times_ns = self._recent_times_ns
        if len(times_ns) < _MIN_RATE_FRAME_COUNT:
            return 0.0
        return (len(times_ns) - 1) * NANOSECONDS_PER_SECOND / (times_ns[-1] - times_ns[0])

    def set_state(self, state: CameraState) -> None:
        """Change the state, and reset the timeout."""
        self.state = state
        self.last_message_time = time.monotonic()

    def send_request(self, request: object, next_state: CameraState) -> None:
        """Send `request` to the current process, and change to `next_state`."""
        assert self.process
        self.process.send_message(request)
        self.set_state(next_state)

    def check_process(self) -> None:
        """Start a process if a retry is due, or kill the current one if it has timed out."""
        now = time.monotonic()
        if self.state is CameraState.DOWN and now >= self._retry_time:
            self._start_process()
        elif self.is_blocked_on_disk:
            self.last_message_time = now
        elif now - self.last_message_time > _MESSAGE_TIMEOUT_SECONDS.get(self.state, math.inf):
            # Recordings store this text as the cause of a disconnection.
            self.kill_process(CameraError(f"it timed out while {self.state.value}."))

    def kill_process(self, error: MjuglassError) -> None:
        """Kill the current process because of `error`. An earlier error takes precedence."""
        assert self.process
        self.error = self.error or error
        self.process.kill()

    def handle_exit(self) -> None:
        """Release the process that has exited, and schedule a retry with exponential backoff."""
        assert self.process
        self.process.close_connection()
        backoff_factor = 2 ** min(self.failure_count, _MAX_BACKOFF_EXPONENT)
        self._retry_time = time.monotonic() + _MIN_RETRY_DELAY_SECONDS * backoff_factor
        self.failure_count += 1
        self.process = None
        self.sample = None
        self._recent_times_ns.clear()
        self.set_state(CameraState.DOWN)

    def update_statistics(self, frame: EncodedFrame, is_accepted: bool) -> None:
        """Count `frame` as written if the writer accepted it, and otherwise as dropped."""
        self.failure_count = 0
        self.next_sequence = frame.sequence + 1
        self.last_frame_time_ns = frame.time_ns
        self.valid_depth_fraction = frame.valid_depth_fraction
        self.skew_ms = frame.skew_ns / NANOSECONDS_PER_MILLISECOND
        self.sample = frame.sample or self.sample
        if not is_accepted:
            self.drop_counts[drop_causes.SLOW_DISK] += 1
            return
        self.frame_count += 1
        times_ns = self._recent_times_ns
        times_ns.append(frame.time_ns)
        window_start_ns = frame.time_ns - _RATE_WINDOW_NS
        while times_ns[0] < window_start_ns and len(times_ns) > _MIN_RATE_FRAME_COUNT:
            times_ns.popleft()

    def _start_process(self) -> None:
        environment = self.job.settings.source.get_environment()
        self.process = ChildProcess(self.job, environment, partial(self._on_message, self))
        self.error = None
        self.set_state(CameraState.LOADING)
