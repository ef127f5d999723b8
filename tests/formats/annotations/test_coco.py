import numpy as np
import pytest
from pycocotools import mask as coco_mask

from mjuglass.core.arrays import Size
from mjuglass.formats.annotations import coco
from tests.formats.annotations.helpers import (
    assert_matches_expected_files,
    create_round_trip_masks,
    load_failure,
    load_masks,
    write_document,
)
from tests.helpers import HEIGHT, WIDTH

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


def create_document(segmentations):
    return {
        "images": [{"id": 7, "file_name": "x\\a.JPG", "width": WIDTH, "height": HEIGHT}],
        "categories": [{"id": 3, "name": "Glass"}],
        "annotations": [
            {"image_id": 7, "category_id": 3, "segmentation": segmentation}
            for segmentation in segmentations
        ],
    }


def test_reader_matches_real_masks(real_data):
    sources = list(real_data.glob("annotations/coco/*/*.json"))
    assert len(sources) == 3
    for source in sources:
        assert_matches_expected_files(source)


@pytest.mark.parametrize("seed", range(10))
def test_reader_matches_pycocotools(tmp_path, seed):
    rng = np.random.default_rng(seed)
    polygons = rng.uniform(-10, 70, (2, 10)).tolist()
    noise = rng.random((HEIGHT, WIDTH)) < 0.01 * seed**2
    rle_mask = coco_mask.encode(np.asfortranarray(noise, np.uint8))
    degenerate_polygon = [1, 1, 5, 5]
    document = create_document(
        [[degenerate_polygon, *polygons], rle_mask | {"counts": rle_mask["counts"].decode()}]
    )
    masks = load_masks(write_document(tmp_path / "coco.json", document))
    expected = coco_mask.merge([*coco_mask.frPyObjects(polygons, HEIGHT, WIDTH), rle_mask])
    np.testing.assert_array_equal(masks["a"], coco_mask.decode(expected))


@pytest.mark.parametrize(
    ("segmentation", "reason"),
    [
        (5, "'segmentation' must be a list, not 5"),
        ([[1, 1, 2]], "a polygon has an odd number of coordinates"),
        ({"counts": "0"}, "'size' is missing"),
        ({"size": [HEIGHT], "counts": "0"}, "'size' must be a height and a width"),
        ({"size": [HEIGHT, WIDTH], "counts": None}, "'counts' must be a list of integers"),
        ({"size": [HEIGHT, WIDTH], "counts": [1, 2]}, "the run lengths in 'counts' do not sum"),
        ({"size": [HEIGHT, WIDTH], "counts": "~"}, "the compressed run lengths in 'counts' are"),
    ],
)
def test_reader_names_malformed_field(tmp_path, segmentation, reason):
    failure = load_failure(write_document(tmp_path / "coco.json", create_document([segmentation])))
    assert f"a.JPG: is not valid COCO: {reason}" in failure


def test_encode_document_round_trips_exactly(tmp_path):
    masks = create_round_trip_masks()
    images = [
        (f"{stem}.png", Size.from_image(mask), coco.encode_objects(mask))
        for stem, mask in masks.items()
    ]
    (tmp_path / "coco.json").write_bytes(coco.encode_document(images))
    np.testing.assert_equal(load_masks(tmp_path), masks)
