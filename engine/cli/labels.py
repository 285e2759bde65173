"""`segladder labels`."""

from pathlib import Path

from engine.cli.output import note, print_json, print_table, terminal_progress
from engine.core import UserError


def labels(
    project: Path,
    /,
    *,
    rename: str = "",
    merge: str = "",
    delete: str = "",
    region: str = "",
    remove_region: str = "",
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """List a project's labels, or change one. A label is given by its name or its value.

    Parameters
    ----------
    project
        The project's folder.
    rename
        A label and its new name, as in 2=Tumour.
    merge
        A label and the one that takes its voxels, as in Tumor=Tumour. Each mask gets a new version.
    delete
        A label to take out of every mask. Each gets a new version.
    region
        A name and the labels that it includes, as in Kidneys=3,4 or Liver=Tumour.
    remove_region
        A region that shall include no other label any more.
    dry_run
        Only say what --merge or --delete would change.
    json
        Print one JSON object.
    """
    from engine.project import Project, region_text
    from engine.workflows import define_region, find_label, plan_removal, rename_label
    from engine.workflows import remove_region as undefine

    if sum(map(bool, (rename, merge, delete, region, remove_region))) > 1:
        raise UserError("Make one change at a time.")
    if dry_run and not (merge or delete):
        raise UserError("--dry-run goes with --merge or --delete.")
    opened = Project.open(project)

    def value(text: str) -> int:
        return find_label(opened, text).value

    if rename:
        old, name = _sides("--rename", rename, "2=Tumour")
        rename_label(opened, value(old), name)
    elif region:
        name, parts = _sides("--region", region, "Kidneys=3,4")
        name = find_label(opened, name).name if name.isdigit() else name
        defined = define_region(opened, name, [value(part) for part in parts.split(",") if part.strip()])
        note(f"{region_text(defined, opened.info.labels)}.")
    elif remove_region:
        undefine(opened, value(remove_region))
    elif merge or delete:
        named = _sides("--merge", merge, "Tumor=Tumour") if merge else [delete]
        removal = plan_removal(opened, *map(value, named))
        note(f"Nothing was changed. Without --dry-run: {removal.effect}" if dry_run else removal.effect)
        if not dry_run:
            with terminal_progress() as progress:
                removal.apply(progress)

    snapshot = opened.saved_snapshot()
    masks = [case.mask for case in snapshot.cases.values() if case.mask]
    cases = {label: sum(mask.voxels_of(label) > 0 for mask in masks) for label in snapshot.labels}
    if json:
        rows = [label.model_dump() | {"cases": count} for label, count in cases.items()]
        print_json({"labels": rows, "ignore_value": snapshot.ignore_value})
        return
    names = {label.value: label.name for label in cases}
    print_table(
        ("value", "name", "cases", "includes"),
        (
            (label.value, label.name, count, ", ".join(names[value] for value in label.includes))
            for label, count in cases.items()
        ),
    )
    if snapshot.ignore_value:
        print(f"The value {snapshot.ignore_value} marks what was not drawn.")


def _sides(option: str, text: str, example: str) -> list[str]:
    sides = [side.strip() for side in text.split("=", 1)]
    if len(sides) < 2 or not all(sides):
        raise UserError(f"{option} {text!r} lacks one of its two sides. Write it as {example}.")
    return sides
