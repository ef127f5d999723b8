import shutil

import numpy as np
import pytest

from mjuglass import InvalidInputError
from mjuglass.dataset import MergeOutcome
from tests.annotate.helpers import edit_annotation, extract_images, load_mask
from tests.helpers import make_box_mask, make_box_shape

ANNOTATORS = ("Alpha", "Beta")
BOX_BOTTOM = 9


@pytest.fixture
def images_by_annotator(unlabeled_workspace, tmp_path):
    """The image paths by frame name, in each annotator's extracted archive."""
    return {
        archive.annotator: extract_images(archive.path, tmp_path / archive.annotator)
        for archive in unlabeled_workspace.write_annotator_archives(ANNOTATORS)
    }


@pytest.fixture
def shared_name(images_by_annotator):
    """The name of the frame that both annotators have."""
    (name,) = images_by_annotator["Alpha"].keys() & images_by_annotator["Beta"].keys()
    return name


@pytest.fixture
def submit_box(workspace, images_by_annotator, shared_name, tmp_path):
    """Return a function that draws a box in the shared frame, and imports the whole archive."""

    def draw_and_import(annotator, right):
        image = images_by_annotator[annotator][shared_name]
        edit_annotation(image, shapes=[make_box_shape(0, 0, right, BOX_BOTTOM)])
        directory = tmp_path / annotator
        return workspace.import_annotations(shutil.make_archive(directory, "zip", directory))

    return draw_and_import


def test_write_annotator_archives_covers_frames_with_overlap(images_by_annotator):
    first_names, second_names = map(set, images_by_annotator.values())
    assert len(first_names | second_names) == 6
    assert len(first_names & second_names) == 1


@pytest.mark.usefixtures("images_by_annotator")
@pytest.mark.parametrize("script", ["label.bat", "label.sh"])
def test_write_annotator_archives_includes_launch_script(tmp_path, script):
    for annotator in ANNOTATORS:
        assert list((tmp_path / annotator).glob(f"*/{script}"))


@pytest.mark.parametrize("annotators", [[], ["Alpha", "alpha"]])
def test_write_annotator_archives_requires_distinct_names(unlabeled_workspace, annotators):
    with pytest.raises(InvalidInputError, match="different name"):
        unlabeled_workspace.write_annotator_archives(annotators)


def test_import_annotations_accepts_partly_labeled_archive(submit_box):
    result = submit_box("Alpha", right=9)
    assert result.outcome_counts == {MergeOutcome.SET: 1, MergeOutcome.UNLABELED: 3}


def test_import_annotations_ignores_repeated_archive(submit_box):
    submit_box("Alpha", right=9)
    result = submit_box("Alpha", right=9)
    assert result.outcome_counts == {MergeOutcome.UNCHANGED: 1, MergeOutcome.UNLABELED: 3}


def test_import_annotations_accepts_correction_by_same_annotator(submit_box):
    submit_box("Alpha", right=9)
    assert submit_box("Alpha", right=19).outcome_counts[MergeOutcome.SET] == 1


def test_import_annotations_keeps_mask_of_first_annotator(submit_box, workspace, shared_name):
    submit_box("Alpha", right=19)
    assert submit_box("Beta", right=14).outcome_counts[MergeOutcome.SUPERSEDED] == 1
    expected = make_box_mask(0, 0, 19, BOX_BOTTOM)
    np.testing.assert_array_equal(load_mask(workspace, shared_name), expected)


def test_import_annotations_keeps_correction_over_older_archive(submit_box, workspace, shared_name):
    for right in (9, 19, 9):
        submit_box("Alpha", right)
    expected = make_box_mask(0, 0, 19, BOX_BOTTOM)
    np.testing.assert_array_equal(load_mask(workspace, shared_name), expected)


def test_import_annotations_measures_agreement_of_latest_masks(submit_box):
    submit_box("Alpha", right=9)
    submit_box("Alpha", right=19)
    (agreement,) = submit_box("Beta", right=14).agreements
    assert agreement.annotators == ANNOTATORS
    assert agreement.iou == 100 * 15 / 20  # The ratio of the boxes' widths.


def test_export_dataset_omits_annotator_names(submit_box, workspace, tmp_path):
    submit_box("Alpha", right=9)
    export = workspace.export_dataset("hdf5", tmp_path / "glass.h5")
    assert b"Alpha" not in export.path.read_bytes()
