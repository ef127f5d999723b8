"""One view of the files in directories and zip archives. Archives are never extracted to disk."""

import os
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from mjuglass.core import InvalidInputError, NotFoundError, decode_text

MAX_FILE_COUNT = 5_000_000
MAX_NESTING_DEPTH = 32
MAX_FILE_BYTES = 256 << 20
MAX_ARCHIVE_BYTES = 2 << 40
MAX_EXPANSION_RATIO = 100
FREE_EXPANSION_BYTES = 1 << 30
"""What an archive may expand to beyond that ratio: bitmaps of empty masks compress 1000 times."""

_SYSTEM_NAMES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin"}
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


@dataclass(frozen=True, slots=True)
class FileEntry:
    """A file in a directory or a zip archive. Its string form is its full path.

    Attributes:
        root: The absolute form of the path that was listed.
        directories: The directory names between `root` and the file. An archive below `root`
            counts as a directory that is named by its stem.
        name: The file name.
        container: The path of the directory or archive that holds the file.
        archive: That archive, or None for a file on disk.
        member: The file's record in `archive`.
    """

    root: Path
    directories: tuple[str, ...]
    name: str
    container: str
    archive: zipfile.ZipFile | None = None
    member: zipfile.ZipInfo | None = None

    def __str__(self) -> str:
        return f"{self.container}{os.sep}{self.member.filename if self.member else self.name}"

    @property
    def path(self) -> Path | None:
        """The path on disk, or None inside an archive."""
        return None if self.archive else Path(str(self))

    @property
    def modification_time(self) -> float:
        """The time of the last modification, in seconds since the Unix epoch."""
        if self.member:
            return time.mktime((*self.member.date_time, 0, 0, -1))
        return os.lstat(str(self)).st_mtime

    @property
    def stem(self) -> str:
        """The name without its last suffix."""
        return self.name.rpartition(".")[0] or self.name

    @property
    def suffix(self) -> str:
        """The last suffix in lowercase, with its dot."""
        return self.name[len(self.stem) :].lower()

    @property
    def is_system_file(self) -> bool:
        """Whether the file or one of its directories is hidden or operating system metadata."""
        parts = (*self.directories, self.name)
        return any(part.startswith(".") or part.lower() in _SYSTEM_NAMES for part in parts)

    def read_bytes(self) -> bytes:
        """Return the file's content.

        Raises:
            InvalidInputError: If the file is unreadable or larger than `MAX_FILE_BYTES`.
        """
        try:
            if self.archive and self.member:
                with self.archive.open(self.member) as file:
                    # The read is bounded, because a member can inflate beyond its declared size.
                    return file.read(self.member.file_size + 1)
            path = Path(str(self))
            if not path.is_file():
                raise InvalidInputError("is a broken link or not a regular file.", self)
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InvalidInputError(
                    f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.", self
                )
            return path.read_bytes()
        except _READ_ERRORS as error:
            raise InvalidInputError(f"cannot be read ({error}).", self) from error

    def read_text(self) -> str:
        """Return the file's content as text, in its detected encoding.

        Raises:
            InvalidInputError: If the file is unreadable, too large or not text.
        """
        return decode_text(self.read_bytes(), self)


def list_files(path: Path, open_archives: ExitStack) -> list[FileEntry]:
    """List every file at or below `path` in name order, including the members of zip archives.

    Args:
        path: A file, a directory or a zip archive.
        open_archives: Receives the opened archives. Their entries are readable until it closes.

    Raises:
        NotFoundError: If `path` does not exist.
        InvalidInputError: If an archive is corrupt or unsafe, or a limit is exceeded.
    """
    if not path.exists():
        raise NotFoundError("no such file or directory.", path)
    root = Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would rename a symbolic link)
    files: Iterable[FileEntry]
    if root.is_dir():
        files = _walk_directory(root, root, (), {root.resolve()})
    else:
        files = [FileEntry(root, (), root.name, str(root.parent))]
    entries: list[FileEntry] = []
    for file in files:
        if file.suffix == ".zip" and not file.is_system_file:
            directories = (*file.directories, file.stem) if root.is_dir() else ()
            entries += _list_archive(root, Path(str(file)), directories, open_archives)
        else:
            entries.append(file)
        if len(entries) > MAX_FILE_COUNT:
            raise InvalidInputError(f"has more than the limit of {MAX_FILE_COUNT:,} files.", path)
    return entries


def list_unique_files(paths: Iterable[Path], open_archives: ExitStack) -> list[FileEntry]:
    """Apply `list_files` to each of `paths`, and list each file once even if they overlap."""
    entries: dict[str, FileEntry] = {}
    for path in paths:
        for entry in list_files(path, open_archives):
            entries.setdefault(str(entry), entry)
    return list(entries.values())


def _walk_directory(
    root: Path, directory: Path, directories: tuple[str, ...], ancestors: set[Path]
) -> Iterator[FileEntry]:
    _check_nesting_depth(len(directories), directory)
    container = str(directory)
    with os.scandir(directory) as listing:
        children = sorted((child.name, child.is_dir()) for child in listing)
    for name, is_directory in children:
        if not is_directory:
            yield FileEntry(root, directories, name, container)
            continue
        resolved_path = (directory / name).resolve()
        if resolved_path not in ancestors:  # A symbolic link can form a cycle.
            yield from _walk_directory(
                root, directory / name, (*directories, name), ancestors | {resolved_path}
            )


def _list_archive(
    root: Path, path: Path, directories: tuple[str, ...], open_archives: ExitStack
) -> Iterator[FileEntry]:
    try:
        archive = open_archives.enter_context(zipfile.ZipFile(path))
    except _READ_ERRORS as error:
        raise InvalidInputError(
            f"is not a complete zip file ({error}). If it is a truncated download or a Git LFS "
            "pointer, download it again.",
            path,
        ) from error
    members = sorted(archive.infolist(), key=lambda member: member.filename)
    max_bytes = min(
        MAX_ARCHIVE_BYTES, FREE_EXPANSION_BYTES + MAX_EXPANSION_RATIO * path.stat().st_size
    )
    if sum(member.file_size for member in members) > max_bytes:
        raise InvalidInputError(f"expands past its limit of {max_bytes >> 20:,} MiB.", path)

    container = str(path)
    # The members of one directory share one tuple, which saves memory in a large archive.
    interned_directories: dict[tuple[str, ...], tuple[str, ...]] = {}
    for member in members:
        name = member.filename.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if name.startswith("/") or name[1:3] == ":/" or ".." in parts:
            raise InvalidInputError(f"the member '{name}' escapes the archive's directory.", path)
        _check_nesting_depth(len(parts), path)
        if member.file_size > MAX_FILE_BYTES:
            raise InvalidInputError(
                f"the member '{name}' expands past the limit of {MAX_FILE_BYTES >> 20} MiB.", path
            )
        if parts and not name.endswith("/"):
            parents = (*directories, *parts[:-1])
            parents = interned_directories.setdefault(parents, parents)
            yield FileEntry(root, parents, parts[-1], container, archive, member)


def _check_nesting_depth(depth: int, location: object) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise InvalidInputError(
            f"is nested deeper than the limit of {MAX_NESTING_DEPTH} directories.", location
        )
