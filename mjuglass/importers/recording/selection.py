"""Which frames of which recordings an import takes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mjuglass.core import (
    DEFAULT_SIZE,
    NANOSECONDS_PER_SECOND,
    Diagnostics,
    InvalidInputError,
    SkipReason,
    compute_digest,
    format_suggestion,
)
from mjuglass.dataset import FrameMetadata, PurgedIntervals, Snapshot, Transaction
from mjuglass.importers.base import ALL_CAMERAS, FrameSet, ImportOptions
from mjuglass.importers.recording.descriptors import FrameDescriptor
from mjuglass.importers.recording.keyframes import select_evenly, select_keyframes
from mjuglass.importers.recording.reader import RecordingReader, list_swapped_frame_ids

_PARTIAL_MARKER_PREFIX = "some frames of "  # Stored in the catalog.
_PART_NAME_PATTERN = "part_*.mcap"
_MARKER_HEAD_BYTES = 1 << 16
_MIN_TARGET_FRACTION = 0.9


def open_all_frames(files: Sequence[Path], diagnostics: Diagnostics) -> list[FrameSet]:
    """Return every frame of `files`, with depth as it was recorded."""
    reader = RecordingReader(files, diagnostics, {}, DEFAULT_SIZE)
    return [reader.open_frame_set(path) for path in files]


def open_selected_frames(
    files: Sequence[Path],
    options: ImportOptions,
    transaction: Transaction,
    diagnostics: Diagnostics,
) -> list[FrameSet]:
    """Return the frames that `options` select, skipping files that were imported before."""
    markers = {path: _compute_file_marker(path) for path in files}
    readers = _open_pending_files(markers, options, transaction, diagnostics)
    _check_calibrated_cameras(options, readers.values())
    if options.all_frames:
        frame_sets = [
            replace(reader.open_frame_set(path), marker=markers[path])
            for path, reader in readers.items()
        ]
    else:
        frame_sets = _open_keyframes(readers, markers, options, transaction)
    swapped_files = [path for path, reader in readers.items() if reader.has_swaps]
    if unlisted_files := _list_other_parts(swapped_files):
        invalid_ids = list_swapped_frame_ids([*swapped_files, *unlisted_files])
        frame_sets.append(FrameSet(0, iter(()), invalid_ids=invalid_ids))
    return frame_sets


def _list_other_parts(files: Sequence[Path]) -> list[Path]:
    """Return the other files of the same recordings, since a swap invalidates frames in any."""
    directories = {path.parent for path in files if path.match(_PART_NAME_PATTERN)}
    parts = {path for directory in directories for path in directory.glob(_PART_NAME_PATTERN)}
    return sorted(parts.difference(files))


def _open_keyframes(
    readers: Mapping[Path, RecordingReader],
    markers: Mapping[Path, str],
    options: ImportOptions,
    transaction: Transaction,
) -> list[FrameSet]:
    # By id, because a recording may have been copied.
    descriptors = {
        descriptor.id: descriptor
        for path, reader in readers.items()
        for descriptor in reader.describe_frames(path)
    }
    is_removed_by_id = {state.frame_id: state.is_removed for state in transaction.list_states()}
    purged_intervals = PurgedIntervals(Snapshot(transaction.directory))
    descriptors = {
        frame_id: descriptor
        for frame_id, descriptor in descriptors.items()
        if frame_id in is_removed_by_id
        or not purged_intervals.contains_frame(_get_metadata(descriptor))
    }
    selected_ids = _select_ids(list(descriptors.values()), is_removed_by_id, options.target_count)
    if options.calibrations:  # Every existing frame is realigned.
        selected_ids |= is_removed_by_id.keys()
    chunks = {descriptors[frame_id].chunk for frame_id in selected_ids & descriptors.keys()}
    frame_sets = [
        replace(reader.open_frame_set(path, chunks), marker=_PARTIAL_MARKER_PREFIX + markers[path])
        for path, reader in readers.items()
    ]
    if unselected_count := len(descriptors.keys() - selected_ids - is_removed_by_id.keys()):
        kept_count = len(descriptors) - unselected_count
        target_count = options.target_count
        is_reached = target_count is not None and kept_count >= _MIN_TARGET_FRACTION * target_count
        frame_sets[0] = replace(
            frame_sets[0], unselected_count=unselected_count, is_target_reached=is_reached
        )
    return frame_sets


def _get_metadata(frame: FrameDescriptor) -> FrameMetadata:
    timestamp = frame.time_ns / NANOSECONDS_PER_SECOND
    return FrameMetadata(frame.id, frame.source, frame.camera, timestamp, frame.recording)


def _compute_file_marker(path: Path) -> str:
    """Identify a file's content cheaply: it starts with a random id, and only grows."""
    with path.open("rb") as file:
        head = file.read(_MARKER_HEAD_BYTES)
    status = path.stat()
    return compute_digest(head, str(status.st_size), str(status.st_mtime_ns), str(path))


def _open_pending_files(
    markers: Mapping[Path, str],
    options: ImportOptions,
    transaction: Transaction,
    diagnostics: Diagnostics,
) -> dict[Path, RecordingReader]:
    """Return each file that must be read, with the reader of its directory."""

    def is_imported(path: Path) -> bool:
        if options.calibrations or options.target_count:
            return False
        has_keyframes = transaction.has_marker(_PARTIAL_MARKER_PREFIX + markers[path])
        return (has_keyframes and not options.all_frames) or transaction.has_marker(markers[path])

    files_by_directory = defaultdict(list)
    for path in markers:
        files_by_directory[path.parent].append(path)
    readers: dict[Path, RecordingReader] = {}
    for files in files_by_directory.values():
        pending_files = [path for path in files if not is_imported(path)]
        if pending_files:
            all_files = [*files, *_list_other_parts(files)]
            reader = RecordingReader(all_files, diagnostics, options.calibrations, transaction.size)
            # A view can span two files, and a swap invalidates frames of earlier ones.
            if reader.has_swaps or not options.all_frames:
                pending_files = files
            readers |= dict.fromkeys(pending_files, reader)
        for path in sorted(set(files) - set(pending_files)):
            diagnostics.skip_file(path, SkipReason.ALREADY_IMPORTED)
    return readers


def _check_calibrated_cameras(options: ImportOptions, readers: Iterable[RecordingReader]) -> None:
    cameras = {camera for reader in readers for camera in reader.cameras}
    if unknown_cameras := options.calibrations.keys() - {ALL_CAMERAS} - cameras:
        name = min(unknown_cameras)
        suggestion = format_suggestion(name, sorted(cameras))
        raise InvalidInputError(
            f"A calibration was given, but no recording has a camera '{name}'. {suggestion}"
        )


def _select_ids(
    descriptors: list[FrameDescriptor], is_removed_by_id: dict[str, bool], target_count: int | None
) -> set[str]:
    def is_readable(descriptor: FrameDescriptor) -> bool:
        return descriptor.chunk.read_messages() is not None

    if target_count is None:
        selected = select_keyframes(descriptors, is_removed_by_id, is_readable)
    else:
        active_count = sum(is_removed_by_id.get(frame.id) is False for frame in descriptors)
        missing_count = target_count - active_count
        selected = select_evenly(missing_count, descriptors, is_removed_by_id, is_readable)
    return {descriptor.id for descriptor in selected}
