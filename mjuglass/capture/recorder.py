"""A recording in progress: its id, clock, file headers, events and matches between cameras."""

import math
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mjuglass.capture.clock import NANOSECONDS_PER_MILLISECOND, Clock
from mjuglass.capture.messages import EncodedFrame
from mjuglass.capture.supervisor import SupervisedCamera
from mjuglass.capture.synchronizer import StreamSynchronizer
from mjuglass.capture.worker import CaptureSettings
from mjuglass.core import NANOSECONDS_PER_SECOND
from mjuglass.formats import ros_messages
from mjuglass.recording import (
    CAMERA_CHANNELS,
    FORMAT_VERSION,
    RIG_CHANNELS,
    ChannelSpec,
    ChunkSink,
    EventType,
    McapMessage,
    PackedChunk,
    RecordingWriter,
    Topic,
    encode_camera_infos,
    pack_chunk,
)

_RECORDING_ID_BYTES = 6
_MAX_PENDING_FRAME_COUNT = 512
# Keeps a chunk of metadata smaller than any frame's, since readers distinguish them by size.
_MAX_MESSAGES_PER_CHUNK = 512


class Recorder:
    """Creates a recording, and writes its messages other than frames. The clock starts here.

    Args:
        destination: The directory in which to create the recording's directory, or a sink to use
            instead of files.
        cameras: The cameras in the order of the rig. All must be open.
        settings: The settings of the capture.

    Attributes:
        recording_id: A random id, since a robot without a clock battery repeats its timestamps.
        simulated: Whether any camera is simulated.
        camera_skews_ms: The time of each camera's latest matched frame minus the first camera's.
        clock: The source of log time.
        sink: The destination of all chunks.
    """

    def __init__(
        self,
        destination: Path | ChunkSink,
        cameras: Sequence[SupervisedCamera],
        settings: CaptureSettings,
    ) -> None:
        infos = [camera.info for camera in cameras if camera.info]
        fps = min(settings.fps or math.inf, *(info.fps for info in infos))
        self.recording_id = secrets.token_hex(_RECORDING_ID_BYTES)
        self.simulated = any(info.simulated for info in infos)
        self.camera_skews_ms: dict[str, float] = {}
        self._cameras = cameras
        self._settings = settings
        self._synchronizers = {
            camera.name: StreamSynchronizer(fps, _MAX_PENDING_FRAME_COUNT) for camera in cameras[1:]
        }
        self._pending_messages: list[McapMessage] = []

        channels = self._build_channels()
        # Loading the message types is slow, so it happens before the clock starts.
        for channel in channels.values():
            ros_messages.get_message_definition(channel.message_type)
        self.clock = Clock.from_current_time(settings.source.backdating_seconds)
        self.sink: ChunkSink
        if isinstance(destination, Path):
            directory = destination / self._format_directory_name()
            self.sink = RecordingWriter(directory, channels, self._build_file_header)
        else:
            self.sink = destination

    def match_across_cameras(self, camera: SupervisedCamera, frame: EncodedFrame) -> None:
        """Record each match that `frame` completes between the first camera and another."""
        if camera is self._cameras[0]:
            for other_name in self._synchronizers:
                self._match_frame(other_name, 0, frame)
        else:
            self._match_frame(camera.name, 1, frame)

    def add_event(self, event_type: EventType, camera: SupervisedCamera, **fields: Any) -> None:
        """Record an event of `camera` at the current time. The keys of `fields` are stored."""
        document = {
            "event": event_type.value,
            "camera": camera.name,
            "stint": camera.stream_epoch,
            **fields,
        }
        message = self._encode_document(Topic.EVENTS, self.clock.get_time_ns(), document)
        self._pending_messages.append(message)

    def flush(self) -> None:
        """Queue the pending events and matches, unless that would create a file without frames."""
        if not any(camera.frame_count for camera in self._cameras):
            return
        while self._pending_messages:
            self.sink.enqueue(pack_chunk(self._pending_messages[:_MAX_MESSAGES_PER_CHUNK]))
            del self._pending_messages[:_MAX_MESSAGES_PER_CHUNK]

    def close(self) -> None:
        """Write everything that is pending, and finish the recording."""
        self.flush()
        self.sink.close()

    def _match_frame(self, other_name: str, stream_index: int, frame: EncodedFrame) -> None:
        """Add a frame of the first camera (stream 0) or of `other_name` (stream 1)."""
        synchronizer = self._synchronizers[other_name]
        match = synchronizer.add_item(stream_index, frame.time_ns, (frame.sequence, frame.time_ns))
        if match is None:
            return
        (first_sequence, first_time_ns), (other_sequence, other_time_ns) = match
        skew_ns = other_time_ns - first_time_ns
        self.camera_skews_ms[other_name] = skew_ns / NANOSECONDS_PER_MILLISECOND
        sequences = {self._cameras[0].name: first_sequence, other_name: other_sequence}
        document = {"frames": sequences, "skew": skew_ns}
        message = self._encode_document(Topic.CAMERA_PAIRS, first_time_ns, document)
        self._pending_messages.append(message)

    def _format_directory_name(self) -> str:
        start_time = time.localtime(self.clock.start_ns // NANOSECONDS_PER_SECOND)
        prefix = time.strftime("%Y%m%d-%H%M%S", start_time)
        if self.simulated:
            prefix += "-simulated"
        return f"{prefix}-{self.recording_id}"

    def _build_channels(self) -> dict[int, ChannelSpec]:
        camera_channels = dict(CAMERA_CHANNELS)
        if not self._settings.keep_raw:
            del camera_channels[Topic.RAW_DEPTH]
        if not self.simulated:
            del camera_channels[Topic.MASK]
        channels = {topic.get_channel_id(): channel for topic, channel in RIG_CHANNELS.items()}
        for topic, (name, message_type) in camera_channels.items():
            for camera in self._cameras:
                channel_id = topic.get_channel_id(camera.job.number)
                channels[channel_id] = ChannelSpec(f"/{camera.name}/{name}", message_type)
        return channels

    def _build_file_header(self, time_ns: int) -> PackedChunk:
        """Return the first chunk of a file: the rig, and the CameraInfo of every stream."""
        if self.sink.file_count == 1:
            time_ns = self.clock.start_ns
        camera_documents = {}
        info_messages = []
        for camera in self._cameras:
            info = camera.info
            assert info
            camera_documents[camera.name] = camera.job.mount.model_dump() | {
                "model": info.model,
                "fps": info.fps,
                "calibration": info.calibration.model_dump(),
                **info.details,
            }
            data_by_topic = encode_camera_infos(camera.name, info.calibration, time_ns, time_ns)
            info_messages += [
                McapMessage(topic.get_channel_id(camera.job.number), time_ns, data)
                for topic, data in data_by_topic.items()
            ]
        rig_document = {
            "start": self.clock.start_ns,
            "source": self._settings.source.name,
            "simulated": self.simulated,
            "raw": self._settings.keep_raw,
            "cameras": camera_documents,
        }
        return pack_chunk([self._encode_document(Topic.RIG, time_ns, rig_document), *info_messages])

    def _encode_document(self, topic: Topic, time_ns: int, fields: dict[str, Any]) -> McapMessage:
        document = {"format_version": FORMAT_VERSION, "recording": self.recording_id, **fields}
        return McapMessage(topic.get_channel_id(), time_ns, ros_messages.encode_json(document))
