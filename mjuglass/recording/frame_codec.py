"""Encoding and decoding the messages in the chunk of an RGB-D frame."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mjuglass.core import (
    DEFAULT_SIZE,
    Array,
    InvalidInputError,
    Size,
    check_format_version,
    resize_nearest,
)
from mjuglass.formats import decode_color, ros_messages
from mjuglass.geometry import Calibration
from mjuglass.recording.schema import FORMAT_VERSION, FrameHeader, Topic


def format_optical_frame(camera: str, sensor: str) -> str:
    """Return the ROS coordinate frame of a camera's "color" or "depth" sensor."""
    return f"{camera}_{sensor}_optical_frame"


def encode_camera_infos(
    camera: str, calibration: Calibration, color_time_ns: int, depth_time_ns: int
) -> dict[Topic, memoryview]:
    """Return the CameraInfo messages of color, aligned depth and raw depth.

    Each has the timestamp of its image, because ROS matches the two by exact time.
    """
    color_frame = format_optical_frame(camera, "color")
    depth_frame = format_optical_frame(camera, "depth")
    aligned_intrinsics = calibration.resize_color(DEFAULT_SIZE).color
    encode_info = ros_messages.encode_camera_info
    return {
        Topic.COLOR_INFO: encode_info(color_time_ns, color_frame, calibration.color),
        Topic.ALIGNED_INFO: encode_info(depth_time_ns, color_frame, aligned_intrinsics),
        Topic.DEPTH_INFO: encode_info(depth_time_ns, depth_frame, calibration.depth),
    }


def encode_frame_header(header: FrameHeader) -> memoryview:
    """Return the `Topic.FRAME` message of `header`."""
    return ros_messages.encode_json(
        {
            "format_version": header.format_version,
            "recording": header.recording,
            "source": header.source,
            "simulated": header.simulated,
            "camera": header.camera,
            "sequence": header.sequence,
            "stint": header.stream_epoch,
            "time": header.time_ns,
            "skew": header.skew_ns,
            "calibration": header.calibration,
        }
    )


def read_frame_header(messages: Mapping[int, memoryview], path: Path) -> FrameHeader:
    """Decode the header of a frame.

    Args:
        messages: The messages of the frame's chunk, by topic.
        path: The recording file, for error messages.

    Raises:
        KeyError: If `messages` has no header, or the header lacks a field.
        InvalidInputError: If another program wrote the message.
        UnsupportedVersionError: If a later release wrote it.
    """
    document = read_document(messages[Topic.FRAME], path)
    return FrameHeader(
        format_version=document["format_version"],
        recording=document["recording"],
        source=document["source"],
        simulated=document["simulated"],
        camera=document["camera"],
        sequence=document["sequence"],
        stream_epoch=document["stint"],
        time_ns=document["time"],
        skew_ns=document["skew"],
        calibration=document["calibration"],
    )


def decode_frame(
    messages: Mapping[int, memoryview], path: Path
) -> tuple[FrameHeader, Array, Array]:
    """Decode a frame.

    Args:
        messages: The messages of the frame's chunk, by topic.
        path: The recording file, for error messages.

    Returns:
        The header, the H×W×3 RGB image, and H×W aligned depth in millimeters.

    Raises:
        KeyError: If `messages` lacks the header, color or aligned depth.
        InvalidInputError: If the header or the color image cannot be decoded.
        UnsupportedVersionError: If a later release wrote the frame.
    """
    rgb, _ = decode_color(ros_messages.decode_compressed_image(messages[Topic.COLOR]), path)
    aligned_depth = ros_messages.decode_image(messages[Topic.ALIGNED_DEPTH])
    depth = resize_nearest(aligned_depth, Size.from_image(rgb))
    return read_frame_header(messages, path), rgb, depth


def read_document(data: memoryview, path: Path) -> dict[str, Any]:
    """Decode a JSON message of the recording file `path`.

    Raises:
        InvalidInputError: If another program wrote the message.
        UnsupportedVersionError: If a later release wrote it.
    """
    try:
        document = dict(ros_messages.decode_json(data))
        version = int(document["format_version"])
    except Exception as error:  # Deserializing another message type can raise any exception.
        raise InvalidInputError("is not a recording made by mjuglass.", path) from error
    check_format_version(path, version, FORMAT_VERSION)
    return document
