"""Finding frames by id or name."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress, takewhile
from pathlib import Path
from typing import Generic, TypeVar

from mjuglass.core import InvalidInputError, NotFoundError, locate_errors, read_text
from mjuglass.dataset.assignments import strip_rank_prefix
from mjuglass.dataset.records import FrameRecord
from mjuglass.dataset.storage.snapshot import Snapshot
from mjuglass.formats import get_directory_role, list_color_stems, parse_stem, split_image_name

T = TypeVar("T")

_ROBOFLOW_SUFFIX_PATTERN = re.compile(r"(_png|_jpe?g)?\.rf\.[0-9a-zA-Z]+$")
_MAX_LISTED_MATCHES = 4
_UNKNOWN_CAMERA = "cam0"


class NameIndex(Generic[T]):
    """Finds frames or files by name, ignoring the variations listed below.

    A query may differ from a name in letter case, in a role tag such as `_mask`, by being the path
    of an image, and by the prefix of a ranked assignment or the suffix that Roboflow adds.
    """

    def __init__(self, named_items: Iterable[tuple[str, T]]) -> None:
        self._items_by_key: dict[str, list[tuple[str, T]]] = defaultdict(list)
        for name, item in named_items:
            self._items_by_key[parse_stem(name).key].append((name, item))

    def find_candidates(self, query: str) -> list[T]:
        """Return all items whose name matches `query`, however closely."""
        _, candidates = self._look_up_candidates(query)
        return [item for _, item in candidates]

    def find_closest_matches(self, query: str, ignore_role_tags: bool = True) -> list[T]:
        """Return the exact matches, or else those in another letter case, or else all others.

        With `ignore_role_tags` false, there is no such last step.
        """
        stem, candidates = self._look_up_candidates(query)
        matches = [item for name, item in candidates if name == stem]
        matches = matches or [item for name, item in candidates if name.lower() == stem.lower()]
        if not matches and ignore_role_tags:
            return [item for _, item in candidates]
        return matches

    def _look_up_candidates(self, query: str) -> tuple[str, list[tuple[str, T]]]:
        for stem in _iterate_stems(query):
            if candidates := self._items_by_key.get(parse_stem(stem).key):
                return stem, candidates
        return query, []


def _iterate_stems(query: str) -> Iterator[str]:
    yield query
    stem, _ = split_image_name(query)
    yield stem
    yield strip_rank_prefix(stem)
    yield _ROBOFLOW_SUFFIX_PATTERN.sub("", strip_rank_prefix(stem))
    yield from list_color_stems(stem)


class FrameLookup:
    """Finds frames by id or name, as `NameIndex` does. An exact id takes precedence.

    Args:
        records: The frames.
        read_locations: Returns the files that each frame id was imported from. It is called only
            if a name is ambiguous, so that a path's directories can select one frame.
    """

    def __init__(
        self,
        records: Sequence[FrameRecord],
        read_locations: Callable[[], Mapping[str, Sequence[str]]] = dict,
    ) -> None:
        self.records = records
        self._records_by_id = {record.id: record for record in records}
        self._read_locations = read_locations

    @cached_property
    def _name_index(self) -> NameIndex[FrameRecord]:
        return NameIndex(
            (name, record) for record in self.records for name in {record.id, record.name}
        )

    @cached_property
    def _mju_name_index(self) -> NameIndex[FrameRecord]:
        return NameIndex(
            (f"{prefix}_rgb_{get_mju_camera(record)}", record)
            for record in self.records
            for prefix in {record.id, get_mju_prefix(record)}
        )

    @cached_property
    def _locations(self) -> Mapping[str, Sequence[str]]:
        return self._read_locations()

    def find_matches(self, query: str) -> list[FrameRecord]:
        """Return the frames that match `query` most closely."""
        if query in self._records_by_id:
            return [self._records_by_id[query]]
        matches = self._name_index.find_closest_matches(query)
        return list(dict.fromkeys(matches or self._mju_name_index.find_closest_matches(query)))

    def find_frame(self, *queries: str, path: str | None = None) -> FrameRecord:
        """Return the one frame that any of `queries` names.

        Among several matches, it is the one whose image has the most directories in common with
        the end of `path`, or by default, of the first query.

        Raises:
            NotFoundError: If no frame matches.
            InvalidInputError: If several match equally well.
        """
        matches = list(dict.fromkeys(chain.from_iterable(map(self.find_matches, queries))))
        if not matches:
            raise NotFoundError(f"The dataset has no frame '{queries[0][:100]}'.")
        if len(matches) > 1:
            directories = _list_directories(path or queries[0])
            counts = [self._count_shared_directories(record, directories) for record in matches]
            max_count = max(counts)
            matches = list(compress(matches, (count == max_count for count in counts)))
        if len(matches) > 1:
            frame_ids = ", ".join(record.id for record in matches[:_MAX_LISTED_MATCHES])
            raise InvalidInputError(
                f"The name '{queries[0]}' matches {len(matches)} frames. Use an id: {frame_ids}."
            )
        return matches[0]

    def find_frames(self, queries: Sequence[str]) -> list[FrameRecord]:
        """Apply `find_frame` to each of `queries`, and return the frames without duplicates."""
        return list(dict.fromkeys(map(self.find_frame, queries)))

    def _count_shared_directories(self, record: FrameRecord, directories: Sequence[str]) -> int:
        counts = [0]
        for location in self._locations.get(record.id, ()):
            pairs = zip(_list_directories(location), directories, strict=False)
            counts.append(len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))))
        return max(counts)


def create_frame_lookup(snapshot: Snapshot, include_removed: bool = False) -> FrameLookup:
    """Return a lookup of the frames of `snapshot`, and optionally of its removed frames."""
    removed_records = Snapshot(snapshot.path, removed=True).records if include_removed else []
    return FrameLookup(snapshot.records + removed_records, snapshot.read_locations)


@lru_cache(maxsize=1 << 16)
def _list_directories(path: str) -> tuple[str, ...]:
    """Return the directories of `path` in lowercase, innermost first, without role directories."""
    names = (name.removesuffix(".zip") for name in re.split(r"[\\/]+", path.lower())[-2::-1])
    return tuple(name for name in names if name != "." and not get_directory_role(name))


def get_mju_prefix(record: FrameRecord) -> str:
    """Return the start of a frame's names in the MJU-Glass layout: its time, or else its id."""
    return record.id if record.timestamp is None else f"{record.timestamp:.6f}"


def get_mju_camera(record: FrameRecord) -> str:
    """Return the camera of a frame's names in the MJU-Glass layout."""
    camera = record.camera or ""
    return camera if re.fullmatch(r"cam\d+", camera) else _UNKNOWN_CAMERA


def read_id_list(path: Path, lookup: FrameLookup) -> list[str]:
    """Return the ids of the frames that a text file names, one per line.

    Raises:
        NotFoundError: If a line matches no frame.
        InvalidInputError: If a line is ambiguous, or the file names no frame.
    """
    frame_ids = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        query = line.strip().strip("\"',;\t ")
        is_header = line_number == 1 and query.casefold() == "id"
        if (not query or query.startswith("#") or is_header) and not lookup.find_matches(query):
            continue
        with locate_errors(f"{path}: line {line_number}"):
            frame_ids.append(lookup.find_frame(query).id)
    if not frame_ids:
        raise InvalidInputError("names no frame.", path)
    return frame_ids
