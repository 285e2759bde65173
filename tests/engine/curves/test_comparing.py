from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from engine.core.errors import UserError
from engine.curves.comparing import paired_difference
from engine.curves.ladder import Ladder
from engine.curves.measure import ERROR
from tests.engine.curves.simulated import ladder_of_patients

FIRST = ladder_of_patients([0.70, 0.78, 0.83], patient_sd=0.08)
BETTER = FIRST.patient_scores + np.random.default_rng(1).normal(0.02, 0.01, (3, 20))
SECOND = replace(FIRST, scores=BETTER.mean(axis=1), patient_scores=BETTER)


def test_it_is_the_paired_t_interval_in_any_order_of_patients():
    shuffled = replace(SECOND, patient_scores=BETTER[:, ::-1], patients=FIRST.patients[::-1])
    difference = paired_difference(FIRST, shuffled)
    for gap, rows in ((difference.sizes[2], [2]), (difference.overall, [0, 1, 2])):
        test = stats.ttest_rel(BETTER[rows].mean(axis=0), FIRST.patient_scores[rows].mean(axis=0))
        assert (gap.low, gap.high) == approx(tuple(test.confidence_interval()))
    assert difference.sentence("A", "B").startswith("B does better than A")


def test_other_patients_give_a_far_wider_interval():
    difference = paired_difference(FIRST, replace(SECOND, patients=[f"q{n}" for n in range(20)]))
    assert not difference.paired and "not clearly different" in difference.sentence("A", "B")


def test_a_larger_error_is_worse_and_two_measures_are_not_compared():
    first, second = (replace(each, measure=ERROR) for each in (FIRST, SECOND))
    assert "B does worse than A" in paired_difference(first, second).sentence("A", "B")
    with pytest.raises(UserError):
        paired_difference(FIRST, second)


def test_without_a_common_size_the_nearest_two_are_compared_and_named():
    difference = paired_difference(FIRST, Ladder("", [20, 40], [0.85, 0.9]))
    assert (difference.overall.difference, difference.overall.low) == (approx(0.02), None)
    assert "with 20 cases against 16" in difference.sentence("A", "B")
