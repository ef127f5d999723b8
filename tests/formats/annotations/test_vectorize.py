import cv2
import numpy as np

from mjuglass.core.arrays import BACKGROUND, GLASS
from mjuglass.formats.annotations.vectorize import trace_polygons
from tests.helpers import make_box_mask


def test_trace_polygons_orders_nested_regions_from_outside():
    mask = make_box_mask(2, 2, 40, 40) - make_box_mask(8, 8, 30, 30) + make_box_mask(14, 14, 20, 20)
    assert [polygon.value for polygon in trace_polygons(mask)] == [GLASS, BACKGROUND, GLASS]


def test_trace_polygons_pads_single_pixel():
    (polygon,) = trace_polygons(make_box_mask(3, 4, 3, 4))
    assert polygon.points == [[3, 4]] * 3


def test_trace_polygons_saves_vertices_with_tolerance():
    mask = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 40, GLASS, cv2.FILLED)
    (exact,) = trace_polygons(mask)
    (simplified,) = trace_polygons(mask, tolerance_pixels=1.5)
    assert len(simplified.points) < len(exact.points) / 4
