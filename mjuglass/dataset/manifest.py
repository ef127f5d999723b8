"""The description and frame table that every export carries, and their validation on import."""

import re
from collections import Counter
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from mjuglass.core import (
    MAX_EDGE_PIXELS,
    ConfigModel,
    CorruptDataError,
    InvalidInputError,
    Size,
    check_format_version,
)
from mjuglass.dataset.records import SPLITS, WITHHELD, DifficultSplit, FrameRecord
from mjuglass.dataset.serialization import (
    FRAME_RECORD_KEYS,
    parse_difficult_split,
    serialize_difficult_split,
)
from mjuglass.dataset.store import Store
from mjuglass.dataset.summary import summarize_dataset

EXPORT_FORMAT_VERSION = 1
MANIFEST_NAME = "mjuglass.json"
_SAFE_ID_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


class ExportDescription(NamedTuple):
    """The attributes of an exported `Store`, apart from its records."""

    size: Size
    split_kind: str | None
    difficult: DifficultSplit


class _StoredDifficultFrame(ConfigModel):
    id: str
    miou: float
    runs: dict[str, float | None]
    test: str | None = None
    asked: int | None = None
    provisional: bool = False


def serialize_description(store: Store) -> dict[str, Any]:
    """Return the description as a JSON object. It names no path and no annotator."""
    return {
        "format_version": EXPORT_FORMAT_VERSION,
        "card": summarize_dataset(store).to_json(),
        "difficult": serialize_difficult_split(store.difficult),
    }


def parse_description(document: Any, location: object) -> ExportDescription:
    """Validate the result of `serialize_description`, which may come from an untrusted source.

    Here and below, `location` is the file that errors name.

    Raises:
        CorruptDataError: If a key is missing or has the wrong type.
        InvalidInputError: If the frame size is beyond the limit.
    """
    try:
        check_format_version(location, document["format_version"], EXPORT_FORMAT_VERSION)
        card = document["card"]
        size = Size(int(card["width"]), int(card["height"]))
        frames = [_StoredDifficultFrame.parse(item, location) for item in document["difficult"]]
        split_kind = str(card["split_kind"]) if card["split_kind"] else None
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise CorruptDataError(f"its description is corrupt ({error!r}).", location) from error
    if not all(0 < edge <= MAX_EDGE_PIXELS for edge in size):
        raise InvalidInputError(
            f"the frame size {size} is outside the limit of 1 to {MAX_EDGE_PIXELS} per side.",
            location,
        )
    difficult = parse_difficult_split([frame.model_dump() for frame in frames])
    return ExportDescription(size, split_kind, difficult)


def parse_record_objects(objects: Any, location: object) -> list[FrameRecord]:
    """Validate a list of results of `serialize_record`, like `parse_record_rows`.

    Raises:
        CorruptDataError: If it is not a list of objects with all keys.
    """
    try:
        rows = [[item[key] for key in FRAME_RECORD_KEYS] for item in objects]
    except (KeyError, TypeError) as error:
        raise CorruptDataError(f"its frame table is corrupt ({error!r}).", location) from error
    return parse_record_rows(rows, location)


def parse_record_rows(rows: list[Any], location: object) -> list[FrameRecord]:
    """Validate rows of values in the order of `FRAME_RECORD_KEYS`.

    Raises:
        CorruptDataError: If a value has the wrong type, or an id is unsafe or repeated.
    """
    try:
        records = TypeAdapter(list[FrameRecord]).validate_python(rows)
    except ValidationError as error:
        first_error = error.errors()[0]
        reason = f"frame table {first_error['loc']}: {first_error['msg']}."
        raise CorruptDataError(reason, location) from error
    for record in records:
        if not _SAFE_ID_PATTERN.fullmatch(record.id):
            raise CorruptDataError(
                f"the id {record.id[:80]!r} is not safe as a file name.", location
            )
        if record.split not in (None, *SPLITS, WITHHELD):
            raise CorruptDataError(
                f"frame {record.id} has the unknown split {record.split!r}.", location
            )
    for frame_id, count in Counter(record.id for record in records).items():
        if count > 1:
            raise CorruptDataError(f"{count} frames have the same id, {frame_id}.", location)
    return records
