"""The topics, events and frame header of a recording. docs/formats.md describes the format."""

from enum import Enum, IntEnum, unique
from typing import Any, NamedTuple

from mjuglass.formats import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, STRING

FORMAT_VERSION = 1
_CHANNELS_PER_CAMERA = 16


@unique
class Topic(IntEnum):
    """The kind of data on a channel.

    The values are part of the channel ids. Fixed ids keep every chunk readable when the channel
    records at the start of its file are lost.
    """

    RIG = 1
    EVENTS = 2
    CAMERA_PAIRS = 3
    FRAME = 4
    COLOR = 5
    COLOR_INFO = 6
    ALIGNED_DEPTH = 7
    RAW_DEPTH = 8
    DEPTH_INFO = 9
    MASK = 10
    ALIGNED_INFO = 11

    def get_channel_id(self, camera_number: int = 0) -> int:
        """Return this topic's channel id for a camera (numbered from 1), or for the rig (0)."""
        return self + _CHANNELS_PER_CAMERA * camera_number


def get_topic_id(channel_id: int) -> int:
    """Return the `Topic` value of a channel. It may be one that this release does not define."""
    return channel_id % _CHANNELS_PER_CAMERA


class ChannelSpec(NamedTuple):
    """The ROS 2 topic name and message type of a channel."""

    name: str
    message_type: str


RIG_CHANNELS = {
    Topic.RIG: ChannelSpec("/rig", STRING),
    Topic.EVENTS: ChannelSpec("/events", STRING),
    Topic.CAMERA_PAIRS: ChannelSpec("/pairs", STRING),
}
"""The channels that a recording has once."""

CAMERA_CHANNELS = {
    Topic.FRAME: ChannelSpec("frame", STRING),
    Topic.COLOR: ChannelSpec("color/image_raw/compressed", COMPRESSED_IMAGE),
    Topic.COLOR_INFO: ChannelSpec("color/camera_info", CAMERA_INFO),
    Topic.ALIGNED_DEPTH: ChannelSpec("aligned_depth_to_color/image_raw", IMAGE),
    Topic.ALIGNED_INFO: ChannelSpec("aligned_depth_to_color/camera_info", CAMERA_INFO),
    Topic.RAW_DEPTH: ChannelSpec("depth/image_raw", IMAGE),
    Topic.DEPTH_INFO: ChannelSpec("depth/camera_info", CAMERA_INFO),
    Topic.MASK: ChannelSpec("simulated_mask", IMAGE),
}
"""The channels of each camera. Their names are relative to the camera's name."""


@unique
class EventType(Enum):
    """An event of one camera. The values are stored in recordings, so they must not change."""

    DISCONNECTED = "lost"
    RECONNECTED = "returned"
    STREAMS_VERIFIED = "verified"
    STREAMS_SWAPPED = "swapped"
    STOPPED = "stopped"


class FrameHeader(NamedTuple):
    """The metadata that makes the chunk of one RGB-D frame self-contained.

    Attributes:
        format_version: The `FORMAT_VERSION` of the release that wrote the frame.
        recording: The recording's random id.
        source: The name of the source, such as "orbbec".
        simulated: Whether the simulator rendered the frame.
        camera: The camera's name in the rig.
        sequence: The frame's index among this camera's frames, including those dropped later.
        stream_epoch: The number of times that the camera has been started. A failed swap check
            invalidates all frames of an epoch.
        time_ns: The log time of the color image, in nanoseconds.
        skew_ns: The arrival time of depth minus that of color.
        calibration: The camera's `Calibration`, as JSON values.
    """

    format_version: int
    recording: str
    source: str
    simulated: bool
    camera: str
    sequence: int
    stream_epoch: int
    time_ns: int
    skew_ns: int
    calibration: dict[str, Any]

    @property
    def frame_id(self) -> str:
        """The id of the frame in a dataset."""
        return f"{self.recording}-{self.camera}-{self.sequence:06d}"
