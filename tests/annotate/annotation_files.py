"""Writing masks in every annotation format, independently of the library's own encoders."""

import json
from xml.etree import ElementTree

import numpy as np

from tests.helpers import make_box_shape, save_image, write_labelme

FORMATS = ("png", "labelme", "coco", "yolo", "cvat", "label_studio")


def write_annotations(format_name, directory, masks_by_stem):
    """Write masks that are empty or have one rectangle, and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    _WRITERS[format_name](directory, masks_by_stem)
    return directory


def _list_boxes(mask):
    """Return the left, top, right and bottom edge of the rectangle, if there is one."""
    rows, columns = np.nonzero(mask)
    if not len(rows):
        return []
    return [tuple(map(int, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)))]


def _write_png(directory, masks_by_stem):
    for stem, mask in masks_by_stem.items():
        save_image(directory / f"{stem}.png", mask * np.uint8(255))


def _write_labelme(directory, masks_by_stem):
    for stem, mask in masks_by_stem.items():
        shapes = [
            make_box_shape(left, top, right - 1, bottom - 1)
            for left, top, right, bottom in _list_boxes(mask)
        ]
        height, width = mask.shape
        write_labelme(directory / f"{stem}.json", shapes, imageWidth=width, imageHeight=height)


def _write_coco(directory, masks_by_stem):
    document = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "glass"}]}
    for stem, mask in masks_by_stem.items():
        height, width = mask.shape
        image = {"id": stem, "file_name": f"{stem}.png", "width": width, "height": height}
        document["images"].append(image)
        for left, top, right, bottom in _list_boxes(mask):
            polygon = [left, top, right, top, right, bottom, left, bottom]
            document["annotations"].append(
                {"image_id": stem, "category_id": 1, "segmentation": [polygon]}
            )
    (directory / "instances.json").write_text(json.dumps(document))


def _write_yolo(directory, masks_by_stem):
    (directory / "classes.txt").write_text("glass\n")
    for stem, mask in masks_by_stem.items():
        lines = []
        for left, top, right, bottom in _list_boxes(mask):
            corners = make_box_shape(left, top, right - 1, bottom - 1)["points"]
            coordinates = (np.array(corners) + 0.5) / mask.shape[::-1]
            lines.append(" ".join(map(str, [0, *coordinates.ravel()])))
        (directory / f"{stem}.txt").write_text("\n".join(lines))


def _write_cvat(directory, masks_by_stem):
    root = ElementTree.Element("annotations")
    for stem, mask in masks_by_stem.items():
        height, width = map(str, mask.shape)
        image = ElementTree.SubElement(
            root, "image", name=f"{stem}.png", width=width, height=height
        )
        for box in _list_boxes(mask):
            edges = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, box), strict=True))
            ElementTree.SubElement(image, "box", edges, label="glass", source="manual")
    ElementTree.ElementTree(root).write(directory / "annotations.xml")


def _write_label_studio(directory, masks_by_stem):
    tasks = []
    for stem, mask in masks_by_stem.items():
        height, width = mask.shape
        results = []
        for box in _list_boxes(mask):
            points = 100 * np.array(make_box_shape(*box)["points"]) / (width, height)
            value = {"points": points.tolist(), "polygonlabels": ["glass"]}
            size = {"original_width": width, "original_height": height}
            results.append({"origin": "manual", "value": value, **size})
        tasks.append({"data": {"image": f"{stem}.png"}, "annotations": [{"result": results}]})
    (directory / "tasks.json").write_text(json.dumps(tasks))


_WRITERS = {
    "png": _write_png,
    "labelme": _write_labelme,
    "coco": _write_coco,
    "yolo": _write_yolo,
    "cvat": _write_cvat,
    "label_studio": _write_label_studio,
}
