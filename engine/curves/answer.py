"""How many labelled cases are needed, and how sure that is."""

from dataclasses import dataclass, replace

from engine.core import Notice
from engine.curves import caveats, wording
from engine.curves.backtest import Backtest, own_backtest
from engine.curves.curve import Curve, Method
from engine.curves.fitting import fit_curve
from engine.curves.ladder import Ladder
from engine.curves.notes import by_weight
from engine.curves.sizing import (
    Doubling,
    Plateau,
    Required,
    SizeOdds,
    next_doubling,
    plateau_of,
    required_size,
    target_odds,
)

PLATEAU_GAIN = 0.02


@dataclass(frozen=True, slots=True)
class Answer:
    """What one ladder says about the number of cases needed.

    Without a curve (under three usable sizes), only the sentence and the notes say anything.
    """

    ladder: Ladder
    target: float | None
    required: Required
    sentence: str
    notes: tuple[Notice, ...]
    """The caveats that apply, heaviest first."""
    curve: Curve | None = None
    plateau: Plateau | None = None
    """Where gains level off. None if training did not converge, or the curve falls or is self-trained."""
    doubling: Doubling | None = None
    backtest: Backtest | None = None
    odds: SizeOdds | None = None
    """The odds of meeting the target, by size."""

    @property
    def collapsed_sizes(self) -> tuple[int, ...]:
        return self.ladder.collapsed_sizes

    @property
    def plateau_sentence(self) -> str | None:
        return wording.plateau_sentence(self.curve, self.plateau) if self.curve and self.plateau else None

    @property
    def doubling_sentence(self) -> str | None:
        return wording.doubling_sentence(self.doubling, self.ladder.measure) if self.doubling else None

    @property
    def backtest_sentence(self) -> str | None:
        return wording.backtest_sentence(self.backtest) if self.backtest else None


def answer_from(
    ladder: Ladder,
    target: float | None,
    *,
    method: Method = "auto",
    converged: bool = True,
    plateau_gain: float = PLATEAU_GAIN,
    rater_agreement: float | None = None,
) -> Answer:
    """Fits a curve to the ladder, and reads the answer off it.

    `converged` is whether the largest size trained long enough; without a target, no size is named.
    """
    notes = list(caveats.ladder_notes(ladder, converged))
    required, odds = Required("too_early"), None
    curve = fit_curve(ladder, method)
    if curve is None:
        return Answer(ladder, target, required, wording.unfitted_sentence(ladder, target), by_weight(notes))

    is_flattened = bool(ladder.self_trained_sizes)
    is_always_met = target is not None and all(
        ladder.measure.meets(each.score, target) for each in ladder.usable
    )
    if target is not None and (is_always_met or not ladder.is_falling):
        odds = target_odds(curve, target)
        required = required_size(curve, odds)
        may_rise_more = not converged or (is_flattened and not ladder.misses_on_own_cases(target))
        if required.size is None and may_rise_more:
            required = replace(required, verdict="too_early", low=None)
    if ladder.is_falling and required.verdict != "reached":
        required, odds, sentence = Required("too_early"), None, wording.falling_sentence(ladder)
    elif target is None or odds is None:
        sentence = wording.untargeted_sentence(curve)
    elif required.size is None:
        sentence = wording.unsized_sentence(curve, target, required, odds, converged)
    else:
        sentence = wording.sized_sentence(curve, target, required, required.size)

    backtest = own_backtest(ladder, method)
    notes += caveats.curve_notes(curve, required, backtest)
    notes += caveats.learner_notes(ladder, target, required, rater_agreement)
    if target is not None:
        notes += caveats.target_notes(ladder, target, required, rater_agreement)
    shows_plateau = converged and not (ladder.is_falling or is_flattened)
    plateau = plateau_of(curve, plateau_gain) if shows_plateau else None
    doubling = None if ladder.is_falling else next_doubling(curve)
    return Answer(
        ladder, target, required, sentence, by_weight(notes), curve, plateau, doubling, backtest, odds
    )
