"""Reading annotations through the library, and masks for round trips."""

import json
from contextlib import ExitStack

import cv2
import numpy as np
from PIL import Image

from mjuglass.core.arrays import BACKGROUND, GLASS, IGNORE
from mjuglass.core.diagnostics import Diagnostics
from mjuglass.formats.annotations.discovery import AnnotationSearch
from mjuglass.formats.annotations.label_map import LabelMap
from mjuglass.formats.annotations.loader import map_annotations

ALL_LABELS = LabelMap(all_labels=True)


def load_annotations(path, label_map=None, size=None):
    """Return the masks under `path` by image stem, and the diagnostics."""
    label_map = label_map or LabelMap()
    diagnostics = Diagnostics()

    def rasterize_annotation(annotation):
        mask, warnings = label_map.rasterize_annotation(annotation, annotation.size or size)
        diagnostics.warnings += warnings
        return annotation.names[0], mask

    with ExitStack() as stack:
        readers = AnnotationSearch([path], stack, diagnostics, label_map).iterate_readers()
        masks = dict(map_annotations(readers, 1, label_map, diagnostics, rasterize_annotation))
    return masks, diagnostics


def load_masks(path, label_map=None, size=None):
    """Return the masks under `path` by image stem, and check that no file failed."""
    masks, diagnostics = load_annotations(path, label_map, size)
    assert diagnostics.failures == []
    return masks


def load_failure(path, label_map=None):
    """Return the text of the only failure under `path`."""
    (failure,) = load_annotations(path, label_map)[1].failures
    return str(failure)


def write_document(path, document):
    path.write_text(json.dumps(document))
    return path


def read_image(path):
    return np.asarray(Image.open(path))


def assert_matches_expected_files(source):
    """Check the glass of `source` against the masks that its own tool wrote beside it."""
    expected = {
        path.name.split(".")[0]: read_image(path) == 255
        for path in source.parent.glob("*.expected.png")
    }
    actual = {stem: mask == GLASS for stem, mask in load_masks(source, ALL_LABELS).items()}
    np.testing.assert_equal(actual, expected, err_msg=str(source))


def create_complex_mask(seed):
    """Return nested holes, ignored regions, single pixels and a thin line.

    Every fourth seed adds dense noise.
    """
    rng = np.random.default_rng(seed)
    field = cv2.resize(rng.random((6, 8)), (160, 120), interpolation=cv2.INTER_CUBIC)
    values = np.uint8([BACKGROUND, GLASS, BACKGROUND, GLASS, IGNORE, BACKGROUND])
    mask = values[np.clip(field * 6, 0, 5).astype(int)]
    noise_probability = 0.3 if seed % 4 == 3 else 0.002
    mask[rng.random(mask.shape) < noise_probability] = GLASS
    mask[7, 3:90] = GLASS
    return mask


def create_round_trip_masks():
    masks = {str(seed): create_complex_mask(seed) for seed in range(12)}
    return masks | {"empty": np.zeros_like(masks["0"]), "full": np.full_like(masks["0"], GLASS)}
