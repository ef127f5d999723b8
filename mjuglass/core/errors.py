"""The errors that a user can fix. Any other exception is a bug."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mjuglass.core.messages import Message, NextStep


class MjuglassError(Exception):
    """The base class of all errors that a user can fix.

    Attributes:
        reason: What is wrong.
        location: The file, frame or URL at fault, if there is one.
        next_step: The action that resolves the error, if `reason` does not state it.
    """

    def __init__(
        self, reason: str, location: object = None, next_step: NextStep | None = None
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.location = None if location is None else str(location)
        self.next_step = next_step

    @property
    def message(self) -> Message:
        """The error's text, without its traceback."""
        return Message(self.reason, self.location, self.next_step)

    def __str__(self) -> str:
        return str(self.message)


class InvalidInputError(MjuglassError):
    """A file or an argument is malformed, ambiguous or beyond a limit."""


class NotFoundError(MjuglassError):
    """A required file, dataset, split, frame, run or program does not exist."""


class ConflictError(MjuglassError):
    """The operation would overwrite existing data, or another process holds a lock."""


class CorruptDataError(MjuglassError):
    """Data that mjuglass stored fails its checksum or cannot be parsed."""


class ResourceError(MjuglassError):
    """The disk, memory, network or an external program failed or is insufficient."""


class CameraError(MjuglassError):
    """A camera or its driver failed."""


class TrainingError(MjuglassError):
    """A model's loss or output is not finite."""


class UnsupportedVersionError(MjuglassError):
    """A later release wrote the file.

    Attributes:
        version: The file's format version.
    """

    def __init__(self, reason: str, location: object = None, version: int = 0) -> None:
        super().__init__(reason, location)
        self.version = version


class DataLeakageError(MjuglassError):
    """A run was trained on frames that it would be tested on.

    Attributes:
        frame_ids: The leaked frames of the test split.
    """

    def __init__(
        self,
        reason: str,
        location: object = None,
        frame_ids: Sequence[str] = (),
        next_step: NextStep = NextStep.RETRAIN_MODEL,
    ) -> None:
        super().__init__(reason, location, next_step)
        self.frame_ids = tuple(frame_ids)


class IncompleteResultWarning(UserWarning):
    """Some inputs could not be used. The result's `diagnostics.failures` lists them."""


@contextmanager
def locate_errors(location: object) -> Iterator[None]:
    """Prepend `location` to that of an error in the block.

    Raises:
        MjuglassError: The block's error, with its type and other fields unchanged.
    """
    try:
        yield
    except MjuglassError as error:
        error.location = f"{location}: {error.location}" if error.location else str(location)
        raise


def check_format_version(location: object, version: int, max_version: int) -> None:
    """Reject stored data that a later release wrote.

    Raises:
        UnsupportedVersionError: If `version` exceeds `max_version`.
    """
    if version > max_version:
        raise UnsupportedVersionError(
            f"has format version {version}, and this release reads up to version {max_version}. "
            "Upgrade mjuglass to open it.",
            location,
            version,
        )
