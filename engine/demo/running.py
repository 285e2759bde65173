"""The whole job on phantoms: cohort, study, curve, model and report."""

from collections.abc import Callable
from pathlib import Path

from engine.core import Progress, UserError, no_progress
from engine.demo.brain_phantom import BRAIN, RAW_BRAIN
from engine.demo.organ_phantom import ORGAN
from engine.demo.phantom import CASE_PREFIX, PhantomCohort, phantom_id
from engine.demo.prostate_phantom import PROSTATE
from engine.project import Channel, Label, Project, default_colour
from engine.runner import Hardware, LocalPool, run_study
from engine.studies import Run, Study
from engine.workflows import export_model, study_for

COHORTS = {
    "organ": ORGAN,
    "brain": BRAIN,
    "raw-brain": RAW_BRAIN,
    "prostate": PROSTATE,
}
OUTPUT_NAMES = _CURVE, _MODEL, _REPORT = "curve.png", "model.onnx", "report.html"
_STUDY_NAME = "Demo"


def add_phantoms(
    project: Project, cohort: PhantomCohort, count: int | None = None, progress: Progress = no_progress
) -> None:
    """Adds a cohort's labels and labelled phantoms to a project. Those already there are left as they are."""
    project.put_labels(
        Label(value=value, name=name, colour=default_colour(value))
        for value, name in enumerate(cohort.label_names, start=1)
    )
    count = count or cohort.case_count
    for number in range(1, count + 1):
        progress(number, count, "Making phantoms")
        _add_phantom(project, cohort, number, with_mask=True)


def _add_phantom(project: Project, cohort: PhantomCohort, number: int, with_mask: bool) -> None:
    if not project.has_case(case_id := phantom_id(number)):
        volumes, mask = cohort.phantom(number)
        images = [
            (Channel(name=name, grid=volume.grid), volume.voxels)
            for name, volume in zip(cohort.channel_names, volumes, strict=True)
        ]
        project.add_case(case_id, case_id, images, mask if with_mask else None)


def open_demo_project(folder: Path, cohort: str) -> Project:
    """Opens or creates the demo's project. Raises if the folder holds any other."""
    if cohort not in COHORTS:
        raise UserError(f"There is no phantom cohort {cohort!r}. Choose from: {', '.join(COHORTS)}.")
    project = Project.open_or_create(folder)
    labels = tuple(label.name for label in project.info.labels)
    if labels not in ((), COHORTS[cohort].label_names) or any(
        not case.id.startswith(CASE_PREFIX) for case in project.cases()
    ):
        raise UserError("already holds another project. Give the demo a new folder.", path=folder)
    return project


def run_demo(
    project: Project,
    cohort: str,
    progress: Progress,
    on_start: Callable[[Study], None] | None = None,
    on_result: Callable[[Study, Run], None] | None = None,
    overwrite: bool = False,
) -> Study:
    """Makes the phantoms, runs their study, and writes its curve, model and report.

    Run again on the same project, it does only what is left.
    """
    phantoms = COHORTS[cohort]
    with LocalPool(Hardware()) as pool:
        add_phantoms(project, phantoms, progress=progress)
        for number in phantoms.unlabelled_numbers:
            _add_phantom(project, phantoms, number, with_mask=False)
        # From scratch, so that it is the same whether or not pretrained weights are installed.
        request = phantoms.study.model_copy(update={"name": _STUDY_NAME, "start": "scratch"})
        study = study_for(project, request, pool, progress=progress)
        if not study.is_stored:
            study = study.changed(min_steps=phantoms.first_pilot_steps).with_length_reset()
        study = study.store()
        if on_start:
            on_start(study)
        study = run_study(study, pool, progress, on_result)

    from engine.report import save_curve_picture, write_report

    progress(0, 0, "Writing the curve, the model and the report")
    save_curve_picture(study, project.root / _CURVE, overwrite=overwrite)
    export_model(study, project.root / _MODEL, overwrite=overwrite)
    write_report(study, project.root / _REPORT, overwrite=overwrite)
    return study
