import numpy as np
import pytest

from mjuglass import Workspace
from mjuglass.core import NextStep
from mjuglass.dataset import MergeOutcome
from tests.annotate.annotation_files import FORMATS, write_annotations
from tests.annotate.helpers import edit_annotation, extract_images, list_labeled_names, load_mask
from tests.helpers import (
    SIZE,
    make_box_mask,
    make_box_shape,
    make_frame,
    save_image,
    write_image_set,
    write_labelme,
)

BOX_MASK = make_box_mask(3, 4, 20, 30)
EMPTY_MASK = np.zeros_like(BOX_MASK)


@pytest.fixture(params=FORMATS)
def unfinished_task(request, tmp_path):
    """Annotations that list three frames, of which only 0000 has a shape."""
    masks = {"0000": BOX_MASK, "0001": EMPTY_MASK, "0002": EMPTY_MASK}
    return write_annotations(request.param, tmp_path / "task", masks)


@pytest.fixture
def labeled_workspace(workspace, tmp_path):
    workspace.import_paths(write_image_set(tmp_path / "set", range(3)), size=SIZE)
    return workspace


@pytest.fixture
def no_glass_workspace(tmp_path):
    """Another workspace with the frames 0000, which has glass, and 0001, which has none."""
    image_set = write_image_set(tmp_path / "no_glass", range(2))
    save_image(image_set / "mask/0001.png", EMPTY_MASK)
    workspace = Workspace(tmp_path / "source")
    workspace.import_paths(image_set, size=SIZE)
    return workspace


def test_import_annotations_leaves_untouched_frames_unlabeled(unlabeled_workspace, unfinished_task):
    result = unlabeled_workspace.import_annotations(unfinished_task)
    assert result.outcome_counts == {MergeOutcome.SET: 1, MergeOutcome.UNLABELED: 2}
    assert list_labeled_names(unlabeled_workspace) == ["0000"]


def test_import_annotations_reports_empty_count(unlabeled_workspace, unfinished_task):
    result = unlabeled_workspace.import_annotations(unfinished_task)
    (warning,) = result.diagnostics.warnings
    assert result.empty_count == 2
    assert "Skipped 2 empty annotations" in warning.reason
    assert warning.next_step is NextStep.ACCEPT_EMPTY


@pytest.mark.parametrize("replace", [False, True])
def test_import_annotations_keeps_glass_of_untouched_frames(
    labeled_workspace, unfinished_task, replace
):
    assert labeled_workspace.import_annotations(unfinished_task, replace=replace).empty_count == 2
    np.testing.assert_array_equal(load_mask(labeled_workspace, "0000"), BOX_MASK)
    np.testing.assert_array_equal(load_mask(labeled_workspace, "0001"), make_frame(1)[2])


def test_import_annotations_labels_empty_frames_on_request(unlabeled_workspace, unfinished_task):
    unlabeled_workspace.import_annotations(unfinished_task)
    result = unlabeled_workspace.import_annotations(unfinished_task, accept_empty=True)
    assert result.outcome_counts == {MergeOutcome.UNCHANGED: 1, MergeOutcome.SET: 2}
    np.testing.assert_array_equal(load_mask(unlabeled_workspace, "0001"), EMPTY_MASK)


def test_import_annotations_erases_glass_on_request(labeled_workspace, unfinished_task):
    labeled_workspace.import_annotations(unfinished_task, accept_empty=True)
    np.testing.assert_array_equal(load_mask(labeled_workspace, "0001"), EMPTY_MASK)


def test_import_annotations_skips_task_with_only_empty_masks(labeled_workspace, tmp_path):
    task = write_annotations("png", tmp_path / "task", {"0000": EMPTY_MASK, "0001": EMPTY_MASK})
    assert labeled_workspace.import_annotations(task).empty_count == 2


def test_import_annotations_skips_class_map_with_only_background(unlabeled_workspace, tmp_path):
    save_image(tmp_path / "task/0000.png", BOX_MASK)
    save_image(tmp_path / "task/0001.png", EMPTY_MASK)
    (tmp_path / "task/class_names.txt").write_text("unlabeled\nwindow\n")
    unlabeled_workspace.import_annotations(tmp_path / "task", glass_labels="window")
    assert list_labeled_names(unlabeled_workspace) == ["0000"]


def test_import_annotations_skips_annotation_with_only_degenerate_shape(
    unlabeled_workspace, tmp_path
):
    shape = make_box_shape(0, 0, 5, 5) | {"points": [[1, 1]]}
    result = unlabeled_workspace.import_annotations(write_labelme(tmp_path / "0000.json", [shape]))
    assert result.empty_count == 1


def test_import_annotations_combines_tasks_that_list_same_frames(unlabeled_workspace, tmp_path):
    tasks = [
        write_annotations("coco", tmp_path / "first", {"0000": BOX_MASK, "0001": EMPTY_MASK}),
        write_annotations("coco", tmp_path / "second", {"0000": EMPTY_MASK, "0001": BOX_MASK}),
    ]
    assert unlabeled_workspace.import_annotations(tasks).outcome_counts[MergeOutcome.SET] == 2


def test_import_annotations_keeps_glass_after_annotator_deletes_shapes(labeled_workspace, tmp_path):
    (archive,) = labeled_workspace.write_annotator_archives("Alpha", frames="0001")
    edit_annotation(extract_images(archive.path, tmp_path / "Alpha")["0001"], shapes=[])
    assert labeled_workspace.import_annotations(tmp_path / "Alpha").empty_count == 1
    assert load_mask(labeled_workspace, "0001").any()


def test_import_annotations_erases_glass_with_no_glass_flag(labeled_workspace, tmp_path):
    path = write_labelme(tmp_path / "0001.json", [], flags={"no_glass": True})
    labeled_workspace.import_annotations(path)
    np.testing.assert_array_equal(load_mask(labeled_workspace, "0001"), EMPTY_MASK)


@pytest.mark.parametrize("layout", ["mju", "coco", "yolo", "labelme"])
def test_import_annotations_keeps_empty_mask_of_export(
    unlabeled_workspace, no_glass_workspace, tmp_path, layout
):
    export = no_glass_workspace.export_dataset(layout, tmp_path / "export")
    assert unlabeled_workspace.import_annotations(export.path).empty_count == 0
    np.testing.assert_array_equal(load_mask(unlabeled_workspace, "0001"), EMPTY_MASK)


@pytest.mark.parametrize("layout", ["hdf5", "mju", "coco", "yolo", "labelme"])
def test_import_paths_keeps_empty_mask_of_export(workspace, no_glass_workspace, tmp_path, layout):
    export = no_glass_workspace.export_dataset(layout, tmp_path / "export.h5")
    workspace.import_paths(export.path)
    np.testing.assert_array_equal(load_mask(workspace, "0001"), EMPTY_MASK)


def test_convert_annotations_lists_empty_masks(unfinished_task, tmp_path):
    report = Workspace.convert_annotations(
        unfinished_task, output_format="png", output_directory=tmp_path / "out", size=SIZE
    )
    summary, *warnings = report.warnings
    assert "2 empty masks" in summary.reason
    assert summary.next_step is NextStep.ACCEPT_EMPTY
    assert len(warnings) == 2
    for warning, stem in zip(warnings, ("0001", "0002"), strict=True):
        assert stem in warning.location.removeprefix(str(unfinished_task))


@pytest.mark.parametrize("output_format", ["png", "labelme", "coco", "yolo"])
def test_convert_annotations_does_not_confirm_empty_masks(
    unlabeled_workspace, tmp_path, output_format
):
    task = write_annotations("cvat", tmp_path / "task", {"0000": BOX_MASK, "0001": EMPTY_MASK})
    output = tmp_path / "out"
    Workspace.convert_annotations(task, output_format=output_format, output_directory=output)
    assert unlabeled_workspace.import_annotations(output).empty_count == 1
