import numpy as np
import pytest
from scipy import ndimage

from engine.demo.running import COHORTS


def case(name, number=1):
    return COHORTS[name].make_case(np.random.default_rng(number))


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_brain_has_lesions_in_all_seven_bins_with_real_contrast(number):
    volumes, mask = case("brain", number)
    assert [each.grid.spacing_ijk_mm for each in volumes] == [(0.94, 0.94, 3)] * 4
    assert np.unique(mask).tolist() == [0, 1, 2, 3, 4]
    components, _ = ndimage.label(mask == 4, np.ones((3, 3, 3)))
    volumes_ul = np.bincount(components.ravel())[1:] * 0.94 * 0.94 * 3
    assert np.histogram(volumes_ul, [0, 20, 35, 70, 138, 277, 500, np.inf])[0].all()
    # In real patients, lesions of 20 to 69 µl are 1.35 to 1.40 times white matter, with an SD of 0.1.
    flair = volumes[0].voxels
    white = flair[ndimage.binary_erosion(mask == 3)]
    small = np.isin(components, 1 + np.flatnonzero((volumes_ul >= 20) & (volumes_ul < 70)))
    assert 1.25 < flair[small].mean() / white.mean() < 1.5
    assert 0.075 < white.std() / white.mean() < 0.125
    assert not flair[mask == 0].any()


def test_a_raw_brain_has_a_scalp_and_channels_that_moved():
    volumes, mask = case("raw-brain")
    heads = [ndimage.binary_fill_holes(ndimage.median_filter(v.voxels, 3) > v.voxels.mean()) for v in volumes]
    assert (heads[0] & (mask == 0)).sum() > 0.3 * (mask > 0).sum()
    flair, _, _, t1 = (np.array(ndimage.center_of_mass(head)) * (0.94, 0.94, 3) for head in heads)
    assert np.linalg.norm(flair - t1) > 0.5


def test_a_prostate_has_the_papers_geometry_and_a_likely_volume():
    for number in (1, 2):
        (volume,), mask = case("prostate", number)
        assert volume.voxels.shape == mask.shape == (256, 256, 26)
        assert volume.grid.spacing_ijk_mm == (200 / 256, 200 / 256, 3)
        assert 12 < volume.grid.volume_ml(mask.sum()) < 160
