"""Removes cases from a project, after saying what that will lose."""

import shutil
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from engine.assist import forget_cases
from engine.core import Progress, cases_text, counted, listed, no_progress, some_of
from engine.project import Case, Project, changing_labels, readings_of, require_not_edited, settle_case
from engine.storage import (
    distinct_stems,
    move_path,
    read_intact,
    remove_file,
    replacing,
    temporary_path,
    write_failure,
)
from engine.studies import TEACHERS_FOLDER, RunResult, Study, second_reader_folder
from engine.workflows.nnunet_ladder import ExportedLadder, exported_ladders_folder

_KEPT_FOLDER = "removed"


@dataclass(frozen=True, slots=True)
class CaseRemoval:
    """A removal that is planned but not yet made. `plan_case_removal` makes it."""

    project: Project
    cases: tuple[Case, ...]
    studies: tuple[Study, ...]  # those that use any of the cases
    earlier_users: tuple[Study, ...]  # those that scored one, until a refresh dropped it
    of_second_reader: "CaseRemoval | None" = None

    @property
    def effect(self) -> str:
        """What applying it loses and keeps, in sentences."""
        ids = [case.id for case in self.cases]
        counts = {
            "scan": len(ids),
            "mask version": sum(len(case.versions) for case in self.cases),
            "reader's mask": sum(len(readings_of(self.project, case_id)) for case_id in ids),
            "note": sum(bool(case.note) for case in self.cases),
        }
        lost = listed(counted(count, noun) for noun, count in counts.items() if count)
        parts = [f"With {cases_text(len(ids))} ({some_of(ids)}), the project loses {lost} for good."]
        if edited := sum(map(_was_edited, self.cases)):
            parts.append(
                f"The latest mask of {counted(edited, 'edited case')} is kept in {self._kept_folder}."
            )
        if second := self.of_second_reader:
            parts.append(f"The second reader's copy of {cases_text(len(second.cases))} goes too")
            is_kept = any(map(_was_edited, second.cases))
            parts[-1] += (
                f", but for their masks, which are kept in {second._kept_folder}." if is_kept else "."
            )
        for study in self.studies:
            used, tested = (
                len(set(ids) & set(each)) for each in (study.record.scan_ids, study.record.split.scored)
            )
            parts.append(
                f"Study {study.name!r} uses {cases_text(used)} that will be "
                f"gone{f', {tested:,} for testing' if tested else ''}, and will say that it is outdated."
            )
        if keepers := [repr(study.name) for study in (*self.studies, *self.earlier_users)]:
            parts.append(
                "Case and patient ids, scores, predicted masks and the models that learned from them "
                f"stay in {'study' if len(keepers) == 1 else 'studies'} {listed(keepers)}. To be rid of "
                "those too, delete the study."
            )
        ladders_folder = exported_ladders_folder(self.project)
        ladders = read_intact(ladders_folder.glob("*.json"), ExportedLadder.read)
        if any(each.study.scan_ids.intersection(ids) for each in ladders):
            parts.append(f"The records of exports to nnU-Net, in {ladders_folder}, keep their ids.")
        return " ".join([*parts, "The files that you imported are not touched."])

    def apply(self, progress: Progress = no_progress) -> None:
        """Removes the cases, each whole or not at all."""
        with ExitStack() as locks:
            locks.enter_context(changing_labels(self.project))
            for study in self.studies:
                locks.enter_context(study.stopped("remove cases from"))
            if self.of_second_reader:
                self.of_second_reader.apply()
            pins = (study.record.cases.get(case.id) for study in self.studies for case in self.cases)
            digests = {pinned.mask_digest for pinned in pins if pinned}
            self.project.update_info(
                lambda info: info.model_copy(
                    update={"removed_masks": tuple(sorted({*info.removed_masks, *digests}))}
                )
            )
            kept_folder = self._kept_folder / f"{datetime.now():%Y-%m-%d-%H%M%S}"
            stems = distinct_stems(case.id for case in self.cases)
            for study in Study.all(self.project):
                _delete_copies(study, stems.keys())
            forget_cases(self.project, stems.keys())
            for done, case in enumerate(self.cases):
                progress(done, len(self.cases), f"Removing {case.id}")
                self._remove(case.id, kept_folder / f"{stems[case.id]}.nii.gz")

    @property
    def _kept_folder(self) -> Path:
        return self.project.root / _KEPT_FOLDER

    def _remove(self, case_id: str, kept: Path) -> None:
        project, folder = self.project, self.project.case_folder(case_id)
        require_not_edited(project, case_id)
        settle_case(project, case_id)
        case = project.case(case_id)
        if _was_edited(case) and (mask := project.mask_path(case_id, len(case.versions))).exists():
            with replacing(kept) as temporary:
                shutil.copyfile(mask, temporary)
        # One rename takes the case out. What a kill leaves under that name is cleared at the next opening.
        leaving = temporary_path(project.root / folder.name)
        try:
            move_path(folder, leaving)
            shutil.rmtree(leaving)
        except OSError as error:
            raise write_failure(folder, error) from error


def plan_case_removal(project: Project, case_ids: Iterable[str]) -> CaseRemoval:
    """Plans to remove these cases. Nothing is lost until it is applied."""
    snapshot = project.snapshot()
    cases = {case.id: case for case in map(snapshot.case, case_ids)}
    for case_id in cases:
        require_not_edited(project, case_id)
    studies, earlier_users = [], []
    for study in Study.all(project):
        if cases.keys() & study.record.scan_ids:
            studies.append(study)
        elif cases.keys() & _cases_in_results(study):
            earlier_users.append(study)
    second = Project(second_reader_folder(project))
    read_again = list(filter(second.has_case, cases))
    of_second_reader = plan_case_removal(second, read_again) if read_again else None
    return CaseRemoval(project, tuple(cases.values()), tuple(studies), tuple(earlier_users), of_second_reader)


def _cases_in_results(study: Study) -> set[str]:
    """The cases that any stored run has scored, whether or not the study still has that run."""
    results = read_intact(study.folder.glob("runs/*/result-*.json"), RunResult.read)
    return {case for each in results for case in (*each.overlaps, *each.training_overlaps)}


def _delete_copies(study: Study, case_ids: Collection[str]) -> None:
    """Deletes a study's preprocessed copies of these scans.

    Copies from before a refresh no longer say whose they are, so all go that the study does not need.
    """
    needed = {study.prepared(case).stem.name for case in study.record.scan_ids.difference(case_ids)}
    unaffected = {run.folder for run in study.all_runs if not set(case_ids) & set(run.unlabelled_cases)}
    try:
        for path in study.folder.glob("prepared/[!.]*"):
            if path.stem.partition("-")[0] not in needed:
                remove_file(path)
        for teachers in study.folder.glob(
            f"runs/*/{TEACHERS_FOLDER}"
        ):  # a paused run's pseudo-labelled scans
            if teachers.parent not in unaffected:
                shutil.rmtree(teachers)
    except OSError as error:
        raise write_failure(study.folder, error) from error


def _was_edited(case: Case) -> bool:
    return any(version.origin == "edited" for version in case.versions)
