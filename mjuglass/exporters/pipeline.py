"""Exporting a workspace's dataset."""

from dataclasses import dataclass
from pathlib import Path

from mjuglass.core import (
    InvalidInputError,
    Message,
    NextStep,
    NotFoundError,
    WorkspacePaths,
    create_atomic_directory,
    delete_partial_outputs,
    format_suggestion,
    hash_file,
    open_atomic_file,
    require_disk_space,
    require_unused_path,
)
from mjuglass.dataset import Snapshot, Store, StoreSubset, require_frames, track_export
from mjuglass.exporters.base import DirectoryLayout
from mjuglass.exporters.metadata import write_metadata_files
from mjuglass.exporters.registry import HDF5_LAYOUT, LAYOUT_NAMES, load_layout

_SIZE_SAMPLE_COUNT = 16


@dataclass(frozen=True)
class ExportResult:
    """The outcome of an export.

    Attributes:
        path: The file or directory.
        frame_count: The exported frames.
        unlabeled_count: The frames that were left out because the layout cannot mark a frame as
            unlabeled, so that they would appear to have no glass.
        messages: The file's checksum, or what the layout cannot represent.
    """

    path: Path
    frame_count: int
    unlabeled_count: int
    messages: tuple[Message, ...]


def export_dataset(paths: WorkspacePaths, layout: str, output: Path) -> ExportResult:
    """Write the dataset to `output`, which must not exist, in one of `LAYOUT_NAMES`.

    Raises:
        InvalidInputError: If `layout` is unknown.
        NotFoundError: If the layout needs masks and no frame has one.
    """
    if layout not in LAYOUT_NAMES:
        suggestion = format_suggestion(layout, LAYOUT_NAMES)
        raise InvalidInputError(f"There is no layout '{layout}'. {suggestion}")
    snapshot = Snapshot(paths.dataset)
    require_frames(snapshot)
    indices = [
        index
        for index, record in enumerate(snapshot.records)
        if record.is_labeled or layout == HDF5_LAYOUT
    ]
    if not indices:
        raise NotFoundError("has no labeled frames.", snapshot.path, NextStep.IMPORT_ANNOTATIONS)
    store = StoreSubset(snapshot, indices)
    require_unused_path(output)
    delete_partial_outputs(output.absolute().parent, output.absolute().name)
    require_disk_space(output, _estimate_bytes(store))
    with track_export(paths, output, (record.id for record in store.records)):
        if layout == HDF5_LAYOUT:
            messages = _export_hdf5_file(store, output)
        else:
            messages = _export_directory(store, load_layout(layout), output)
    return ExportResult(output, len(indices), len(snapshot.records) - len(indices), messages)


def _export_hdf5_file(store: Store, output: Path) -> tuple[Message, ...]:
    from mjuglass.dataset import write_hdf5_file

    if output.is_dir():
        raise InvalidInputError("is a directory. Name a file, such as glass.h5.", output)
    with open_atomic_file(output) as file:
        write_hdf5_file(store, file)
    return (Message(f"SHA-256 {hash_file(output)}"),)


def _export_directory(store: Store, layout: DirectoryLayout, output: Path) -> tuple[Message, ...]:
    with create_atomic_directory(output.absolute()) as directory:
        result = layout(store, directory)
        write_metadata_files(store, result.files_by_id, directory)
    return tuple(result.messages)


def _estimate_bytes(store: Store) -> float:
    frame_count = len(store.records)
    indices = range(0, frame_count, max(frame_count // _SIZE_SAMPLE_COUNT, 1))
    sample_bytes = sum(len(chunk or b"") for index in indices for chunk in store.read_chunks(index))
    return sample_bytes / len(indices) * frame_count
