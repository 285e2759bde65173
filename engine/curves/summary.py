"""An answer as plain data, for JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from engine.core import texts
from engine.curves.answer import Answer
from engine.curves.backtest import Backtest
from engine.curves.curve import HORIZON, Curve


def answer_summary(result: Answer, sizes: Sequence[int]) -> dict[str, object]:
    """The answer as plain data, with predictions at `sizes`. An unknown or unbounded number is None."""
    curve = result.curve
    return {
        "name": result.ladder.name,
        "parameters": curve.parameters if curve else {},
        "rmse": curve.rmse if curve else None,
        "mse": curve.mse if curve else None,
        "predictions": [
            dict(zip(("size", "score", "low", "high"), row, strict=True))
            for row in predicted_scores(curve, sizes)
        ],
        "required": None if result.target is None else asdict(result.required),
        "sentence": result.sentence,
        "notes": texts(result.notes),
        "collapsed_sizes": list(result.collapsed_sizes),
        "plateau": asdict(result.plateau) if result.plateau else None,
        "next_doubling": asdict(result.doubling) if result.doubling else None,
        "backtest": backtest_summary(result.backtest, observed_intervals=False) if result.backtest else None,
    }


def predicted_scores(
    curve: Curve | None, sizes: Sequence[int]
) -> list[tuple[int, float | None, float | None, float | None]]:
    """For each size: the size, its predicted score, and the interval's low and high ends.

    For a study, the interval includes the choice of test patients.
    """
    if curve is None or not sizes:
        return [(size, None, None, None) for size in sizes]
    band = curve.predict(sizes, for_new_patients=True)
    return [(size, *band.at(index)) for index, size in enumerate(sizes)]


def untested_sizes_text(answer: Answer, sizes: Sequence[int]) -> str | None:
    """A warning to go with `predicted_scores`, if some are for sizes that the answer would not speak of."""
    if (curve := answer.curve) is None or not sizes:
        return None
    if answer.ladder.is_falling and curve.method == "auto":
        return "predictions assume a rising curve, and this one gets worse as cases are added."
    first, last = curve.smallest, HORIZON * curve.largest
    is_covered = all(first <= size <= last for size in sizes)
    return None if is_covered else f"predictions outside {first:,} to {last:,} cases are untested."


def backtest_summary(backtest: Backtest, *, observed_intervals: bool) -> dict[str, object]:
    """The backtest as plain data.

    The observed intervals are optional because they load SciPy, which doubles a command's start-up.
    """
    points = []
    for comparison in backtest.comparisons:
        point = {
            "size": comparison.observed.size,
            "score": comparison.predicted,
            "low": comparison.low,
            "high": comparison.high,
            "observed": comparison.observed.score,
        }
        if observed_intervals:
            point["observed_low"], point["observed_high"] = comparison.observed.interval or (None, None)
        points.append(point)
    return {
        "up_to": backtest.curve.largest,
        "mean_error": backtest.mean_error,
        "rmse": backtest.rmse,
        "points": points,
    }
