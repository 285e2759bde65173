"""Writes a study's report as HTML or PDF, with its figures and per-case results beside it.

Both templates take the same plain data, so text is never read as markup.
"""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engine.core import Progress, UserError, no_progress
from engine.curves import PLATEAU_GAIN
from engine.report.analyses.example import EXAMPLE_PICTURE
from engine.report.analyses.sections import analysis_sections
from engine.report.composing import compose
from engine.report.document import Block, Document, Picture, Table
from engine.report.scores import CASE_COLUMNS, case_rows
from engine.report.style import figure_bytes
from engine.storage import OutputWriter
from engine.studies import Study

# By picture name.
Svgs = Mapping[str, bytes]


@dataclass(frozen=True, slots=True)
class ReportFiles:
    """The paths of a written report, its figures and its table of per-case results."""

    report: Path
    figures: list[Path]
    cases: Path


def write_report(
    study: Study,
    path: Path,
    plateau_gain: float = PLATEAU_GAIN,
    progress: Progress = no_progress,
    overwrite: bool = False,
) -> ReportFiles:
    """Writes the report as HTML or PDF, by the suffix. Nothing is written until all of it has been made."""
    render = _RENDERERS.get(path.suffix.lower())
    if render is None or path.is_dir():
        raise UserError("a report is a file whose name ends in .html or .pdf.", path=path)
    results = study.results()
    if not results:
        raise UserError(f"Study {study.name!r} has no finished run yet. Let it run, or resume it.")

    folder, table = path.with_name(f"{path.stem}-figures"), path.with_name(f"{path.stem}-cases.csv")
    writer_of = partial(OutputWriter, path.parent, origin=str(study.record.created), overwrite=overwrite)
    writer_of([path, table])  # most refusals need not wait for the figures

    snapshot = study.project.snapshot()
    analyses = analysis_sections(study, study.validity(snapshot), progress)
    progress(0, 0, "Fitting the curves")
    document = compose(study, snapshot, results, plateau_gain, analyses)
    drawn: dict[str, dict[str, bytes]] = {"svg": {}, "png": {}}
    for done, picture in enumerate(document.pictures):
        progress(done, len(document.pictures), "Drawing the figures")
        for kind, by_name in drawn.items():
            by_name[picture.name] = figure_bytes(picture.figure, kind)
    figures = {folder / f"{name}.{kind}": content for kind in drawn for name, content in drawn[kind].items()}
    # An earlier report's slice may be of a case that has been excluded since.
    stale = {folder / f"{EXAMPLE_PICTURE}.{kind}" for kind in drawn} - figures.keys()
    writer = writer_of([path, table, *figures, *stale])
    for file, content in {path: render(document, drawn["svg"]), **figures}.items():
        writer.write_bytes(file, content)
    for file in stale:
        writer.remove(file)
    writer.write_csv(table, CASE_COLUMNS, case_rows(study, results))
    return ReportFiles(path, list(figures), table)


def html_bytes(document: Document, svgs: Svgs) -> bytes:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    encoded = {name: base64.b64encode(svg).decode() for name, svg in svgs.items()}
    page = environment.from_string(_template("report.html")).render(**_plain(document), svgs=encoded)
    return page.encode(errors="replace")


def pdf_bytes(document: Document, svgs: Svgs) -> bytes:
    import matplotlib
    import typst

    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "report.typ").write_text(_template("report.typ"), encoding="utf-8")
        (folder / "report.json").write_text(json.dumps(_plain(document)), encoding="utf-8")
        for picture, svg in svgs.items():
            (folder / f"{picture}.svg").write_bytes(svg)
        # The figures' typeface, which is thus at hand on every machine.
        fonts = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
        return typst.compile(str(folder / "report.typ"), font_paths=[str(fonts)])


def _template(name: str) -> str:
    return (files("resources") / "report" / name).read_text(encoding="utf-8")


def _plain(document: Document) -> dict[str, Any]:
    counts = {Picture: 0, Table: 0}

    def plain(block: Block) -> dict[str, Any]:
        fields = (
            {"name": block.name, "caption": block.caption} if isinstance(block, Picture) else asdict(block)
        )
        if isinstance(block, Picture | Table) and block.caption:
            counts[type(block)] += 1
            fields["number"] = f"{'Table' if isinstance(block, Table) else 'Figure'} {counts[type(block)]}."
        return {"kind": type(block).__name__, **fields}

    sections = [{"title": each.title, "blocks": list(map(plain, each.blocks))} for each in document.sections]
    return {
        "title": document.title,
        "subtitle": document.subtitle,
        "footer": document.footer,
        "sections": sections,
    }


_RENDERERS = {".html": html_bytes, ".htm": html_bytes, ".pdf": pdf_bytes}
