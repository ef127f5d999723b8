"""Previews of a running capture, read from the end of the file that it is writing."""

import base64
import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from mjuglass.core import NANOSECONDS_PER_SECOND, colorize_depth
from mjuglass.formats import encode_jpeg

_MAX_AGE_SECONDS = 3.0
_TAIL_BYTES = 16 << 20


class CameraPreview(TypedDict):
    """A camera's latest frame. `images` holds color and depth as base64 JPEG."""

    camera: str
    simulated: bool
    valid_depth_fraction: float
    images: list[str]


def find_active_file(recordings_directory: Path) -> Path | None:
    """Return the recording file that is being written, if there is one."""
    with suppress(OSError):
        files = [(path.stat().st_mtime, path) for path in recordings_directory.glob("*/*.mcap")]
        if files:
            modification_time, path = max(files)
            if abs(time.time() - modification_time) < _MAX_AGE_SECONDS:
                return path
    return None


def read_previews(recordings_directory: Path) -> list[CameraPreview]:
    """Return the latest frame of each camera that is recording, in name order."""
    if (path := find_active_file(recordings_directory)) is None:
        return []
    from mjuglass.recording import decode_frame, find_last_frames, read_frame_header

    previews: dict[str, CameraPreview] = {}
    chunks = find_last_frames(path, _TAIL_BYTES)
    for chunk in chunks:
        if chunks[0].time_ns - chunk.time_ns > _MAX_AGE_SECONDS * NANOSECONDS_PER_SECOND:
            break  # A camera that has stopped must not appear to be live.
        with suppress(KeyError):  # The chunk is corrupt.
            if read_frame_header(chunk.peek_messages(), path).camera in previews:
                continue
            header, rgb, depth = decode_frame(dict(chunk.read_messages() or ()), path)
            jpegs = map(encode_jpeg, (rgb, colorize_depth(depth)))
            previews[header.camera] = CameraPreview(
                camera=header.camera,
                simulated=header.simulated,
                valid_depth_fraction=float((depth > 0).mean()),
                images=[base64.b64encode(jpeg).decode() for jpeg in jpegs],
            )
    return [previews[camera] for camera in sorted(previews)]
