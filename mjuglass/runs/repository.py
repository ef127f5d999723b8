"""A workspace's directory of runs: finding, reserving and completing them."""

import glob
import itertools
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import numpy as np

from mjuglass.core import (
    Array,
    ConflictError,
    MjuglassError,
    compute_digest,
    open_atomic_file,
    sanitize_name,
    write_file,
    write_json,
)
from mjuglass.runs.record import RunIdentity, RunRecord
from mjuglass.runs.run import FINGERPRINTS_FILE_NAME, LOG_FILE_NAME, RECORD_FILE_NAME, Run

if TYPE_CHECKING:
    import pandas as pd

FOLD_RECIPE_SUFFIX = "_half"
"""Followed by the fold's number, it marks the recipe name of a cross-validation run."""
_FOLD_NAME_PATTERN = re.compile(rf".*{FOLD_RECIPE_SUFFIX}\d-\d+(\.\d+)?")
_UNFINISHED_PREFIX = "unfinished-"
_LOCK_FILE_NAME = ".lock"


def list_runs(runs_directory: Path) -> list[Run]:
    """Return the finished runs that can be read, oldest first."""
    runs = []
    record_files = runs_directory.glob(f"[!.]*/{RECORD_FILE_NAME}")
    for path in sorted(record_files, key=lambda path: path.stat().st_mtime):
        with suppress(MjuglassError):
            runs.append(Run.load(path.parent))
    return runs


def find_latest_run(runs_directory: Path) -> Run | None:
    """Return the newest run that was trained on a whole training split."""
    runs = reversed(list_runs(runs_directory))
    return next(
        (run for run in runs if run.content_keys and not _FOLD_NAME_PATTERN.fullmatch(run.name)),
        None,
    )


def build_run_table(runs: Iterable[Run]) -> "pd.DataFrame":
    """Return a table with one row per run."""
    import pandas as pd

    columns = ["name", "model", "recipe", "seed", "validation_iou", "train_frame_count"]
    columns += ["parameter_count", "training_seconds", "device", "parent", "directory"]
    rows = [
        (
            run.name,
            run.model,
            run.record.recipe_title,
            run.record.identity.seed,
            run.validation_iou if run.history else np.nan,
            len(run.record.identity.content_keys.get("train", ())),
            run.record.parameter_count,
            run.record.training_seconds,
            run.record.device,
            run.record.parent_name,
            str(run.directory),
        )
        for run in runs
    ]
    return pd.DataFrame(rows, columns=columns)


def list_candidate_runs(runs_directory: Path, identity: RunIdentity, recipe_name: str) -> list[Run]:
    """Return the finished runs that have the name that `identity` would get."""
    runs = []
    for directory in _list_directories(runs_directory, _format_name(identity, recipe_name)):
        with suppress(MjuglassError):
            runs.append(Run.load(directory))
    return runs


def reserve_run_directory(
    runs_directory: Path, identity: RunIdentity, recipe_name: str, locks: ExitStack
) -> Path:
    """Return the directory of an unfinished run with this identity, or else a new directory.

    Args:
        runs_directory: The parent directory.
        identity: The run to train.
        recipe_name: Part of the directory's name.
        locks: Holds the directory's lock until it is closed.

    Raises:
        ConflictError: If another process is training the same run.
    """
    marker_name = _UNFINISHED_PREFIX + compute_digest(json.dumps(identity.to_json()))
    name = _format_name(identity, recipe_name)
    runs_directory.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(runs_directory / _LOCK_FILE_NAME):
        existing = _list_directories(runs_directory, name)
        directory = next((path for path in existing if (path / marker_name).exists()), None)
        if directory is None:
            names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(2)))
            candidates = (runs_directory / candidate for candidate in names)
            directory = next(path for path in candidates if not path.exists())
        write_file(directory / marker_name, "Repeat the same training to finish this run.\n")
        try:
            locks.enter_context(filelock.FileLock(directory / _LOCK_FILE_NAME, timeout=0))
        except filelock.Timeout:
            raise ConflictError("another process is training it.", directory) from None
    return directory


def complete_run(
    directory: Path, record: RunRecord, log_lines: Iterable[Mapping[str, Any]], fingerprints: Array
) -> Run:
    """Write the remaining files of a run whose weights are saved, and mark it as finished."""
    write_file(directory / LOG_FILE_NAME, "".join(json.dumps(line) + "\n" for line in log_lines))
    with open_atomic_file(directory / FINGERPRINTS_FILE_NAME) as file:
        np.save(file, fingerprints)
    write_json(directory / RECORD_FILE_NAME, record.to_json())  # Last: it marks the run finished.
    for pattern in (f"{_UNFINISHED_PREFIX}*", ".*.partial"):
        for path in directory.glob(pattern):
            path.unlink()
    return Run(directory, record)


def _format_name(identity: RunIdentity, recipe_name: str) -> str:
    name = f"{sanitize_name(identity.model)}-{recipe_name}-{identity.seed}"
    return f"{name}-finetuned" if identity.parent_digest else name


def _list_directories(runs_directory: Path, name: str) -> list[Path]:
    pattern = glob.escape(name)
    return [*runs_directory.glob(pattern), *sorted(runs_directory.glob(f"{pattern}.*"))]
