"""The viewer's tools that need no pointer: threshold, growing, clean-ups and measuring."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from engine.cli.cases import EveryCase, print_cases
from engine.cli.options import Overwrite
from engine.cli.output import note, print_json, print_table, terminal_progress
from engine.core import UserError, cases_text, some_of

if TYPE_CHECKING:
    from engine.editing import Voxel
    from engine.project import Case, Project

Operation = Literal["remove-islands", "keep-largest", "fill-holes", "smooth", "grow", "shrink"]
Points = Annotated[list[str], Parameter(consume_multiple=False)]


def threshold(
    project: Path,
    /,
    *case_ids: str,
    every_case: EveryCase = False,
    label: str = "",
    low: float | None = None,
    high: float | None = None,
    within: str = "",
    channel: str = "",
    json: bool = False,
) -> None:
    """Give a label the voxels within a range of intensities. Each mask that changes gets a new version.

    Parameters
    ----------
    project
        The project folder.
    case_ids
        The cases to threshold.
    every_case
        Threshold every case that is not excluded.
    label
        The label's name or value; by default, the project's first. A new name adds a label.
    low
        The lowest intensity to take. Without --low and --high, Otsu's method sets it for each scan.
    high
        The highest intensity to take.
    within
        Take voxels of this label instead of the background. If it is the label itself, that loses what is
        out of range.
    channel
        The channel's name; by default, the first.
    json
        Print one JSON object.
    """
    from engine.editing import IntensityRange
    from engine.project import Project, threshold_case
    from engine.workflows import find_label

    limits = IntensityRange(-math.inf if low is None else low, math.inf if high is None else high)
    if not limits.low <= limits.high:
        raise UserError(
            f"No intensity lies from {limits.low:g} to {limits.high:g}. Give a --low below --high."
        )
    opened = Project.open(project)
    cases, source = (
        _chosen_cases(opened, case_ids, every_case),
        find_label(opened, within).value if within else 0,
    )
    intensities = None if low is None and high is None else limits
    change = partial(
        threshold_case,
        label=_label(opened, label, cases, channel),
        intensities=intensities,
        within=source,
        channel=channel,
    )
    _change_masks(opened, cases, "Thresholding", change, json)


def grow_region(
    project: Path,
    case_id: str,
    /,
    *,
    seed: str,
    tolerance: float,
    label: str = "",
    channel: str = "",
    json: bool = False,
) -> None:
    """Grow a label from a point, through the connected voxels of like intensity, as a new version.

    Parameters
    ----------
    project
        The project folder.
    case_id
        The case.
    seed
        The point, as the viewer numbers its sagittal, coronal and axial slices: 18,25,12. In a picture, its
        column and row from the top left: 120,85.
    tolerance
        How far an intensity may lie from the seed's.
    label
        The label's name or value; by default, the project's first. A new name adds a label.
    channel
        The channel's name; by default, the first.
    json
        Print one JSON object.
    """
    from engine.project import Project, grow_region_in_case

    if not tolerance >= 0:
        raise UserError(f"--tolerance is {tolerance:g}. Give 0 or more, in the scan's own intensities.")
    opened = Project.open(project)
    case = opened.case(case_id)
    (voxel,) = _voxels(case, [seed], "--seed")
    change = partial(
        grow_region_in_case,
        label=_label(opened, label, [case], channel),
        seed=voxel,
        tolerance=tolerance,
        channel=channel,
    )
    _change_masks(opened, [case], "Growing", change, json)


def grow_seeds(
    project: Path,
    case_id: str,
    /,
    *,
    inside: Points,
    outside: Points,
    label: str = "",
    channel: str = "",
    json: bool = False,
) -> None:
    """Let points inside and outside a structure compete for the voxels between them, as a new version.

    Parameters
    ----------
    project
        The project folder.
    case_id
        The case.
    inside
        A point in the structure, numbered as for grow-region. May be repeated.
    outside
        A point that is not in it. Repeat it on every side: only the box around all points is searched.
    label
        The label's name or value; by default, the project's first. A new name adds a label.
    channel
        The channel's name; by default, the first.
    json
        Print one JSON object.
    """
    from engine.project import Project, grow_seeds_in_case

    opened = Project.open(project)
    case = opened.case(case_id)
    seeds = _voxels(case, inside, "--inside"), _voxels(case, outside, "--outside")
    change = partial(
        grow_seeds_in_case,
        label=_label(opened, label, [case], channel),
        inside=seeds[0],
        outside=seeds[1],
        channel=channel,
    )
    _change_masks(opened, [case], "Growing", change, json)


def clean(
    project: Path,
    operation: Operation,
    /,
    *case_ids: str,
    every_case: EveryCase = False,
    label: str = "",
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
        Clean only the label with this name or value.
    amount
        Millilitres for remove-islands (default 0.02); millimetres for smooth, grow and shrink (default 1).
        Without a pixel size: pixels (defaults 20 and 1).
    json
        Print one JSON object.
    """
    from engine.project import Project, clean_case
    from engine.workflows import find_label

    opened = Project.open(project)
    value = int(label) if label.isdecimal() else find_label(opened, label).value if label else None
    change = partial(clean_case, operation=operation, label=value, amount=amount)
    _change_masks(opened, _chosen_cases(opened, case_ids, every_case), "Cleaning", change, json)


def measure(
    project: Path,
    /,
    *case_ids: str,
    out: Path | None = None,
    overwrite: Overwrite = False,
    json: bool = False,
) -> None:
    """List the size of each label, and its mean, SD, minimum, median and maximum in each channel.

    Parameters
    ----------
    project
        The project folder.
    case_ids
        The cases to measure; by default, all that are not excluded.
    out
        A CSV file to write the table to.
    json
        Print one JSON object.
    """
    from engine.project import Project, measure_cases, statistics_table
    from engine.storage import OutputWriter

    opened = Project.open(project)
    writer = out and OutputWriter(out.parent, [out], f"{opened.root} statistics", overwrite=overwrite)
    with terminal_progress() as progress:
        header, rows = statistics_table(measure_cases(opened, case_ids, progress))
    if out and writer:
        writer.write_csv(out, header, rows)
    if json:
        print_json({"statistics": [dict(zip(header, row, strict=True)) for row in rows]})
    elif not out:
        print_table(header, rows)


def _label(project: "Project", text: str, cases: "Sequence[Case]", channel: str) -> int:
    """The label's value. The channel is checked first, so that a refusal adds no label."""
    from engine.workflows import find_or_add_label

    for case in cases:
        case.channel_index(channel)
    first = next((each.value for each in project.info.labels if not each.is_union), 1)
    return find_or_add_label(project, text).value if text else first


def _voxels(case: "Case", texts: Sequence[str], option: str) -> "list[Voxel]":
    from engine.editing import typed_voxel
    from engine.studies import whole_numbers

    return [typed_voxel(whole_numbers(text, option) or (), case.grid.to_ras()) for text in texts]


def _chosen_cases(project: "Project", case_ids: Sequence[str], every_case: bool) -> "list[Case]":
    """The named cases, or with --all, every one that is not excluded."""
    if bool(case_ids) == every_case:
        raise UserError("Name the cases, or give --all, but not both.")
    return [project.case(case_id) for case_id in case_ids] or project.snapshot().included


def _change_masks(
    project: "Project",
    cases: "Sequence[Case]",
    verb: str,
    change: "Callable[[Project, str], Case]",
    json: bool,
) -> None:
    """Changes each case's mask, and lists the cases as they are then."""
    from engine.project import is_unapproved_draft

    changed = []
    with terminal_progress() as progress:
        for done, case in enumerate(cases):
            progress(done, len(cases), f"{verb} {case.id}")
            changed.append(change(project, case.id))
    if same := [old.id for old, new in zip(cases, changed, strict=True) if old.mask == new.mask]:
        note(f"Nothing changed in {cases_text(len(same))}: {some_of(same)}.")
    if any(map(is_unapproved_draft, changed)):
        note("Studies use a mask that is marked 'to approve' only once someone has approved it.")
    print_cases(project, changed, json)
