"""The messages between the daemon and a camera's process, in the order in which they are sent."""

from collections import Counter
from typing import NamedTuple

from mjuglass.capture.clock import Clock
from mjuglass.capture.sources.base import CameraInfo
from mjuglass.core import Array
from mjuglass.recording import PackedChunk


class WorkerLoaded(NamedTuple):
    """From the worker: it is ready to open its camera."""


class OpenCamera(NamedTuple):
    """From the daemon: open the camera, without probing the `busy_ports` of other workers."""

    busy_ports: list[str]


class CameraOpened(NamedTuple):
    """From the worker: the camera is open."""

    info: CameraInfo


class StartStreaming(NamedTuple):
    """From the daemon: start to send frames.

    Attributes:
        recording_id: The id to store in each frame's header.
        clock: The recording's clock.
        start_time_ns: The log time before which frames are discarded.
        first_sequence: The sequence number of the first frame.
        stream_epoch: The number of times that this camera has been started, including this one.
    """

    recording_id: str
    clock: Clock
    start_time_ns: int
    first_sequence: int
    stream_epoch: int


class FrameSample(NamedTuple):
    """The images of a frame, for the swap check and the self-test.

    Attributes:
        time_ns: The frame's log time.
        encoded_color: The JPEG or PNG data.
        aligned_depth: H×W uint16 depth in millimeters.
    """

    time_ns: int
    encoded_color: bytes
    aligned_depth: Array


class EncodedFrame(NamedTuple):
    """From the worker: one RGB-D frame, ready to be written.

    Attributes:
        chunk: The frame's messages.
        sequence: Its index among this camera's frames.
        time_ns: The log time of its color image.
        skew_ns: The arrival time of depth minus that of color.
        valid_depth_fraction: The estimated fraction of pixels with valid aligned depth.
        sample: Its images, for a few frames per second.
    """

    chunk: PackedChunk
    sequence: int
    time_ns: int
    skew_ns: int
    valid_depth_fraction: float
    sample: FrameSample | None


class Heartbeat(NamedTuple):
    """From the worker: it is running. `drop_counts` are those since its previous heartbeat."""

    drop_counts: Counter[str]


class StreamingFinished(NamedTuple):
    """From the worker: the source or the duration has ended."""
