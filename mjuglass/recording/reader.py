"""Reading recording files that may be truncated, corrupt or still growing.

The file's index and its chain of record lengths are never trusted. Chunks are found by their
headers and verified by their CRCs, so corruption costs only the chunks that it touches.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from mjuglass.core import NANOSECONDS_PER_SECOND
from mjuglass.recording import chunks
from mjuglass.recording.chunks import RECORD_PREFIX, PackedChunk
from mjuglass.recording.schema import get_topic_id

# The length-prefixed compression name is the only constant in a chunk's header.
_SIGNATURE = struct.pack("<I", len(chunks.COMPRESSION)) + chunks.COMPRESSION.encode()
_FIELDS_BEFORE_SIGNATURE = "<BQQQQI"
_SIGNATURE_OFFSET = struct.calcsize(_FIELDS_BEFORE_SIGNATURE)
_CHUNK_HEADER = struct.Struct(f"{_FIELDS_BEFORE_SIGNATURE}{len(_SIGNATURE)}sQ")
_METADATA_OPCODES = (Opcode.HEADER, Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE_INDEX)
_MAX_METADATA_RECORD_BYTES = 1 << 16
_DATA_END_RECORD_BYTES = 4
# The size of the aligned depth in every frame. No other chunk is as large.
_MIN_FRAME_CHUNK_BYTES = 2 * 640 * 480
# A frame's chunk starts with its header and its color image.
_PEEK_MESSAGE_COUNT = 2
_FIRST_SEARCH_BLOCK_BYTES = 1 << 10
_SEARCH_BLOCK_BYTES = 1 << 20


class _ChunkHeader(NamedTuple):
    opcode: int
    record_length: int
    start_time_ns: int
    end_time_ns: int
    uncompressed_bytes: int
    crc: int
    signature: bytes
    compressed_bytes: int


class ChunkLocation(NamedTuple):
    """The location of a chunk's compressed records, with the fields of its unverified header.

    Attributes:
        path: The recording file.
        offset: The byte offset of the compressed records.
        compressed_bytes: Their length in bytes.
        uncompressed_bytes: Their length after decompression.
        crc: Their CRC-32 after decompression.
        time_ns: The earliest log time in the chunk, in nanoseconds.
    """

    path: Path
    offset: int
    compressed_bytes: int
    uncompressed_bytes: int
    crc: int
    time_ns: int

    @property
    def is_frame(self) -> bool:
        """Whether the chunk holds an RGB-D frame, as opposed to metadata and events."""
        return self.uncompressed_bytes >= _MIN_FRAME_CHUNK_BYTES

    def read_messages(self) -> list[tuple[int, memoryview]] | None:
        """Return the topic and data of each message, or None if the chunk is corrupt."""
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                compressed = file.read(self.compressed_bytes)
            messages = chunks.unpack_messages(compressed, self.uncompressed_bytes, self.crc)
            return [(get_topic_id(message.channel_id), message.data) for message in messages]
        except (ValueError, OSError):
            return None

    def peek_messages(self) -> dict[int, memoryview]:
        """Return a frame's header and color image by topic, without checking the CRC.

        The result is empty if they cannot be decompressed.
        """
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                messages = chunks.peek_messages(file, _PEEK_MESSAGE_COUNT)
        except (ValueError, OSError):
            return {}
        return {get_topic_id(message.channel_id): message.data for message in messages}


class FileScan(NamedTuple):
    """The structure of a recording file.

    Attributes:
        path: The file.
        size_bytes: Its size at the time of the scan.
        chunks: Its chunks in file order. Their CRCs have not been checked.
        corrupt_ranges: The start and end offsets of data that is not a valid record.
        is_finished: Whether the file ends with the MCAP magic, as a finished one does.
    """

    path: Path
    size_bytes: int
    chunks: list[ChunkLocation]
    corrupt_ranges: list[tuple[int, int]]
    is_finished: bool


def scan_file(path: Path) -> FileScan:
    """Find the chunks and the corrupt ranges of a file, without decompressing anything.

    Raises:
        OSError: If the file cannot be read.
    """
    locations = []
    corrupt_ranges = []
    with path.open("rb", buffering=0) as file:
        size_bytes = file.seek(0, os.SEEK_END)
        file.seek(max(size_bytes - len(MCAP0_MAGIC), 0))
        is_finished = size_bytes > len(MCAP0_MAGIC) and file.read() == MCAP0_MAGIC
        expected_offset = _skip_metadata_records(file, len(MCAP0_MAGIC), size_bytes)
        for location in _find_chunks(file, path, size_bytes):
            record_offset = location.offset - _CHUNK_HEADER.size
            if expected_offset is not None and record_offset > expected_offset:
                corrupt_ranges.append((expected_offset, record_offset))
            locations.append(location)
            end_offset = location.offset + location.compressed_bytes
            expected_offset = _skip_metadata_records(file, end_offset, size_bytes)
        if expected_offset is not None and expected_offset < size_bytes:
            corrupt_ranges.append((expected_offset, size_bytes))
    return FileScan(path, size_bytes, locations, corrupt_ranges, is_finished)


def find_last_frames(path: Path, tail_bytes: int) -> list[ChunkLocation]:
    """Return the complete frames in the last `tail_bytes` of a growing file, newest first.

    Raises:
        OSError: If the file cannot be read.
    """
    with path.open("rb", buffering=0) as file:
        size_bytes = file.seek(0, os.SEEK_END)
        locations = list(_find_chunks(file, path, size_bytes, max(size_bytes - tail_bytes, 0)))
    return [location for location in reversed(locations) if location.is_frame]


def unpack_chunk(chunk: PackedChunk) -> dict[int, memoryview]:
    """Return the messages of a chunk in memory, by topic."""
    header = _ChunkHeader._make(_CHUNK_HEADER.unpack_from(chunk.data))
    compressed = bytes(chunk.data[_CHUNK_HEADER.size : chunk.record_bytes])
    messages = chunks.unpack_messages(compressed, header.uncompressed_bytes, header.crc)
    return {get_topic_id(message.channel_id): message.data for message in messages}


def estimate_lost_seconds(scan: FileScan, lost_bytes: int) -> float:
    """Return the duration of `lost_bytes` at the file's data rate, or 0 if that is unknown."""
    frames = [location for location in scan.chunks if location.is_frame]
    times_ns = sorted({location.time_ns for location in frames})
    if len(times_ns) < 2:
        return 0.0
    # Trim a tenth at each end, because a flipped bit in a chunk's header gives an arbitrary time.
    trim_count = len(times_ns) // 10
    trimmed_times_ns = times_ns[trim_count : len(times_ns) - trim_count]
    period_ns = (trimmed_times_ns[-1] - trimmed_times_ns[0]) / (len(trimmed_times_ns) - 1)
    duration_seconds = period_ns * len(times_ns) / NANOSECONDS_PER_SECOND
    return lost_bytes * duration_seconds / sum(location.compressed_bytes for location in frames)


def _skip_metadata_records(file: BinaryIO, offset: int, size_bytes: int) -> int | None:
    """Return the offset at which the next chunk should start, or None at the end of the data."""
    while offset + RECORD_PREFIX.size <= size_bytes:
        file.seek(offset)
        opcode, length = RECORD_PREFIX.unpack(file.read(RECORD_PREFIX.size))
        if opcode == Opcode.DATA_END and length == _DATA_END_RECORD_BYTES:
            return None
        if opcode not in _METADATA_OPCODES or length > _MAX_METADATA_RECORD_BYTES:
            break
        offset += RECORD_PREFIX.size + length
    return offset


def _find_chunks(
    file: BinaryIO, path: Path, size_bytes: int, search_offset: int = 0
) -> Iterator[ChunkLocation]:
    """Yield each chunk that has a consistent header and ends within `size_bytes`."""
    while (signature_offset := _find_signature(file, search_offset)) is not None:
        search_offset = signature_offset + 1
        record_offset = signature_offset - _SIGNATURE_OFFSET
        data_offset = record_offset + _CHUNK_HEADER.size
        if record_offset < 0 or data_offset > size_bytes:
            continue
        file.seek(record_offset)
        header = _ChunkHeader._make(_CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size)))
        end_offset = data_offset + header.compressed_bytes
        is_consistent = end_offset == record_offset + RECORD_PREFIX.size + header.record_length
        if header.opcode != Opcode.CHUNK or not is_consistent or end_offset > size_bytes:
            continue
        yield ChunkLocation(
            path,
            data_offset,
            header.compressed_bytes,
            header.uncompressed_bytes,
            header.crc,
            header.start_time_ns,
        )
        # If no index follows, bytes are missing, and the next chunk may start inside this one.
        file.seek(end_offset)
        if file.read(1) == bytes([Opcode.MESSAGE_INDEX]):
            search_offset = end_offset


def _find_signature(file: BinaryIO, offset: int) -> int | None:
    """Return the offset of the next signature, or None. In a valid file, it is close."""
    block_bytes = _FIRST_SEARCH_BLOCK_BYTES
    while True:
        file.seek(offset)
        block = file.read(block_bytes)
        if (index := block.find(_SIGNATURE)) >= 0:
            return offset + index
        if len(block) < block_bytes:
            return None
        offset += block_bytes - len(_SIGNATURE)
        block_bytes = _SEARCH_BLOCK_BYTES
