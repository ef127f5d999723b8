import pytest
from PIL import Image

from mjuglass.capture.check_result import CheckLevel
from mjuglass.capture.pipeline import check_cameras
from mjuglass.simulation.renderer import CALIBRATION
from tests.capture.helpers import FPS, install_double, requires_linux

pytestmark = requires_linux


def check_scenario(directory, **scenario):
    with install_double(directory, **scenario) as double:
        return double.paths, check_cameras(double.paths, fps=FPS)


def get_levels(report):
    return {result.name: result.level for result in report.results}


@pytest.fixture(scope="module")
def interference_check(tmp_path_factory):
    """The workspace and the report when the projector of cam1 interferes with cam2."""
    directory = tmp_path_factory.mktemp("interference")
    return check_scenario(directory, camera_b={"has_interference": True})


@pytest.fixture(scope="module")
def swap_check(tmp_path_factory):
    """The workspace and the report when the color streams are swapped."""
    return check_scenario(tmp_path_factory.mktemp("swap"), swap_count=1)


@pytest.fixture(params=["interference_check", "swap_check"])
def any_check(request):
    return request.getfixturevalue(request.param)


def test_self_test_accepts_rate(any_check):
    _, report = any_check
    assert get_levels(report)["cam1 rate"] is CheckLevel.OK


def test_self_test_accepts_streams_and_alignment(interference_check):
    _, report = interference_check
    levels = get_levels(report)
    assert levels["cam1 streams"] is CheckLevel.OK
    assert levels["cam1 alignment"] is CheckLevel.OK


def test_self_test_detects_interference(interference_check):
    _, report = interference_check
    levels = get_levels(report)
    assert levels["cam1 interference"] is CheckLevel.OK
    assert levels["cam2 interference"] is CheckLevel.WARNING


def test_self_test_detects_swap(swap_check):
    _, report = swap_check
    levels = get_levels(report)
    assert levels["cam1 streams"] is CheckLevel.PROBLEM
    assert "cam1 alignment" not in levels
    assert report.has_problems


def test_self_test_does_not_report_swap_as_interference(swap_check):
    _, report = swap_check
    levels = get_levels(report)
    assert levels["cam1 interference"] is CheckLevel.OK
    assert levels["cam2 interference"] is CheckLevel.OK


def test_self_test_measures_calibration_error(double, tmp_path):
    color = CALIBRATION.color.model_copy(update={"cx": CALIBRATION.color.cx + 12})
    calibration = CALIBRATION.model_copy(update={"color": color})
    (tmp_path / "calibration.json").write_text(calibration.model_dump_json())
    rig_path = tmp_path / "rig.yaml"
    rig_path.write_text("cameras: {cam1: {serial: A, calibration: calibration.json}}")
    report = check_cameras(double.paths, fps=FPS, rig=rig_path)
    result = next(result for result in report.results if result.name == "cam1 alignment")
    assert result.level is CheckLevel.PROBLEM
    assert "by dx=+12" in result.observation


def test_self_test_deletes_recordings(any_check):
    paths, _ = any_check
    assert list(paths.root.iterdir()) == [paths.reports]


def test_report_has_firmware_but_no_workspace_path(any_check):
    paths, report = any_check
    text = report.files[0].read_text()
    assert "RD3013" in text
    assert str(paths.root) not in text


def test_report_has_overlay_with_three_columns(any_check):
    _, report = any_check
    _, image_path = report.files
    with Image.open(image_path) as image:
        assert image.width == 3 * 640
