"""The `fit` command."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engine.cli.output import note, print_json, print_table
from engine.core import UserError

if TYPE_CHECKING:
    from engine.curves import Answer, Backtest, Ladder


def fit(
    curves: Path,
    /,
    *,
    method: Literal["auto", "power", "log", "asymptotic", "exponential"] = "auto",
    up_to: int | None = None,
    at: str | None = None,
    target: float | None = None,
    plateau_gain: float = 0.02,
    rater_agreement: float | None = None,
    stopped_early: bool = False,
    json: bool = False,
) -> None:
    """Fit learning curves from a table, and say how many cases a target needs.

    Parameters
    ----------
    curves
        A CSV or .xlsx table with the columns series, size and score, or size and one column a structure.
    method
        The calibrated forecast (auto), or one of the papers' fits.
    up_to
        Fit only the sizes up to this one, and compare the forecast with the later ones.
    at
        Sizes to predict, such as 500,1000. By default the later sizes, or 2, 4 and 8 times the largest.
    target
        The score that is good enough, such as 0.85.
    plateau_gain
        The plateau starts where doubling the cases adds less than this.
    rater_agreement
        The score between two of your raters, to be warned of a target above it.
    stopped_early
        Training did not converge: report no plateau, and call no target unlikely.
    json
        Print one JSON object.
    """
    from engine.curves import answer_from, answer_summary, backtest_summary, backtest_up_to, read_curves

    asked = None if at is None else _sizes(at)
    target = _fraction("--target", target)
    rater_agreement = _fraction("--rater-agreement", rater_agreement)
    if not 0 < plateau_gain < 1:
        raise UserError(f"--plateau-gain {plateau_gain:g}: must lie between 0 and 1, such as 0.02.")
    table = read_curves(curves)
    if up_to is not None and all(ladder.points[0].size > up_to for ladder in table.ladders):
        raise UserError(f"has no size up to {up_to}. Give --up-to a larger number of cases.", path=curves)
    for remark in table.remarks:
        note(remark)

    series = []
    for ladder in table.ladders:
        result = answer_from(
            ladder if up_to is None else ladder.up_to(up_to),
            target,
            method=method,
            converged=not stopped_early,
            plateau_gain=plateau_gain,
            rater_agreement=rater_agreement,
        )
        later = None if up_to is None else backtest_up_to(ladder, up_to, method)
        sizes = asked or _default_sizes(ladder, up_to)
        _warn_of_unfitted(result, sizes)
        if json:
            comparison = backtest_summary(later, observed_intervals=True) if later else None
            series.append({**answer_summary(result, sizes), "later_sizes": comparison})
        else:
            _print_answer(result, sizes if asked or not later else (), later)
    if json:
        print_json({"method": method, "target": target, "series": series})


def _sizes(text: str) -> list[int]:
    parts = re.findall(r"[^,;\s]+", text)
    if not parts or not all(re.fullmatch(r"[1-9][0-9]{0,9}", part) for part in parts):
        raise UserError(f"--at {text}: is not a list of sizes. Write whole numbers such as 500,1000.")
    return [int(part) for part in parts]


def _fraction(option: str, score: float | None) -> float | None:
    if score is None or 0 < score <= 1:
        return score
    # Just above 1 is a slip of the hand more often than a percentage.
    if 10 <= score <= 100:
        return score / 100
    raise UserError(f"{option} {score:g}: is not a score. Write a number such as 0.85, or 85 for percent.")


def _default_sizes(ladder: "Ladder", up_to: int | None) -> list[int]:
    later = [point.size for point in ladder.points if up_to is not None and point.size > up_to]
    return later or [times * ladder.points[-1].size for times in (2, 4, 8)]


def _warn_of_unfitted(result: "Answer", sizes: Sequence[int]) -> None:
    from engine.curves import HORIZON

    if curve := result.curve:
        first, last = curve.smallest, HORIZON * curve.largest
        if not all(first <= size <= last for size in sizes):
            note(f"{result.ladder.name}: predictions outside {first:,} to {last:,} cases are untested.")


def _print_answer(result: "Answer", sizes: Sequence[int], later: "Backtest | None") -> None:
    from engine.curves import METHOD_TITLES, predicted_scores

    print(f"{result.ladder.name}: {result.sentence}")
    for sentence in (result.doubling_sentence, result.plateau_sentence, result.backtest_sentence):
        if sentence:
            print(sentence)
    if curve := result.curve:
        parameters = ", ".join(f"{name} = {value:.5g}" for name, value in curve.parameters.items())
        print(f"\n{METHOD_TITLES[curve.method]}: {curve.formula}")
        print(f"{parameters}; RMSE {curve.rmse:.3g}, MSE {curve.mse:.3g}\n")
        header = ["cases", "predicted", f"{curve.level:.0%} interval"]
        if sizes:
            rows = predicted_scores(curve, sizes)
            print_table(header, ([size, f"{score:.3f}", _span(low, high)] for size, score, low, high in rows))
            print()
        if later:
            _print_comparisons(header, later)
    for caveat in result.notes:
        print(f"Note: {caveat}")
    print()


def _print_comparisons(header: list[str], later: "Backtest") -> None:
    rows = (
        [
            point.observed.size,
            f"{point.predicted:.3f}",
            _span(point.low, point.high),
            f"{point.observed.score:.3f}",
            _span(*(point.observed.interval or (None, None))),
        ]
        for point in later.comparisons
    )
    print_table([*header, "observed", "95% interval"], rows)
    print(f"Forecast error on these sizes: mean {later.mean_error:.3f}, RMSE {later.rmse:.3f}\n")


def _span(low: float | None, high: float | None) -> str:
    return "none" if low is None else f"{low:.3f} to {high:.3f}"
