"""The thread that appends to, syncs and rotates a recording's files, and monitors free space."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from mjuglass.core import format_bytes, get_disk_usage, sync_directory
from mjuglass.recording.chunks import PackedChunk
from mjuglass.recording.mcap_file import Channels, McapFile

SYNC_INTERVAL_SECONDS = 0.5
MAX_FILE_BYTES = 1 << 30
MAX_FILE_SECONDS = 600
MAX_QUEUED_BYTES = 96 << 20
MAX_QUEUED_SECONDS = 2.0
# Leaves time for writing between two syncs, however slow a sync is.
_MIN_SYNC_GAP_SECONDS = 0.1
_MAX_RESERVED_BYTES = 1 << 30
_RESERVED_DISK_FRACTION = 0.1


def get_usable_bytes(directory: Path) -> int:
    """Return the free space at `directory`, minus a reserve for other programs. May be negative."""
    free_bytes, total_bytes = get_disk_usage(directory)
    return free_bytes - min(_MAX_RESERVED_BYTES, round(total_bytes * _RESERVED_DISK_FRACTION))


class ChunkSink(Protocol):
    """The destination of a capture's chunks. Its methods are thread-safe.

    Attributes:
        directory: The directory of the recording.
        file_count: The number of files started. It is 0 until a chunk has been written.
        bytes_written: The total size of the chunks written.
        usable_bytes: The space that is left for the recording.
    """

    directory: Path
    file_count: int
    bytes_written: int
    usable_bytes: int

    @property
    def stop_reason(self) -> str | None:
        """Why the sink accepts no more chunks, or None while it does."""

    @property
    def last_progress_time(self) -> float:
        """The `time.monotonic()` at which the sink was last known not to be blocked."""

    def try_enqueue(self, chunk: PackedChunk, block: bool = False) -> bool:
        """Queue a frame, and return whether it was accepted.

        Args:
            chunk: The frame.
            block: Whether to wait while the queue is full, instead of rejecting the frame.
        """

    def enqueue(self, chunk: PackedChunk) -> bool:
        """Queue a small chunk even if the queue is full. Return False if the sink has stopped."""

    def close(self) -> None:
        """Write all queued chunks, and finish the output."""


class _QueueEntry(NamedTuple):
    enqueue_time: float
    chunk: PackedChunk


class RecordingWriter:
    """A `ChunkSink` that writes MCAP files from a background thread.

    A write error or a nearly full disk sets `stop_reason` instead of raising.

    Args:
        directory: The directory of the recording, which is created with the first chunk.
        channels: The channels of each file.
        build_header: Returns the first chunk of a file, given its log time in nanoseconds. It is
            called from the background thread.
    """

    def __init__(
        self, directory: Path, channels: Channels, build_header: Callable[[int], PackedChunk]
    ) -> None:
        self.directory = directory
        self.file_count = 0
        self.bytes_written = 0
        self.usable_bytes = get_usable_bytes(directory)
        self.stop_reason: str | None = None
        self.last_progress_time = time.monotonic()
        self._channels = channels
        self._build_header = build_header
        self._queue: deque[_QueueEntry] = deque()
        self._queued_bytes = 0
        self._condition = threading.Condition()
        self._is_closing = False
        self._file: McapFile | None = None
        self._file_start_time = 0.0
        self._thread = threading.Thread(
            target=self._write_recording, name="recording writer", daemon=True
        )
        self._thread.start()

    def try_enqueue(self, chunk: PackedChunk, block: bool = False) -> bool:
        """Queue a frame unless the queue is too large or too old. See `ChunkSink`."""
        with self._condition:
            if block:
                self._condition.wait_for(lambda: self._has_capacity() or self.stop_reason)
            return self._has_capacity() and self.enqueue(chunk)

    def enqueue(self, chunk: PackedChunk) -> bool:
        """Queue a small chunk that must not be dropped. See `ChunkSink`."""
        with self._condition:
            if self.stop_reason:
                return False
            self._queue.append(_QueueEntry(time.monotonic(), chunk))
            self._queued_bytes += len(chunk.data)
            self._condition.notify_all()
            return True

    def close(self) -> None:
        """Write all queued chunks, and finish the last file."""
        with self._condition:
            self._is_closing = True
            self._condition.notify_all()
        self._thread.join()

    def _has_capacity(self) -> bool:
        age_seconds = time.monotonic() - self._queue[0].enqueue_time if self._queue else 0
        return self._queued_bytes < MAX_QUEUED_BYTES and age_seconds < MAX_QUEUED_SECONDS

    def _set_stop_reason(self, reason: str) -> None:
        with self._condition:
            self.stop_reason = self.stop_reason or reason
            self._condition.notify_all()

    def _write_recording(self) -> None:
        try:
            self._write_until_closed()
            self._finish_file()
        except OSError as error:
            self._set_stop_reason(f"writing failed ({error.strerror or error})")
            if self._file:
                with suppress(OSError):
                    self._file.close()

    def _write_until_closed(self) -> None:
        next_sync_time = time.monotonic() + SYNC_INTERVAL_SECONDS
        while True:
            with self._condition:
                timeout_seconds = max(next_sync_time - time.monotonic(), 0)
                self._condition.wait_for(lambda: self._queue or self._is_closing, timeout_seconds)
                if self._is_closing and not self._queue:
                    return
                chunk = self._dequeue_chunk()
                self._condition.notify_all()
            if chunk is not None:
                self._write_chunk(chunk)
            if (now := time.monotonic()) >= next_sync_time:
                self._sync_file()
                next_sync_time = max(
                    now + SYNC_INTERVAL_SECONDS, time.monotonic() + _MIN_SYNC_GAP_SECONDS
                )
            self.last_progress_time = time.monotonic()

    def _dequeue_chunk(self) -> PackedChunk | None:
        if not self._queue:
            return None
        chunk = self._queue.popleft().chunk
        self._queued_bytes -= len(chunk.data)
        return chunk

    def _write_chunk(self, chunk: PackedChunk) -> None:
        if self._is_rotation_due():
            self._finish_file()
        file = self._file or self._start_file(chunk.start_time_ns)
        file.append(chunk)
        self.bytes_written += len(chunk.data)
        self.usable_bytes -= len(chunk.data)
        if self.usable_bytes <= 0:
            free_bytes, _ = get_disk_usage(self.directory)
            self._set_stop_reason(f"the disk is nearly full ({format_bytes(free_bytes)} free)")

    def _is_rotation_due(self) -> bool:
        return self._file is not None and (
            self._file.size_bytes >= MAX_FILE_BYTES
            or time.monotonic() - self._file_start_time >= MAX_FILE_SECONDS
        )

    def _start_file(self, time_ns: int) -> McapFile:
        self.directory.mkdir(parents=True, exist_ok=True)
        sync_directory(self.directory.parent)
        # 'ros2 bag reindex' accepts only names that end in _NUMBER.
        self._file = McapFile(self.directory / f"part_{self.file_count:05d}.mcap", self._channels)
        self._file_start_time = time.monotonic()
        self.file_count += 1
        self._file.append(self._build_header(time_ns))
        return self._file

    def _sync_file(self) -> None:
        if self._file:
            self._file.sync()
            self.usable_bytes = get_usable_bytes(self.directory)

    def _finish_file(self) -> None:
        if self._file:
            self._file.finish()
            self._file.close()
            self._file = None
