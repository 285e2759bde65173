import numpy as np
import pytest

from engine.metrics.lesions import LesionTally, add_tallies, is_scattered, tally_lesions


def line(*spans, length=1200):
    region = np.zeros((length, 1, 1), bool)
    for start, stop in spans:
        region[start:stop] = True
    return region


@pytest.mark.parametrize(
    ("index", "volumes_ul"),
    list(enumerate([(1, 19), (20, 34), (35, 69), (70, 137), (138, 276), (277, 499), (500, 1100)])),
)
def test_the_bins_are_the_papers(index, volumes_ul):
    for volume_ul in volumes_ul:
        lesion = line((0, volume_ul))
        tallies = tally_lesions(lesion, lesion, voxel_ul=0.99999994)
        assert tallies[index] == add_tallies(tallies) == (1, 1, 1, 1, 0)


def test_found_missed_and_false():
    truth, predicted = line((0, 10), (50, 60), (100, 140)), line((5, 30), (139, 140), (200, 205), (60, 63))
    small, next_up, larger, *_ = tally_lesions(predicted, truth, voxel_ul=1)
    # 60:63 lies beside a lesion but shares no voxel with it.
    assert small == pytest.approx(LesionTally(true=2, found=1, dice_sum=10 / 35, predicted=3, false=2))
    assert (small.dice, small.true_positive_rate, small.false_positive_rate) == pytest.approx(
        (1 / 7, 0.5, 2 / 3)
    )
    assert (next_up.dice, next_up.true_positive_rate, next_up.false_positive_rate) == (None, None, 0)
    assert larger.dice == pytest.approx(2 / 41)


def test_a_split_lesion_is_scored_against_all_its_parts_and_a_merged_pair_against_the_whole():
    whole, parts = line((0, 10)), line((0, 4), (6, 10))
    assert tally_lesions(parts, whole, 1)[0] == pytest.approx((1, 1, 16 / 18, 2, 0))
    assert tally_lesions(whole, parts, 1)[0] == pytest.approx((2, 2, 2 * 8 / 14, 1, 0))


def test_voxels_that_touch_at_a_corner_are_one_lesion():
    truth = np.zeros((3, 3, 3), bool)
    truth[0, 0, 0] = truth[1, 1, 1] = True
    assert tally_lesions(np.zeros_like(truth), truth, voxel_ul=12)[1] == (1, 0, 0, 0, 0)
    assert add_tallies(tally_lesions(truth, np.zeros_like(truth), 12)) == (0, 0, 0, 1, 1)


def test_scattered_means_many_pieces_far_apart():
    assert is_scattered(line((0, 5), (300, 308), (900, 904)))
    assert not is_scattered(line((0, 20), (300, 301), (900, 920)))  # a pair, and a stray voxel
    assert not is_scattered(line((0, 50), (60, 110), (120, 170)))
