"""Writes a study's report, with its figures and per-case results beside it."""

from dataclasses import dataclass
from pathlib import Path

from engine.core import Progress, UserError, no_progress
from engine.curves import PLATEAU_GAIN
from engine.report.analyses.sections import analysis_sections
from engine.report.composing import compose
from engine.report.rendering import html_bytes, pdf_bytes
from engine.report.scores import CASE_COLUMNS, case_rows
from engine.report.style import figure_bytes
from engine.storage import write_bytes, write_csv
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

    analyses = analysis_sections(study, progress)
    progress(0, 0, "Fitting the curves")
    document = compose(study, results, plateau_gain, analyses)
    drawn: dict[str, dict[str, bytes]] = {"svg": {}, "png": {}}
    for done, picture in enumerate(document.pictures):
        progress(done, len(document.pictures), "Drawing the figures")
        for kind, by_name in drawn.items():
            by_name[picture.name] = figure_bytes(picture.figure, kind)
    write_bytes(path, render(document, drawn["svg"]))

    files = ReportFiles(path, [], path.with_name(f"{path.stem}-cases.csv"))
    for kind, by_name in drawn.items():
        for name, content in by_name.items():
            files.figures.append(path.with_name(f"{path.stem}-figures") / f"{name}.{kind}")
            write_bytes(files.figures[-1], content)
    write_csv(files.cases, CASE_COLUMNS, case_rows(study, results))
    return files
