"""The answer in plain sentences."""

import math

from engine.core import cases_text
from engine.curves.backtest import Backtest
from engine.curves.curve import HORIZON, Curve
from engine.curves.ladder import MIN_SIZES, Ladder
from engine.curves.sizing import Doubling, Plateau, Required, SizeOdds

TRAINING_LIMITED = "the curve may be limited by training time rather than by the number of cases"


def unfitted_sentence(ladder: Ladder, target: float | None) -> str:
    """The answer for a ladder with too few usable sizes to fit."""
    usable = ladder.usable
    if not ladder.points:
        return "It is too early to tell: no size has a score yet."
    if not usable:
        return "It is too early to tell: training has learned next to nothing at every size so far."
    need = f"a curve needs {MIN_SIZES} usable sizes and there {'is 1' if len(usable) == 1 else 'are 2'}"
    if target is not None and all(point.score >= target for point in usable):
        return (
            f"With {cases_text(usable[0].size)} the score was already {usable[0].score:.3f}, which meets the "
            f"target of {score_text(target)}, but it is too early to tell how few are enough: {need}."
        )
    return (
        f"It is too early to tell: {cases_text(usable[-1].size)} scored {usable[-1].score:.3f}, but {need}."
    )


def falling_sentence(ladder: Ladder) -> str:
    """The answer for a ladder whose score falls as cases are added."""
    first, last = ladder.usable[0], ladder.usable[-1]
    return (
        f"No number of cases can be given, because the score falls as cases are added ({first.score:.3f} "
        f"with {first.size:,}, {last.score:.3f} with {last.size:,})."
    )


def untargeted_sentence(curve: Curve) -> str:
    """The answer where no target is set."""
    return (
        f"The curve stands at {curve.score([curve.largest])[0]:.3f} with {cases_text(curve.largest)}; "
        "set a target to learn how many cases it needs."
    )


def verdict_sentence(curve: Curve, target: float, required: Required, odds: SizeOdds, converged: bool) -> str:
    """The answer for a target: reached, reachable, out of reach, or too early to tell."""
    goal = f"a score of {score_text(target)}"
    horizon = f"{cases_text(HORIZON * curve.largest)}, {HORIZON} times today's {curve.largest:,}"
    if required.size is not None:
        spread = range_text(curve, required.low, required.high)
        last_score = curve.ladder.usable[-1].score
        shortfall = f", but the largest size scored only {last_score:.3f}" if last_score < target else ""
        if required.verdict == "reached" and required.size == curve.smallest:
            if not shortfall and (first_score := curve.ladder.usable[0].score) < target:
                shortfall = f", by the fitted curve; that size itself scored only {first_score:.3f}"
            enough = f"{cases_text(required.size)}, the smallest usable size"
            doubt = "" if required.high == required.size else spread
            return f"The target is reached: {goal} took no more than {enough}{doubt}{shortfall}."
        if required.verdict == "reached":
            return f"The target is reached: {goal} took about {cases_text(required.size)}{spread}{shortfall}."
        if not converged:
            spread += f", though {TRAINING_LIMITED}"
        elif curve.ladder.has_stalled:
            spread += ", if gains resume: the last doubling brought no real gain"
        if curve.method == "auto":
            odds_text = f"{curve.planning_odds:.0%} odds"
            return f"Plan on {cases_text(required.size)} for {odds_text} of reaching {goal}{spread}."
        return f"The fitted curve reaches {goal} at {cases_text(required.size)}{spread}."
    if not converged:
        return f"It is too early to tell how many cases {goal} needs: {TRAINING_LIMITED}."
    if not curve.has_interval:
        return f"It is too early to tell: the fitted curve stays below {goal}, but it rests on three sizes."
    chance = "under 1%" if odds.at_horizon < 0.01 else f"{math.floor(100 * odds.at_horizon)}%"
    if required.verdict == "out_of_reach":
        return f"Reaching {goal} is unlikely within {horizon}: the odds are {chance}."
    return f"It is too early to tell: the odds of reaching {goal} within {horizon}, are {chance}."


def plateau_sentence(curve: Curve, plateau: Plateau) -> str:
    gain = f"less than {plateau.gain:g}"
    if plateau.size is None:
        return f"No plateau is in sight within {cases_text(HORIZON * curve.largest)}."
    if plateau.size == plateau.high == curve.smallest:
        return f"From the smallest usable size, {cases_text(plateau.size)}, each doubling adds {gain}."
    spread = range_text(curve, plateau.low, plateau.high)
    return f"From about {cases_text(plateau.size)}{spread}, each doubling adds {gain}."


def doubling_sentence(doubling: Doubling) -> str:
    spread = "" if doubling.low is None else f" ({doubling.low:+.3f} to {doubling.high:+.3f})"
    return (
        f"Labelling {doubling.extra_cases:,} more, for {cases_text(doubling.size)}, should change the score "
        f"by {doubling.gain:+.3f}{spread}, to {doubling.score:.3f}."
    )


def backtest_sentence(backtest: Backtest) -> str:
    last = backtest.comparisons[-1]
    spread = "" if last.low is None else f" ({last.low:.3f} to {last.high:.3f})"
    return (
        f"From the sizes up to {backtest.curve.largest:,} alone, the forecast for "
        f"{cases_text(last.observed.size)} was {last.predicted:.3f}{spread}; "
        f"the measured score was {last.observed.score:.3f}."
    )


def score_text(score: float) -> str:
    """A score with two decimals, or with more if it has them."""
    return f"{score:.2f}" if round(score, 2) == round(score, 4) else f"{score:.4g}"


def range_text(curve: Curve, low: int | None, high: int | None) -> str:
    """A range of sizes in brackets, with a leading space, to follow a size in a sentence."""
    if not curve.has_interval:
        return " (three sizes give no range)"
    start = f"{low or curve.smallest:,}" + (" or fewer" if low in (None, curve.largest) else "")
    end = f"more than {HORIZON * curve.largest:,}" if high is None else f"{high:,}"
    return f" ({curve.level:.0%} range: {start} to {end})"
