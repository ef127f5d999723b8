import numpy as np
import pytest

from mjuglass import IncompleteResultWarning, InvalidInputError
from mjuglass.core import NextStep
from mjuglass.formats import encode_mask_png, mark_prediction_png
from tests.annotate.annotation_files import FORMATS, write_annotations
from tests.annotate.helpers import list_labeled_names, write_photo
from tests.helpers import SIZE, make_box_mask

DISPLAYED_MASK = make_box_mask(4, 2, 23, 13)
# The inverse of each orientation's transform.
STORED_MASKS = {
    "1": DISPLAYED_MASK,
    "2": DISPLAYED_MASK[:, ::-1],
    "3": DISPLAYED_MASK[::-1, ::-1],
    "4": DISPLAYED_MASK[::-1],
    "5": DISPLAYED_MASK.T,
    "6": np.rot90(DISPLAYED_MASK),
    "7": DISPLAYED_MASK[::-1, ::-1].T,
    "8": np.rot90(DISPLAYED_MASK, -1),
}
DISPLAYED_MASKS = dict.fromkeys(STORED_MASKS, DISPLAYED_MASK)


@pytest.fixture
def photo_workspace(workspace, tmp_path):
    """A frame for each EXIF orientation, named by it, with glass in `DISPLAYED_MASK`."""
    for name, mask in STORED_MASKS.items():
        write_photo(tmp_path / f"photos/{name}.png", mask, int(name))
    workspace.import_paths(tmp_path / "photos", size=SIZE)
    return workspace


def assert_masks_cover_glass(workspace, expected_names):
    assert list_labeled_names(workspace) == list(expected_names)
    for sample in workspace.load_dataset(labeled_only=True):
        np.testing.assert_array_equal(sample["mask"] == 1, sample["rgb"][..., 0] > 128)


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize(
    ("orientation", "masks"), [("stored", STORED_MASKS), ("displayed", DISPLAYED_MASKS)]
)
def test_import_annotations_applies_orientation_option(
    photo_workspace, tmp_path, format_name, orientation, masks
):
    task = write_annotations(format_name, tmp_path / "task", masks)
    photo_workspace.import_annotations(task, orientation=orientation)
    assert_masks_cover_glass(photo_workspace, "12345678")


@pytest.mark.parametrize("format_name", ["png", "coco"])
@pytest.mark.parametrize("masks", [STORED_MASKS, DISPLAYED_MASKS], ids=["stored", "displayed"])
def test_import_annotations_rejects_orientation_that_size_does_not_determine(
    photo_workspace, tmp_path, format_name, masks
):
    task = write_annotations(format_name, tmp_path / "task", masks)
    with pytest.warns(IncompleteResultWarning, match="3 inputs"):
        failures = photo_workspace.import_annotations(task).diagnostics.failures
    assert {failure.next_step for failure in failures} == {NextStep.SET_ORIENTATION}
    assert_masks_cover_glass(photo_workspace, "15678")


@pytest.mark.parametrize("format_name", ["labelme", "yolo", "cvat", "label_studio"])
def test_import_annotations_follows_convention_of_format(photo_workspace, tmp_path, format_name):
    photo_workspace.import_annotations(
        write_annotations(format_name, tmp_path / "task", DISPLAYED_MASKS)
    )
    assert_masks_cover_glass(photo_workspace, "12345678")


@pytest.mark.parametrize("format_name", ["labelme", "cvat", "label_studio"])
def test_import_annotations_infers_stored_orientation_from_size(
    photo_workspace, tmp_path, format_name
):
    masks = {name: STORED_MASKS[name] for name in "5678"}
    photo_workspace.import_annotations(write_annotations(format_name, tmp_path / "task", masks))
    assert_masks_cover_glass(photo_workspace, "5678")


def test_import_annotations_rotates_yolo_labels_beside_images(photo_workspace, tmp_path):
    task = write_annotations("yolo", tmp_path / "photos", STORED_MASKS)
    photo_workspace.import_annotations(task, orientation="stored")
    assert_masks_cover_glass(photo_workspace, "12345678")


@pytest.mark.parametrize("format_name", ["png", "yolo"])
@pytest.mark.parametrize("orientation", [None, "stored"])
def test_import_annotations_never_rotates_mask_named_by_id(
    photo_workspace, tmp_path, format_name, orientation
):
    masks = {record.id: DISPLAYED_MASK for record in photo_workspace.load_dataset().records}
    task = write_annotations(format_name, tmp_path / "task", masks)
    photo_workspace.import_annotations(task, orientation=orientation)
    assert_masks_cover_glass(photo_workspace, "12345678")


def test_import_annotations_never_rotates_prediction(photo_workspace, tmp_path):
    path = tmp_path / "3.png"
    path.write_bytes(mark_prediction_png(encode_mask_png(DISPLAYED_MASK)))
    photo_workspace.import_annotations(path)
    assert_masks_cover_glass(photo_workspace, "3")


@pytest.mark.parametrize("format_name", ["png", "coco", "labelme"])
def test_import_annotations_rotates_mask_of_portrait_photo(workspace, tmp_path, format_name):
    # The stored pixels have the dataset's size, so the mask also fits without rotation.
    mask = make_box_mask(0, 0, 31, 23)
    workspace.import_paths(write_photo(tmp_path / "photos/phone.png", mask, 6), size=SIZE)
    workspace.import_annotations(write_annotations(format_name, tmp_path / "task", {"phone": mask}))
    np.testing.assert_array_equal(workspace.load_dataset()[0]["mask"], mask[:, ::-1])


def test_import_annotations_rejects_mask_of_rotated_square_photo(workspace, tmp_path):
    mask = DISPLAYED_MASK[:, :48]
    workspace.import_paths(write_photo(tmp_path / "photos/square.png", mask, 6), size=SIZE)
    task = write_annotations("png", tmp_path / "task", {"square": mask})
    with pytest.warns(IncompleteResultWarning, match="both as stored and as displayed"):
        workspace.import_annotations(task)
    assert list_labeled_names(workspace) == []


def test_import_annotations_rejects_unknown_orientation(workspace, tmp_path):
    with pytest.raises(InvalidInputError, match="not 'sideways'"):
        workspace.import_annotations(tmp_path, orientation="sideways")
