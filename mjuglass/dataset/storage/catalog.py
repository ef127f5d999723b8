"""The SQLite catalog: its schema, connections and checksummed rows. See docs/formats.md."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from mjuglass.core import (
    CorruptDataError,
    NextStep,
    NotFoundError,
    ResourceError,
    check_format_version,
    stage_output,
    sync_directory,
)

FORMAT_VERSION = 1
CATALOG_FILE_NAME = "catalogue.sqlite"
SHARD_DIRECTORY_NAME = "shards"
_APPLICATION_ID = int.from_bytes(b"MJUG", "big")
_BUSY_TIMEOUT_SECONDS = 60

# Every row ends with a CRC of its other values, because SQLite does not detect a flipped byte.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
BEGIN;
CREATE TABLE revisions (
    number INTEGER PRIMARY KEY, time REAL NOT NULL, action TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, split_kind TEXT, crc INTEGER NOT NULL);
CREATE TABLE shards (
    name TEXT PRIMARY KEY, bytes INTEGER NOT NULL, sha256 TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE discards (name TEXT PRIMARY KEY, crc INTEGER NOT NULL);
CREATE TABLE calibrations (
    number INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE, crc INTEGER NOT NULL);
CREATE TABLE pixels (
    number INTEGER PRIMARY KEY, frame TEXT NOT NULL, input_digest TEXT NOT NULL,
    rgb_digest TEXT NOT NULL, depth_digest TEXT, source_width INTEGER NOT NULL,
    source_height INTEGER NOT NULL, calibration INTEGER, shard TEXT, slot INTEGER,
    rgb_offset INTEGER, rgb_bytes INTEGER, rgb_crc INTEGER,
    depth_offset INTEGER, depth_bytes INTEGER, depth_crc INTEGER, crc INTEGER NOT NULL);
CREATE INDEX pixels_by_input ON pixels (input_digest);
CREATE INDEX pixels_by_frame ON pixels (frame);
CREATE INDEX pixels_by_shard ON pixels (shard);
CREATE TABLE looks (
    pixels INTEGER PRIMARY KEY, brightness REAL NOT NULL, glare REAL NOT NULL,
    clutter REAL NOT NULL, sharpness REAL NOT NULL, depth_share REAL NOT NULL,
    median_depth_mm REAL NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE thumbnails (pixels INTEGER PRIMARY KEY, grey BLOB NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE frames (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL,
    name TEXT NOT NULL, source TEXT NOT NULL, camera TEXT, timestamp REAL, recording TEXT,
    sequence INTEGER, simulated INTEGER NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE locations (
    frame INTEGER NOT NULL, path TEXT NOT NULL, revision INTEGER NOT NULL, crc INTEGER NOT NULL,
    PRIMARY KEY (frame, path)) WITHOUT ROWID;
CREATE TABLE masks (
    number INTEGER PRIMARY KEY, frame INTEGER NOT NULL, revision INTEGER NOT NULL,
    origin TEXT NOT NULL, digest TEXT NOT NULL, glass_pixels INTEGER NOT NULL,
    background_pixels INTEGER NOT NULL, handout TEXT, notes TEXT, chunk BLOB, crc INTEGER NOT NULL);
CREATE INDEX masks_by_frame ON masks (frame);
CREATE TABLE states (
    frame INTEGER NOT NULL, revision INTEGER NOT NULL, pixels INTEGER NOT NULL, mask INTEGER,
    draft INTEGER, split TEXT, time_group TEXT, removed INTEGER NOT NULL, queued INTEGER,
    depth_in_glass INTEGER NOT NULL, depth_in_background INTEGER NOT NULL, crc INTEGER NOT NULL,
    PRIMARY KEY (frame, revision)) WITHOUT ROWID;
CREATE TABLE marks (mark TEXT PRIMARY KEY, revision INTEGER NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE handouts (
    id TEXT PRIMARY KEY, revision INTEGER NOT NULL, json TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE minings (revision INTEGER PRIMARY KEY, json TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE unfinished (revision INTEGER PRIMARY KEY, crc INTEGER NOT NULL);
COMMIT;
"""
VERSIONED_TABLES = ("frames", "locations", "masks", "states", "marks", "handouts", "minings")
"""Their rows are visible only once their revision is in `revisions`, which is written last."""


@contextmanager
def translate_sqlite_errors(directory: Path) -> Iterator[None]:
    """Convert the errors of SQLite to errors that name the catalog in `directory`.

    Raises:
        ResourceError: For an I/O error, a full disk or a lock timeout.
        CorruptDataError: For any other error.
    """
    try:
        yield
    except sqlite3.Error as error:
        reason = f"{error}. The dataset is unchanged."
        if isinstance(error, sqlite3.OperationalError):
            raise ResourceError(reason, directory / CATALOG_FILE_NAME) from error
        raise CorruptDataError(reason, directory / CATALOG_FILE_NAME) from error


def has_dataset(directory: Path) -> bool:
    """Return whether `directory` contains a catalog."""
    return (directory / CATALOG_FILE_NAME).is_file()


def require_dataset(directory: Path) -> None:
    """Check that `directory` contains a catalog.

    Raises:
        NotFoundError: If it does not.
    """
    if not has_dataset(directory):
        raise NotFoundError("holds no dataset.", directory, NextStep.IMPORT_FRAMES)


def create_catalog(directory: Path) -> None:
    """Create an empty catalog atomically.

    Raises:
        CorruptDataError: If `directory` has shards, so that its catalog must have been lost.
    """
    if any((directory / SHARD_DIRECTORY_NAME).glob("*.h5")):
        raise CorruptDataError(
            f"has shards but no {CATALOG_FILE_NAME}. Restore it from a backup.", directory
        )
    with (
        stage_output(directory / CATALOG_FILE_NAME) as partial_path,
        closing(sqlite3.connect(partial_path)) as connection,
    ):
        connection.executescript(_SCHEMA)
    sync_directory(directory.parent)


def connect_catalog(directory: Path) -> sqlite3.Connection:
    """Open a connection that returns `sqlite3.Row` objects.

    Raises:
        CorruptDataError: If the file is another application's database.
    """
    require_dataset(directory)
    path = directory.absolute() / CATALOG_FILE_NAME
    # Readers request write access too, to roll back the journal of a writer that crashed. SQLite
    # falls back to read-only access if the file is protected.
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw", timeout=_BUSY_TIMEOUT_SECONDS, uri=True, check_same_thread=False
    )
    try:
        if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise CorruptDataError("is not an mjuglass catalog.", path)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        check_format_version(path, version, FORMAT_VERSION)
    except BaseException:
        connection.close()
        raise
    connection.row_factory = sqlite3.Row
    return connection


@contextmanager
def open_catalog(directory: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection, close it afterward, and translate the errors of the block."""
    with translate_sqlite_errors(directory), closing(connect_catalog(directory)) as connection:
        yield connection


@contextmanager
def _open_empty_catalog() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(_SCHEMA)
        yield connection


def has_expected_schema(connection: sqlite3.Connection) -> bool:
    """Return whether the tables and indexes are exactly those of a new catalog."""
    query = "SELECT type, name, tbl_name, sql FROM sqlite_master ORDER BY name"
    with _open_empty_catalog() as expected:
        return list(map(tuple, connection.execute(query))) == expected.execute(query).fetchall()


@cache
def get_table_columns() -> dict[str, tuple[str, ...]]:
    """Return the columns of each table, without the final `crc`."""
    with _open_empty_catalog() as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        query = "SELECT name FROM pragma_table_info(?) WHERE name != 'crc' ORDER BY cid"
        return {
            table: tuple(column for (column,) in connection.execute(query, [table]))
            for (table,) in tables.fetchall()
        }


def compute_row_crc(values: Sequence[Any]) -> int:
    """Return the CRC-32 of a row's values as JSON, in which a blob is its own CRC-32."""
    return zlib.crc32(json.dumps(list(values), default=zlib.crc32).encode())


def insert_row(connection: sqlite3.Connection, table: str, **values: Any) -> int:
    """Insert or replace a row. Omitted columns are NULL, and an omitted `number` is the next one.

    Returns:
        The row's `number`, or 0 if the table has no such column.

    Raises:
        ValueError: If a keyword is not a column of `table`.
    """
    columns = get_table_columns()[table]
    if unknown_columns := values.keys() - columns:
        raise ValueError(f"Table {table!r} has no column {min(unknown_columns)!r}.")
    if "number" in columns and "number" not in values:
        (max_number,) = connection.execute(f"SELECT max(number) FROM {table}").fetchone()
        values["number"] = (max_number or 0) + 1
    row = [values.get(column) for column in columns]
    placeholders = ", ".join("?" * (len(row) + 1))
    statement = f"INSERT OR REPLACE INTO {table} VALUES ({placeholders})"
    connection.execute(statement, [*row, compute_row_crc(row)])
    return int(values.get("number", 0))


def update_row(
    connection: sqlite3.Connection, table: str, row: sqlite3.Row, **changes: Any
) -> None:
    """Replace `row` with a copy that has `changes` and a new CRC."""
    values = {column: row[column] for column in get_table_columns()[table]}
    insert_row(connection, table, **(values | changes))
