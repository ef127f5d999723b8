import numpy as np
import pytest

from mjuglass.core.arrays import IGNORE
from mjuglass.core.messages import NextStep
from mjuglass.formats.annotations.label_map import LabelMap
from tests.formats.annotations.helpers import load_annotations, load_masks
from tests.helpers import make_box_mask, make_box_shape, write_labelme


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_label_map_matches_any_case_and_encoding(tmp_path, encoding):
    shapes = [
        make_box_shape(0, 0, 30, 30, " GLASS"),
        make_box_shape(40, 0, 50, 9, "玻璃"),
        make_box_shape(5, 5, 9, 9, "_background_"),
        make_box_shape(20, 20, 25, 25, "__ignore__"),
        make_box_shape(0, 28, 30, 40, "door"),
    ]
    masks = load_masks(write_labelme(tmp_path / "a.json", shapes, encoding), LabelMap(["玻璃"]))
    expected = make_box_mask(0, 0, 30, 27) + make_box_mask(40, 0, 50, 9) - make_box_mask(5, 5, 9, 9)
    expected[20:26, 20:26] = IGNORE
    np.testing.assert_array_equal(masks["a"], expected)


@pytest.mark.parametrize("glass_labels", [[], ["window"]])
def test_label_map_rejects_typo(tmp_path, glass_labels):
    path = write_labelme(tmp_path / "a.json", [make_box_shape(0, 0, 5, 5, "galss")] * 2)
    masks, diagnostics = load_annotations(path, LabelMap(glass_labels))
    (failure,) = diagnostics.failures
    assert "'galss' ×2 (nearest: 'glass')" in failure.reason
    assert failure.next_step is NextStep.SET_LABELS
    assert not masks
