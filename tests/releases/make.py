"""Makes this release's project, study and model, which every later release must open.

Run it once for each release: python -m tests.releases.make. It never replaces an archive.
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
from engine.project.display import DisplaySettings
from engine.project.project import Project
from engine.project.records import Channel, Label
from engine.project.review_state import set_note, set_state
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


def train(project):
    study = design_study(project, StudyRequest(name="First", sizes=(2, 4, 8), steps=80, target=0.8))
    plan = study.record.plan
    narrow = plan.network.model_copy(update={"widths": (12,) * len(plan.network.widths)})
    study = study.changed(plan=plan.model_copy(update={"network": narrow})).store()
    with LocalPool(Hardware(workers=1, devices="cpu")) as pool:
        return run_study(study, pool)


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
        study = train(project)
        export_model(study, folder / "model.onnx")
        with EditSession(project, "case10") as session:
            paint_corner(session)  # stays in its journal
        DisplaySettings(opacity=0.5, last_case_id="case03").save(project)
        (folder / "dice.json").write_text(json.dumps([result.dice() for _, result in study.results()]))
        with zipfile.ZipFile(
            Path(__file__).with_name(f"{version('segladder')}.zip"), "x", zipfile.ZIP_DEFLATED
        ) as archive:
            for path in sorted(folder.rglob("[!.]*")):
                if path.is_file():
                    archive.write(path, path.relative_to(folder))


if __name__ == "__main__":
    main()
