from pathlib import Path

import numpy as np
import pytest

from tests.annotate.helpers import (
    edit_annotation,
    extract_images,
    list_labeled_names,
    load_mask,
    mock_labelme,
    write_photo,
)
from tests.helpers import (
    SIZE,
    make_box_mask,
    make_box_shape,
    make_frame,
    requires_torch,
    save_image,
    write_image_set,
    write_labelme,
)
from tests.workspace.helpers import MINIMAL_RECIPE, list_frame_ids

BOX = (0, 0, 9, 9)


@pytest.fixture
def unlabeled_cli(cli, workspace, tmp_path):
    """`cli`, with the frames 0000 to 0005, which have no mask."""
    workspace.import_paths(write_image_set(tmp_path / "set", range(6), ["image"]), size=SIZE)
    return cli


@pytest.fixture
def mask_file(tmp_path):
    return save_image(tmp_path / "annotations/0001.png", make_frame(1)[2] * 255)


@pytest.fixture
def corrected_cli(unlabeled_cli, workspace, mask_file, tmp_path):
    """`unlabeled_cli`, in which frame 0001 got `mask_file` and then `BOX`."""
    workspace.import_annotations(mask_file)
    workspace.import_annotations(write_labelme(tmp_path / "0001.json", [make_box_shape(*BOX)]))
    return unlabeled_cli


@pytest.fixture
def labeled_archives(unlabeled_cli, workspace, tmp_path):
    """The directories of two annotators, whose masks for frame 0003 have an IoU of 75%."""
    for archive, right in zip(
        workspace.write_annotator_archives(["Alpha", "Beta"], frames="0003"), (19, 14), strict=True
    ):
        images = extract_images(archive.path, tmp_path / archive.annotator)
        edit_annotation(images["0003"], shapes=[make_box_shape(0, 0, right, 9)])
    return tmp_path / "Alpha", tmp_path / "Beta"


def test_annotate_opens_labelme_without_subcommand(unlabeled_cli, monkeypatch):
    mock_labelme(monkeypatch, lambda images: edit_annotation(images[0], flags={"no_glass": True}))
    assert "1 masks set." in unlabeled_cli("annotate")


def test_annotate_fails_for_unknown_label(unlabeled_cli, monkeypatch):
    shapes = [make_box_shape(*BOX, "galss")]
    mock_labelme(monkeypatch, lambda images: edit_annotation(images[0], shapes=shapes))
    output = unlabeled_cli.run_failing("annotate")
    assert "galss" in output
    assert "--label NAME" in output


@pytest.fixture
def no_glass_annotator(monkeypatch):
    def flag_images(images):
        for image in images:
            edit_annotation(image, flags={"no_glass": True})

    mock_labelme(monkeypatch, flag_images)


@pytest.mark.usefixtures("no_glass_annotator")
def test_annotate_open_applies_count(unlabeled_cli, workspace):
    assert unlabeled_cli.run_json("annotate", "open", "--count", 2)["outcomes"] == {"masks set": 2}
    assert len(list_labeled_names(workspace)) == 2


@pytest.mark.usefixtures("no_glass_annotator")
def test_annotate_open_selects_named_frame(unlabeled_cli, workspace):
    assert unlabeled_cli.run_json("annotate", "open", "0004")["outcomes"] == {"masks set": 1}
    assert list_labeled_names(workspace) == ["0004"]


def test_annotate_import_lists_failures_and_exits_with_1(unlabeled_cli, mask_file):
    directory = mask_file.parent
    write_labelme(directory / "0002.json", [], imageWidth=48, imageHeight=64)
    write_labelme(directory / "other.json", [])
    document = unlabeled_cli.run_json("annotate", "import", *sorted(directory.iterdir()), status=1)
    size_failure, name_failure = document["failed"]
    assert "drawn at 48×64" in size_failure
    assert "no frame 'other'" in name_failure
    assert document["outcomes"] == {"masks set": 1}


@pytest.mark.parametrize(
    ("options", "has_glass"),
    [(["--label", "window"], True), (["--all-labels"], True), (["--background", "window"], False)],
)
def test_annotate_import_applies_label_option(
    unlabeled_cli, workspace, tmp_path, options, has_glass
):
    path = write_labelme(tmp_path / "0000.json", [make_box_shape(*BOX, "window")])
    unlabeled_cli("annotate", "import", path, *options)
    assert list_labeled_names(workspace) == ["0000"]
    assert load_mask(workspace, "0000").any() == has_glass


def test_annotate_import_applies_glass_value(unlabeled_cli, workspace, tmp_path):
    values = 3 * make_box_mask(*BOX) + 2 * make_box_mask(20, 20, 30, 30)
    unlabeled_cli(
        "annotate", "import", save_image(tmp_path / "0000.png", values), "--glass-value", 3
    )
    np.testing.assert_array_equal(load_mask(workspace, "0000"), make_box_mask(*BOX))


def test_annotate_import_suggests_replace_for_older_mask(corrected_cli, mask_file):
    output = corrected_cli("annotate", "import", mask_file)
    assert "1 kept beside a newer mask." in output
    assert "mjuglass annotate import --replace" in output


def test_annotate_import_replaces_newer_mask(corrected_cli, workspace, mask_file):
    corrected_cli("annotate", "import", mask_file, "--replace")
    np.testing.assert_array_equal(load_mask(workspace, "0001"), make_frame(1)[2])


def test_annotate_import_prints_agreement(cli, labeled_archives):
    output = cli("annotate", "import", *labeled_archives)
    assert "Alpha and Beta agree with an IoU of 75.0% on 1 shared frame" in output


def test_annotate_import_serializes_agreement(cli, workspace, labeled_archives):
    document = cli.run_json("annotate", "import", *labeled_archives)
    assert document["outcomes"] == {"masks set": 1, "kept beside a newer mask": 1}
    assert document["agreement"] == [
        {
            "labellers": ["Alpha", "Beta"],
            "frames": 1,
            "iou": 75,
            "worst_frame": list_frame_ids(workspace)[3],
        }
    ]


def test_annotate_pack_lists_archive_of_each_annotator(unlabeled_cli, workspace):
    frame_counts = unlabeled_cli.run_json("annotate", "pack", "--for", "Alpha, Beta")["packs"]
    directory = workspace.paths.labels / "packs"
    assert frame_counts == {str(directory / "Alpha.zip"): 4, str(directory / "Beta.zip"): 3}
    assert all(Path(path).is_file() for path in frame_counts)


def test_annotate_pack_applies_count_and_output(unlabeled_cli, tmp_path):
    output = unlabeled_cli("annotate", "pack", "--for", "Alpha", "--count", 2, "-o", tmp_path)
    assert f"{tmp_path / 'Alpha.zip'}: 2 frames" in output


@requires_torch
def test_annotate_suggest_serializes_uncertainties(populated_cli, workspace, tmp_path):
    run = workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE)
    workspace.import_paths(write_image_set(tmp_path / "new", range(100, 110), ["image"]))
    document = populated_cli.run_json("annotate", "suggest", run.name, "--include-test")
    frames = workspace.load_dataset().frames
    assert document["run"] == run.name
    assert set(document["uncertainty"]) == set(frames["id"][~frames["labelled"]])


def test_annotate_undo_prints_reverted_count(corrected_cli, workspace):
    assert "reverted 1 frame." in corrected_cli("annotate", "undo")
    np.testing.assert_array_equal(load_mask(workspace, "0001"), make_frame(1)[2])


def test_annotate_undo_fails_without_import(unlabeled_cli):
    assert "no annotation import" in unlabeled_cli.run_failing("annotate", "undo")


def test_annotate_history_serializes_versions(corrected_cli):
    versions = corrected_cli.run_json("annotate", "history", "0001")["versions"]
    assert [(version["origin"], version["is_current"]) for version in versions] == [
        ("PNG", False),
        ("labelme", True),
    ]


def test_annotate_history_marks_current_mask(corrected_cli):
    first_line, second_line = corrected_cli("annotate", "history", "0001").splitlines()
    assert first_line.endswith("glass pixels")
    assert second_line.endswith("labelme, 100 glass pixels (in use)")


def test_annotate_import_suggests_accept_empty(unlabeled_cli, tmp_path):
    path = write_labelme(tmp_path / "0000.json", [])
    assert "--accept-empty" in unlabeled_cli("annotate", "import", path)
    assert unlabeled_cli.run_json("annotate", "import", path)["empty"] == 1


def test_annotate_import_applies_accept_empty(unlabeled_cli, workspace, tmp_path):
    unlabeled_cli("annotate", "import", write_labelme(tmp_path / "0000.json", []), "--accept-empty")
    assert list_labeled_names(workspace) == ["0000"]


def test_annotate_import_applies_orientation(cli, workspace, tmp_path):
    mask = make_box_mask(*BOX)
    workspace.import_paths(write_photo(tmp_path / "photos/phone.png", mask, 3), size=SIZE)
    command = "annotate", "import", save_image(tmp_path / "masks/phone.png", mask * 255)
    assert "--orientation" in cli.run_failing(*command)
    cli(*command, "--orientation", "STORED")
    np.testing.assert_array_equal(load_mask(workspace, "phone"), mask[::-1, ::-1])


def test_annotate_convert_lists_empty_masks(cli, tmp_path):
    path = write_labelme(tmp_path / "untouched.json", [])
    output = cli("annotate", "convert", path, "--to", "png", "-o", tmp_path / "out")
    assert "untouched.json: is empty" in output
    assert "--accept-empty" in output
