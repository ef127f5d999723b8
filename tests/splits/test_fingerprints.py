import cv2
import numpy as np
import pytest

from mjuglass.splits import compute_fingerprints, match_fingerprints
from tests.helpers import SIZE, make_scene_frame


def make_thumbnails(seeds, transform=np.asarray):
    images = (transform(make_scene_frame(seed)[0][..., 0]) for seed in seeds)
    return np.array([cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA) for image in images])


@pytest.mark.parametrize(
    "transform",
    [np.asarray, np.fliplr, lambda image: image // 2 + 20, lambda image: np.roll(image, 10, 1)],
    ids=["identical", "mirrored", "darker", "shifted"],
)
def test_match_fingerprints_finds_exactly_the_same_views(transform):
    fingerprints = compute_fingerprints(make_thumbnails(range(20)))
    thumbnails = make_thumbnails(range(10, 40), transform)
    assert match_fingerprints(thumbnails, fingerprints) == list(range(10))


def test_match_fingerprints_ignores_blank_images():
    thumbnails = np.full((3, 48, 64), 90, np.uint8)
    assert match_fingerprints(thumbnails, compute_fingerprints(thumbnails)) == []
