import cv2
import numpy as np
import pytest

from mjuglass import InvalidInputError
from mjuglass.core import NextStep
from tests.helpers import SIZE, make_frame, save_image, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

_, DEPTH, _ = make_frame(1)
TUM_VALUES_PER_MILLIMETER = 5

parametrize_unknown_unit = pytest.mark.parametrize(
    ("directory_name", "raw_depth"),
    [
        pytest.param("depth", (DEPTH // 20).astype(np.uint8), id="8-bit"),
        pytest.param("depth", DEPTH * 20, id="implausible median"),
        pytest.param("depth", (DEPTH / 1000).astype(np.float32), id="floating-point"),
        pytest.param("depth_normalized", DEPTH, id="normalized"),
    ],
)


@pytest.fixture
def color_set(tmp_path):
    return write_image_set(tmp_path / "set", [1], ["image"])


@parametrize_unknown_unit
def test_import_rejects_depth_of_unknown_unit(workspace, color_set, directory_name, raw_depth):
    path = save_image(color_set / directory_name / "0001.tif", raw_depth)
    with pytest.raises(InvalidInputError) as error_info:
        workspace.import_paths(color_set)
    assert error_info.value.location == str(path)
    assert error_info.value.next_step is NextStep.SET_DEPTH_UNIT
    assert not workspace.directory.exists()


@parametrize_unknown_unit
def test_import_applies_latest_explicit_depth_unit(workspace, color_set, directory_name, raw_depth):
    save_image(color_set / directory_name / "0001.tif", raw_depth)
    for unit_mm in (0.5, 0.75):
        workspace.import_paths(color_set, depth_unit_mm=unit_mm, size=SIZE)
        (sample,) = workspace.load_dataset()
        np.testing.assert_array_equal(sample["depth"], np.rint(raw_depth * np.float64(unit_mm)))


def test_import_converts_real_tum_depth_to_millimeters(workspace, real_data):
    workspace.import_paths(real_data / "tum-sequence")
    paths = sorted((real_data / "tum-sequence/depth").iterdir())
    for sample, path in zip(workspace.load_dataset(), paths, strict=True):
        expected = np.rint(cv2.imread(str(path), cv2.IMREAD_UNCHANGED) / TUM_VALUES_PER_MILLIMETER)
        np.testing.assert_array_equal(sample["depth"], expected)
