"""`segladder preprocess`."""

from pathlib import Path
from typing import Literal

from engine.cli.output import note, print_json, terminal_progress
from engine.errors import UserError


def preprocess(
    project: Path,
    /,
    *,
    out: Path,
    recipe: Literal["fast", "ms-brain", "prostate"] = "ms-brain",
    skip_steps: str = "",
    cases: Path | None = None,
    json: bool = False,
) -> None:
    """Write the project's scans as a recipe preprocesses them.

    Parameters
    ----------
    project
        The project's folder.
    out
        The folder for the results: one folder a case, in the space of T2 or else of the first channel.
    recipe
        Whose preprocessing to apply. Only ms-brain registers and corrects scans.
    skip_steps
        Any of: registration,skull-stripping,bias-correction,normalisation,diffusion.
    cases
        A file of case ids, one a line. By default, every case that is not excluded.
    json
        Print one JSON object.
    """
    from engine.preprocessing.brain.settings import parse_steps
    from engine.project.project import Project
    from engine.studies.brain_export import export_preprocessed
    from engine.studies.recipes import load_recipe
    from engine.studies.selection import read_case_list

    opened = Project.open(project)
    steps = load_recipe(recipe, skip_steps=parse_steps(skip_steps)).preprocessing.brain_steps
    every_case = {case.id: case for case in opened.cases()}
    if cases:
        chosen = [every_case[case] for case in read_case_list(cases, list(every_case))]
    else:
        chosen = [case for case in every_case.values() if case.state != "excluded"]
    if steps is None:
        raise UserError(
            f"The {recipe} recipe only resizes and rescales scans, as each study's plan decides, so there is "
            "nothing to write. Choose --recipe ms-brain."
        )
    if not chosen:
        raise UserError(f"{project}: has no case to preprocess. Import some scans first.")
    with terminal_progress() as progress:
        written, failures = export_preprocessed(opened, chosen, steps, out, progress)
    for case_id, cause in failures.items():
        note(f"{case_id}: {cause}")
    if json:
        problems = [{"id": case_id, "message": cause} for case_id, cause in failures.items()]
        print_json({"steps": steps, "cases": written, "problems": problems})
    elif written:
        print(f"Preprocessed {len(written):,}. The results are in {out}.")
    if failures:
        raise UserError(
            f"{len(failures):,} of {len(chosen):,} cases failed and are flagged, as listed above."
        )
