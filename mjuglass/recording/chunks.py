"""Packing and unpacking MCAP chunks.

The camera processes pack their own chunks, so that the daemon only has to append them.
"""

import struct
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import zstandard
from imagecodecs import deflate_crc32
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.records import Chunk, MessageIndex

COMPRESSION = "zstd"
RECORD_PREFIX = struct.Struct("<BQ")
"""The start of every MCAP record: its opcode, and the length of the rest."""

# The record prefix, channel id, sequence, log time and publish time.
_MESSAGE_HEADER = struct.Struct("<BQHIQQ")
_SEQUENCE_MASK = 0xFFFFFFFF
_COMPRESSION_LEVEL = 1
_MAX_UNCOMPRESSED_BYTES = 1 << 29
_PEEK_READ_BYTES = 1 << 15
_UNKNOWN_CONTENT_SIZE = -1
_thread_state = threading.local()


class McapMessage(NamedTuple):
    """An MCAP message.

    Attributes:
        channel_id: The channel that it belongs to.
        time_ns: Its log time, which is also its publish time.
        data: The serialized ROS 2 message.
        sequence: Its index in the channel. The low 32 bits are stored.
    """

    channel_id: int
    time_ns: int
    data: memoryview
    sequence: int = 0


class PackedChunk(NamedTuple):
    """A serialized chunk, with the metadata that a file's summary section needs.

    Attributes:
        data: The chunk record, followed by its message index records.
        record_bytes: The length of the chunk record alone.
        index_offsets: The offset in `data` of each channel's message index, by channel id.
        message_counts: The number of messages, by channel id.
        start_time_ns: The earliest log time.
        end_time_ns: The latest log time.
        compressed_bytes: The length of the message records after compression.
        uncompressed_bytes: Their length before compression.
    """

    data: bytearray
    record_bytes: int
    index_offsets: dict[int, int]
    message_counts: dict[int, int]
    start_time_ns: int
    end_time_ns: int
    compressed_bytes: int
    uncompressed_bytes: int


def pack_chunk(messages: Sequence[McapMessage]) -> PackedChunk:
    """Compress one or more messages into a chunk, in the given order."""
    records, index_entries = _serialize_messages(messages)
    compressed = _get_compressor().compress(records)
    start_time_ns = min(message.time_ns for message in messages)
    end_time_ns = max(message.time_ns for message in messages)

    builder = RecordBuilder()
    Chunk(
        compression=COMPRESSION,
        data=compressed,
        message_start_time=start_time_ns,
        message_end_time=end_time_ns,
        uncompressed_crc=deflate_crc32(records),
        uncompressed_size=len(records),
    ).write(builder)
    record_bytes = builder.count
    index_offsets = {}
    for channel_id, entries in index_entries.items():
        index_offsets[channel_id] = builder.count
        MessageIndex(channel_id, entries).write(builder)
    return PackedChunk(
        data=builder.end(),
        record_bytes=record_bytes,
        index_offsets=index_offsets,
        message_counts={channel_id: len(entries) for channel_id, entries in index_entries.items()},
        start_time_ns=start_time_ns,
        end_time_ns=end_time_ns,
        compressed_bytes=len(compressed),
        uncompressed_bytes=len(records),
    )


def _serialize_messages(
    messages: Sequence[McapMessage],
) -> tuple[bytes, dict[int, list[tuple[int, int]]]]:
    """Return the message records, and the log time and offset of each by channel id."""
    parts: list[bytes | memoryview] = []
    index_entries: dict[int, list[tuple[int, int]]] = defaultdict(list)
    offset = 0
    for channel_id, time_ns, data, sequence in messages:
        index_entries[channel_id].append((time_ns, offset))
        record_bytes = _MESSAGE_HEADER.size + data.nbytes
        header = _MESSAGE_HEADER.pack(
            Opcode.MESSAGE,
            record_bytes - RECORD_PREFIX.size,
            channel_id,
            sequence & _SEQUENCE_MASK,
            time_ns,
            time_ns,
        )
        parts += [header, data]
        offset += record_bytes
    return b"".join(parts), index_entries


def _get_compressor() -> zstandard.ZstdCompressor:
    """Return this thread's compressor, because a compressor is not thread-safe."""
    if not hasattr(_thread_state, "compressor"):
        _thread_state.compressor = zstandard.ZstdCompressor(level=_COMPRESSION_LEVEL)
    return _thread_state.compressor


def peek_messages(file: BinaryIO, message_count: int) -> list[McapMessage]:
    """Return the first messages of a chunk, without decompressing the rest or checking its CRC.

    Args:
        file: Positioned at the start of the chunk's compressed records.
        message_count: The number of messages to read.

    Raises:
        ValueError: If those messages cannot be decompressed.
    """
    messages = []
    try:
        stream = zstandard.ZstdDecompressor().stream_reader(file, _PEEK_READ_BYTES, closefd=False)
        for _ in range(message_count):
            header = stream.read(_MESSAGE_HEADER.size)
            _, length, channel_id, sequence, time_ns, _ = _MESSAGE_HEADER.unpack(header)
            data_bytes = RECORD_PREFIX.size + length - _MESSAGE_HEADER.size
            if not 0 <= data_bytes <= _MAX_UNCOMPRESSED_BYTES:
                raise ValueError(f"invalid message length {length}")
            data = memoryview(stream.read(data_bytes))
            messages.append(McapMessage(channel_id, time_ns, data, sequence))
    except (zstandard.ZstdError, struct.error) as error:
        raise ValueError(str(error)) from error
    return messages


def unpack_messages(compressed: bytes, uncompressed_bytes: int, crc: int) -> Iterator[McapMessage]:
    """Yield the messages of a chunk.

    Args:
        compressed: The chunk's compressed records.
        uncompressed_bytes: Their expected length after decompression.
        crc: Their expected CRC-32 after decompression.

    Raises:
        ValueError: If the chunk is corrupt.
    """
    try:
        # Checked first, because zstd allocates whatever size its own header states.
        content_size = zstandard.frame_content_size(compressed)
        is_consistent = content_size in (uncompressed_bytes, _UNKNOWN_CONTENT_SIZE)
        if not is_consistent or uncompressed_bytes > _MAX_UNCOMPRESSED_BYTES:
            raise ValueError(f"invalid uncompressed size {uncompressed_bytes}")
        records = memoryview(zstandard.decompress(compressed, uncompressed_bytes))
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error
    if deflate_crc32(records) != crc:
        raise ValueError("CRC mismatch")
    offset = 0
    while (data_offset := offset + _MESSAGE_HEADER.size) <= len(records):
        header = _MESSAGE_HEADER.unpack_from(records, offset)
        opcode, length, channel_id, sequence, time_ns, _ = header
        offset += RECORD_PREFIX.size + length
        if opcode == Opcode.MESSAGE:
            yield McapMessage(channel_id, time_ns, records[data_offset:offset], sequence)
