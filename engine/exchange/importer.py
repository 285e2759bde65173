"""Copies a proposed cohort into a project."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import Problem, UserError
from engine.exchange.channels import CaseScans, read_channels
from engine.exchange.labels import LabelBook
from engine.exchange.masks import lead_with_masks_channel, read_case_mask
from engine.exchange.parallel import map_ahead
from engine.exchange.patients import PatientCodes, match_patient_table
from engine.exchange.privacy import series_trail, uid_digest, without_paths
from engine.exchange.proposal import Entry, Proposal, ProposedCase
from engine.imaging.boxes import label_values
from engine.imaging.volume import Mask, Volume
from engine.progress import Progress, no_progress
from engine.project.digests import mask_digest_and_counts, scan_digest
from engine.project.mending import mend_masks, mend_scans
from engine.project.project import Project
from engine.project.records import Case, Origin
from engine.storage.locks import locked

_WHITE = 255  # what picture editors and some exports write for a lone structure
_MENDED = "The project's copy was damaged, and has been replaced with this file."


@dataclass(slots=True)
class ImportResult:
    added: list[str] = field(default_factory=list)
    labelled: list[str] = field(default_factory=list)  # the cases, new or not, that got a mask
    to_approve: list[str] = field(default_factory=list)  # those whose mask is a model's
    unchanged: list[str] = field(default_factory=list)
    patients_changed: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    overlaps: Counter[tuple[str, str]] = field(default_factory=Counter)  # cases, by winner and loser

    @property
    def overlapping_structures(self) -> list[str]:
        """Those that lost least often come first."""
        names = dict.fromkeys(name for pair in self.overlaps for name in pair)
        losses = Counter(loser for _, loser in self.overlaps.elements())
        return sorted(names, key=losses.__getitem__)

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
        told = [f"{n:,} {'case' if n == 1 else 'cases'} {what}" for what, n in parts.items() if n]
        approval = " Approve a model's masks before a study can use them." if self.to_approve else ""
        return f"{', '.join(told) or 'No case came in'}.{approval}"


def import_cohort(
    project: Project,
    proposal: Proposal,
    patient_table: Path | None = None,
    priority: Sequence[str] = (),
    progress: Progress = no_progress,
) -> ImportResult:
    """Adds what is new. Structures named in `priority` win overlaps. Stopping leaves only whole cases."""
    # Two at once could give one label value to different structures.
    with locked(
        project.root / ".lock-import", f"{project.root}: another import is running. Try again later."
    ):
        return _import_cohort(project, proposal, patient_table, priority, progress)


def _import_cohort(
    project: Project,
    proposal: Proposal,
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
    for done, reading in enumerate(map_ahead(run.read, cases)):
        progress(done, len(cases), f"Importing {reading.proposed.id}")
        run.store(reading)
    run.store_white_masks(progress)
    return run.result


@dataclass(slots=True)
class _Reading:
    proposed: ProposedCase
    existing: Case | None
    scans: CaseScans | None = None
    mask: Mask | None = None
    values: list[int] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    failed: bool = False

    @property
    def origin(self) -> Origin:
        return "model" if any(entry.by_model for entry in self.proposed.masks) else "imported"

    def storable(self, warnings: Sequence[str]) -> tuple[str, ...]:
        sources = [entry.source for entry in (*self.proposed.scans, *self.proposed.masks)]
        return tuple(dict.fromkeys(without_paths(warning, sources) for warning in warnings))

    def report(self, entries: Sequence[Entry], message: str) -> None:
        """Against the entry that the message names, or else the first."""
        paths = [str(entry.source.path) for entry in entries]
        path = next((path for path in paths if message.startswith(f"{path}: ")), paths[0])
        self.problems.append(Problem(path, message.removeprefix(f"{path}: "), self.proposed.id))


class _Import:
    """Cases are read on several threads but stored in order, so label values never depend on timing."""

    def __init__(
        self,
        project: Project,
        proposal: Proposal,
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

    def read(self, proposed: ProposedCase) -> _Reading:
        reading = _Reading(proposed, None)
        try:
            if self._project.has_case(proposed.id):
                reading.existing = self._project.case(proposed.id)
            existing = reading.existing
            if proposed.scans:
                reading.scans = read_channels(proposed, self._proposal)
                if existing:
                    _require_same_scan(existing, reading.scans)
                    if mend_scans(self._project, existing, reading.scans.volumes):
                        reading.report(proposed.scans, _MENDED)
                    own = {channel.name for channel in existing.channels}
                    if len(reading.scans.channels) > len(own):
                        new = ", ".join(c.name for c in reading.scans.channels if c.name not in own)
                        message = (
                            f"{new} was not added: a case's channels are fixed when it is first imported."
                        )
                        reading.report(proposed.scans, f"{message} Import the cohort into a new project.")
        except UserError as error:
            reading.report(proposed.scans or proposed.masks, str(error))
            reading.failed = True
            return reading
        grid = existing.grid if existing else reading.scans.channels[0].grid if reading.scans else None
        if grid is None:
            for entry in proposed.masks:
                reading.report([entry], "No scan was found for this mask. Add its scan, or pair it by hand.")
            reading.failed = True
        elif proposed.masks:
            try:
                reading.mask = read_case_mask(proposed.masks, grid, self._priority)
                reading.values = label_values(reading.mask.volume.voxels)
            except UserError as error:
                reading.report(proposed.masks, str(error))
        return reading

    def store(self, reading: _Reading, hold_white: bool = True) -> None:
        proposed, mask = reading.proposed, reading.mask
        if mask and hold_white and reading.values == [_WHITE] and not self._labels.is_named(mask, _WHITE):
            self._white.append(replace(proposed, scans=()))
            reading.mask = None
        if reading.existing and not reading.failed:
            self._add_mask(reading, reading.existing)
            if self._patients[proposed.id] and reading.existing.patient == proposed.id:
                self.set_patient(proposed.id)
        elif reading.scans and not reading.failed:
            self._add_case(reading, reading.scans)
        self.result.problems += reading.problems

    def store_white_masks(self, progress: Progress) -> None:
        """A 0/255 mask can be understood only once the cohort's other labels are known."""
        others = [] if _WHITE in self._labels.labels else list(self._labels.labels.values())
        for done, reading in enumerate(map_ahead(self.read, self._white)):
            progress(done, len(self._white), f"Importing the mask of {reading.proposed.id}")
            if reading.mask and len(others) == 1:
                value, volume = others[0].value, reading.mask.volume
                voxels = (volume.voxels > 0).astype(np.min_scalar_type(value)) * value
                warning = f"Its mask holds 255 where the others hold {value}, and was read as {value}."
                warnings = (*reading.mask.warnings, warning)
                reading.mask = Mask(Volume(voxels, volume.grid), {value: others[0].name}, warnings=warnings)
                reading.values = [value]
            elif reading.mask and others:
                reading.mask = None
                reading.report(
                    reading.proposed.masks,
                    f"Not used: it holds only the value 255, and the other masks have {len(others)} labels. "
                    "Import it again with the name of its structure, as in 255=Liver.",
                )
            self.store(reading, hold_white=False)
        self.result.unchanged = sorted(
            set(self.result.unchanged) - {*self.result.added, *self.result.labelled}
        )

    def _add_case(self, reading: _Reading, scans: CaseScans) -> None:
        case_id, mask, source = reading.proposed.id, reading.mask, reading.proposed.scans[0].source
        self._project.add_case(
            case_id,
            self._patients[case_id] or case_id,
            [(channel, volume.voxels) for channel, volume in zip(scans.channels, scans.volumes, strict=True)],
            self._labels.renumber(mask, reading.values) if mask else None,
            reading.origin,
            warnings=reading.storable((*scans.warnings, *(mask.warnings if mask else ()))),
            series_digest=uid_digest(source.series_uid) if source.series_uid else "",
            series_trail=series_trail(source) if source.series_uid else (),
        )
        self.result.added.append(case_id)
        if mask:
            self._count_mask(reading, mask)

    def _add_mask(self, reading: _Reading, case: Case) -> None:
        mask = reading.mask
        if mask is None:
            self.result.unchanged.append(case.id)
            return
        voxels = self._labels.renumber(mask, reading.values)
        digest, digests = mask_digest_and_counts(voxels)[0], [version.digest for version in case.versions]
        untouched = case.state != "approved" and all(
            version.origin == "imported" for version in case.versions
        )
        resolves_anew = bool(self._priority and mask.overlaps) and untouched and [digest] != digests[-1:]
        if case.mask is None or resolves_anew:
            self._save_version(reading, case, mask, voxels)
            return
        if mend_masks(self._project, case, voxels, digest):
            reading.report(reading.proposed.masks, _MENDED)
        self.result.unchanged.append(case.id)
        self.result.overlaps.update((overlap.winner, overlap.loser) for overlap in mask.overlaps)
        if digest not in digests:
            message = f"Not used: {case.id} already has another mask in the project, which was kept."
            reading.report(reading.proposed.masks, message)

    def _save_version(self, reading: _Reading, case: Case, mask: Mask, voxels: NDArray[Any]) -> None:
        kept = (warning for warning in case.warnings if "overlap" not in warning)
        # An approval given to the bare scan must not pass to a mask that nobody has seen.
        update = {
            "warnings": reading.storable((*kept, *mask.warnings)),
            "state": "new" if case.state == "approved" else case.state,
        }
        try:
            self._project.update_case(
                case.id, lambda now: now.model_copy(update=update) if now.mask == case.mask else now
            )
            self._project.save_mask(case.id, voxels, reading.origin, case.mask.number if case.mask else None)
        except UserError as error:
            reading.report(reading.proposed.masks, str(error))
        else:
            self._count_mask(reading, mask)

    def _count_mask(self, reading: _Reading, mask: Mask) -> None:
        self.result.labelled.append(reading.proposed.id)
        if reading.origin == "model":
            self.result.to_approve.append(reading.proposed.id)
        self.result.overlaps.update({(overlap.winner, overlap.loser) for overlap in mask.overlaps})


def _require_same_scan(case: Case, scans: CaseScans) -> None:
    if not any(scan_digest(volume) == case.scan_digest for volume in scans.volumes):
        raise UserError(
            f"Not used: the project already has a case {case.id} with another scan. "
            "Give this one another case name in the import window, or in a manifest."
        )
