"""The protocol of importers, and the frames that they produce."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mjuglass.core import (
    Array,
    Diagnostics,
    InvalidInputError,
    Size,
    check_integer,
    check_positive_number,
)
from mjuglass.dataset import (
    IMPORT_ORIGIN,
    IMPORTED_METHOD,
    DifficultSplit,
    FrameMetadata,
    Transaction,
)
from mjuglass.formats import FileEntry

if TYPE_CHECKING:
    from mjuglass.geometry import Calibration, Mount

ALL_CAMERAS = "*"


@dataclass(frozen=True)
class ImportOptions:
    """How to read sources.

    Attributes:
        depth_unit_mm: Millimeters per value in depth images, if it cannot be inferred.
        use_depth: Whether to read an image set's depth.
        use_masks: Whether to read an image set's masks.
        glass_values: The values that mean glass in mask images, if they cannot be inferred.
        size: The frame size of a new dataset.
        all_frames: Take every recorded frame instead of keyframes.
        target_count: Take about this many recorded frames in total instead of keyframes.
        calibrations: Realign recorded depth with these, by camera name or `ALL_CAMERAS`.
    """

    depth_unit_mm: float | None = None
    use_depth: bool = True
    use_masks: bool = True
    glass_values: Collection[int] = ()
    size: Size | None = None
    all_frames: bool = False
    target_count: int | None = None
    calibrations: "Mapping[str, Calibration]" = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_positive_number("depth_unit_mm", self.depth_unit_mm)
        check_integer("target_count", self.target_count)
        if self.all_frames and self.target_count:
            raise InvalidInputError("Pass all_frames or target_count, not both.")


class DecodedImages(NamedTuple):
    """Color and aligned depth. They have the same aspect ratio, but may differ in size."""

    rgb: Array
    depth: Array | None


@dataclass(frozen=True)
class SourceFrame:
    """A frame that is decoded only on demand, since a repeated import needs only its digest.

    Attributes:
        metadata: Its metadata.
        location: The file that contains its color image.
        input_digest: Changes whenever `decode_images` would return other pixels.
        decode_images: Decodes color and depth. Thread-safe.
        decode_mask: Decodes the mask, if there is one. Thread-safe.
        id: Its id, if the source has ids. Otherwise the name and pixels determine it.
        split: The split that the source assigns.
        group: Its group in that split.
        split_methods: How that split was made.
        calibration: The camera's calibration as JSON.
        source_size: The original size, if the source has already resized it.
        mask_origin: What produced the mask.
        file_count: The number of files that only this frame uses.
        file_digests: The digests of its color, depth and mask files, to detect changes. That of
            an absent file is empty.
        depth_unit_mm: The unit of its depth file. It is explicit if `replaces_depth` is true.
        read_orientation: Returns the EXIF orientation of its color file. Thread-safe.
        replaces_depth: Whether its depth replaces that of an existing frame. A plain import must
            not revert a correction.
        replaces_mask: Whether its mask replaces a later import's, although it was imported before.
    """

    metadata: FrameMetadata
    location: str
    input_digest: str
    decode_images: Callable[[], DecodedImages]
    decode_mask: Callable[[], Array] | None = None
    id: str | None = None
    split: str | None = None
    group: str | None = None
    split_methods: frozenset[str] = frozenset([IMPORTED_METHOD])
    calibration: str | None = None
    source_size: Size | None = None
    mask_origin: str = IMPORT_ORIGIN
    file_count: int = 0
    file_digests: tuple[str, str, str] | None = None
    depth_unit_mm: float | None = None
    read_orientation: Callable[[], int] | None = None
    replaces_depth: bool = True
    replaces_mask: bool = False


@dataclass(frozen=True)
class FrameSet:
    """The frames of one source, which can be iterated once. It is itself a `FrameSource`.

    Attributes:
        frame_count: The expected number of frames.
        frames: The frames. Those that cannot be read go to the diagnostics instead.
        color_files: Their color images, if those are separate files.
        cameras: The names of their cameras, where None is an unknown camera.
        mounts: How the cameras were mounted, by recording id and camera name.
        marker: Stored once the set is imported, so that a later import can skip it.
        size: The frame size of an export, which a new dataset adopts.
        invalid_ids: Frames that must leave the dataset. Complete once `frames` is exhausted.
        difficult: The difficult split of an export.
        unselected_count: The number of recorded frames that keyframe selection left out.
        is_target_reached: Whether they were left out because of `ImportOptions.target_count`.
    """

    frame_count: int
    frames: Iterator[SourceFrame]
    color_files: Sequence[FileEntry] = ()
    cameras: Collection[str | None] = ()
    mounts: "Mapping[tuple[str, str], Mount]" = field(default_factory=dict)
    marker: str | None = None
    size: Size | None = None
    invalid_ids: Collection[str] = ()
    difficult: DifficultSplit = field(default_factory=DifficultSplit)
    unselected_count: int = 0
    is_target_reached: bool = False

    def open_frame_sets(self, transaction: Transaction | None) -> "list[FrameSet]":
        """Return this set, which does not depend on the dataset."""
        return [self]


class FrameSource(Protocol):
    """Files that an importer has recognized and checked."""

    @property
    def size(self) -> Size | None:
        """The frame size that a new dataset should adopt, if the source defines one."""

    def open_frame_sets(self, transaction: Transaction | None) -> list[FrameSet]:
        """Return the frames to add in `transaction`, or all frames for None."""


class ImporterResult(NamedTuple):
    """The sources that an importer found, and the files that it leaves to the next importer."""

    sources: Sequence[FrameSource]
    remaining_entries: list[FileEntry]


Importer = Callable[[list[FileEntry], ImportOptions, Diagnostics], ImporterResult]
"""Finds one kind of source among files. It raises if they are ambiguous, before any is written."""
