"""Reading the frames of recordings."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mjuglass.core import (
    DEFAULT_SIZE,
    NANOSECONDS_PER_SECOND,
    Array,
    Diagnostics,
    InvalidInputError,
    NextStep,
    Size,
    SkipReason,
    compute_digest,
    format_count,
    locate_errors,
    map_in_threads,
    track_progress,
)
from mjuglass.dataset import SIMULATOR_ORIGIN, FrameMetadata
from mjuglass.formats import decode_color, ros_messages
from mjuglass.geometry import Calibration, Mount
from mjuglass.importers.base import ALL_CAMERAS, DecodedImages, FrameSet, SourceFrame
from mjuglass.importers.recording.descriptors import (
    FrameDescriptor,
    compute_descriptor,
    get_source_name,
)
from mjuglass.recording import (
    ChunkLocation,
    EventType,
    FileScan,
    FrameHeader,
    Topic,
    estimate_lost_seconds,
    read_document,
    read_frame_header,
    scan_file,
)

# Submitting one frame to a thread would cost a tenth of describing it.
_FRAMES_PER_TASK = 32
_HEADER_BYTES = 64
_MAX_TRUNCATED_HEADER_BYTES = 40


class RecordingReader:
    """Reads MCAP files that share their events, such as those of one recording.

    Args:
        files: The files. Frames that a running capture appends later are ignored.
        diagnostics: Receives what was corrupt or left out.
        calibrations: Realign raw depth with these, by camera name or `ALL_CAMERAS`.
        size: The size of realigned depth.

    Attributes:
        cameras: The names of all cameras.
        mounts: How they were mounted, by recording id and camera name.
    """

    def __init__(
        self,
        files: Sequence[Path],
        diagnostics: Diagnostics,
        calibrations: Mapping[str, Calibration],
        size: Size,
    ) -> None:
        self._diagnostics = diagnostics
        self._calibrations = calibrations
        self._size = size
        self._swapped_epochs: set[tuple[str, str, int]] = set()
        self._frame_counts: dict[Path, int] = {}
        self._described_chunks: set[ChunkLocation] = set()
        self.cameras: set[str] = set()
        self.mounts: dict[tuple[str, str], Mount] = {}
        for path in files:
            scan = scan_file(path)
            self._frame_counts[path] = sum(chunk.is_frame for chunk in scan.chunks)
            self._read_metadata(scan)

    def describe_frames(self, path: Path) -> list[FrameDescriptor]:
        """Return a descriptor for each importable frame of one file."""
        chunks = self._list_frame_chunks(scan_file(path))
        starts = range(0, len(chunks), _FRAMES_PER_TASK)
        tasks = [chunks[start : start + _FRAMES_PER_TASK] for start in starts]
        results = map_in_threads(lambda task: list(map(self._describe_frame, task)), tasks)
        descriptors = chain.from_iterable(results)
        return list(filter(None, track_progress(descriptors, f"Scanning {path.name}", len(chunks))))

    def open_frame_set(
        self, path: Path, selected_chunks: Collection[ChunkLocation] | None = None
    ) -> FrameSet:
        """Return the frames of one file, or only the selected ones of those that were described."""
        if selected_chunks is None:
            frame_count = self._frame_counts[path]
        else:
            frame_count = sum(chunk.path == path for chunk in selected_chunks)
        swapped_ids: set[str] = set()
        frames = self._iterate_frames(path, selected_chunks, swapped_ids)
        return FrameSet(
            frame_count, frames, cameras=self.cameras, mounts=self.mounts, invalid_ids=swapped_ids
        )

    @property
    def has_swaps(self) -> bool:
        """Whether any frames have the color of another camera."""
        return bool(self._swapped_epochs)

    def _read_metadata(self, scan: FileScan) -> None:
        chunks = (chunk for chunk in scan.chunks if not chunk.is_frame)
        for topic, data in chain.from_iterable(chunk.read_messages() or [] for chunk in chunks):
            if topic == Topic.RIG:
                self._read_rig(read_document(data, scan.path), scan.path)
            elif topic == Topic.EVENTS:
                event = read_document(data, scan.path)
                if event["event"] == EventType.STREAMS_SWAPPED.value:
                    self._swapped_epochs.add((event["recording"], event["camera"], event["stint"]))

    def _read_rig(self, rig: dict[str, Any], path: Path) -> None:
        cameras = rig["cameras"]
        if not rig["raw"] and self._calibrations.keys() & {ALL_CAMERAS, *cameras}:
            raise InvalidInputError(
                "was recorded without raw depth, so it cannot be realigned. Import it separately.",
                path,
            )
        recorded_calibrations = [
            camera["calibration"]
            for name, camera in cameras.items()
            if name not in self._calibrations
        ]
        if ALL_CAMERAS in self._calibrations and any(
            calibration != recorded_calibrations[0] for calibration in recorded_calibrations
        ):
            raise InvalidInputError(
                f"its cameras ({', '.join(cameras)}) have different calibrations, so one cannot "
                "apply to all.",
                path,
                NextStep.NAME_CAMERA,
            )
        self.cameras.update(cameras)
        for name, camera in cameras.items():
            mount = {key: camera[key] for key in Mount.model_fields}
            self.mounts[rig["recording"], name] = Mount.parse(mount, path)

    def _list_frame_chunks(self, scan: FileScan) -> list[ChunkLocation]:
        return [chunk for chunk in scan.chunks if chunk.is_frame][: self._frame_counts[scan.path]]

    def _is_swapped(self, header: FrameHeader) -> bool:
        return (header.recording, header.camera, header.stream_epoch) in self._swapped_epochs

    def _describe_frame(self, chunk: ChunkLocation) -> FrameDescriptor | None:
        try:
            messages = chunk.peek_messages()
            header = read_frame_header(messages, chunk.path)
            if self._is_swapped(header):
                return None
            encoded_color = ros_messages.decode_compressed_image(messages[Topic.COLOR])
            descriptor = compute_descriptor(header, chunk, encoded_color)
        except Exception:  # These bytes have no checksum yet. The full read reports corruption.
            return None
        if descriptor:
            self._described_chunks.add(chunk)
        return descriptor

    def _iterate_frames(
        self, path: Path, selected_chunks: Collection[ChunkLocation] | None, swapped_ids: set[str]
    ) -> Iterator[SourceFrame]:
        scan = scan_file(path)
        all_chunks = self._list_frame_chunks(scan)
        chunks = [
            chunk
            for chunk in all_chunks
            if selected_chunks is None
            or chunk in selected_chunks
            or chunk not in self._described_chunks
        ]
        valid_count = len(all_chunks) - len(chunks)
        lost_bytes = sum(end - start for start, end in scan.corrupt_ranges)
        results = map_in_threads(ChunkLocation.read_messages, chunks)
        for chunk, message_list in zip(chunks, results, strict=True):
            if message_list is None:
                lost_bytes += chunk.compressed_bytes
            elif Topic.FRAME in (messages := dict(message_list)):
                header = read_frame_header(messages, path)
                valid_count += 1
                if self._is_swapped(header):
                    swapped_ids.add(header.frame_id)
                else:
                    yield self._make_source_frame(header, messages, path)
        self._report_file(scan, valid_count, len(swapped_ids), lost_bytes)

    def _report_file(
        self, scan: FileScan, valid_count: int, swapped_count: int, lost_bytes: int
    ) -> None:
        diagnostics = self._diagnostics
        if not valid_count:
            if _has_foreign_header(scan.path):
                diagnostics.add_failure(
                    InvalidInputError("is not an mjuglass recording.", scan.path)
                )
            else:
                diagnostics.skip_file(scan.path, SkipReason.EMPTY_RECORDING)
            return
        diagnostics.used_file_count += 1
        lost_seconds = estimate_lost_seconds(scan, lost_bytes)
        diagnostics.lost_seconds += lost_seconds
        if lost_bytes or not scan.is_finished:
            state = "is corrupt" if scan.is_finished else "is truncated or still being written"
            diagnostics.add_warning(
                f"{state}. Recovered {format_count(valid_count, 'frame')}; about "
                f"{lost_seconds:.2f} seconds are lost.",
                scan.path,
            )
        if swapped_count:
            diagnostics.add_warning(
                f"left out {format_count(swapped_count, 'frame')} whose color and depth came from "
                "different cameras.",
                scan.path,
            )

    def _find_new_calibration(
        self, camera: str, recorded: Calibration, path: Path
    ) -> Calibration | None:
        new = self._calibrations.get(camera) or self._calibrations.get(ALL_CAMERAS)
        if new is None:
            return None
        with locate_errors(f"{path}: {camera}"):
            calibration = new.scale_to_streams(recorded.depth.size, recorded.color.size)
        if "depth_unit_mm" in new.model_fields_set:
            return calibration
        return calibration.model_copy(update={"depth_unit_mm": recorded.depth_unit_mm})

    def _make_source_frame(
        self, header: FrameHeader, messages: dict[int, memoryview], path: Path
    ) -> SourceFrame:
        location = f"{path}: frame {header.frame_id}"
        recorded_calibration = Calibration.parse(header.calibration, location)
        new_calibration = self._find_new_calibration(header.camera, recorded_calibration, path)

        def decode_images() -> DecodedImages:
            encoded_color = ros_messages.decode_compressed_image(messages[Topic.COLOR])
            rgb, _ = decode_color(encoded_color, location)
            if new_calibration is None:
                return DecodedImages(rgb, ros_messages.decode_image(messages[Topic.ALIGNED_DEPTH]))
            if Topic.RAW_DEPTH not in messages:
                raise InvalidInputError("has no raw depth to realign.", location)
            aligner = _create_aligner(new_calibration.resize_color(self._size))
            return DecodedImages(rgb, aligner(ros_messages.decode_image(messages[Topic.RAW_DEPTH])))

        def decode_mask() -> Array:
            return (ros_messages.decode_image(messages[Topic.MASK]) > 0).view(np.uint8)

        calibration_json = (new_calibration or recorded_calibration).model_dump_json()
        return SourceFrame(
            make_frame_metadata(header),
            location=str(path),
            input_digest=compute_digest(header.frame_id, calibration_json),
            decode_images=decode_images,
            decode_mask=decode_mask if Topic.MASK in messages else None,
            id=header.frame_id,
            calibration=calibration_json,
            mask_origin=SIMULATOR_ORIGIN,
            replaces_depth=new_calibration is not None,
        )


def list_swapped_frame_ids(files: Sequence[Path]) -> set[str]:
    """Return the frames of one recording whose color came from another camera."""
    reader = RecordingReader(files, Diagnostics(), {}, DEFAULT_SIZE)
    frame_ids: set[str] = set()
    for path in files if reader.has_swaps else ():
        frame_set = reader.open_frame_set(path)
        deque(frame_set.frames, maxlen=0)
        frame_ids.update(frame_set.invalid_ids)
    return frame_ids


def make_frame_metadata(header: FrameHeader) -> FrameMetadata:
    """Return the metadata of a recorded or live frame."""
    return FrameMetadata(
        name=header.frame_id,
        source=get_source_name(header),
        camera=header.camera,
        timestamp=header.time_ns / NANOSECONDS_PER_SECOND,
        recording=header.recording,
        sequence=header.sequence,
        simulated=header.simulated,
    )


@lru_cache(maxsize=16)
def _create_aligner(calibration: Calibration) -> Callable[[Array], Array]:
    from mjuglass.geometry import Aligner

    return Aligner(calibration)


def _has_foreign_header(path: Path) -> bool:
    """Return whether another program wrote `path`.

    An empty, zero-filled or truncated header returns False, because power loss can produce it.
    """
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES).rstrip(b"\0")
    is_truncated = len(head) <= _MAX_TRUNCATED_HEADER_BYTES and b"\x89MCAP0".startswith(head[:6])
    return b"mjuglass" not in head and not is_truncated
