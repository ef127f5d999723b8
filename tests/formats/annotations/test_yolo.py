import numpy as np
import pytest

from mjuglass.core.arrays import GLASS, IGNORE, Size
from mjuglass.formats.annotations import yolo
from mjuglass.formats.annotations.label_map import LabelMap
from tests.formats.annotations.helpers import ALL_LABELS, load_failure, load_masks, read_image
from tests.helpers import make_box_mask


def compute_iou(actual, expected):
    return np.logical_and(actual, expected).sum() / np.logical_or(actual, expected).sum()


@pytest.fixture
def mask():
    """A pane with two holes, and 30 ignored pixels."""
    mask = (
        make_box_mask(4, 4, 50, 40) - make_box_mask(10, 10, 20, 20) - make_box_mask(30, 12, 40, 30)
    )
    mask[45:, :10] = IGNORE
    return mask


@pytest.mark.parametrize("relative_path", ["", "labels", "labels/cat_dog.txt"])
def test_reader_finds_image_and_class_list(real_data, relative_path):
    directory = real_data / "annotations"
    masks = load_masks(directory / "yolo/classes-txt" / relative_path, LabelMap(["cat", "dog"]))
    expected = read_image(directory / "labelme/x-anylabeling-webp/cat_dog.expected.png")
    assert compute_iou(masks["cat_dog"], expected) > 0.998


def test_reader_matches_real_yaml_dataset(real_data):
    directory = real_data / "annotations"
    masks = load_masks(directory / "yolo/dataset-yaml", ALL_LABELS)
    assert masks
    for stem, mask in masks.items():
        expected = read_image(directory / f"coco/polygons-and-crowd/{stem}.expected.png")
        assert compute_iou(mask, expected) > 0.95


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("0 0.1 x", "has a value that is not a number"),
        ("0 0.5 0.5 0.2 0.2", "is a detection box"),
        ("0 10 10 20 10 20 20", "is not pairs of coordinates from 0 to 1"),
        ("nan 0 0 1 0 1 1", "has the class index nan"),
    ],
)
def test_reader_names_malformed_line(tmp_path, line, reason):
    (tmp_path / "a.txt").write_text(f"\n{line}")
    assert f"is not valid YOLO: line 2 {reason}" in load_failure(tmp_path / "a.txt")


def test_encode_labels_keeps_holes(tmp_path, mask):
    (tmp_path / "a.txt").write_text(yolo.encode_labels(mask))
    masks = load_masks(tmp_path, ALL_LABELS, Size.from_image(mask))
    np.testing.assert_array_equal(masks["a"], mask == GLASS)


def test_conversion_loss_counts_ignored_pixels(mask):
    counts = yolo.measure_conversion_loss(mask, yolo.encode_labels(mask))
    description = yolo.format_conversion_loss(counts)
    assert "IoU of 100.000%" in description
    assert "30 pixels differ" in description
