"""A finished run's directory."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mjuglass.core import Array, NextStep, NotFoundError, parse_json, read_text
from mjuglass.runs.record import RunRecord, parse_run_record

RECORD_FILE_NAME = "run.json"
LOG_FILE_NAME = "log.jsonl"
FINGERPRINTS_FILE_NAME = "learned.npy"


class HistoryEntry(NamedTuple):
    """The mean loss up to a step, and the validation IoU in percent if it was measured there."""

    step: int
    loss: float
    validation_iou: float | None


@dataclass(frozen=True)
class Run:
    """A trained model on disk. It can be passed wherever a path is accepted.

    Attributes:
        directory: The run's directory.
        record: How it was trained.
    """

    directory: Path
    record: RunRecord = field(repr=False)

    @classmethod
    def load(cls, directory: Path) -> "Run":
        """Read the record in `directory`.

        Raises:
            NotFoundError: If there is none.
        """
        path = directory / RECORD_FILE_NAME
        if not path.is_file():
            raise NotFoundError("is not a finished run.", directory, NextStep.TRAIN_MODEL)
        return cls(directory, parse_run_record(parse_json(read_text(path), path), path))

    def __fspath__(self) -> str:
        return str(self.directory)

    @property
    def name(self) -> str:
        """The name of its directory."""
        return self.directory.name

    @property
    def model(self) -> str:
        """The name of its model."""
        return self.record.identity.model

    @property
    def content_keys(self) -> set[str]:
        """The content keys of all frames that influenced its weights, or its parent's."""
        return {key for keys in self.record.identity.content_keys.values() for key in keys}

    @cached_property
    def history(self) -> tuple[HistoryEntry, ...]:
        """The training log; empty if it is unreadable, since only curves need it."""
        with suppress(OSError, ValueError, KeyError):
            lines = map(json.loads, (self.directory / LOG_FILE_NAME).read_bytes().splitlines())
            return tuple(
                HistoryEntry(
                    line["step"],
                    line["loss"],
                    (line["val"]["iou"] or 0.0) if "val" in line else None,
                )
                for line in lines
            )
        return ()

    @property
    def validation_iou(self) -> float:
        """The validation IoU of the kept weights in percent, or 0 if it is unknown."""
        entries = (entry for entry in self.history if entry.step == self.record.best_step)
        return next((entry.validation_iou or 0.0 for entry in entries), 0.0)

    def read_fingerprints(self) -> Array:
        """Return the result of `compute_fingerprints` for its frames; empty if unreadable."""
        with suppress(OSError, ValueError, EOFError):
            return np.load(self.directory / FINGERPRINTS_FILE_NAME)
        return np.zeros((0, 0), np.uint8)
