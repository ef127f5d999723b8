"""Random source directories, whose frames record how they are related to each other."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path

import cv2
import numpy as np

from tests.helpers import HEIGHT, SIZE, WIDTH, make_box_mask, save_image

CLIP_STEP_PIXELS = 4
_SEQUENCE_DURATION_SECONDS = 10
_FIRST_TIMESTAMP = 1_693_000_000
_SEQUENCE_INTERVAL_SECONDS = 1000
_NAME_STYLES = ("unix", "embedded", "wall clock")
_SPLIT_DIRECTORIES = {"train": "train", "val": "val", "test": "test", "test_hard": "test"}


@dataclass(frozen=True, eq=False)
class SourceFrame:
    """One version of a frame's files.

    Attributes:
        name: The stem of its files, which is unique among all sources.
        scene: Equal for frames that were cropped or copied from one image.
        offset_pixels: The horizontal position of the crop in the scene.
        group: Equal for frames that must stay together: a sequence, a clip or augmented copies.
        timestamp: The time in `name`, in seconds.
        subdirectory: A key of `_SPLIT_DIRECTORIES`, or empty.
        encoding: "png", "jpeg" or "enlarged".
    """

    name: str
    scene: str
    rgb: np.ndarray = field(repr=False)
    depth: np.ndarray | None = field(repr=False)
    mask: np.ndarray | None = field(repr=False)
    offset_pixels: int = 0
    group: str | None = None
    timestamp: int | None = None
    is_augmented: bool = False
    is_copy: bool = False
    subdirectory: str = ""
    encoding: str = "png"

    @property
    def split(self):
        return _SPLIT_DIRECTORIES.get(self.subdirectory)

    @property
    def color_key(self):
        """Equal for frames whose color files decode to the same pixels."""
        return self.rgb.tobytes(), self.encoding


@dataclass(eq=False)
class Source:
    """A directory of frames. `omitted_frames` are the rest of a timed sequence."""

    directory: Path
    frames: list[SourceFrame]
    omitted_frames: list[SourceFrame] = field(default_factory=list)
    name_style: str | None = None
    is_edited: bool = False

    def write_files(self):
        for frame in self.frames:
            _write_frame(self.directory / frame.subdirectory, frame)

    def format_time(self, timestamp):
        """Return `timestamp` as a user would read it from the file names."""
        if self.name_style == "wall clock":
            return _format_wall_clock(timestamp, "%Y-%m-%dT%H:%M:%S")
        return timestamp

    def __str__(self):
        frames = (
            f"{frame.subdirectory}/{frame.name}".lstrip("/")
            + ("" if frame.mask is None else " +mask")
            for frame in self.frames
        )
        depth = "without" if self.frames[0].depth is None else "with"
        return f"{self.directory.name} {depth} depth [{', '.join(frames)}]"


def make_box(generator):
    """Return the left, top, right and bottom of a random rectangle."""
    left, top = generator.randrange(2, 30), generator.randrange(2, 20)
    return left, top, left + generator.randrange(10, 30), top + generator.randrange(10, 25)


def make_mask(generator):
    """Return two rectangles, so that no two masks are equal or nearly equal by chance."""
    return make_box_mask(*make_box(generator)) ^ make_box_mask(*make_box(generator))


def create_source(generator, parent_directory, number, kind, earlier_sources):
    """Write a source of a kind in `SOURCE_KINDS`, or of photos if that kind is impossible."""
    source = Source(parent_directory / f"{kind}{number}", [])
    SOURCE_KINDS[kind](generator, source, number, earlier_sources)
    if not source.frames:
        return create_source(generator, parent_directory, number, "photos", earlier_sources)
    has_depth = generator.random() < 0.75
    labeled_fraction = generator.choice([0, 0.6, 0.6, 1, 1])
    has_splits = kind in ("photos", "copies", "augmented") and generator.random() < 0.35
    # "test_hard" is a split only beside another split's directory.
    subdirectories = ["train", *generator.choices(list(_SPLIT_DIRECTORIES), (4, 1, 2, 1), k=20)]
    for index, frame in enumerate(source.frames):
        source.frames[index] = replace(
            frame,
            depth=_make_depth(generator) if has_depth else None,
            mask=make_mask(generator) if generator.random() < labeled_fraction else None,
            subdirectory=subdirectories[index] if has_splits else "",
        )
    source.write_files()
    return source


def create_test_copies(generator, parent_directory, number, originals):
    """Write a source whose `test` directory contains a labeled copy of each of `originals`."""
    frames = [
        replace(frame, depth=_make_depth(generator), mask=make_mask(generator), subdirectory="test")
        for frame in _copy_frames(generator, number, originals)
    ]
    source = Source(parent_directory / f"copies{number}", frames)
    source.write_files()
    return source


def edit_source(generator, source):
    """Change one file of each of a few frames, and return a description."""
    edits = []
    for index in generator.sample(range(len(source.frames)), min(len(source.frames), 3)):
        frame = source.frames[index]
        changes = {"rgb": cv2.add(frame.rgb, (25, 25, 25, 0)), "mask": make_mask(generator)}
        if frame.depth is not None:
            changes["depth"] = _make_depth(generator)
        role = generator.choice(list(changes))
        source.frames[index] = replace(frame, **{role: changes[role]})
        edits.append(f"{role} of {frame.name}")
    source.is_edited = True
    source.write_files()
    return ", ".join(edits)


def write_png_masks(directory, masks_by_id):
    for frame_id, mask in masks_by_id.items():
        save_image(directory / f"{frame_id}.png", mask * 255)


def write_coco_masks(directory, masks_by_id):
    """Write uncompressed RLE. An image with an empty mask is listed without an annotation."""
    images, annotations = [], []
    for number, (frame_id, mask) in enumerate(masks_by_id.items(), 1):
        size = {"width": WIDTH, "height": HEIGHT}
        images.append({"id": number, "file_name": f"{frame_id}.png", **size})
        if mask.any():
            boundaries = np.flatnonzero(np.diff(mask.ravel(order="F"), prepend=0, append=2))
            rle = {"size": [HEIGHT, WIDTH], "counts": np.diff(boundaries, prepend=0).tolist()}
            annotations.append(
                {"id": number, "image_id": number, "category_id": 1, "segmentation": rle}
            )
    categories = [{"id": 1, "name": "glass"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    directory.mkdir(parents=True)
    (directory / "instances.json").write_text(json.dumps(document))


def _add_photos(generator, source, number, earlier_sources):
    source.frames = [
        _make_frame(generator, f"photo{number}_{index}") for index in range(generator.randint(5, 8))
    ]


def _add_sequence(generator, source, number, earlier_sources):
    """Add frames of unrelated scenes, so that only their times show that they belong together."""
    source.name_style = generator.choice(_NAME_STYLES)
    frames = []
    for second in range(_SEQUENCE_DURATION_SECONDS):
        timestamp = _FIRST_TIMESTAMP + number * _SEQUENCE_INTERVAL_SECONDS + second
        name = {
            "unix": f"{timestamp}.000000",
            "embedded": f"frame_{timestamp}",
            "wall clock": _format_wall_clock(timestamp, "IMG_%Y%m%d_%H%M%S"),
        }[source.name_style]
        frames.append(_make_frame(generator, name, group=f"sequence{number}", timestamp=timestamp))
    indices = generator.sample(range(len(frames)), generator.randint(4, 7))
    source.frames = [frames[index] for index in sorted(indices)]
    source.omitted_frames = [frame for frame in frames if frame not in source.frames]


def _add_neighbors(generator, source, number, earlier_sources):
    if candidates := [earlier for earlier in earlier_sources if earlier.omitted_frames]:
        sequence = generator.choice(candidates)
        source.name_style = sequence.name_style
        source.frames, sequence.omitted_frames = sequence.omitted_frames, []


def _add_clip(generator, source, number, earlier_sources):
    """Add the frames of a camera that pans, with names that contain no time."""
    frame_count = generator.randint(4, 7)
    scene = _make_scene(generator, WIDTH + CLIP_STEP_PIXELS * frame_count)
    clip = f"clip{number}"
    for index in range(frame_count):
        offset = index * CLIP_STEP_PIXELS
        rgb = scene[:, offset : offset + WIDTH].copy()
        source.frames.append(SourceFrame(f"{clip}_{index}", clip, rgb, None, None, offset, clip))


def _add_copies(generator, source, number, earlier_sources):
    frames = (frame for earlier in earlier_sources for frame in earlier.frames)
    originals = [frame for frame in frames if not frame.is_copy]
    originals = generator.sample(originals, min(len(originals), 5))
    source.frames = _copy_frames(generator, number, originals)


def _copy_frames(generator, number, originals):
    copies = []
    for index, original in enumerate(originals):
        change = generator.choice(["exact", "mirrored", "jpeg", "enlarged"])
        copies.append(
            SourceFrame(
                f"copy{number}_{index}_{change}",
                original.scene,
                original.rgb[:, ::-1].copy() if change == "mirrored" else original.rgb,
                None,
                None,
                original.offset_pixels,
                encoding=change if change in ("jpeg", "enlarged") else "png",
                is_copy=True,
            )
        )
    return copies


def _add_augmented_copies(generator, source, number, earlier_sources):
    """Add pairs of unrelated images, so that only Roboflow's names show their common original."""
    for index in range(3):
        stem = f"window{number}x{index}"
        for suffix in ("a", "b"):
            name = f"{stem}_jpg.rf.{suffix * 32}"
            source.frames.append(_make_frame(generator, name, group=stem, is_augmented=True))


SOURCE_KINDS = {
    "photos": _add_photos,
    "sequence": _add_sequence,
    "neighbors": _add_neighbors,
    "clip": _add_clip,
    "copies": _add_copies,
    "augmented": _add_augmented_copies,
}


def _make_frame(generator, name, **attributes):
    return SourceFrame(name, name, _make_scene(generator, WIDTH), None, None, **attributes)


def _make_scene(generator, width):
    """Return noise at several scales, which has both the layout and the detail of a photo."""
    noise = np.random.default_rng(generator.getrandbits(32))
    image = np.full((HEIGHT, width, 3), 115.0)
    for cell_pixels, amplitude in ((16, 26), (8, 16), (3, 12)):
        cells = noise.normal(0, amplitude, (HEIGHT // cell_pixels + 1, width // cell_pixels + 1))
        image += cv2.resize(cells, (width, HEIGHT), interpolation=cv2.INTER_CUBIC)[..., None]
    return (image + noise.uniform(-15, 15, 3)).clip(0, 255).astype(np.uint8)


def _make_depth(generator):
    depth = np.add.outer(np.arange(HEIGHT), np.arange(WIDTH)) * 7 + generator.randint(800, 2000)
    return (depth * (1 - make_box_mask(*make_box(generator)))).astype(np.uint16)


def _format_wall_clock(timestamp, pattern):
    return datetime.fromtimestamp(timestamp, timezone.utc).strftime(pattern)


def _write_frame(directory, frame):
    scale = 2 if frame.encoding == "enlarged" else 1
    size = tuple(edge * scale for edge in SIZE)
    suffix = ".jpg" if frame.encoding == "jpeg" else ".png"
    rgb = cv2.resize(frame.rgb, size, interpolation=cv2.INTER_LINEAR)
    save_image(directory / "images" / f"{frame.name}{suffix}", rgb, quality=80)
    mask = None if frame.mask is None else frame.mask * 255
    for role, pixels in (("depth", frame.depth), ("masks", mask)):
        if pixels is not None:
            pixels = pixels.repeat(scale, axis=0).repeat(scale, axis=1)
            save_image(directory / role / f"{frame.name}.png", pixels)
