"""Reads one proposed case's files, ready for storing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from engine.core import Notice, UserError
from engine.imaging import Grid, Mask, read_mask, turned_to_fit
from engine.importing.binary_masks import PictureStyle
from engine.importing.case_masks import ReadMask, read_case_masks
from engine.importing.channels import CaseScans, read_channels
from engine.importing.deidentification import without_paths
from engine.importing.proposal import Entry, ImportProposal, ProposedCase
from engine.importing.time_frames import FrameCase, drawn_frames, mask_of_frame, scan_of_frame
from engine.project import IGNORE_NAME, Case, Project, repair_scans, scan_digest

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


@dataclass(frozen=True, slots=True)
class CaseLoader:
    """Reads the cases of one import. What is wrong with their files is listed, not raised."""

    project: Project
    proposal: ImportProposal
    style: PictureStyle

    def load(self, priority: Sequence[str], proposed: ProposedCase) -> list[LoadedFiles]:
        """A proposed case's files: as one case, or as one for each time frame that has a mask."""
        loaded = LoadedFiles(proposed)
        try:
            scans = loaded.scans = read_channels(proposed, self.proposal) if proposed.scans else None
        except UserError as error:
            loaded.report_error(proposed.scans, error)
            return [loaded]
        cases = [loaded]
        if scans and (frames := drawn_frames(proposed, scans)):
            cases = [LoadedFiles(frame, scans=scan_of_frame(frame, scans)) for frame in frames]
        elif scans and frames is not None:
            loaded.report(
                proposed.masks,
                "layers-as-structures",
                "Its fourth axis was read as structures, and the scan's as channels. If both are time "
                "frames, save each drawn frame as a scan and a mask of its own, and import those instead.",
            )
        for each in cases:
            self._load_masks(each, priority)
        return cases

    def _load_masks(self, loaded: LoadedFiles, priority: Sequence[str]) -> None:
        project, proposed, scans = self.project, loaded.proposed, loaded.scans
        try:
            existing = loaded.existing = project.case(proposed.id) if project.has_case(proposed.id) else None
            if existing and scans:
                _compare_scans(project, loaded, existing, scans)
        except UserError as error:
            loaded.report_error(proposed.scans or proposed.masks, error)
            return
        grid = loaded.grid = existing.grid if existing else scans.channels[0].grid if scans else None
        if grid is None:
            for entry in proposed.masks:
                loaded.report(
                    [entry], "no-scan", "No scan was found for this mask. Add its scan, or pair it by hand."
                )
        elif proposed.masks:
            try:
                loaded.masks = read_case_masks(
                    proposed.masks, grid, priority, partial(self._read, loaded, grid)
                )
            except UserError as error:
                loaded.report_error(proposed.masks, error)

    def _read(self, loaded: LoadedFiles, grid: Grid, entry: Entry, priority: Sequence[str]) -> Mask:
        if isinstance(loaded.proposed, FrameCase):
            mask = mask_of_frame(entry, loaded.proposed.frame, grid)
        else:
            mask = read_mask(entry.source, grid, priority)
        if entry.source.is_picture:
            mask = self.style.on_black(mask)
        if grid.exif_orientation > 1:
            if loaded.scans:
                mask = turned_to_fit(mask, loaded.scans.volumes[0])
            elif loaded.existing:
                mask = turned_to_fit(mask, self.project.load_channel(loaded.existing, 0))
        ignore_value = self.proposal.ignore_value
        return replace(mask, names=mask.names | {ignore_value: IGNORE_NAME}) if ignore_value else mask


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
