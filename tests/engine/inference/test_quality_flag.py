import numpy as np
import pytest

from engine.imaging.grid import Grid
from engine.inference.agreement import agreements, disagreement
from engine.inference.mean_image import MeanImage, thumbnail
from engine.inference.plausibility import MaskGeometry, UsualMasks

GRID = Grid.from_spacing((40, 40, 40), (1, 1, 1))
NAMES = ["Head", "Tail"]


def geometry(head=(18, 22, 18), tail=(18, 10, 18), side=5, grid=GRID):
    """Two cubes, by their first corners [z, y, x]."""
    classes = np.zeros((40, 40, 40), np.uint8)
    for index, corner in enumerate((head, tail), start=1):
        if corner:
            classes[tuple(slice(start, start + side) for start in corner)] = index
    return MaskGeometry.of(classes, [(1,), (2,)], grid)


USUAL = UsualMasks.of([geometry(head=(18 + n % 2, 22 + n % 3, 18), side=5 + n % 2) for n in range(12)])


def test_agreement_is_the_dice_of_two_sure_predictions():
    first, second = np.zeros((2, 1, 1, 20))
    first[..., :10], second[..., 4:14] = 1, 1
    mean = np.rint(255 * (first + second) / 2).astype(np.uint8)
    found = agreements(np.stack([255 - mean, mean, 0 * mean]), {"Liver": [1], "Absent": [2]})
    assert found == {"Liver": pytest.approx(0.6)}
    assert "Liver (60% overlap)" in disagreement(found)[0].text
    assert disagreement({"Liver": 0.9}) == []


def test_doubt_between_a_regions_parts_is_none_about_the_region():
    halves = np.array([0, 128, 127], np.uint8).reshape(3, 1, 1, 1)
    assert agreements(halves, {"Whole": [1, 2]}) == {"Whole": 1}


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (geometry(head=(20, 25, 19), side=6), {}),
        (
            geometry(side=2),
            {"implausible-volume": "Head measures 0.008 ml; the training masks had 0.125 ml to 0.216"},
        ),
        (geometry(tail=None), {"missing-structure": "no Tail"}),
        (geometry(head=(30, 22, 18)), {"implausible-position": "Head lies above"}),
        (geometry(head=(30, 22, 18), grid=Grid.from_spacing((40, 40, 40), (1, 1, 1.4))), {}),
        (
            geometry(head=(18, 10, 18), tail=(18, 22, 18)),
            {"implausible-position": "Head lies behind", "implausible-arrangement": "Head lies behind Tail"},
        ),
    ],
    ids=["usual", "small", "missing", "moved", "longer scan", "exchanged"],
)
def test_each_implausibility_is_named(mask, expected):
    found = {notice.code: notice.text for notice in USUAL.implausibilities(mask, NAMES)}
    assert found.keys() == expected.keys()
    assert all(words in found[code] for code, words in expected.items())


def test_a_structure_that_some_masks_lack_may_be_absent():
    usual = UsualMasks.of([geometry(tail=(18, 10, 18) if n else None) for n in range(12)])
    assert usual.implausibilities(geometry(tail=None), NAMES) == []


def scan(seed):
    """Two channels: the first is bright at the front, the second in the middle."""
    depth = np.indices((12, 30, 12))[1]
    noise = np.random.default_rng(seed).normal(0, 3, (2, 12, 30, 12))
    return (np.stack([depth, -abs(depth - 14.5)]) + noise).astype(np.float16)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (scan(9), []),
        (scan(9)[..., ::-1], []),
        (scan(9)[:, :, ::-1], ["front to back"]),
        (scan(9)[::-1], ["T1 and T2 look swapped"]),
        (np.random.default_rng(0).normal(size=scan(9).shape), ["unlike the training scans"]),
    ],
)
def test_a_reversal_is_flagged_only_where_the_training_scans_have_a_direction(image, words):
    mean = MeanImage.of([thumbnail(scan(seed)) for seed in range(6)])
    found = mean.differences(thumbnail(image), ["T1", "T2"], sides_known=True)
    assert [each in notice.text for each, notice in zip(words, found, strict=True)] == [True] * len(words)


def test_only_channels_that_differ_confirm_their_order():
    mean = MeanImage.of([thumbnail(scan(seed)) for seed in range(6)])
    assert mean.confirms_channel_order(thumbnail(scan(9)))
    assert not mean.confirms_channel_order(thumbnail(scan(9)[::-1]))
    alike = [thumbnail(np.stack([scan(seed)[0], scan(seed + 10)[0]])) for seed in range(7)]
    assert not MeanImage.of(alike[1:]).confirms_channel_order(alike[0])
