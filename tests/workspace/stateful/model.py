"""The reference model: what a workspace should contain. It imports nothing from the library.

Ids and automatic splits are the library's choice. The model copies those, after `invariants` has
checked them, and derives everything else from the inputs and the operations.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

import numpy as np

from tests.workspace.stateful.inputs import CLIP_STEP_PIXELS, SourceFrame

SPLITS = ("train", "val", "test")
_MIN_GROUPS_TO_SPLIT = 4


class Origin(Enum):
    SOURCE = auto()
    PERSON = auto()
    DRAFT = auto()
    ACCEPTED_DRAFT = auto()


@dataclass(eq=False)
class Label:
    """A mask or a draft, and the label that it replaced. A model's `pixels` are None."""

    origin: Origin
    pixels: np.ndarray | None = None
    previous: "Label | None" = None


@dataclass(eq=False)
class Frame:
    """A frame that was imported, as the version `files` of its source."""

    files: SourceFrame
    id: str | None = None
    label: Label | None = None
    split: str | None = None
    has_imported_split: bool = False
    is_removed: bool = False
    is_purged: bool = False

    @property
    def name(self):
        return self.files.name

    @property
    def origin(self):
        return self.label and self.label.origin

    @property
    def is_labeled(self):
        if self.origin is Origin.ACCEPTED_DRAFT:
            return self.split != "test"
        return self.origin in (Origin.SOURCE, Origin.PERSON)

    @property
    def has_draft(self):
        return self.label is not None and not self.is_labeled

    @property
    def has_glass(self):
        """Whether a person or a source marked glass."""
        return self.is_labeled and self.label.pixels is not None and bool(self.label.pixels.any())

    @property
    def has_known_label(self):
        """False if an accepted draft has no split, since it may then be a mask or a draft."""
        return self.origin is not Origin.ACCEPTED_DRAFT or self.split is not None

    @property
    def may_have_had_empty_mask(self):
        return any(
            label.origin is Origin.ACCEPTED_DRAFT
            or (label.pixels is not None and not label.pixels.any())
            for label in self._list_labels()
        )

    @property
    def content_key(self):
        """Differs between two states of the frame that train a model differently."""
        arrays = self.files.rgb, self.files.depth, self.label.pixels
        return self.name, self.split, *(array is None or array.tobytes() for array in arrays)

    def set_label(self, origin, pixels=None):
        self.label = Label(origin, pixels, self.label)

    def list_earlier_masks(self):
        return [label.pixels for label in self._list_labels()[1:] if label.pixels is not None]

    def _list_labels(self):
        """Return the current label, and then those before it."""
        labels = [self.label]
        while labels[-1]:
            labels.append(labels[-1].previous)
        return labels[:-1]


@dataclass(eq=False)
class TrainedRun:
    """A finished run.

    Attributes:
        seen_frames: The frames of train and val when it or one of its parents was trained.
        seen_ids: Their ids.
        inputs: The version of its code and of its frames. Other inputs must give another run.
    """

    directory: Path
    model_name: str
    requires_depth: bool
    seen_frames: list[SourceFrame]
    seen_ids: set[str]
    inputs: tuple


def is_near_duplicate(first, second):
    """Return whether two `SourceFrame`s must not be in different splits."""
    if first.scene == second.scene:
        return abs(first.offset_pixels - second.offset_pixels) <= CLIP_STEP_PIXELS
    return first.is_augmented and first.group == second.group


def is_related(first, second):
    """Return whether the library may treat two `SourceFrame`s as a leak."""
    return first.scene == second.scene or (first.group is not None and first.group == second.group)


@dataclass
class WorkspaceModel:
    """The expected state of one workspace.

    Attributes:
        frames: All frames that were ever added, by name.
        undo_stack: For each annotation import or set of drafts, the labels that it set by frame.
        is_random: Whether the last reset of the splits was random.
    """

    frames: dict[str, Frame] = field(default_factory=dict)
    purged_intervals: list[tuple[int, int]] = field(default_factory=list)
    undo_stack: list[dict[Frame, Label]] = field(default_factory=list)
    runs: list[TrainedRun] = field(default_factory=list)
    is_random: bool = False

    def list_frames(self, *splits):
        """Return the frames that are not removed, of `splits` if any are given."""
        frames = (frame for frame in self.frames.values() if not frame.is_removed)
        return [frame for frame in frames if not splits or frame.split in splits]

    def list_usable_frames(self, split, requires_depth=False):
        return [
            frame
            for frame in self.list_frames(split)
            if frame.is_labeled and not (requires_depth and frame.files.depth is None)
        ]

    def import_frame(self, files, split, exported_label=None):
        """Add or update a frame, and return whether `split` conflicts with its existing one.

        `exported_label` is a mask that was made by labeling in another workspace.
        """
        frame = self.frames.get(files.name)
        if frame is None and not self._is_excluded(files):
            frame = self.frames[files.name] = Frame(files)
        if frame is None or frame.is_removed:
            return False
        has_new_mask = files.mask is not frame.files.mask and frame.origin is Origin.SOURCE
        if files.mask is not None and (has_new_mask or not frame.is_labeled):
            frame.set_label(Origin.SOURCE, files.mask)
        elif exported_label and not frame.is_labeled:
            is_rejected = exported_label.origin is Origin.ACCEPTED_DRAFT and frame.split == "test"
            if not is_rejected:
                frame.set_label(exported_label.origin, exported_label.pixels)
        frame.files = files
        if split and not frame.split:
            frame.split, frame.has_imported_split = split, True
        return split not in (None, frame.split) and frame.split != "withheld"

    def import_exported_frame(self, frame):
        """Like `import_frame`, for a `Frame` of another workspace."""
        return self.import_frame(
            frame.files, frame.split, frame.label if frame.is_labeled else None
        )

    def _is_excluded(self, files):
        removed_frames = (frame for frame in self.frames.values() if frame.is_removed)
        return any(frame.files.color_key == files.color_key for frame in removed_frames) or any(
            start <= (files.timestamp or 0) <= end for start, end in self.purged_intervals
        )

    def set_labels(self, labels_by_frame):
        """Apply an (origin, pixels) to each frame, as one step that can be undone."""
        for frame, (origin, pixels) in labels_by_frame.items():
            frame.set_label(origin, pixels)
        if labels_by_frame:
            self.undo_stack.append({frame: frame.label for frame in labels_by_frame})

    def undo_labels(self):
        for frame, label in self.undo_stack.pop().items():
            if frame.label is label:
                frame.label = label.previous

    def reset_splits(self, is_random):
        self.is_random = is_random
        for frame in self.frames.values():
            frame.split, frame.has_imported_split = None, False

    def list_empty_splits(self):
        return [split for split in SPLITS if not self.list_frames(split)]

    def may_reject_split(self, reset=False):
        """Return whether too few independent frames are available to fill the empty splits."""
        frames = self.list_frames() if reset else self.list_frames("train", None)
        # A copy may join the group of its original, so it does not count.
        groups = {frame.files.group or frame.name for frame in frames if not frame.files.is_copy}
        return (reset or bool(self.list_empty_splits())) and len(groups) < _MIN_GROUPS_TO_SPLIT

    def is_leak(self, frame, files):
        """Return whether `frame` must not be scored by a run that has seen `files`."""
        if frame.name == files.name or frame.files.color_key == files.color_key:
            return True
        other = self.frames.get(files.name)
        is_exempt = (
            self.is_random
            and not frame.has_imported_split
            and not (other and other.has_imported_split)
        )
        return not is_exempt and is_near_duplicate(frame.files, files)

    def list_leaks(self, run, frames):
        """Return the names of each test frame and seen frame that forbid a score."""
        pairs = ((frame, files) for frame in frames for files in run.seen_frames)
        return [(frame.name, files.name) for frame, files in pairs if self.is_leak(frame, files)]

    def may_reject_run(self, run, frames):
        """Return whether the library may report a leak between `run` and the test `frames`."""
        current_files = {frame.files for frame in self.list_frames("train", "val")}
        follows_random_protocol = (
            self.is_random
            and not any(frame.has_imported_split for frame in self.frames.values())
            and current_files.issuperset(run.seen_frames)
        )
        if follows_random_protocol:
            return bool(self.list_leaks(run, frames))
        return any(is_related(frame.files, files) for frame in frames for files in run.seen_frames)
