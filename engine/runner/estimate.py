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
    Study,
    Timing,
    early_forecast_order,
    first_pilot_steps,
    pilot_cases,
    prepare_case,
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


@dataclass(frozen=True, slots=True)
class Estimate:
    """What a study still costs, if its pilot runs, where it has any, confirm the plan's number of steps."""

    seconds: float
    disk_bytes: float


def time_trial(study: Study, pool: Pool, progress: Progress = no_progress) -> Trial:
    """Times a few steps, with every worker busy at once as in the study. The study need not be stored."""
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
        run = study.make_run(1, record.plan.steps, cases, cases)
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
    """The time and disk for what is still to do; with `steps`, as if every run had that many and no pilot."""
    record, timing = study.record, trial.timing

    def run_s(steps: int, scored_cases: int) -> float:
        return steps * timing.step_s + scored_cases * timing.scoring_s_per_case

    if record.training_length and steps is None:
        pending = (run for run in study.runs if not run.result_path.exists())
        runs = [run_s(run.steps_left(), len(run.test_cases)) for run in pending]
    else:
        remaining = len(record.split.pool) if record.scored_on_remaining else 0
        runs = len(record.orders) * [
            run_s(steps or steps_for_size(record, size), len(record.split.test) + max(0, remaining - size))
            for size in early_forecast_order(record.sizes)
        ]
    pilots = []
    if record.training_length is None and steps is None:
        held_out = pilot_cases(record, study.groups)[1]
        pilots = [run_s(steps, len(held_out)) for steps in reversed(first_pilot_steps(record.plan))]
    unprepared = sum(not study.prepared(case).exists() for case in record.cases)
    preparing_s = unprepared * trial.preparing_s_per_case / min(2, usable_cores())
    return Estimate(
        seconds=_START_UP_S + preparing_s + _makespan_s(pilots, trial.slots) + _makespan_s(runs, trial.slots),
        disk_bytes=unprepared * trial.prepared_bytes_per_case + len([*runs, *pilots]) * timing.weights_bytes,
    )


def steps_within(study: Study, trial: Trial, limit_s: float) -> int:
    """The most steps a run may have for the whole study to end within the limit."""
    record = study.record
    fixed_s = estimate_cost(study, trial, steps=1).seconds
    step_s = (estimate_cost(study, trial, steps=1001).seconds - fixed_s) / 1000
    steps = (limit_s - fixed_s) / step_s
    if record.training_length is None and steps >= record.plan.steps:
        # Pilot runs of doubling length take, in all, at most twice the last one.
        piloted = (limit_s - fixed_s) / (step_s + 2 * trial.timing.step_s)
        fits = estimate_cost(study, trial).seconds <= limit_s
        steps = max(piloted, record.plan.steps) if fits else record.plan.steps - 1
    return max(_MIN_STEPS, math.floor(steps))


def _makespan_s(durations_s: Iterable[float], slots: int) -> float:
    """How long these jobs take if each in turn goes to the first free slot."""
    ends = [0.0] * slots
    for duration_s in durations_s:
        heapq.heapreplace(ends, ends[0] + duration_s)
    return max(ends)
