"""Writes a project's masks in the formats that other programs read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.core import Notice, Progress, UserError, no_progress
from engine.imaging import DICOM_FORMATS, Mask, MaskFormat, Source, find_sources, mask_path, write_mask
from engine.importing import follow_trail, series_trail, uid_digest
from engine.project import Case, Project


class SeriesMoved(UserError):
    """Nothing was written. Ask where the DICOM files are now, and try again with that as `search`."""


@dataclass(slots=True)
class ExportResult:
    written: list[str] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)


def export_masks(
    project: Project,
    folder: Path,
    format: MaskFormat = "nifti",
    case_ids: Sequence[str] | None = None,
    search: Sequence[Path] = (),
    progress: Progress = no_progress,
) -> ExportResult:
    """The latest mask of each case; by default, of every case that is not excluded."""
    chosen = [project.case(case_id) for case_id in case_ids] if case_ids is not None else project.cases()
    cases = [case for case in chosen if case.mask and (case_ids is not None or case.state != "excluded")]
    if not cases:
        raise UserError("has no masks to export. Import or draw some first.", path=project.root)
    for case in cases:
        if (target := mask_path(folder, case.id, format)).exists():
            raise UserError("would be overwritten. Choose a new or empty folder.", path=target)
    series = _find_series(project, cases, search, progress) if format in DICOM_FORMATS else {}
    labels = project.info.labels
    names = {label.value: label.name for label in labels}
    colours = {label.value: label.colour for label in labels}
    result = ExportResult()
    for done, case in enumerate(cases):
        progress(done, len(cases), f"Exporting {case.id}")
        try:
            if format in DICOM_FORMATS and case.id not in series:
                cause = (
                    "Its DICOM series was not found" if case.series_digest else "It did not come from DICOM"
                )
                raise UserError(f"{cause}, so {format} cannot refer to it. Export it in another format.")
            mask, path = Mask(project.load_mask(case), names, colours), mask_path(folder, case.id, format)
            unchecked = case.state != "approved" and case.versions[-1].model_help == "draft"
            write_mask(mask, path, format, series.get(case.id), automatic=unchecked)
            result.written.append(case.id)
        except UserError as error:
            result.problems.append(error.about(case=case.id))
    return result


def _find_series(
    project: Project, cases: Sequence[Case], search: Sequence[Path], progress: Progress
) -> dict[str, Source]:
    cases = [case for case in cases if case.series_digest]
    if not cases:
        raise UserError("none of these cases came from DICOM. Choose NIfTI or .seg.nrrd.", path=project.root)
    offered = (source for path in search for source in find_sources(path.absolute(), progress)[0])
    by_digest = {uid_digest(source.series_uid): source for source in offered if source.series_uid}
    found = {}
    for done, case in enumerate(cases):
        progress(done, len(cases), f"Finding the series of {case.id}")
        if source := by_digest.get(case.series_digest):
            _remember(project, case, source)
        if source := source or follow_trail(case):
            found[case.id] = source
    moved = [case.id for case in cases if case.id not in found]
    if moved and not (search and found):
        raise SeriesMoved(
            f"The DICOM series of {moved[0]}{f' and {len(moved) - 1:,} more cases' if moved[1:] else ''} "
            f"{'is not in that folder' if search else 'has moved since the import'}. The project keeps no "
            "patient's identity, so it must be read there. Name the folder that holds the series now."
        )
    return found


def _remember(project: Project, case: Case, source: Source) -> None:
    project.update_case(case.id, lambda now: now.model_copy(update={"series_trail": series_trail(source)}))
