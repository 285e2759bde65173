import numpy as np
import pytest
from pytest import approx
from scipy.optimize import curve_fit

from engine.curves.answer import answer_from
from engine.curves.backtest import backtest_first
from engine.curves.fitting import fit_curve
from tests.engine.curves.published import LESION, MS, PROSTATE, first


@pytest.mark.parametrize(
    ("method", "parameters", "mse", "forecast"),
    [
        ("log", {"a": 0.093785, "b": 0.359384}, 2.55404e-3, [0.94222, 1.00723]),
        ("asymptotic", {"a": 0.127583, "b": 0.144970}, 5.70142e-4, [0.86809, 0.87404]),
        ("exponential", {"a": 0.651339, "b": 0.064070, "c": -0.162084}, 8.29853e-4, [0.83792, 0.83792]),
    ],
)
def test_prostate_fits(method, parameters, mse, forecast):
    curve = fit_curve(PROSTATE, method)
    assert curve.parameters == approx(parameters, abs=1e-4)
    assert curve.mse == approx(mse, abs=1e-6)
    assert curve.score([500, 1000]) == approx(forecast, abs=1e-4)


def test_the_printed_prostate_forecasts_come_from_rounded_parameters():
    a, b = (round(value, 3) for value in fit_curve(PROSTATE, "asymptotic").parameters.values())
    assert (a, b) == (0.128, 0.145)
    assert [a / (b + 1 / size) for size in (500, 1000)] == approx([0.87075, 0.87671], abs=1e-4)
    residuals = a / (b + 1 / PROSTATE.usable_sizes) - PROSTATE.usable_scores
    assert np.mean(residuals**2) == approx(5.75795e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("ladder", "a", "b1", "b2", "rmse", "size", "score", "error"),
    [
        (MS["GM"], 0.01594, 0.20656, -0.23978, 0.005005, 800, 0.94247, 0.00298),
        (MS["WM"], 0, 0.21988, -0.18133, 0.008412, 800, 0.93457, 0.00529),
        (MS["CSF"], 0.02303, 0.15413, -0.35427, 0.002916, 800, 0.96254, 0.00169),
        (LESION, 0.13178, 4.62068, -0.89392, 0.018473, 800, 0.85648, 0.00714),
        (first(LESION, 5), 0, 9.18894, -0.91739, 0.00628, 800, 0.9800, None),
        (first(LESION, 7), 0.08201, 10, -1.02208, 0.00953, 800, 0.9072, 0.1450),
        (first(LESION, 9), 0.12219, 10, -1.08046, 0.01380, 800, 0.8705, 0.0720),
        (PROSTATE, 0.11230, 2.04698, -0.74335, 0.017935, 500, 0.86752, 0.00876),
    ],
)
def test_weighted_power_law(ladder, a, b1, b2, rmse, size, score, error):
    curve = fit_curve(ladder, "power")
    assert curve.parameters == {
        "a": approx(a, abs=1e-3),
        "b1": approx(b1, rel=0.005),
        "b2": approx(b2, abs=1e-3),
    }
    assert curve.rmse == approx(rmse, abs=2e-5)
    middle, low, high = curve.predict([size]).at(0)
    assert middle == approx(score, abs=5e-4)
    if error is None:
        assert (low, high) == (None, None)
    else:
        assert [middle - low, high - middle] == approx([1.96 * error] * 2, rel=0.02)


@pytest.mark.parametrize(
    ("name", "a", "b1", "b2", "rmse", "gap"),
    [
        ("GM", 0, 0.19, -0.18, 0.00418, 0.01),
        ("WM", 0, 0.2, -0.16, 0.0078, 0.01),
        ("CSF", 0, 0.13, -0.20, 0.00181, 0.01),
        ("lesion", 0.1, 4.53, -0.83, 0.0181, 0.03),
    ],
)
def test_power_law_is_close_to_the_printed_curves(name, a, b1, b2, rmse, gap):
    curve, sizes = fit_curve(MS[name], "power"), MS[name].usable_sizes
    assert curve.score(sizes) == approx(1 - a - b1 * sizes**b2, abs=gap)
    assert curve.rmse == approx(rmse, abs=0.0012)


@pytest.mark.parametrize(("count", "rmse"), [(5, 0.089), (7, 0.045), (9, 0.023)])
def test_forecast_error_from_the_first_sizes(count, rmse):
    backtest = backtest_first(LESION, count, "power")
    assert len(backtest.comparisons) == 16 - count
    assert backtest.rmse == approx(rmse, abs=6e-4)


def test_sizes_read_off_the_papers_curves():
    prostate = answer_from(PROSTATE, 0.85, method="asymptotic")
    assert (prostate.required.verdict, prostate.required.size, prostate.plateau.size) == ("reached", 196, 142)
    assert answer_from(LESION, 0.75, method="power").required.size == 61
    # 0.127583 / (0.144970 + 1/x) = 0.87 at x = 596.2, and its ceiling is 0.8801.
    assert answer_from(PROSTATE, 0.87, method="asymptotic").required.size == approx(597, abs=1)
    assert answer_from(PROSTATE, 0.92, method="asymptotic").required.verdict == "out_of_reach"


@pytest.mark.parametrize(
    ("method", "formula", "start"),
    [
        ("log", lambda x, a, b: a * np.log(x) + b, [0.1, 0.3]),
        ("asymptotic", lambda x, a, b: a / (b + 1 / x), [0.1, 0.1]),
        ("exponential", lambda x, a, b, c: 1 - a * np.exp(-b * x) + c, [1, 0.05, 0]),
    ],
)
def test_intervals_agree_with_scipy(method, formula, start):
    values, covariance = curve_fit(formula, PROSTATE.usable_sizes, PROSTATE.usable_scores, start)
    steps = 1e-7 * np.eye(len(values))
    gradient = np.array([formula(30, *(values + step)) - formula(30, *values) for step in steps]) / 1e-7
    expected = np.sqrt(gradient @ covariance @ gradient)
    assert fit_curve(PROSTATE, method).standard_error([30]) == approx([expected], rel=0.01)
