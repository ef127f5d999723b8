import numpy as np

from tests.helpers import make_scene_frame, save_image

SCENE_SIZE = (320, 240)
CENTER_MASK = np.pad(np.ones((60, 80), np.uint8), ((90, 90), (120, 120)))
TEST_SEEDS = range(6)
TRAIN_SEEDS = range(6, 24)


def write_frame(directory, name, rgb, depth, mask=CENTER_MASK):
    for role, pixels in (("image", rgb), ("depth", depth), ("mask", mask * 255)):
        save_image(directory / role / f"{name}.png", np.ascontiguousarray(pixels), compress_level=1)


def write_clean_set(directory):
    """Write a train and a test split without faults. A frame's name is its seed."""
    for split, seeds in (("test", TEST_SEEDS), ("train", TRAIN_SEEDS)):
        for seed in seeds:
            write_frame(directory / split, seed, *make_scene_frame(seed))
    return directory


def write_leaked_frame(directory):
    """Write the test frame "1", mirrored, as the training frame "leak"."""
    write_frame(directory / "train", "leak", *map(np.fliplr, make_scene_frame(1)))
    return directory
