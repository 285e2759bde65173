import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from scipy import ndimage

from engine.imaging.contours import fill_polygons, trace_polygons

SHAPE = (14, 17)
CENTRES = np.argwhere(np.ones(SHAPE))


def enclosed(polygon):
    return Path(polygon).contains_points(CENTRES).reshape(SHAPE)


@given(st.integers(0, 10**6), st.integers(3, 12))
def test_filling_agrees_with_matplotlib(seed, corners):
    polygon = np.random.default_rng(seed).uniform(-5, 22, (corners, 2))
    assert np.array_equal(fill_polygons([polygon], SHAPE), enclosed(polygon))


@given(st.integers(0, 10**6), st.floats(0.3, 0.95))
def test_each_region_is_one_polygon_whatever_its_holes(seed, density):
    inside = np.random.default_rng(seed).random(SHAPE) < density
    polygons = list(trace_polygons(inside))
    assert len(polygons) == ndimage.label(inside, np.ones((3, 3)))[1]
    assert np.array_equal(sum(map(enclosed, polygons)), inside)
    assert np.array_equal(fill_polygons(polygons, SHAPE), inside)
