import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from engine.core.notices import texts
from engine.curves.answer import answer_from
from engine.curves.bill import bill_of, table_stock
from engine.curves.curve import METHOD_TITLES
from engine.curves.ladder import Ladder
from engine.curves.measure import SCORE, Measure
from engine.curves.sizing import Required
from engine.curves.summary import answer_summary
from tests.engine.curves.published import LESION, PROSTATE, first
from tests.engine.curves.simulated import TrueCurve, ladder_of_patients

HD95 = Measure("HD95", "mm", higher_is_better=False)
FLAT = Ladder("flat", [4, 8, 16, 32, 64], [0.840, 0.842, 0.843, 0.843, 0.844])


def said(result):
    return " ".join([result.sentence, *texts(result.notes)])


def test_a_reached_target_also_needs_80_percent_odds_not_one_lucky_size():
    result = answer_from(PROSTATE, 0.85)
    required = result.required
    assert required.verdict == "reached"
    assert 200 < required.size < 300 and required.low < required.size < required.high
    too_few, enough = result.curve.odds(0.85, [required.size - 1, required.size])
    assert too_few < 0.8 <= enough
    assert f"{required.size} cases give 80% odds" in result.sentence


def test_a_target_met_from_the_start_needs_at_most_the_smallest_size():
    result = answer_from(FLAT, 0.7)
    assert result.required == Required("reached", 4, None, 4)
    assert "no more than 4 cases" in result.sentence


def test_collapsed_sizes_are_shown_and_bound_the_range():
    result = answer_from(LESION, 0.4)
    assert (result.collapsed_sizes, result.required) == ((10, 25), Required("reached", 30, 26, 30))
    assert "collapsed at 10 and 25 cases" in said(result)


def test_a_reachable_target_is_planned_at_80_percent_odds():
    result = answer_from(first(PROSTATE, 6), 0.85)
    required = result.required
    assert required.verdict == "reachable" and 80 <= required.low < 200 < required.size < required.high
    assert result.curve.odds(0.85, [required.size]) == approx([0.8], abs=0.005)


def test_a_far_target_is_unlikely_and_an_open_one_too_early():
    far, undecided = answer_from(PROSTATE, 0.97), answer_from(first(PROSTATE, 5), 0.86)
    assert far.required == Required("out_of_reach")
    assert "unlikely within 5,120 cases" in far.sentence and "raters" in said(far)
    assert (undecided.required.verdict, undecided.required.size) == ("too_early", None)


@pytest.mark.parametrize("method", METHOD_TITLES)
def test_too_little_training_withholds_the_plateau_and_unlikely(method):
    trained, cut_short = (answer_from(FLAT, 0.95, method=method, converged=flag) for flag in (True, False))
    assert (trained.required.verdict, trained.plateau.size) == ("out_of_reach", 4)
    assert (cut_short.required, cut_short.plateau) == (Required("too_early"), None)
    assert "limited by training time" in cut_short.sentence
    assert "unlikely" not in said(cut_short) and "plateau" not in said(cut_short)


def test_a_stalled_curve_says_that_the_forecast_may_be_too_hopeful():
    result = answer_from(Ladder("", [4, 8, 16, 32, 64], [0.6, 0.72, 0.79, 0.84, 0.843]), 0.865)
    assert result.required.verdict == "reachable"
    assert "no real gain (+0.003)" in said(result)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_under_three_sizes_is_too_early(count):
    result = answer_from(Ladder("", [8, 16][:count], [0.88, 0.9][:count]), 0.85)
    assert (result.required, result.curve, result.plateau) == (Required("too_early"), None, None)
    assert ("meets the target" in result.sentence) == (count > 0)


@pytest.mark.parametrize("method", METHOD_TITLES)
def test_a_falling_curve_names_no_size(method):
    result = answer_from(Ladder("", [4, 8, 16, 32], [0.9, 0.85, 0.8, 0.72]), 0.8, method=method)
    assert (result.required, result.plateau, result.doubling) == (Required("too_early"), None, None)
    assert "falls" in result.sentence


def test_a_failed_seed_is_reported_and_kept():
    result = answer_from(Ladder("", [4, 8, 8, 8, 16], [0.6, 0.75, 0.75, 0.0, 0.8]), 0.85)
    assert result.ladder.points[1].score == approx(0.5)
    assert "A run at 8 cases" in said(result)


def test_a_failed_largest_size_is_not_hidden_by_a_reached_target():
    result = answer_from(Ladder("", [4, 8, 16, 32, 64], [0.7, 0.78, 0.83, 0.86, 0.4]), 0.85)
    assert "the largest size scored only 0.400" in result.sentence


def test_a_steep_start_is_not_taken_for_a_failed_run_that_would_have_met_the_target():
    ladder = ladder_of_patients([0.40, 0.80, 0.84, 0.86, 0.88], churn_sd=0.1)
    # Between 4 and 8 cases, the measured scores cross 0.55 at 5.2.
    assert 6 <= answer_from(ladder, 0.55).required.size <= 8


def test_a_target_above_the_raters_agreement_is_flagged():
    assert "exceeds the agreement" in said(answer_from(PROSTATE, 0.88, rater_agreement=0.86))
    assert "agreement" not in said(answer_from(PROSTATE, 0.85, rater_agreement=0.86))


def test_plateau_doubling_and_backtest_follow_a_known_curve():
    truth = TrueCurve()
    result = answer_from(truth.ladder(np.random.default_rng(0), run_sd=0.002), 0.85, plateau_gain=0.03)
    assert result.plateau.low <= truth.plateau(0.03) <= result.plateau.high
    assert (result.doubling.size, result.doubling.extra_cases) == (256, 128)
    assert result.doubling.low < truth(256) - truth(128) < result.doubling.high
    assert [point.observed.size for point in result.backtest.comparisons] == [64, 128]
    assert result.backtest.curve.largest == 32 and result.backtest.mean_error < 0.015


@pytest.mark.parametrize("patients", [0, 20])
def test_the_range_holds_the_true_size_nine_times_in_ten(patients):
    random, held, enough = np.random.default_rng(1), [], []
    for _ in range(40):
        truth, true_size = TrueCurve.drawn(random), random.integers(6, 40)
        required = answer_from(truth.ladder(random, patients=patients), truth(true_size)).required
        held.append((required.low or 0) <= true_size <= (required.high or math.inf))
        enough.append((required.size or math.inf) >= true_size)
    assert np.mean(held) >= 0.85
    assert np.mean(enough) >= 0.75


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHOD_TITLES)
@given(
    runs=st.lists(st.tuples(st.integers(1, 10**6), st.floats(0, 1)), min_size=3, max_size=8),
    target=st.floats(0.01, 1),
)
def test_any_ladder_gives_a_finite_ordered_repeatable_answer(method, runs, target):
    result, again = (
        answer_from(Ladder("", *zip(*runs, strict=True)), target, method=method) for _ in range(2)
    )
    sizes = [1, 10**7]
    assert json.dumps(answer_summary(result, sizes), allow_nan=False) == json.dumps(
        answer_summary(again, sizes)
    )
    required = result.required
    assert (required.size is not None) == (required.verdict in ("reached", "reachable"))
    known = [size for size in (required.low, required.size, required.high) if size is not None]
    assert known == sorted(known)


@st.composite
def ladders(draw):
    """Ladders of any measure and shape, with or without patients, repeats and training scores."""
    random, repeats = np.random.default_rng(draw(st.integers(0, 99))), draw(st.integers(1, 2))
    means = draw(st.lists(st.floats(0, 1), min_size=3, max_size=6).map(draw(st.sampled_from([list, sorted]))))
    sizes, scores = np.repeat(3 * 2 ** np.arange(len(means)), repeats), np.repeat(means, repeats)
    patients, spread = draw(st.sampled_from([0, 1, 2, 12])), draw(st.sampled_from([0, 0.02, 0.3]))
    each = (scores[:, None] + random.normal(0, spread, (len(scores), max(patients, 1)))).clip(0, 1)
    own = draw(st.sampled_from([None, scores, np.ones_like(scores)]))
    measure = draw(st.sampled_from([SCORE, HD95]))
    if measure is HD95:
        each, own = 20 * (1 - each), None
    return Ladder("", sizes, each.mean(axis=1), each if patients else None, train_scores=own, measure=measure)


def targets_for(ladder, demands):
    return [demand if ladder.measure.higher_is_better else 20 * (1 - demand) for demand in demands]


@pytest.mark.filterwarnings("error")
@given(ladder=ladders(), demand=st.floats(0.02, 0.9), step=st.sampled_from([0.001, 0.01, 0.09]))
def test_a_harder_target_never_needs_fewer_cases(ladder, demand, step):
    easier, harder = (
        answer_from(ladder, each).required for each in targets_for(ladder, [demand, demand + step])
    )
    assert (easier.size or math.inf) <= (harder.size or math.inf)


@pytest.mark.filterwarnings("error")
@given(ladder=ladders(), demand=st.floats(0.02, 0.98))
def test_every_interval_holds_its_estimate(ladder, demand):
    answer = answer_from(ladder, *targets_for(ladder, [demand]))
    summary = answer_summary(answer, [1, 5, 100, 5000])
    bill = bill_of([answer], table_stock(ladder, 30))
    intervals = [(bill.hours_low, bill.hours, bill.hours_high)]
    for key, parts in {
        "size": [summary["required"], summary["plateau"]],
        "gain": [summary["next_doubling"]],
        "score": summary["predictions"] + (summary["backtest"] or {"points": []})["points"],
    }.items():
        intervals += [(part["low"], part[key], part["high"]) for part in parts if part]
    for interval in intervals:
        known = [each for each in interval if each is not None]
        assert known == sorted(known)
    json.dumps(summary, allow_nan=False)
