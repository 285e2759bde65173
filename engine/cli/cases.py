"""Commands on a project's cases: list, mark, mask versions and clean-ups."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from engine.cli.output import print_json, print_table
from engine.core import UserError, texts

if TYPE_CHECKING:
    from engine.project import Case

State = Literal["new", "edited", "approved", "flagged", "excluded"]
Operation = Literal["remove-islands", "keep-largest", "fill-holes", "smooth", "grow", "shrink"]


def cases(project: Path, /, *, state: State | None = None, json: bool = False) -> None:
    """List a project's cases.

    Parameters
    ----------
    project
        The project folder.
    state
        List only the cases in this review state.
    json
        Print one JSON object.
    """
    from engine.project import Project

    opened = Project.open(project)
    _print_cases([case for case in opened.cases() if state in (None, case.state)], json)


def mark(
    project: Path,
    /,
    *case_ids: str,
    state: State | None = None,
    note: str | None = None,
    reviewer: str = "",
    json: bool = False,
) -> None:
    """Set the review state or the note of cases.

    Parameters
    ----------
    project
        The project folder.
    case_ids
        The cases to mark.
    state
        The new review state. Studies leave out excluded cases.
    note
        The new note.
    reviewer
        Who set the state; by default, your user name.
    json
        Print one JSON object.
    """
    from engine.project import Project, set_note, set_state

    if not case_ids or (state is None and note is None):
        raise UserError("Nothing to mark. Name at least one case, and give --state or --note.")
    opened = Project.open(project)
    for case in [opened.case(case_id) for case_id in case_ids]:
        if state is not None:
            set_state(opened, case.id, state, reviewer)
        if note is not None:
            set_note(opened, case.id, note)
    _print_cases([opened.case(case_id) for case_id in case_ids], json)


def versions(project: Path, case_id: str, /, *, restore: int | None = None, json: bool = False) -> None:
    """List a case's mask versions, or restore one.

    Parameters
    ----------
    project
        The project folder.
    case_id
        The case.
    restore
        Save a copy of this version as the newest one.
    json
        Print one JSON object.
    """
    from engine.project import EditSession, Project, settle_case

    opened = Project.open(project)
    if restore is not None:
        with EditSession(opened, case_id) as session:
            session.restore(restore)
    settle_case(opened, case_id)
    case = opened.case(case_id)
    if json:
        print_json({"id": case.id, "versions": [each.model_dump(mode="json") for each in case.versions]})
        return
    print_table(
        ("version", "time", "origin", "model help", "author", "ml", "name"),
        (
            (
                each.number,
                f"{each.time.astimezone():%Y-%m-%d %H:%M}",
                each.origin,
                each.model_help,
                each.author,
                f"{case.grid.volume_ml(sum(each.voxels_by_label.values())):.2f}",
                each.name,
            )
            for each in case.versions
        ),
    )


def clean(
    project: Path,
    operation: Operation,
    /,
    *case_ids: str,
    every_case: Annotated[bool, Parameter(name="--all")] = False,
    label: int | None = None,
    amount: float | None = None,
    json: bool = False,
) -> None:
    """Clean up whole masks. Each mask that changes gets a new version; locked labels are left alone.

    Parameters
    ----------
    project
        The project folder.
    operation
        What to do to each label.
    case_ids
        The cases to clean.
    every_case
        Clean every case that is not excluded.
    label
        Clean only the label with this value.
    amount
        Millilitres for remove-islands (default 0.02); millimetres for smooth, grow and shrink (default 1).
    json
        Print one JSON object.
    """
    from engine.cli.output import terminal_progress
    from engine.project import Project, clean_case

    if bool(case_ids) == every_case:
        raise UserError("Name the cases to clean, or give --all, but not both.")
    opened = Project.open(project)
    chosen = [opened.case(case_id) for case_id in case_ids] or opened.snapshot().included
    cleaned = []
    with terminal_progress() as progress:
        for done, case in enumerate(chosen):
            progress(done, len(chosen), f"Cleaning {case.id}")
            cleaned.append(clean_case(opened, case.id, operation, label, amount))
    _print_cases(cleaned, json)


def _print_cases(listed: "list[Case]", json: bool) -> None:
    from engine.project import label_volumes_ml

    if json:
        fields = {
            "id",
            "patient",
            "state",
            "reviewer",
            "note",
            "editing_seconds",
            "chosen_by_model",
        }
        rows = [
            case.model_dump(mode="json", include=fields)
            | {
                "warnings": texts(case.warnings),
                "channels": case.channel_names,
                "version": len(case.versions) or None,
                "volumes_ml": label_volumes_ml(case),
            }
            for case in listed
        ]
        print_json({"cases": rows})
        return
    print_table(
        ("case", "patient", "state", "channels", "version", "label=ml", "reviewer", "note"),
        (
            (
                case.id,
                case.patient,
                case.state,
                ",".join(channel.name for channel in case.channels),
                len(case.versions) or "no mask",
                " ".join(f"{label}={ml:.2f}" for label, ml in label_volumes_ml(case).items()),
                case.reviewer,
                " ".join(case.note.split()),
            )
            for case in listed
        ),
    )
