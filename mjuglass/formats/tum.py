"""The TUM RGB-D layout, in which the index files rgb.txt and depth.txt list 'timestamp file'."""

import math
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mjuglass.core import InvalidInputError, NotFoundError
from mjuglass.formats.file_tree import FileEntry

DEPTH_UNIT_MM = 0.2
MAX_SKEW_SECONDS = 0.02
"""The tolerance of the TUM benchmark's own association tool."""

_MAX_QUOTED_LENGTH = 80

_PathKey = tuple[Path, tuple[str, ...]]


class TumImage(NamedTuple):
    """One line of an index file: a time in seconds since the Unix epoch, and its image."""

    timestamp: float
    file: FileEntry


class TumSequence(NamedTuple):
    """The frames that one pair of index files lists.

    Attributes:
        index_files: rgb.txt and depth.txt.
        pairs: The color and depth image of each frame, in time order.
        unpaired_files: The images with no counterpart within `MAX_SKEW_SECONDS`.
    """

    index_files: tuple[FileEntry, FileEntry]
    pairs: list[tuple[TumImage, TumImage]]
    unpaired_files: list[FileEntry]


def find_sequences(entries: Sequence[FileEntry]) -> list[TumSequence]:
    """Read a sequence for each rgb.txt among `entries`.

    Raises:
        NotFoundError: If depth.txt or a listed image is missing.
        InvalidInputError: If an index file is malformed or empty, or no images pair up.
    """
    color_index_files = [
        entry for entry in entries if entry.name.lower() == "rgb.txt" and not entry.is_system_file
    ]
    if not color_index_files:
        return []
    entries_by_path = {_get_path_key(entry, entry.name): entry for entry in entries}
    return [_read_sequence(index_file, entries_by_path) for index_file in color_index_files]


def _get_path_key(sibling: FileEntry, relative_path: str) -> _PathKey:
    """Return a case-insensitive key for a path that is relative to the directory of `sibling`."""
    parts = [part for part in re.split(r"[\\/]", relative_path) if part not in ("", ".")]
    return sibling.root, tuple(part.lower() for part in (*sibling.directories, *parts))


def _read_sequence(
    color_index_file: FileEntry, entries_by_path: Mapping[_PathKey, FileEntry]
) -> TumSequence:
    depth_index_file = entries_by_path.get(_get_path_key(color_index_file, "depth.txt"))
    if depth_index_file is None:
        raise NotFoundError("has no depth.txt in the same directory.", color_index_file)
    color_images = _read_index_file(color_index_file, entries_by_path)
    depth_images = _read_index_file(depth_index_file, entries_by_path)
    pairs = _pair_images(color_images, depth_images)
    if not pairs:
        raise InvalidInputError(
            f"no frame is within {MAX_SKEW_SECONDS * 1000:.0f} ms of one in depth.txt.",
            color_index_file,
        )
    paired = {image.file for pair in pairs for image in pair}
    unpaired = [image.file for image in color_images + depth_images if image.file not in paired]
    return TumSequence((color_index_file, depth_index_file), pairs, unpaired)


def _read_index_file(
    index_file: FileEntry, entries_by_path: Mapping[_PathKey, FileEntry]
) -> list[TumImage]:
    images = set()
    for line_number, line in enumerate(map(str.strip, index_file.read_text().splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        fields = _parse_line(line)
        if fields is None:
            raise InvalidInputError(
                f"line {line_number} must be 'timestamp file', not {line[:_MAX_QUOTED_LENGTH]!r}.",
                index_file,
            )
        timestamp, relative_path = fields
        file = entries_by_path.get(_get_path_key(index_file, relative_path))
        if file is None:
            raise NotFoundError(
                f"line {line_number} names {relative_path}, which does not exist.", index_file
            )
        images.add(TumImage(timestamp, file))
    if not images:
        raise InvalidInputError("lists no frames.", index_file)
    return sorted(images, key=lambda image: (image.timestamp, image.file.name))


def _parse_line(line: str) -> tuple[float, str] | None:
    """Return the timestamp and the path in `line`, or None if it is malformed."""
    with suppress(ValueError):
        timestamp_text, relative_path = line.split(maxsplit=1)
        if math.isfinite(timestamp := float(timestamp_text)):
            return timestamp, relative_path
    return None


def _pair_images(
    color_images: list[TumImage], depth_images: list[TumImage]
) -> list[tuple[TumImage, TumImage]]:
    """Pair images greedily in order of increasing skew, using each at most once."""
    depth_timestamps = [image.timestamp for image in depth_images]
    candidates = []
    for color_index, image in enumerate(color_images):
        next_index = bisect_left(depth_timestamps, image.timestamp)
        for depth_index in range(max(next_index - 1, 0), min(next_index + 1, len(depth_images))):
            skew_seconds = abs(depth_timestamps[depth_index] - image.timestamp)
            if skew_seconds <= MAX_SKEW_SECONDS:
                candidates.append((skew_seconds, color_index, depth_index))
    matches: dict[int, int] = {}
    used_depth_indices = set()
    for _, color_index, depth_index in sorted(candidates):
        if color_index not in matches and depth_index not in used_depth_indices:
            matches[color_index] = depth_index
            used_depth_indices.add(depth_index)
    return [
        (color_images[color_index], depth_images[depth_index])
        for color_index, depth_index in sorted(matches.items())
    ]
