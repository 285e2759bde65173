"""The answer in plain sentences."""

import math

from engine.core import cases_text
from engine.curves.backtest import Backtest
from engine.curves.curve import HORIZON, Curve
from engine.curves.ladder import MIN_SIZES, Ladder
from engine.curves.measure import Measure, error_share
from engine.curves.sizing import Doubling, Plateau, Required, SizeOdds

TRAINING_LIMITED = "the curve may be limited by training time rather than by the number of cases"


def unfitted_sentence(ladder: Ladder, target: float | None) -> str:
    """The answer for a ladder with too few usable sizes to fit."""
    usable, measure = ladder.usable, ladder.measure
    if not ladder.points and (ladder.own_test_set or not len(ladder.sizes)):
        return "It is too early to tell: no size has a score yet."
    if not ladder.points:
        return (
            "Nothing can be said: no run has a score, because runs failed or no test case has the structure."
        )
    if not usable:
        return f"It is too early to tell: the {measure.name} is next to nothing at every size so far."
    need = f"a curve needs {MIN_SIZES} usable sizes and there {'is 1' if len(usable) == 1 else 'are 2'}"
    if target is not None and all(measure.meets(point.score, target) for point in usable):
        return (
            f"With {cases_text(usable[0].size)} the {measure.name} was already "
            f"{measure.text(usable[0].score)}, which meets the target of {measure.target_text(target)}, but "
            f"it is too early to tell how few are enough: {need}."
        )
    last = usable[-1]
    return f"It is too early to tell: {cases_text(last.size)} scored {measure.text(last.score)}, but {need}."


def falling_sentence(ladder: Ladder) -> str:
    """The answer for a ladder that gets worse as cases are added."""
    measure, merits = ladder.measure, ladder.usable_merits
    # The ends alone may hide the fall, so the worst size is named, with the best one before it.
    worst = 1 + int((merits[1:] - [merits[:rank].max() for rank in range(1, len(merits))]).argmin())
    first, last = ladder.usable[int(merits[:worst].argmax())], ladder.usable[worst]
    return (
        f"No number of cases can be given, because the {measure.name} "
        f"{'falls' if measure.higher_is_better else 'grows'} as cases are added ({measure.text(first.score)} "
        f"with {first.size:,}, {measure.text(last.score)} with {last.size:,})."
    )


def untargeted_sentence(curve: Curve) -> str:
    """The answer where no target is set."""
    measure = curve.ladder.measure
    return (
        f"The curve stands at {measure.text(curve.score([curve.largest])[0])} with "
        f"{cases_text(curve.largest)}; set a target to learn how many cases it needs."
    )


def sized_sentence(curve: Curve, target: float, required: Required, size: int) -> str:
    """The answer for a target that `size` training cases reach."""
    measure, last = curve.ladder.measure, curve.ladder.usable[-1]
    goal, spread = measure.goal(target), range_text(curve, required.low, required.high)
    chance = f"{curve.planning_odds:.0%} odds"
    cases = sized_text(curve.ladder, size)
    if required.verdict == "reachable":
        if curve.method != "auto":
            return f"The fitted curve reaches {goal} at {cases}{spread}."
        is_met = measure.meets(last.score, target)
        doubt = f"; {last.size:,} met it here, but too narrowly to count on" if is_met else ""
        return f"Plan on {cases} for {chance} of reaching {goal}{spread}{doubt}."
    doubt = ""
    if not measure.meets(last.score, target):
        doubt = f", but the largest size scored only {measure.text(last.score)}"
    if size == curve.smallest:
        if not doubt and not measure.meets(first := curve.ladder.usable[0].score, target):
            doubt = f", by the fitted curve; that size itself scored only {measure.text(first)}"
        if required.high == size:
            spread = ""
        elif curve.method == "auto":
            spread = f", with {chance}{spread}"
        enough = f"{cases}, the smallest usable size"
        return f"The target is reached: {goal} takes no more than {enough}{spread}{doubt}."
    if curve.method != "auto":
        return f"The target is reached: the fitted curve meets {goal} at {cases}{spread}{doubt}."
    return f"The target is reached: {cases} give {chance} of {goal}{spread}{doubt}."


def unsized_sentence(curve: Curve, target: float, required: Required, odds: SizeOdds, converged: bool) -> str:
    """The answer for a target that no size within the horizon is likely enough to reach."""
    goal, horizon = curve.ladder.measure.goal(target), cases_text(HORIZON * curve.largest)
    if odds.today >= 0.5:
        return (
            f"It is too close to call: {cases_text(curve.largest)} give {odds_text(odds.today)} odds of "
            f"{goal}, and no number up to {HORIZON * curve.largest:,} gives {curve.planning_odds:.0%}."
        )
    if not converged:
        return f"It is too early to tell how many cases {goal} needs: {TRAINING_LIMITED}."
    if not curve.has_interval:
        return f"It is too early to tell: the fitted curve stays below {goal}, but it rests on three sizes."
    reach = f"{horizon}, {HORIZON} times the largest size"
    chance = odds_text(odds.at_horizon)
    if required.verdict == "out_of_reach":
        return f"Reaching {goal} is unlikely within {reach}: the odds are {chance}."
    doubt = ", on a curve that self-training has flattened" if curve.ladder.self_trained_sizes else ""
    return f"It is too early to tell: the odds of {goal} are only {chance} with {reach}{doubt}."


def plateau_sentence(curve: Curve, plateau: Plateau) -> str:
    measure = curve.ladder.measure
    gain = f"adds less than {plateau.gain:g}"
    if not measure.higher_is_better:
        gain = f"cuts the {measure.name} by less than {100 * error_share(plateau.gain):.3g}%"
    if plateau.size is None:
        return f"No plateau is in sight within {cases_text(HORIZON * curve.largest)}."
    if plateau.size == plateau.high == curve.smallest:
        return f"From the smallest usable size, {cases_text(plateau.size)}, each doubling {gain}."
    spread = range_text(curve, plateau.low, plateau.high)
    return f"From about {cases_text(plateau.size)}{spread}, each doubling {gain}."


def doubling_sentence(doubling: Doubling, measure: Measure) -> str:
    spread = interval_text(measure, doubling.low, doubling.high, signed=True)
    return (
        f"Training on {doubling.extra_cases:,} more, {cases_text(doubling.size)} in all, should change the "
        f"{measure.name} by {measure.text(doubling.gain, signed=True)}{spread}, to "
        f"{measure.text(doubling.score)}."
    )


def backtest_sentence(backtest: Backtest) -> str:
    last, measure = backtest.comparisons[-1], backtest.curve.ladder.measure
    return (
        f"From the sizes up to {backtest.curve.largest:,} alone, the forecast for "
        f"{cases_text(last.observed.size)} was "
        f"{measure.text(last.predicted)}{interval_text(measure, last.low, last.high)}; the measured "
        f"{measure.name} was {measure.text(last.observed.score)}."
    )


def sized_text(ladder: Ladder, size: int) -> str:
    """A training size, with the unlabelled scans that the curve assumes there."""
    return cases_text(size) + (" plus unlabelled scans" if ladder.may_need_unlabelled(size) else "")


def interval_text(
    measure: Measure, low: float | None, high: float | None, signed: bool = False, title: str = ""
) -> str:
    """An interval of scores in brackets, with a leading space; nothing if there is none."""
    if low is None or high is None:
        return ""
    return f" ({title}{measure.number(low, signed)} to {measure.number(high, signed)})"


def range_text(curve: Curve, low: int | None, high: int | None) -> str:
    """A range of sizes in brackets, with a leading space, to follow a size in a sentence."""
    if not curve.has_interval:
        return " (three sizes give no range)"
    start = f"{curve.smallest:,} or fewer" if low is None and curve.smallest > 1 else f"{low or 1:,}"
    if high is not None and high == (low or curve.smallest):
        return f" ({curve.level:.0%} range: {start})"
    end = f"more than {HORIZON * curve.largest:,}" if high is None else f"{high:,}"
    return f" ({curve.level:.0%} range: {start} to {end})"


def odds_text(odds: float) -> str:
    """Odds in percent, rounded down, and never a certainty."""
    return "under 1%" if odds < 0.01 else "over 99%" if odds > 0.99 else f"{math.floor(100 * odds)}%"
