"""`segladder export`."""

from pathlib import Path

from engine.cli.output import print_json


def export(
    project: Path, out: Path, /, *, name: str | None = None, size: int | None = None, json: bool = False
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
        The training size; by default, the largest.
    json
        Print one JSON object.
    """
    from engine.project.project import Project
    from engine.runner.exporting import export_model, model_run
    from engine.studies.study import Study

    study = Study.open(Project.open(project), name)
    run, result = model_run(study, size)
    export_model(study, out, run.size)
    if json:
        print_json({"model": str(out), "name": study.name, "size": run.size, "dice": result.dice()})
    else:
        print(f"{out}: trained on {run.size} cases; Dice {result.dice() or 0:.3f} on the test set.")
