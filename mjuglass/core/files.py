"""Reading text files, and writing files atomically."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from mjuglass.core.errors import ConflictError, InvalidInputError, ResourceError
from mjuglass.core.messages import NextStep
from mjuglass.core.text import format_bytes

StrPath = str | os.PathLike[str]

MAX_TEXT_BYTES = 256 << 20
_MAX_NAME_LENGTH = 80
_MAX_PARTIAL_NAME_LENGTH = 100
_PARTIAL_NAME_PATTERN = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial(\.\w+)?", re.DOTALL)


def decode_text(data: bytes, location: object) -> str:
    """Decode the content of a text file.

    Raises:
        InvalidInputError: If `data` is not text.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "gb18030"], threshold=1).best()
    if match is None:
        raise InvalidInputError("is not readable text. Save it as UTF-8.", location)
    return str(match)


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Read a text file that a user saved.

    Raises:
        InvalidInputError: If the file is unreadable, not text or larger than `max_bytes`.
    """
    try:
        if path.stat().st_size > max_bytes:
            raise InvalidInputError(f"is larger than the limit of {max_bytes >> 20} MiB.", path)
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise InvalidInputError(f"cannot be read ({error.strerror}).", path) from error


def parse_json(text: str, location: object) -> Any:
    """Parse a JSON document.

    Raises:
        InvalidInputError: If `text` is not valid JSON, or is nested too deeply.
    """
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"is not valid JSON ({error}).", location) from error


def sanitize_name(text: str) -> str:
    """Reduce `text` to characters that are safe in every file system and shell. May be empty."""
    return re.sub(r"[^A-Za-z0-9._-]+", "_", text)[:_MAX_NAME_LENGTH].strip("._-")


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk, so that a new name survives power loss."""
    if os.name == "nt":
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def stage_output(path: Path, durable: bool = True, keep_suffix: bool = False) -> Iterator[Path]:
    """Yield a hidden temporary path, and rename it to `path` if the block succeeds.

    Args:
        path: The final file or directory. An existing file or empty directory is replaced.
        durable: Whether to sync the parent directory after the rename.
        keep_suffix: Whether the temporary name ends with the suffix of `path`, for libraries that
            select a format by suffix.

    Raises:
        ResourceError: If the block or the rename raises `OSError`.
    """
    suffix = path.suffix if keep_suffix else ""
    name = path.name[:_MAX_PARTIAL_NAME_LENGTH]
    partial_path = path.with_name(f".{name}.{secrets.token_hex(4)}.partial{suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial_path
        if partial_path.is_dir() and path.exists():
            path.rmdir()  # Windows does not rename over an empty directory.
        partial_path.replace(path)
        if durable:
            sync_directory(path.parent)
    except BaseException as error:
        _delete_path(partial_path)
        if isinstance(error, OSError):
            raise ResourceError(f"cannot be written ({error.strerror or error}).", path) from error
        raise


def delete_partial_outputs(directory: Path, name: str | None = None) -> list[Path]:
    """Delete the temporary paths that `stage_output` left in `directory` when it was killed.

    Args:
        directory: The directory, which need not exist.
        name: Delete only those of the output with this name.

    Returns:
        Those that could not be deleted.
    """
    remaining_paths = []
    for path in directory.glob(".*.partial*"):
        match = _PARTIAL_NAME_PATTERN.fullmatch(path.name)
        if match and (name is None or match[1] == name[:_MAX_PARTIAL_NAME_LENGTH]):
            _delete_path(path)
            if path.exists():
                remaining_paths.append(path)
    return remaining_paths


def _delete_path(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)


@contextmanager
def open_atomic_file(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path` once it is complete.

    Args:
        path: The destination.
        durable: Whether to sync the file and its directory. Reproducible output can skip both.

    Raises:
        ResourceError: If the file cannot be written.
    """
    with stage_output(path, durable) as partial_path, partial_path.open("x+b") as file:
        yield file
        file.flush()
        if durable:
            os.fsync(file.fileno())


@contextmanager
def create_atomic_directory(path: Path) -> Iterator[Path]:
    """Yield a directory that is renamed to `path` if the block succeeds.

    Raises:
        ResourceError: If the directory cannot be written.
    """
    with stage_output(path) as partial_path:
        partial_path.mkdir()
        yield partial_path


def write_file(path: Path, content: str | bytes) -> None:
    """Replace `path` atomically and durably. Text is encoded as UTF-8.

    Raises:
        ResourceError: If the file cannot be written.
    """
    with open_atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, document: Any) -> None:
    """Write `document` as indented JSON, like `write_file`."""
    write_file(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def write_output(path: Path, content: bytes, overwrite: bool) -> None:
    """Write a reproducible file into a directory that may hold the user's own files.

    Raises:
        ConflictError: If `path` exists with other content and `overwrite` is false.
        ResourceError: If the file cannot be written.
    """
    if path.exists() and not overwrite:
        if path.is_file() and path.read_bytes() == content:
            return
        raise ConflictError("exists with other content.", path, NextStep.OVERWRITE)
    with open_atomic_file(path, durable=False) as file:
        file.write(content)


def require_unused_path(path: Path) -> None:
    """Check that `path` is absent or an empty directory.

    Raises:
        ConflictError: If it is not.
    """
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise ConflictError("already exists. Choose another name, or delete it first.", path)


def get_disk_usage(path: Path) -> tuple[int, int]:
    """Return the free and the total bytes of the file system that holds, or will hold, `path`."""
    path = path.absolute()
    usage = shutil.disk_usage(next(filter(Path.exists, (path, *path.parents))))
    return usage.free, usage.total


def require_disk_space(path: Path, required_bytes: float) -> None:
    """Check that `required_bytes` can be written at `path`.

    Raises:
        ResourceError: If the file system has less free space.
    """
    free_bytes, _ = get_disk_usage(path)
    if required_bytes > free_bytes:
        raise ResourceError(
            f"needs about {format_bytes(required_bytes)}, and the disk has "
            f"{format_bytes(free_bytes)} free. Free some space, or use another disk.",
            path,
        )


class InputGuard:
    """Protects input files and directories from being overwritten, under any name or link."""

    def __init__(self, input_paths: Iterable[Path]) -> None:
        self._file_ids = set(filter(None, map(_get_file_id, input_paths)))

    def check_output(self, path: Path) -> None:
        """Check that `path` is not one of the inputs.

        Raises:
            ConflictError: If it is.
        """
        if _get_file_id(path) in self._file_ids:
            raise ConflictError(
                "is an input, and would be overwritten. Choose another output directory.", path
            )


def _get_file_id(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
