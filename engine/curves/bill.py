"""What a target costs in labelled cases and hours, and what a given effort buys."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from engine.core import cases_text, counted, duration_text
from engine.curves.answer import Answer
from engine.curves.curve import HORIZON
from engine.curves.ladder import Ladder
from engine.curves.summary import predicted_scores
from engine.curves.wording import interval_text, odds_text, sized_text

# Normal deviates: a one-sided test at 5%, and 80% power.
_SIGNIFICANCE = 1.645
_POWER = 0.842


@dataclass(frozen=True, slots=True)
class Stock:
    """The cases that are labelled already, and the time that one more takes."""

    labelled: int
    pool: int
    """Those that a model may train on: under cross-validation, all of them."""
    minutes_per_case: float | None = None
    minutes_are_measured: bool = False

    def hours(self, cases: int | None) -> float | None:
        """The time that labelling so many cases takes."""
        return None if cases is None or self.minutes_per_case is None else cases * self.minutes_per_case / 60

    def size_after(self, hours: float) -> int | None:
        """The training cases that there are after labelling for so long; None if the pace is unknown."""
        if self.minutes_per_case is None:
            return None
        return self.pool + math.floor(60 * hours / self.minutes_per_case + 1e-9)


@dataclass(frozen=True, slots=True)
class Bill:
    """The cases still to label, and the hours that they take. None is unknown or unbounded."""

    labelled: int
    more_training: int | None = None
    more_testing: int | None = None
    """To show, and not only to reach, the target: a one-sided test at 5% with 80% power."""
    hours: float | None = None
    hours_low: float | None = None
    hours_high: float | None = None
    sentence: str | None = None


def table_stock(ladder: Ladder, minutes_per_case: float | None = None) -> Stock:
    """A table's labelled cases, which are taken to be its largest size and its test cases."""
    pool = ladder.points[-1].size if ladder.points else 0
    return Stock(pool + ladder.test_cases, pool, minutes_per_case)


def bill_of(answers: Sequence[Answer], stock: Stock) -> Bill:
    """The bill for meeting the targets of all these answers. Those that nothing could score are left out."""
    targeted = [each for each in answers if each.target is not None and each.ladder.points]
    sizes = [each.required.size for each in targeted if each.required.size is not None]
    if not targeted or len(sizes) < len(targeted):
        return Bill(stock.labelled)
    size = max(stock.pool, *sizes)
    more_training = size - stock.pool
    more_testing = _more_testing(targeted, size, more_training)

    def cases_for(training_size: int) -> int:
        return max(0, training_size - stock.pool) + (more_testing or 0)

    highs = [each.required.high for each in targeted if each.required.high is not None]
    hours = stock.hours(cases_for(size))
    low = stock.hours(cases_for(max(each.required.low or 0 for each in targeted)))
    high = stock.hours(cases_for(max(highs))) if len(highs) == len(targeted) else None
    # A table does not say whether its test cases are also trained on, as folds are.
    is_table = targeted[0].ladder.own_test_set
    have = "the cases behind the table" if is_table else f"the {counted(stock.labelled, 'labelled case')}"
    sentence = _cases_sentence(have, more_training, more_testing) + _hours_sentence(stock, hours, low, high)
    return Bill(stock.labelled, more_training, more_testing, hours, low, high, sentence)


def bill_summary(bill: Bill) -> dict[str, object]:
    """The bill's numbers, for JSON."""
    return {name: value for name, value in asdict(bill).items() if name != "sentence"}


def _more_testing(answers: Sequence[Answer], size: int, more_training: int) -> int | None:
    """The cases to label beyond `size` training cases, to show every target; None if that is unknown."""

    def lacking(training_size: int) -> float:
        return max(_cases_to_show(each, training_size) - each.ladder.test_cases for each in answers)

    if math.isinf(most := lacking(size)):
        return None
    if answers[0].ladder.folds == 1:
        return max(0, int(most))
    # Under cross-validation a new case is both trained and tested on, so it also widens the margin.
    return bisect_left(range(int(most)), True, key=lambda more: lacking(size + more) <= more_training + more)


def _cases_to_show(answer: Answer, size: int) -> float:
    """The test cases with which a model trained on `size` cases would be shown to meet the target.

    Infinite without each case's score, or if the forecast clears the target too narrowly to count them.
    """
    from scipy.special import stdtrit

    curve, ladder, patients = answer.curve, answer.ladder, answer.ladder.by_patient
    if curve is None or answer.target is None or patients is None or patients.counts[-1] < 2:
        return math.inf
    tested, error = ladder.test_cases, float(ladder.standard_errors[-1])
    sign = ladder.measure.sign
    margin = sign * (float(curve.score([min(size, HORIZON * curve.largest)])[0]) - answer.target)
    # Student's test, which few patients need.
    critical = float(stdtrit(patients.counts[-1] - 1, 0.95))
    if sign * (ladder.usable[-1].score - answer.target) >= critical * error:
        return tested
    if margin <= 0 or (times := ((_SIGNIFICANCE + _POWER) * error / margin) ** 2) > HORIZON:
        return math.inf
    # Student's test takes z^2 / 2 more patients than the normal one (Guenther 1981).
    return math.ceil((times + _SIGNIFICANCE**2 / 2 / patients.counts[-1]) * tested)


def outlook_sentence(answer: Answer, size: int) -> str:
    """What training on `size` cases would give."""
    curve, measure = answer.curve, answer.ladder.measure
    if curve is None or answer.ladder.is_falling:
        cause = "the curve gets worse as cases are added" if curve else "no curve is fitted"
        return f"There is no forecast for {cases_text(size)}: {cause}."
    if not curve.smallest <= size <= HORIZON * curve.largest:
        return (
            f"There is no forecast for {cases_text(size)}: this curve covers {curve.smallest:,} to "
            f"{HORIZON * curve.largest:,}."
        )
    _, score, low, high = predicted_scores(curve, [size])[0]
    cases = sized_text(answer.ladder, size)
    sentence = f"With {cases} to train on, the {measure.name} should be {measure.text(score or 0)}"
    sentence += interval_text(measure, low, high, title=f"{curve.level:.0%} range: ")
    if answer.odds and curve.method == "auto":
        sentence += f", with {odds_text(answer.odds.at(size))} odds of meeting the target"
    return f"{sentence}."


def hours_outlook_sentence(answer: Answer, stock: Stock, hours: float) -> str:
    """What so many more hours of labelling would give."""
    size = stock.size_after(hours)
    unknown = "There is no forecast without the minutes that a case takes."
    outlook = unknown if size is None else outlook_sentence(answer, size)
    return f"After {hours:g} more {'hour' if hours == 1 else 'hours'}: {outlook}"


def _cases_sentence(have: str, training: int, testing: int | None) -> str:
    if not training and testing is None:
        return f"You need no more than {have} to reach the target. Showing it may take more test cases."
    if not training and not testing:
        return f"You need no more than {have} to reach the target and to show it."
    if not training:
        return f"To show that the target is met, label {testing:,} more for testing, beyond {have}."
    sentence = f"Beyond {have}, label {training:,} more for training"
    if testing is None:
        return f"{sentence}. Test cases to show the target come on top."
    if not testing:
        return f"{sentence}. No more test cases are needed to show the target."
    return f"{sentence}, and {testing:,} more for testing to show that the target is met."


def _hours_sentence(stock: Stock, hours: float | None, low: float | None, high: float | None) -> str:
    if not hours or low is None:
        return ""
    least = duration_text(3600 * low) if low else "none"
    if high is None:
        spread = f" (at least {least}, with no upper bound)" if 0 < low < hours else " (with no upper bound)"
    else:
        start = "up" if low == hours else least
        spread = "" if low == high else f" ({start} to {duration_text(3600 * high)})"
    source = "as measured in the editor" if stock.minutes_are_measured else "your figure"
    pace = f"{stock.minutes_per_case:.3g} minutes a case ({source})"
    return f" At {pace}, that is about {duration_text(3600 * hours)}{spread}."
