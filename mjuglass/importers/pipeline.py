"""Importing paths into a workspace's dataset."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from mjuglass.core import Diagnostics, NextStep, NotFoundError, SkipReason, WorkspacePaths
from mjuglass.dataset import MANIFEST_NAME, Action, has_dataset, open_transaction
from mjuglass.formats import FileEntry, list_unique_files
from mjuglass.importers.base import ImportOptions
from mjuglass.importers.merge import ImportResult, merge_frame_sets
from mjuglass.importers.recording.source import is_recording_file
from mjuglass.importers.registry import find_sources


def import_paths(
    paths: WorkspacePaths, input_paths: Sequence[Path], options: ImportOptions
) -> ImportResult:
    """Add the frames at `input_paths`, or without any, those of the workspace's recordings."""
    diagnostics = Diagnostics()
    with ExitStack() as open_archives:
        if input_paths:
            entries = list_unique_files(
                [*input_paths, *_find_manifests(input_paths)], open_archives
            )
        else:
            entries = _list_recordings(paths, open_archives, diagnostics)
        location = ", ".join(map(str, input_paths or [paths.recordings]))
        sources = find_sources(entries, options, diagnostics, location)
        size = options.size
        if size is None and not has_dataset(paths.dataset):
            size = next((source.size for source in sources if source.size), None)
        with open_transaction(paths.dataset, Action.IMPORT_FRAMES, True, size) as transaction:
            frame_sets = [
                frame_set for source in sources for frame_set in source.open_frame_sets(transaction)
            ]
            return merge_frame_sets(transaction, frame_sets, diagnostics)


def _find_manifests(input_paths: Sequence[Path]) -> list[Path]:
    """Return the manifest beside `images.zip`, which holds the ids of an export's frames."""
    manifests = (path.with_name(MANIFEST_NAME) for path in input_paths if path.stem == "images")
    return list(filter(Path.is_file, manifests))


def _list_recordings(
    paths: WorkspacePaths, open_archives: ExitStack, diagnostics: Diagnostics
) -> list[FileEntry]:
    if not paths.recordings.is_dir():
        raise NotFoundError("does not exist.", paths.recordings, NextStep.RECORD_FRAMES)
    recordings = []
    for entry in list_unique_files([paths.recordings], open_archives):
        if is_recording_file(entry):
            recordings.append(entry)
        else:
            diagnostics.skip_file(entry, SkipReason.NOT_RECORDING)
    return recordings
