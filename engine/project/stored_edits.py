"""Edits to a case's stored mask that are made without the viewer, such as a clean-up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal

import numpy as np

from engine.core import UserError
from engine.editing import (
    CLEANUPS,
    Edit,
    IntensityRange,
    RegionGrowing,
    Threshold,
    Voxel,
    acquired_axis,
    declare_drawn,
    declare_empty_slices_undrawn,
    declare_undrawn,
    grow_from_seeds,
    propose_for_region,
    whole,
)
from engine.project.display import DisplaySettings
from engine.project.images import load_image
from engine.project.project import Project
from engine.project.records import Case
from engine.project.session import EditSession


@contextmanager
def edit_stored_mask(project: Project, case_id: str, label: int | None = None) -> Iterator[EditSession]:
    """A claimed edit session that respects the viewer's locks. `label`, if given, must be open to change."""
    locked_labels = DisplaySettings.load(project).locked_labels
    values = [each.value for each in project.info.labels if not each.is_union] or [1]
    if label is not None and label not in values:
        choices = ", ".join(map(str, values))
        raise UserError(f"has no label {label} to draw with. Choose from: {choices}.", path=project.root)
    if label in locked_labels:
        raise UserError(f"label {label} is locked. Unlock it in the viewer.", path=project.root)
    with EditSession(project, case_id) as session:
        session.save()  # strokes that a killed window left get a version of their own
        session.claim()
        session.editor.locked = locked_labels
        yield session


def clean_case(
    project: Project, case_id: str, operation: str, label: int | None = None, amount: float | None = None
) -> Case:
    """Cleans one label, or each in turn, and saves the result as a version."""
    cleanup = CLEANUPS[operation]
    name = cleanup.title
    if cleanup.amount:
        allowed = cleanup.amount.on(project.case(case_id).grid)
        amount = allowed.default if amount is None else amount
        name += f" ({amount:g} {allowed.unit})"
    with edit_stored_mask(project, case_id, label) as session:
        editor = session.editor
        propose = partial(
            cleanup.propose, grid=session.grid, amount=amount or 0, ignore_value=editor.ignore_value
        )
        for each in list(editor.voxels_by_label) if label is None else [label]:
            if edit := propose_for_region(propose, editor.voxels, each, editor.nesting):
                editor.apply(edit)
        session.save(name)
        return session.case


def threshold_case(
    project: Project,
    case_id: str,
    label: int,
    intensities: IntensityRange | None = None,
    within: int = 0,
    channel: str = "",
) -> Case:
    """Applies a `Threshold` to the whole scan, by default Otsu's, and saves the result as a version."""
    with edit_stored_mask(project, case_id, label) as session:
        scan = load_image(project, session.case, channel).grey
        low, high = intensities = intensities or IntensityRange.otsu(scan)
        edit = Threshold(scan, intensities, label, within).edit(session.editor, whole(scan.shape))
        return _saved(session, edit, f"Threshold ({low:g} to {high:g})")


def grow_region_in_case(
    project: Project, case_id: str, label: int, seed: Voxel, tolerance: float, channel: str = ""
) -> Case:
    """Applies `RegionGrowing` in 3D, and saves the result as a version."""
    with edit_stored_mask(project, case_id, label) as session:
        planes = load_image(project, session.case, channel).planes
        axis = acquired_axis(session.grid.shape_ijk, session.grid.spacing_ijk_mm)
        growing = RegionGrowing(planes, seed, axis, tolerance, label)
        return _saved(session, growing.edit(session.editor, in_3d=True), f"Region growing (± {tolerance:g})")


def grow_seeds_in_case(
    project: Project,
    case_id: str,
    label: int,
    inside: Sequence[Voxel],
    outside: Sequence[Voxel],
    channel: str = "",
) -> Case:
    """Applies `grow_from_seeds`, and saves the result as a version."""
    with edit_stored_mask(project, case_id, label) as session:
        planes, seeds = (
            load_image(project, session.case, channel).planes,
            {label: np.array(inside), 0: np.array(outside)},
        )
        edit = grow_from_seeds(session.editor, planes, session.grid.spacing_ijk_mm, seeds)
        return _saved(session, edit, "Grown from seeds")


def _saved(session: EditSession, edit: Edit | None, name: str) -> Case:
    if edit:
        session.apply_prompt(edit)
    session.save(name)
    return session.case


def declare_slices(
    project: Project,
    case_id: str,
    empty_slices: Literal["unknown", "absent"] | None = None,
    undrawn: Sequence[int] = (),
    drawn: Sequence[int] = (),
    axis: int = 2,
) -> Case:
    """Declares which slices were drawn, and saves the result as a version.

    `empty_slices` comes first. Slices are numbered from 1 along a RAS axis, as the viewer does.
    """
    with edit_stored_mask(project, case_id) as session:
        editor, depth = session.editor, session.grid.shape_ijk[axis]
        if session.case.mask is None:
            raise UserError("has no mask to mark. Draw or import one first.", case=case_id)
        if not all(1 <= number <= depth for number in (*undrawn, *drawn)):
            raise UserError(f"has slices 1 to {depth} in that plane. Choose among those.", case=case_id)
        ignore_value = session.reserve_ignore_value()
        if empty_slices == "absent":
            editor.apply(declare_drawn(editor.voxels, ignore_value))
        elif empty_slices and (
            edit := declare_empty_slices_undrawn(editor.voxels, ignore_value, session.grid)
        ):
            editor.apply(edit)
        for declare, numbers in ((declare_undrawn, undrawn), (declare_drawn, drawn)):
            if numbers:
                editor.apply(declare(editor.voxels, ignore_value, axis, [number - 1 for number in numbers]))
        session.save("Marked slices")
        return session.case
