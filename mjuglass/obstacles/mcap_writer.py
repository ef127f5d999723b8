"""Writing obstacles as ROS 2 messages to an MCAP file."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mcap.well_known import MessageEncoding, Profile, SchemaEncoding
from mcap.writer import Writer

from mjuglass import __version__
from mjuglass.core import Array
from mjuglass.formats import ros_messages
from mjuglass.geometry import Intrinsics
from mjuglass.obstacles.finder import Obstacles

_LASER_SCAN = "sensor_msgs/msg/LaserScan"
_MESSAGE_TYPES_BY_TOPIC = {
    "mask": ros_messages.IMAGE,
    "depth": ros_messages.IMAGE,
    "camera_info": ros_messages.CAMERA_INFO,
    "scan": _LASER_SCAN,
}


class ObstacleWriter:
    """Writes the topics /CAMERA/glass/mask, depth, camera_info and scan.

    Args:
        path: The MCAP file, which must not exist.
        cameras: The names of all cameras whose frames will be written.
    """

    def __init__(self, path: Path, cameras: Sequence[str]) -> None:
        self._file = path.open("xb")
        self._writer = Writer(self._file)
        self._writer.start(Profile.ROS2, f"mjuglass {__version__}")
        schema_ids = {
            message_type: self._writer.register_schema(
                message_type,
                SchemaEncoding.ROS2,
                ros_messages.get_message_definition(message_type).encode(),
            )
            for message_type in sorted(set(_MESSAGE_TYPES_BY_TOPIC.values()))
        }
        self._channel_ids = {
            (camera, topic): self._writer.register_channel(
                f"/{camera}/glass/{topic}",
                MessageEncoding.CDR,
                schema_ids[message_type],
                {"offered_qos_profiles": ""},
            )
            for camera in cameras
            for topic, message_type in _MESSAGE_TYPES_BY_TOPIC.items()
        }

    def write_frame(
        self,
        camera: str,
        timestamp_ns: int,
        intrinsics: Intrinsics,
        binary_mask: Array,
        obstacles: Obstacles,
    ) -> None:
        """Write one message to each of a camera's topics.

        Args:
            camera: One of the names that were passed to the constructor.
            timestamp_ns: The frame's time in nanoseconds since the Unix epoch.
            intrinsics: The intrinsics of the color camera.
            binary_mask: bool H×W, true at glass.
            obstacles: The obstacles in the frame.
        """
        optical_frame = f"{camera}_color_optical_frame"
        mask_image = binary_mask * np.uint8(255)
        messages = {
            "mask": ros_messages.encode_image(timestamp_ns, optical_frame, mask_image),
            "depth": ros_messages.encode_image(timestamp_ns, optical_frame, obstacles.depth),
            "camera_info": ros_messages.encode_camera_info(timestamp_ns, optical_frame, intrinsics),
            "scan": ros_messages.encode_stamped(
                _LASER_SCAN,
                timestamp_ns,
                f"{camera}_level",
                **obstacles.scan_fields(),
                ranges=obstacles.ranges,
                intensities=np.zeros(0, np.float32),
            ),
        }
        for topic, message in messages.items():
            self._writer.add_message(
                self._channel_ids[camera, topic],
                log_time=timestamp_ns,
                publish_time=timestamp_ns,
                data=bytes(message),
            )

    def close(self) -> None:
        """Write the index, sync the file to disk and close it."""
        with self._file:
            self._writer.finish()
            self._file.flush()
            os.fsync(self._file.fileno())
