import sys

import cv2
import numpy as np
import pytest

from benchmarks import scene
from mjuglass import Aligner, Calibration
from mjuglass.core.arrays import Size
from tests.geometry.helpers import create_calibration, create_intrinsics
from tests.helpers import save_image

FOCAL_LENGTHS = [45, 91, 100, 157, 330]


def read_depth(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def get_camera_matrix(intrinsics):
    return np.array(
        [[intrinsics.fx, 0, intrinsics.cx], [0, intrinsics.fy, intrinsics.cy], [0, 0, 1]]
    )


def project_with_opencv(raw_depth, calibration):
    """Align `raw_depth` point by point in float64."""
    depth, color = calibration.depth, calibration.color
    rows, columns = np.nonzero(raw_depth)
    pixels = np.column_stack([columns, rows]).astype(np.float64)[:, None]
    rays = cv2.undistortPoints(pixels, get_camera_matrix(depth), depth.coefficients)[:, 0]
    points = np.column_stack([rays, np.ones(len(rays))]) * raw_depth[rows, columns, None]
    rotation = np.array(calibration.rotation)
    points = points * calibration.depth_unit_mm @ rotation.T + calibration.translation_mm
    projections, _ = cv2.projectPoints(
        points, np.zeros(3), np.zeros(3), get_camera_matrix(color), color.coefficients
    )
    x, y = np.floor(projections[:, 0] + 0.5).astype(int).T
    is_inside = (x >= 0) & (x < color.width) & (y >= 0) & (y < color.height)
    z_buffer = np.full(color.size.shape, np.inf)
    np.minimum.at(z_buffer, (y[is_inside], x[is_inside]), points[is_inside, 2])
    return np.where(np.isinf(z_buffer), 0, np.rint(z_buffer))


def align_wall(focal_length, depth):
    """Align 320×240 `depth` of focal length 100 to a rolled and distorted color camera."""
    calibration = create_calibration(
        create_intrinsics(320, 240, 100),
        create_intrinsics(120, 90, focal_length, (0.06, -0.01, 0, 0)),
        cv2.Rodrigues(np.array([0, 0, 0.02]))[0].tolist(),
        (9, 0, 0),
    )
    return Aligner(calibration)(depth)


@pytest.fixture
def wall_with_post_and_hole():
    depth = np.full((240, 320), 2000, np.uint16)
    depth[112:128, 150:160] = 700
    depth[112:128, 165:175] = 0
    return depth


@pytest.mark.parametrize("seed", range(12))
def test_aligner_matches_float64_projection(seed):
    rng = np.random.default_rng(seed)
    coefficient_limits = np.array([0.05, 0.05, 0.002, 0.002, 0.01, 0.02, 0.01, 0.01])
    distortion = (rng.uniform(-1, 1, 8) * coefficient_limits).tolist()
    calibration = create_calibration(
        create_intrinsics(321, 201, 240, distortion[:4] if seed % 3 == 0 else ()),
        create_intrinsics(160, 120, 108, distortion if seed % 2 else distortion[:5]),
        cv2.Rodrigues(rng.uniform(-0.03, 0.03, 3))[0].tolist(),
        rng.uniform(-40, 40, 3).tolist(),
        depth_unit_mm=0.25 if seed % 2 else 1,
    )
    depth = rng.integers(1200, 9000, (201, 321), np.uint16)
    depth[rng.random(depth.shape) < 0.3] = 0
    assert np.mean(Aligner(calibration)(depth) == project_with_opencv(depth, calibration)) > 0.997


@pytest.mark.parametrize("values_per_mm", [1, 5])
def test_aligner_preserves_every_value_with_identity_pose(values_per_mm):
    depth = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    intrinsics = create_intrinsics(256, 256, 200)
    calibration = create_calibration(intrinsics, intrinsics, depth_unit_mm=1 / values_per_mm)
    np.testing.assert_array_equal(Aligner(calibration)(depth), np.rint(depth / values_per_mm))


@pytest.mark.parametrize("focal_length", FOCAL_LENGTHS)
def test_aligner_leaves_no_gaps(focal_length):
    assert align_wall(focal_length, np.full((240, 320), 2000, np.uint16)).min() == 2000


@pytest.mark.parametrize("focal_length", FOCAL_LENGTHS)
def test_aligner_does_not_interpolate(focal_length, wall_with_post_and_hole):
    assert set(np.unique(align_wall(focal_length, wall_with_post_and_hole))) == {0, 700, 2000}


@pytest.mark.parametrize("focal_length", FOCAL_LENGTHS)
def test_aligner_preserves_hole_area(focal_length, wall_with_post_and_hole):
    expected_area = np.sum(wall_with_post_and_hole == 0) * (focal_length / 100) ** 2
    actual_area = np.sum(align_wall(focal_length, wall_with_post_and_hole) == 0)
    assert 0.6 * expected_area < actual_area < 1.4 * expected_area


def test_aligner_keeps_nearest_surface():
    intrinsics = create_intrinsics(100, 20, 100)
    depth = np.full((20, 100), 5000, np.uint16)
    depth[:, 40:50] = 500
    row = Aligner(create_calibration(intrinsics, intrinsics, translation_mm=(50, 0, 0)))(depth)[10]
    # The disparity is 100 × 50 / z: 10 pixels for the post and 1 for the wall, leaving a shadow.
    assert row[39:62].tolist() == [5000] * 2 + [0] * 9 + [500] * 10 + [5000] * 2


def test_aligner_discards_points_beyond_distortion_turning_point():
    calibration = create_calibration(
        create_intrinsics(200, 200, 30), create_intrinsics(100, 100, 120, (0.06, -0.1, 0, 0))
    )
    depth = np.full((200, 200), 300, np.uint16)
    depth[70:130, 70:130] = 2000
    assert set(np.unique(Aligner(calibration)(depth))) == {2000}


def test_aligner_matches_realsense_sdk(real_data):
    directory = real_data / "realsense-unaligned"
    aligner = Aligner(Calibration.load(directory / "calibration.json"))
    actual = aligner(read_depth(directory / "depth.png"))
    expected = read_depth(directory / "vendor_aligned_depth.png")
    is_valid = (actual > 0) & (expected > 0)
    assert is_valid.sum() > 0.98 * np.count_nonzero(expected)
    assert np.mean(np.abs(actual[is_valid] / expected[is_valid] - 1) < 0.015) > 0.98


def test_aligner_matches_orbbec_sdk(real_data, tools, monkeypatch):
    oracle_path = real_data.parent / "peers/sdk_align_oracle.py"
    if not oracle_path.exists() or sys.platform != "linux":
        pytest.skip("the Orbbec oracle is not available")
    monkeypatch.syspath_prepend(tools / "orbbec-v2")
    calibration = scene.create_calibration(Size(1280, 800))
    kernel = np.ones((3, 3), np.uint8)
    for raw_depth in scene.load_depth_frames(real_data, calibration.depth.size):
        actual = Aligner(calibration)(raw_depth)
        expected = scene.create_sdk_aligner(oracle_path, calibration)(raw_depth)
        is_valid = (actual > 0) & (expected > 0)
        assert np.mean((actual > 0) == (expected > 0)) > 0.97
        # The SDK extends every surface by a pixel to the right and down.
        min_depth = cv2.erode(np.where(actual, actual, 65535).astype(np.uint16), kernel)
        max_depth = cv2.dilate(actual, kernel)
        is_in_range = (expected + 1 >= min_depth) & (expected <= max_depth + 1)
        assert np.mean(is_in_range[is_valid]) > 0.995
        assert np.median(np.abs(actual.astype(int) - expected)[is_valid]) <= 1


@pytest.fixture
def align_command(tmp_path):
    """The arguments of `align` for one valid and one wrongly sized file, without the output."""
    calibration = create_calibration(create_intrinsics(64, 48, 50), create_intrinsics(32, 24, 25))
    (tmp_path / "camera.json").write_text(calibration.model_dump_json())
    depth = np.full((48, 64), 900, np.uint16)
    save_image(tmp_path / "raw/valid.png", depth)
    save_image(tmp_path / "raw/small.png", depth[:9])
    return "align", tmp_path / "raw", "--calibration", tmp_path / "camera.json"


def test_align_command_continues_after_invalid_file(cli, tmp_path, align_command):
    assert "small.png: Depth is 64×9" in cli.run_failing(*align_command, "-o", tmp_path / "out")
    aligner = Aligner(Calibration.load(tmp_path / "camera.json"))
    expected = aligner(read_depth(tmp_path / "raw/valid.png"))
    np.testing.assert_array_equal(read_depth(tmp_path / "out/valid.png"), expected)


def test_align_command_never_overwrites_input(cli, tmp_path, align_command):
    assert "is an input" in cli.run_failing(*align_command, "-o", tmp_path / "raw", "--overwrite")
