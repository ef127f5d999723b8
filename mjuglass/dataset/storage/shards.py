"""Shards: immutable HDF5 files of color and depth."""

import hashlib
import io
import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mjuglass.core import Size, write_file
from mjuglass.dataset.storage.catalog import FORMAT_VERSION
from mjuglass.dataset.storage.codecs import DEPTH_CODEC, RGB_CODEC, locate_chunks, write_chunk

MAX_SHARD_BYTES = 32 << 20
MAX_SHARD_FRAMES = 2048
SLOT_COLUMNS = (
    "shard",
    "slot",
    "rgb_offset",
    "rgb_bytes",
    "rgb_crc",
    "depth_offset",
    "depth_bytes",
    "depth_crc",
)
"""The columns of the `pixels` table that locate a slot."""


class Slot(NamedTuple):
    """One frame's compressed color and depth."""

    frame_id: str
    rgb: bytes
    depth: bytes | None


class Shard(NamedTuple):
    """A shard that has been written. `slot_columns` has the `SLOT_COLUMNS` of each slot."""

    name: str
    byte_count: int
    sha256: str
    slot_columns: list[dict[str, Any]]


def write_shard(path: Path, slots: Sequence[Slot], size: Size) -> Shard:
    """Write `slots` to a new file, atomically and durably."""
    import h5py

    columns: list[dict[str, Any]] = [
        {"shard": path.name, "slot": index} for index in range(len(slots))
    ]
    # The file is built in memory, because the HDF5 library cannot recover from a failed write.
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs.update(format="mjuglass shard", format_version=FORMAT_VERSION)
        file.create_dataset("id", data=[slot.frame_id for slot in slots], dtype=h5py.string_dtype())
        for codec in (RGB_CODEC, DEPTH_CODEC):
            dataset = codec.create_dataset(file, len(slots), size)
            for index, slot in enumerate(slots):
                if (chunk := getattr(slot, codec.name)) is not None:
                    write_chunk(dataset, index, chunk)
                    columns[index][f"{codec.name}_crc"] = zlib.crc32(chunk)
            for index, (offset, length) in locate_chunks(dataset).items():
                columns[index] |= {f"{codec.name}_offset": offset, f"{codec.name}_bytes": length}
    content = buffer.getvalue()
    write_file(path, content)
    return Shard(path.name, len(content), hashlib.sha256(content).hexdigest(), columns)


def read_chunk(path: Path, offset: int | None, length: int | None) -> bytes | None:
    """Read a chunk by byte range, since the HDF5 library is unsafe in threads and after a fork."""
    if offset is None or length is None:
        return None
    with path.open("rb", buffering=0) as file:
        file.seek(offset)
        return file.read(length)


def read_slot(directory: Path, row: sqlite3.Row) -> Slot:
    """Read the chunks that a row of the `pixels` table locates."""
    path = directory / Path(row["shard"]).name
    return Slot(
        row["frame"],
        read_chunk(path, row["rgb_offset"], row["rgb_bytes"]) or b"",
        read_chunk(path, row["depth_offset"], row["depth_bytes"]),
    )
