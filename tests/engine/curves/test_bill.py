from dataclasses import replace

from pytest import approx
from scipy.stats import ttest_1samp

from engine.curves.answer import answer_from
from engine.curves.bill import Bill, Stock, bill_of, outlook_sentence
from tests.engine.curves.simulated import ladder_of_patients

LADDER = ladder_of_patients([0.70, 0.78, 0.83, 0.86, 0.88], patient_sd=0.05, churn_sd=0.02)
STOCK = Stock(labelled=84, pool=64, minutes_per_case=30)


def test_the_bill_adds_the_test_cases_that_a_power_calculation_asks_for():
    answer = answer_from(LADDER, 0.885)
    bill, size = bill_of([answer], STOCK), answer.required.size
    margin, sd = answer.curve.score([size])[0] - 0.885, LADDER.patient_scores[-1].std(ddof=1)
    assert bill.more_training == size - 64
    assert 20 + bill.more_testing == approx((2.486 * sd / margin) ** 2 + 1.645**2 / 2, abs=1.1)
    assert bill.hours == (bill.more_training + bill.more_testing) / 2


def test_under_cross_validation_each_new_case_is_both_trained_and_tested_on():
    answer = answer_from(replace(LADDER, folds=5), 0.87)
    bill, alone = (bill_of([each], STOCK) for each in (answer, replace(answer, ladder=LADDER)))
    assert 0 < bill.more_testing < alone.more_testing - alone.more_training
    more = bill.more_training + bill.more_testing
    margin, sd = answer.curve.score([64 + more])[0] - 0.87, LADDER.patient_scores[-1].std(ddof=1)
    assert 20 + more == approx((2.486 * sd / margin) ** 2 + 1.645**2 / 2, abs=2)


def test_a_target_that_is_shown_costs_nothing_and_one_without_a_size_has_no_bill():
    easy, far = answer_from(LADDER, 0.8), answer_from(LADDER, 0.99)
    bill = bill_of([easy], STOCK)
    assert (bill.more_training, bill.more_testing, bill.hours) == (
        0,
        0,
        0,
    ) and "no more than" in bill.sentence
    assert bill_of([easy, far], STOCK) == Bill(84)


def test_hours_buy_whole_cases_and_no_forecast_goes_past_the_horizon():
    assert (STOCK.size_after(40.4), Stock(84, 64).size_after(40)) == (144, None)
    assert "no forecast for 2,000 cases" in outlook_sentence(answer_from(LADDER, 0.9), 2000)


def test_four_patients_must_pass_students_test_to_show_a_target():
    few = ladder_of_patients([0.80, 0.85, 0.87, 0.88], patients=4, patient_sd=0.04, churn_sd=0.001)
    answer = answer_from(few, 0.84)
    assert ttest_1samp(few.patient_scores[-1], 0.84, alternative="greater").pvalue > 0.05
    assert bill_of([answer], Stock(36, 32)).more_testing > 0
