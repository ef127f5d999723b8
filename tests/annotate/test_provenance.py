import shutil
import zipfile

import numpy as np
import pytest

from mjuglass.core import NextStep
from mjuglass.dataset import MANIFEST_NAME, MergeOutcome
from tests.annotate.annotation_files import write_annotations
from tests.annotate.helpers import edit_annotation, load_mask
from tests.helpers import SIZE, make_box_mask, make_box_shape, save_image, write_image_set

EXPORTED_MASK = make_box_mask(10, 10, 49, 39)
NEWER_MASK = make_box_mask(0, 0, 20, 20)
SMALL_EDIT_BOX = (10, 10, 50, 39)
LARGE_EDIT_BOX = (30, 5, 60, 20)
IGNORED_VALUE = 127


@pytest.fixture(params=["mju", "coco", "yolo", "labelme"])
def layout(request):
    return request.param


@pytest.fixture
def export(workspace, layout, tmp_path):
    """An export of the only frame, 0001, whose mask has ignored pixels, which YOLO loses."""
    image_set = write_image_set(tmp_path / "set", [1])
    pixels = EXPORTED_MASK * np.uint8(255)
    pixels[:4, :4] = IGNORED_VALUE
    save_image(image_set / "mask/0001.png", pixels)
    workspace.import_paths(image_set, size=SIZE)
    return workspace.export_dataset(layout, tmp_path / "export").path


@pytest.fixture
def stale_export(workspace, export, tmp_path):
    workspace.import_annotations(write_annotations("png", tmp_path / "newer", {"0001": NEWER_MASK}))
    return export


@pytest.fixture
def edit_export(workspace, export, layout):
    """Return a function that replaces the export's annotation by a box."""
    frame_id = workspace.load_dataset().records[0].id

    def replace_annotation(box):
        masks = {frame_id: make_box_mask(*box)}
        if layout == "labelme":
            edit_annotation(next(export.glob("images/*/*.png")), shapes=[make_box_shape(*box)])
        elif layout == "mju":
            with zipfile.ZipFile(export / "mask.zip") as archive:
                (name,) = archive.namelist()
            path = save_image(export.parent / "edit.png", masks[frame_id] * np.uint8(255))
            with zipfile.ZipFile(export / "mask.zip", "w") as archive:
                archive.write(path, name)
        elif layout == "coco":
            shutil.rmtree(export / "annotations")
            write_annotations("coco", export / "annotations", masks)
        else:
            write_annotations("yolo", next(export.glob("labels/*")), masks)

    return replace_annotation


def assert_import_is_superseded(workspace, path):
    result = workspace.import_annotations(path)
    assert result.outcome_counts == {MergeOutcome.SUPERSEDED: 1}
    assert [warning.next_step for warning in result.diagnostics.warnings] == [NextStep.REPLACE_MASK]
    np.testing.assert_array_equal(load_mask(workspace, "0001"), NEWER_MASK)


def test_import_annotations_rejects_stale_export(workspace, stale_export):
    assert_import_is_superseded(workspace, stale_export)


def test_import_annotations_rejects_stale_export_without_manifest(workspace, stale_export):
    (stale_export / MANIFEST_NAME).unlink()
    assert_import_is_superseded(workspace, stale_export)


def test_import_annotations_rejects_edited_stale_export(workspace, stale_export, edit_export):
    edit_export(LARGE_EDIT_BOX)
    assert_import_is_superseded(workspace, stale_export)


@pytest.mark.parametrize("layout", ["coco", "yolo", "labelme"])  # mju already consists of zips.
def test_import_annotations_rejects_edited_stale_zip(workspace, stale_export, edit_export):
    edit_export(LARGE_EDIT_BOX)
    assert_import_is_superseded(workspace, shutil.make_archive(stale_export, "zip", stale_export))


def test_import_annotations_finds_manifest_above_directory(
    workspace, stale_export, edit_export, layout, monkeypatch
):
    edit_export(LARGE_EDIT_BOX)
    names = {"mju": "mask", "coco": "annotations", "yolo": "labels", "labelme": "images"}
    if layout == "mju":
        shutil.unpack_archive(stale_export / "mask.zip", stale_export)
    monkeypatch.chdir(stale_export / names[layout])
    assert_import_is_superseded(workspace, ".")


def test_import_annotations_rejects_edited_stale_export_without_manifest(
    workspace, stale_export, edit_export
):
    edit_export(SMALL_EDIT_BOX)
    (stale_export / MANIFEST_NAME).unlink()
    assert_import_is_superseded(workspace, stale_export)


def test_import_annotations_applies_stale_export_on_request(workspace, stale_export):
    workspace.import_annotations(stale_export, replace=True)
    np.testing.assert_array_equal(load_mask(workspace, "0001") == 1, EXPORTED_MASK)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_import_annotations_ignores_untouched_current_export(workspace, export, has_manifest):
    if not has_manifest:
        (export / MANIFEST_NAME).unlink()
    assert workspace.import_annotations(export).outcome_counts == {MergeOutcome.UNCHANGED: 1}


@pytest.mark.parametrize("box", [SMALL_EDIT_BOX, LARGE_EDIT_BOX])
def test_import_annotations_applies_edited_current_export(workspace, export, edit_export, box):
    edit_export(box)
    workspace.import_annotations(export)
    np.testing.assert_array_equal(load_mask(workspace, "0001"), make_box_mask(*box))


@pytest.mark.parametrize("output_format", ["png", "coco", "yolo"])
def test_import_annotations_keeps_exact_mask_over_converted_untouched_archive(
    workspace, tmp_path, output_format
):
    rows, columns = np.indices(EXPORTED_MASK.shape)
    disk = np.uint8(np.hypot(rows - 24, columns - 32) < 20)  # Polygons only approximate it.
    image_set = write_image_set(tmp_path / "set", [1])
    save_image(image_set / "mask/0001.png", disk * np.uint8(255))
    workspace.import_paths(image_set, size=SIZE)
    (archive,) = workspace.write_annotator_archives("Alpha", frames="0001")
    output = tmp_path / "converted"
    workspace.convert_annotations(
        archive.path, output_format=output_format, output_directory=output
    )
    workspace.import_annotations(output)
    np.testing.assert_array_equal(load_mask(workspace, "0001"), disk)
