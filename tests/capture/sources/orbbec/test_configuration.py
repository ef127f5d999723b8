from types import SimpleNamespace

import pytest

from mjuglass.capture.sources.orbbec.configuration import read_calibration
from mjuglass.core.errors import CameraError
from mjuglass.simulation.renderer import CALIBRATION


def read_v2_calibration(model_name):
    """Read parameters whose distortion names its model, as those of SDK v2 do."""
    coefficients = dict.fromkeys(("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"), 0.01)
    distortion = SimpleNamespace(model=SimpleNamespace(name=model_name), **coefficients)
    parameters = SimpleNamespace(
        depth_intrinsic=CALIBRATION.depth,
        depth_distortion=distortion,
        rgb_intrinsic=CALIBRATION.color,
        rgb_distortion=distortion,
        transform=SimpleNamespace(rot=CALIBRATION.rotation, transform=CALIBRATION.translation_mm),
    )
    sdk = SimpleNamespace(OBError=OSError)
    pipeline = SimpleNamespace(get_camera_param=lambda: parameters)
    return read_calibration(sdk, pipeline, None, CALIBRATION.depth.size, CALIBRATION.color.size)


@pytest.mark.parametrize(
    ("model_name", "coefficient_count"), [("BROWN_CONRADY", 5), ("BROWN_CONRADY_K6", 8)]
)
def test_read_calibration_uses_coefficients_of_model(model_name, coefficient_count):
    assert len(read_v2_calibration(model_name).color.distortion) == coefficient_count


def test_read_calibration_rejects_fisheye_model():
    with pytest.raises(CameraError, match="fisheye"):
        read_v2_calibration("KANNALA_BRANDT4")
