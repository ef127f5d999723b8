import json

import pytest

from mjuglass import Calibration
from mjuglass.core.errors import InvalidInputError
from mjuglass.geometry import Intrinsics
from tests.geometry.helpers import create_calibration, create_intrinsics

CALIBRATION = create_calibration(create_intrinsics(64, 48, 50), create_intrinsics(64, 48, 50))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"rotation": [[0] * 3] * 3}, "not a rotation"),
        ({"translation_mm": [0.015, 0, 0]}, "suggests meters"),
        ({"translaton_mm": [0, 0, 0]}, "Did you mean 'translation_mm'"),
        ({"depth": create_intrinsics(64, 48, float("nan"))}, "depth.fx"),
        ({"color": create_intrinsics(64, 48, 50, (1, 2, 3))}, "4, 5 or 8"),
    ],
)
def test_load_names_file_and_invalid_key(tmp_path, changes, reason):
    path = tmp_path / "camera.json"
    path.write_text(json.dumps(CALIBRATION.model_dump() | changes))
    with pytest.raises(InvalidInputError, match=f"camera.json.*{reason}"):
        Calibration.load(path)


def test_load_accepts_tabs_and_byte_order_mark(tmp_path):
    path = tmp_path / "camera.json"
    path.write_text(json.dumps(CALIBRATION.model_dump(), indent="\t"), encoding="utf-8-sig")
    assert Calibration.load(path) == CALIBRATION


def test_intrinsics_rejects_zero_width():
    with pytest.raises(InvalidInputError, match="Intrinsics: width"):
        Intrinsics(**create_intrinsics(0, 48, 50))


def test_calibration_names_invalid_nested_field():
    with pytest.raises(InvalidInputError, match=r"Calibration: color\.width"):
        create_calibration(create_intrinsics(64, 48, 50), create_intrinsics(0, 48, 50))
