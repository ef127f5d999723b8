import json
import zipfile

import numpy as np
from PIL import Image

from mjuglass.annotate import labelme_session
from tests.helpers import load_samples_by_name, save_image, write_labelme

ORIENTATION_TAG = 274


def mock_labelme(monkeypatch, label_images):
    """Replace labelme with `label_images`, which receives the image paths in labelme's order."""

    def run_labelme(_program, directory):
        label_images(sorted(directory.glob("frames/*.png")))

    monkeypatch.setattr(labelme_session, "find_labelme", lambda: "labelme")
    monkeypatch.setattr(labelme_session, "run_labelme", run_labelme)


def read_annotation(image_path):
    return json.loads(image_path.with_suffix(".json").read_bytes())


def edit_annotation(image_path, **changes):
    """Set keys of the labelme file beside `image_path`, creating it if necessary."""
    path = image_path.with_suffix(".json")
    if path.exists():
        path.write_text(json.dumps(read_annotation(path) | changes))
    else:
        write_labelme(path, **{"shapes": []} | changes)


def extract_images(archive_path, directory):
    """Extract an annotator's archive, and return its image paths by frame name."""
    with zipfile.ZipFile(archive_path) as archive:
        archive.extractall(directory)
    return {path.stem.partition("-")[0]: path for path in directory.glob("*/frames/*.png")}


def write_photo(path, mask, orientation):
    """Write an image whose stored pixels are bright in `mask`."""
    rgb = np.random.default_rng(orientation).integers(0, 100, (*mask.shape, 3), np.uint8)
    rgb[mask == 1] += 150
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    return save_image(path, rgb, exif=exif)


def load_mask(workspace, frame_name):
    return load_samples_by_name(workspace.load_dataset())[frame_name]["mask"]


def list_labeled_names(workspace):
    return [record.name for record in workspace.load_dataset().records if record.is_labeled]
