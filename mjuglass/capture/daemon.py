"""The capture daemon: one event loop that starts, monitors and restarts the cameras' processes."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mjuglass.capture import systemd
from mjuglass.capture.child_process import JobFailed, ProcessExited
from mjuglass.capture.clock import Clock
from mjuglass.capture.messages import (
    CameraOpened,
    EncodedFrame,
    Heartbeat,
    OpenCamera,
    StartStreaming,
    StreamingFinished,
    WorkerLoaded,
)
from mjuglass.capture.recorder import Recorder
from mjuglass.capture.status import CameraState, CameraStatus, CaptureStatus, SwapResult
from mjuglass.capture.supervisor import SupervisedCamera
from mjuglass.capture.swap_detector import SWAP_FIX, SwapDetector
from mjuglass.capture.worker import CameraJob, CaptureSettings
from mjuglass.core import (
    NANOSECONDS_PER_SECOND,
    CameraError,
    Message,
    MjuglassError,
    ResourceError,
    locate_errors,
    logger,
)
from mjuglass.geometry import Rig
from mjuglass.recording import ChunkSink, EventType, get_usable_bytes

_POLL_INTERVAL_SECONDS = 0.05
_STATUS_INTERVAL_SECONDS = 0.5
_EXIT_TIMEOUT_SECONDS = 3.0
_DISK_TIMEOUT_SECONDS = 20.0
_MAX_START_ATTEMPTS = 2
# A camera that cannot reconnect is reported again at this failure, and then retried silently.
_REPORTED_FAILURE_COUNT = 2
_MAX_CONSECUTIVE_SWAPS = 3
_MAX_SAMPLE_AGE_NS = NANOSECONDS_PER_SECOND // 2
# Recordings store this as the cause of a disconnection.
_SWAP_REASON = "its color stream belongs to another camera; those frames will not be imported."


class _ReceivedMessage(NamedTuple):
    """A message of a camera's process. `is_accepted` is whether the sink enqueued a frame."""

    camera: SupervisedCamera
    message: object
    is_accepted: bool


class Daemon:
    """Records once from all cameras of a rig, each in its own process.

    Args:
        destination: The directory in which to create the recording's directory, or a sink to use
            instead of files.
        rig: The cameras.
        settings: The source, rate and duration.
        is_self_test: Whether to run the swap check on any source for the whole duration, without
            restarting swapped cameras.
        stop_event: Ends the recording when it is set, like `request_stop`.

    Attributes:
        cameras: The cameras in the order of the rig.
        swap_detectors: The detector of each running camera that is checked, by name.
    """

    def __init__(
        self,
        destination: Path | ChunkSink,
        rig: Rig,
        settings: CaptureSettings,
        *,
        is_self_test: bool = False,
        stop_event: threading.Event | None = None,
    ) -> None:
        self.cameras = [
            SupervisedCamera(CameraJob(settings, name, number, mount), self._receive_message)
            for number, (name, mount) in enumerate(rig.cameras.items(), 1)
        ]
        self.swap_detectors: dict[str, SwapDetector] = {}
        self._destination = destination
        self._settings = settings
        self._is_self_test = is_self_test
        self._stop_event = stop_event or threading.Event()
        self._is_stop_requested = False
        self._messages: queue.SimpleQueue[_ReceivedMessage] = queue.SimpleQueue()
        self._consecutive_swap_count = 0
        self._recorder: Recorder | None = None

    @property
    def clock(self) -> Clock:
        """The recording's clock. It exists once all cameras have started."""
        assert self._recorder
        return self._recorder.clock

    def run(self, on_status: Callable[[CaptureStatus], None] | None = None) -> CaptureStatus | None:
        """Record until the source or the duration ends, or a stop is requested.

        Args:
            on_status: Called twice per second, once all cameras have started.

        Returns:
            The final status, or None if stopped before all cameras had started.

        Raises:
            CameraError: If a camera cannot start, streams are swapped repeatedly, or no frame was
                recorded.
            InvalidInputError: If a file of a stored sequence is invalid.
            ResourceError: If the disk is nearly full or cannot be written.
        """
        if isinstance(self._destination, Path):
            if get_usable_bytes(self._destination) <= 0:
                raise ResourceError("the disk is nearly full. Free some space.", self._destination)
            self._destination.mkdir(parents=True, exist_ok=True)
        try:
            self._run_event_loop(on_status)
        finally:
            self._shut_down()
        if self._recorder is None:
            return None
        sink = self._recorder.sink
        if sink.stop_reason:
            raise ResourceError(
                f"stopped because {sink.stop_reason}. The recorded frames can be imported.",
                sink.directory,
            )
        status = self._build_status()
        if not sink.file_count and not self._should_stop():
            camera_lines = " ".join(camera.format_line() for camera in status.cameras)
            raise CameraError(f"No frame was recorded. {camera_lines}")
        return status

    def request_stop(self) -> None:
        """Make `run` finish the recording and return. Safe in any thread or signal handler."""
        self._is_stop_requested = True

    def _should_stop(self) -> bool:
        return self._is_stop_requested or self._stop_event.is_set()

    def _get_cameras_in_states(self, *states: CameraState) -> list[SupervisedCamera]:
        return [camera for camera in self.cameras if camera.state in states]

    def _receive_message(self, camera: SupervisedCamera, message: object) -> None:
        """Queue `message` for the event loop, from the thread that reads `camera`'s pipe.

        A frame's data goes straight to the sink, so that it never waits for the event loop.
        """
        camera.last_message_time = time.monotonic()
        is_accepted = False
        if isinstance(message, EncodedFrame) and self._recorder:
            block = not self._settings.source.is_live
            camera.is_blocked_on_disk = block
            is_accepted = self._recorder.sink.try_enqueue(message.chunk, block)
            camera.is_blocked_on_disk = False
            message = message._replace(chunk=message.chunk._replace(data=bytearray()))
        self._messages.put(_ReceivedMessage(camera, message, is_accepted))

    def _run_event_loop(self, on_status: Callable[[CaptureStatus], None] | None) -> None:
        next_status_time = 0.0
        while not self._is_finished():
            with suppress(queue.Empty):
                self._handle_message(*self._messages.get(timeout=_POLL_INTERVAL_SECONDS))
            if not self._messages.empty():
                continue
            for camera in self.cameras:
                camera.check_process()
            self._open_next_camera()
            self._start_open_cameras()
            if self._recorder and time.monotonic() >= next_status_time:
                next_status_time = time.monotonic() + _STATUS_INTERVAL_SECONDS
                self._recorder.flush()
                disk_idle_seconds = time.monotonic() - self._recorder.sink.last_progress_time
                if disk_idle_seconds < _DISK_TIMEOUT_SECONDS:
                    systemd.send_notification("WATCHDOG=1")
                if on_status:
                    on_status(self._build_status())

    def _is_finished(self) -> bool:
        if self._should_stop():
            return True
        if all(camera.state is CameraState.FINISHED for camera in self.cameras):
            return True
        if self._recorder is None:
            return False
        if self._recorder.sink.stop_reason:
            return True
        # A running camera stops itself after `duration_seconds`, even if it lags. One that is down
        # must not keep the capture alive.
        duration_seconds = self._settings.duration_seconds
        if not duration_seconds or not self._settings.source.is_live:
            return False
        has_expired = self.clock.get_seconds_since(self.clock.start_ns) > duration_seconds
        return has_expired and not self._get_cameras_in_states(CameraState.RECORDING)

    def _open_next_camera(self) -> None:
        """Open one camera at a time, because finding a serial opens each free device in turn."""
        waiting_cameras = self._get_cameras_in_states(CameraState.WAITING)
        if not waiting_cameras or self._get_cameras_in_states(CameraState.OPENING):
            return
        busy_ports = [
            camera.info.port
            for camera in self._get_cameras_in_states(CameraState.OPEN, CameraState.RECORDING)
            if camera.info and camera.info.port
        ]
        waiting_cameras[0].send_request(OpenCamera(busy_ports), CameraState.OPENING)

    def _start_open_cameras(self) -> None:
        """Start the recording once all cameras are open, and later each camera that reopens."""
        open_cameras = self._get_cameras_in_states(CameraState.OPEN)
        if self._recorder is None:
            if len(open_cameras) < len(self.cameras):
                return
            self._recorder = Recorder(self._destination, self.cameras, self._settings)
            systemd.send_notification("READY=1")
        for camera in open_cameras:
            start_time_ns = self._get_start_time_ns(camera)
            camera.stream_epoch += 1
            request = StartStreaming(
                recording_id=self._recorder.recording_id,
                clock=self.clock,
                start_time_ns=start_time_ns,
                first_sequence=camera.next_sequence,
                stream_epoch=camera.stream_epoch,
            )
            camera.send_request(request, CameraState.RECORDING)
            if self._settings.source.is_hardware or self._is_self_test:
                self.swap_detectors[camera.name] = SwapDetector(camera.name, self.swap_detectors)

    def _get_start_time_ns(self, camera: SupervisedCamera) -> int:
        if camera.stream_epoch == 0:
            return self.clock.start_ns
        if self._settings.source.is_live:
            return self.clock.get_time_ns()
        return (camera.last_frame_time_ns or 0) + 1

    def _handle_message(self, camera: SupervisedCamera, message: object, is_accepted: bool) -> None:
        match message:
            case WorkerLoaded():
                camera.set_state(CameraState.WAITING)
            case CameraOpened(info):
                camera.info = info
                camera.set_state(CameraState.OPEN)
            case EncodedFrame():
                self._handle_frame(camera, message, is_accepted)
            case Heartbeat(drop_counts):
                camera.drop_counts.update(drop_counts)
            case StreamingFinished():
                camera.set_state(CameraState.FINISHED)
            case JobFailed(error) if self._settings.source.is_live:
                camera.kill_process(error)
            case JobFailed(error):  # A retry would read the same invalid file.
                with locate_errors(camera.name):
                    raise error
            case ProcessExited(reason) if camera.state is not CameraState.FINISHED:
                self._handle_exit(camera, camera.error or CameraError(reason))

    def _handle_frame(
        self, camera: SupervisedCamera, frame: EncodedFrame, is_accepted: bool
    ) -> None:
        assert self._recorder
        if camera.failure_count and camera.restart_count:
            gap_start_ns = camera.last_frame_time_ns or self.clock.start_ns
            self._recorder.add_event(
                EventType.RECONNECTED, camera, gap_start=gap_start_ns, gap_end=frame.time_ns
            )
            gap_seconds = (frame.time_ns - gap_start_ns) / NANOSECONDS_PER_SECOND
            logger.warning("%s reconnected after a gap of %.1f s.", camera.name, gap_seconds)
        camera.update_statistics(frame, is_accepted)
        if is_accepted:
            self._recorder.match_across_cameras(camera, frame)
        if frame.sample and camera.name in self.swap_detectors and camera.error is None:
            self._check_swap(camera, frame.time_ns)

    def _handle_exit(self, camera: SupervisedCamera, error: MjuglassError) -> None:
        was_recording = camera.state is CameraState.RECORDING
        camera.handle_exit()
        self.swap_detectors.pop(camera.name, None)
        location = f"{camera.name} ({camera.job.mount.serial})"
        if self._recorder is None and camera.failure_count >= _MAX_START_ATTEMPTS:
            with locate_errors(location):
                raise error
        cause = str(replace(error.message, next_step=None))
        if self._recorder and was_recording:
            self._recorder.add_event(
                EventType.DISCONNECTED, camera, cause=cause, last_frame=camera.last_frame_time_ns
            )
        if was_recording or camera.failure_count == _REPORTED_FAILURE_COUNT:
            logger.warning(Message(f"{cause} Retrying.", location, error.next_step))

    def _check_swap(self, camera: SupervisedCamera, time_ns: int) -> None:
        assert self._recorder
        detector = self.swap_detectors[camera.name]
        if detector.evaluate_streams() is SwapResult.VERIFIED and not self._is_self_test:
            return
        # The check compares with the color of every running camera, so all need a recent sample.
        running_cameras = self._get_cameras_in_states(CameraState.RECORDING)
        samples = {
            other.name: other.sample
            for other in running_cameras
            if other.sample and time_ns - other.sample.time_ns < _MAX_SAMPLE_AGE_NS
        }
        if len(samples) < len(running_cameras):
            return
        detector.add_samples(samples)
        result = detector.evaluate_streams()
        if result is SwapResult.VERIFIED:
            scores = detector.compute_scores()
            self._recorder.add_event(EventType.STREAMS_VERIFIED, camera, scores=scores)
            results = {other.evaluate_streams() for other in self.swap_detectors.values()}
            if results == {SwapResult.VERIFIED}:
                self._consecutive_swap_count = 0
        elif result is SwapResult.SWAPPED and not self._is_self_test:
            swapped_names = (camera.name, detector.find_best_match())
            self._restart_swapped_cameras(
                [other for other in running_cameras if other.name in swapped_names]
            )

    def _restart_swapped_cameras(self, cameras: list[SupervisedCamera]) -> None:
        assert self._recorder
        for camera in cameras:
            self._recorder.add_event(EventType.STREAMS_SWAPPED, camera)
            camera.kill_process(CameraError(_SWAP_REASON))
        self._recorder.flush()
        self._consecutive_swap_count += 1
        if self._consecutive_swap_count >= _MAX_CONSECUTIVE_SWAPS:
            names = " and ".join(camera.name for camera in cameras)
            raise CameraError(
                f"{names} swapped their color streams {_MAX_CONSECUTIVE_SWAPS} consecutive times. "
                f"{SWAP_FIX}"
            )

    def _shut_down(self) -> None:
        """Stop all processes, count their last frames, and finish the recording."""
        systemd.send_notification("STOPPING=1")
        processes = [(camera.process, camera.state) for camera in self.cameras if camera.process]
        for process, _ in processes:
            process.close_connection()
        for process, state in processes:
            process.shut_down(0 if state is CameraState.LOADING else _EXIT_TIMEOUT_SECONDS)
        while not self._messages.empty():
            camera, message, is_accepted = self._messages.get()
            if isinstance(message, EncodedFrame):
                self._handle_frame(camera, message._replace(sample=None), is_accepted)
            elif isinstance(message, Heartbeat):
                camera.drop_counts.update(message.drop_counts)
        if self._recorder:
            for camera in self.cameras:
                self._recorder.add_event(
                    EventType.STOPPED, camera, pairs=camera.frame_count, drops=camera.drop_counts
                )
            self._recorder.close()

    def _build_status(self) -> CaptureStatus:
        assert self._recorder
        sink = self._recorder.sink
        elapsed_seconds = self.clock.get_seconds_since(self.clock.start_ns)
        bytes_written = sink.bytes_written
        remaining_disk_seconds = None
        if bytes_written:
            remaining_disk_seconds = max(sink.usable_bytes, 0) * elapsed_seconds / bytes_written
        return CaptureStatus(
            directory=sink.directory,
            simulated=self._recorder.simulated,
            elapsed_seconds=elapsed_seconds,
            bytes_written=bytes_written,
            remaining_disk_seconds=remaining_disk_seconds,
            cameras=tuple(map(self._build_camera_status, self.cameras)),
        )

    def _build_camera_status(self, camera: SupervisedCamera) -> CameraStatus:
        assert self._recorder
        detector = self.swap_detectors.get(camera.name)
        return CameraStatus(
            name=camera.name,
            state=camera.state,
            fps=camera.fps,
            frame_count=camera.frame_count,
            valid_depth_percent=100 * camera.valid_depth_fraction,
            color_depth_skew_ms=camera.skew_ms,
            camera_skew_ms=self._recorder.camera_skews_ms.get(camera.name),
            drop_counts=dict(camera.drop_counts),
            restart_count=camera.restart_count,
            swap_result=detector.evaluate_streams() if detector else None,
        )
