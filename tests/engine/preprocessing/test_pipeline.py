import itertools

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from engine.core.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.volume import Volume
from engine.preprocessing.pipeline import Preprocessing, finish_classes, from_zyx, prepare_image, to_zyx
from engine.preprocessing.scaling import most_likely_classes, resize, resize_classes

MR = Preprocessing(spacing_zyx_mm=(1.5, 1.5, 1.5), windows_hu=(None,))
RANDOM = np.random.default_rng(0)


def test_every_axis_order_gives_the_network_the_same_input():
    image = nib.Nifti1Image(RANDOM.random((9, 7, 5)), np.diag([1, 2, 3, 1]))
    expected = prepare_image([Volume(image.get_fdata(), Grid.from_affine(image.shape, image.affine))], MR)
    assert expected.shape == (1, 10, 9, 6)
    for axes, signs in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        turned = image.as_reoriented(list(zip(axes, signs, strict=True)))
        volume = Volume(turned.get_fdata(), Grid.from_affine(turned.shape, turned.affine))
        np.testing.assert_array_equal(prepare_image([volume], MR), expected)
        np.testing.assert_array_equal(from_zyx(to_zyx(volume), volume.grid).voxels, volume.voxels)


def test_mr_is_the_same_at_any_intensity_scale():
    voxels, grid = RANDOM.random((8, 8, 8)) + 1, Grid.from_spacing((8, 8, 8), (1.5, 1.5, 1.5))
    dim, bright = (prepare_image([Volume(voxels * scale, grid)], MR) for scale in (1, 1e6))
    np.testing.assert_allclose(dim, bright, atol=0.01)
    assert (dim.mean(), dim.std()) == pytest.approx((0, 1), abs=0.02)


def test_ct_keeps_its_calibration():
    settings = MR.model_copy(update={"windows_hu": ((-100, 300),)})
    scan = Volume(
        np.array([-1000, 100, 200, 3000]).reshape(4, 1, 1), Grid.from_spacing((4, 1, 1), (1.5,) * 3)
    )
    assert prepare_image([scan], settings).ravel().tolist() == [-2, 0, 1, 2]


def test_an_absurd_voxel_size_is_refused():
    with pytest.raises(UserError, match="voxel size"):
        prepare_image([Volume(np.zeros((9, 9, 9)), Grid.from_spacing((9, 9, 9), (1000, 1000, 1000)))], MR)


def test_enlarging_agrees_with_scipy_and_shrinking_averages():
    voxels = RANDOM.random((4, 5, 6))
    expected = ndimage.zoom(voxels, (2.5, 2, 1.5), order=1, grid_mode=True, mode="nearest")
    np.testing.assert_allclose(resize(voxels, (10, 10, 9)), expected, atol=1e-5)
    stripes = np.tile([0, 1], (1, 1, 20))
    np.testing.assert_allclose(resize(stripes, (1, 1, 10))[0, 0, 1:-1], 0.5)


def test_classes_come_from_resized_probabilities():
    scores = ndimage.gaussian_filter(RANDOM.normal(size=(3, 14, 9, 8)), (0, 1, 1, 1)) * 12
    scores[0, :3] += 20
    probabilities = np.rint(255 * np.exp(scores) / np.exp(scores).sum(axis=0)).astype(np.uint8)
    expected = ndimage.zoom(
        probabilities.astype(float), (1, 2.5, 3, 2), order=1, grid_mode=True, mode="nearest"
    )
    assert (most_likely_classes(probabilities, (35, 27, 16)) == expected.argmax(axis=0)).mean() > 0.999


def test_a_resized_mask_invents_no_label_between_two_others():
    classes = np.zeros((8, 8, 8), np.uint8)
    classes[2:4], classes[4:8] = 1, 3
    assert resize_classes(classes, (4, 4, 4))[:, 0, 0].tolist() == [0, 1, 3, 3]


def test_islands_go_only_from_structures_that_are_always_one_piece():
    classes = np.array([*[1] * 11, 0, 1, 0, *[2] * 11, 0, 2]).reshape(1, 1, -1)
    probabilities = (255 * (classes == np.arange(3).reshape(3, 1, 1, 1))).astype(np.uint8)
    finished = finish_classes(
        probabilities, classes.shape, MR.model_copy(update={"single_component_classes": (1,)})
    )
    assert finished.ravel().tolist() == [*[1] * 11, 0, 0, 0, *[2] * 11, 0, 2]
