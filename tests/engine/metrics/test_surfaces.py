from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from engine.metrics import surfaces
from engine.metrics.surfaces import compare_surfaces
from engine.metrics.table import compare_masks


def box(shape, *spans):
    region = np.zeros(shape, bool)
    region[tuple(slice(*span) for span in spans)] = True
    return region


def blobs(seed, shape=(30, 26, 14)):
    """Two uneven masks with islands, which touch the array's edge."""
    random = np.random.default_rng(seed)
    first, second = (ndimage.gaussian_filter(random.normal(size=shape), 2.5) for _ in range(2))
    return first > first.std(), first + 0.7 * second > first.std()


def test_two_parallel_sheets_lie_their_gap_apart():
    first, second = box((8, 8, 8), (0, 8), (0, 8), (1, 2)), box((8, 8, 8), (0, 8), (0, 8), (3, 4))
    assert compare_surfaces(first, second, (1, 1, 3), tolerance_mm=5.9) == (6, 0)
    assert compare_surfaces(first, second, (1, 1, 3), tolerance_mm=6) == (6, 1)


def test_hd95_takes_the_worse_direction():
    # The long line's 21 voxels lie 0 (eleven times), 1, ..., 10 voxels from the short one; the 20th is 9.
    short, long = box((21, 1, 1), (0, 11)), box((21, 1, 1), (0, 21))
    for pair in ((short, long), (long, short)):
        scores = compare_surfaces(*pair, (0.5, 1, 1), tolerance_mm=1)
        assert scores == pytest.approx((4.5, (11 + 13) / (11 + 21)))


def test_only_the_surface_counts():
    # The hole adds 6 surface voxels to a cube's 98; each is one voxel from the cube's faces.
    # The 95th percentile of the 104 lies at rank 97.85, counted from 0.
    cube = box((5, 5, 5), (0, 5))
    assert compare_surfaces(cube & ~box((5, 5, 5), (2, 3), (2, 3), (2, 3)), cube, (1, 1, 1), 0.5) == (
        pytest.approx((0.85, 196 / 202))
    )


def test_empty_masks_have_no_distance():
    some, none = box((3, 3, 3), (0, 1)), np.zeros((3, 3, 3), bool)
    assert compare_surfaces(some, none, (1, 1, 1)) == compare_surfaces(none, some, (1, 1, 1)) == (None, 0)
    assert compare_surfaces(none, none, (1, 1, 1)) == (None, None)


def test_volumes_and_dice_of_each_label():
    truth = np.zeros((20, 20, 6), np.uint16, order="F")
    predicted = truth.copy()
    truth[:10, :10, :4], predicted[:10, :5, :4], predicted[15:, 15:, 5] = 300, 300, 2
    scores = compare_masks(predicted, truth, (0.5, 1, 5), (300, 2, 7))
    half, invented, absent = (SimpleNamespace(**each.metrics) for each in scores)
    assert half.dice == pytest.approx(2 / 3)
    assert (half.truth_ml, half.predicted_ml, half.volume_error_ml, half.volume_error_percent) == (
        1,
        0.5,
        -0.5,
        -50,
    )
    assert half.hd95_mm == 5
    assert (invented.dice, invented.hd95_mm, invented.volume_error_percent) == (0, None, None)
    assert absent.dice is absent.surface_dice is None


@pytest.mark.parametrize("voxels_per_query", [0, 10**9], ids=["tree", "distance map"])
@pytest.mark.parametrize("spacing_mm", [(1, 1, 1), (0.94, 0.7, 3.0)])
@pytest.mark.filterwarnings("ignore")
def test_agrees_with_monai(spacing_mm, voxels_per_query, monkeypatch):
    import torch
    from monai import metrics

    monkeypatch.setattr(surfaces, "_VOXELS_PER_QUERY", voxels_per_query)
    for seed in range(5):
        masks = blobs(seed)
        (ours,) = compare_masks(*(np.asfortranarray(each, np.uint8) for each in masks), spacing_mm, [1])
        pair = [torch.from_numpy(each[None, None]) for each in masks]
        shared = {"include_background": True, "spacing": spacing_mm}
        theirs = (
            metrics.compute_dice(*pair),
            metrics.compute_hausdorff_distance(*pair, percentile=95, **shared),
            metrics.compute_surface_dice(*pair, [2.0], **shared),
        )
        assert [ours.metrics[key] for key in ("dice", "hd95_mm", "surface_dice")] == pytest.approx(
            [float(each) for each in theirs], abs=1e-5
        )


def test_a_lone_slice_has_an_outline_for_a_surface():
    reference = np.zeros((40, 40, 1), np.uint8)
    reference[5:35, 5:35] = 1
    predicted = reference.copy()
    predicted[:, 25:] = 0
    (scores,) = compare_masks(predicted, reference, (1, 1, 50), [1])
    assert scores.metrics["hd95_mm"] == 10
