"""`segladder remove`."""

from pathlib import Path

from engine.cli.output import note, print_json, terminal_progress
from engine.core import UserError, cases_text


def remove(project: Path, /, *case_ids: str, dry_run: bool = False, json: bool = False) -> None:
    """Remove cases with their scans and masks. The latest mask of an edited case is kept in `removed`.

    Parameters
    ----------
    project
        The project folder.
    case_ids
        The cases to remove. To keep one but leave it out of studies, mark it as excluded instead.
    dry_run
        Only say what would be lost.
    json
        Print one JSON object.
    """
    from engine.project import Project
    from engine.workflows import plan_case_removal

    if not case_ids:
        raise UserError("Name the cases to remove. `segladder cases` lists them.")
    removal = plan_case_removal(Project.open(project), case_ids)
    effect, removed = removal.effect, [] if dry_run else [case.id for case in removal.cases]
    note(f"Nothing was removed. Without --dry-run: {effect}" if dry_run else effect)
    if not dry_run:
        with terminal_progress() as progress:
            removal.apply(progress)
    if json:
        print_json(
            {"removed": removed, "studies": [study.name for study in removal.studies], "effect": effect}
        )
    elif removed:
        print(f"{cases_text(len(removed))} removed.")
