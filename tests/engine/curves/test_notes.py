from dataclasses import replace

import numpy as np
import pytest

from engine.curves.answer import answer_from
from engine.curves.ladder import Ladder
from engine.curves.measure import Measure
from engine.curves.sizing import Required
from engine.curves.structures import hardest, headline, headline_notes
from tests.engine.curves.simulated import ladder_of_patients

RISING = [0.70, 0.78, 0.83, 0.86, 0.88]
LEVEL = [0.85, 0.868, 0.875, 0.877, 0.878]


def codes(answer):
    return [note.code for note in answer.notes]


def test_a_sound_study_has_no_caveat():
    ladder = ladder_of_patients(RISING, churn_sd=0.03, train_scores=[0.99, 0.98, 0.97, 0.96, 0.96])
    assert codes(answer_from(ladder, 0.85)) == []


@pytest.mark.parametrize("target", [None, 0.8, 0.95])
def test_a_network_that_cannot_fit_its_own_cases_is_the_limit(target):
    assert "learner-limit" in codes(answer_from(ladder_of_patients(LEVEL, train_scores=[0.885] * 5), target))
    assert "learner-limit" not in codes(
        answer_from(ladder_of_patients(LEVEL, train_scores=[0.98] * 5), target)
    )


def test_the_same_means_promise_more_while_the_training_gap_is_open():
    closed, wide = (ladder_of_patients(RISING, train_scores=[own] * 5) for own in (0.885, 0.99))
    low, high = (answer_from(each, None).curve.score([512])[0] for each in (closed, wide))
    assert 0.88 < low < high - 0.003


def test_notes_that_extend_acts_on_come_in_order_of_weight():
    answer = answer_from(ladder_of_patients([0.7, 0.8, 0.78, 0.84], churn_sd=0.1), 0.75, converged=False)
    assert codes(answer) == ["longer-training", "more-sizes", "more-repeats"]


def test_a_narrow_success_is_not_called_reached():
    answer = answer_from(ladder_of_patients(RISING, patient_sd=0.06, churn_sd=0.03), 0.877)
    assert answer.required.verdict == "reachable" and answer.required.low < 64 < answer.required.size
    assert "64 met it here, but too narrowly" in answer.sentence


def test_few_perfect_cases_do_not_prove_a_high_share():
    def answer(patients):
        each = np.ones((4, patients))
        return answer_from(Ladder("", [4, 8, 16, 32], [1] * 4, each, measure=Measure("share")), 0.95)

    assert answer(6).required.verdict != "reached" and answer(200).required.verdict == "reached"


def test_an_errors_answer_does_not_depend_on_its_unit():
    errors = np.array([19, 12, 8.5, 6.6, 5.5])
    in_mm, in_cm = (
        answer_from(Ladder("", [4, 8, 16, 32, 64], errors / per, measure=Measure("HD95", "", False)), 5 / per)
        for per in (1, 10)
    )
    assert in_mm.required == in_cm.required and 64 < in_mm.required.size < 200
    assert in_mm.doubling.gain < 0 and "an HD95 of at most 5 " in in_mm.sentence


def test_the_headline_is_the_structure_furthest_from_its_own_target():
    liver = ladder_of_patients(np.add(RISING, 0.05))
    tumour = replace(ladder_of_patients(np.subtract(RISING, 0.2)), name="Tumour")
    absent = Ladder("Cyst", [4, 8, 16], [np.nan] * 3)
    answers = [answer_from(each, target) for each, target in ((liver, 0.92), (tumour, 0.6), (absent, 0.6))]
    assert hardest(answers) == 0 and headline(answers[:2]).startswith("For Liver, the hardest structure, the")
    assert "does not cover Cyst" in headline_notes(answers)[0].text
    assert hardest([answer_from(each, 0.8) for each in (liver, tumour)]) == 1


def lifted(**fields):
    """A curve that gains 0.03 a doubling up to 0.80, whose smaller sizes self-training lifts to its end."""
    means = np.array([0.68, 0.71, 0.74, 0.77, 0.80]) + np.array([0.1, 0.085, 0.06, 0.045, 0])
    return ladder_of_patients(means, train_scores=[0.99, 0.97, 0.95, 0.94, 0.93], **fields)


def test_a_curve_that_self_training_flattened_shows_no_plateau_and_no_limit():
    target = 0.89  # which three more doublings reach
    misled, told = (answer_from(lifted(self_trained_sizes=each), target) for each in ((), (4, 8, 16, 32)))
    assert misled.required.verdict == "out_of_reach" and misled.plateau.size <= 64
    assert (told.required, told.plateau) == (Required("too_early"), None)
    assert "self-training has flattened" in told.sentence
    assert "more-repeats" in codes(misled) and "more-repeats" not in codes(told)
    assert codes(told)[0] == "self-training"


def test_a_target_that_even_the_training_cases_miss_stays_unlikely_under_self_training():
    assert answer_from(lifted(self_trained_sizes=(4, 8, 16, 32)), 0.94).required.verdict == "out_of_reach"


def test_a_size_that_rests_on_unlabelled_scans_says_so():
    ladder = ladder_of_patients(RISING, self_trained_sizes=(4, 8, 16))
    few, many = (answer_from(ladder, target) for target in (0.8, 0.865))
    assert few.required.size < 32 < many.required.size
    assert "plus unlabelled scans" in few.sentence and "unlabelled" not in many.sentence


def test_raters_who_differ_by_millimetres_are_compared_on_the_errors_own_scale():
    def answer(own):
        hd95 = Measure("HD95", "mm", higher_is_better=False)
        ladder = Ladder("", [4, 8, 16, 32, 64], [19, 12, 8.5, 6.6, 5.5], train_scores=[own] * 5, measure=hd95)
        return answer_from(ladder, None, rater_agreement=2)

    assert "learner-limit" in codes(answer(5.3)) and "learner-limit" not in codes(answer(2.5))


def test_two_cases_of_twelve_do_not_make_a_failed_run():
    passes = (np.arange(12) < np.array([5, 8, 6, 9, 10])[:, None]).astype(float)
    assert "failed-run" not in codes(answer_from(Ladder("", [4, 8, 16, 32, 64], passes.mean(1), passes), 0.9))
