import numpy as np
import pytest

from mjuglass import IncompleteResultWarning, NotFoundError
from mjuglass.core import NextStep
from mjuglass.dataset import MergeOutcome
from tests.annotate.helpers import edit_annotation, list_labeled_names, load_mask
from tests.helpers import (
    HEIGHT,
    SIZE,
    WIDTH,
    make_box_mask,
    make_box_shape,
    make_frame,
    save_image,
    write_image_set,
    write_labelme,
)

CORRECTED_BOX = (0, 0, 5, 5)


@pytest.fixture
def mask_file(tmp_path):
    """The mask of frame 0001, with a role suffix in its name."""
    return save_image(tmp_path / "annotations/0001_MASK.png", make_frame(1)[2] * 255)


@pytest.fixture
def corrected_workspace(workspace, tmp_path):
    """Two frames imported with masks and exported to "export", after which 0001 was corrected."""
    workspace.import_paths(write_image_set(tmp_path / "set", [1, 2]), size=SIZE)
    workspace.export_dataset("labelme", tmp_path / "export")
    correction = write_labelme(tmp_path / "0001.json", [make_box_shape(*CORRECTED_BOX)])
    workspace.import_annotations(correction)
    return workspace


def import_invalid_annotation(workspace, path):
    """Return the result of an import that has exactly one failure, and that failure."""
    with pytest.warns(IncompleteResultWarning, match="1 input could not be used"):
        result = workspace.import_annotations(path)
    (failure,) = result.diagnostics.failures
    return result, failure


def assert_correction_is_kept(workspace):
    np.testing.assert_array_equal(load_mask(workspace, "0001"), make_box_mask(*CORRECTED_BOX))


def test_import_annotations_matches_mask_image_by_name(unlabeled_workspace, mask_file):
    result = unlabeled_workspace.import_annotations(mask_file)
    assert result.outcome_counts == {MergeOutcome.SET: 1}
    np.testing.assert_array_equal(load_mask(unlabeled_workspace, "0001"), make_frame(1)[2])


def test_import_annotations_scales_shapes_from_source_size(workspace, tmp_path):
    image_set = write_image_set(tmp_path / "set", [0], ["image"], width=2 * WIDTH)
    workspace.import_paths(image_set, size=SIZE)
    shapes = [make_box_shape(10, 4, 29, 9)]
    workspace.import_annotations(
        write_labelme(tmp_path / "0000.json", shapes, imageWidth=2 * WIDTH)
    )
    np.testing.assert_array_equal(load_mask(workspace, "0000"), make_box_mask(5, 4, 14, 9))


def test_import_annotations_rejects_other_aspect_ratio(unlabeled_workspace, tmp_path):
    path = write_labelme(tmp_path / "0002.json", [], imageWidth=HEIGHT, imageHeight=WIDTH)
    _, failure = import_invalid_annotation(unlabeled_workspace, path)
    assert "drawn at 48×64" in failure.reason
    assert failure.location == str(path)


def test_import_annotations_continues_after_unknown_frame(unlabeled_workspace, mask_file):
    write_labelme(mask_file.with_name("other.json"), [])
    result, failure = import_invalid_annotation(unlabeled_workspace, mask_file.parent)
    assert "no frame 'other'" in failure.reason
    assert result.outcome_counts == {MergeOutcome.SET: 1}
    assert list_labeled_names(unlabeled_workspace) == ["0001"]


def test_import_annotations_rejects_ambiguous_name(unlabeled_workspace, tmp_path):
    unlabeled_workspace.import_paths(save_image(tmp_path / "more/0001.png", make_frame(99)[0]))
    path = write_labelme(tmp_path / "0001.json", [])
    _, failure = import_invalid_annotation(unlabeled_workspace, path)
    assert "matches 2 frames" in failure.reason


def test_import_annotations_skips_images_beside_annotations(unlabeled_workspace, tmp_path):
    directory = tmp_path / "batch"  # The name "annotations" would mark its images as masks.
    write_labelme(directory / "0000.json", [make_box_shape(0, 0, 5, 5)])
    (directory / "New Text Document.txt").touch()
    for name in ("0000", "0001"):
        save_image(directory / f"{name}.png", np.full((HEIGHT, WIDTH, 3), 255, np.uint8))
    result = unlabeled_workspace.import_annotations(directory)
    assert result.outcome_counts == {MergeOutcome.SET: 1}


def test_import_annotations_keeps_correction_over_older_mask(corrected_workspace, tmp_path):
    result = corrected_workspace.import_annotations(tmp_path / "set/mask")
    (warning,) = result.diagnostics.warnings
    assert "newer mask" in warning.reason
    assert warning.next_step is NextStep.REPLACE_MASK
    assert_correction_is_kept(corrected_workspace)


def test_import_annotations_replaces_correction_on_request(corrected_workspace, tmp_path):
    corrected_workspace.import_annotations(tmp_path / "set/mask", replace=True)
    np.testing.assert_array_equal(load_mask(corrected_workspace, "0001"), make_frame(1)[2])


def test_import_annotations_keeps_correction_over_outdated_export(corrected_workspace, tmp_path):
    (exported_file,) = (tmp_path / "export").rglob("0001-*.json")
    edit_annotation(exported_file, shapes=[make_box_shape(9, 9, 20, 20)])
    result = corrected_workspace.import_annotations(exported_file)
    assert result.outcome_counts == {MergeOutcome.SUPERSEDED: 1}
    assert_correction_is_kept(corrected_workspace)


def test_import_annotations_keeps_mask_over_empty_annotation(corrected_workspace, tmp_path):
    result = corrected_workspace.import_annotations(write_labelme(tmp_path / "0002.json", []))
    assert result.outcome_counts == {MergeOutcome.UNCHANGED: 1}
    assert result.empty_count == 1
    np.testing.assert_array_equal(load_mask(corrected_workspace, "0002"), make_frame(2)[2])


def test_import_paths_keeps_correction_over_same_source(corrected_workspace, tmp_path):
    corrected_workspace.import_paths(tmp_path / "set")
    assert_correction_is_kept(corrected_workspace)


def test_import_paths_keeps_correction_over_changed_source(corrected_workspace, tmp_path):
    save_image(tmp_path / "set/mask/0001.png", make_frame(7)[2] * 255)
    (warning,) = corrected_workspace.import_paths(tmp_path / "set").diagnostics.warnings
    assert "keeps the mask that it was labeled with" in warning.reason
    assert_correction_is_kept(corrected_workspace)


def test_undo_annotations_reverts_whole_import(unlabeled_workspace, mask_file):
    write_labelme(mask_file.with_name("0000.json"), [make_box_shape(0, 0, 5, 5)])
    unlabeled_workspace.import_annotations(mask_file.parent)
    assert unlabeled_workspace.undo_annotations().frame_count == 2
    assert list_labeled_names(unlabeled_workspace) == []


def test_undo_annotations_rejects_second_undo(unlabeled_workspace, mask_file):
    unlabeled_workspace.import_annotations(mask_file)
    unlabeled_workspace.undo_annotations()
    with pytest.raises(NotFoundError, match="no annotation import"):
        unlabeled_workspace.undo_annotations()


def test_list_mask_history_includes_undone_mask(unlabeled_workspace, mask_file):
    unlabeled_workspace.import_annotations(mask_file)
    unlabeled_workspace.undo_annotations()
    unlabeled_workspace.import_annotations(mask_file)
    history = unlabeled_workspace.list_mask_history("0001")
    assert [(entry.origin, entry.is_current) for entry in history] == [
        ("PNG", False),
        ("PNG", True),
    ]
