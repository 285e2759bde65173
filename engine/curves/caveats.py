"""What a reader must know before acting on an answer."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.core import Notice, cases_text, counted, listed
from engine.curves.backtest import Backtest
from engine.curves.curve import HORIZON, Curve
from engine.curves.ladder import MIN_SIZES, Ladder
from engine.curves.notes import LEARNER_LIMIT, LONGER_TRAINING, MORE_REPEATS, MORE_SIZES
from engine.curves.sizing import Required
from engine.curves.wording import TRAINING_LIMITED

# True of every answer, so a report states them once.
STANDING_LIMITS = (
    "The forecast holds for this way of training, and for new cases from the same scanners and population.",
    "The target is for the test cases taken together. Single cases and small lesions may be far worse.",
)

# These two are differences in merit.
_FAILED_RUN_GAP = 0.1
_NOISY_DIP = 0.01
# The training gap has closed once it is under this share of the error on the training cases.
_CLOSED_GAP = 0.5
FEW_PATIENTS = 10
_RARE_AGREEMENT = 0.95
_ENOUGH_REPEATS = 3
ENOUGH_SIZES = 5
_ENOUGH_SPAN = 8


def ladder_notes(ladder: Ladder, converged: bool) -> Iterator[Notice]:
    """Caveats about the measured runs."""
    name, usable = ladder.measure.name, ladder.usable
    if not converged:
        yield Notice(
            LONGER_TRAINING,
            f"Training was not shown to converge, so {TRAINING_LIMITED}. "
            "Train for longer before you conclude that more cases would not help.",
        )
    if ladder.is_falling and len(usable) >= MIN_SIZES:
        is_table = ladder.own_test_set and ladder.measure.higher_is_better
        direction = "that higher means better (not a loss or a distance), " if is_table else ""
        yield Notice(
            "falling-curve",
            f"The {name} gets worse as cases are added. Check {direction}that the added cases are labelled "
            "well, and that the larger sizes trained long enough.",
        )
    if ladder.collapsed_sizes and usable:
        yield Notice(
            "collapsed",
            f"The {name} collapsed at {_sizes_text(ladder.collapsed_sizes)}, which the fit leaves out.",
        )
    if ladder.self_trained_sizes and usable:
        yield Notice(
            "self-training",
            f"Runs of up to {cases_text(max(ladder.self_trained_sizes))} also learned from unlabelled scans, "
            "and may score less without them. The smallest gain most, which flattens the curve, so no "
            "plateau is given and more cases may bring more than forecast. A study without them would tell.",
        )
    if failed := _sizes_with_failed_runs(ladder):
        yield Notice(
            "failed-run",
            f"A run at {_sizes_text(failed)} did far worse than its repeats or the size before. It is kept; "
            "look into why.",
        )
    if usable and 0 < ladder.test_patients < FEW_PATIENTS and not ladder.own_test_set:
        effect = "may be too narrow" if ladder.covers_patients else "holds for that patient alone"
        yield Notice(
            "few-test-patients",
            f"The {name} rests on {counted(ladder.test_patients, 'test patient')}, too few to say how others "
            f"would score. Any range {effect}.",
        )
    if usable and (len(usable) < ENOUGH_SIZES or usable[-1].size < _ENOUGH_SPAN * usable[0].size):
        yield Notice(
            MORE_SIZES,
            f"The ladder is short: {_sizes_text([point.size for point in usable])}. Five or more sizes, the "
            f"largest at least {_ENOUGH_SPAN} times the smallest, give a firmer answer.",
        )


def curve_notes(curve: Curve, required: Required, backtest: Backtest | None) -> Iterator[Notice]:
    """Caveats about the fit and its forecast."""
    ladder, measure = curve.ladder, curve.ladder.measure
    if (
        required.verdict == "reachable"
        and ladder.has_stalled
        and not ladder.may_need_unlabelled(curve.largest // 2)
        and (before := ladder.score_at_half) is not None
    ):
        change = measure.text(ladder.usable[-1].score - before, signed=True)
        yield Notice(
            "stalled",
            f"The last doubling brought no real gain ({change}). The forecast takes part of that for chance, "
            "and is too hopeful if the curve has levelled off.",
        )
    if _dips(ladder):
        yield Notice(
            MORE_REPEATS,
            "A larger size did worse than the one before, perhaps by chance. More repeats would tell.",
        )
    if backtest is not None and (last := backtest.comparisons[-1]).covered is False:
        leaning = "hopeful" if measure.sign * last.error > 0 else "gloomy"
        yield Notice(
            "missed-backtest",
            f"From the smaller sizes alone, the forecast for the largest was too {leaning}, and outside its "
            "interval. Trust the range less.",
        )
    if curve.method != "auto":
        yield Notice(
            "paper-fit",
            "This is a paper's fit: its size gives even odds at best, and its interval holds only if the "
            "formula is right. Plan with the calibrated forecast.",
        )
        if curve.score([HORIZON * curve.largest])[0] > 1:
            yield Notice("paper-fit", "This formula rises past a score of 1, which no model can.")
    elif curve.rests_on_means and not ladder.test_patients and required.verdict == "reachable":
        yield Notice(
            "means-only",
            "From means alone the forecast is too hopeful for a curve that is about to level off. A row for "
            "each test case, with each run's training score, lets it see that coming.",
        )
    if ladder.own_test_set or not ladder.test_patients:
        yield Notice(
            "own-test-set", "Ranges hold for these test cases. Other patients would shift the whole curve."
        )


def learner_notes(
    ladder: Ladder, target: float | None, required: Required, rater_agreement: float | None
) -> Iterator[Notice]:
    """Says so where the network cannot fit even its own training cases, which more cases will not mend."""
    measure, largest = ladder.measure, ladder.usable[-1]
    if (own := largest.train_score) is None or ladder.is_falling:
        return
    new = measure.text(largest.score)
    scores = f"it scores {measure.text(own)} on its own training cases and {new} on new ones"
    remedy = "Another start or network, longer training or more consistent masks may help."
    # What it gets wrong even on its own cases is beyond the reach of more cases; only the gap is not.
    own_merit, best_merit = ladder.scale.merit(own), 1.0
    is_good = measure.higher_is_better and own >= _RARE_AGREEMENT
    if rater_agreement:
        best_merit, is_good = ladder.scale.merit(rater_agreement), measure.meets(own, rater_agreement)
    is_mostly_own = own_merit - ladder.usable_merits[-1] < _CLOSED_GAP * (best_merit - own_merit)
    if target is not None and required.size is None and ladder.misses_on_own_cases(target):
        yield Notice(
            LEARNER_LIMIT,
            f"The learner is the limit, not the data: {scores}, both short of the target. {remedy}",
        )
    elif is_mostly_own and not is_good:
        yield Notice(
            LEARNER_LIMIT,
            f"The learner is now more of a limit than the data: {scores}, so more cases can remove only a "
            f"small part of the error. {remedy}",
        )


def target_notes(
    ladder: Ladder, target: float, required: Required, rater_agreement: float | None
) -> Iterator[Notice]:
    """Caveats about a target that raters may not meet themselves."""
    measure = ladder.measure
    if rater_agreement is not None and not measure.meets(rater_agreement, target):
        yield Notice(
            "above-raters",
            f"The target exceeds the agreement between your raters ({measure.text(rater_agreement)}). "
            "A model can seldom match the labels better than they match each other.",
        )
    is_lofty = measure.higher_is_better and target >= max(_RARE_AGREEMENT, ladder.usable[-1].score)
    if rater_agreement is None and is_lofty and required.verdict != "reached":
        yield Notice(
            "high-target",
            "Check that two raters agree as closely as this target. If not, more cases may never reach it.",
        )


def _dips(ladder: Ladder) -> bool:
    """Whether a ladder with few repeats gets clearly worse at some step on its way up."""
    has_few_repeats = min(point.runs for point in ladder.usable) < _ENOUGH_REPEATS
    # A dip where self-training ends is no chance, and repeats would not mend it.
    is_like_for_like = np.diff([point.size in ladder.self_trained_sizes for point in ladder.usable]) == 0
    steps = np.diff(ladder.usable_merits)[is_like_for_like]
    return bool(has_few_repeats and not ladder.is_falling and steps.min(initial=0) < -_NOISY_DIP)


def _sizes_with_failed_runs(ladder: Ladder) -> list[int]:
    """The sizes with a run far worse than the others of that size, or than the size before."""
    merits = ladder.scale.merit(np.asarray(ladder.scores, float))
    # A share of a few cases jumps this far by chance.
    errors = ladder.standard_errors * ladder.scale.merit_per_value(ladder.usable_scores)
    gap = max(_FAILED_RUN_GAP, 2 * float(np.median(errors))) if ladder.usable else 0
    failed = []
    for rank, point in enumerate(ladder.usable):
        runs = merits[ladder.runs_by_size[point.size]]
        previous = ladder.usable_merits[rank - 1] if rank and not ladder.is_falling else 0.0
        if runs.min() < max(np.median(runs), previous) - gap:
            failed.append(point.size)
    return failed


def _sizes_text(sizes: Sequence[int]) -> str:
    return f"{listed(f'{size:,}' for size in sizes)} {'case' if list(sizes) == [1] else 'cases'}"
