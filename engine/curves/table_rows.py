"""From the rows of one series in a table to its ladder."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from engine.core import UserError, counted
from engine.curves.ladder import Ladder

MAX_RUNS_TIMES_PATIENTS = 5_000_000


class ScoreRow(NamedTuple):
    """One score in a table: of a run, or of one test case in a run. What is not given is NaN or ""."""

    size: int
    score: float
    sd: float
    train_score: float
    repeat: str
    case: str
    patient: str
    line: int


def ladder_of_runs(name: str, rows: Sequence[ScoreRow]) -> Ladder:
    sizes, scores, sds, train_scores, *_ = zip(*sorted(rows, key=lambda row: row[:2]), strict=True)
    return Ladder(name, sizes, scores, stated_sds=sds, train_scores=train_scores)


def ladder_of_cases(path: Path, name: str, rows: Sequence[ScoreRow]) -> Ladder:
    """The ladder of a table with a row for each run and test case. Folds of one repeat make one run."""
    runs = list(_runs(path, rows))
    patient_of = _patients(path, rows)
    columns = {patient: column for column, patient in enumerate(sorted(set(patient_of.values())))}
    if len(runs) * len(columns) > MAX_RUNS_TIMES_PATIENTS:
        raise UserError(
            f"'{name}' has {len(runs):,} runs and {len(columns):,} test patients, whose product is above "
            f"{MAX_RUNS_TIMES_PATIENTS:,}. Check that a case has the same name in every run.",
            path=path,
        )
    totals, counts = np.zeros((2, len(runs), len(columns)))
    for index, run in enumerate(runs):
        where = [columns[patient_of[row.case or row.patient]] for row in run]
        totals[index] = np.bincount(where, [row.score for row in run], len(columns))
        counts[index] = np.bincount(where, minlength=len(columns))
    stated = [[row.train_score for row in run if not math.isnan(row.train_score)] for run in runs]
    return Ladder(
        name,
        [run[0].size for run in runs],
        totals.sum(axis=1) / counts.sum(axis=1),
        np.where(counts > 0, totals, np.nan) / np.maximum(counts, 1),
        counts,
        train_scores=[fmean(scores) if scores else math.nan for scores in stated],
        patients=tuple(columns),
    )


def _runs(path: Path, rows: Sequence[ScoreRow]) -> Iterator[Sequence[ScoreRow]]:
    """The rows of each run. Where every case of a size and repeat stands twice or more, so many runs do."""
    groups: dict[tuple[int, str], dict[str, list[ScoreRow]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if not row.case and not row.patient:
            raise UserError(f"line {row.line} names no case. Fill it in, or remove the line.", path=path)
        # A table that names only patients has a row for each of their cases.
        groups[row.size, row.repeat][row.case or f"line {row.line}"].append(row)
    for (size, _), cases in sorted(groups.items()):
        rarest, commonest = (pick(cases.values(), key=len) for pick in (min, max))
        if len(rarest) != len(commonest):
            raise UserError(
                f"at size {size}, the case on line {commonest[-1].line} has "
                f"{counted(len(commonest), 'score')} and the one on line {rarest[0].line} has {len(rarest)}. "
                f"Remove rows that stand twice, or tell runs apart in a 'repeat' column and structures in a "
                f"'series' column.",
                path=path,
            )
        yield from zip(*cases.values(), strict=True)


def _patients(path: Path, rows: Sequence[ScoreRow]) -> dict[str, str]:
    """Each case's patient. A case without one stands for itself."""
    patients: dict[str, str] = {}
    for row in rows:
        if row.patient and patients.setdefault(row.case or row.patient, row.patient) != row.patient:
            raise UserError(
                f"line {row.line} gives its case another patient than an earlier line does. Give each case "
                "a name of its own.",
                path=path,
            )
    return {row.case: row.case for row in rows if row.case} | patients
