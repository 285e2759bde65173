"""Copies a proposed cohort into a project."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, Progress, UserError, counted, no_progress, parallel_map
from engine.imaging import OVERLAP_CODES, Mask, Volume, label_values
from engine.importing.channels import CaseScans, lead_with_masks_channel, read_case_mask, read_channels
from engine.importing.deidentification import series_trail, uid_digest, without_paths
from engine.importing.labels import LabelBook
from engine.importing.patients import PatientCodes, match_patient_table
from engine.importing.proposal import Entry, ImportProposal, ProposedCase
from engine.project import (
    UNCODED,
    Case,
    Origin,
    Project,
    mask_digest_and_counts,
    repair_masks,
    repair_scans,
    scan_digest,
)
from engine.storage import locked

_WHITE = 255  # what picture editors and some exports write for a lone structure
_REPAIRED = "The project's copy was damaged, and has been replaced with this file."


@dataclass(slots=True)
class ImportResult:
    """What an import did, as lists of case ids, and the problems that it met."""

    added: list[str] = field(default_factory=list)
    labelled: list[str] = field(default_factory=list)  # the cases, new or not, that got a mask
    to_approve: list[str] = field(default_factory=list)  # those whose mask is a model's
    unchanged: list[str] = field(default_factory=list)
    patients_changed: list[str] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)
    overlaps: Counter[tuple[str, str]] = field(default_factory=Counter)  # cases, by winner and loser

    @property
    def overlapping_structures(self) -> list[str]:
        """The structures that overlapped another. Those that lost least often come first."""
        names = dict.fromkeys(name for pair in self.overlaps for name in pair)
        losses = Counter(loser for _, loser in self.overlaps.elements())
        return sorted(names, key=lambda name: losses[name])

    @property
    def summary(self) -> str:
        with_mask = len(set(self.added) & set(self.labelled))
        parts = {
            "imported with a mask": with_mask,
            "imported without a mask": len(self.added) - with_mask,
            "given a new mask": len(self.labelled) - with_mask,
            "already in the project": len(self.unchanged),
            "given another patient": len(self.patients_changed),
        }
        told = [f"{counted(n, 'case')} {what}" for what, n in parts.items() if n]
        approval = " Approve a model's masks before a study can use them." if self.to_approve else ""
        return f"{', '.join(told) or 'No case came in'}.{approval}"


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
    # Two at once could give one label value to different structures.
    with locked(
        project.root / ".lock-import", f"{project.root}: another import is running. Try again later."
    ):
        return _import_cohort(project, proposal, patient_table, priority, progress)


def _import_cohort(
    project: Project,
    proposal: ImportProposal,
    patient_table: Path | None,
    priority: Sequence[str],
    progress: Progress,
) -> ImportResult:
    known = project.cases()
    if not known:
        lead_with_masks_channel(proposal)
    cases, problems = proposal.cases()
    known_ids = [case.id for case in known]
    codes = PatientCodes(project, known)
    patients = {case.id: codes.of_case(case) for case in cases}
    from_table: dict[str, str] = {}
    if patient_table:
        from_table, left_out = match_patient_table(patient_table, cases, known_ids)
        patients |= {case_id: codes.code(patient) for case_id, patient in from_table.items()}
        problems += left_out
    run = _Import(project, proposal, priority, patients, ImportResult(problems=problems))
    for case_id in sorted(from_table.keys() & known_ids):
        run.set_patient(case_id)
    for done, loaded in enumerate(parallel_map(run.read, cases)):
        progress(done, len(cases), f"Importing {loaded.proposed.id}")
        run.store(loaded)
    run.store_white_masks(progress)
    return run.result


@dataclass(slots=True)
class _LoadedFiles:
    """One proposed case's files as they were read, and the problems with them."""

    proposed: ProposedCase
    existing: Case | None
    scans: CaseScans | None = None
    mask: Mask | None = None
    values: list[int] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)
    failed: bool = False

    @property
    def origin(self) -> Origin:
        return "model" if any(entry.provenance.by_model for entry in self.proposed.masks) else "imported"

    def storable(self, warnings: Sequence[Notice]) -> tuple[Notice, ...]:
        """The warnings without the source files' paths, which may identify someone."""
        sources = [entry.source for entry in (*self.proposed.scans, *self.proposed.masks)]
        return tuple(dict.fromkeys(Notice(each.code, without_paths(each.text, sources)) for each in warnings))

    def report(self, entries: Sequence[Entry], code: str, text: str) -> None:
        """Lists a problem against the first of `entries`."""
        self.problems.append(Notice(code, text, str(entries[0].source.path), self.proposed.id))

    def report_error(self, entries: Sequence[Entry], error: UserError) -> None:
        """Lists an error against the entry that it is about, or else the first."""
        paths = [str(entry.source.path) for entry in entries]
        path = error.notice.path if error.notice.path in paths else paths[0]
        self.problems.append(error.about(path, self.proposed.id))


class _Import:
    """One import in progress.

    Cases are read on several threads but stored in order, so label values never depend on timing.
    """

    def __init__(
        self,
        project: Project,
        proposal: ImportProposal,
        priority: Sequence[str],
        patients: dict[str, str],
        result: ImportResult,
    ) -> None:
        self._project, self._proposal, self._priority, self._patients = project, proposal, priority, patients
        self.result = result
        self._labels = LabelBook(project, proposal.label_names, proposal.label_colours)
        self._white: list[ProposedCase] = []

    def set_patient(self, case_id: str) -> None:
        patient = self._patients[case_id]
        if self._project.case(case_id).patient != patient:
            self._project.update_case(case_id, lambda case: case.model_copy(update={"patient": patient}))
            self.result.patients_changed.append(case_id)

    def read(self, proposed: ProposedCase) -> _LoadedFiles:
        loaded = _LoadedFiles(proposed, None)
        try:
            if self._project.has_case(proposed.id):
                loaded.existing = self._project.case(proposed.id)
            existing = loaded.existing
            if proposed.scans:
                loaded.scans = read_channels(proposed, self._proposal)
                if existing:
                    _require_same_scan(existing, loaded.scans)
                    if repair_scans(self._project, existing, loaded.scans.volumes):
                        loaded.report(proposed.scans, "repaired", _REPAIRED)
                    own = {channel.name for channel in existing.channels}
                    if len(loaded.scans.channels) > len(own):
                        new = ", ".join(c.name for c in loaded.scans.channels if c.name not in own)
                        message = (
                            f"{new} was not added: a case's channels are fixed when it is first imported."
                        )
                        loaded.report(
                            proposed.scans,
                            "channel-not-added",
                            f"{message} Import the cohort into a new project.",
                        )
        except UserError as error:
            loaded.report_error(proposed.scans or proposed.masks, error)
            loaded.failed = True
            return loaded
        grid = existing.grid if existing else loaded.scans.channels[0].grid if loaded.scans else None
        if grid is None:
            for entry in proposed.masks:
                loaded.report(
                    [entry], "no-scan", "No scan was found for this mask. Add its scan, or pair it by hand."
                )
            loaded.failed = True
        elif proposed.masks:
            try:
                loaded.mask = read_case_mask(proposed.masks, grid, self._priority)
                loaded.values = label_values(loaded.mask.volume.voxels)
            except UserError as error:
                loaded.report_error(proposed.masks, error)
        return loaded

    def store(self, loaded: _LoadedFiles, hold_white: bool = True) -> None:
        proposed, mask = loaded.proposed, loaded.mask
        if mask and hold_white and loaded.values == [_WHITE] and not self._labels.is_named(mask, _WHITE):
            self._white.append(replace(proposed, scans=()))
            loaded.mask = None
        if loaded.existing and not loaded.failed:
            self._add_mask(loaded, loaded.existing)
            if self._patients[proposed.id] and loaded.existing.patient == proposed.id:
                self.set_patient(proposed.id)
        elif loaded.scans and not loaded.failed:
            self._add_case(loaded, loaded.scans)
        self.result.problems += loaded.problems

    def store_white_masks(self, progress: Progress) -> None:
        """Stores the 0/255 masks, which can be understood only once the cohort's other labels are known."""
        others = [] if _WHITE in self._labels.labels else list(self._labels.labels.values())
        for done, loaded in enumerate(parallel_map(self.read, self._white)):
            progress(done, len(self._white), f"Importing the mask of {loaded.proposed.id}")
            if loaded.mask and len(others) == 1:
                value, volume = others[0].value, loaded.mask.volume
                voxels = (volume.voxels > 0).astype(np.min_scalar_type(value)) * value
                warning = Notice(
                    "white-mask",
                    f"Its mask holds 255 where the others hold {value}, and was read as {value}.",
                )
                warnings = (*loaded.mask.warnings, warning)
                loaded.mask = Mask(Volume(voxels, volume.grid), {value: others[0].name}, warnings=warnings)
                loaded.values = [value]
            elif loaded.mask and others:
                loaded.mask = None
                loaded.report(
                    loaded.proposed.masks,
                    "white-mask",
                    f"Not used: it holds only the value 255, and the other masks have {len(others)} labels. "
                    "Import it again with the name of its structure, as in 255=Liver.",
                )
            self.store(loaded, hold_white=False)
        self.result.unchanged = sorted(
            set(self.result.unchanged) - {*self.result.added, *self.result.labelled}
        )

    def _add_case(self, loaded: _LoadedFiles, scans: CaseScans) -> None:
        case_id, mask, source = loaded.proposed.id, loaded.mask, loaded.proposed.scans[0].source
        self._project.add_case(
            case_id,
            self._patients[case_id] or case_id,
            [(channel, volume.voxels) for channel, volume in zip(scans.channels, scans.volumes, strict=True)],
            self._labels.renumber(mask, loaded.values) if mask else None,
            loaded.origin,
            warnings=loaded.storable((*scans.warnings, *(mask.warnings if mask else ()))),
            series_digest=uid_digest(source.series_uid) if source.series_uid else "",
            series_trail=series_trail(source) if source.series_uid else (),
        )
        self.result.added.append(case_id)
        if mask:
            self._count_mask(loaded, mask)

    def _add_mask(self, loaded: _LoadedFiles, case: Case) -> None:
        mask = loaded.mask
        if mask is None:
            self.result.unchanged.append(case.id)
            return
        voxels = self._labels.renumber(mask, loaded.values)
        digest, digests = mask_digest_and_counts(voxels)[0], [version.digest for version in case.versions]
        untouched = case.state != "approved" and all(
            version.origin == "imported" for version in case.versions
        )
        resolves_anew = bool(self._priority and mask.overlaps) and untouched and [digest] != digests[-1:]
        if case.mask is None or resolves_anew:
            self._save_version(loaded, case, mask, voxels)
            return
        if repair_masks(self._project, case, voxels, digest):
            loaded.report(loaded.proposed.masks, "repaired", _REPAIRED)
        self.result.unchanged.append(case.id)
        self.result.overlaps.update((overlap.winner, overlap.loser) for overlap in mask.overlaps)
        if digest not in digests:
            message = f"Not used: {case.id} already has another mask in the project, which was kept."
            loaded.report(loaded.proposed.masks, "mask-kept", message)

    def _save_version(self, loaded: _LoadedFiles, case: Case, mask: Mask, voxels: NDArray[Any]) -> None:
        # A warning without a code may be about an overlap. Any that is not comes again with the files.
        outdated = (*OVERLAP_CODES, UNCODED) if loaded.scans else OVERLAP_CODES
        kept = [warning for warning in case.warnings if warning.code not in outdated]
        kept += loaded.scans.warnings if loaded.scans else ()
        # An approval given to the bare scan must not pass to a mask that nobody has seen.
        update = {
            "warnings": loaded.storable((*kept, *mask.warnings)),
            "state": "new" if case.state == "approved" else case.state,
        }
        try:
            self._project.update_case(
                case.id, lambda now: now.model_copy(update=update) if now.mask == case.mask else now
            )
            self._project.save_mask(case.id, voxels, loaded.origin, case.mask.number if case.mask else None)
        except UserError as error:
            loaded.report_error(loaded.proposed.masks, error)
        else:
            self._count_mask(loaded, mask)

    def _count_mask(self, loaded: _LoadedFiles, mask: Mask) -> None:
        self.result.labelled.append(loaded.proposed.id)
        if loaded.origin == "model":
            self.result.to_approve.append(loaded.proposed.id)
        self.result.overlaps.update({(overlap.winner, overlap.loser) for overlap in mask.overlaps})


def _require_same_scan(case: Case, scans: CaseScans) -> None:
    if not any(scan_digest(volume) == case.scan_digest for volume in scans.volumes):
        raise UserError(
            f"Not used: the project already has a case {case.id} with another scan. "
            "Give this one another case name in the import window, or in a manifest."
        )
