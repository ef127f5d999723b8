"""Streaming the latest frames of running cameras, without recording."""

import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mjuglass.capture.daemon import Daemon
from mjuglass.capture.worker import CaptureSettings
from mjuglass.core import Array
from mjuglass.geometry import Rig
from mjuglass.recording import (
    FrameHeader,
    PackedChunk,
    Topic,
    decode_frame,
    get_topic_id,
    unpack_chunk,
)

_POLL_INTERVAL_SECONDS = 0.1


class LiveStream:
    """The frames of the cameras in `rig`, which run while `iterate_frames` is being consumed."""

    def __init__(self, rig: Rig, settings: CaptureSettings) -> None:
        self._buffer = _LatestFrameBuffer()
        self._daemon = Daemon(self._buffer, rig, settings)

    @property
    def stale_frame_count(self) -> int:
        """The number of frames that a newer one replaced before the consumer read them."""
        return self._buffer.stale_frame_count

    def get_seconds_since(self, time_ns: int) -> float:
        """Return the age of a frame that has the log time `time_ns`."""
        return self._daemon.clock.get_seconds_since(time_ns)

    def iterate_frames(self) -> Generator[tuple[FrameHeader, Array, Array], None, None]:
        """Start the cameras, and yield the latest frame of each in turn.

        Closing the generator stops the cameras.

        Yields:
            The header, the H×W×3 RGB image, and H×W aligned depth in millimeters.

        Raises:
            CameraError: If a camera cannot start, or no frame arrives.
        """
        with ThreadPoolExecutor(max_workers=1) as executor:
            future = executor.submit(self._daemon.run)
            try:
                while not (future.done() and self._buffer.is_empty):
                    if (chunk := self._buffer.pop_frame(_POLL_INTERVAL_SECONDS)) is not None:
                        yield decode_frame(unpack_chunk(chunk), self._buffer.directory)
            finally:
                self._daemon.request_stop()
            future.result()


class _LatestFrameBuffer:
    """A `ChunkSink` that keeps one frame per camera in memory, and discards other chunks."""

    directory = Path("live")
    bytes_written = 0
    usable_bytes = 0
    stop_reason = None

    def __init__(self) -> None:
        self.file_count = 0
        self.stale_frame_count = 0
        self._chunks_by_channel: dict[int, PackedChunk] = {}
        self._condition = threading.Condition()

    @property
    def last_progress_time(self) -> float:
        return time.monotonic()

    @property
    def is_empty(self) -> bool:
        return not self._chunks_by_channel

    def try_enqueue(self, chunk: PackedChunk, block: bool = False) -> bool:
        (header_channel_id,) = (
            channel_id
            for channel_id in chunk.message_counts
            if get_topic_id(channel_id) == Topic.FRAME
        )
        with self._condition:
            self.file_count = 1
            if header_channel_id in self._chunks_by_channel:
                self.stale_frame_count += 1
            self._chunks_by_channel[header_channel_id] = chunk
            self._condition.notify()
        return True

    def enqueue(self, chunk: PackedChunk) -> bool:
        return True

    def close(self) -> None:
        pass

    def pop_frame(self, timeout_seconds: float) -> PackedChunk | None:
        """Return the frame of the camera that has waited longest, or None after the timeout."""
        with self._condition:
            if not self._condition.wait_for(lambda: self._chunks_by_channel, timeout_seconds):
                return None
            return self._chunks_by_channel.pop(next(iter(self._chunks_by_channel)))
