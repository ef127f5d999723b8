"""Finding recordings among files. It loads the MCAP and ROS libraries only if there are any."""

from dataclasses import dataclass
from pathlib import Path

from mjuglass.core import Diagnostics, InvalidInputError
from mjuglass.dataset import Transaction
from mjuglass.formats import FileEntry
from mjuglass.importers.base import FrameSet, ImporterResult, ImportOptions


@dataclass(frozen=True)
class _RecordingSource:
    files: list[Path]
    options: ImportOptions
    diagnostics: Diagnostics
    size: None = None

    def open_frame_sets(self, transaction: Transaction | None) -> list[FrameSet]:
        from mjuglass.importers.recording.selection import open_all_frames, open_selected_frames

        if transaction is None:
            return open_all_frames(self.files, self.diagnostics)
        return open_selected_frames(self.files, self.options, transaction, self.diagnostics)


def is_recording_file(entry: FileEntry) -> bool:
    """Return whether `entry` has the name of an MCAP file."""
    return entry.suffix == ".mcap" and not entry.is_system_file


def find_recordings(
    entries: list[FileEntry], options: ImportOptions, diagnostics: Diagnostics
) -> ImporterResult:
    """Find MCAP files. See `Importer`.

    Raises:
        InvalidInputError: If all of them are in archives, or there is none although `options`
            apply only to recordings.
    """
    recordings = [entry for entry in entries if is_recording_file(entry)]
    files = [entry.path for entry in recordings if entry.path]
    for entry in recordings:
        if entry.path is None:
            reason = "a recording cannot be read inside a zip file. Unpack it."
            if not files:
                raise InvalidInputError(reason, entry)
            diagnostics.add_failure(InvalidInputError(reason, entry))
    if not files and options.calibrations:
        raise InvalidInputError("A calibration realigns recordings, and none was given.")
    if not files and options.target_count:
        raise InvalidInputError("A target count selects recorded frames, and none was given.")
    sources = [_RecordingSource(files, options, diagnostics)] if files else []
    return ImporterResult(sources, [entry for entry in entries if not is_recording_file(entry)])
