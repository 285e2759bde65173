"""Takes a study from its record to its results, doing only what is not yet done."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress

from engine.core import Cancelled, Progress, UserError, no_progress
from engine.runner.pools import Pool
from engine.storage import append_event, locked, remove_file, write_text
from engine.studies import Run, Study, StudyProgress, prepare_cases, with_length_found, with_start_chosen

_POLL_S = 0.2
_EVENT_INTERVAL_S = 1.0
_SHARE_SCALE = 1000


def run_study(
    study: Study,
    pool: Pool,
    progress: Progress = no_progress,
    on_result: Callable[[Study, Run], None] | None = None,
) -> Study:
    """Trains what a stored study still lacks, and returns it with its training length filled in.

    Raises `Cancelled` if the study is paused.
    """
    if study.record.trained_by:
        return study
    busy = f"Study {study.name!r} is already running. Follow it in the window, or pause it first."
    with locked(study.lock_path, busy, wait_s=1):
        remove_file(study.pause_path)  # left by a pause that was itself killed
        coordinator = _Coordinator(Study.open(study.project, study.name), pool, progress, on_result)
        try:
            coordinator.run()
        except (Cancelled, KeyboardInterrupt):
            coordinator.sign_off(StudyProgress(state="paused", activity="Paused"))
            raise
        except Exception as error:
            coordinator.note_failure(error)
            raise
        coordinator.sign_off(StudyProgress(state="finished", activity="Finished", done_share=1))
        return coordinator.study


class _Coordinator:
    """Submits a study's pilot runs and then its ladder to a pool, and logs the progress."""

    def __init__(
        self,
        study: Study,
        pool: Pool,
        progress: Progress,
        on_result: Callable[[Study, Run], None] | None,
    ) -> None:
        self.study, self._pool, self._progress, self._on_result = study, pool, progress, on_result
        self._logged_s = 0.0

    def run(self) -> None:
        remove_file(self.study.failure_path)
        if self.study.record.rival_plan:
            self._choose_start()
        if self.study.record.training_length is None:
            found = with_length_found(self.study, self._train_pilots)
            self.study = self.study.update(training_length=found.record.training_length)
        runs = [(self.study, run) for run in self.study.all_runs]
        self._train(runs, lambda done: f"Training: {done} of {len(runs)} runs finished")

    def sign_off(self, event: StudyProgress) -> None:
        with suppress(UserError, OSError):  # a full disk must not hide the error that is on its way up
            remove_file(self.study.pause_path)
            append_event(self.study.progress_path, event)

    def note_failure(self, error: Exception) -> None:
        failure = StudyProgress(state="failed", activity=str(error)[-2000:])
        with suppress(UserError):
            write_text(self.study.failure_path, failure.model_dump_json())
        self.sign_off(StudyProgress(state="failed", activity="Failed"))

    def _choose_start(self) -> None:
        chosen = with_start_chosen(self.study, self._train_pilots).record
        fields = (
            "plan",
            "rival_plan",
            "max_steps",
            "rival_max_steps",
            "start_pilot",
            "unlabelled",
            "training_length",
        )
        self.study = self.study.update(**{field: getattr(chosen, field) for field in fields})
        for path in self.study.folder.glob("prepared/*-features*") if chosen.start == "scratch" else ():
            with suppress(OSError):  # it is only a cache
                path.unlink()

    def _train_pilots(self, pilots: Sequence[tuple[Study, Run]], activity: str) -> None:
        ladder_steps = len(self.study.subsets) * min(run.steps for _, run in pilots)
        self._train(pilots, lambda _: activity, ladder_steps)

    def _train(
        self, runs: Sequence[tuple[Study, Run]], activity: Callable[[int], str], later_steps: int = 0
    ) -> None:
        """Trains what is missing of these runs. Each comes with its study, as pilot runs differ in plan."""
        pending = [(study, run) for study, run in runs if not run.result_path.exists()]
        if not pending:
            return
        self._require_trainable()
        record = self.study.record
        cases = [
            case for _, run in pending for case in (*run.train_cases, *run.test_cases, *run.unlabelled_cases)
        ]
        prepare_cases(self.study, [*cases, *record.split.validation], self._report_preparing)
        self._pool.open(record.threads_per_run, lambda: self._report("Starting the workers", 0, None))
        futures = {self._pool.submit("run_job", study.job(run)): run for study, run in pending}
        clock = _Clock(list(futures.values()), sum(run.steps for _, run in runs), later_steps)
        while futures:
            share, seconds_left = clock.read(self._pool.slots)
            if self._pool.has_workers:
                self._report(activity(len(runs) - len(futures)), share, seconds_left)
            else:
                self._report("Waiting for a worker to join the cluster", share, None)
            for future in wait(futures, _POLL_S, FIRST_COMPLETED).done:
                future.result()
                run = futures.pop(future)
                if run.repeat and self._on_result:
                    self._on_result(self.study, run)
                if futures:
                    self._require_trainable()

    def _require_trainable(self) -> None:
        """Raises if the study may not go on. It is asked after every run, since the project may change."""
        study = self.study
        study.validity(study.project.saved_snapshot()).require_trainable(study.name)

    def _report_preparing(self, done: int, total: int, activity: str) -> None:
        self._report(f"{activity}: {done} of {total}", 0, None)

    def _report(self, activity: str, share: float, seconds_left: float | None) -> None:
        if self.study.pause_path.exists():
            raise Cancelled
        self._progress(round(share * _SHARE_SCALE), _SHARE_SCALE, activity)
        if time.monotonic() - self._logged_s >= _EVENT_INTERVAL_S:
            self._logged_s = time.monotonic()
            event = StudyProgress(
                state="running",
                activity=activity,
                done_share=round(share, 4),
                seconds_left=seconds_left and round(seconds_left),
                devices=self._pool.description,
            )
            append_event(self.study.progress_path, event)


class _Clock:
    """Turns the workers' step counts into a share done and a time left."""

    _SETTLING_S = 8

    def __init__(self, pending: Sequence[Run], total_steps: int, later_steps: int) -> None:
        self._pending, self._later_steps = pending, later_steps
        self._total_steps = total_steps + later_steps
        self._done = [run.steps_done() for run in pending]
        self._first_done, self._started_s = sum(self._done), time.monotonic()
        self._worker_s, self._read_s = 0.0, self._started_s

    def read(self, slots: int) -> tuple[float, float | None]:
        now_s = time.monotonic()
        self._done = [
            done if done == run.steps else max(done, run.steps_done())
            for run, done in zip(self._pending, self._done, strict=True)
        ]
        left = [run.steps - done for run, done in zip(self._pending, self._done, strict=True)]
        self._worker_s += (now_s - self._read_s) * min(slots, sum(map(bool, left)))
        self._read_s = now_s
        share = 1 - (sum(left) + self._later_steps) / self._total_steps
        gained = sum(self._done) - self._first_done
        if not gained or now_s - self._started_s < self._SETTLING_S:
            return share, None
        steps_in_line = max(max(left), sum(left) / slots) + self._later_steps / slots
        return share, steps_in_line * self._worker_s / gained
