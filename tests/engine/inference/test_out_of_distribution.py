import numpy as np
import pytest

from engine.core.notices import texts
from engine.imaging.grid import Grid
from engine.imaging.modality import ChannelProfile, measure_intensities
from engine.imaging.volume import Volume
from engine.inference.out_of_distribution import TrainingRange, distribution_shifts

CT_MODEL = TrainingRange(
    spacing_zyx_mm=((1, 1, 1), (2, 1, 1)),
    extent_zyx_mm=((20, 20, 20), (40, 40, 40)),
    channels=(ChannelProfile(modality="CT", is_hounsfield=True, zero_share=(0, 0)),),
)
GRID = Grid.from_spacing((20, 20, 20), (1, 1, 1))
HOUNSFIELD = np.random.default_rng(0).uniform(-1000, 400, (20, 20, 20))


@pytest.mark.parametrize(
    ("voxels", "slice_mm", "modality", "complaint"),
    [
        (HOUNSFIELD, 2, "CT", None),
        ((HOUNSFIELD + 1000) / 1400, 2, None, "not Hounsfield"),
        (HOUNSFIELD[:, :, :8], 5, None, "voxel size is 1 × 1 × 5 mm"),
        (HOUNSFIELD, 2, "MR", "It is MR"),
    ],
)
def test_each_difference_is_named_once(voxels, slice_mm, modality, complaint):
    found = distribution_shifts(
        CT_MODEL, [Volume(voxels, Grid.from_spacing(voxels.shape, (1, 1, slice_mm)))], modality
    )
    assert [complaint in sentence for sentence in texts(found)] == ([True] if complaint else [])


def test_ct_is_no_surprise_to_a_model_that_saw_some():
    profile = ChannelProfile.of(
        [None], [measure_intensities(Volume(each, GRID)) for each in (HOUNSFIELD, abs(HOUNSFIELD))]
    )
    mixed = CT_MODEL.model_copy(update={"channels": (profile,)})
    assert distribution_shifts(mixed, [Volume(HOUNSFIELD, GRID)], None) == []


def test_without_a_pixel_size_no_millimetres_are_invented():
    scan = [Volume(np.resize(HOUNSFIELD, (100, 30, 1)), Grid.of_picture((100, 30, 1)))]
    assert distribution_shifts(CT_MODEL, scan, None, calibrated=False, takes_pictures=True) == []
    assert texts(distribution_shifts(CT_MODEL, scan, None, calibrated=False)) == [
        "Its size is 100 × 30 voxels; the training scans had 20 × 20 voxels to 40 × 40 voxels."
    ]
    assert "no pixel size" in distribution_shifts(CT_MODEL, scan, None)[0].text
