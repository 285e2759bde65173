import math

import numpy as np
import pytest
from scipy import ndimage

from engine.core.errors import UserError
from engine.editing import cleanups, islands
from engine.editing.brush import Brush, similar_part
from engine.editing.cleanups import CLEANUPS
from engine.editing.editor import MaskEditor
from engine.editing.edits import Edit
from engine.editing.interpolation import interpolate
from engine.editing.slices import copy_slice, fill, polygon
from engine.editing.thresholding import IntensityRange
from engine.imaging.grid import Grid

CUBIC = (1, 1, 1)


def empty(*shape):
    return np.zeros(shape, np.uint8, order="F")


def applied(mask, *edits):
    editor = MaskEditor(mask.copy(order="F"), {})
    for edit in edits:
        editor.apply(edit)
    return editor.voxels


def stroke(shape, brush, start, end):
    return applied(
        empty(*shape), *(Edit(part.box, part.covered, 1) for part in brush.sweep(shape, start, end))
    )


def disc(size, centre, radius):
    x, y = np.ogrid[:size, :size]
    return (x - centre[0]) ** 2 + (y - centre[1]) ** 2 <= radius**2


def test_a_ball_is_round_in_millimetres():
    mask = stroke((80, 80, 21), Brush(30, (0.5, 0.5, 2), None), (40, 40, 10), (40, 40, 10))
    assert mask.sum() * 0.5 * 0.5 * 2 == pytest.approx(4 / 3 * math.pi * 15**3, rel=0.02)
    assert (mask[:, 40, 10].sum(), mask[40, 40, :].sum()) == (61, 15)


def test_a_flat_stroke_is_a_capsule_on_one_slice():
    mask = stroke((300, 300, 3), Brush(20, CUBIC, 2), (30, 40, 1), (270, 220, 1))
    assert mask[:, :, 1].sum() == mask.sum() == pytest.approx(300 * 20 + math.pi * 10**2, rel=0.01)


@pytest.mark.parametrize("diameter_mm", [0.1, 1, 3])
def test_a_fast_stroke_has_no_gaps(diameter_mm):
    mask = stroke((200, 200, 1), Brush(diameter_mm, CUBIC, 2), (3.3, 190.4, 0), (180.2, 7.7, 0))
    assert mask[3, 190, 0] == mask[180, 8, 0] == 1
    assert ndimage.label(mask, np.ones((3, 3, 3)))[1] == 1


def test_a_stroke_off_the_scan_paints_nothing():
    assert not stroke((10, 10, 1), Brush(3, CUBIC, 2), (-30, -5, 0), (-4, -9, 0)).any()


def test_the_smart_brush_stops_at_an_edge_and_does_not_jump_it():
    scan = np.full((30, 30, 1), 100.0)
    scan[18:20] = 10
    (part,) = Brush(24, CUBIC, 2).sweep(scan.shape, (15, 15, 0), (15, 15, 0))
    mask = applied(empty(30, 30, 1), Edit(part.box, similar_part(scan, part, IntensityRange(80, 120)), 1))
    expected = disc(30, (15, 15), 12)
    expected[18:] = False
    np.testing.assert_array_equal(mask[:, :, 0], expected)


def test_a_polygon_takes_the_voxels_whose_centres_are_inside():
    corners = [(1.5, 3, -4), (6.5, 3, -4), (6.5, 3, 2.5), (1.5, 3, 2.5)]
    expected = empty(9, 9, 9)
    expected[2:7, 3, :3] = 1
    np.testing.assert_array_equal(applied(empty(9, 9, 9), Edit(*polygon((9, 9, 9), 1, corners), 1)), expected)


def test_a_fill_stays_on_its_slice_and_behind_a_diagonal():
    mask = empty(6, 6, 2)
    mask[range(6), range(6), 0] = 2
    filled = applied(mask, fill(mask, 2, (5, 0, 0), 1))
    assert (filled == 1).sum() == 15
    np.testing.assert_array_equal(filled[:, :, 0] == 1, np.tri(6, k=-1))


def test_copying_a_slice_replaces_only_that_label():
    mask = empty(6, 6, 3)
    mask[:2, :2, 0], mask[5, 5, 1], mask[3, 3, 1] = 1, 1, 2
    expected = mask.copy()
    expected[:2, :2, 1], expected[5, 5, 1] = 1, 0
    np.testing.assert_array_equal(applied(mask, copy_slice(mask, 2, 0, 1, 1)), expected)
    assert copy_slice(mask, 2, -1, 0, 1) is None
    assert copy_slice(mask, 2, 2, 1, 1) is None


def test_interpolation_grows_and_moves_a_shape_between_slices():
    mask = empty(70, 70, 7)
    mask[:, :, 1], mask[:, :, 5] = disc(70, (12, 20), 6), disc(70, (52, 40), 14)
    filled = applied(mask, interpolate(mask, 1, (1, 1, 3), 2))
    middle, expected = filled[:, :, 3] == 1, disc(70, (32, 30), 10)
    assert (middle & expected).sum() / (middle | expected).sum() > 0.92
    np.testing.assert_array_equal(filled[:, :, [0, 1, 5, 6]], mask[:, :, [0, 1, 5, 6]])


@pytest.fixture
def archipelago():
    mask = empty(20, 20, 10)
    mask[1:6, 1:6, 1:6] = 1  # 125 voxels
    mask[10:12, 10:12, 1:3] = 1  # 8
    mask[15, 15, 8] = 1
    mask[8, 8, 8] = 2
    return mask


def test_island_tools(archipelago):
    def counts(edit):
        return np.bincount(applied(archipelago, edit).ravel(), minlength=3)[1:].tolist()

    assert counts(islands.keep_largest(archipelago, 1)) == [125, 1]
    assert counts(islands.relabel_island(archipelago, (10, 10, 1), 2)) == [126, 9]
    assert counts(islands.relabel_island(archipelago, (2, 2, 2), 0)) == [9, 1]
    assert islands.relabel_island(archipelago, (0, 0, 0), 1) is None
    grid = Grid.from_spacing(archipelago.shape, (1, 1, 5))  # eight voxels are 0.04 ml
    assert counts(CLEANUPS["remove-islands"].propose(archipelago, 1, grid, 0.04)) == [133, 1]
    assert counts(CLEANUPS["remove-islands"].propose(archipelago, 1, grid, 0.041)) == [125, 1]


def test_filling_holes_backups_dents_and_other_labels(archipelago):
    archipelago[2, 2, 2], archipelago[4, 4, 4], archipelago[1, 3, 3] = 0, 2, 0
    filled = applied(archipelago, cleanups.fill_holes(archipelago, 1))
    assert np.argwhere(filled != archipelago).tolist() == [[2, 2, 2]]


def test_filling_holes_in_a_scan_of_one_slice():
    ring = (disc(20, (10, 10), 7) & ~disc(20, (10, 10), 4))[:, :, None].astype(np.uint8)
    np.testing.assert_array_equal(applied(ring, cleanups.fill_holes(ring, 1))[:, :, 0], disc(20, (10, 10), 7))


@pytest.mark.parametrize("distance_mm", [0.7, 2, 4.4])
def test_grow_and_shrink_agree_with_a_full_distance_transform(distance_mm):
    spacing = (0.7, 1, 2)
    blob = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(40, 30, 14)), 3) > 0.02
    mask = np.asfortranarray(blob, np.uint8)
    grown = ndimage.distance_transform_edt(~blob, spacing) <= distance_mm
    shrunk = ndimage.distance_transform_edt(blob, spacing) > distance_mm
    np.testing.assert_array_equal(applied(mask, cleanups.grow(mask, 1, spacing, distance_mm)), grown)
    np.testing.assert_array_equal(applied(mask, cleanups.shrink(mask, 1, spacing, distance_mm)), shrunk)


def test_smoothing_removes_a_spike_and_fills_a_pit():
    mask = empty(20, 20, 20)
    mask[3:15, 3:15, 3:15] = 1
    mask[15:19, 9, 9], mask[3, 9, 9] = 1, 0
    smoothed = applied(mask, cleanups.smooth(mask, 1, CUBIC, 1))
    np.testing.assert_array_equal(np.flatnonzero(smoothed[:, 9, 9]), range(3, 15))


@pytest.mark.parametrize("amount", [0, -1, 51, math.nan])
def test_an_amount_out_of_range_is_refused(archipelago, amount):
    with pytest.raises(UserError, match="at most 50"):
        CLEANUPS["grow"].propose(archipelago, 1, Grid.from_spacing(archipelago.shape, CUBIC), amount)
