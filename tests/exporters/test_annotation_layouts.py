import json

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from mjuglass.core import GLASS
from mjuglass.dataset import MergeOutcome

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

COCO_GLASS_CATEGORY_ID = 1


@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
def test_coco_export_is_readable_with_pycocotools(labeled_workspace, tmp_path):
    directory = labeled_workspace.export_dataset("coco", tmp_path / "coco").path
    for split in ("train", "val", "test"):
        coco = COCO(directory / f"annotations/instances_{split}.json")
        data = labeled_workspace.load_dataset(split)
        for image_info, sample in zip(coco.imgs.values(), data, strict=True):
            annotation_ids = coco.getAnnIds(image_info["id"], catIds=COCO_GLASS_CATEGORY_ID)
            mask = sum(map(coco.annToMask, coco.loadAnns(annotation_ids)))
            np.testing.assert_array_equal(mask, sample["mask"] == GLASS)
            with Image.open(directory / "images" / split / image_info["file_name"]) as image:
                np.testing.assert_array_equal(image, sample["rgb"])


def test_yolo_export_config_names_class_and_split_directory(labeled_workspace, tmp_path):
    directory = labeled_workspace.export_dataset("yolo", tmp_path / "yolo").path
    config = yaml.safe_load((directory / "data.yaml").read_text())
    assert config["names"] == {0: "glass"}
    val_images = list((directory / config["val"]).iterdir())
    assert len(val_images) == len(labeled_workspace.load_dataset("val"))


def test_yolo_annotations_change_no_mask(labeled_workspace, tmp_path):
    directory = labeled_workspace.export_dataset("yolo", tmp_path / "yolo").path
    result = labeled_workspace.import_annotations(directory)
    assert result.outcome_counts == {MergeOutcome.UNCHANGED: 41}


def test_labelme_export_refers_to_adjacent_image(labeled_workspace, tmp_path):
    directory = labeled_workspace.export_dataset("labelme", tmp_path / "labelme").path
    path = next((directory / "images").rglob("*.json"))
    assert path.with_name(json.loads(path.read_bytes())["imagePath"]).is_file()


def test_labelme_annotations_change_no_mask(labeled_workspace, tmp_path):
    directory = labeled_workspace.export_dataset("labelme", tmp_path / "labelme").path
    result = labeled_workspace.import_annotations(directory)
    assert result.outcome_counts == {MergeOutcome.UNCHANGED: 41}
