"""Named JSON values that are versioned with the dataset, stored as rows of the `marks` table."""

import json
import sqlite3
import sys
from typing import Any

_SEPARATOR = "\n"
_AFTER_SEPARATOR = chr(ord(_SEPARATOR) + 1)


def format_property_marker(key: str, value: Any, revision: int, sequence: int) -> str:
    """Return the marker of the `sequence`th assignment in `revision`. Later ones sort last."""
    return _SEPARATOR.join([key, f"{revision:09d}.{sequence:09d}", json.dumps(value)])


def select_property(connection: sqlite3.Connection, key: str, max_revision: int) -> Any:
    """Return the last value of `key` up to `max_revision`, or None if it has none."""
    query = """
        SELECT mark FROM marks WHERE mark > ? AND mark < ? AND revision <= ?
        ORDER BY mark DESC LIMIT 1
    """
    parameters = key + _SEPARATOR, key + _AFTER_SEPARATOR, max_revision
    row = connection.execute(query, parameters).fetchone()
    return json.loads(row[0].rpartition(_SEPARATOR)[2]) if row else None


def select_properties(
    connection: sqlite3.Connection, prefix: str, max_revision: int
) -> dict[str, Any]:
    """Return the last value of each key that starts with `prefix`, by the rest of the key."""
    query = "SELECT mark FROM marks WHERE mark > ? AND mark < ? AND revision <= ? ORDER BY mark"
    rows = connection.execute(query, [prefix, prefix + chr(sys.maxunicode), max_revision])
    fields = (row[0].removeprefix(prefix).split(_SEPARATOR) for row in rows)
    return {key: json.loads(value) for key, _, value in fields}
