import os
import subprocess

import numpy as np
import pytest

from mjuglass.core.arrays import GLASS, IGNORE, Size
from mjuglass.formats.annotations import base, labelme
from tests.formats.annotations.helpers import (
    assert_matches_expected_files,
    create_complex_mask,
    create_round_trip_masks,
    load_annotations,
    load_failure,
    load_masks,
)
from tests.helpers import (
    HEIGHT,
    WIDTH,
    make_box_mask,
    make_box_shape,
    make_frame,
    save_image,
    write_labelme,
)

LABELME_SCRIPT = f"""
import sys, pathlib, numpy, labelme
values = {{"_background_": 0, "glass": {GLASS}, "__ignore__": {IGNORE}}}
for path in pathlib.Path(sys.argv[1]).glob("*.json"):
    shapes = labelme.LabelFile(str(path)).shapes
    mask, _ = labelme.utils.shapes_to_label(({HEIGHT}, {WIDTH}), shapes, values)
    numpy.save(path.with_suffix(".npy"), mask)
"""
POINT_COUNTS = {
    "polygon": 6,
    "rectangle": 2,
    "oriented_rectangle": 4,
    "circle": 2,
    "line": 2,
    "linestrip": 4,
    "point": 1,
}


def create_random_shapes(rng):
    return [
        {
            "label": rng.choice(["glass", "glass", "_background_", "__ignore__"]),
            "shape_type": shape_type,
            "points": rng.uniform(-8, 70, (POINT_COUNTS[shape_type], 2)).tolist(),
        }
        for shape_type in rng.choice(list(POINT_COUNTS), 5)
    ]


def write_vectorized_mask(path, mask):
    shapes = labelme.vectorize_mask(mask)
    path.write_bytes(labelme.encode_document(shapes, Size.from_image(mask), f"{path.stem}.png"))


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory, tools):
    """Random and vectorized annotations, each beside the mask that labelme itself draws."""
    directory = tmp_path_factory.mktemp("labelme")
    rng = np.random.default_rng(0)
    for index in range(60):
        write_labelme(directory / f"random{index}.json", create_random_shapes(rng))
    for seed in range(8):
        mask = create_complex_mask(seed)[:HEIGHT, :WIDTH]
        write_vectorized_mask(directory / f"vectorized{seed}.json", mask)
    for path in list(directory.iterdir()):
        save_image(path.with_suffix(".png"), make_frame(0)[0])
    home_directory = tmp_path_factory.mktemp("home")
    subprocess.run(
        [tools / "labelme-6/bin/python", "-c", LABELME_SCRIPT, directory],
        check=True,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HOME": str(home_directory)},
    )
    return directory


def test_reader_matches_real_masks(real_data):
    sources = list(real_data.glob("annotations/labelme/*/*.json"))
    assert len(sources) == 13
    for source in sources:
        assert_matches_expected_files(source)


@pytest.mark.parametrize(("prefix", "file_count"), [("random", 60), ("vectorized", 8)])
def test_reader_matches_labelme(reference_directory, prefix, file_count):
    expected = {path.stem: np.load(path) for path in reference_directory.glob(f"{prefix}*.npy")}
    masks = load_masks(reference_directory)
    actual = {stem: mask for stem, mask in masks.items() if stem.startswith(prefix)}
    assert len(actual) == file_count
    np.testing.assert_equal(actual, expected)


def test_reader_skips_degenerate_shape(tmp_path):
    shapes = [{"label": "glass", "points": [[1, 1], [5, 5]]}, make_box_shape(2, 2, 9, 9)]
    masks, diagnostics = load_annotations(write_labelme(tmp_path / "a.json", shapes))
    (warning,) = diagnostics.warnings
    assert "a.json: shape 1 ('glass') is skipped: a polygon has 2 points" in str(warning)
    np.testing.assert_array_equal(masks["a"], make_box_mask(2, 2, 9, 9))


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ("glass", "'shapes[0]' must be an object, not 'glass'"),
        ({"points": []}, "'label' is missing"),
        ({"label": "glass", "points": 3}, "'points' must be a list, not 3"),
        ({"label": "glass", "points": [[1]]}, "'points[0]' must be a pair of coordinates"),
        ({"label": "glass", "points": [[1, None]]}, "'points' must be a number, not null"),
        (make_box_shape(0, 0, float("nan"), 5), "'points' must be a finite number, not nan"),
        (make_box_shape(0, 0, 5, 5) | {"shape_type": [1]}, "'shape_type' must be a string"),
        (make_box_shape(0, 0, 5, 5) | {"shape_type": "star"}, "the shape_type 'star' is unknown"),
    ],
)
def test_reader_names_malformed_field(tmp_path, shape, reason):
    failure = load_failure(write_labelme(tmp_path / "a.json", [shape]))
    assert f"a.json: is not valid labelme: {reason}" in failure


def test_reader_rejects_oversized_image(tmp_path):
    path = write_labelme(tmp_path / "a.json", [], imageWidth=10**6)
    assert "exceeds the limit of 32,768 pixels" in load_failure(path)


def test_reader_rejects_too_many_points(tmp_path):
    shape = {"label": "glass", "points": [[1, 1]] * (base.MAX_POINTS_PER_IMAGE + 1)}
    assert "limit of 200,000 points" in load_failure(write_labelme(tmp_path / "a.json", [shape]))


def test_vectorize_mask_round_trips_exactly(tmp_path):
    masks = create_round_trip_masks()
    for stem, mask in masks.items():
        write_vectorized_mask(tmp_path / f"{stem}.json", mask)
    np.testing.assert_equal(load_masks(tmp_path), masks)


def test_vectorize_mask_uses_mask_shapes_for_noise():
    shapes = labelme.vectorize_mask(create_complex_mask(seed=3))
    assert {shape["shape_type"] for shape in shapes} == {"mask"}
