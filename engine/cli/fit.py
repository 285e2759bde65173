"""The `fit` command."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engine.cli.output import note, print_json, print_table
from engine.core import UserError, some_of

if TYPE_CHECKING:
    from engine.curves import Answer, Backtest, Ladder, Measure


def fit(
    curves: Path,
    /,
    *,
    method: Literal["auto", "power", "log", "asymptotic", "exponential"] = "auto",
    up_to: int | None = None,
    at: str | None = None,
    target: str | None = None,
    lower_is_better: bool = False,
    share_above: float | None = None,
    minutes_per_case: float | None = None,
    hours: float | None = None,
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
        With repeat, case, patient and train_score as well, the forecast is better.
    method
        The calibrated forecast (auto), or one of the papers' fits.
    up_to
        Fit only the sizes up to this one, and compare the forecast with the later ones.
    at
        Sizes to predict, such as 500,1000. By default the later sizes, or 2, 4 and 8 times the largest.
    target
        The score that is good enough, such as 0.85, or one for each series: Liver=0.95,Tumour=0.7.
    lower_is_better
        The table holds an error, such as HD95 or volume error, and the target is its upper limit.
    share_above
        Forecast the share of cases that score above this, such as 0.8. Needs a row for each case.
    minutes_per_case
        The time that labelling one case takes, to be told the whole bill.
    hours
        Also predict what so many more hours of labelling give. Needs --minutes-per-case.
    plateau_gain
        The plateau starts where doubling the cases adds less than this.
    rater_agreement
        The score between two of your raters, to be warned of a target above it.
    stopped_early
        Training did not converge: report no plateau, and call no target unlikely.
    json
        Print one JSON object.
    """
    from engine.curves import (
        answer_from,
        answer_summary,
        backtest_summary,
        backtest_up_to,
        bill_of,
        bill_summary,
        headline,
        hours_outlook_sentence,
        read_curves,
        table_stock,
        untested_sizes_text,
    )

    asked = None if at is None else _sizes(at)
    common_target, own_targets = _targets(target, lower_is_better)
    rater_agreement = _value("--rater-agreement", rater_agreement, lower_is_better)
    share_above = _value("--share-above", share_above, False)
    _check_options(method, lower_is_better, share_above, minutes_per_case, hours, plateau_gain)
    table = read_curves(curves, lower_is_better, share_above)
    if up_to is not None and all(ladder.points[0].size > up_to for ladder in table.ladders):
        raise UserError(f"has no size up to {up_to}. Give --up-to a larger number of cases.", path=curves)
    if unknown := own_targets.keys() - {ladder.name.casefold() for ladder in table.ladders}:
        names = some_of([ladder.name for ladder in table.ladders], 10)
        raise UserError(f"has no series {min(unknown)!r} for --target. Choose from: {names}.", path=curves)
    for remark in table.remarks:
        note(remark)

    answers = [
        answer_from(
            ladder if up_to is None else ladder.up_to(up_to),
            own_targets.get(ladder.name.casefold(), common_target),
            method=method,
            converged=not stopped_early,
            plateau_gain=plateau_gain,
            rater_agreement=rater_agreement,
        )
        for ladder in table.ladders
    ]
    if len(own_targets) > 1 and not json:
        print(f"{headline(answers)}\n")
    series = []
    for ladder, result in zip(table.ladders, answers, strict=True):
        later = None if up_to is None else backtest_up_to(ladder, up_to, method)
        stock = table_stock(result.ladder, minutes_per_case)
        bought = [size] if hours and (size := stock.size_after(hours)) else []
        sizes = [*(asked or ()), *bought] or _default_sizes(ladder, up_to)
        bill = bill_of([result], stock) if minutes_per_case else None
        if untested := untested_sizes_text(result, sizes):
            note(f"{ladder.name}: {untested}")
        if json:
            comparison = backtest_summary(later, observed_intervals=True) if later else None
            costs = {"bill": bill_summary(bill)} if bill else {}
            series.append({**answer_summary(result, sizes), "later_sizes": comparison, **costs})
        else:
            costs_in_words = [bill.sentence if bill else None]
            costs_in_words += [hours_outlook_sentence(result, stock, hours)] if hours else []
            _print_answer(result, costs_in_words, sizes if asked or not later else (), later)
    if json:
        print_json({"method": method, "target": common_target, "series": series})


def _check_options(
    method: str,
    lower_is_better: bool,
    share_above: float | None,
    minutes_per_case: float | None,
    hours: float | None,
    plateau_gain: float,
) -> None:
    if not 0 < plateau_gain < 1:
        raise UserError(f"--plateau-gain {plateau_gain:g}: must lie between 0 and 1, such as 0.02.")
    for option, amount in (("--minutes-per-case", minutes_per_case), ("--hours", hours)):
        if amount is not None and not 0.01 <= amount <= 1e6:
            raise UserError(f"{option} {amount:g}: must lie between 0.01 and a million, such as 30.")
    if hours and not minutes_per_case:
        raise UserError("--hours needs --minutes-per-case, to turn hours into cases.")
    if lower_is_better and (method != "auto" or share_above):
        option = "--share-above" if share_above else f"--method {method}"
        raise UserError(f"{option} is for scores from 0 to 1. Leave it out with --lower-is-better.")


def _targets(text: str | None, lower_is_better: bool) -> tuple[float | None, dict[str, float]]:
    """The target of all series, and those of single ones by their names in lower case."""
    if text is None:
        return None, {}
    own: dict[str, float] = {}
    try:
        common: float | None = float(text)
    except ValueError:
        from engine.studies import typed_targets

        common, own = typed_targets(text, "hd95" if lower_is_better else "dice")
    checked = {
        name.casefold(): _value("--target", value, lower_is_better) or 0 for name, value in own.items()
    }
    return _value("--target", common, lower_is_better), checked


def _sizes(text: str) -> list[int]:
    parts = re.findall(r"[^,;\s]+", text)
    if not parts or not all(re.fullmatch(r"[1-9][0-9]{0,9}", part) for part in parts):
        raise UserError(f"--at {text}: is not a list of sizes. Write whole numbers such as 500,1000.")
    return [int(part) for part in parts]


def _value(option: str, score: float | None, is_error: bool) -> float | None:
    if score is None or 0 < score <= 1 or (is_error and 0 < score < math.inf):
        return score
    if is_error:
        raise UserError(f"{option} {score:g}: is not an error. Write a number above 0, such as 5.")
    # Just above 1 is a slip of the hand more often than a percentage.
    if 10 <= score <= 100:
        return score / 100
    raise UserError(f"{option} {score:g}: is not a score. Write a number such as 0.85, or 85 for percent.")


def _default_sizes(ladder: "Ladder", up_to: int | None) -> list[int]:
    later = [point.size for point in ladder.points if up_to is not None and point.size > up_to]
    return later or [times * ladder.points[-1].size for times in (2, 4, 8)]


def _print_answer(
    result: "Answer", costs: Sequence[str | None], sizes: Sequence[int], later: "Backtest | None"
) -> None:
    from engine.curves import METHOD_TITLES, predicted_scores

    print(f"{result.ladder.name}: {result.sentence}")
    for sentence in (*costs, result.doubling_sentence, result.plateau_sentence, result.backtest_sentence):
        if sentence:
            print(sentence)
    if curve := result.curve:
        measure = result.ladder.measure
        parameters = ", ".join(f"{name} = {value:.5g}" for name, value in curve.parameters.items())
        print(f"\n{METHOD_TITLES[curve.method]}: {curve.formula}")
        print(f"{parameters}; RMSE {curve.rmse:.3g}, MSE {curve.mse:.3g}\n")
        header = ["cases", "predicted", f"{curve.level:.0%} interval"]
        if sizes:
            rows = predicted_scores(curve, sizes)
            print_table(
                header,
                (
                    [size, measure.number(score or 0), _span(measure, low, high)]
                    for size, score, low, high in rows
                ),
            )
            print()
        if later:
            _print_comparisons(header, later)
    for caveat in result.notes:
        print(f"Note: {caveat}")
    print()


def _print_comparisons(header: list[str], later: "Backtest") -> None:
    measure = later.curve.ladder.measure
    rows = (
        [
            point.observed.size,
            measure.number(point.predicted),
            _span(measure, point.low, point.high),
            measure.number(point.observed.score),
            _span(measure, *(point.observed.interval or (None, None))),
        ]
        for point in later.comparisons
    )
    print_table([*header, "observed", "95% interval"], rows)
    print(f"Forecast error on these sizes: mean {later.mean_error:.3f}, RMSE {later.rmse:.3f}\n")


def _span(measure: "Measure", low: float | None, high: float | None) -> str:
    return "none" if low is None or high is None else f"{measure.number(low)} to {measure.number(high)}"
