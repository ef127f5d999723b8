"""The content of a recording, as other programs and the importer read it."""

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from mjuglass import Aligner
from mjuglass.simulation.renderer import CALIBRATION
from tests.helpers import CommandRunner
from tests.recording.reference_reader import decode_image


@pytest.fixture(scope="module")
def cam2_dataset(recording_path, tmp_path_factory):
    cli = CommandRunner(tmp_path_factory.mktemp("imported"))
    cli("import", recording_path, "--all-frames")
    return cli.load_dataset(camera="cam2")


def test_recording_is_decoded_by_mcap_and_rosbags(recording_path, recorded_topics):
    with AnyReader([recording_path]) as reader:
        counts = {connection.topic: connection.msgcount for connection in reader.connections}
        messages = [
            reader.deserialize(data, connection.msgtype)
            for connection, _, data in reader.messages()
        ]
    assert counts == {name: len(messages) for name, messages in recorded_topics.items()}
    assert len(counts) == 19
    assert len(messages) == sum(counts.values())


def test_camera_info_has_intrinsics(recorded_topics):
    assert recorded_topics["/cam1/depth/camera_info"][0].k[0] == CALIBRATION.depth.fx


@pytest.mark.parametrize("stream", ["/cam1/depth", "/cam1/aligned_depth_to_color"])
def test_camera_info_matches_image(recorded_topics, stream):
    image = recorded_topics[f"{stream}/image_raw"][-1]
    info = recorded_topics[f"{stream}/camera_info"][-1]
    assert image.width == info.width
    assert image.header.frame_id == info.header.frame_id
    assert image.header.stamp.nanosec == info.header.stamp.nanosec


def test_pairs_topic_matches_simultaneous_frames(recorded_topics):
    expected = [{"cam1": sequence, "cam2": sequence} for sequence in range(10)]
    assert [pair["frames"] for pair in recorded_topics["/pairs"]] == expected


def test_recording_is_marked_as_simulated(recording_path, cam2_dataset):
    assert "simulated" in recording_path.parent.name
    assert cam2_dataset.frames["simulated"].all()


def test_import_keeps_timestamps(cam2_dataset):
    np.testing.assert_allclose(np.diff(cam2_dataset.frames["timestamp"]), 0.2, atol=1e-5)


def test_aligned_depth_matches_raw_depth(recorded_topics, cam2_dataset):
    aligner = Aligner(CALIBRATION)
    for sample, message in zip(cam2_dataset, recorded_topics["/cam2/depth/image_raw"], strict=True):
        np.testing.assert_array_equal(sample["depth"], aligner(decode_image(message)))


def test_import_keeps_simulated_masks(recorded_topics, cam2_dataset):
    for sample, message in zip(cam2_dataset, recorded_topics["/cam2/simulated_mask"], strict=True):
        np.testing.assert_array_equal(sample["mask"] * 255, decode_image(message))
