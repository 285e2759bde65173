"""The MS preprocessing applied to a project's cases, with each costly step cached beside its case."""

import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from engine.core import Cancelled, Notice, Progress, UserError, no_progress, parallel_map
from engine.imaging import Volume
from engine.preprocessing import Arrays, BrainSettings, Cache, Head, PreprocessingFailed, has_deepbet
from engine.project.records import PREPROCESSING_FAILED, UNCODED, Case
from engine.project.store import ProjectStore
from engine.storage import replacing

# Raise it when a step's method changes, as well as when the files' layout does.
_FORMAT = 1


def case_cache(project: ProjectStore, case: Case) -> Cache:
    """A cache of preprocessing results in the case's folder.

    Its scans never change, so channel names identify them.
    """

    def recall(key: tuple[str, ...], compute: Callable[[], Arrays]) -> Arrays:
        digest = hashlib.sha256(json.dumps([_FORMAT, case.scan_digest, *key]).encode()).hexdigest()
        path = project.case_folder(case.id) / "brain" / f"{key[0]}-{digest[:16]}.npz"
        # A damaged file is as good as none.
        damage = (OSError, ValueError, EOFError, BadZipFile, ZlibError, NotImplementedError)
        with suppress(*damage), path.open("rb") as file, np.load(file) as stored:
            return dict(stored)
        arrays = compute()
        with replacing(path) as temporary:
            np.savez_compressed(temporary, **arrays)  # type: ignore[arg-type]
        return arrays

    return recall


def open_head(
    project: ProjectStore, case: Case, settings: BrainSettings, progress: Progress = no_progress
) -> Head:
    """A case's channels, ready for brain preprocessing with the case's cache."""
    return Head(project.load_channels(case, settings.channels), settings, progress, case_cache(project, case))


def aligned_mask(project: ProjectStore, case: Case, head: Head, version: int | None = None) -> Volume:
    """The case's mask on the head's first channel, even where it was drawn on another."""
    drawn_on = project.load_channel(case, 0)
    return head.mask_from(case.channels[0].name, drawn_on, project.load_mask(case, version), 0)


def screen_cases(
    project: ProjectStore, cases: Sequence[Case], settings: BrainSettings, progress: Progress
) -> list[str]:
    """The ids of the cases whose preprocessing fails, which a study must leave out.

    Each is flagged in the project.
    """

    def check(case: Case, head: Head) -> None:
        head.check()
        if case.channels[0].name not in settings.channels:
            aligned_mask(project, case, head)

    return list(for_each_head(project, cases, lambda _: settings, check, progress))


def for_each_head(
    project: ProjectStore,
    cases: Sequence[Case],
    settings_of: Callable[[Case], BrainSettings],
    work: Callable[[Case, Head], None],
    progress: Progress,
) -> dict[str, str]:
    """Runs `work` on each case's head, several at once.

    It flags the cases whose preprocessing failed, and gives the cause for each.
    """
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
        except UserError as error:
            raise UserError(str(error), case=case.id) from error
        return ""

    causes: list[str] = []

    def report() -> None:
        progress(len(causes), len(cases), "Preprocessing the brains")

    report()
    with closing(parallel_map(attempt, cases, while_waiting=report, on_stop=stopped.set)) as attempts:
        for cause in attempts:
            causes.append(cause)
            report()
    return {case.id: cause for case, cause in zip(cases, causes, strict=True) if cause}


def _flag(project: ProjectStore, case: Case, cause: str) -> None:
    """Flags a case once, so that a reviewer's later decision stands.

    An approval is of the mask, and stays.
    """
    warning = Notice(PREPROCESSING_FAILED, f"Preprocessing: {cause}")

    def flagged(case: Case) -> Case:
        others = tuple(
            each for each in case.warnings if each not in (warning, replace(warning, code=UNCODED))
        )
        is_new = others == case.warnings and case.state in ("new", "edited")
        return case.model_copy(
            update={"state": "flagged" if is_new else case.state, "warnings": (*others, warning)}
        )

    project.update_case(case.id, flagged)
