"""The inputs of prediction: a split, paths or live cameras, each as one stream of frames."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mjuglass.core import (
    Array,
    ConflictError,
    Diagnostics,
    InputGuard,
    InvalidInputError,
    Size,
    WorkspacePaths,
    map_in_threads,
    resize_nearest,
)
from mjuglass.dataset import FrameMetadata, GlassDataset
from mjuglass.formats import FileEntry, get_directory_role, list_unique_files
from mjuglass.geometry import Calibration, Mount, Rig
from mjuglass.importers import ImportOptions, SourceFrame, find_sources

if TYPE_CHECKING:
    from mjuglass.capture import LiveStream


class InputFrame(NamedTuple):
    """A decoded frame, whose `name` is the stem of its output files. `calibration` is JSON."""

    name: str
    metadata: FrameMetadata
    rgb: Array
    depth: Array | None
    calibration: str | None


@dataclass(frozen=True)
class InputStream:
    """Frames to predict, which can be iterated once.

    Attributes:
        frames: The frames.
        frame_count: Their expected number, or None for live cameras.
        cameras: The names of their cameras, where None is an unknown camera.
        mounts: How recorded cameras were mounted, by recording id and camera name.
        rig: The rig of live cameras.
        live_stream: The running cameras.
    """

    frames: Iterable[InputFrame]
    frame_count: int | None
    cameras: Collection[str | None]
    mounts: Mapping[tuple[str, str], Mount] = field(default_factory=dict)
    rig: Rig | None = None
    live_stream: "LiveStream | None" = None


def open_split(paths: WorkspacePaths, split: str, read_mounts: bool) -> InputStream:
    """Return a split's frames, named by id. `read_mounts` reads the workspace's recordings."""
    data = GlassDataset(paths.root, split)

    def read_input_frame(index: int) -> InputFrame:
        sample, record = data[index], data.records[index]
        depth = sample["depth"] if record.has_depth else None
        return InputFrame(record.id, record.metadata, sample["rgb"], depth, record.calibration)

    mounts = {}
    if read_mounts:
        from mjuglass.importers import RecordingReader

        first_files = sorted(paths.recordings.glob("*/*00000.mcap"))
        mounts = RecordingReader(first_files, Diagnostics(), {}, data.size).mounts
    frames = map_in_threads(read_input_frame, range(len(data)))
    return InputStream(frames, len(data), {record.camera for record in data.records}, mounts)


def open_paths(
    input_paths: Sequence[Path],
    output_directory: Path,
    options: ImportOptions,
    diagnostics: Diagnostics,
    resources: ExitStack,
) -> InputStream:
    """Return the frames that an import of `input_paths` would find, except earlier outputs."""
    entries = list_unique_files(input_paths, resources)
    entries = _exclude_outputs(entries, input_paths, output_directory)
    sources = find_sources(entries, options, diagnostics, ", ".join(map(str, input_paths)))
    frame_sets = [frame_set for source in sources for frame_set in source.open_frame_sets(None)]
    names = _make_unique_names([entry for item in frame_sets for entry in item.color_files])

    def decode_frame(frame: SourceFrame) -> InputFrame:
        rgb, depth = frame.decode_images()
        depth = None if depth is None else resize_nearest(depth, Size.from_image(rgb))
        name = names.get(frame.location) or frame.id or frame.metadata.name
        return InputFrame(name, frame.metadata, rgb, depth, frame.calibration)

    source_frames = chain.from_iterable(frame_set.frames for frame_set in frame_sets)
    return InputStream(
        frames=diagnostics.map_inputs(decode_frame, source_frames),
        frame_count=sum(frame_set.frame_count for frame_set in frame_sets),
        cameras={camera for frame_set in frame_sets for camera in frame_set.cameras},
        mounts={key: mount for frame_set in frame_sets for key, mount in frame_set.mounts.items()},
    )


def _exclude_outputs(
    entries: list[FileEntry], input_paths: Sequence[Path], output_directory: Path
) -> list[FileEntry]:
    input_guard = InputGuard(path if path.is_dir() else path.parent for path in input_paths)
    input_guard.check_output(output_directory)
    output_directory = output_directory.resolve()
    containers_in_output = {
        container
        for container in {entry.container for entry in entries}
        if Path(container).resolve().is_relative_to(output_directory)
    }
    if containers_in_output and get_directory_role(output_directory.name):
        raise ConflictError(
            "is part of the input. Choose another output directory.", output_directory
        )
    return [
        entry
        for entry in entries
        if entry.container not in containers_in_output
        or entry.root.resolve().is_relative_to(output_directory)
    ]


def _make_unique_names(color_files: list[FileEntry]) -> dict[str, str]:
    """Return each image's stem by location, prefixed with its directories if the stem repeats.

    Raises:
        InvalidInputError: If two names are still equal.
    """
    stem_counts = Counter(entry.stem.casefold() for entry in color_files)
    names = {}
    entries_by_name: dict[str, FileEntry] = {}
    for entry in color_files:
        name = entry.stem
        if stem_counts[name.casefold()] > 1:
            name = "-".join([*(entry.directories or [Path(entry.container).name]), name])
        if (first_entry := entries_by_name.setdefault(name.casefold(), entry)) is not entry:
            raise InvalidInputError(f"{first_entry} and {entry} would share one mask. Rename one.")
        names[str(entry)] = name
    return names


def open_cameras(
    paths: WorkspacePaths,
    source: str,
    rig_file: Path | None,
    duration_seconds: float | None,
    resources: ExitStack,
) -> InputStream:
    """Return the newest frames of live cameras, which start when the stream is iterated."""
    from mjuglass.capture import CaptureSettings, LiveStream, parse_source, resolve_rig
    from mjuglass.importers import make_frame_metadata

    settings = CaptureSettings(
        parse_source(source), duration_seconds=duration_seconds, keep_raw=False
    )
    rig = resolve_rig(settings.source, None, rig_file, paths.rig_file)
    live_stream = LiveStream(rig, settings)

    def iterate_frames() -> Iterator[InputFrame]:
        for header, rgb, depth in resources.enter_context(closing(live_stream.iterate_frames())):
            calibration = Calibration.parse(header.calibration, header.camera).model_dump_json()
            yield InputFrame(header.frame_id, make_frame_metadata(header), rgb, depth, calibration)

    return InputStream(iterate_frames(), None, set(rig.cameras), rig=rig, live_stream=live_stream)
