"""Writes a project's masks in the formats that other programs read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from engine.core import Notice, Progress, UserError, no_progress
from engine.imaging import Mask, Source, find_sources, mask_format, mask_path, write_mask
from engine.importing import follow_trail, series_trail, uid_digest
from engine.project import Case, Project, is_unapproved_draft
from engine.storage import OutputWriter


class SeriesMoved(UserError):
    """The error for DICOM series that are not where they were imported from.

    Nothing was written. Ask where the files are, and try again with that as `search`.
    """


@dataclass(slots=True)
class ExportResult:
    """The ids of the cases that were written, and why the others were not."""

    written: list[str] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)


def export_masks(
    project: Project,
    folder: Path,
    format: str = "nifti",
    case_ids: Sequence[str] | None = None,
    search: Sequence[Path] = (),
    progress: Progress = no_progress,
) -> ExportResult:
    """Writes the latest mask of each case; by default, of every case that is not excluded."""
    needs_series, snapshot = mask_format(format).needs_series, project.snapshot()
    chosen = snapshot.included if case_ids is None else map(snapshot.case, case_ids)
    cases = list({case.id: case for case in chosen if case.mask}.values())
    if not cases:
        raise UserError("has no masks to export. Import or draw some first.", path=project.root)
    writer = OutputWriter(mask_path(folder, case.id, format) for case in cases)
    series = _find_series(project, cases, search, progress) if needs_series else {}
    names = {label.value: label.name for label in snapshot.labels}
    colours = {label.value: label.colour for label in snapshot.labels}
    result = ExportResult()
    for done, case in enumerate(cases):
        progress(done, len(cases), f"Exporting {case.id}")
        try:
            if needs_series and case.id not in series:
                cause = (
                    "Its DICOM series was not found" if case.series_digest else "It did not come from DICOM"
                )
                raise UserError(f"{cause}, so {format} cannot refer to it. Export it in another format.")
            mask = Mask(project.load_mask(case), names, colours)
            save = partial(
                write_mask,
                mask,
                format=format,
                series=series.get(case.id),
                automatic=is_unapproved_draft(case),
            )
            writer.write(mask_path(folder, case.id, format), save)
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
