"""Encoding a synchronized RGB-D frame as one recording chunk."""

from mjuglass.capture.sources.base import RgbdFrame
from mjuglass.core import DEFAULT_SIZE, Array
from mjuglass.formats import ros_messages
from mjuglass.geometry import Calibration
from mjuglass.recording import FrameHeader, McapMessage, PackedChunk, Topic, frame_codec, pack_chunk

_MASK_GLASS_VALUE = 255


class FrameEncoder:
    """Aligns and packs the frames of one camera.

    Args:
        calibration: The camera's calibration at the sizes of its streams.
        camera_number: The camera's position in the rig, from 1.
        keep_raw: Whether to store raw depth as well as aligned depth.
    """

    def __init__(self, calibration: Calibration, camera_number: int, keep_raw: bool) -> None:
        # Imported here, so that the daemon's process does not load numba.
        from mjuglass.geometry import Aligner

        self._calibration = calibration
        self._camera_number = camera_number
        self._keep_raw = keep_raw
        self._aligner = Aligner(calibration.resize_color(DEFAULT_SIZE))

    def encode_frame(self, header: FrameHeader, frame: RgbdFrame) -> tuple[PackedChunk, Array]:
        """Return the chunk of `frame`, and its aligned depth in millimeters at `DEFAULT_SIZE`."""
        color, depth = frame
        aligned_depth = self._aligner(depth.raw_depth)
        color_frame_id = frame_codec.format_optical_frame(header.camera, "color")
        # The header and color come first, so that a reader can decompress them alone.
        data_by_topic = {
            Topic.FRAME: frame_codec.encode_frame_header(header),
            Topic.COLOR: ros_messages.encode_compressed_image(
                color.time_ns, color_frame_id, color.encoded, color.image_format
            ),
            Topic.ALIGNED_DEPTH: ros_messages.encode_image(
                depth.time_ns, color_frame_id, aligned_depth
            ),
        }
        if self._keep_raw:
            depth_frame_id = frame_codec.format_optical_frame(header.camera, "depth")
            data_by_topic[Topic.RAW_DEPTH] = ros_messages.encode_image(
                depth.time_ns, depth_frame_id, depth.raw_depth
            )
        if color.mask is not None:
            data_by_topic[Topic.MASK] = ros_messages.encode_image(
                color.time_ns, color_frame_id, color.mask * _MASK_GLASS_VALUE
            )
        data_by_topic |= frame_codec.encode_camera_infos(
            header.camera, self._calibration, color.time_ns, depth.time_ns
        )
        messages = [
            McapMessage(
                topic.get_channel_id(self._camera_number), header.time_ns, data, header.sequence
            )
            for topic, data in data_by_topic.items()
        ]
        return pack_chunk(messages), aligned_depth
