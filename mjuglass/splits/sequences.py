"""Grouping the frames that must stay in one split: sequences, and copies of one image."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, pairwise
from typing import TYPE_CHECKING

from mjuglass.dataset import FrameRecord, Snapshot, get_frame_time
from mjuglass.formats import get_directory_role, get_directory_split, strip_augmentation_suffix

if TYPE_CHECKING:
    from mjuglass.splits.frame_features import FrameFeatures

SEQUENCE_GAP_SECONDS = 60.0
"""A longer pause starts a new sequence."""
MIN_GUARD_SECONDS = 2.0
"""Frames of one sequence that are in different splits must be this far apart."""
_UNTIMED_INTERVAL_SECONDS = 1 / 3
"""The interval that is assumed between frames whose order is known, but not their time."""
_VIDEO_NAME_PATTERN = re.compile(r"(.+)[_.](?:mp4|mov|avi|mkv|webm)[-_]\d")
_GENERIC_NAME_PATTERN = re.compile(r"(image|img|frame|photo|pic)?[-_ ]?\d{1,6}")

Group = list[FrameRecord]
"""Frames in order. Their `timestamp` is their position in seconds, or None outside a sequence."""


def group_dataset(snapshot: Snapshot, features: "FrameFeatures") -> list[Group]:
    """Group the records of `snapshot`, finding sequences without times by their images."""
    records = snapshot.records
    groups = group_frames(records)
    untimed = {group[0].id: group for group in groups if group[0].timestamp is None}
    if len(untimed) < 2:
        return groups
    from mjuglass.splits.similarity import find_continuations

    groups = [group for group in groups if group[0].timestamp is not None]
    indices = [index for index, record in enumerate(records) if record.id in untimed]
    index_by_id = {record.id: index for index, record in enumerate(records)}
    copies_by_index = {
        index_by_id[frame_id]: [index_by_id[record.id] for record in group]
        for frame_id, group in untimed.items()
        if len(group) > 1
    }
    sequences = find_continuations(
        features, list(_list_streams(snapshot, indices)), copies_by_index
    )
    for sequence in _join_video_parts(records, sequences):
        copies_by_position = [untimed[records[index].id] for index in sequence]
        if len(sequence) == 1:
            groups += copies_by_position
            continue
        groups.append(
            [
                record._replace(timestamp=position * _UNTIMED_INTERVAL_SECONDS)
                for position, copies in enumerate(copies_by_position)
                for record in copies
            ]
        )
    return groups


def group_frames(records: Sequence[FrameRecord]) -> list[Group]:
    """Partition the timeline of all cameras at long pauses. Untimed frames group with copies."""
    timelines: dict[bool, Group] = defaultdict(list)
    untimed = []
    for record in records:
        if record.timestamp is not None:
            timelines[record.simulated].append(record)
        elif (timestamp := get_frame_time(record)) is not None:
            timelines[record.simulated].append(record._replace(timestamp=timestamp))
        else:
            untimed.append(record)
    groups: list[Group] = []
    for timeline in timelines.values():
        timeline.sort(key=lambda record: (get_position(record), record.id))
        groups += map(_spread_equal_times, split_at_pauses(timeline))
    return groups + _group_copies(untimed)


def get_position(record: FrameRecord) -> float:
    """Return the position in seconds of a frame of a `Group`."""
    return record.timestamp or 0.0


def split_at_pauses(frames: Group) -> list[Group]:
    """Partition ordered frames wherever more than `SEQUENCE_GAP_SECONDS` passes."""
    sequences: list[Group] = []
    for record in frames:
        if (
            sequences
            and get_position(record) - get_position(sequences[-1][-1]) <= SEQUENCE_GAP_SECONDS
        ):
            sequences[-1].append(record)
        else:
            sequences.append([record])
    return sequences


def find_augmented_copies(records: Sequence[FrameRecord]) -> list[list[int]]:
    """Return the indices of each set of frames whose names mark them as copies of one image."""
    stems = [strip_augmentation_suffix(record.name) for record in records]
    pairs = zip(records, stems, strict=True)
    augmented_stems = {stem for record, stem in pairs if len(stem) < len(record.name)}
    indices_by_image = defaultdict(list)
    for index, stem in enumerate(stems):
        if stem in augmented_stems:
            # A name such as "image1" identifies an image only within its own source.
            source = records[index].source if _GENERIC_NAME_PATTERN.fullmatch(stem) else None
            indices_by_image[source, stem].append(index)
    return [
        part
        for (_, stem), indices in indices_by_image.items()
        for part in _assign_copies(records, indices, stem)
        if len(part) > 1
    ]


def _assign_copies(
    records: Sequence[FrameRecord], indices: list[int], stem: str
) -> list[list[int]]:
    """Give each copy to the nearest original, since several directories may have that name."""
    originals = [index for index in indices if len(records[index].name) == len(stem)]
    if len(originals) < 2:
        return [indices]
    midpoints = [(first + second) / 2 for first, second in pairwise(originals)]
    return [list(part) for _, part in groupby(indices, partial(bisect_left, midpoints))]


def _join_video_parts(
    records: Sequence[FrameRecord], sequences: Iterable[Sequence[int]]
) -> Iterator[list[int]]:
    """Join consecutive sequences whose names, such as "hall_mp4-12", are of the same video."""

    def get_video_name(sequence: Sequence[int]) -> str | int:
        match = _VIDEO_NAME_PATTERN.match(records[sequence[0]].name.lower())
        return match[1] if match else sequence[0]

    for _, parts in groupby(sequences, get_video_name):
        yield list(chain.from_iterable(parts))


def _group_copies(records: Sequence[FrameRecord]) -> list[Group]:
    groups = {record.rgb_digest: list[FrameRecord]() for record in records}
    for record in records:
        groups[record.rgb_digest].append(record)
    for indices in find_augmented_copies(records):
        members = {id(group): group for group in (groups[records[i].rgb_digest] for i in indices)}
        merged = [record for group in members.values() for record in group]
        groups |= dict.fromkeys((record.rgb_digest for record in merged), merged)
    unique_groups = {id(group): group for group in groups.values()}.values()
    return [sorted(group, key=lambda record: record.id) for group in unique_groups]


def _spread_equal_times(sequence: Group) -> Group:
    """Order the numbered frames of a video whose names all have the time at which it started."""
    if len({(record.timestamp, record.camera) for record in sequence}) == len(sequence):
        return sequence
    runs = [list(run) for _, run in groupby(sequence, get_position)]
    next_times = [get_position(run[0]) for run in runs[1:]] + [float("inf")]
    frames = []
    for run, next_time in zip(runs, next_times, strict=True):
        start_time = get_position(run[0])
        keys = [_get_natural_key(strip_augmentation_suffix(record.name)) for record in run]
        ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
        camera_count = len({record.camera for record in run})
        interval = min(
            _UNTIMED_INTERVAL_SECONDS / camera_count, (next_time - start_time) / len(ranks)
        )
        frames += [
            record._replace(timestamp=start_time + ranks[key] * interval)
            for record, key in zip(run, keys, strict=True)
        ]
    return sorted(frames, key=get_position)


def _list_streams(snapshot: Snapshot, indices: Sequence[int]) -> Iterator[list[int]]:
    """Yield the frames of each directory in the order of their names."""
    records = snapshot.records
    locations = snapshot.read_locations()
    streams: dict[tuple[str, str], list[dict[str, int]]] = defaultdict(lambda: [{}])
    for index in indices:
        record = records[index]
        directory = locations.get(record.id, [""])[0].replace("\\", "/").rpartition("/")[0]
        stream_parts = streams[record.source, directory]
        # An export has no directories, but its order is theirs, so a repeated name starts the next.
        if record.name in stream_parts[-1]:
            stream_parts.append({})
        stream_parts[-1][record.name] = index
    merged_streams: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for (source, directory), stream_parts in streams.items():
        names = directory.split("/")
        scope = [
            name for name in names if not (get_directory_split(name) or get_directory_role(name))
        ]
        for number, stream in enumerate(stream_parts):
            merged_streams[(source, number, *scope)] += stream.values()
    for stream_indices in merged_streams.values():
        yield sorted(stream_indices, key=lambda index: _get_natural_key(records[index].name))


def _get_natural_key(name: str) -> tuple[str | int, ...]:
    """Return a sort key in which "frame2" precedes "frame10"."""
    parts: list[str | int] = list(re.split(r"([0-9]{1,18})", name.lower()))
    parts[1::2] = map(int, parts[1::2])
    return tuple(parts)
