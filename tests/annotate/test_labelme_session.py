import numpy as np
import pytest

from mjuglass import IncompleteResultWarning
from mjuglass.core import NextStep
from mjuglass.dataset import MergeOutcome
from tests.annotate.helpers import (
    edit_annotation,
    list_labeled_names,
    load_mask,
    mock_labelme,
    read_annotation,
)
from tests.helpers import HEIGHT, WIDTH, make_box_mask, make_box_shape, make_frame, save_image

BOX = (1, 2, 8, 9)


@pytest.fixture
def run_session(unlabeled_workspace, monkeypatch):
    """Return a function that calls `label_frames` with a callback in place of labelme."""

    def label_frames(label_images, *frames):
        mock_labelme(monkeypatch, label_images)
        return unlabeled_workspace.label_frames(frames)

    return label_frames


@pytest.fixture
def misspelled_label_result(run_session):
    """The result of a session with a valid label in 0000 and a misspelled one in 0003."""

    def draw_boxes(images):
        edit_annotation(images[0], shapes=[make_box_shape(*BOX)])
        edit_annotation(images[3], shapes=[make_box_shape(*BOX, "galss")])

    with pytest.warns(IncompleteResultWarning, match="galss"):
        return run_session(draw_boxes)


@pytest.fixture
def crashed_session(run_session):
    """A session that saved 0000 and 0001, and then exited without importing them."""

    def draw_boxes_and_exit(images):
        for image in images[:2]:
            edit_annotation(image, shapes=[make_box_shape(*BOX)])
        raise SystemExit(9)

    with pytest.raises(SystemExit):
        run_session(draw_boxes_and_exit)


@pytest.fixture
def ring_mask(unlabeled_workspace, tmp_path):
    """The mask of frame 0002, which has curved edges and a hole."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    mask = (np.abs(np.hypot(x - 30, y - 24) - 15) < 6).astype(np.uint8)
    unlabeled_workspace.import_annotations(save_image(tmp_path / "0002.png", mask * 255))
    return mask


def test_label_frames_imports_drawn_shapes(run_session, workspace):
    run_session(lambda images: edit_annotation(images[0], shapes=[make_box_shape(*BOX)]))
    assert list_labeled_names(workspace) == ["0000"]
    np.testing.assert_array_equal(load_mask(workspace, "0000"), make_box_mask(*BOX))


def test_label_frames_writes_depth_image_for_each_frame(run_session, workspace):
    image_stems = []
    depth_stems = []

    def list_files(images):
        image_stems.extend(image.stem for image in images)
        depth_stems.extend(path.stem for path in workspace.paths.labels.glob("depth/*.jpg"))

    run_session(list_files)
    assert len(image_stems) == 6
    assert sorted(depth_stems) == image_stems


def test_label_frames_stores_empty_mask_for_no_glass_flag(run_session, workspace):
    run_session(lambda images: edit_annotation(images[1], flags={"no_glass": True}))
    assert list_labeled_names(workspace) == ["0001"]
    assert not load_mask(workspace, "0001").any()


def test_label_frames_ignores_file_without_shapes_or_flag(run_session, workspace):
    result = run_session(lambda images: edit_annotation(images[2], flags={"no_glass": False}))
    assert result.outcome_counts == {MergeOutcome.UNLABELED: 1}
    assert list_labeled_names(workspace) == []


def test_label_frames_continues_after_unknown_label(misspelled_label_result, workspace):
    (failure,) = misspelled_label_result.diagnostics.failures
    assert "galss" in failure.reason
    assert failure.next_step is NextStep.SET_LABELS
    assert list_labeled_names(workspace) == ["0000"]


@pytest.mark.usefixtures("misspelled_label_result")
def test_label_frames_reopens_failed_file(run_session, workspace):
    def correct_label(images):
        (image,) = [image for image in images if image.with_suffix(".json").exists()]
        assert read_annotation(image)["shapes"][0]["label"] == "galss"
        edit_annotation(image, shapes=[make_box_shape(*BOX)])

    assert run_session(correct_label).diagnostics.failures == ()
    assert list_labeled_names(workspace) == ["0000", "0003"]


@pytest.mark.usefixtures("crashed_session")
def test_label_frames_recovers_files_after_crash(run_session, workspace):
    assert run_session(lambda images: None).outcome_counts == {MergeOutcome.SET: 2}
    assert list_labeled_names(workspace) == ["0000", "0001"]


@pytest.mark.usefixtures("crashed_session")
def test_label_frames_keeps_mask_that_is_newer_than_crash(run_session, workspace, tmp_path):
    newer_mask = make_frame(1)[2]
    workspace.import_annotations(save_image(tmp_path / "0001.png", newer_mask * 255))
    result = run_session(lambda images: None)
    assert result.outcome_counts == {MergeOutcome.SET: 1, MergeOutcome.SUPERSEDED: 1}
    np.testing.assert_array_equal(load_mask(workspace, "0001"), newer_mask)


@pytest.mark.usefixtures("ring_mask")
def test_label_frames_opens_existing_mask_as_coarse_polygons(run_session):
    shapes = []
    run_session(lambda images: shapes.extend(read_annotation(images[0])["shapes"]), "0002")
    assert [shape["label"] for shape in shapes] == ["glass", "_background_"]
    assert max(len(shape["points"]) for shape in shapes) < 30


def test_label_frames_keeps_exact_mask_if_polygons_are_unedited(run_session, workspace, ring_mask):
    result = run_session(lambda images: edit_annotation(images[0], version="6.3.1"), "0002")
    assert result.outcome_counts == {MergeOutcome.UNCHANGED: 1}
    np.testing.assert_array_equal(load_mask(workspace, "0002"), ring_mask)
