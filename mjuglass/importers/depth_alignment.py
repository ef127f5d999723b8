"""Aligning files of raw depth to the color camera."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from mjuglass.core import (
    Diagnostics,
    DiagnosticsReport,
    InputGuard,
    InvalidInputError,
    NotFoundError,
    SkipReason,
    locate_errors,
    track_progress,
    write_output,
)
from mjuglass.formats import IMAGE_SUFFIXES, FileEntry, decode_depth, encode_png, list_unique_files
from mjuglass.geometry import Aligner, Calibration


def align_depth_files(
    input_paths: Sequence[Path], calibration: Calibration, output_directory: Path, overwrite: bool
) -> DiagnosticsReport:
    """Write `<stem>.png` in millimeters for each 16-bit depth image at `input_paths`.

    Returns:
        A report whose `used_file_count` is the number of aligned images.

    Raises:
        NotFoundError: If there is no image.
    """
    aligner = Aligner(calibration)
    diagnostics = Diagnostics()

    def align_file(job: tuple[FileEntry, Path]) -> None:
        entry, output_path = job
        raw_depth = decode_depth(entry.read_bytes(), entry)
        if raw_depth.dtype.kind not in "ui" or raw_depth.itemsize == 1:
            raise InvalidInputError("is not 16-bit depth.", entry)
        with locate_errors(entry):
            aligned = aligner(raw_depth.astype(np.uint16, copy=False))
        write_output(output_path, encode_png(aligned), overwrite)

    with ExitStack() as open_archives:
        entries = list_unique_files(input_paths, open_archives)
        if not (jobs := _plan_outputs(entries, output_directory, diagnostics)):
            raise NotFoundError("holds no depth images.", ", ".join(map(str, input_paths)))
        for _ in track_progress(diagnostics.map_inputs(align_file, jobs), "Aligning", len(jobs)):
            diagnostics.used_file_count += 1
    return diagnostics.build_report()


def _plan_outputs(
    entries: list[FileEntry], output_directory: Path, diagnostics: Diagnostics
) -> list[tuple[FileEntry, Path]]:
    input_guard = InputGuard(entry.path for entry in entries if entry.path)
    jobs: dict[str, tuple[FileEntry, Path]] = {}
    for entry in entries:
        if entry.is_system_file or entry.suffix not in IMAGE_SUFFIXES:
            diagnostics.skip_file(entry, SkipReason.NOT_IMAGE)
            continue
        output_path = output_directory / f"{entry.stem}.png"
        input_guard.check_output(output_path)
        first_entry, _ = jobs.setdefault(entry.stem.casefold(), (entry, output_path))
        if first_entry is not entry:
            raise InvalidInputError(
                f"would get the same output name as {first_entry}. Align them separately.", entry
            )
    return list(jobs.values())
