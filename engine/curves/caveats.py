"""What a reader must know before acting on an answer."""

from collections.abc import Iterable, Iterator

import numpy as np

from engine.core import cases_text
from engine.curves.backtest import Backtest
from engine.curves.curve import HORIZON, Curve
from engine.curves.ladder import Ladder
from engine.curves.sizing import Required, SizeOdds
from engine.curves.wording import TRAINING_LIMITED, score_text

# True of every answer, so a report states them once.
STANDING_LIMITS = (
    "Sizes count training cases. Test and validation cases must be labelled as well.",
    "The forecast holds for this training recipe, and for new cases from the same scanners and population.",
    "The target is a mean. It says nothing about the worst cases or the smallest lesions.",
)

_FAILED_RUN_GAP = 0.1
_FEW_PATIENTS = 10
_RARE_AGREEMENT = 0.95


def ladder_notes(ladder: Ladder, converged: bool) -> Iterator[str]:
    """Caveats about the measured runs."""
    if not converged:
        yield (
            f"Training was not shown to converge, so {TRAINING_LIMITED}. "
            "Train for longer before you conclude that more cases would not help."
        )
    if ladder.is_falling:
        yield (
            "The score falls as cases are added. Check that higher means better (not a loss or a distance), "
            "that the added cases are labelled well, and that the larger sizes trained long enough."
        )
    if ladder.collapsed_sizes:
        yield f"Training collapsed at {_sizes_text(ladder.collapsed_sizes)}, which the fit leaves out."
    if failed := _sizes_with_failed_runs(ladder):
        yield f"A run at {_sizes_text(failed)} scored far below the others. It is kept; look into why."
    if 0 < ladder.test_patients < _FEW_PATIENTS:
        yield (
            f"Only {ladder.test_patients} of the test patients could be scored, too few to measure the test "
            "set's own error well. The true range may be wider."
        )


def curve_notes(curve: Curve, backtest: Backtest | None) -> Iterator[str]:
    """Caveats about the fit and its forecast."""
    ladder = curve.ladder
    if ladder.has_stalled and not ladder.is_falling:
        yield (
            f"The last doubling changed the score by only {ladder.last_doubling_gain:+.3f}. "
            "Any forecast rise assumes that gains resume, and is too hopeful if they do not."
        )
    if len(ladder.usable) < 5 or curve.largest < 8 * curve.smallest:
        yield (
            f"The ladder is short ({len(ladder.usable)} sizes, {curve.smallest:,} to {curve.largest:,}). "
            "Five or more sizes that span at least 8 times give a firmer answer."
        )
    if backtest is not None and backtest.comparisons[-1].covered is False:
        yield "The smaller sizes did not predict the largest within their interval. Trust the range less."
    if curve.method != "auto":
        yield (
            "This is a paper's fit: its interval covers the fitted curve only if the formula is right, "
            "and a low fitting error does not make a good forecast. Plan with the calibrated forecast."
        )
        if curve.score([HORIZON * curve.largest])[0] > 1:
            yield "This formula rises past a score of 1, which no model can."
    if not ladder.test_patients:
        yield "The range holds for this test set. Other test patients would shift the whole curve."


def target_notes(
    curve: Curve, target: float, required: Required, odds: SizeOdds, rater_agreement: float | None
) -> Iterator[str]:
    """Caveats about the target: a thin margin, or a score above the agreement between raters."""
    if required.verdict == "reached" and curve.method == "auto" and odds.today < curve.planning_odds:
        safer = odds.size_for(curve.planning_odds)
        advice = f" For {curve.planning_odds:.0%} odds, plan on {cases_text(safer)}." if safer else ""
        yield f"The margin is thin: the odds that today's cases truly suffice are {odds.today:.0%}.{advice}"
    if rater_agreement is not None and target > rater_agreement:
        yield (
            f"The target exceeds the agreement between your raters ({score_text(rater_agreement)}). "
            "A model cannot be shown to match the labels better than they match each other."
        )
    elif rater_agreement is None and target >= _RARE_AGREEMENT and required.verdict != "reached":
        yield "Check that two raters agree as closely as this target. If not, more cases may never reach it."


def _sizes_with_failed_runs(ladder: Ladder) -> list[int]:
    """The sizes with a run far below the others of that size, or below the size before."""
    sizes, scores = np.asarray(ladder.sizes), np.asarray(ladder.scores, float)
    failed = []
    for rank, point in enumerate(ladder.usable):
        runs = scores[sizes == point.size]
        previous = ladder.usable[rank - 1].score if rank and not ladder.is_falling else 0.0
        if np.nanmin(runs) < max(np.nanmedian(runs), previous) - _FAILED_RUN_GAP:
            failed.append(point.size)
    return failed


def _sizes_text(sizes: Iterable[int]) -> str:
    *others, last = sizes
    return f"{', '.join(map(str, others))} and {cases_text(last)}" if others else cases_text(last)
