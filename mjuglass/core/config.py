"""YAML and JSON configuration files, validated by pydantic."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mjuglass.core.errors import InvalidInputError
from mjuglass.core.files import StrPath, read_text
from mjuglass.core.text import format_suggestion

MAX_CONFIG_BYTES = 1 << 20
_NULL_SCALARS = ("", "null", "Null", "NULL", "~")
ModelT = TypeVar("ModelT", bound="ConfigModel")


class ConfigModel(BaseModel):
    """An immutable model that rejects unknown keys and gives a key without a value its default."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    if not TYPE_CHECKING:  # Type checkers derive the signature from the fields.

        def __init__(self, /, **values: Any) -> None:
            with _translate_validation_errors(type(self).__name__):
                super().__init__(**values)

        # Otherwise pydantic would call it for nested models, whose errors would lose their key.
        __init__.__pydantic_base_init__ = True

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key in values:
            if key not in cls.model_fields:
                suggestion = format_suggestion(str(key), cls.model_fields)
                raise ValueError(f"unknown key '{key}'. {suggestion}")
        return {key: value for key, value in values.items() if value is not None}

    @classmethod
    def parse(cls: type[ModelT], values: Any, location: object) -> ModelT:
        """Validate `values`, which were read from `location`.

        Raises:
            InvalidInputError: For the first invalid key.
        """
        with _translate_validation_errors(location):
            return cls.model_validate(values)

    @classmethod
    def load(cls: type[ModelT], path: StrPath) -> ModelT:
        """Read and validate a JSON or YAML file.

        Raises:
            InvalidInputError: If the file is unreadable or invalid.
        """
        return cls.parse(read_config(Path(path)), path)


@contextmanager
def _translate_validation_errors(location: object) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(map(str, first_error["loc"]))
        reason = first_error["msg"].removeprefix("Value error, ")
        raise InvalidInputError(f"{key}: {reason}" if key else reason, location) from error


class _StringLoader(yaml.BaseLoader):
    """Leaves every scalar as a string for pydantic, since YAML reads the serial 0123 as octal."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            keys = [key.value for key, _ in node.value]
            duplicate_key = next(key for key in keys if keys.count(key) > 1)
            raise yaml.YAMLError(f"the key '{duplicate_key}' is given twice")
        return {key: None if value in _NULL_SCALARS else value for key, value in mapping.items()}


def read_config(path: Path) -> dict[str, Any]:
    """Read a JSON or YAML mapping, with every scalar as a string or None.

    Raises:
        InvalidInputError: If the file is unreadable, malformed or not a mapping.
    """
    # YAML forbids the tabs and no-break spaces that editors and web pages insert.
    text = read_text(path, MAX_CONFIG_BYTES).expandtabs(4).replace("\xa0", " ")
    try:
        values = yaml.load(text, _StringLoader)
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InvalidInputError(f"is not valid YAML or JSON: {reason}", path) from error
    if not isinstance(values, dict):
        raise InvalidInputError("must contain 'key: value' pairs.", path)
    return values
