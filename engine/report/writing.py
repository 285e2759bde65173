"""Writes a study's report, with its figures and per-case results beside it."""

from dataclasses import dataclass
from pathlib import Path

from engine.core import Progress, UserError, no_progress
from engine.curves import PLATEAU_GAIN
from engine.report.analyses.example import EXAMPLE_PICTURE
from engine.report.analyses.sections import analysis_sections
from engine.report.composing import compose
from engine.report.rendering import html_bytes, pdf_bytes
from engine.report.scores import CASE_COLUMNS, case_rows
from engine.report.style import figure_bytes
from engine.storage import OutputWriter
from engine.studies import Study

_RENDERERS = {".html": html_bytes, ".htm": html_bytes, ".pdf": pdf_bytes}


@dataclass(frozen=True, slots=True)
class ReportFiles:
    report: Path
    figures: list[Path]
    cases: Path


def write_report(
    study: Study, path: Path, plateau_gain: float = PLATEAU_GAIN, progress: Progress = no_progress
) -> ReportFiles:
    """HTML or PDF, by the suffix. Nothing is written until all of it has been made."""
    render = _RENDERERS.get(path.suffix.lower())
    if render is None or path.is_dir():
        raise UserError("a report is a file whose name ends in .html or .pdf.", path=path)
    results = study.results()
    if not results:
        raise UserError(f"Study {study.name!r} has no finished run yet. Let it run, or resume it.")

    snapshot = study.project.snapshot()
    analyses = analysis_sections(study, study.validity(snapshot), progress)
    progress(0, 0, "Fitting the curves")
    document = compose(study, snapshot, results, plateau_gain, analyses)
    drawn: dict[str, dict[str, bytes]] = {"svg": {}, "png": {}}
    for done, picture in enumerate(document.pictures):
        progress(done, len(document.pictures), "Drawing the figures")
        for kind, by_name in drawn.items():
            by_name[picture.name] = figure_bytes(picture.figure, kind)
    folder, table = path.with_name(f"{path.stem}-figures"), path.with_name(f"{path.stem}-cases.csv")
    figures = {folder / f"{name}.{kind}": content for kind in drawn for name, content in drawn[kind].items()}
    # An earlier report's slice may be of a case that has been excluded since.
    stale = {folder / f"{EXAMPLE_PICTURE}.{kind}" for kind in drawn} - figures.keys()
    paths = [path, table, *figures, *stale]
    writer = OutputWriter(paths, replaceable=paths)
    for file, content in {path: render(document, drawn["svg"]), **figures}.items():
        writer.write_bytes(file, content)
    for file in stale:
        writer.remove(file)
    writer.write_csv(table, CASE_COLUMNS, case_rows(study, results))
    return ReportFiles(path, list(figures), table)
