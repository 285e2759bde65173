"""The folds of one size and repeat, taken together as one result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from engine.studies.runs import Run, RunResult
from engine.studies.study import Study

Results = Sequence[tuple[Run, RunResult]]
_Outcome = TypeVar("_Outcome")


class PooledResult(NamedTuple):
    """One size and repeat. Under cross-validation, each case is scored by the run that held it out."""

    size: int
    repeat: int
    parts: Results
    result: RunResult  # it has failed if any part has

    @property
    def runs(self) -> list[Run]:
        return [run for run, _ in self.parts]


def pooled_results(study: Study, results: Results) -> list[PooledResult]:
    """One result for each size and repeat whose runs have all ended."""
    return [
        PooledResult(parts[0][0].size, parts[0][0].repeat, parts, _merged([result for _, result in parts]))
        for parts in by_size_and_repeat(study, results)
    ]


def by_size_and_repeat(
    study: Study, pairs: Iterable[tuple[Run, _Outcome]]
) -> list[Sequence[tuple[Run, _Outcome]]]:
    """Groups runs by size and repeat. A group that lacks a fold is left out: it has other test patients."""
    expected = Counter((run.size, run.repeat) for run in study.runs if run.fold)
    groups = defaultdict(list)
    for run, outcome in pairs:
        groups[run.size, run.repeat].append((run, outcome))
    return [parts for point, parts in groups.items() if not parts[0][0].fold or len(parts) == expected[point]]


def _merged(results: Sequence[RunResult]) -> RunResult:
    if failed := [each for each in results if each.failure]:
        return failed[0]
    return results[0].model_copy(
        update={
            "overlaps": {case: row for each in results for case, row in each.overlaps.items()},
            "training_overlaps": {
                case: row for each in results for case, row in each.training_overlaps.items()
            },
            "seconds": sum(each.seconds for each in results),
        }
    )
