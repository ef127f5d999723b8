"""Zip archives of frames for annotators, who need only labelme."""

import itertools
import math
import stat
import time
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mjuglass.annotate.assignments import (
    FRAMES_DIRECTORY_NAME,
    create_assignment,
    select_frames_to_label,
)
from mjuglass.annotate.labelme_program import (
    CONFIG_FILE_NAME,
    LABELME_ARGUMENTS,
    LABELME_ENVIRONMENT,
    OSAM_REQUIREMENT,
    read_kit_file,
)
from mjuglass.core import (
    InvalidInputError,
    NextStep,
    NotFoundError,
    WorkspacePaths,
    open_atomic_file,
)
from mjuglass.dataset import Action, Snapshot, open_transaction, track_export

_SHARED_FRACTION = 0.05
_MAX_SHARED_COUNT = 25
_MAX_STEM_LENGTH = 40
_INSTRUCTIONS = (
    f"1. Unpack this zip. With Python 3.14 or older, run: "
    f"pip install labelme {OSAM_REQUIREMENT}\r\n"
    "2. Start label.bat (Windows) or label.sh. GUIDE.md defines what counts as glass.\r\n"
    "3. Send back the .json files in 'frames', or the whole directory, as often as you like.\r\n"
)


@dataclass(frozen=True)
class AnnotatorArchive:
    """The archive that was written for one annotator."""

    annotator: str
    path: Path
    frame_count: int


def write_annotator_archives(
    paths: WorkspacePaths,
    annotators: Sequence[str],
    frames: Sequence[str],
    count: int,
    output_directory: Path,
) -> tuple[AnnotatorArchive, ...]:
    """Distribute frames among annotators. A few go to all of them, to measure their agreement.

    Args:
        paths: The workspace.
        annotators: Their names.
        frames: The frames to distribute by id or name, or empty for those that need a mask.
        count: About how many of the latter each annotator gets.
        output_directory: Where the archives go. Existing ones are never replaced.

    Raises:
        InvalidInputError: If the names are not distinct.
        NotFoundError: If no frame needs a mask.
    """
    stems = list(map(_make_stem, annotators))
    if not stems or len({stem.casefold() for stem in stems}) < len(stems):
        raise InvalidInputError("Give a different name for each annotator, such as A and B.")
    archives = []
    # The files are renamed into place only after the transaction has recorded them.
    with (
        ExitStack() as outputs,
        open_transaction(paths.dataset, Action.PACK_ASSIGNMENTS) as transaction,
    ):
        snapshot = Snapshot(paths.dataset)
        indices = select_frames_to_label(transaction, snapshot, frames, count * len(annotators))
        if not indices:
            raise NotFoundError("Every frame has a mask.", next_step=NextStep.NAME_FRAMES)
        batches = _distribute_frames(indices, len(annotators))
        for annotator, stem, batch in zip(annotators, stems, batches, strict=True):
            path = _find_unused_path(output_directory, stem)
            assignment, files = create_assignment(
                transaction, snapshot, batch, annotator, str(path.absolute())
            )
            outputs.enter_context(track_export(paths, path, assignment.frames))
            output = outputs.enter_context(open_atomic_file(path))
            members = itertools.chain(_build_kit_files().items(), files)
            _write_archive(output, f"{stem}-{assignment.id}", members)
            archives.append(AnnotatorArchive(annotator, path, len(batch)))
    return tuple(archives)


def _make_stem(annotator: str) -> str:
    characters = (
        character if character.isalnum() or character == "-" else "_" for character in annotator
    )
    return "".join(characters)[:_MAX_STEM_LENGTH]


def _distribute_frames(indices: list[int], annotator_count: int) -> list[list[int]]:
    shared_count = 0
    if annotator_count > 1:
        shared_count = min(math.ceil(len(indices) * _SHARED_FRACTION), _MAX_SHARED_COUNT)
    shared = {
        indices[(2 * position + 1) * len(indices) // (2 * shared_count)]
        for position in range(shared_count)
    }
    exclusive = [index for index in indices if index not in shared]
    batches = (
        shared.union(exclusive[offset::annotator_count]) for offset in range(annotator_count)
    )
    return [[index for index in indices if index in batch] for batch in batches]


def _find_unused_path(directory: Path, stem: str) -> Path:
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    candidates = (directory / f"{candidate}.zip" for candidate in stems)
    return next(path for path in candidates if not path.exists())


def _build_kit_files() -> dict[str, bytes]:
    command = " ".join(["labelme", FRAMES_DIRECTORY_NAME, *LABELME_ARGUMENTS])
    variables = [f"{name}={value}" for name, value in LABELME_ENVIRONMENT.items()]
    batch_lines = ['@cd /d "%~dp0"', *(f"@set {variable}" for variable in variables), command]
    texts = {
        "label.bat": "\r\n".join([*batch_lines, "@if errorlevel 1 pause", ""]),
        "label.sh": f'#!/bin/sh\ncd "$(dirname "$0")" && {" ".join(variables)} {command}\n',
        "README.txt": _INSTRUCTIONS,
    }
    files = {name: read_kit_file(name) for name in (CONFIG_FILE_NAME, "GUIDE.md")}
    return files | {name: text.encode() for name, text in texts.items()}


def _write_archive(output: IO[bytes], root: str, files: Iterable[tuple[str, bytes]]) -> None:
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in files:
            member = zipfile.ZipInfo(f"{root}/{name}", time.localtime()[:6])
            member.external_attr = (stat.S_IFREG | (0o755 if name.endswith(".sh") else 0o644)) << 16
            archive.writestr(member, content)
