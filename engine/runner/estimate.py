"""How long a study will take and how much disk it needs, from a short timed trial."""

import heapq
import math
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from engine.core import Progress, no_progress, usable_cores
from engine.runner.pools import Pool
from engine.storage import temporary_prefix
from engine.studies import (
    Run,
    Study,
    Subset,
    Timing,
    expected_steps,
    first_pilot_steps,
    pilot_run,
    prepare_case,
    scored_training_count,
    steps_for_size,
)

_TRIAL_CASES = 3
_START_UP_S = 5
_MIN_STEPS = 50
_POLL_S = 0.2


@dataclass(frozen=True, slots=True)
class Trial:
    """What a timed trial measured: the speed of training and preprocessing, and how many runs fit at once."""

    timing: Timing
    slots: int
    devices: str
    preparing_s_per_case: float
    prepared_bytes_per_case: float
    rival: "Trial | None" = None  # of the other start, while pilot runs have yet to choose


@dataclass(frozen=True, slots=True)
class Estimate:
    """What a study still costs, if its pilot runs, where it has any, confirm the plan's number of steps.

    While its start is open, that is with the slower one.
    """

    seconds: float
    disk_bytes: float


def time_trial(study: Study, pool: Pool, progress: Progress = no_progress) -> Trial:
    """Times a few steps, with every worker busy at once as in the study. The study need not be stored."""
    trial, *rival = (_time_plan(each, pool, progress) for each in study.candidates)
    return replace(trial, rival=rival[0]) if rival else trial


def _time_plan(study: Study, pool: Pool, progress: Progress) -> Trial:
    record = study.record
    cases = record.orders[0][:_TRIAL_CASES]
    # Inside the project, since the arrays are patient data.
    with tempfile.TemporaryDirectory(
        prefix=temporary_prefix("trial"), dir=study.project.root, ignore_cleanup_errors=True
    ) as folder:
        prepared = tuple(
            replace(study.prepared(case), stem=Path(folder, str(index))) for index, case in enumerate(cases)
        )
        started_s = time.thread_time()
        for case, destination in zip(cases, prepared, strict=True):
            progress(0, 0, "Preparing a few scans")
            prepare_case(study, case, destination)
        preparing_s = time.thread_time() - started_s
        prepared_bytes = sum(file.stat().st_size for file in Path(folder).iterdir())
        waiting = partial(progress, 0, 0, "Timing a few steps")
        pool.open(record.threads_per_run, waiting)
        run = study.make_run(Subset(1, cases, cases), record.plan.steps)
        job = replace(study.job(run), train=prepared, validation=(), test=(prepared[0], prepared[-1]))
        _on_every_worker(pool, waiting, "list_devices")
        timings = _on_every_worker(pool, waiting, "time_job", job)
    middle = sorted(timings, key=lambda timing: timing.step_s)[len(timings) // 2]
    return Trial(middle, pool.slots, pool.description, preparing_s / len(cases), prepared_bytes / len(cases))


def _on_every_worker(pool: Pool, waiting: Callable[[], None], function: str, *arguments: object) -> list[Any]:
    futures = [pool.submit(function, *arguments) for _ in range(pool.slots)]
    while wait(futures, _POLL_S).not_done:
        waiting()
    return [future.result() for future in futures]


def estimate_cost(study: Study, trial: Trial, steps: int | None = None) -> Estimate:
    """The time and disk for what is still to do; with `steps`, as if that length needed no checking."""
    if trial.rival is None or study.record.rival_plan is None:
        return _cost(study, trial, steps)
    starts = list(zip(study.candidates, (trial, trial.rival), strict=True))
    pilots = [_run_s(pilot_run(each, steps), own) for each, own in starts]
    preparing = [_preparing(each, own) for each, own in starts]
    costs = [_cost(each, own, steps, start_was_piloted=True) for each, own in starts]
    slower = costs[1].seconds > costs[0].seconds
    return Estimate(
        costs[slower].seconds + preparing[not slower].seconds + _makespan_s(pilots, trial.slots),
        costs[slower].disk_bytes + preparing[not slower].disk_bytes,
    )


def _cost(study: Study, trial: Trial, steps: int | None, start_was_piloted: bool = False) -> Estimate:
    record = study.record
    runs = [study.make_run(each, steps or steps_for_size(record, len(each.train))) for each in study.subsets]
    pilots = []
    if record.training_length is None and steps is None:
        lengths = first_pilot_steps(record)[1 if start_was_piloted else 0 :]
        pilots = [pilot_run(study, each) for each in reversed(lengths)]
    pilots_s, runs_s = (
        [_run_s(run, trial) for run in stage if not run.result_path.exists()] for stage in (pilots, runs)
    )
    preparing = _preparing(study, trial)
    return Estimate(
        _START_UP_S
        + preparing.seconds
        + _makespan_s(pilots_s, trial.slots)
        + _makespan_s(runs_s, trial.slots),
        preparing.disk_bytes + len([*runs_s, *pilots_s]) * trial.timing.weights_bytes,
    )


def _run_s(run: Run, trial: Trial) -> float:
    scored = len(run.test_cases) + (scored_training_count(run.size, len(run.test_cases)) if run.repeat else 0)
    return run.steps_left() * trial.timing.step_s + scored * trial.timing.scoring_s_per_case


def _preparing(study: Study, trial: Trial) -> Estimate:
    unprepared = sum(not study.prepared(case).exists() for case in study.record.cases)
    seconds = unprepared * trial.preparing_s_per_case / min(2, usable_cores())
    return Estimate(seconds, unprepared * trial.prepared_bytes_per_case)


def steps_within(study: Study, trial: Trial, limit_s: float) -> int:
    """The most steps a run may have for the whole study to end within the limit."""
    fixed_s = estimate_cost(study, trial, steps=1).seconds
    step_s = (estimate_cost(study, trial, steps=1001).seconds - fixed_s) / 1000
    steps = (limit_s - fixed_s) / step_s
    open_lengths = [
        expected_steps(each.record) for each in study.candidates if not each.record.training_length
    ]
    if open_lengths and steps >= (expected := min(open_lengths)):
        # Pilot runs of doubling length take, in all, at most twice the last one.
        pilot_step_s = max(each.timing.step_s for each in (trial, trial.rival) if each)
        piloted = (limit_s - fixed_s) / (step_s + 2 * pilot_step_s)
        fits = estimate_cost(study, trial).seconds <= limit_s
        steps = max(piloted, *open_lengths) if fits else expected - 1
    return max(_MIN_STEPS, math.floor(steps))


def _makespan_s(durations_s: Iterable[float], slots: int) -> float:
    """How long these jobs take if each in turn goes to the first free slot."""
    ends = [0.0] * slots
    for duration_s in durations_s:
        heapq.heapreplace(ends, ends[0] + duration_s)
    return max(ends)
