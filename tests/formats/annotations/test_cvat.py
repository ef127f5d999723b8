import numpy as np
import pytest

from mjuglass.formats.annotations.label_map import LabelMap
from tests.formats.annotations.helpers import ALL_LABELS, load_failure, load_masks, read_image
from tests.helpers import make_box_mask


def write_shape(directory, element):
    path = directory / "a.xml"
    path.write_text(
        f'<annotations><image name="a.png" width="64" height="48">{element}</image></annotations>'
    )
    return path


def test_reader_matches_real_ellipses(real_data):
    directory = real_data / "annotations/cvat/ellipses"
    masks = load_masks(directory / "annotations.xml", LabelMap(["ellipse"]))
    expected = read_image(directory / "shapes.ellipse-only.expected.png")
    np.testing.assert_array_equal(masks["shapes"] * 255, expected)


def test_reader_positions_real_rle_mask(real_data):
    masks = load_masks(real_data / "annotations/cvat/mask-rle", LabelMap(["car"]))
    assert np.count_nonzero(masks["filename000"][888:903, 707:720]) >= 149


def test_reader_names_real_video_frames_by_index(real_data):
    masks = load_masks(real_data / "annotations/cvat/video-tracks", ALL_LABELS)
    stems = sorted(stem for stem, mask in masks.items() if mask.any())
    assert stems == ["frame_000000", "frame_000006", "frame_000013"]


def test_reader_rotates_box_about_center(tmp_path):
    element = '<box label="glass" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"/>'
    masks = load_masks(write_shape(tmp_path, element))
    np.testing.assert_array_equal(masks["a"], make_box_mask(18, 12, 21, 31))


@pytest.mark.parametrize(
    ("element", "reason"),
    [
        ("<box/>", "'label' is missing"),
        ('<box label="glass" xtl="left"/>', "'xtl' must be a number, not 'left'"),
        ('<polygon label="glass" points="1,2,3"/>', "'points[0]' must be a pair"),
        ('<polygon label="glass" z_order="top"/>', "'z_order' must be an integer"),
    ],
)
def test_reader_names_malformed_field(tmp_path, element, reason):
    assert f"is not valid CVAT: {reason}" in load_failure(write_shape(tmp_path, element))
