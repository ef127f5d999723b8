import numpy as np

from mjuglass.formats.annotations.label_map import LabelMap
from tests.formats.annotations.helpers import assert_matches_expected_files, load_masks, read_image


def test_reader_matches_real_masks(real_data):
    paths = real_data.glob("annotations/png/*/*.png")
    sources = [path for path in paths if "expected" not in path.name]
    assert len(sources) == 3
    for source in sources:
        assert_matches_expected_files(source)


def test_reader_selects_class_by_name(real_data):
    directory = real_data / "annotations"
    masks = load_masks(directory / "png/cvat-colour/shapes.png", LabelMap(["ellipse"]))
    expected = read_image(directory / "cvat/ellipses/shapes.ellipse-only.expected.png")
    np.testing.assert_array_equal(masks["shapes"] * 255, expected)
