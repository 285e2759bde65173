"""`segladder report`, `export`, `compare` and `import-results`: what a finished study gives."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from engine.cli.options import Overwrite
from engine.cli.output import note, print_json, terminal_progress
from engine.core import UserError, texts


def report(
    project: Path,
    /,
    *,
    out: Path,
    name: str | None = None,
    plateau_gain: float = 0.02,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """Write a study's report, with its figures and per-case results beside it.

    Parameters
    ----------
    project
        The project's folder.
    out
        The .html or .pdf file to write.
    name
        The study; by default, the latest.
    plateau_gain
        The plateau starts where doubling the cases adds less than this.
    json
        Print one JSON object.
    """
    from engine.project import Project
    from engine.report import write_report
    from engine.studies import Study

    if not 0 < plateau_gain < 1:
        raise UserError(f"--plateau-gain {plateau_gain:g}: must lie between 0 and 1, such as 0.02.")
    study = Study.open(Project.open(project), name)
    with terminal_progress() as progress:
        files = write_report(study, out, plateau_gain, progress, overwrite)
    if json:
        figures = list(map(str, files.figures))
        print_json({"name": study.name, "report": str(out), "figures": figures, "cases": str(files.cases)})
    else:
        print(f"Report: {out}\nFigures: {files.figures[0].parent}\nPer-case results: {files.cases}")


def export(
    project: Path,
    out: Path,
    /,
    *,
    name: str | None = None,
    size: int | None = None,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """Write a study's model as one self-contained ONNX file.

    Parameters
    ----------
    project
        The project's folder.
    out
        The .onnx file to write.
    name
        The study; by default, the latest.
    size
        The training size. By default the largest, or all cases if the study is cross-validated.
    json
        Print one JSON object.
    """
    from engine.inference import UNMEASURED
    from engine.project import Project
    from engine.runner import model_run
    from engine.studies import Study
    from engine.workflows import export_model

    study = Study.open(Project.open(project), name)
    run, result = model_run(study, size)
    warnings = export_model(study, out, run.size, overwrite)
    for warning in warnings:
        note(f"Warning: {warning}")
    if json:
        print_json(
            {
                "model": str(out),
                "name": study.name,
                "size": run.size,
                "dice": result.dice(),
                "warnings": texts(warnings),
            }
        )
    else:
        dice = result.dice()
        score = UNMEASURED if dice is None else f"Dice {dice:.3f} on the test set"
        if dice is not None and run.fold:
            score = f"Dice {dice:.3f} on the {len(run.test_cases)} cases that it held out"
        elif dice is not None and not run.test_cases:
            score = f"Dice {dice:.3f} in cross-validation, with {study.record.sizes[-1]} cases a fold"
        print(f"{out}: trained on {run.size} cases; {score}.")


def compare(
    project: Path,
    first: str,
    second: str,
    /,
    *,
    target: str | None = None,
    metric: str | None = None,
    json: bool = False,
) -> None:
    """Give the paired difference between two studies, and the cases that each needs.

    Parameters
    ----------
    project
        The project's folder.
    first
        A study's name.
    second
        Another study's name. Differences are its score minus the first's.
    target
        The target for both, as `study` takes it. By default, the first study's.
    metric
        The metric for both, as `study` takes it. By default, the first study's.
    json
        Print one JSON object.
    """
    from engine.cli.study_output import print_comparison
    from engine.project import Project
    from engine.studies import Study, StudyRequest, compare_studies, typed_goal

    opened = Project.open(project)
    studies = Study.open(opened, first), Study.open(opened, second)
    goal = StudyRequest.model_validate(typed_goal(studies[0], metric, target))
    print_comparison(*studies, compare_studies(*studies, goal), json)


def import_results_command(
    project: Path,
    results: Path,
    /,
    *,
    name: str | None = None,
    new_name: Annotated[str | None, Parameter(name="--as")] = None,
    target: str | None = None,
    json: bool = False,
) -> None:
    """Read nnU-Net's results on a ladder from `export-nnunet --ladder` back, as a study of their own.

    Parameters
    ----------
    project
        The project's folder.
    results
        nnU-Net's results folder, such as nnUNet_results/Dataset501_Name.
    name
        The study that was exported. It is needed only if the folder holds nothing but the summaries.
    new_name
        The new study's name. By default, the exported one's with -nnunet and the configuration.
    target
        The target, as `study` takes it. By default, the exported study's.
    json
        Print one JSON object, as `study` does.
    """
    from engine.cli.study_output import print_study
    from engine.project import Project
    from engine.studies import StudyRequest, typed_goal, with_goal
    from engine.workflows import import_nnunet_results

    study = import_nnunet_results(Project.open(project), results, name, new_name)
    study = with_goal(study, StudyRequest.model_validate(typed_goal(study, None, target))).store()
    if missing := len(study.runs) - len(study.results()):
        note(
            f"Warning: {missing} of {len(study.runs)} folds have no summary yet. Import again once they have."
        )
    print_study(study, json)
