import math

import numpy as np
import pytest

from engine.editing.surface import build_surface, render_surface
from engine.editing.windowing import CT_PRESETS, Window
from engine.imaging.grid import Grid

FACING = np.array([[-1, 0, 0], [0, 0, 1], [0, 1, 0]], float)


def test_a_window_maps_its_ends_to_black_and_white():
    hounsfield = np.array([-1000, -135, 40, 215, 3000], np.int16)
    assert CT_PRESETS["Abdomen"].grey(hounsfield).tolist() == [0, 0, 128, 255, 255]
    assert CT_PRESETS["Abdomen"].grey(hounsfield, inverted=True).tolist() == [255, 255, 128, 0, 0]


def test_the_automatic_window_ignores_padding_and_hot_voxels():
    scan = np.full((40, 40, 40), -3024.0)
    scan[10:30, 10:30, 10:30] = np.linspace(100, 300, 8000).reshape(20, 20, 20)
    scan[0, 0, 0] = 1e6
    assert Window.automatic(scan) == pytest.approx((200, 200), abs=3)


def test_the_automatic_window_leaves_room_for_a_few_bright_lesions():
    scan = np.zeros((40, 40, 40))
    scan[10:30, 10:30, 10:30] = np.random.default_rng(0).normal(90, 5, (20, 20, 20))
    scan[10:30, 10:30, 10], scan[0, 0, 0], scan[20, 20, 20] = 10, -3, 130
    tissue, lesion = Window.automatic(scan).grey(np.array([90, 130]))
    assert 100 < tissue < 150 < 200 < lesion < 255


@pytest.mark.parametrize("scan", [np.zeros((4, 4, 4)), np.eye(4)[:, :, None]])
def test_a_flat_or_binary_scan_has_a_usable_window(scan):
    assert Window.automatic(scan).width > 0


def test_a_sphere_on_thick_slices_renders_round_and_without_holes():
    x, y, z = np.ogrid[:50, :50, :17]
    mask = ((x - 25) ** 2 + (y - 25) ** 2 + (3 * (z - 8)) ** 2 <= 20**2).astype(np.uint8)
    covered = render_surface(build_surface(mask, Grid.from_spacing(mask.shape, (1, 1, 3)), [1]), FACING) > 0
    width, height = covered.any(axis=0).sum(), covered.any(axis=1).sum()
    assert width == pytest.approx(height, rel=0.08)
    assert covered.sum() == pytest.approx(math.pi * width * height / 4, rel=0.04)


def test_the_nearer_label_hides_the_farther_and_one_voxel_is_seen():
    mask = np.zeros((30, 30, 30), np.uint16)
    mask[10:20, 20:28, 10:20], mask[12:18, 2:8, 12:18], mask[1, 1, 1] = 7, 300, 9
    surface = build_surface(mask, Grid.from_spacing(mask.shape, (1, 1, 1)), [7, 9, 300, 5])
    seen = np.unique(render_surface(surface, FACING) >> 8)[1:]
    assert [surface.labels[owner - 1] for owner in seen] == [7, 9]
