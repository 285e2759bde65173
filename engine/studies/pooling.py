"""The folds of one size and repeat, taken together as one result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from engine.studies.runs import Run, RunResult
from engine.studies.study import Study

Results = Sequence[tuple[Run, RunResult]]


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
    """The sizes and repeats whose runs have all ended: half the folds would be other test patients."""
    expected = Counter((run.size, run.repeat) for run in study.runs)
    ended = defaultdict(list)
    for run, result in results:
        ended[run.size, run.repeat].append((run, result))
    return [
        PooledResult(*point, parts, _merged([result for _, result in parts]))
        for point, parts in ended.items()
        if len(parts) >= expected[point]
    ]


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
