"""Masks that a model drew and nobody changed are not test targets, in any order of commands."""

import json

import numpy as np
import pytest
from PIL import Image

from mjuglass import ConflictError, InvalidInputError, Workspace
from mjuglass.dataset import ACCEPTED_DRAFT_ORIGIN, MergeOutcome
from mjuglass.review.edit_history import EditHistory
from tests.annotate.annotation_files import write_annotations
from tests.annotate.helpers import edit_annotation, extract_images, list_labeled_names
from tests.helpers import (
    SIZE,
    make_box_mask,
    make_box_shape,
    requires_torch,
    save_image,
    write_image_set,
)
from tests.inference.helpers import save_holes_model

pytestmark = requires_torch

FRAME_COUNT = 10
OUTPUT_FORMATS = ["png", "labelme", "coco", "yolo"]
BOX = (3, 4, 20, 30)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_holes_model(tmp_path_factory.mktemp("holes"))


@pytest.fixture
def import_frames(workspace, tmp_path):
    """Return a function that imports the unlabeled frames with the given seeds."""

    def import_seeds(seeds, kinds=("image", "depth")):
        directory = write_image_set(tmp_path / f"set{seeds[0]}", seeds, kinds)
        workspace.import_paths(directory, size=SIZE)

    return import_seeds


@pytest.fixture
def drafted_workspace(workspace, import_frames, model):
    """Frames that had no splits until they were drafted."""
    import_frames(range(FRAME_COUNT))
    workspace.suggest_masks(model)
    return workspace


@pytest.fixture
def draft_images(drafted_workspace, tmp_path):
    """The image paths by frame id in an archive of the training frames, with their drafts."""
    return pack_frames(drafted_workspace, list_frame_ids(drafted_workspace, "train"), tmp_path)


@pytest.fixture
def move_to_test(workspace, tmp_path):
    """Return a function that resets the splits with a list of test frames."""

    def reset_splits(frame_ids):
        path = tmp_path / "test.txt"
        path.write_text("\n".join(frame_ids))
        workspace.build_splits(id_lists={"test": path}, reset=True)

    return reset_splits


@pytest.fixture
def predictions(drafted_workspace, model, tmp_path):
    """The output of `predict` for the frames of the test split."""
    records = drafted_workspace.load_dataset().records
    seeds = [int(record.name) for record in records if record.split == "test"]
    image_set = write_image_set(tmp_path / "inputs", seeds, ["image", "depth"])
    drafted_workspace.predict_masks(model, image_set, output_directory=tmp_path / "predictions")
    return tmp_path / "predictions"


def list_frame_ids(workspace, split=None):
    """Return the frames of the split, including the unlabeled ones."""
    return [
        record.id for record in workspace.load_dataset().records if split in (None, record.split)
    ]


def pack_frames(workspace, frame_ids, tmp_path):
    (archive,) = workspace.write_annotator_archives("Alpha", frames=frame_ids)
    images = extract_images(archive.path, tmp_path / "Alpha").values()
    return {path.stem.rpartition("~")[2]: path for path in images}


def accept_drafts(workspace, images_by_id):
    for image in images_by_id.values():
        edit_annotation(image, flags={"accept_draft": True})
    return workspace.import_annotations(image.parent)


def list_origins(workspace, split=None):
    """Return the origin of each mask in the split."""
    records = workspace.load_dataset(labeled_only=True).records
    return [record.mask_origin for record in records if split in (None, record.split)]


def convert_annotations(path, output_format, tmp_path):
    output = tmp_path / "converted"
    report = Workspace.convert_annotations(
        path, output_format=output_format, output_directory=output
    )
    return output, report


def test_suggest_masks_assigns_missing_splits(drafted_workspace):
    summary = drafted_workspace.read_status().summary
    assert summary.unassigned_count == 0
    assert summary.draft_count == FRAME_COUNT - summary.split_counts["test"] < FRAME_COUNT


def test_suggest_masks_skips_frames_without_required_depth(
    drafted_workspace, import_frames, model, caplog
):
    expected_ids = set(list_frame_ids(drafted_workspace))
    import_frames([50, 51], ["image"])
    result = drafted_workspace.suggest_masks(model, include_test=True)
    assert set(result.uncertainties) == expected_ids
    assert "Skipped 2 frames without depth" in caplog.text


def test_suggest_masks_rejects_dataset_without_required_depth(workspace, import_frames, model):
    import_frames(range(FRAME_COUNT), ["image"])
    with pytest.raises(InvalidInputError, match="has no depth"):
        workspace.suggest_masks(model)


def test_build_splits_excludes_drafts_accepted_before_split_was_possible(
    workspace, import_frames, model, tmp_path
):
    import_frames([0])
    workspace.suggest_masks(model)
    accept_drafts(workspace, pack_frames(workspace, ["0000"], tmp_path))
    assert list_origins(workspace) == [ACCEPTED_DRAFT_ORIGIN]
    import_frames(range(1, FRAME_COUNT))
    (tmp_path / "test.txt").write_text("0000")
    workspace.build_splits(id_lists={"test": tmp_path / "test.txt"})
    assert list_origins(workspace, "test") == []


@pytest.mark.parametrize("random", [False, True])
def test_build_splits_excludes_accepted_drafts_after_reset(drafted_workspace, draft_images, random):
    accept_drafts(drafted_workspace, draft_images)
    drafted_workspace.remove_frames(split="test")
    drafted_workspace.remove_frames(split="val")
    drafted_workspace.build_splits(reset=True, random=random)
    assert list_frame_ids(drafted_workspace, "test")
    assert list_origins(drafted_workspace, "test") == []


def test_build_splits_restores_accepted_draft_outside_test(
    drafted_workspace, draft_images, move_to_test
):
    accept_drafts(drafted_workspace, draft_images)
    first_id, second_id, *_ = draft_images
    move_to_test([first_id])
    move_to_test([second_id])
    records = drafted_workspace.load_dataset(labeled_only=True).records
    assert {record.id for record in records} == draft_images.keys() - {second_id}


def test_build_splits_keeps_corrected_draft_in_test(drafted_workspace, draft_images, move_to_test):
    frame_id, image = draft_images.popitem()
    edit_annotation(image, shapes=[make_box_shape(*BOX)])
    drafted_workspace.import_annotations(image.parent)
    move_to_test([frame_id])
    assert list_origins(drafted_workspace, "test") == ["model-labelled, corrected"]


def test_import_annotations_rejects_draft_accepted_after_move_to_test(
    drafted_workspace, draft_images, move_to_test
):
    move_to_test([min(draft_images)])
    (warning,) = accept_drafts(drafted_workspace, draft_images).diagnostics.warnings
    assert "cannot be the target of a test frame" in warning.reason
    assert list_origins(drafted_workspace, "test") == []


def test_write_annotator_archives_hides_draft_of_test_frame(
    drafted_workspace, move_to_test, tmp_path
):
    frame_id = list_frame_ids(drafted_workspace, "train")[0]
    move_to_test([frame_id])
    image = pack_frames(drafted_workspace, [frame_id], tmp_path)[frame_id]
    assert json.loads(image.with_suffix(".json").read_bytes())["shapes"] == []


def test_apply_edit_rejects_accepting_draft_in_test(drafted_workspace, move_to_test):
    frame_id = list_frame_ids(drafted_workspace, "train")[0]
    move_to_test([frame_id])
    with pytest.raises(ConflictError, match="cannot be the target of a test frame"):
        EditHistory(drafted_workspace.paths.dataset).apply_edit("accept", frame_id)


def test_build_splits_excludes_draft_accepted_on_page(drafted_workspace, move_to_test):
    frame_id = list_frame_ids(drafted_workspace, "train")[0]
    EditHistory(drafted_workspace.paths.dataset).apply_edit("accept", frame_id)
    move_to_test([frame_id])
    assert list_origins(drafted_workspace) == []


def test_undo_annotations_does_not_restore_accepted_draft_in_test(
    drafted_workspace, draft_images, move_to_test, tmp_path
):
    accept_drafts(drafted_workspace, draft_images)
    frame_id = min(draft_images)
    task = write_annotations("png", tmp_path / "task", {frame_id: make_box_mask(*BOX)})
    drafted_workspace.import_annotations(task)
    move_to_test([frame_id])
    assert list_origins(drafted_workspace, "test") == ["PNG"]
    drafted_workspace.undo_annotations()
    assert list_origins(drafted_workspace, "test") == []


def test_evaluate_run_scores_drafts_requested_for_test(drafted_workspace, model, tmp_path):
    drafted_workspace.suggest_masks(model, include_test=True)
    test_ids = list_frame_ids(drafted_workspace, "test")
    accept_drafts(drafted_workspace, pack_frames(drafted_workspace, test_ids, tmp_path))
    drafted_workspace.build_splits()
    composition = drafted_workspace.evaluate_run("holes").composition
    assert composition.origin_counts == {ACCEPTED_DRAFT_ORIGIN: len(test_ids)}


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_import_annotations_skips_converted_untouched_drafts(
    drafted_workspace, draft_images, tmp_path, output_format
):
    output, _ = convert_annotations(tmp_path / "Alpha", output_format, tmp_path)
    result = drafted_workspace.import_annotations(output)
    assert result.outcome_counts == {MergeOutcome.UNLABELED: len(draft_images)}


@pytest.mark.parametrize("output_format", OUTPUT_FORMATS)
def test_import_annotations_rejects_converted_accepted_draft_in_test(
    drafted_workspace, draft_images, move_to_test, tmp_path, output_format
):
    accept_drafts(drafted_workspace, draft_images)
    move_to_test([min(draft_images)])
    output, _ = convert_annotations(tmp_path / "Alpha", output_format, tmp_path)
    drafted_workspace.import_annotations(output, replace=True, accept_empty=True)
    assert list_origins(drafted_workspace, "test") == []


@pytest.mark.parametrize("is_accepted", [False, True])
def test_import_annotations_recognizes_drafts_of_other_workspace(
    draft_images, tmp_path, is_accepted
):
    other = Workspace(tmp_path / "other")
    other.import_paths(tmp_path / "set0", size=SIZE)
    _, image = draft_images.popitem()
    edit_annotation(image, flags={"accept_draft": is_accepted})
    other.import_annotations(image.parent)
    assert list_origins(other) == ([ACCEPTED_DRAFT_ORIGIN] if is_accepted else [])


@pytest.mark.parametrize("layout", ["mju", "coco", "yolo", "labelme"])
def test_import_annotations_keeps_origin_of_exported_drafts(
    drafted_workspace, draft_images, tmp_path, layout
):
    accept_drafts(drafted_workspace, draft_images)
    other = Workspace(tmp_path / "other")
    other.import_paths(tmp_path / "set0", size=SIZE)
    other.import_annotations(drafted_workspace.export_dataset(layout, tmp_path / "export").path)
    assert list_origins(other) == [ACCEPTED_DRAFT_ORIGIN] * len(draft_images)


@pytest.mark.parametrize("layout", ["hdf5", "coco"])
def test_build_splits_excludes_drafts_imported_from_export(
    drafted_workspace, draft_images, tmp_path, layout
):
    accept_drafts(drafted_workspace, draft_images)
    other = Workspace(tmp_path / "other")
    other.import_paths(drafted_workspace.export_dataset(layout, tmp_path / "export.h5").path)
    (tmp_path / "test.txt").write_text(min(draft_images))
    other.build_splits(id_lists={"test": tmp_path / "test.txt"}, reset=True)
    assert list_origins(other) == [ACCEPTED_DRAFT_ORIGIN] * (len(draft_images) - 1)
    assert list_origins(other, "test") == []


def test_import_annotations_rejects_predictions_in_test(drafted_workspace, predictions):
    drafted_workspace.import_annotations(predictions, replace=True, accept_empty=True)
    assert list_origins(drafted_workspace) == []


def test_import_annotations_records_origin_of_predictions(drafted_workspace, model, tmp_path):
    drafted_workspace.predict_masks(model, tmp_path / "set0", output_directory=tmp_path / "out")
    drafted_workspace.import_annotations(tmp_path / "out")
    assert set(list_origins(drafted_workspace, "train")) == {ACCEPTED_DRAFT_ORIGIN}


def test_import_annotations_accepts_edited_prediction_in_test(drafted_workspace, predictions):
    path = min(predictions.iterdir())
    save_image(path, np.roll(np.asarray(Image.open(path)), 1, axis=1))
    drafted_workspace.import_annotations(predictions)
    assert list_origins(drafted_workspace, "test") == ["PNG"]


@pytest.mark.parametrize("output_format", ["png", "labelme"])
def test_import_annotations_rejects_converted_predictions_in_test(
    drafted_workspace, predictions, tmp_path, output_format
):
    output, _ = convert_annotations(predictions, output_format, tmp_path)
    drafted_workspace.import_annotations(output)
    assert list_origins(drafted_workspace) == []


@pytest.mark.parametrize("output_format", ["coco", "yolo"])
def test_convert_annotations_warns_if_format_cannot_mark_predictions(
    predictions, tmp_path, output_format
):
    _, report = convert_annotations(predictions, output_format, tmp_path)
    assert "cannot record that" in report.warnings[-1].reason


@pytest.mark.parametrize(
    ("format_name", "source", "is_labeled"),
    [
        ("cvat", "auto", False),
        ("cvat", "semi-auto", True),
        ("label_studio", "prediction", False),
        ("label_studio", "prediction-changed", True),
    ],
)
def test_import_annotations_rejects_automatic_shapes_in_test(
    drafted_workspace, tmp_path, format_name, source, is_labeled
):
    masks = {list_frame_ids(drafted_workspace, "test")[0]: make_box_mask(*BOX)}
    (path,) = write_annotations(format_name, tmp_path / "task", masks).iterdir()
    path.write_text(path.read_text().replace("manual", source))
    drafted_workspace.import_annotations(path)
    assert bool(list_labeled_names(drafted_workspace)) == is_labeled


def test_import_annotations_rejects_coco_results_in_test(drafted_workspace, predictions, tmp_path):
    output, _ = convert_annotations(predictions, "coco", tmp_path)
    document = json.loads((output / "annotations.json").read_bytes())
    result = document["annotations"][0] | {"image_id": document["images"][0]["file_name"]}
    (tmp_path / "results.json").write_text(json.dumps([result | {"score": 0.9}]))
    drafted_workspace.import_annotations(tmp_path / "results.json", all_labels=True)
    assert list_labeled_names(drafted_workspace) == []


def test_undo_annotations_revokes_request_for_test_drafts(drafted_workspace, model, predictions):
    drafted_workspace.suggest_masks(model, include_test=True)
    drafted_workspace.undo_annotations()
    drafted_workspace.import_annotations(predictions)
    assert list_origins(drafted_workspace, "test") == []


def test_export_keeps_origin_of_accepted_draft_in_labelme_file(
    drafted_workspace, draft_images, tmp_path
):
    accept_drafts(drafted_workspace, draft_images)
    export = drafted_workspace.export_dataset("labelme", tmp_path / "export").path
    (export / "mjuglass.json").unlink()
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(tmp_path / "set0", size=SIZE)
    other_workspace.import_annotations(export / "images")
    assert list_origins(other_workspace) == [ACCEPTED_DRAFT_ORIGIN] * len(draft_images)


def test_import_annotations_ignores_accept_flag_of_frame_without_draft(drafted_workspace, tmp_path):
    frame_ids = list_frame_ids(drafted_workspace, "test")
    result = accept_drafts(drafted_workspace, pack_frames(drafted_workspace, frame_ids, tmp_path))
    assert result.empty_count == len(frame_ids)
    assert list_origins(drafted_workspace) == []
