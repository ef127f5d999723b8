"""What `annotate convert` adds to the formats: options, output files and the exit status."""

import json

import numpy as np
import pytest

from tests.formats.annotations.helpers import create_complex_mask, read_image
from tests.helpers import make_box_mask, make_box_shape, make_frame, save_image, write_labelme

COMMAND = ("annotate", "convert")

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


@pytest.mark.parametrize("output_format", ["labelme", "coco"])
def test_convert_round_trips_mask_image(cli, tmp_path, output_format):
    mask = create_complex_mask(seed=0)
    expected = np.select([mask == 1, mask == 255], [255, 127]).astype(np.uint8)
    save_image(tmp_path / "masks/a.png", expected)
    cli(*COMMAND, tmp_path / "masks", "--to", output_format, "-o", tmp_path / "converted")
    cli(*COMMAND, tmp_path / "converted", "--to", "png", "-o", tmp_path / "restored")
    np.testing.assert_array_equal(read_image(tmp_path / "restored/a.png"), expected)


def test_convert_round_trips_yolo_with_size(cli, tmp_path):
    expected = make_box_mask(4, 4, 50, 40) * 255
    save_image(tmp_path / "masks/a.png", expected)
    cli(*COMMAND, tmp_path / "masks", "--to", "yolo", "-o", tmp_path / "yolo")
    cli(*COMMAND, tmp_path / "yolo", "--to", "png", "-o", tmp_path / "restored", "--size", "64x48")
    np.testing.assert_array_equal(read_image(tmp_path / "restored/a.png"), expected)


def test_convert_prints_yolo_loss(cli, tmp_path):
    path = write_labelme(tmp_path / "a.json", [make_box_shape(0, 0, 5, 5)])
    assert "IoU of 100.000%" in cli(*COMMAND, path, "--to", "yolo", "-o", tmp_path / "out")


def test_convert_accepts_any_label_with_all_labels(cli, tmp_path):
    path = write_labelme(tmp_path / "a.json", [make_box_shape(0, 0, 5, 5, "door")])
    cli(*COMMAND, path, "--to", "png", "-o", tmp_path / "out", "--all-labels")
    np.testing.assert_array_equal(
        read_image(tmp_path / "out/a.png"), make_box_mask(0, 0, 5, 5) * 255
    )


def test_convert_writes_nothing_for_unknown_label(cli, tmp_path):
    path = write_labelme(tmp_path / "a.json", [make_box_shape(0, 0, 5, 5, "galss")])
    assert "--label NAME" in cli.run_failing(*COMMAND, path, "--to", "png", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_convert_continues_after_invalid_file(cli, tmp_path):
    shapes = [{"label": "glass", "points": [[1, 1], [5, 5]]}, make_box_shape(2, 2, 9, 9)]
    write_labelme(tmp_path / "set/valid.json", shapes)
    (tmp_path / "set/truncated.json").write_text('{"shapes": [')
    report = cli.run_json(
        *COMMAND, tmp_path / "set", "--to", "png", "-o", tmp_path / "out", status=1
    )
    (failure,) = report["failed"]
    assert "truncated.json: is not valid JSON" in failure
    assert "valid.json: shape 1 ('glass') is skipped" in report["notes"][0]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["valid.png"]


@pytest.mark.parametrize("options", [(), ("--overwrite",)])
def test_convert_never_overwrites_annotated_image(cli, tmp_path, options):
    path = write_labelme(tmp_path / "set/a.json", [make_box_shape(0, 0, 5, 5)])
    image_path = save_image(tmp_path / "set/a.png", make_frame(0)[0])
    original_content = image_path.read_bytes()
    assert "is an input" in cli.run_failing(
        *COMMAND, path, "--to", "png", "-o", path.parent, *options
    )
    assert image_path.read_bytes() == original_content


def test_convert_keeps_labelme_flags_and_unknown_keys(cli, tmp_path):
    shape = make_box_shape(0, 0, 5, 5, "Window") | {
        "description": "cracked",
        "flags": {"frosted": True},
    }
    path = write_labelme(tmp_path / "a.json", [shape], flags={"hard": True}, site="north")
    cli(*COMMAND, path, "--to", "labelme", "-o", tmp_path / "out", "--label", "window")
    document = json.loads((tmp_path / "out/a.json").read_bytes())
    assert (document["flags"], document["site"]) == ({"hard": True}, "north")
    assert document["shapes"] == [shape | {"label": "glass"}]
