"""Reads one proposed case's files, ready for storing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from engine.core import Notice, UserError
from engine.imaging import Grid
from engine.importing.case_masks import ReadMask, read_case_masks
from engine.importing.channels import CaseScans, read_channels
from engine.importing.deidentification import without_paths
from engine.importing.proposal import Entry, ImportProposal, ProposedCase
from engine.project import Case, Project, repair_scans, scan_digest

REPAIRED = "The project's copy was damaged, and has been replaced with this file."


@dataclass(slots=True)
class LoadedFiles:
    """One proposed case's files as they were read, and the problems with them."""

    proposed: ProposedCase
    existing: Case | None = None
    scans: CaseScans | None = None
    grid: Grid | None = None  # None if the case cannot be used
    masks: list[ReadMask] = field(default_factory=list)  # one for each reader
    problems: list[Notice] = field(default_factory=list)

    def report(self, entries: Sequence[Entry], code: str, text: str) -> None:
        """Lists a problem against the first of `entries`."""
        self.problems.append(Notice(code, text, str(entries[0].source.path), self.proposed.id))

    def report_error(self, entries: Sequence[Entry], error: UserError) -> None:
        """Lists an error against the entry that it is about, or else the first."""
        paths = [str(entry.source.path) for entry in entries]
        path = error.notice.path if error.notice.path in paths else paths[0]
        self.problems.append(error.about(path, self.proposed.id))


def storable_warnings(warnings: Iterable[Notice], case: ProposedCase) -> tuple[Notice, ...]:
    """The warnings without the paths of the case's source files, which may identify someone."""
    sources = [entry.source for entry in (*case.scans, *case.masks)]
    return tuple(dict.fromkeys(Notice(each.code, without_paths(each.text, sources)) for each in warnings))


def load_case(
    project: Project, proposal: ImportProposal, priority: Sequence[str], proposed: ProposedCase
) -> LoadedFiles:
    """Reads a case's scans and masks. What is wrong with them is listed, not raised."""
    loaded = LoadedFiles(proposed)
    try:
        existing = loaded.existing = project.case(proposed.id) if project.has_case(proposed.id) else None
        scans = loaded.scans = read_channels(proposed, proposal) if proposed.scans else None
        if existing and scans:
            _compare_scans(project, loaded, existing, scans)
    except UserError as error:
        loaded.report_error(proposed.scans or proposed.masks, error)
        return loaded
    loaded.grid = existing.grid if existing else scans.channels[0].grid if scans else None
    if loaded.grid is None:
        for entry in proposed.masks:
            loaded.report(
                [entry], "no-scan", "No scan was found for this mask. Add its scan, or pair it by hand."
            )
    elif proposed.masks:
        try:
            loaded.masks = read_case_masks(proposed.masks, loaded.grid, priority, proposal.ignore_value)
        except UserError as error:
            loaded.report_error(proposed.masks, error)
    return loaded


def _compare_scans(project: Project, loaded: LoadedFiles, case: Case, scans: CaseScans) -> None:
    """Raises unless these are the scans that the case has. A damaged copy of one is replaced."""
    if not any(scan_digest(volume) == case.scan_digest for volume in scans.volumes):
        raise UserError(
            f"Not used: the project already has a case {case.id} with another scan. "
            "Give this one another case name in the import window, or in a manifest."
        )
    if repair_scans(project, case, scans.volumes):
        loaded.report(loaded.proposed.scans, "repaired", REPAIRED)
    if len(scans.channels) > len(case.channels):
        new = ", ".join(each.name for each in scans.channels if each.name not in case.channel_names)
        loaded.report(
            loaded.proposed.scans,
            "channel-not-added",
            f"{new} was not added: a case's channels are fixed when it is first imported. "
            "Import the cohort into a new project.",
        )
