"""Writes a project's masks in the formats that other programs read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.core import Notice, Progress, UserError, no_progress
from engine.imaging import Mask, Source, default_mask_format, find_sources, mask_format, mask_path
from engine.importing import Provenance, follow_trail, series_trail, stage_mask, uid_digest
from engine.project import IGNORE_NAME, Case, Project, Snapshot
from engine.storage import OutputWriter, distinct_stems, file_stem

_IGNORE_COLOUR = "#808080"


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
    format: str | None = None,
    case_ids: Sequence[str] | None = None,
    search: Sequence[Path] = (),
    progress: Progress = no_progress,
    overwrite: bool = False,
) -> ExportResult:
    """Writes the latest mask of each case; by default, of every case that is not excluded.

    Without a `format`, a picture's mask is a PNG and any other is NIfTI.
    """
    needs_series, snapshot = format is not None and mask_format(format).needs_series, project.snapshot()
    chosen = snapshot.included if case_ids is None else map(snapshot.case, case_ids)
    cases = list({case.id: case for case in chosen if case.mask}.values())
    if not cases:
        raise UserError("has no masks to export. Import or draw some first.", path=project.root)
    result = ExportResult()
    stems = export_stems(snapshot.cases, cases, result.problems)
    formats = {case.id: format or default_mask_format(case.grid) for case in cases}
    paths = {case.id: mask_path(folder, stems[case.id], formats[case.id]) for case in cases}
    origins = {paths[case.id]: f"{project.root} {case.scan_digest}" for case in cases}
    writer = OutputWriter(folder, origins, lambda path: origins[path], overwrite=overwrite)
    series = _find_series(project, cases, search, progress) if needs_series else {}
    for done, case in enumerate(cases):
        progress(done, len(cases), f"Exporting {case.id}")
        try:
            if needs_series and case.id not in series:
                cause = (
                    "Its DICOM series was not found" if case.series_digest else "It did not come from DICOM"
                )
                raise UserError(f"{cause}, so {format} cannot refer to it. Export it in another format.")
            mask, provenance = _named_mask(snapshot, case), Provenance.of_case(case, snapshot.labels)
            writer.commit(
                [stage_mask(writer, paths[case.id], mask, provenance, formats[case.id], series.get(case.id))]
            )
            result.written.append(case.id)
        except UserError as error:
            result.problems.append(error.about(case=case.id))
    return result


def export_stems(every_id: Iterable[str], cases: Iterable[Case], problems: list[Notice]) -> dict[str, str]:
    """The name of each case's files. `problems` hears of those that had to be told from another case's."""
    stems = distinct_stems(every_id)
    for case in (case for case in cases if stems[case.id] != file_stem(case.id)):
        text = (
            f"Written as {stems[case.id]}: another id differs only in letter case, which many disks ignore."
        )
        problems.append(Notice("renamed", text, case=case.id))
    return stems


def _named_mask(snapshot: Snapshot, case: Case) -> Mask:
    drawable = [label for label in snapshot.labels if not label.is_union]
    names = {label.value: label.name for label in drawable}
    colours = {label.value: label.colour for label in drawable}
    if snapshot.ignore_value and case.versions[-1].unknown_voxels:
        names[snapshot.ignore_value], colours[snapshot.ignore_value] = IGNORE_NAME, _IGNORE_COLOUR
    return Mask(snapshot.store.load_mask(case), names, colours)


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
