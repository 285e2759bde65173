"""A study's folder: its record, runs and state."""

import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from engine.core import UserError, damaged
from engine.project import Case, Project, Snapshot
from engine.storage import folder_name, is_locked, last_event, locked, move_path, read_intact, write_failure
from engine.studies.folds import fewest_runs, largest_size
from engine.studies.naming import content_key, named_run, prepared_case
from engine.studies.prepared import PreparedCase
from engine.studies.records import StudyProgress, StudyRecord
from engine.studies.runs import Job, Run, RunResult
from engine.studies.split import apart_from, checked_sizes
from engine.studies.subsets import Subset, final_subsets, ladder_subsets, site_subsets
from engine.studies.training_length import length_without_pilot, pilot_cases, steps_for_size
from engine.studies.unlabelled import unlabelled_scans
from engine.studies.validity import Validity

STUDY_FILE = "study.json"


@dataclass(frozen=True)
class Study:
    """A size study: a ladder of runs on one split and one plan.

    `record` is as it was when the study was opened or designed; results and progress are read afresh.
    """

    project: Project
    record: StudyRecord
    # Where its runs go if it is never stored, and so is not among the project's studies.
    scratch_folder: Path | None = None

    @classmethod
    def all(cls, project: Project) -> list[Self]:
        """The project's studies, oldest first. Damaged ones are left out, with a warning."""
        records = read_intact(project.root.glob(f"studies/*/{STUDY_FILE}"), read_study)
        return [cls(project, record) for record in sorted(records, key=lambda record: record.created)]

    @classmethod
    def exists(cls, project: Project, name: str) -> bool:
        return (study_folder(project, name) / STUDY_FILE).exists()

    @classmethod
    def open(cls, project: Project, name: str | None = None) -> Self:
        """The stored study of this name; by default, the latest."""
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

    @property
    def is_stored(self) -> bool:
        """Whether the project holds it, though perhaps with fewer sizes or repeats."""
        return Study.exists(self.project, self.name)

    @cached_property
    def folder(self) -> Path:
        return self.scratch_folder or study_folder(self.project, self.name)

    @property
    def lock_path(self) -> Path:
        """The lock that the coordinator holds for as long as the study runs."""
        return self.folder / ".running"

    @property
    def progress_path(self) -> Path:
        return self.folder / "progress.jsonl"

    @property
    def failure_path(self) -> Path:
        """The file that says why it last failed.

        The cause may name a case, so it stays out of the progress log.
        """
        return self.folder / "failure.json"

    @property
    def pause_path(self) -> Path:
        """The file whose appearance makes the coordinator pause."""
        return self.folder / ".pause"

    @cached_property
    def groups(self) -> dict[str, str]:
        """Each case's patient group, as the study pinned it."""
        return {case: pinned.group for case, pinned in self.record.cases.items()}

    def stopped(self, verb: str) -> AbstractContextManager[None]:
        """A lock that keeps the study from starting while its files are changed. Raises if it runs."""
        return locked(self.lock_path, f"Study {self.name!r} is running. Pause it, then {verb} it.", wait_s=1)

    def changed(self, **fields: object) -> Self:
        """This study with other values in its record, not yet stored."""
        return replace(self, record=self.record.model_copy(update=fields))

    def with_length_reset(self) -> Self:
        """This study with the training length that its design fixes, or none if pilot runs must find it."""
        return self.changed(training_length=length_without_pilot(self.record))

    def with_sizes(self, sizes: Iterable[int]) -> Self:
        """This study with another ladder, not yet stored. Raises unless the sizes fit its pool."""
        sized = self.changed(sizes=checked_sizes(sizes, largest_size(self.record.split, self.groups)))
        return sized.changed(runs_per_size=fewest_runs(sized.record, self.groups))

    def store(self) -> Self:
        """Writes a new study, or the changes to one that is not running."""
        with self._changing():
            if self.is_stored:
                stored = Study.open(self.project, self.name).record
                if stored == self.record:
                    return self
                if stored.created != self.record.created:
                    require_free_name(self.project, self.name)
                if is_locked(self.lock_path):
                    raise UserError(
                        f"Study {self.name!r} is running. Pause it or let it finish, then extend it."
                    )
            self.record.write(self.folder / STUDY_FILE)
        return self

    def update(self, **fields: object) -> Self:
        """Stores other values in the record as it now is on disk, even while the study runs."""
        with self._changing():
            record = StudyRecord.read(self.folder / STUDY_FILE).model_copy(update=fields)
            record.write(self.folder / STUDY_FILE)
        return replace(self, record=record)

    @cached_property
    def runs(self) -> list[Run]:
        """Every run of the ladder, in the order of training; none until the pilot runs are over."""
        return self._runs_on(ladder_subsets(self.record, self.groups))

    @cached_property
    def final_run(self) -> Run | None:
        """Under cross-validation, the run on all cases that gives the study's model. It is not scored."""
        # Its model carries the largest size's scores, and so is named by them.
        scoring_key = content_key(self.record, self.record.split.scored, self.record.sizes[-1])
        runs = self._runs_on(final_subsets(self.record))
        return replace(runs[0], scoring_key=scoring_key) if runs else None

    @cached_property
    def site_runs(self) -> list[Run]:
        """The runs that each leave one site out of training, and are scored on it."""
        return self._runs_on(site_subsets(self.record, self.groups))

    @cached_property
    def subsets(self) -> list[Subset]:
        """The cases of `all_runs`, which are known before the pilot runs."""
        record, groups = self.record, self.groups
        return [*ladder_subsets(record, groups), *final_subsets(record), *site_subsets(record, groups)]

    @property
    def all_runs(self) -> list[Run]:
        return [*self.runs, *filter(None, [self.final_run]), *self.site_runs]

    @property
    def candidates(self) -> list[Self]:
        """This study under each start that is still open, each with its own training length."""
        if self.record.rival_plan is None:
            return [self]
        own = self.changed(rival_plan=None, rival_max_steps=None)
        rival = own.changed(plan=self.record.rival_plan, max_steps=self.record.rival_max_steps)
        return [
            (each if each.record.plan.self_training else each.changed(unlabelled={})).with_length_reset()
            for each in (own, rival)
        ]

    @property
    def is_finished(self) -> bool:
        return bool(self.runs) and all(run.result_path.exists() for run in self.all_runs)

    def results(self) -> list[tuple[Run, RunResult]]:
        """The runs that have ended, failed ones too, by size, repeat and fold."""
        ended = [(run, result) for run in self.runs if (result := self.result_of(run))]
        return sorted(ended, key=lambda pair: (pair[0].size, pair[0].repeat, pair[0].fold))

    def intact_results(self) -> list[tuple[Run, RunResult]]:
        """`results`, for looking through all studies: none, with a warning, if any of them is damaged."""
        return next(iter(read_intact([self.folder], lambda _: self.results())), [])

    def result_of(self, run: Run) -> RunResult | None:
        """A run's result; None until it has ended. Raises if it is damaged."""
        result = run.result()
        if result and not result.failure:
            expected = dict.fromkeys(run.test_cases, len(self.record.labels))
            if {case: len(row) for case, row in result.overlaps.items()} != expected:
                raise damaged("is damaged (it scores other cases)", path=run.result_path)
        return result

    def is_random_draw(self, run: Run) -> bool:
        """Whether a run's cases are a random draw, as the fit assumes: no model picked any of them."""
        return not any(self.record.cases[case].chosen_by_model for case in run.train_cases)

    def make_run(self, subset: Subset, steps: int) -> Run:
        return named_run(self.record, self.folder, subset, steps)

    def prepared(self, case_id: str) -> PreparedCase:
        return prepared_case(self.record, self.folder, case_id)

    def job(self, run: Run) -> Job:
        """What a worker is sent to carry out a run."""
        record = self.record
        train, validation, test, unlabelled = (
            tuple(map(self.prepared, cases))
            for cases in (run.train_cases, record.split.validation, run.test_cases, run.unlabelled_cases)
        )
        return Job(
            run,
            record.plan,
            record.training_revision,
            record.label_classes,
            record.threads_per_run,
            train,
            validation,
            test,
            unlabelled,
        )

    def held_cases(self, case_ids: Iterable[str]) -> Iterator[Case]:
        """Those of these cases that the project still holds as the study pinned them."""
        cases = map(self.project.case, filter(self.project.has_case, case_ids))
        return (case for case in cases if self.record.cases[case.id].is_held_by(case))

    def progress(self) -> StudyProgress:
        """The study's current state, from its lock, its results and its progress log."""
        last = last_event(self.progress_path, StudyProgress)
        if is_locked(self.lock_path):
            return (
                last
                if last and last.state == "running"
                else StudyProgress(state="running", activity="Starting")
            )
        if self.is_finished or self.record.trained_by:
            return StudyProgress(state="finished", activity="Finished", done_share=1)
        if last and last.state == "failed":
            return last_event(self.failure_path, StudyProgress) or last
        ended = [run.result_path.exists() for run in self.all_runs]
        activity = "Interrupted" if last and last.state == "running" else "Paused"
        return StudyProgress(state="paused", activity=activity, done_share=sum(ended) / max(1, len(ended)))

    def validity(self, snapshot: Snapshot) -> Validity:
        """How the project, as the snapshot has it, has changed since this study pinned its cases."""
        record, split = self.record, self.record.split
        sides: list[tuple[Sequence[str], Sequence[str]]] = [
            (split.pool, (*split.validation, *split.test)),
            (split.validation, split.scored),
        ]
        sides += [(apart_from(fold, split.pool, self.groups), fold) for fold in split.folds]
        sides += [(run.train_cases, run.test_cases) for run in self.site_runs]
        for each in self.candidates:
            sides += [
                (unlabelled_scans(each.record, subset), (*subset.test, *split.test, *split.validation))
                for subset in self.subsets
            ]
        if record.needs_pilots:
            sides.append(pilot_cases(record, self.groups))
        if record.scored_on_remaining:
            sides += [((*run.train_cases, *split.validation), run.test_cases) for run in self.runs]
        return Validity.of(record, snapshot, sides)

    def require_trainable(self, snapshot: Snapshot) -> None:
        """Raises if runs are still to be trained, and would not belong on the curve."""
        if not self.is_finished:
            self.validity(snapshot).require_trainable(self.name)

    def _changing(self) -> AbstractContextManager[None]:
        return locked(self.folder / ".lock", f"Study {self.name!r} is being changed elsewhere. Try again.")

    def _runs_on(self, subsets: Iterable[Subset]) -> list[Run]:
        if self.record.needs_pilots:
            return []
        return [self.make_run(each, steps_for_size(self.record, len(each.train))) for each in subsets]


def read_study(path: Path, verify: bool = False) -> StudyRecord:
    record = StudyRecord.read(path, verify)
    if folder_name(record.name) != path.parent.name:
        raise damaged("is damaged (it belongs in another folder)", path=path)
    return record


def study_folder(project: Project, name: str) -> Path:
    return project.root / "studies" / folder_name(name)


def require_free_name(project: Project, name: str) -> None:
    if Study.exists(project, name):
        raise UserError(f"There is already a study named {name!r}. Choose another name.")


def delete_study(study: Study) -> None:
    """Removes a study with its runs, models and prepared arrays. Cases and masks stay."""
    if is_locked(study.lock_path):
        raise UserError(f"Study {study.name!r} is running. Pause it, then delete it.")
    # Moved aside first, so that an interruption leaves no runs for a later study of this name to find.
    discarded = study.folder.with_name(".deleted")
    try:
        discarded.mkdir(exist_ok=True)
        move_path(study.folder, discarded / secrets.token_hex(4))
        shutil.rmtree(discarded)
    except OSError as error:
        raise write_failure(study.folder, error) from error
