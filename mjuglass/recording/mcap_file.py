"""Writing one MCAP file from packed chunks, which `mcap.writer` does not accept."""

import os
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from mjuglass import __version__
from mjuglass.core import sync_directory
from mjuglass.formats import ros_messages
from mjuglass.recording.chunks import COMPRESSION, PackedChunk

Channels = Mapping[int, tuple[str, str]]
"""The topic name and message type of each channel, by channel id."""

_CRC_BYTES = 4


class McapFile:
    """A new MCAP file with the `ros2` profile. Every method may raise `OSError`.

    Args:
        path: The file to create. It must not exist.
        channels: All channels that the chunks use.

    Attributes:
        size_bytes: The number of bytes written so far.
    """

    def __init__(self, path: Path, channels: Channels) -> None:
        self.size_bytes = 0
        self._file = path.open("xb")
        message_types = sorted({message_type for _, message_type in channels.values()})
        schema_ids = {name: schema_id for schema_id, name in enumerate(message_types, 1)}
        self._schema_records = _serialize_schemas(schema_ids)
        self._channel_records = _serialize_channels(channels, schema_ids)
        self._chunk_indexes = RecordBuilder()
        self._message_counts: Counter[int] = Counter()
        self._statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(channels),
            channel_message_counts={},
            chunk_count=0,
            message_count=0,
            message_end_time=0,
            message_start_time=0,
            metadata_count=0,
            schema_count=len(schema_ids),
        )

        header = _serialize_record(records.Header("ros2", f"mjuglass {__version__}"))
        self._write_bytes(MCAP0_MAGIC + header + self._schema_records + self._channel_records)
        sync_directory(path.parent)

    def append(self, chunk: PackedChunk) -> None:
        """Write `chunk` to the operating system, without syncing."""
        chunk_offset = self.size_bytes
        self._write_bytes(chunk.data)
        records.ChunkIndex(
            chunk_start_offset=chunk_offset,
            chunk_length=chunk.record_bytes,
            compression=COMPRESSION,
            compressed_size=chunk.compressed_bytes,
            uncompressed_size=chunk.uncompressed_bytes,
            message_start_time=chunk.start_time_ns,
            message_end_time=chunk.end_time_ns,
            message_index_length=len(chunk.data) - chunk.record_bytes,
            message_index_offsets={
                channel_id: chunk_offset + index_offset
                for channel_id, index_offset in chunk.index_offsets.items()
            },
        ).write(self._chunk_indexes)
        statistics = self._statistics
        if not statistics.chunk_count or chunk.start_time_ns < statistics.message_start_time:
            statistics.message_start_time = chunk.start_time_ns
        statistics.message_end_time = max(statistics.message_end_time, chunk.end_time_ns)
        statistics.chunk_count += 1
        self._message_counts.update(chunk.message_counts)

    def sync(self) -> None:
        """Flush the file to disk."""
        os.fsync(self._file.fileno())

    def finish(self) -> None:
        """Write the summary section and the footer, and sync.

        Other tools need the summary to seek. mjuglass also reads a file without it.
        """
        self._write_bytes(_serialize_record(records.DataEnd(data_section_crc=0)))
        summary = self._serialize_summary()
        crc = zlib.crc32(summary).to_bytes(_CRC_BYTES, "little")
        self._write_bytes(summary + crc + MCAP0_MAGIC)
        self.sync()

    def close(self) -> None:
        """Close the file, whether or not it is finished."""
        self._file.close()

    def _serialize_summary(self) -> bytes:
        """Return the summary section, its offsets and the footer up to its CRC field."""
        self._statistics.channel_message_counts = dict(self._message_counts)
        self._statistics.message_count = self._message_counts.total()
        groups = {
            Opcode.SCHEMA: self._schema_records,
            Opcode.CHANNEL: self._channel_records,
            Opcode.STATISTICS: _serialize_record(self._statistics),
            Opcode.CHUNK_INDEX: bytes(self._chunk_indexes.end()),
        }
        offset = self.size_bytes
        offset_records = []
        for opcode, group in groups.items():
            offset_record = records.SummaryOffset(opcode, offset, len(group))
            offset_records.append(_serialize_record(offset_record))
            offset += len(group)
        footer = records.Footer(
            summary_start=self.size_bytes, summary_offset_start=offset, summary_crc=0
        )
        footer_without_crc = _serialize_record(footer)[:-_CRC_BYTES]
        return b"".join([*groups.values(), *offset_records, footer_without_crc])

    def _write_bytes(self, data: bytes | bytearray) -> None:
        self._file.write(data)
        self._file.flush()
        self.size_bytes += len(data)


def _serialize_record(record: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    record.write(builder)
    return bytes(builder.end())


def _serialize_schemas(schema_ids: Mapping[str, int]) -> bytes:
    builder = RecordBuilder()
    for message_type, schema_id in schema_ids.items():
        definition = ros_messages.get_message_definition(message_type).encode()
        records.Schema(schema_id, definition, "ros2msg", message_type).write(builder)
    return bytes(builder.end())


def _serialize_channels(channels: Channels, schema_ids: Mapping[str, int]) -> bytes:
    builder = RecordBuilder()
    metadata = {"offered_qos_profiles": ""}
    for channel_id, (name, message_type) in channels.items():
        records.Channel(channel_id, name, "cdr", metadata, schema_ids[message_type]).write(builder)
    return bytes(builder.end())
