"""The job of a camera's process: poll, synchronize, align, encode and send frames."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from mjuglass.capture import drop_causes
from mjuglass.capture.child_process import ParentConnection
from mjuglass.capture.clock import Clock
from mjuglass.capture.frame_encoder import FrameEncoder
from mjuglass.capture.messages import (
    CameraOpened,
    EncodedFrame,
    FrameSample,
    Heartbeat,
    StartStreaming,
    StreamingFinished,
    WorkerLoaded,
)
from mjuglass.capture.sources.base import (
    Camera,
    ColorFrame,
    DepthFrame,
    RgbdFrame,
    Source,
    Stream,
    create_identity_calibration,
)
from mjuglass.capture.synchronizer import StreamSynchronizer
from mjuglass.core import NANOSECONDS_PER_SECOND, CameraError
from mjuglass.formats import MAX_SKEW_SECONDS
from mjuglass.geometry import Intrinsics, Mount
from mjuglass.recording import FORMAT_VERSION, FrameHeader

_STALL_TIMEOUT_SECONDS = 3.0
_POLL_TIMEOUT_SECONDS = 0.1
_HEARTBEAT_INTERVAL_SECONDS = 0.25
_SAMPLE_INTERVAL_NS = NANOSECONDS_PER_SECOND // 4
_VALID_DEPTH_STRIDE_PIXELS = 8
# A stored sequence has been matched already. The margin covers the rounding of its timestamps.
_STORED_SEQUENCE_TOLERANCE_NS = round((MAX_SKEW_SECONDS + 1e-5) * NANOSECONDS_PER_SECOND)
# Unmatched frames within this many tolerances of the start are not counted as drops.
_STARTUP_TOLERANCE_COUNT = 4
# A requested rate of at least this fraction of the camera's rate keeps every frame.
_FULL_RATE_FRACTION = 0.95
_WARM_UP_INTRINSICS = Intrinsics(width=640, height=480, fx=500, fy=500, cx=320, cy=240)
# Recordings store these as the cause of a disconnection.
_STALL_REASONS = {
    Stream.COLOR: "its color stream stopped.",
    Stream.DEPTH: "its depth stream stopped.",
}


@dataclass(frozen=True)
class CaptureSettings:
    """The settings that all cameras of a capture share.

    Attributes:
        source: Provides the cameras.
        fps: The frame rate, or None for the source's default.
        duration_seconds: The length of the recording, or None for no limit.
        keep_raw: Whether to store raw depth, which realignment needs.
    """

    source: Source
    fps: float | None = None
    duration_seconds: float | None = None
    keep_raw: bool = True


@dataclass(frozen=True)
class CameraJob:
    """The job of one camera's `ChildProcess`.

    Attributes:
        settings: The settings of the capture.
        name: The camera's name in the rig.
        number: Its position in the rig, from 1.
        mount: Its entry in the rig.
    """

    settings: CaptureSettings
    name: str
    number: int
    mount: Mount

    def __call__(self, connection: ParentConnection) -> None:
        """Open the camera and stream its frames, each when the daemon requests it."""
        settings = self.settings
        self._warm_up_encoder()
        connection.send_message(WorkerLoaded())
        if (open_request := connection.receive_message()) is None:
            return
        camera = settings.source.open_camera(self.mount, settings.fps, open_request.busy_ports)
        with closing(camera):
            connection.send_message(CameraOpened(camera.info))
            encoder = FrameEncoder(camera.info.calibration, self.number, settings.keep_raw)
            if (start_request := connection.receive_message()) is None:
                return
            camera.start_streaming(start_request.clock, start_request.start_time_ns)
            try:
                self._send_frames(camera, encoder, start_request, connection)
            finally:
                _send_heartbeat(camera, connection)
            connection.send_message(StreamingFinished())

    def _warm_up_encoder(self) -> None:
        """Encode a blank frame, so that imports and compilation finish before frames queue up."""
        header = FrameHeader(
            format_version=FORMAT_VERSION,
            recording="",
            source="",
            simulated=False,
            camera=self.name,
            sequence=0,
            stream_epoch=0,
            time_ns=0,
            skew_ns=0,
            calibration={},
        )
        raw_depth = np.zeros(_WARM_UP_INTRINSICS.size.shape, np.uint16)
        frame = RgbdFrame(ColorFrame(0, b"", "jpeg"), DepthFrame(0, raw_depth))
        calibration = create_identity_calibration(_WARM_UP_INTRINSICS)
        FrameEncoder(calibration, self.number, keep_raw=False).encode_frame(header, frame)

    def _send_frames(
        self,
        camera: Camera,
        encoder: FrameEncoder,
        request: StartStreaming,
        connection: ParentConnection,
    ) -> None:
        settings = self.settings
        frames = _FrameReader(camera, settings, request).iterate_frames(connection)
        if settings.fps and settings.fps < _FULL_RATE_FRACTION * camera.info.fps:
            frames = _decimate_frames(frames, settings.fps, request.clock)
        calibration = camera.info.calibration.model_dump()
        next_sample_time_ns = 0
        for sequence, frame in enumerate(frames, request.first_sequence):
            time_ns = frame.color.time_ns
            skew_ns = frame.depth.time_ns - time_ns
            header = FrameHeader(
                format_version=FORMAT_VERSION,
                recording=request.recording_id,
                source=settings.source.name,
                simulated=camera.info.simulated,
                camera=self.name,
                sequence=sequence,
                stream_epoch=request.stream_epoch,
                time_ns=time_ns,
                skew_ns=skew_ns,
                calibration=calibration,
            )
            chunk, aligned_depth = encoder.encode_frame(header, frame)
            sample = None
            if time_ns >= next_sample_time_ns:
                next_sample_time_ns = time_ns + _SAMPLE_INTERVAL_NS
                sample = FrameSample(time_ns, frame.color.encoded, aligned_depth)
            stride = _VALID_DEPTH_STRIDE_PIXELS
            valid_depth_fraction = float(np.mean(aligned_depth[::stride, ::stride] > 0))
            connection.send_message(
                EncodedFrame(chunk, sequence, time_ns, skew_ns, valid_depth_fraction, sample)
            )


class _FrameReader:
    """Synchronizes a camera's color and depth, counts drops, and detects a stalled stream."""

    def __init__(self, camera: Camera, settings: CaptureSettings, request: StartStreaming) -> None:
        self._camera = camera
        self._is_hardware = settings.source.is_hardware
        min_tolerance_ns = 0 if settings.source.is_live else _STORED_SEQUENCE_TOLERANCE_NS
        self._synchronizer = StreamSynchronizer(camera.info.fps, min_tolerance_ns=min_tolerance_ns)
        startup_ns = _STARTUP_TOLERANCE_COUNT * self._synchronizer.tolerance_ns
        self._startup_end_time_ns = request.start_time_ns + startup_ns
        self._end_time_ns = math.inf
        if settings.duration_seconds:
            duration_ns = round(settings.duration_seconds * NANOSECONDS_PER_SECOND)
            self._end_time_ns = request.clock.start_ns + duration_ns
        self._latest_times_ns = dict.fromkeys(Stream, 0)
        self._last_arrival_times = dict.fromkeys(Stream, time.monotonic())

    def iterate_frames(self, connection: ParentConnection) -> Iterator[RgbdFrame]:
        """Yield frames and send heartbeats, until the source, duration or `connection` ends."""
        last_heartbeat_time = time.monotonic()
        while not connection.closed_event.is_set():
            stream_frames = self._camera.poll_frames(_POLL_TIMEOUT_SECONDS)
            if stream_frames is None:
                return
            now = time.monotonic()
            for stream_frame in stream_frames:
                frame = self._match_frame(stream_frame, now)
                if frame is not None and frame.color.time_ns < self._end_time_ns:
                    yield frame
            if min(self._latest_times_ns.values()) >= self._end_time_ns:
                return
            for stream in Stream:
                self._count_unmatched_frames(stream)
                self._check_stall(stream, now)
            if now - last_heartbeat_time >= _HEARTBEAT_INTERVAL_SECONDS:
                last_heartbeat_time = now
                _send_heartbeat(self._camera, connection)

    def _match_frame(self, frame: ColorFrame | DepthFrame, now: float) -> RgbdFrame | None:
        stream = Stream.DEPTH if isinstance(frame, DepthFrame) else Stream.COLOR
        if frame.time_ns <= self._latest_times_ns[stream]:
            self._camera.drop_counts[drop_causes.STALE[stream]] += 1
            return None
        self._latest_times_ns[stream] = frame.time_ns
        self._last_arrival_times[stream] = now
        match = self._synchronizer.add_item(stream, frame.time_ns, frame)
        return None if match is None else RgbdFrame(*match)

    def _count_unmatched_frames(self, stream: Stream) -> None:
        unmatched_counts = self._synchronizer.unmatched_counts
        # The matches of the first frames may have arrived before the start.
        if unmatched_counts[stream] and self._latest_times_ns[stream] > self._startup_end_time_ns:
            self._camera.drop_counts[drop_causes.UNMATCHED[stream]] += unmatched_counts[stream]
        unmatched_counts[stream] = 0

    def _check_stall(self, stream: Stream, now: float) -> None:
        if self._is_hardware and now - self._last_arrival_times[stream] > _STALL_TIMEOUT_SECONDS:
            raise CameraError(_STALL_REASONS[stream])


def _send_heartbeat(camera: Camera, connection: ParentConnection) -> None:
    connection.send_message(Heartbeat(camera.drop_counts.copy()))
    camera.drop_counts.clear()


def _decimate_frames(frames: Iterator[RgbdFrame], fps: float, clock: Clock) -> Iterator[RgbdFrame]:
    """Yield the first frame of each period. All cameras share the periods, so they still match."""
    last_period_index = -1
    for frame in frames:
        period_index = int((frame.color.time_ns - clock.start_ns) * fps / NANOSECONDS_PER_SECOND)
        if period_index != last_period_index:
            last_period_index = period_index
            yield frame
