"""A study's folder: its record, runs and state."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from engine.core import UserError, damaged
from engine.project import Case, Project
from engine.storage import folder_name, is_locked, last_event, locked, read_intact, write_failure
from engine.studies.prepared import PreparedCase
from engine.studies.records import StudyProgress, StudyRecord
from engine.studies.runs import Job, Run, RunResult
from engine.studies.split import apart_from, early_forecast_order
from engine.studies.training_length import steps_for_size

STUDY_FILE = "study.json"


@dataclass(frozen=True)
class Study:
    """The record as it was when opened; results and progress are read afresh each time.

    Its model file comes from `engine.runner.models.study_model`.
    """

    project: Project
    record: StudyRecord

    @classmethod
    def all(cls, project: Project) -> list[Self]:
        """Oldest first. Damaged ones are left out, with a warning."""
        records = read_intact(project.root.glob(f"studies/*/{STUDY_FILE}"), read_study)
        return [cls(project, record) for record in sorted(records, key=lambda record: record.created)]

    @classmethod
    def exists(cls, project: Project, name: str) -> bool:
        return (study_folder(project, name) / STUDY_FILE).exists()

    @classmethod
    def open(cls, project: Project, name: str | None = None) -> Self:
        """By default, the latest."""
        if name is not None and cls.exists(project, name):
            return cls(project, read_study(study_folder(project, name) / STUDY_FILE))
        studies = cls.all(project)
        if name is None and len(studies) < len(list(project.root.glob(f"studies/*/{STUDY_FILE}"))):
            raise damaged("a study is damaged, perhaps the latest. Name one", path=project.root)
        if not studies:
            raise UserError("has no study yet. Run one first.", path=project.root)
        if name is not None:
            names = ", ".join(study.name for study in studies)
            raise UserError(f"has no study named {name!r}. Choose from: {names}.", path=project.root)
        return studies[-1]

    @property
    def name(self) -> str:
        return self.record.name

    @cached_property
    def folder(self) -> Path:
        return study_folder(self.project, self.name)

    @property
    def lock_path(self) -> Path:
        """Held by the coordinator for as long as the study runs."""
        return self.folder / ".running"

    @property
    def progress_path(self) -> Path:
        return self.folder / "progress.jsonl"

    @property
    def failure_path(self) -> Path:
        """Why it last failed. The cause may name a case, so it stays out of the progress log."""
        return self.folder / "failure.json"

    @property
    def pause_path(self) -> Path:
        """The coordinator stops when this file appears."""
        return self.folder / ".pause"

    @cached_property
    def groups(self) -> dict[str, str]:
        return {case: pinned.group for case, pinned in self.record.cases.items()}

    def stopped(self, verb: str) -> AbstractContextManager[None]:
        """Keeps the study from starting while its files are changed."""
        return locked(self.lock_path, f"Study {self.name!r} is running. Pause it, then {verb} it.", wait_s=1)

    def update(self, change: Callable[[StudyRecord], StudyRecord]) -> Self:
        """Applies `change` to the record as it now is on disk."""
        with locked(self.folder / ".lock", f"Study {self.name!r} is being changed elsewhere. Try again."):
            record = change(StudyRecord.read(self.folder / STUDY_FILE))
            record.write(self.folder / STUDY_FILE)
        return type(self)(self.project, record)

    @cached_property
    def runs(self) -> list[Run]:
        """Every run of the ladder, in the order of training; none until the budget is known."""
        record = self.record
        if record.training_length is None:
            return []
        return [
            self.make_run(
                repeat, steps_for_size(record, size), order[:size], self._scored_cases(order[:size])
            )
            for repeat, order in enumerate(record.orders, start=1)
            for size in early_forecast_order(record.sizes)
        ]

    def results(self) -> list[tuple[Run, RunResult]]:
        """The runs that have ended, failed ones too, by size and repeat."""
        ended = [(run, result) for run in self.runs if (result := self.result_of(run))]
        return sorted(ended, key=lambda pair: (pair[0].size, pair[0].repeat))

    def intact_results(self) -> list[tuple[Run, RunResult]]:
        """For looking through all studies: none, with a warning, if any of this one's is damaged."""
        return next(iter(read_intact([self.folder], lambda _: self.results())), [])

    def result_of(self, run: Run) -> RunResult | None:
        result = run.result()
        if result and not result.failure:
            expected = dict.fromkeys(run.test_cases, len(self.record.labels))
            if {case: len(row) for case, row in result.overlaps.items()} != expected:
                raise damaged("is damaged (it scores other cases)", path=run.result_path)
        return result

    def is_random_draw(self, run: Run) -> bool:
        """As the fit assumes: no model picked any of its cases."""
        return not any(self.record.cases[case].chosen_by_model for case in run.train_cases)

    def make_run(self, repeat: int, steps: int, train_cases: Sequence[str], test_cases: Sequence[str]) -> Run:
        size = len(train_cases)
        key = self._key([*train_cases, *self.record.split.validation], steps)
        return Run(
            size=size,
            repeat=repeat,
            steps=steps,
            seed=int(self._key([], self.record.seed, repeat, size)[:8], 16),
            train_cases=tuple(train_cases),
            test_cases=tuple(test_cases),
            folder=self.folder / "runs" / f"size{size}-repeat{repeat}-{key}",
            scoring_key=self._key(test_cases),
        )

    def job(self, run: Run) -> Job:
        record = self.record
        train, validation, test = (
            tuple(map(self.prepared, cases))
            for cases in (run.train_cases, record.split.validation, run.test_cases)
        )
        return Job(run, record.plan, len(record.labels), record.threads_per_run, train, validation, test)

    def prepared(self, case_id: str) -> PreparedCase:
        return PreparedCase(self.folder / "prepared" / self._key([case_id]))

    def progress(self) -> StudyProgress:
        last = last_event(self.progress_path, StudyProgress)
        if is_locked(self.lock_path):
            return (
                last
                if last and last.state == "running"
                else StudyProgress(state="running", activity="Starting")
            )
        finished = sum(run.result_path.exists() for run in self.runs)
        if self.runs and finished == len(self.runs):
            return StudyProgress(state="finished", activity="Finished", done_share=1)
        if last and last.state == "failed":
            return last_event(self.failure_path, StudyProgress) or last
        activity = "Interrupted" if last and last.state == "running" else "Paused"
        return StudyProgress(state="paused", activity=activity, done_share=finished / max(1, len(self.runs)))

    def changed_cases(self, cases: Sequence[Case] | None = None) -> list[str]:
        """Those whose mask was corrected or withdrawn since it was pinned. Any make the study outdated."""
        current = {
            case.id: case.mask.digest
            for case in (self.project.cases() if cases is None else cases)
            if case.mask and case.has_ground_truth
        }
        return [case for case, pinned in self.record.cases.items() if current.get(case) != pinned.mask_digest]

    def _scored_cases(self, train_cases: Sequence[str]) -> Sequence[str]:
        split = self.record.split
        if not self.record.scored_on_remaining:
            return split.test
        unseen = apart_from(train_cases, split.pool, self.groups)
        return sorted({*split.test, *unseen} - self.record.chosen_by_model)

    def _key(self, cases: Sequence[str], *numbers: int) -> str:
        pins = [(case, self.record.cases[case].mask_digest) for case in cases]
        return hashlib.sha256(json.dumps([pins, numbers]).encode()).hexdigest()[:16]


def read_study(path: Path, verify: bool = False) -> StudyRecord:
    record = StudyRecord.read(path, verify)
    if folder_name(record.name) != path.parent.name:
        raise damaged("is damaged (it belongs in another folder)", path=path)
    return record


def study_folder(project: Project, name: str) -> Path:
    return project.root / "studies" / folder_name(name)


def delete_study(study: Study) -> None:
    """Its runs, models and prepared arrays go. Cases and masks stay."""
    if is_locked(study.lock_path):
        raise UserError(f"Study {study.name!r} is running. Pause it, then delete it.")
    # Moved aside first, so that an interruption leaves no runs for a later study of this name to find.
    discarded = study.folder.with_name(".deleted")
    try:
        discarded.mkdir(exist_ok=True)
        study.folder.rename(discarded / secrets.token_hex(4))
        shutil.rmtree(discarded)
    except OSError as error:
        raise write_failure(study.folder, error) from error
