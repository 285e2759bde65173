"""Trains the runs of a study that is never stored, for the models that help with labelling."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager

from engine.core import Progress, UserError
from engine.runner import LocalPool
from engine.studies import Run, RunResult, Study, prepare_cases

_POLL_S = 0.2


@contextmanager
def unstored_runs(study: Study, progress: Progress) -> Iterator[None]:
    """Prepares the study's cases in its scratch folder, and removes that folder afterwards."""
    shutil.rmtree(study.folder, ignore_errors=True)  # what a killed process left followed another plan
    try:
        prepare_cases(study, study.record.split.cases, progress)
        yield
    finally:
        shutil.rmtree(study.folder, ignore_errors=True)


def trained(
    study: Study, runs: Sequence[Run], pool: LocalPool, activity: str, progress: Progress
) -> Iterator[tuple[Run, RunResult]]:
    """Each run with its result, as soon as it is there. Raises if one fails."""
    pool.open(study.record.threads_per_run)
    futures = [pool.submit("run_job", study.job(run)) for run in runs]
    total, done = sum(run.steps for run in runs), 0
    for run, future in zip(runs, futures, strict=True):
        while not wait([future], _POLL_S).done:
            done = max(done, sum(each.steps_done() for each in runs))
            progress(done, total, activity)
        future.result()
        result = run.result()
        assert result is not None
        if result.failure:
            raise UserError(f"A quick model failed: {result.failure} Check the scans for odd values.")
        yield run, result
