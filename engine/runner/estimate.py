"""How long a study will take and how much disk it needs, from a short timed trial."""

import heapq
import math
import tempfile
import time
from collections import Counter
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
    Plan,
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
    unlabelled_scans,
)

_TRIAL_CASES = 3
_START_UP_S = 5
_MIN_STEPS = 50
_MOST_ENCODING_SHARE = 0.5  # of a time limit, for a start that may not even be chosen
_POLL_S = 0.2


@dataclass(frozen=True, slots=True)
class Trial:
    """What a timed trial measured: the speed of training and preprocessing, and how many runs fit at once."""

    timing: Timing
    slots: int
    devices: str
    preparing_s_per_case: float
    prepared_bytes_per_case: float
    # For a pretrained start.
    encoding_s_per_view: float = 0
    encoded_bytes_per_view: int = 0


@dataclass(frozen=True, slots=True)
class Estimate:
    """What a study still costs, if its pilot runs, where it has any, confirm the plan's number of steps.

    While its start is open, that is with the slower one.
    """

    seconds: float
    disk_bytes: float


def time_trial(study: Study, pool: Pool, progress: Progress = no_progress) -> Trial:
    """Times a few steps, with every worker busy at once as in the study. The study need not be stored."""
    record, plan = study.record, study.record.plan
    cases = record.orders[0][:_TRIAL_CASES]
    if encoder := plan.network.encoder:  # every view of every case would be encoded first
        network = plan.network.model_copy(update={"encoder": encoder.model_copy(update={"view_budget": 0})})
        cases, plan = cases[:1], plan.model_copy(update={"network": network})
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
        run = study.make_run(Subset(0, cases, cases), record.plan.steps)
        job = replace(
            study.job(run), plan=plan, train=prepared, validation=(), test=(prepared[0], prepared[-1])
        )
        _on_every_worker(pool, waiting, "list_devices")
        timings = _on_every_worker(pool, waiting, "time_job", job)
        # A step takes about as long under either start, so the other adds only its encoding.
        pretrained, encoding = record.rival_plan or plan, (0, 0)
        if pretrained.network.encoder:
            encoding = _on_every_worker(pool, waiting, "time_encoding", replace(job, plan=pretrained))[0]
    middle = sorted(timings, key=lambda timing: timing.step_s)[len(timings) // 2]
    return Trial(
        middle, pool.slots, pool.description, preparing_s / len(cases), prepared_bytes / len(cases), *encoding
    )


def _on_every_worker(pool: Pool, waiting: Callable[[], None], function: str, *arguments: object) -> list[Any]:
    futures = [pool.submit(function, *arguments) for _ in range(pool.slots)]
    while wait(futures, _POLL_S).not_done:
        waiting()
    return [future.result() for future in futures]


def estimate_cost(study: Study, trial: Trial) -> Estimate:
    """The time and disk for what is still to do."""
    if study.record.rival_plan is None:
        return _cost(study, trial)
    starts = study.candidates
    pilots_s = _makespan_s((_run_s(pilot_run(each), each.record.plan, trial) for each in starts), trial.slots)
    if_scratch, if_pretrained = (_cost(each, trial, start_was_piloted=True) for each in starts)
    # If scratch wins, the pilot's features were made all the same.
    seconds = max(if_scratch.seconds + _encoding(starts[1], trial).seconds, if_pretrained.seconds)
    return Estimate(seconds + pilots_s, if_pretrained.disk_bytes)


def _cost(study: Study, trial: Trial, steps: int | None = None, start_was_piloted: bool = False) -> Estimate:
    """The cost under one plan; with `steps`, as if every run had that many and no pilot."""
    record = study.record
    runs = [study.make_run(each, steps or steps_for_size(record, len(each.train))) for each in study.subsets]
    pilots = []
    if record.training_length is None and steps is None:
        lengths = first_pilot_steps(record)[1 if start_was_piloted else 0 :]
        pilots = [pilot_run(study, each) for each in reversed(lengths)]
    pilots_s, runs_s = (
        [_run_s(run, record.plan, trial) for run in stage if not run.result_path.exists()]
        for stage in (pilots, runs)
    )
    preparing = _preparing(study, trial)
    return Estimate(
        _START_UP_S
        + preparing.seconds
        + _makespan_s(pilots_s, trial.slots)
        + _makespan_s(runs_s, trial.slots),
        preparing.disk_bytes + len([*runs_s, *pilots_s]) * trial.timing.weights_bytes,
    )


def _run_s(run: Run, plan: Plan, trial: Trial) -> float:
    scored = len(run.test_cases) + (scored_training_count(run.size, len(run.test_cases)) if run.repeat else 0)
    steps: float = run.steps_left()
    if steps and run.unlabelled_cases and (settings := plan.self_training):
        count, encoder = len(run.unlabelled_cases), plan.network.encoder
        steps += settings.teacher_share * run.steps
        scored += len(settings.kept_shares) * (sum(encoder.view_counts(count)) if encoder else count)
    return steps * trial.timing.step_s + scored * trial.timing.scoring_s_per_case


def _preparing(study: Study, trial: Trial) -> Estimate:
    unprepared = sum(not study.prepared(case).exists() for case in study.record.scan_ids)
    seconds, encoding = (
        unprepared * trial.preparing_s_per_case / min(2, usable_cores()),
        _encoding(study, trial),
    )
    return Estimate(
        seconds + encoding.seconds, unprepared * trial.prepared_bytes_per_case + encoding.disk_bytes
    )


def _encoding(study: Study, trial: Trial) -> Estimate:
    """The cost of the pretrained features that the study's runs need, and that are not there yet."""
    plan = study.record.plan
    if plan.network.encoder is None:
        return Estimate(0, 0)
    views = Counter[str]()
    for subset in study.subsets:
        for cases in filter(None, (subset.train, unlabelled_scans(study.record, subset))):
            views |= Counter(dict(zip(cases, plan.network.encoder.view_counts(len(cases)), strict=True)))
        views |= Counter(dict.fromkeys(subset.test, 2 if plan.tiling.test_time_augmentation else 1))
    missing = sum(
        not study.prepared(case).features_path(view).exists()
        for case, count in views.items()
        for view in range(count)
    )
    return Estimate(missing * trial.encoding_s_per_view / trial.slots, missing * trial.encoded_bytes_per_view)


def with_steps_limited(study: Study, trial: Trial, limit_s: float) -> Study:
    """The study with the most steps that a run may have, under either start, to end within the limit."""
    if study.record.rival_plan is None:
        return study.changed(max_steps=_steps_within(study, trial, limit_s))
    scratch, pretrained = study.candidates
    encoding_s = _encoding(pretrained, trial).seconds
    if encoding_s > _MOST_ENCODING_SHARE * limit_s:
        return with_steps_limited(scratch.changed(pretrained_untried="time-limit"), trial, limit_s)
    # The two pilot runs that choose the start get as long as any other run.
    rounds, pilot_rounds = (math.ceil(count / trial.slots) for count in (len(study.subsets), 2))
    training_s = (limit_s - encoding_s) * rounds / (rounds + pilot_rounds)
    return study.changed(
        max_steps=_steps_within(scratch, trial, training_s),
        rival_max_steps=_steps_within(pretrained, trial, training_s + encoding_s),
    )


def _steps_within(study: Study, trial: Trial, limit_s: float) -> int:
    fixed_s = _cost(study, trial, steps=1).seconds
    step_s = (_cost(study, trial, steps=1001).seconds - fixed_s) / 1000
    steps, expected = (limit_s - fixed_s) / step_s, expected_steps(study.record)
    if study.record.training_length is None and steps >= expected:
        # Pilot runs of doubling length take, in all, at most twice the last one.
        piloted = (limit_s - fixed_s) / (step_s + 2 * trial.timing.step_s)
        steps = max(piloted, expected) if _cost(study, trial).seconds <= limit_s else expected - 1
    return max(_MIN_STEPS, math.floor(steps))


def _makespan_s(durations_s: Iterable[float], slots: int) -> float:
    """How long these jobs take if each in turn goes to the first free slot."""
    ends = [0.0] * slots
    for duration_s in durations_s:
        heapq.heapreplace(ends, ends[0] + duration_s)
    return max(ends)
