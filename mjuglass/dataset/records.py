"""Immutable descriptions of frames and splits, independent of how a dataset is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

# Split names and mask origins are stored, so their values must not change.
SPLITS = ("train", "val", "test")
DIFFICULT = "difficult"
"""A subset of the test split. No frame has it as its `split`."""
WITHHELD = "withheld"
"""Frames that are neither trained on nor scored, because they would leak between splits."""
SPLIT_NAMES = (*SPLITS, DIFFICULT, WITHHELD)

# The origin of a mask that came from an annotation file is the name of that file's format.
IMPORT_ORIGIN = "import"
SIMULATOR_ORIGIN = "simulator"
DRAFT_ORIGIN = "model draft"
ACCEPTED_DRAFT_ORIGIN = "model-labelled, accepted"
CORRECTED_DRAFT_ORIGIN = "model-labelled, corrected"


class FrameMetadata(NamedTuple):
    """A frame's metadata from its source. See `FrameRecord`."""

    name: str
    source: str
    camera: str | None = None
    timestamp: float | None = None
    recording: str | None = None
    sequence: int | None = None
    simulated: bool = False


class FrameRecord(NamedTuple):
    """One frame of a dataset, without its pixels.

    Attributes:
        id: Unique within the dataset, and safe as a file name.
        name: The stem of the color file, or the id of a recorded frame.
        source: The name of the directory, archive or camera source that the frame came from.
        camera: The camera's name, if known.
        timestamp: Unix time in seconds, if known.
        group: The id of the first frame of the group that was assigned to a split as a whole.
        split: One of `SPLITS`, `WITHHELD`, or None if not assigned yet.
        recording: The id of the recording, for a recorded frame.
        sequence: The frame's number within its camera's stream, for a recorded frame.
        simulated: Whether the simulator rendered the frame.
        source_width: The width of the color image before resizing, in pixels.
        source_height: Its height.
        calibration: The camera's `Calibration` as JSON, if known.
        rgb_digest: The SHA-256 of the color array.
        depth_digest: The SHA-256 of the depth array, or None for a frame without depth.
        mask_digest: The SHA-256 of the mask, or None for an unlabeled frame.
        mask_origin: What produced the mask.
        glass_pixels: The number of glass pixels in the mask.
        background_pixels: The number of background pixels.
        valid_depth_glass_pixels: The number of glass pixels with valid depth.
        valid_depth_background_pixels: The number of background pixels with valid depth.
    """

    id: str
    name: str
    source: str
    camera: str | None
    timestamp: float | None
    group: str | None
    split: str | None
    recording: str | None
    sequence: int | None
    simulated: bool
    source_width: int
    source_height: int
    calibration: str | None
    rgb_digest: str
    depth_digest: str | None
    mask_digest: str | None
    mask_origin: str | None
    glass_pixels: int
    background_pixels: int
    valid_depth_glass_pixels: int
    valid_depth_background_pixels: int

    @property
    def is_labeled(self) -> bool:
        """Whether the frame has a mask. A draft is not a mask."""
        return self.mask_digest is not None

    @property
    def has_depth(self) -> bool:
        """Whether the frame has a depth image, valid or not."""
        return self.depth_digest is not None

    @property
    def glass_fraction(self) -> float:
        """Glass pixels over all pixels that are not ignored; 0 if there are none."""
        return self.glass_pixels / max(self.glass_pixels + self.background_pixels, 1)

    @property
    def content_key(self) -> str:
        """Equal for two records exactly when they give the same sample. Runs store it."""
        return f"{self.id}:{self.rgb_digest}:{self.depth_digest}:{self.mask_digest}"

    @property
    def metadata(self) -> FrameMetadata:
        """The fields that came from the frame's source."""
        return FrameMetadata(*(getattr(self, field) for field in FrameMetadata._fields))


@dataclass(frozen=True)
class DifficultFrame:
    """A frame of the difficult split.

    Attributes:
        id: The frame's id.
        miou: Its mean mIoU over the runs, in percent.
        run_mious: Its mIoU by run name; None if all of its pixels are ignored.
    """

    id: str
    miou: float
    run_mious: Mapping[str, float | None]


@dataclass(frozen=True)
class DifficultSplit:
    """The test frames with the lowest scores.

    Attributes:
        frames: In order of increasing mIoU. Empty if none were mined.
        test_fingerprint: The fingerprint of the labeled test frames when they were mined.
        requested_count: The number of frames that the user requested, if any.
        is_provisional: Whether smoke runs mined it, so that any real benchmark replaces it.
    """

    frames: tuple[DifficultFrame, ...] = ()
    test_fingerprint: str | None = None
    requested_count: int | None = None
    is_provisional: bool = False
