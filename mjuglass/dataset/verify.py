"""Verifying stored data against its checksums."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mjuglass.core import MjuglassError, hash_file, hash_pixels, map_in_threads, track_progress
from mjuglass.dataset.storage import catalog, shards
from mjuglass.dataset.store import Store, read_frame


@dataclass(frozen=True)
class Corruption:
    """Stored data that fails a check.

    Attributes:
        path: The corrupt file.
        reason: What is wrong with it.
        frame_ids: The affected frames, where they can be determined.
    """

    path: Path
    reason: str
    frame_ids: tuple[str, ...] = ()


def verify_directory(directory: Path) -> tuple[Corruption, ...]:
    """Check every catalog row and every shard of a workspace's dataset directory.

    Raises:
        NotFoundError: If `directory` contains no dataset.
        CorruptDataError: If the catalog is another application's database.
    """
    path = directory / catalog.CATALOG_FILE_NAME
    corruptions: list[Corruption] = []
    try:
        with closing(catalog.connect_catalog(directory)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            if not catalog.has_expected_schema(connection):
                corruptions.append(Corruption(path, "its table definitions are corrupt"))
            corruptions += _check_rows(connection, path)
            corruptions += _check_shards(connection, directory / catalog.SHARD_DIRECTORY_NAME)
            (integrity,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
            if integrity != "ok":
                corruptions.append(Corruption(path, f"its structure is corrupt ({integrity})"))
    except (sqlite3.Error, IndexError, TypeError, ValueError) as error:
        corruptions.append(Corruption(path, f"cannot be read ({error})"))
    return tuple(corruptions)


def _check_rows(connection: sqlite3.Connection, path: Path) -> Iterator[Corruption]:
    # Pixel rows hold a second copy of each id, in case the id itself is corrupt.
    id_queries = (
        "SELECT number, id FROM frames",
        "SELECT s.frame, p.frame FROM states s JOIN pixels p ON p.number = s.pixels",
    )
    ids_by_number = {row[0]: row[1] for query in id_queries for row in connection.execute(query)}
    for table in catalog.get_table_columns():
        for row in connection.execute(f"SELECT * FROM {table}"):
            *values, crc = row
            if catalog.compute_row_crc(values) != crc:
                frame = dict(row).get("number" if table == "frames" else "frame")
                frame_ids = () if frame is None else (str(ids_by_number.get(frame, frame)),)
                yield Corruption(path, f"a row of '{table}' is corrupt", frame_ids)


def _check_shards(connection: sqlite3.Connection, directory: Path) -> Iterator[Corruption]:
    shard_rows = connection.execute("SELECT name, sha256 FROM shards").fetchall()

    def has_valid_digest(shard_row: sqlite3.Row) -> bool:
        try:
            return bool(hash_file(directory / Path(shard_row["name"]).name) == shard_row["sha256"])
        except OSError:
            return False

    results = map_in_threads(has_valid_digest, shard_rows)
    results = track_progress(results, "Verifying", len(shard_rows))
    for is_frame_valid, (name, _) in zip(results, shard_rows, strict=True):
        rows = connection.execute("SELECT * FROM pixels WHERE shard = ?", [name]).fetchall()
        if not rows:
            continue  # A concurrent purge has replaced the shard.
        path = directory / Path(name).name
        frame_ids = tuple(row["frame"] for row in rows)
        if not path.is_file():
            yield Corruption(path, "is missing", frame_ids)
        elif corrupt_ids := [row["frame"] for row in rows if not _is_slot_valid(directory, row)]:
            yield Corruption(path, "contains corrupt pixels", tuple(corrupt_ids))
        elif not is_frame_valid:
            yield Corruption(path, "has a corrupt HDF5 structure, but valid pixels", frame_ids)


def _is_slot_valid(directory: Path, row: sqlite3.Row) -> bool:
    try:
        slot = shards.read_slot(directory, row)
    except (OSError, OverflowError, MemoryError):
        return False
    crcs = [None if chunk is None else zlib.crc32(chunk) for chunk in (slot.rgb, slot.depth)]
    return crcs == [row["rgb_crc"], row["depth_crc"]]


def verify_store(store: Store) -> tuple[Corruption, ...]:
    """Decode every frame, and compare its arrays with the digests in its record."""

    def is_frame_valid(index: int) -> bool:
        record = store.records[index]
        digests = record.rgb_digest, record.depth_digest, record.mask_digest
        try:
            arrays = read_frame(store, index)
        except MjuglassError:
            return False
        pairs = zip(arrays, digests, strict=True)
        return all(digest in (None, hash_pixels(array)) for array, digest in pairs)

    frame_count = len(store.records)
    results = track_progress(
        map_in_threads(is_frame_valid, range(frame_count)), "Verifying", frame_count
    )
    pairs = zip(results, store.records, strict=True)
    corrupt_ids = tuple(record.id for result, record in pairs if not result)
    return (Corruption(store.path, "contains corrupt pixels", corrupt_ids),) if corrupt_ids else ()
