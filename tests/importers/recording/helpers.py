"""Small recordings with exact timestamps, written without a capture."""

from contextlib import closing

import numpy as np

from mjuglass.core import NANOSECONDS_PER_SECOND
from mjuglass.formats import encode_png, ros_messages
from mjuglass.recording import (
    CAMERA_CHANNELS,
    FORMAT_VERSION,
    RIG_CHANNELS,
    EventType,
    FrameHeader,
    McapMessage,
    Topic,
    frame_codec,
    pack_chunk,
)
from mjuglass.recording.mcap_file import McapFile
from tests.geometry.helpers import create_calibration, create_intrinsics
from tests.helpers import HEIGHT, WIDTH, make_frame

START_SECONDS = 1_700_000_000
RECORDING_ID = "0123456789ab"
CALIBRATION = create_calibration(*[create_intrinsics(WIDTH, HEIGHT, 50)] * 2)

_CHANNELS = {topic.get_channel_id(): channel for topic, channel in RIG_CHANNELS.items()} | {
    topic.get_channel_id(1): channel for topic, channel in CAMERA_CHANNELS.items()
}


def write_recording_file(
    path,
    sequences,
    recording=RECORDING_ID,
    start_seconds=START_SECONDS,
    stream_epoch=1,
    swapped_epoch=None,
):
    """Write one camera's frames, each a distinct view at `start_seconds` plus its sequence number.

    With `swapped_epoch`, the file ends with a failed swap check of that epoch.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(McapFile(path, _CHANNELS)) as file:
        for sequence in sequences:
            header = FrameHeader(
                format_version=FORMAT_VERSION,
                recording=recording,
                source="orbbec",
                simulated=False,
                camera="cam1",
                sequence=sequence,
                stream_epoch=stream_epoch,
                time_ns=(start_seconds + sequence) * NANOSECONDS_PER_SECOND,
                skew_ns=0,
                calibration=CALIBRATION.model_dump(),
            )
            file.append(_pack_frame(header))
        if swapped_epoch:
            event = {
                "format_version": FORMAT_VERSION,
                "recording": recording,
                "event": EventType.STREAMS_SWAPPED.value,
                "camera": "cam1",
                "stint": swapped_epoch,
            }
            data = ros_messages.encode_json(event)
            file.append(pack_chunk([McapMessage(Topic.EVENTS.get_channel_id(), 0, data)]))
        file.finish()
    return path


def _pack_frame(header):
    time_ns = header.time_ns
    rgb, depth, _ = make_frame([int(header.recording, 16), header.sequence])
    data_by_topic = {
        Topic.FRAME: frame_codec.encode_frame_header(header),
        Topic.COLOR: ros_messages.encode_compressed_image(time_ns, "", encode_png(rgb), "png"),
        Topic.ALIGNED_DEPTH: ros_messages.encode_image(time_ns, "", depth),
        # Readers recognize the chunk of a frame by its uncompressed size.
        Topic.RAW_DEPTH: ros_messages.encode_image(time_ns, "", np.zeros((480, 640), np.uint16)),
    }
    return pack_chunk(
        [
            McapMessage(topic.get_channel_id(1), time_ns, data, header.sequence)
            for topic, data in data_by_topic.items()
        ]
    )


def list_sequences(workspace, recording=RECORDING_ID):
    """Return the sorted sequence numbers of the dataset's frames from `recording`."""
    records = workspace.load_dataset().records
    return sorted(record.sequence for record in records if record.recording == recording)
