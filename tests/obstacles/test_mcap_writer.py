from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from mjuglass import Intrinsics, ObstacleFinder
from mjuglass.obstacles.mcap_writer import ObstacleWriter
from tests.helpers import HEIGHT, WIDTH, make_frame

INTRINSICS = Intrinsics(width=WIDTH, height=HEIGHT, fx=50, fy=50, cx=32, cy=24)
TIMESTAMP_NS = 1_700_000_000_250_000_000
_, DEPTH, MASK = make_frame(0)


@pytest.fixture(scope="module")
def obstacles():
    return ObstacleFinder(INTRINSICS, height_mm=200, pitch_degrees=0)(DEPTH, MASK)


@pytest.fixture
def reader(tmp_path, obstacles):
    """An independent reader of a file with two cameras and one frame of the second."""
    path = tmp_path / "obstacles.mcap"
    with closing(ObstacleWriter(path, ["cam1", "cam2"])) as writer:
        writer.write_frame("cam2", TIMESTAMP_NS, INTRINSICS, MASK > 0, obstacles)
    with path.open("rb") as file:
        yield make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])


def test_writer_declares_topics_of_every_camera(reader):
    assert {channel.topic for channel in reader.get_summary().channels.values()} == {
        f"/{camera}/glass/{topic}"
        for camera in ("cam1", "cam2")
        for topic in ("mask", "depth", "camera_info", "scan")
    }


def test_writer_logs_messages_at_frame_time(reader):
    assert [message.log_time for _, _, message in reader.iter_messages()] == [TIMESTAMP_NS] * 4


def test_writer_encodes_frame_content(reader, obstacles):
    messages = {item.channel.topic: item.decoded_message for item in reader.iter_decoded_messages()}
    assert messages["/cam2/glass/mask"].data == (MASK * 255).tobytes()
    assert messages["/cam2/glass/depth"].data == obstacles.depth.tobytes()
    assert messages["/cam2/glass/camera_info"].k[0] == INTRINSICS.fx
    np.testing.assert_array_equal(messages["/cam2/glass/scan"].ranges, obstacles.ranges)
