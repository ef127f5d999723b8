"""Image sets whose related frames are known from how they are built."""

import cv2
import numpy as np

from mjuglass.dataset import Action, open_transaction
from tests.helpers import HEIGHT, WIDTH, make_box_mask, save_image

PAN_PIXELS = 10


def make_view(scene_index, width=WIDTH):
    """Return a smooth random image, which survives resizing and compression."""
    cells = np.random.default_rng(scene_index).integers(0, 256, (12, width // 4, 3), np.uint8)
    return cv2.resize(cells, (width, HEIGHT), interpolation=cv2.INTER_CUBIC)


def write_frame(directory, name, rgb, suffix=".png"):
    save_image(directory / f"image/{name}{suffix}", np.ascontiguousarray(rgb), quality=95)
    mask = make_box_mask(8, 8, 30, 30) * 255
    save_image(directory / f"mask/{name}.png", cv2.resize(mask, rgb.shape[1::-1], interpolation=0))


def write_scenes(directory, scene_indices, prefix="scene", transform=np.asarray, suffix=".png"):
    """Write one frame of each scene, named `prefix` and its index."""
    for index in scene_indices:
        write_frame(directory, f"{prefix}{index}", transform(make_view(index)), suffix)
    return directory


def write_clip(directory, scene_index, names):
    """Write a camera that pans by 16% of its view per frame, too far for a near-duplicate."""
    panorama = make_view(scene_index, WIDTH + PAN_PIXELS * len(names))
    for position, name in enumerate(names):
        write_frame(directory, name, panorama[:, PAN_PIXELS * position :][:, :WIDTH])
    return directory


def get_splits_by_name(workspace):
    return {record.name: record.split for record in workspace.load_dataset().records}


def list_scene_splits(workspace):
    """Return the sets of splits, other than withheld, that each scene's frames are in."""
    splits_by_scene = {}
    for name, split in get_splits_by_name(workspace).items():
        scene_index = int("".join(filter(str.isdigit, name)))
        splits_by_scene.setdefault(scene_index, set()).update({split} - {"withheld"})
    return list(splits_by_scene.values())


def store_splits(workspace, get_split, description):
    """Assign each frame by itself, without any check."""
    with open_transaction(workspace.paths.dataset, Action.BUILD_SPLITS) as transaction:
        for index, record in enumerate(workspace.load_dataset().records):
            transaction.set_split(record.id, get_split(index), record.id)
        transaction.split_kind = description
