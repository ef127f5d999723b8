"""Typed access to the fields of an untrusted annotation document.

Each function raises `MalformedAnnotationError` with the name of the field. The parsers use these
functions for all that they read, so that any other exception is a bug and not a bad file.
"""

import base64
import math
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mjuglass.core import InvalidInputError

JsonObject = dict[str, Any]

_MAX_REASON_LENGTH = 200


class MalformedAnnotationError(ValueError):
    """An annotation violates its format or a limit. The message is a clause without a period."""


class FieldTypeError(MalformedAnnotationError):
    """The field `name` holds `value`, which is not of the `expected` type."""

    def __init__(self, name: str, expected: str, value: object) -> None:
        actual = "null" if value is None else reprlib.repr(value)
        super().__init__(f"'{name}' must be {expected}, not {actual}")


@contextmanager
def report_malformed_input(location: object, format_name: str) -> Iterator[None]:
    """Add the file and the format to a `MalformedAnnotationError` that the block raises.

    Raises:
        InvalidInputError: In place of that error.
    """
    try:
        yield
    except MalformedAnnotationError as error:
        reason = str(error)[:_MAX_REASON_LENGTH]
        raise InvalidInputError(f"is not valid {format_name}: {reason}.", location) from error


def get_field(parent: Mapping[str, Any], name: str) -> Any:
    """Return a required field of any type.

    Raises:
        MalformedAnnotationError: If it is missing.
    """
    if name not in parent:
        raise MalformedAnnotationError(f"'{name}' is missing")
    return parent[name]


def require_object(value: object, name: str) -> JsonObject:
    """Return `value` as a JSON object.

    Raises:
        FieldTypeError: If it is not one.
    """
    if not isinstance(value, dict):
        raise FieldTypeError(name, "an object", value)
    return value


def require_list(value: object, name: str) -> list[Any]:
    """Return `value` as a list.

    Raises:
        FieldTypeError: If it is not one.
    """
    if not isinstance(value, list):
        raise FieldTypeError(name, "a list", value)
    return value


def require_objects(value: object, name: str) -> list[JsonObject]:
    """Return `value` as a list of JSON objects.

    Raises:
        FieldTypeError: If it is not one.
    """
    items = require_list(value, name)
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise FieldTypeError(f"{name}[{index}]", "an object", item)
    return items


def require_string(value: object, name: str) -> str:
    """Return `value` as a string.

    Raises:
        FieldTypeError: If it is not one.
    """
    if not isinstance(value, str):
        raise FieldTypeError(name, "a string", value)
    return value


def parse_number(value: Any, name: str) -> float:
    """Convert a number or a numeric string to a finite float.

    Raises:
        FieldTypeError: If `value` is anything else.
    """
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise FieldTypeError(name, "a number", value) from error
    if not math.isfinite(number):
        raise FieldTypeError(name, "a finite number", value)
    return number


def parse_integer(value: Any, name: str) -> int:
    """Convert a number, which is truncated, or a string of digits to an integer.

    Raises:
        FieldTypeError: If `value` is anything else.
    """
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise FieldTypeError(name, "an integer", value) from error


def parse_bytes(value: object, name: str) -> bytes:
    """Convert a list of integers from 0 to 255 to bytes.

    Raises:
        FieldTypeError: If `value` is anything else.
    """
    items = require_list(value, name)
    try:
        return bytes(items)
    except (TypeError, ValueError) as error:
        raise FieldTypeError(name, "a list of integers from 0 to 255", value) from error


def decode_base64(value: object, name: str) -> bytes:
    """Decode a Base64 string.

    Raises:
        FieldTypeError: If `value` is not one.
    """
    text = require_string(value, name)
    try:
        return base64.b64decode(text)
    except ValueError as error:
        raise FieldTypeError(name, "Base64", value) from error
