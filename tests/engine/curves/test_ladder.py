import math

import numpy as np
import pytest
from pytest import approx

from engine.curves.ladder import Ladder


def test_runs_are_grouped_by_size_and_undefined_ones_left_out():
    ladder = Ladder("", [16, 8, 16, 32, 16], [0.7, 0.5, 0.8, math.nan, 0.9])
    small, large = ladder.points
    assert (small.size, small.runs, small.run_sd, small.interval) == (8, 1, None, None)
    assert (large.size, large.score, large.run_sd) == approx((16, 0.8, 0.1))
    # Student's t for two degrees of freedom is 4.303.
    assert large.interval == approx((0.8 - 4.303 * 0.1 / math.sqrt(3), 1), abs=1e-4)


def test_a_stated_sd_gives_the_observed_interval():
    assert Ladder("", [8], [0.5], stated_sds=[0.1]).points[0].interval == approx((0.304, 0.696))


def test_only_leading_sizes_collapse():
    ladder = Ladder("", [2, 4, 8, 16, 32], [0, 0.07, 0.6, 0.01, 0.8])
    assert ladder.collapsed_sizes == (2, 4)
    assert list(ladder.usable_sizes) == [8, 16, 32]


@pytest.mark.parametrize(
    ("scores", "falling"),
    [
        ([0.9, 0.85, 0.8, 0.7], True),
        ([0.85, 0.86, 0.8, 0.75], True),
        ([0.881, 0.880, 0.879, 0.878], False),
        ([0.8, 0.85, 0.88, 0.3], False),
    ],
)
def test_a_fall_is_told_from_jitter_and_from_one_failed_run(scores, falling):
    assert Ladder("", [4, 8, 16, 32], scores).is_falling == falling


def test_patients_are_resampled_whole_by_their_weight():
    random = np.random.default_rng(0)
    scores, weights = random.normal(0.7, 0.1, 300), random.integers(1, 6, 300)
    mean = np.average(scores, weights=weights)
    each = np.tile(np.append(scores, math.nan), (3, 1))
    ladder = Ladder("", [4, 8, 16], [mean] * 3, each, np.append(weights, 9))
    # The variance of a ratio estimate.
    expected = np.sum((weights * (scores - mean)) ** 2) / weights.sum() ** 2
    assert ladder.test_patients == 300
    assert ladder.test_set_variance(np.array([4.0, 11, 99])) == approx([expected] * 3, rel=0.12)
