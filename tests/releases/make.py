"""Makes this release's project, study and model, which every later release must open.

Run it once for each release: python -m tests.releases.make. It needs the pretrained weights, and
never replaces an archive.
"""

import json
import os
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

from engine.editing.edits import Edit
from engine.imaging.grid import Grid
from engine.maintenance.disk_space import clear_study
from engine.project.display import DisplaySettings
from engine.project.project import Project
from engine.project.records import Channel, Label
from engine.project.review_state import set_drawn_labels, set_note, set_state
from engine.project.session import EditSession
from engine.runner.coordinator import run_study
from engine.runner.local_workers import Hardware, LocalPool
from engine.studies.design import design_study
from engine.studies.request import StudyRequest
from engine.workflows.models import export_model
from tests.cohorts import blob_case

CORNER = (slice(14, 16), slice(14, 16), slice(10, 12))


def add_cases(project):
    project.put_labels(
        [Label(value=1, name="Outer", colour="#ff5c5c"), Label(value=5, name="Inner", colour="#3ddc84")]
    )
    for number in range(11):
        scan, mask = blob_case(number)
        grid = Grid.from_spacing(scan.shape, (1, 1, 1.5))
        images = [(Channel(name="T1", grid=grid), scan), (Channel(name="T2", grid=grid), 400 - scan)]
        project.add_case(f"case{number:02}", f"patient{number:02}", images, mask if number < 10 else None)


def paint_corner(session):
    session.editor.apply(Edit(CORNER, np.ones((2, 2, 2), bool), 1))
    session.editor.finish()


def train(project, **asked):
    """A study with a narrow network, which keeps the archive small."""
    study = design_study(project, StudyRequest(steps=80, target=0.8, **asked))
    plan = study.record.plan
    encoder = plan.network.encoder and plan.network.encoder.model_copy(update={"components": 8, "width": 8})
    narrow = plan.network.model_copy(update={"widths": (12,) * len(plan.network.widths), "encoder": encoder})
    study = study.changed(plan=plan.model_copy(update={"network": narrow})).store()
    with LocalPool(Hardware(workers=1, devices="cpu")) as pool:
        return run_study(study, pool)


def make_folded_project(folder):
    """A region, sites, an undrawn structure, and a pretrained, self-trained study in folds."""
    project = Project.open_or_create(folder / "folded")
    add_cases(project)
    project.put_labels([project.info.labels[0].model_copy(update={"includes": (5,)})])
    for number, case in enumerate(project.cases()):
        project.update_case(
            case.id, lambda each, site="AB"[number % 2]: each.model_copy(update={"site": site})
        )
    set_drawn_labels(project, "case04", [1])
    study = train(project, name="Folded", sizes=(2, 4), folds=2, start="pretrained")
    clear_study(study, ["caches"])
    (folder / "folded-dice.json").write_text(json.dumps([result.dice() for _, result in study.results()]))


def main():
    os.environ["LOGNAME"] = "reader"  # the author of every mask
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        project = Project.open_or_create(folder / "project")
        add_cases(project)
        with EditSession(project, "case00") as session:
            paint_corner(session)
            session.save("Corner")
        set_state(project, "case00", "approved")
        set_note(project, "case01", "Größe <b>prüfen</b>")
        study = train(project, name="First", sizes=(2, 4, 8), test_share=0.2, start="scratch")
        export_model(study, folder / "model.onnx")
        with EditSession(project, "case10") as session:
            paint_corner(session)  # stays in its journal
        DisplaySettings(opacity=0.5, last_case_id="case03").save(project)
        (folder / "dice.json").write_text(json.dumps([result.dice() for _, result in study.results()]))
        make_folded_project(folder)
        with zipfile.ZipFile(
            Path(__file__).with_name(f"{version('segladder')}.zip"), "x", zipfile.ZIP_DEFLATED
        ) as archive:
            for path in sorted(folder.rglob("[!.]*")):
                if path.is_file():
                    archive.write(path, path.relative_to(folder))


if __name__ == "__main__":
    main()
