"""The codes of an answer's notes, and their order of weight."""

from collections.abc import Iterable

from engine.core import Notice

# Extending a study acts on these three.
LONGER_TRAINING = "longer-training"
MORE_REPEATS = "more-repeats"
MORE_SIZES = "more-sizes"
EXTEND_CODES = {LONGER_TRAINING, MORE_REPEATS, MORE_SIZES}

LEARNER_LIMIT = "learner-limit"

_ANY_OTHER = ""
# First what may void the answer, then what changes the plan, then what widens the range, then plain facts.
_HEAVIEST_FIRST = (
    "leak",
    "falling-curve",
    "failed-run",
    "unscored",
    LONGER_TRAINING,
    LEARNER_LIMIT,
    "above-raters",
    "site-gap",
    "few-test-patients",
    "self-training",
    "missed-backtest",
    _ANY_OTHER,
    "assisted-masks",
    MORE_SIZES,
    MORE_REPEATS,
    "stalled",
    "collapsed",
    "paper-fit",
    "high-target",
    "picked-cases",
    "healthy-cases",
    "raters",
    "means-only",
    "own-test-set",
)


def by_weight(notes: Iterable[Notice]) -> tuple[Notice, ...]:
    """The notes without duplicates, the one that matters most first."""
    ranks = {code: rank for rank, code in enumerate(_HEAVIEST_FIRST)}
    return tuple(sorted(dict.fromkeys(notes), key=lambda note: ranks.get(note.code, ranks[_ANY_OTHER])))
