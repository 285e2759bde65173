"""Commands that change masks with a model's help: draft and click."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from engine.cli.cases import sizes_json
from engine.cli.output import note, print_json, print_problems, print_table, terminal_progress
from engine.core import Notice, UserError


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

    Before the first study, a quick model learns from the masks that there are. One is enough.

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
    from engine.assist import RESERVED, Assistance, accept_draft
    from engine.editing import column_size_text, usual_size_unit
    from engine.project import Project
    from engine.studies import whole_numbers

    values, numbers = whole_numbers(labels, "--labels") or (), whole_numbers(slices, "--slices") or ()
    if (values or numbers) and not accept:
        raise UserError("--labels and --slices say what to accept. Add --accept.")
    opened = Project.open(project)
    snapshot = opened.snapshot()
    chosen = list(map(snapshot.case, case_ids)) or snapshot.unlabelled
    if not chosen:
        raise UserError("every case has a mask. Import more scans, or name the cases to draft.", path=project)
    rows, problems = [], []
    with terminal_progress() as progress:
        for case, outcome in Assistance(opened).drafts(chosen, include_test, model, progress):
            if isinstance(outcome, Notice):
                problems.append(outcome)
                continue
            try:
                if accept:
                    accept_draft(opened, case.id, outcome, values, numbers)
            except UserError as error:
                problems.append(error.about(case=case.id))
            else:
                rows.append((case, case.grid.size_of(int((outcome.labels > 0).sum())), outcome.uncertainty))
    if not rows:
        raise UserError(str(min(problems, key=lambda problem: problem.code == RESERVED)))
    print_problems(problems)
    if json:
        listed = [
            {
                "id": case.id,
                "ml": size if case.grid.has_volume else None,
                "size": size,
                "size_unit": case.grid.size_unit,
                "uncertainty": uncertainty,
                "accepted": accept,
            }
            for case, size, uncertainty in rows
        ]
        print_json(
            {"cases": listed, "problems": [{"id": each.case, "message": str(each)} for each in problems]}
        )
        return
    unit = usual_size_unit(case.grid for case, _, _ in rows)
    print_table(
        ("case", unit, "uncertainty"),
        (
            (case.id, column_size_text(size, case.grid, unit), f"{uncertainty:.3f}")
            for case, size, uncertainty in rows
        ),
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
    box: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    label: int | None = None,
    plane: Literal["axial", "coronal", "sagittal"] | None = None,
    slice_only: bool = False,
    channel: str = "",
    window: str | None = None,
    image_only: bool = False,
    include_test: bool = False,
    json: bool = False,
) -> None:
    """Outline or correct a label from boxes around it, and points inside and outside it, as a new version.

    Parameters
    ----------
    project
        The project folder.
    case_id
        The case.
    inside
        A point in the structure, as the viewer numbers its sagittal, coronal and axial slices: 18,25,12.
        In a picture, its column and row from the top left: 120,85. May be repeated.
    outside
        A point that is not in it. May be repeated.
    box
        Two opposite corners of a box around it, numbered likewise: 10,20,5,40,60,18. A box on one slice
        outlines that slice; with several, the slices between them are filled. May be repeated.
    label
        The label's value. By default, the project's first.
    plane
        The plane in which the points are looked at. By default, a flat box's, or the scan's own.
    slice_only
        Change only the slices that the prompts lie on.
    channel
        The channel to look at. By default, the first.
    window
        The window's width and level, such as 350,40. By default, one that suits the structure.
    image_only
        Use none of the project's models. Pretrained weights are still used.
    include_test
        Use the model on a test case too. Its mask is then marked, and the report counts it.
    json
        Print one JSON object.
    """
    from engine.assist import (
        RESERVED,
        Assistance,
        TypedPrompts,
        correct_by_prompts,
        open_prompt_network,
        typed_window,
    )
    from engine.editing import column_size_text
    from engine.project import Project, is_unapproved_draft, label_sizes
    from engine.studies import whole_numbers
    from engine.weights import PROMPT_WEIGHTS, missing_weights_notice

    def numbers(texts: list[str] | None, option: str) -> list[Sequence[int]]:
        return [whole_numbers(text, option) or () for text in texts or ()]

    if not (box or inside or outside):
        raise UserError(
            "There is nothing to correct from. Give --inside or --outside, such as 18,25,12, or --box."
        )
    typed = TypedPrompts(
        numbers(box, "--box"),
        numbers(inside, "--inside"),
        numbers(outside, "--outside"),
        label,
        plane,
        slice_only,
        channel,
        typed_window(window) if window else None,
    )
    opened = Project.open(project)
    case, assistance, prediction = opened.case(case_id), Assistance(opened), None
    if not image_only and assistance.has_model:
        ((_, outcome),) = assistance.drafts([case], include_test)
        if not isinstance(outcome, Notice):
            prediction = outcome
        elif outcome.code == RESERVED:
            note(f"No model was used. {case.id} {outcome.text}")
        else:
            raise UserError(str(outcome))
    with terminal_progress() as progress:
        network = open_prompt_network(progress)
        case = correct_by_prompts(opened, case_id, typed, prediction, network, progress)
    if network is None:
        note(str(missing_weights_notice(PROMPT_WEIGHTS)))
    labels = opened.info.labels
    if is_unapproved_draft(case):
        note("Studies use this mask only once someone has approved it.")
    if json:
        print_json({"id": case.id, "version": len(case.versions) or None, **sizes_json(case, labels)})
        return
    sizes = ", ".join(
        f"label {value} {column_size_text(size, case.grid, '')}"
        for value, size in label_sizes(case, labels).items()
    )
    print(f"{case.id}: version {len(case.versions)}, {sizes or 'empty'}")
