import cv2
import numpy as np
import pytest

from mjuglass.capture.pipeline import capture_recording
from mjuglass.core.paths import WorkspacePaths
from tests.helpers import CommandRunner

TUM_DEPTH_VALUES_PER_MM = 5


@pytest.fixture(scope="module")
def sequence_directory(real_data):
    return real_data / "tum-sequence"


@pytest.fixture(scope="module")
def replayed_cli(sequence_directory, tmp_path_factory):
    cli = CommandRunner(tmp_path_factory.mktemp("replay"))
    source = f"replay:{sequence_directory}"
    capture_recording(WorkspacePaths(cli.root), source=source, camera_count=2)
    cli("import", "--all-frames")
    return cli


@pytest.fixture(params=["cam1", "cam2"])
def dataset(request, replayed_cli):
    return replayed_cli.load_dataset(camera=request.param)


def test_replay_keeps_frame_intervals(dataset, sequence_directory):
    timestamps = [float(path.stem) for path in sorted(sequence_directory.glob("rgb/*"))]
    np.testing.assert_allclose(np.diff(dataset.frames["timestamp"]), np.diff(timestamps), atol=1e-5)


def test_replay_keeps_pixels(dataset, sequence_directory):
    color_paths = sorted(sequence_directory.glob("rgb/*"))
    depth_paths = sorted(sequence_directory.glob("depth/*"))
    for sample, color_path, depth_path in zip(dataset, color_paths, depth_paths, strict=True):
        raw_depth = cv2.imread(str(depth_path), cv2.IMREAD_UNCHANGED)
        np.testing.assert_array_equal(sample["rgb"], cv2.imread(str(color_path))[..., ::-1])
        np.testing.assert_array_equal(sample["depth"], np.rint(raw_depth / TUM_DEPTH_VALUES_PER_MM))


def test_replay_is_not_marked_as_simulated(dataset):
    assert not dataset.frames["simulated"].any()
