"""A document as HTML or PDF. Both templates take the same plain data, so text is never read as markup."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engine.report.document import Block, Document, Picture, Table

# By picture name.
Svgs = Mapping[str, bytes]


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
