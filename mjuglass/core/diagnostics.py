"""What an operation on many files skipped, failed on or warns about."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, unique
from typing import TypeVar

from mjuglass.core.errors import MjuglassError
from mjuglass.core.messages import Message, NextStep
from mjuglass.core.parallel import submit_in_threads

T = TypeVar("T")
R = TypeVar("R")


@unique
class SkipReason(Enum):
    """Why a file was not used. The values are keys of JSON output, so they must not change."""

    ALREADY_IMPORTED = "imported before"
    ANNOTATION_FILE = "not an image, but possibly an annotation"
    DEPTH_DISABLED = "depth is not used"
    DEPTH_WITHOUT_IMAGE = "depth without an image"
    DUPLICATE = "a copy of another file"
    EMPTY_RECORDING = "recording file without a whole frame"
    IMAGE_OF_ANNOTATION = "a picture, or a mask that an annotation file stands for"
    INVALID_HDF5 = "HDF5 file that is not a usable export"
    MASK_WITHOUT_IMAGE = "mask without an image"
    NOT_ANNOTATION = "not an annotation"
    NOT_IMAGE = "not an image"
    NOT_IN_MANIFEST = "beside an export, whose manifest says all"
    NOT_IN_TUM_INDEX = "not in rgb.txt or depth.txt"
    NOT_RECORDING = "not a recording"
    OUTSIDE_ROLE_DIRECTORIES = "outside the set's image, depth and mask folders"
    SYSTEM_FILE = "hidden or system file"
    UNANNOTATED_TASK = "task that nobody has annotated"
    UNPAIRED = "no frame of the other stream close enough in time"


@dataclass(frozen=True)
class DiagnosticsReport:
    """The final state of a `Diagnostics`.

    Attributes:
        skipped: The files that were not needed, by reason.
        failures: One message for each input that should have been used and could not be.
        warnings: Messages about inputs that were used.
        used_file_count: The number of files that contributed to the result.
        lost_seconds: The duration of recordings that was lost to corruption.
    """

    skipped: Mapping[SkipReason, tuple[str, ...]] = field(repr=False)
    failures: tuple[Message, ...]
    warnings: tuple[Message, ...]
    used_file_count: int
    lost_seconds: float


@dataclass
class Diagnostics:
    """Accumulates the fields of a `DiagnosticsReport` while an operation runs."""

    skipped: dict[SkipReason, list[str]] = field(default_factory=lambda: defaultdict(list))
    failures: list[Message] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    used_file_count: int = 0
    lost_seconds: float = 0.0

    def skip_file(self, file: object, reason: SkipReason) -> None:
        """Record that `file` was not needed."""
        self.skipped[reason].append(str(file))

    def add_failure(self, error: MjuglassError) -> None:
        """Record an input that could not be used."""
        self.failures.append(error.message)

    def add_warning(
        self, reason: str, location: object = None, next_step: NextStep | None = None
    ) -> None:
        """Record a warning, from the fields of a `Message`."""
        self.warnings.append(
            Message(reason, None if location is None else str(location), next_step)
        )

    def map_inputs(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` like `map_in_threads`, recording each `MjuglassError` instead."""
        for future in submit_in_threads(function, items):
            try:
                result = future.result()
            except MjuglassError as error:
                self.add_failure(error)
            else:
                yield result

    def build_report(self) -> DiagnosticsReport:
        """Return an immutable copy."""
        return DiagnosticsReport(
            skipped={reason: tuple(files) for reason, files in self.skipped.items()},
            failures=tuple(self.failures),
            warnings=tuple(self.warnings),
            used_file_count=self.used_file_count,
            lost_seconds=self.lost_seconds,
        )
