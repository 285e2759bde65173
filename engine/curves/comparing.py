"""The difference between two ladders, paired by test patient."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from engine.core import UserError, cases_text, counted
from engine.curves.ladder import Ladder
from engine.curves.measure import Floats, Measure
from engine.curves.patients import PatientScores

_FEWEST_SHARED = 3


@dataclass(frozen=True, slots=True)
class Gap:
    """The second ladder's score minus the first's, with its 95% interval if patients were scored."""

    size: int
    difference: float
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True)
class Difference:
    """How two ladders differ at each size that they share, and on average over those.

    Ladders that share no size are compared at their two nearest, of which `other_size` is the second's.
    """

    sizes: tuple[Gap, ...]
    overall: Gap
    paired: bool
    patients: int
    """How many the two share, if they are paired."""
    includes_seeds: bool
    measure: Measure
    other_size: int | None = None

    def sentence(self, first: str, second: str) -> str:
        gap, measure = self.overall, self.measure
        where = f"with {cases_text(gap.size)}"
        if self.other_size:
            where = f"with {self.other_size:,} cases against {gap.size:,}"
        elif len(self.sizes) > 1:
            where = f"on average over {len(self.sizes)} sizes"
        change = f"{measure.name} {measure.text(gap.difference, signed=True)} {where}"
        if gap.low is None or gap.high is None:
            return (
                f"{second} against {first}: {change}. An interval needs the scores of several test patients."
            )
        verdict = "is not clearly different from"
        if gap.low > 0 or gap.high < 0:
            verdict = "does better than" if measure.sign * gap.difference > 0 else "does worse than"
        basis = f"paired on {counted(self.patients, 'patient')}" if self.paired else "on other test patients"
        span = f"{measure.number(gap.low, signed=True)} to {measure.number(gap.high, signed=True)}"
        seeds = "" if self.includes_seeds else " Without repeats, the interval leaves out the luck of a run."
        return f"{second} {verdict} {first}: {change} (95% interval {span}, {basis}).{seeds}"


def paired_difference(first: Ladder, second: Ladder) -> Difference:
    """How `second` differs from `first`. Where they share few test patients, the comparison is unpaired."""
    if first.measure != second.measure:
        raise UserError(f"One curve is of {first.measure.name} and the other of {second.measure.name}.")
    if not first.points or not second.points:
        raise UserError("A curve with no score yet cannot be compared. Let its runs end first.")
    pairs = _matched_ranks(first, second)
    ranks = [list(side) for side in zip(*pairs, strict=True)]
    sides = _shared_patients(first, second, ranks)
    if sides:
        differences = sides[1].means - sides[0].means
        influences = sides[1].influences - sides[0].influences
        patients = int(sides[0].weights.any(axis=0).sum())
    else:
        differences = np.array([second.points[b].score - first.points[a].score for a, b in pairs])
        influences, patients = _unpaired_influences(first, second, ranks), 0
    points = [(first.points[a], second.points[b]) for a, b in pairs]
    run_variances = np.array([sum((each.run_sd or 0) ** 2 / each.runs for each in pair) for pair in points])
    freedom = (patients or min(first.test_patients, second.test_patients)) - 1

    def gap(rows: slice) -> Gap:
        size, difference = points[rows][-1][0].size, float(differences[rows].mean())
        if freedom < 1:
            return Gap(size, difference, None, None)
        from scipy.special import stdtrit

        variance = np.sum(influences[rows].mean(axis=0) ** 2) * (freedom + 1) / freedom
        variance += run_variances[rows].mean() / len(points[rows])
        margin = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
        return Gap(size, difference, difference - margin, difference + margin)

    own_size, other_size = (each.size for each in points[0])
    return Difference(
        tuple(gap(slice(row, row + 1)) for row in range(len(pairs))),
        gap(slice(None)),
        paired=bool(sides),
        patients=patients,
        includes_seeds=all(each.runs > 1 for pair in points for each in pair),
        measure=first.measure,
        other_size=None if other_size == own_size else other_size,
    )


def difference_summary(difference: Difference) -> dict[str, object]:
    """The difference as plain data, for JSON."""
    overall = {name: value for name, value in asdict(difference.overall).items() if name != "size"}
    return {**overall, "paired": difference.paired, "sizes": [asdict(gap) for gap in difference.sizes]}


def _matched_ranks(first: Ladder, second: Ladder) -> list[tuple[int, int]]:
    """The points to compare: those of equal size, or else the two nearest in size."""
    apart = np.abs(
        np.log(np.divide.outer(*([each.size for each in side.points] for side in (first, second))))
    )
    nearest = [(int(a), int(b)) for a, b in np.argwhere(apart == apart.min())]
    return nearest if apart.min() == 0 else nearest[-1:]


def _shared_patients(first: Ladder, second: Ladder, ranks: Sequence[list[int]]) -> list[PatientScores]:
    """Both ladders' scores for the patients that both scored; none if those are under half of the fewer."""
    if first.by_patient is None or second.by_patient is None:
        return []
    _, *columns = np.intersect1d(
        np.array(first.patients, str), np.array(second.patients, str), return_indices=True
    )
    cells = [np.ix_(np.array(rows), each) for rows, each in zip(ranks, columns, strict=True)]
    sides = list(zip((first.by_patient, second.by_patient), cells, strict=True))
    in_both = np.logical_and(*(side.weights[cell] > 0 for side, cell in sides))
    if in_both.sum(axis=1).min() < max(_FEWEST_SHARED, min(first.test_patients, second.test_patients) / 2):
        return []
    return [PatientScores(side.scores[cell], side.weights[cell] * in_both) for side, cell in sides]


def _unpaired_influences(first: Ladder, second: Ladder, ranks: Sequence[list[int]]) -> Floats:
    sides = zip((first.by_patient, second.by_patient), ranks, strict=True)
    return np.hstack([side.influences[rows] if side else np.zeros((len(rows), 1)) for side, rows in sides])
