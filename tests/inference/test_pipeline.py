import time

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from PIL import Image

from mjuglass import (
    ConflictError,
    IncompleteResultWarning,
    InvalidInputError,
    NotFoundError,
    Workspace,
)
from mjuglass.core import DEFAULT_SIZE, NextStep
from mjuglass.inference.sinks import ImageSink
from tests.helpers import HEIGHT, WIDTH, make_frame, save_image, write_image_set
from tests.inference.helpers import save_holes_model

TOPICS_PER_CAMERA = 4
SLOW_WRITE_SECONDS = 0.3


@pytest.fixture(scope="module")
def holes_model(tmp_path_factory):
    return save_holes_model(tmp_path_factory.mktemp("holes"))


@pytest.fixture
def image_set(tmp_path):
    """Three frames in two directories, of which two have the same name."""
    write_image_set(tmp_path / "set/train", [1, 2])
    write_image_set(tmp_path / "set/test", [2])
    return tmp_path / "set"


@pytest.fixture
def output_directory(image_set):
    """A directory inside the input, which later predictions must not read."""
    return image_set / "out"


@pytest.fixture
def predict(workspace, holes_model, image_set, output_directory):
    """Return `predict_masks` with defaults for the run, the inputs and the output directory."""

    def predict_masks(inputs=image_set, output_directory=output_directory, **options):
        return workspace.predict_masks(
            holes_model, inputs, output_directory=output_directory, **options
        )

    return predict_masks


@pytest.fixture(scope="module")
def obstacle_result(holes_model, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("recorded"))
    workspace.capture_recording(source="sim:5", duration_seconds=1, fps=3)
    return workspace.predict_masks(
        holes_model, "recordings", output_directory=workspace.directory / "out", obstacles=True
    )


@pytest.fixture(scope="module")
def obstacle_messages(obstacle_result):
    """The topic and content of each message, as the reference ROS 2 decoder reads them."""
    with (obstacle_result.output_directory / "obstacles.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        return [
            (item.channel.topic, item.decoded_message) for item in reader.iter_decoded_messages()
        ]


def test_predict_masks_writes_binary_mask(predict, output_directory):
    predict()
    np.testing.assert_array_equal(Image.open(output_directory / "0001.png"), make_frame(1)[2] * 255)


def test_predict_masks_prefixes_repeated_names(predict, output_directory):
    predict()
    names = sorted(path.name for path in output_directory.iterdir())
    assert names == ["0001.png", "test-image-0002.png", "train-image-0002.png"]


def test_predict_masks_writes_overlays(predict, output_directory):
    predict(overlays=True)
    assert len(list(output_directory.glob("overlays/*.jpg"))) == 3


def test_predict_masks_writes_video(predict, output_directory):
    predict(video=True)
    _, image = cv2.VideoCapture(str(output_directory / "video.mp4")).read()
    assert image.shape == (HEIGHT, WIDTH, 3)


def test_predict_masks_skips_earlier_output_inside_input(predict):
    predict(overlays=True, video=True)
    assert predict().frame_count == 3


def test_predict_masks_rejects_input_as_output(predict, image_set):
    with pytest.raises(ConflictError, match="is an input"):
        predict(output_directory=image_set)


def test_predict_masks_rejects_role_directory_as_output(predict, image_set):
    with pytest.raises(ConflictError, match="part of the input"):
        predict(output_directory=image_set / "train/depth", overwrite=True)


def test_predict_masks_rejects_changing_existing_mask(predict, image_set):
    predict()
    save_image(image_set / "train/depth/0001.png", make_frame(9)[1])
    with pytest.raises(ConflictError) as error_info:
        predict()
    assert error_info.value.next_step is NextStep.OVERWRITE


def test_predict_masks_rejects_disabling_required_depth(predict, output_directory):
    with pytest.raises(InvalidInputError, match="which holes needs"):
        predict(use_depth=False)
    assert not output_directory.exists()


def test_predict_masks_reports_frames_of_split_without_required_depth(
    predict, workspace, image_set
):
    write_image_set(image_set / "test", [3], ["image", "mask"])
    write_image_set(image_set / "test", [4])
    workspace.import_paths(image_set / "test", size=(WIDTH, HEIGHT))
    with pytest.warns(IncompleteResultWarning, match="0003.* has no depth"):
        assert predict("test").frame_count == 2


def test_predict_masks_reports_image_without_required_depth(predict, image_set):
    with pytest.warns(IncompleteResultWarning, match="has no depth"):
        result = predict(image_set / "train/image/0001.png")
    assert result.frame_count == 0
    assert len(result.diagnostics.failures) == 1


def test_predict_masks_pairs_image_and_depth_files(predict, image_set):
    result = predict([image_set / "train/image/0001.png", image_set / "train/depth/0001.png"])
    assert result.frame_count == 1
    assert result.no_depth_count == 0


def test_predict_masks_requires_rig_for_obstacles(predict, output_directory):
    with pytest.raises(NotFoundError) as error_info:
        predict(obstacles=True)
    assert error_info.value.next_step is NextStep.GIVE_RIG
    assert not any(output_directory.iterdir())


def test_predict_masks_writes_split_for_evaluate_predictions(predict, populated_workspace):
    populated_workspace.build_splits()
    result = predict("test")
    assert populated_workspace.evaluate_predictions(result.output_directory).iou == 100


def test_predict_masks_counts_simulated_frames(obstacle_result):
    assert obstacle_result.simulated_count == obstacle_result.frame_count > 0


def test_predict_masks_writes_obstacles_of_each_frame(obstacle_result, obstacle_messages):
    assert len(obstacle_messages) == TOPICS_PER_CAMERA * obstacle_result.frame_count


def test_predict_masks_writes_scan_with_range_for_each_angle(obstacle_messages):
    scan = dict(obstacle_messages)["/cam2/glass/scan"]
    assert len(scan.ranges) == 1 + round((scan.angle_max - scan.angle_min) / scan.angle_increment)


def test_predict_masks_writes_filled_depth(obstacle_messages):
    depth = dict(obstacle_messages)["/cam2/glass/depth"]
    assert (depth.width, depth.height) == DEFAULT_SIZE
    assert depth.encoding == "16UC1"


def test_predict_masks_drops_stale_live_frames(predict, workspace, monkeypatch):
    monkeypatch.setattr(ImageSink, "write_frame", lambda *_: time.sleep(SLOW_WRITE_SECONDS))
    result = predict("live:sim", duration_seconds=2)
    assert result.stale_count > result.frame_count > 0
    assert result.latency_ms >= 1000 * SLOW_WRITE_SECONDS
    assert not workspace.directory.exists(), "live frames must not be recorded"
