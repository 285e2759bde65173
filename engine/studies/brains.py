"""The MS preprocessing applied to a project's cases."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from engine.cores import usable_processors
from engine.errors import Cancelled, UserError
from engine.imaging.volume import Volume
from engine.preprocessing.brain.head import Head
from engine.preprocessing.brain.settings import BrainSettings, PreprocessingFailed
from engine.preprocessing.brain.stripping import has_deepbet
from engine.progress import Progress, no_progress
from engine.project.brain_cache import case_cache
from engine.project.project import Project
from engine.project.records import Case
from engine.studies.cohort import load_channels

_WARNING_START = "Preprocessing: "
# Each thread holds one head, and perhaps a child process.
_MAX_THREADS = 4
_POLL_S = 0.2


def open_head(
    project: Project, case: Case, settings: BrainSettings, progress: Progress = no_progress
) -> Head:
    return Head(
        load_channels(project, case, settings.channels), settings, progress, case_cache(project, case)
    )


def aligned_mask(project: Project, case: Case, head: Head, version: int | None = None) -> Volume:
    """On the head's first channel, even where the mask was drawn on another."""
    drawn_on = project.load_channel(case, 0)
    return head.mask_from(case.channels[0].name, drawn_on, project.load_mask(case, version), 0)


def screen_cases(
    project: Project, cases: Sequence[Case], settings: BrainSettings, progress: Progress
) -> list[str]:
    """The cases that a study must leave out. Each is flagged in the project."""

    def check(case: Case, head: Head) -> None:
        head.check()
        if case.channels[0].name not in settings.channels:
            aligned_mask(project, case, head)

    return list(for_each_head(project, cases, lambda _: settings, check, progress))


def left_out_note(case_ids: Sequence[str]) -> str:
    return (
        f"Left out, because registration or skull stripping failed: {', '.join(sorted(case_ids))}. "
        "The Cases screen and `segladder cases --json` say why."
    )


def for_each_head(
    project: Project,
    cases: Sequence[Case],
    settings_of: Callable[[Case], BrainSettings],
    work: Callable[[Case, Head], None],
    progress: Progress,
) -> dict[str, str]:
    """Works on several at once. Flags the cases whose preprocessing failed, and gives the cause for each."""
    if not has_deepbet():
        for done, case in enumerate(cases):
            progress(done, len(cases), "Looking for skulls")
            open_head(project, case, settings_of(case)).require_deepbet_if_needed()
    stopped = threading.Event()

    def stop_if_asked(done: int, total: int, activity: str) -> None:
        if stopped.is_set():
            raise Cancelled

    def attempt(case: Case) -> str:
        try:
            work(case, open_head(project, case, settings_of(case), stop_if_asked))
        except PreprocessingFailed as failure:
            _flag(project, case, str(failure))
            return str(failure)
        return ""

    pool = ThreadPoolExecutor(min(_MAX_THREADS, usable_processors()))
    try:
        futures = {pool.submit(attempt, case): case.id for case in cases}
        pending = set(futures)
        while pending:
            progress(len(cases) - len(pending), len(cases), "Preprocessing the brains")
            ended, pending = wait(pending, _POLL_S, FIRST_EXCEPTION)
            for future in ended:
                try:
                    future.result()
                except UserError as error:
                    raise UserError(f"{futures[future]}: {error}") from error
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    return {case_id: future.result() for future, case_id in futures.items() if future.result()}


def _flag(project: Project, case: Case, cause: str) -> None:
    """Once, so that a reviewer's later word stands. An approval is of the mask, and stays."""
    warning = _WARNING_START + cause

    def flagged(case: Case) -> Case:
        if warning in case.warnings:
            return case
        state = "flagged" if case.state in ("new", "edited") else case.state
        return case.model_copy(update={"state": state, "warnings": (*case.warnings, warning)})

    project.update_case(case.id, flagged)
