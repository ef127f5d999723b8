import numpy as np

from tests.helpers import save_image

_HEADER_HEIGHT_PIXELS = 52
_TILE_COUNT = 4
_TRUE_POSITIVE_COLOR = (0, 230, 110)
_FALSE_POSITIVE_COLOR = (255, 30, 30)
_FALSE_NEGATIVE_COLOR = (0, 90, 255)


def predict_shifted_mask(sample):
    """Return a prediction with true positives, false positives and false negatives."""
    return np.roll(sample["mask"] == 1, 5, axis=1)


def write_predictions(data, directory, encode=np.uint8, suffix=".png"):
    """Write `encode(predict_shifted_mask(sample))` for each sample of `data`."""
    for sample in data:
        save_image(directory / f"{sample['id']}{suffix}", encode(predict_shifted_mask(sample)))
    return directory


def compute_iou(target, prediction):
    """Return the IoU of two boolean arrays in percent."""
    return 100 * (target & prediction).sum() / (target | prediction).sum()


def compute_pooled_iou(data, predict_mask):
    targets = np.stack([sample["mask"] == 1 for sample in data])
    return compute_iou(targets, np.stack([predict_mask(sample) for sample in data]))


def split_plot(image, sample):
    """Return the color, depth, target and error tiles of `plot_frame`, at the size of `sample`."""
    body = np.asarray(image)[_HEADER_HEIGHT_PIXELS:]
    scale = len(body) // len(sample["rgb"])
    return np.hsplit(body[::scale, ::scale], _TILE_COUNT)


def assert_plot_shows_errors(image, sample, prediction):
    """Assert that `image` shows `sample`, and where the boolean `prediction` differs from it."""
    color_tile, _, _, error_tile = split_plot(image, sample)
    np.testing.assert_array_equal(color_tile, sample["rgb"])
    target = sample["mask"] == 1
    expected = sample["rgb"].astype(float)
    for region, color in (
        (target & prediction, _TRUE_POSITIVE_COLOR),
        (~target & prediction, _FALSE_POSITIVE_COLOR),
        (target & ~prediction, _FALSE_NEGATIVE_COLOR),
    ):
        expected[region] = (expected[region] + color) / 2
    np.testing.assert_allclose(error_tile, expected, atol=0.5)
