"""Copies a proposed cohort into a project."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.core import Notice, Progress, UserError, counted, no_progress, parallel_map
from engine.imaging import MAX_LABEL
from engine.importing.channels import CaseScans, lead_with_masks_channel
from engine.importing.consensus import NumberedMask, matching_reader, vote_named
from engine.importing.deidentification import series_trail, uid_digest
from engine.importing.import_result import ImportResult
from engine.importing.loading import CaseLoader, LoadedFiles, storable_warnings
from engine.importing.lone_masks import settle_lone_names
from engine.importing.mask_import import MaskImport, case_details, origin_of
from engine.importing.nesting import keep_nested_regions, settle_overlaps, strays
from engine.importing.patients import AssignedPatients, assign_patients
from engine.importing.proposal import ImportProposal, ProposedCase
from engine.importing.readers import reading_choices
from engine.importing.time_frames import FrameCase, proposed_id
from engine.project import Case, Project, changing_labels


def import_cohort(
    project: Project,
    proposal: ImportProposal,
    patient_table: Path | None = None,
    priority: Sequence[str] = (),
    progress: Progress = no_progress,
) -> ImportResult:
    """Adds a proposal's new cases and masks to the project.

    Structures named in `priority` win overlaps. Stopping leaves only whole cases.
    """
    _require_sound_choices(proposal)
    with changing_labels(project):
        known = {case.id for case in project.cases()}
        if not known:
            lead_with_masks_channel(proposal)
        settle_lone_names(proposal, project.info.labels)
        assigned = assign_patients(project, proposal, patient_table)
        cases, problems = proposal.cases()
        run = _Import(project, proposal, priority, assigned, ImportResult(problems=problems))
        for case_id in sorted(known & {*assigned.listed, *assigned.sites}):
            run.describe(project.case(case_id), case_id)
        # Known cases first: they show which labels have been renamed since their files came in.
        run.store_all(sorted(cases, key=lambda case: case.id not in known), progress)
        return run.result


def _require_sound_choices(proposal: ImportProposal) -> None:
    if proposal.ignore_value is not None and not 1 <= proposal.ignore_value <= MAX_LABEL:
        raise UserError(
            f"The ignore value is {proposal.ignore_value}, but must lie between 1 and {MAX_LABEL}: 0 is the "
            "background. If whole slices were skipped, declare empty slices unknown."
        )
    wanted, choices = proposal.reading, reading_choices(proposal.entries)
    if wanted and choices and not vote_named(wanted) and matching_reader(wanted, choices) is None:
        raise UserError(f"There is no reading '{wanted}'. Choose from: {', '.join(choices)}.")


class _Import:
    """One import in progress.

    Cases are read on several threads but stored in order, so label values never depend on timing.
    """

    def __init__(
        self,
        project: Project,
        proposal: ImportProposal,
        priority: Sequence[str],
        assigned: AssignedPatients,
        result: ImportResult,
    ) -> None:
        self._project, self._priority, self._assigned, self.result = project, priority, assigned, result
        self._masks = MaskImport(project, proposal, result)
        self._load = CaseLoader(project, proposal, self._masks.style).load

    def describe(self, case: Case, listed_as: str) -> None:
        """Gives a case that the project has its site, and its patient if that is listed or was unknown."""
        patient = self._assigned.codes.get(listed_as)
        if not (patient and (listed_as in self._assigned.listed or case.patient == listed_as)):
            patient = case.patient
        update = {"patient": patient, "site": self._assigned.sites.get(listed_as, case.site)}
        if case.model_copy(update=update) != case:
            self._project.update_case(case.id, lambda now: now.model_copy(update=update))
        if patient != case.patient:
            self.result.patients_changed.append(case.id)

    def store_all(self, cases: Sequence[ProposedCase], progress: Progress) -> None:
        load, waiting = partial(self._load, self._priority), []
        for done, found in enumerate(parallel_map(load, cases)):
            progress(done, len(cases), f"Importing {cases[done].id}")
            for loaded in found:
                if loaded.masks and all(map(self._masks.must_wait, loaded.masks)):
                    waiting.append(replace(loaded.proposed, scans=()))
                    loaded.masks = []
                self._store(loaded, self._priority)
        for done, (loaded,) in enumerate(parallel_map(load, waiting)):
            progress(done, len(waiting), f"Importing the mask of {loaded.proposed.id}")
            self._store(loaded, self._priority)
        self._settle_regions()
        self._masks.finish()
        result = self.result
        if result.frames:
            text = (
                f"{counted(len(set(result.frames.values())), 'scan')} had masks on time frames. Each drawn "
                f"frame is a case of that scan's patient, such as {min(result.frames)}."
            )
            result.notes.append(Notice("time-frames", text))
        result.labelled, result.to_approve = (
            list(dict.fromkeys(ids)) for ids in (result.labelled, result.to_approve)
        )
        result.unchanged = sorted(set(result.unchanged) - {*result.added, *result.labelled})

    def _store(self, loaded: LoadedFiles, priority: Sequence[str]) -> None:
        if isinstance(loaded.proposed, FrameCase):
            self.result.frames[loaded.proposed.id] = loaded.proposed.sequence_id
        if loaded.grid:
            mask, readings = self._masks.prepare(loaded)
            if case := loaded.existing:
                self.describe(case, proposed_id(loaded.proposed))
                self.result.unchanged.append(case.id)
                try:
                    if mask:
                        self._masks.add_to(loaded, case, mask, bool(priority and mask.read.mask.overlaps))
                except UserError as error:
                    loaded.report_error(loaded.proposed.masks, error)
            elif loaded.scans:
                case = self._add_case(loaded, loaded.scans, mask)
            if case:
                self._masks.keep_readings(case, readings)
        self.result.problems += loaded.problems

    def _add_case(self, loaded: LoadedFiles, scans: CaseScans, mask: NumberedMask | None) -> Case:
        listed_as = proposed_id(loaded.proposed)
        case_id, source = loaded.proposed.id, loaded.proposed.scans[0].source
        details = case_details(mask) if mask else {}
        if scans.misaligned:
            details["state"] = "flagged"
        if mask:
            self._masks.accept(loaded, mask)
        warnings = (*scans.warnings, *(mask.read.mask.warnings if mask else ()))
        case = self._project.add_case(
            case_id,
            self._assigned.codes[listed_as] or listed_as,
            [(channel, volume.voxels) for channel, volume in zip(scans.channels, scans.volumes, strict=True)],
            mask.voxels if mask else None,
            origin_of(mask) if mask else "imported",
            warnings=storable_warnings(warnings, loaded.proposed),
            series_digest=uid_digest(source.series_uid) if source.series_uid else "",
            series_trail=series_trail(source) if source.series_uid else (),
            site=self._assigned.sites.get(listed_as, ""),
            **details,
        )
        self.result.added.append(case_id)
        if mask:
            self._masks.count_new(case)
        return case

    def _settle_regions(self) -> None:
        """Finds the nested structures, now that every mask has been seen, and lists the other overlaps."""
        book, cases = self._masks.labels, self._masks.overlaps
        keep_nested_regions(self._project, book, list(cases.values()), self._priority)
        for case in list(cases.values()):
            # Where the inner structure is as large as the outer, size alone did not say which must win.
            if inner := case.inner_losers(book.labels):
                priority = [*self._priority, *inner]
                self._store(self._load(priority, replace(case.proposed, scans=()))[0], priority)
        are_overlaid = any(case.overlaps for case in cases.values())
        for case in cases.values():
            lost = settle_overlaps(self._project, case, book.labels, self._priority)
            self.result.overlaps.update({(overlap.winner, overlap.loser) for overlap in lost})
            # Files that never overlap were cut from label maps, in which no structure lies inside another.
            self.result.problems += strays(case, book.labels) if are_overlaid else ()
