"""Frame records, and access to the files of a dataset."""

import sqlite3
from contextlib import closing

from mjuglass.dataset import FrameRecord

FLIPPED_BIT = 0x10


def get_catalog_path(workspace):
    return workspace.directory / "dataset/catalogue.sqlite"


def list_shard_files(workspace):
    """Return all files in the shard directory, including incomplete ones."""
    return list(workspace.directory.glob("dataset/shards/*"))


def set_catalog_version(workspace, version):
    with closing(sqlite3.connect(get_catalog_path(workspace))) as connection:
        connection.execute(f"PRAGMA user_version = {version}")


def flip_bit(path, offset):
    """Invert one bit of the byte at `offset`. A second call restores the file."""
    content = bytearray(path.read_bytes())
    content[offset] ^= FLIPPED_BIT
    path.write_bytes(content)


def corrupt_chunk(path, chunk):
    """Invert one bit in the middle of the first occurrence of `chunk` in the file."""
    flip_bit(path, path.read_bytes().index(chunk) + len(chunk) // 2)


def make_record(frame_id, is_labeled=True, **fields):
    """Return the record of a frame with a unique image. Most other fields default to None."""
    defaults = dict.fromkeys(FrameRecord._fields) | {
        "id": str(frame_id),
        "rgb_digest": f"image {frame_id}",
        "mask_digest": "mask" if is_labeled else None,
        "glass_pixels": 0,
        "background_pixels": 1 if is_labeled else 0,
    }
    return FrameRecord(**defaults | fields)
