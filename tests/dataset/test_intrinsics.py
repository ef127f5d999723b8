import json
import shutil
from pathlib import Path

import h5py
import pytest

from mjuglass import Calibration, GlassDataset
from mjuglass.core import Size
from mjuglass.dataset.intrinsics import fit_calibration
from tests.helpers import SIZE
from tests.importers.recording.helpers import CALIBRATION, write_recording_file

# Its frames are 64×48, and its stored calibration is for 640×480, with fx 433.8.
VERSION_1_DIRECTORY = Path(__file__).parents[1] / "stored/v1"
HALF_SIZE = (32, 24)


def assert_color_intrinsics(text, size, fx):
    color = Calibration.model_validate_json(text).color
    assert (color.size, color.fx) == (size, pytest.approx(fx))


@pytest.fixture
def resized_workspace(workspace, tmp_path):
    workspace.import_paths(write_recording_file(tmp_path / "drive.mcap", [0]), size=HALF_SIZE)
    return workspace


def test_import_scales_color_intrinsics_only(resized_workspace):
    text = resized_workspace.load_dataset().records[0].calibration
    assert_color_intrinsics(text, HALF_SIZE, CALIBRATION.color.fx / 2)
    assert Calibration.model_validate_json(text).depth == CALIBRATION.depth


def test_hdf5_export_stores_scaled_intrinsics(resized_workspace, tmp_path):
    with h5py.File(resized_workspace.export_dataset("hdf5", tmp_path / "glass.h5").path) as file:
        text = file["frames/calibration"].asstr()[0]
    assert_color_intrinsics(text, HALF_SIZE, CALIBRATION.color.fx / 2)


def test_old_workspace_exports_scaled_intrinsics(workspace, tmp_path):
    shutil.copytree(VERSION_1_DIRECTORY / "dataset", workspace.paths.dataset)
    directory = workspace.export_dataset("mju", tmp_path / "export").path
    (path,) = directory.glob("calibration/*.json")
    assert_color_intrinsics(path.read_text(), SIZE, 43.38)


def test_old_export_has_scaled_intrinsics():
    record = GlassDataset(VERSION_1_DIRECTORY / "glass.h5").records[0]
    assert_color_intrinsics(record.calibration, SIZE, 43.38)


def test_import_of_old_export_scales_intrinsics_once(workspace):
    workspace.import_paths(VERSION_1_DIRECTORY / "glass.h5", size=HALF_SIZE)
    assert_color_intrinsics(workspace.load_dataset().records[0].calibration, HALF_SIZE, 21.69)


@pytest.mark.parametrize("text", [None, "", "[]", json.dumps({"color": {"width": 1, "height": 1}})])
def test_fit_calibration_keeps_other_text(text):
    assert fit_calibration(text, Size(*SIZE)) == text
