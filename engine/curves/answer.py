"""How many labelled cases are needed, and how sure that is."""

from dataclasses import dataclass, replace

from engine.curves import caveats, wording
from engine.curves.backtest import Backtest, own_backtest
from engine.curves.curve import Curve, Method
from engine.curves.fitting import fit_curve
from engine.curves.ladder import Ladder
from engine.curves.sizing import (
    Doubling,
    Plateau,
    Required,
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
    notes: tuple[str, ...]
    curve: Curve | None = None
    plateau: Plateau | None = None
    """Where gains level off. None where it is withheld: training did not converge, or the curve falls."""
    doubling: Doubling | None = None
    backtest: Backtest | None = None

    @property
    def collapsed_sizes(self) -> tuple[int, ...]:
        return self.ladder.collapsed_sizes

    @property
    def plateau_sentence(self) -> str | None:
        return wording.plateau_sentence(self.curve, self.plateau) if self.curve and self.plateau else None

    @property
    def doubling_sentence(self) -> str | None:
        return wording.doubling_sentence(self.doubling) if self.doubling else None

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
    required = Required("too_early")
    curve = fit_curve(ladder, method)
    if curve is None:
        return Answer(ladder, target, required, wording.unfitted_sentence(ladder, target), tuple(notes))

    if ladder.is_falling and (target is None or ladder.usable_scores.min() < target):
        sentence = wording.falling_sentence(ladder)
    elif target is None:
        sentence = wording.untargeted_sentence(curve)
    else:
        odds = target_odds(curve, target)
        required = required_size(curve, target, odds)
        if not converged and required.size is None:
            required = replace(required, verdict="too_early", low=None)
        sentence = wording.verdict_sentence(curve, target, required, odds, converged)
        notes += caveats.target_notes(curve, target, required, odds, rater_agreement)

    backtest = own_backtest(ladder, method)
    notes += caveats.curve_notes(curve, backtest)
    plateau = plateau_of(curve, plateau_gain) if converged and not ladder.is_falling else None
    doubling = None if ladder.is_falling else next_doubling(curve)
    return Answer(ladder, target, required, sentence, tuple(notes), curve, plateau, doubling, backtest)
