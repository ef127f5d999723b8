"""Annotations.

Complete `annotate convert --to png` commands, on images with four real polygons each, against
scripts that call labelme 6.3.1 and pycocotools. The masks must equal the baseline's.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from benchmarks import common

IMAGE_COUNT = 1000
POLYGONS_PER_IMAGE = 4
PHOTOGRAPH_COUNT = 20
WIDTH = 640
HEIGHT = 480

LABELME_SCRIPT = """
import sys, pathlib, labelme, numpy, PIL.Image
output_directory = pathlib.Path(sys.argv[2])
output_directory.mkdir()
for path in pathlib.Path(sys.argv[1]).glob("*.json"):
    file = labelme.LabelFile(str(path))
    image = labelme.utils.img_data_to_arr(file.image_data)
    mask, _ = labelme.utils.shapes_to_label(image.shape, file.shapes, {"glass": 255})
    PIL.Image.fromarray(mask.astype(numpy.uint8)).save(output_directory / f"{path.stem}.png")
"""
COCO_SCRIPT = """
import sys, pathlib, cv2, numpy, pycocotools.coco
output_directory = pathlib.Path(sys.argv[2])
output_directory.mkdir()
coco = pycocotools.coco.COCO(sys.argv[1])
for image_id, image in coco.imgs.items():
    mask = numpy.zeros((image["height"], image["width"]), numpy.uint8, order="F")
    for annotation in coco.imgToAnns[image_id]:
        mask |= coco.annToMask(annotation)
    cv2.imwrite(str(output_directory / image["file_name"]), mask * 255)
"""

Polygon = list[list[float]]


def sample_polygons(data_directory: Path) -> list[list[Polygon]]:
    """Return a random selection of real polygons for each image."""
    polygons = [
        shape["points"]
        for path in sorted(data_directory.glob("annotations/labelme/*/2011_*.json"))
        for shape in json.loads(path.read_bytes())["shapes"]
    ]
    samples = []
    for seed in range(IMAGE_COUNT):
        indices = np.random.default_rng(seed).choice(len(polygons), POLYGONS_PER_IMAGE)
        samples.append([polygons[index] for index in indices])
    return samples


def write_labelme_files(
    directory: Path, polygons_by_image: list[list[Polygon]], data_directory: Path
) -> None:
    """Write a labelme file and a real photograph for each image."""
    paths = sorted((data_directory / "nyu-glass/test/image").iterdir())[:PHOTOGRAPH_COUNT]
    photographs = [cv2.imencode(".png", cv2.imread(str(path)))[1].tobytes() for path in paths]
    directory.mkdir()
    for index, polygons in enumerate(polygons_by_image):
        image_path = directory / f"{index:04d}.png"
        image_path.write_bytes(photographs[index % len(photographs)])
        document = {
            "version": "6.3.1",
            "flags": {},
            "shapes": [
                {"label": "glass", "points": points, "shape_type": "polygon"} for points in polygons
            ],
            "imagePath": image_path.name,
            "imageData": None,
            "imageHeight": HEIGHT,
            "imageWidth": WIDTH,
        }
        image_path.with_suffix(".json").write_text(json.dumps(document, indent=2))


def write_coco_file(path: Path, polygons_by_image: list[list[Polygon]], use_rle: bool) -> None:
    images = []
    annotations = []
    for image_id, polygons in enumerate(polygons_by_image):
        images.append(
            {"id": image_id, "file_name": f"{image_id:04d}.png", "width": WIDTH, "height": HEIGHT}
        )
        for points in polygons:
            segmentation = [np.ravel(points).tolist()]
            if use_rle:
                (rle_mask,) = coco_mask.frPyObjects(segmentation, HEIGHT, WIDTH)
                segmentation = rle_mask | {"counts": rle_mask["counts"].decode()}
            annotations.append(
                {
                    "id": len(annotations),
                    "image_id": image_id,
                    "category_id": 1,
                    "segmentation": segmentation,
                }
            )
    categories = [{"id": 1, "name": "glass"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    path.write_text(json.dumps(document))


def compare_conversions(
    title: str, source: Path, baseline_name: str, baseline_command: list[str], round_count: int
) -> None:
    """Time both conversions of `source`, check that their masks are equal, and print a row."""
    mjuglass_directory = source.with_name("mjuglass")
    baseline_directory = source.with_name("baseline")

    def run_mjuglass() -> None:
        shutil.rmtree(mjuglass_directory, ignore_errors=True)
        common.run_command("annotate", "convert", source, "--to", "png", "-o", mjuglass_directory)

    def run_baseline() -> None:
        shutil.rmtree(baseline_directory, ignore_errors=True)
        subprocess.run(
            [*baseline_command, source, baseline_directory],
            check=True,
            capture_output=True,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
        )

    seconds = common.measure_median_seconds(
        {"mjuglass": run_mjuglass, "baseline": run_baseline}, round_count
    )
    for path in baseline_directory.iterdir():
        expected = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        actual = cv2.imread(str(mjuglass_directory / path.name), cv2.IMREAD_GRAYSCALE)
        if not np.array_equal(actual, expected):
            raise SystemExit(f"{title}: {path.name} differs")
    common.print_comparison(
        f"{IMAGE_COUNT} {title}", seconds["mjuglass"], seconds["baseline"], baseline_name, "s"
    )


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument("--labelme-python", required=True, help="a Python that has labelme 6.3.1")
    options = parser.parse_args()
    polygons_by_image = sample_polygons(options.data)
    common.print_header()
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "labelme")
        write_labelme_files(source, polygons_by_image, options.data)
        command = [options.labelme_python, "-c", LABELME_SCRIPT]
        compare_conversions("labelme files", source, "labelme", command, round_count=1)
        for encoding in ("polygons", "rle"):
            source = Path(directory, f"{encoding}.json")
            write_coco_file(source, polygons_by_image, use_rle=encoding == "rle")
            command = [sys.executable, "-c", COCO_SCRIPT]
            title = f"COCO images, {encoding}"
            compare_conversions(title, source, "pycocotools", command, round_count=3)


if __name__ == "__main__":
    main()
