"""Commands that change masks with a model's help: draft and click."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from engine.cli.output import note, print_json, print_table, terminal_progress
from engine.core import UserError

_RESERVED = "is reserved for testing, so it should be labelled unaided. --include-test overrides that."


def draft(
    project: Path,
    /,
    *case_ids: str,
    accept: bool = False,
    labels: str | None = None,
    slices: str | None = None,
    model: Path | None = None,
    include_test: bool = False,
    json: bool = False,
) -> None:
    """Let the project's best model propose masks. They are kept apart until accepted.

    Parameters
    ----------
    project
        The project folder.
    case_ids
        The cases to draft. By default, all that have no mask.
    accept
        Save each draft as a mask version. Studies use it only once someone has approved it.
    labels
        With --accept: only these label values, such as 1,2.
    slices
        With --accept: only these axial slices, such as 12,13,14.
    model
        An exported model to use instead of the project's best.
    include_test
        Draft test cases too. Their masks are then marked, and the report counts them.
    json
        Print one JSON object.
    """
    from engine.assist import accept_draft, drafting_model, needs_mask, reserved_for_testing
    from engine.project import Project, settle_journals
    from engine.studies import whole_numbers

    values, numbers = whole_numbers(labels, "--labels") or (), whole_numbers(slices, "--slices") or ()
    if (values or numbers) and not accept:
        raise UserError("--labels and --slices say what to accept. Add --accept.")
    opened = Project.open(project)
    settle_journals(opened)
    cases = opened.cases()
    chosen = [opened.case(case_id) for case_id in case_ids] or list(filter(needs_mask, cases))
    if not chosen:
        raise UserError("every case has a mask. Import more scans, or name the cases to draft.", path=project)
    reserved = set() if include_test else reserved_for_testing(opened, cases)
    rows, problems = [], []
    with terminal_progress() as progress:
        predictor = drafting_model(opened, model)
        for done, case in enumerate(chosen):
            progress(done, len(chosen), "Drafting")
            try:
                if case.id in reserved:
                    raise UserError(f"{_RESERVED}", case=case.id)
                prediction = predictor.predict(case, "draft")
                if accept:
                    accept_draft(opened, case.id, prediction, values, numbers)
            except UserError as error:
                problems.append({"id": case.id, "message": str(error)})
            else:
                rows.append(
                    (case.id, case.grid.volume_ml((prediction.labels > 0).sum()), prediction.uncertainty)
                )
    if not rows:
        raise UserError(min(problems, key=lambda problem: problem["id"] in reserved)["message"])
    for problem in problems:
        note(problem["message"])
    if json:
        listed = [
            {"id": case, "ml": ml, "uncertainty": doubt, "accepted": accept} for case, ml, doubt in rows
        ]
        print_json({"cases": listed, "problems": problems})
        return
    print_table(
        ("case", "ml", "uncertainty"), ((case, f"{ml:.2f}", f"{doubt:.3f}") for case, ml, doubt in rows)
    )
    note(
        "Correct and approve them in the viewer." if accept else "The viewer shows them; --accept saves them."
    )


def click(
    project: Path,
    case_id: str,
    /,
    *,
    inside: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    outside: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    label: int | None = None,
    image_only: bool = False,
    include_test: bool = False,
    json: bool = False,
) -> None:
    """Correct a label, or begin one, from points inside and outside it. The result is a new version.

    Parameters
    ----------
    project
        The project folder.
    case_id
        The case.
    inside
        A point in the structure, as the viewer numbers its sagittal, coronal and axial slices: 18,25,12.
        May be repeated.
    outside
        A point that is not in it. May be repeated.
    label
        The label's value. By default, the project's first.
    image_only
        Use no model, even if the project has one.
    include_test
        Use the model on a test case too. Its mask is then marked, and the report counts it.
    json
        Print one JSON object.
    """
    from engine.assist import best_run, correct_by_clicks, drafting_model, reserved_for_testing
    from engine.project import Project, label_volumes_ml
    from engine.studies import whole_numbers

    clicks = [
        (whole_numbers(text, option) or (), option == "--inside")
        for option, texts in (("--inside", inside), ("--outside", outside))
        for text in texts or ()
    ]
    if not clicks:
        raise UserError("There is nothing to correct from. Give --inside or --outside, such as 18,25,12.")
    opened = Project.open(project)
    case, prediction = opened.case(case_id), None
    if not image_only and best_run(opened):
        if include_test or case.id not in reserved_for_testing(opened, opened.cases()):
            prediction = drafting_model(opened).predict(case, "draft")
        else:
            note(f"No model was used. {case.id} {_RESERVED}")
    case = correct_by_clicks(opened, case_id, label, clicks, prediction)
    volumes = label_volumes_ml(case)
    if json:
        print_json({"id": case.id, "version": len(case.versions) or None, "volumes_ml": volumes})
        return
    sizes = ", ".join(f"label {value} {ml:.2f} ml" for value, ml in volumes.items())
    print(f"{case.id}: version {len(case.versions)}, {sizes or 'empty'}")
