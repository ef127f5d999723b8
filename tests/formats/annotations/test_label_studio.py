import json

import numpy as np
import pytest

from mjuglass.core.arrays import Size
from mjuglass.formats.annotations.label_map import LabelMap
from mjuglass.formats.annotations.label_studio import decode_brush
from tests.formats.annotations.helpers import (
    ALL_LABELS,
    load_failure,
    load_masks,
    read_image,
    write_document,
)
from tests.helpers import HEIGHT, WIDTH, make_box_mask

RECTANGLE = {"x": 25, "y": 25, "width": 25, "height": 12.5, "rectanglelabels": ["glass"]}


def write_region(directory, region):
    result = {"value": region, "original_width": WIDTH, "original_height": HEIGHT}
    task = {
        "data": {"image": "/data/upload/1/0a1b2c3d-b.png"},
        "annotations": [{"result": [result]}],
    }
    return write_document(directory / "tasks.json", [task])


@pytest.fixture
def samples(real_data):
    return real_data / "annotations/label-studio"


def test_reader_matches_real_magic_wand_mask(samples):
    (mask,) = load_masks(samples / "magic-wand/task.json", ALL_LABELS).values()
    np.testing.assert_array_equal(mask * 255, read_image(samples / "magic-wand/task.expected.png"))


def test_reader_draws_real_polygon(samples):
    assert load_masks(samples / "polygon", LabelMap(["airplane"]))["000000000025"].any()


def test_reader_includes_brush_strokes_among_other_tools(samples):
    (mask,) = load_masks(samples / "mixed-tools/task.json", ALL_LABELS).values()
    assert mask[read_image(samples / "mixed-tools/task.brush-alpha.png") > 127].all()


def test_decode_brush_matches_real_alpha(samples):
    expected = read_image(samples / "mixed-tools/task.brush-alpha.png")
    task = json.loads((samples / "mixed-tools/task.json").read_bytes())
    strokes = [
        decode_brush(bytes(result["value"]["rle"]), Size.from_image(expected))
        for result in task["annotations"][0]["result"]
        if "rle" in result.get("value", {})
    ]
    np.testing.assert_array_equal(np.max(strokes, axis=0), expected)


def test_reader_rotates_rectangle_about_top_left_corner(tmp_path):
    masks = load_masks(write_region(tmp_path, RECTANGLE | {"rotation": 90}))
    np.testing.assert_array_equal(masks["b"], make_box_mask(10, 12, 15, 27))


@pytest.mark.parametrize(
    ("region", "reason"),
    [
        ([1], "'value' must be an object"),
        (RECTANGLE | {"width": None}, "'width' must be a number, not null"),
        (RECTANGLE | {"rectanglelabels": 1}, "'rectanglelabels' must be a list"),
        (RECTANGLE | {"rle": [256]}, "'rle' must be a list of integers from 0 to 255"),
        (RECTANGLE | {"rle": [0]}, "the brush stroke in 'rle' is truncated"),
    ],
)
def test_reader_names_malformed_field(tmp_path, region, reason):
    assert f"is not valid Label Studio: {reason}" in load_failure(write_region(tmp_path, region))
