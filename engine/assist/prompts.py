"""Changes to a stored mask from typed choices: a draft or a part of it, and clicks."""

from collections.abc import Collection, Sequence

import numpy as np

from engine.assist.assistance import Assistance
from engine.assist.predictions import Prediction
from engine.core import UserError
from engine.editing import Correction, Stroke, Voxel, accept_labels, accept_slices, column_and_row, contains
from engine.imaging import COLOUR_CHANNELS, Box, Scan, Volume
from engine.project import Case, EditSession, Project, drawable_values, edit_stored_mask

_AXIAL = 2
# A structure that clicks make this many times as large is theirs, whatever dot it began with.
_FROM_NOTHING_FACTOR = 10


def accept_draft(
    project: Project,
    case_id: str,
    draft: Prediction,
    values: Collection[int] = (),
    slices: Sequence[int] = (),
) -> Case:
    """Saves the draft, or some of its labels on some axial slices (from 1), as a version."""
    depth = draft.labels.shape[_AXIAL]
    if unknown := sorted(set(values) - set(draft.values)):
        raise UserError(
            f"The model has no label {unknown[0]}. Choose from: {', '.join(map(str, draft.values))}."
        )
    if not all(1 <= number <= depth for number in slices):
        raise UserError(f"has axial slices 1 to {depth}. Choose among those.", case=case_id)
    with edit_stored_mask(project, case_id) as session:
        taken = drawable_values(project.info.labels, values or draft.values)
        edit = accept_labels(session.editor.voxels, draft.labels, taken, session.editor.nesting)
        if edit and slices:
            edit = accept_slices(edit, _AXIAL, np.subtract(slices, 1).tolist())
        if edit and Assistance(project).apply(session, edit):
            session.save("Accepted draft")
        return session.case


def correct_by_clicks(
    project: Project,
    case_id: str,
    label: int | None,
    clicks: Sequence[tuple[Sequence[int], bool]],
    prediction: Prediction | None,
) -> Case:
    """Corrects a label, by default the first, and saves the result as a version.

    A click is three slice numbers or a picture's column and row, from 1, and whether it lies inside.
    """
    if label is None:
        label = next((each.value for each in project.info.labels if not each.is_union), 1)
    with edit_stored_mask(project, case_id, label) as session:
        parts = session.editor.nesting.get(label, ())
        opinion = prediction.opinion_of(label, parts) if prediction else None
        scan = _first_image(project, session.case).to_ras().voxels
        correction = Correction(session.editor, label, scan, session.grid.spacing_ijk_mm, opinion, parts)
        for numbers, inside in clicks:
            correction.add(Stroke(np.array([_voxel_at(numbers, session)]), inside))
        if apply_correction(Assistance(project), session, correction):
            session.save("Corrected by clicks")
        return session.case


def apply_correction(assistance: Assistance, session: EditSession, correction: Correction) -> Box | None:
    """Applies clicks, as `MaskEditor.apply` does. A structure that they made from nothing needs approval."""
    editor, label = session.editor, correction.label
    if (edit := correction.edit()) is None:
        return None
    before = editor.voxels_by_label.get(label, 0)
    box = assistance.apply(session, edit) if correction.opinion else editor.apply(edit)
    if editor.voxels_by_label.get(label, 0) > _FROM_NOTHING_FACTOR * before:
        session.note_prompted(label)
    return box


def _first_image(project: Project, case: Case) -> Volume:
    """The first channel, or a colour picture's brightness."""
    if case.channel_names[:3] != COLOUR_CHANNELS:
        return project.load_channel(case, 0)
    colours = tuple(project.load_channels(case, COLOUR_CHANNELS, aligned=True))
    return Scan(colours, is_colour=True).as_grey().volumes[0]


def _voxel_at(numbers: Sequence[int], session: EditSession) -> Voxel:
    shape, voxel = session.grid.shape_ijk, tuple(number - 1 for number in numbers)
    choices = f"three slice numbers, from 1,1,1 to {','.join(map(str, shape))}"
    if session.grid.is_picture:
        choices = f"a column and a row, from 1,1 to {shape[0]},{shape[1]}"
        voxel = (*column_and_row(tuple(numbers), shape), *(voxel[2:] or [0])) if len(numbers) > 1 else ()
    if len(voxel) != len(shape) or not contains(shape, voxel):
        raise UserError(f"has no point {','.join(map(str, numbers))}. Give {choices}.", case=session.case.id)
    return voxel
