"""Commands on a project's cases: list them, mark them, and list or restore mask versions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from engine.cli.output import print_json, print_problems, print_table
from engine.core import UserError, some_of, texts

if TYPE_CHECKING:
    from engine.project import Case, Label, Project

State = Literal["new", "edited", "approved", "flagged", "excluded"]
EveryCase = Annotated[bool, Parameter(name="--all")]
FlagName = Literal["flagged", "to-approve", "unfinished", "partly-drawn", "no-mask", "warnings"]


def cases(
    project: Path,
    /,
    *,
    state: State | None = None,
    site: str | None = None,
    flag: FlagName | None = None,
    missing: str = "",
    ids: bool = False,
    json: bool = False,
) -> None:
    """List a project's cases, or those that meet every condition given.

    Parameters
    ----------
    project
        The project folder.
    state
        List only the cases in this review state.
    site
        List only the cases from this site.
    flag
        List only the cases with this flag.
    missing
        List only the cases that lack this structure, by its name or value.
    ids
        Print only the ids, to pass to another command.
    json
        Print one JSON object.
    """
    from engine.project import CaseFilter, Project

    opened = Project.open(project)
    snapshot, unfinished, label = opened.saved_snapshot(), set(), None
    sites = {case.site for case in snapshot.cases.values()}
    if site and site.casefold() not in map(str.casefold, sites):
        choices = some_of(sites - {""}, most=20) or "it has none"
        raise UserError(f"has no site {site!r}. Choose from: {choices}.", path=opened.root)
    if flag == "unfinished":
        from engine.importing import find_unfinished_masks

        unfinished = {notice.case for notice in find_unfinished_masks(snapshot)}
    if missing:
        from engine.workflows import find_label

        label = find_label(opened, missing)
    wanted = CaseFilter(snapshot.labels, unfinished, state, site, flag, label)
    listed = list(filter(wanted.keeps, snapshot.cases.values()))
    if ids and not json:
        for case in listed:
            print(case.id)
    else:
        print_cases(opened, listed, json)


def mark(
    project: Path,
    /,
    *case_ids: str,
    every_case: EveryCase = False,
    state: State | None = None,
    note: str | None = None,
    reviewer: str = "",
    drawn_labels: str | None = None,
    empty_slices: Literal["unknown", "absent"] | None = None,
    undrawn_slices: str | None = None,
    drawn_slices: str | None = None,
    plane: Literal["axial", "coronal", "sagittal"] = "axial",
    json: bool = False,
) -> None:
    """Set the review state or the note of cases, or declare what was drawn in them.

    Parameters
    ----------
    project
        The project folder.
    case_ids
        The cases to mark.
    every_case
        Mark every case that has a mask and is not excluded.
    state
        The new review state. Studies leave out flagged and excluded cases.
    note
        The new note.
    reviewer
        Who set the state; by default, your user name.
    drawn_labels
        The structures that were looked for, by name or value: Liver,2; or all. Any other that a mask lacks
        is unknown, not absent.
    empty_slices
        unknown marks the slices without an outline as not drawn; absent marks every slice as drawn.
    undrawn_slices
        Slices to mark as not drawn, as the viewer numbers them: 12,13. Outlines on them stay.
    drawn_slices
        Slices to mark as drawn.
    plane
        The plane of those slices.
    json
        Print one JSON object.
    """
    from engine.editing import PLANE_NAMES
    from engine.importing import doubts_about_masks
    from engine.project import Project, declare_slices, set_drawn_labels, set_note, set_state

    changes = (state, note, drawn_labels, empty_slices, undrawn_slices, drawn_slices)
    if bool(case_ids) == every_case or all(each is None for each in changes):
        raise UserError(
            "Nothing to mark. Name cases or give --all, and give --state or --note, or say what was drawn."
        )
    opened = Project.open(project)
    chosen = [opened.case(case_id).id for case_id in case_ids]
    chosen = chosen or [case.id for case in opened.snapshot().included if case.mask]
    values = None if drawn_labels is None else _label_values(opened, drawn_labels)
    undrawn = _slice_numbers(undrawn_slices, "--undrawn-slices")
    drawn = _slice_numbers(drawn_slices, "--drawn-slices")
    for case_id in chosen:
        if empty_slices or undrawn or drawn:
            declare_slices(opened, case_id, empty_slices, undrawn, drawn, PLANE_NAMES.index(plane))
        if drawn_labels is not None:
            set_drawn_labels(opened, case_id, values)
        if state is not None:
            set_state(opened, case_id, state, reviewer)
        if note is not None:
            set_note(opened, case_id, note)
    marked = [opened.case(case_id) for case_id in chosen]
    if state == "approved":
        print_problems(doubts_about_masks(marked, opened.cases(), opened.info.labels))
    print_cases(opened, marked, json)


def _label_values(project: "Project", text: str) -> list[int] | None:
    from engine.workflows import find_label

    if text.strip().casefold() == "all":
        return None
    return [find_label(project, name).value for name in text.split(",")]


def _slice_numbers(text: str | None, option: str) -> tuple[int, ...]:
    from engine.studies import whole_numbers

    return whole_numbers(text, option) or ()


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
    from engine.editing import column_size_text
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
        ("version", "time", "origin", "model help", "author", case.grid.size_unit, "name"),
        (
            (
                each.number,
                f"{each.time.astimezone():%Y-%m-%d %H:%M}",
                each.origin,
                each.model_help,
                each.author,
                column_size_text(
                    case.grid.size_of(sum(each.voxels_by_label.values())), case.grid, case.grid.size_unit
                ),
                each.name,
            )
            for each in case.versions
        ),
    )


def sizes_json(case: "Case", labels: "Sequence[Label]") -> dict[str, object]:
    """A mask's sizes by label. `volumes_ml` is empty for a picture, and for a scan without a voxel size."""
    from engine.project import label_sizes

    sizes = label_sizes(case, labels)
    return {
        "volumes_ml": sizes if case.grid.has_volume else {},
        "sizes": sizes,
        "size_unit": case.grid.size_unit,
    }


def print_cases(project: "Project", listed: "list[Case]", json: bool) -> None:
    from engine.editing import column_size_text, usual_size_unit
    from engine.project import is_unapproved_draft, label_sizes, undrawn_text

    labels, unit = project.info.labels, usual_size_unit(case.grid for case in listed)
    if json:
        fields = {
            "id",
            "patient",
            "state",
            "reviewer",
            "note",
            "editing_seconds",
            "chosen_by_model",
            "site",
        }
        rows = [
            case.model_dump(mode="json", include=fields)
            | {
                "warnings": texts(case.warnings),
                "channels": case.channel_names,
                "version": len(case.versions) or None,
                **sizes_json(case, labels),
                "awaits_approval": is_unapproved_draft(case),
                "undrawn_labels": case.unknown_labels(labels),
                "unknown_voxels": case.mask.unknown_voxels if case.mask else 0,
            }
            for case in listed
        ]
        print_json({"cases": rows})
        return
    print_table(
        ("case", "patient", "state", "channels", "version", f"label={unit}", "not drawn", "reviewer", "note"),
        (
            (
                case.id,
                case.patient,
                f"{case.state}, to approve" if is_unapproved_draft(case) else case.state,
                ",".join(channel.name for channel in case.channels),
                len(case.versions) or "no mask",
                " ".join(
                    f"{label}={column_size_text(size, case.grid, unit)}"
                    for label, size in label_sizes(case, labels).items()
                ),
                undrawn_text(case, labels),
                case.reviewer,
                " ".join(case.note.split()),
            )
            for case in listed
        ),
    )
