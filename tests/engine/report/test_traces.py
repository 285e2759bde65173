import math

from hypothesis import given, settings
from hypothesis import strategies as st

from engine.curves.answer import answer_from
from engine.curves.curve import METHOD_TITLES
from engine.curves.ladder import Ladder
from engine.report.traces import score_limits, size_limits, size_ticks, trace_of

SIZES = [4, 8, 16, 32, 64]
RISING = [0.7, 0.77, 0.82, 0.85, 0.87]


def trace(scores, target, method="auto"):
    return trace_of(
        answer_from(Ladder("x", SIZES[: len(scores)], scores), target, method=method), "x", "blue"
    )


def test_the_extrapolation_starts_where_the_measurements_end():
    drawn = trace(RISING, 0.8)
    assert (drawn.fitted.sizes[0], drawn.fitted.sizes[-1], drawn.forecast.sizes[0]) == (4, 64, 64)
    assert drawn.fitted.score[-1] == drawn.forecast.score[0]


def test_a_range_without_an_upper_end_runs_open_to_the_horizon():
    drawn = trace(RISING, 0.9)
    assert drawn.answer.required.size and drawn.answer.required.high is None
    assert drawn.required_span.open_high and drawn.required_span.high == size_limits([drawn])[1] == 16 * 64


def test_a_falling_curve_is_not_extrapolated():
    assert trace(RISING[::-1], 0.9).forecast is None


def test_ticks_keep_the_largest_size_and_never_crowd():
    assert size_ticks([4, 16, 64, 200, 208], (3, 1100), 14) == [4, 16, 64, 208, 500, 1000]


@settings(max_examples=20)
@given(
    st.lists(st.floats(0, 1) | st.just(math.nan), max_size=5),
    st.none() | st.floats(0.01, 0.999),
    st.sampled_from(list(METHOD_TITLES)),
)
def test_the_axes_hold_every_fitted_run_and_the_answer(scores, target, method):
    drawn = trace(scores, target, method)
    left, right = size_limits([drawn])
    bottom, top = score_limits([drawn], target, right)
    assert 0 < left < right and bottom < top
    assert all(left < size < right and bottom < score < top for size, score in drawn.runs)
    assert left <= (drawn.answer.required.size or left) <= right
