import numpy as np
import pytest
from PIL import Image

from mjuglass import Predictor
from tests.helpers import make_frame, requires_torch, save_image, write_image_set
from tests.inference.helpers import save_holes_model, save_untrained_model

pytestmark = requires_torch


@pytest.fixture(scope="module")
def holes_model(tmp_path_factory):
    return save_holes_model(tmp_path_factory.mktemp("holes"))


@pytest.fixture
def image_set(tmp_path):
    return write_image_set(tmp_path / "set", [1, 2])


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def command(holes_model, output_directory):
    """The arguments of the command, up to its inputs."""
    return "predict", holes_model, "-o", output_directory


def test_predict_prints_mask_count(cli, command, image_set):
    assert "Wrote 2 masks" in cli(*command, image_set)


def test_predict_serializes_result(cli, command, image_set, output_directory):
    document = cli.run_json(*command, image_set / "image/0001.png", image_set / "depth/0001.png")
    assert document["frames"] == 1
    assert document["simulated_frames"] == 0
    assert document["frames_without_depth"] == 0
    assert document["output"] == str(output_directory)
    assert "stale_frames_dropped" not in document


def test_predict_writes_overlays_and_video(cli, command, image_set, output_directory):
    cli(*command, image_set, "--overlays", "--video")
    assert len(list(output_directory.glob("overlays/*.jpg"))) == 2
    assert (output_directory / "video.mp4").is_file()


def test_predict_suggests_overwrite_for_changed_mask(cli, command, image_set):
    cli(*command, image_set)
    save_image(image_set / "depth/0001.png", make_frame(9)[1])
    assert "--overwrite" in cli.run_failing(*command, image_set)


def test_predict_overwrites_changed_mask(cli, command, image_set, output_directory):
    cli(*command, image_set)
    _, depth, mask = make_frame(9)
    save_image(image_set / "depth/0001.png", depth)
    cli(*command, image_set, "--overwrite")
    np.testing.assert_array_equal(Image.open(output_directory / "0001.png"), mask * 255)


def test_predict_rejects_no_depth_for_model_that_requires_it(cli, command, image_set):
    assert "which holes needs" in cli.run_failing(*command, image_set, "--no-depth")


def test_predict_passes_no_depth_to_model_with_optional_depth(
    cli, image_set, output_directory, tmp_path, monkeypatch
):
    depths = []

    def record_depth(_predictor, rgb, depth):
        depths.append(depth)
        return np.zeros(rgb.shape[:2], np.float32)

    monkeypatch.setattr(Predictor, "__call__", record_depth)
    model = save_untrained_model(tmp_path / "lite", "lite")
    cli("predict", model, image_set, "-o", output_directory, "--no-depth")
    assert depths == [None, None]


def test_predict_fails_for_image_without_required_depth(cli, command, image_set):
    assert "has no depth" in cli.run_failing(*command, image_set / "image/0001.png")


def test_predict_suggests_rig_for_obstacles(cli, command, image_set):
    assert "--rig" in cli.run_failing(*command, image_set, "--obstacles")


@pytest.mark.parametrize(("option", "value"), [("--duration", 1), ("--rig", "rig.yaml")])
def test_predict_warns_about_option_without_effect(cli, command, image_set, option, value):
    assert f"The {option.removeprefix('--')} has no effect" in cli(
        *command, image_set, option, value
    )


def test_predict_accepts_split_name(populated_cli, workspace, command):
    test_count = workspace.build_splits().summary.split_counts["test"]
    assert populated_cli.run_json(*command, "test")["frames"] == test_count


def test_predict_serializes_live_result(cli, command):
    document = cli.run_json(*command, "live:sim", "--duration", 1, "--obstacles")
    assert document["simulated_frames"] == document["frames"] > 0
    assert document["latency_ms"] > 0
    assert {"stale_frames_dropped", "unknown_glass_percent"} <= document.keys()
