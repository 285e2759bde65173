"""Corrects a stored mask from clicks."""

from collections.abc import Sequence

import numpy as np

from engine.assist.leakage_guard import help_in_part, record_help
from engine.assist.predictions import Prediction
from engine.core import UserError
from engine.editing import Correction, Stroke, contains
from engine.project import Case, DisplaySettings, EditSession, Project


def correct_by_clicks(
    project: Project,
    case_id: str,
    label: int | None,
    clicks: Sequence[tuple[Sequence[int], bool]],
    prediction: Prediction | None,
) -> Case:
    """A click is three slice numbers, from 1, and whether it lies inside. The result becomes a version."""
    values = [each.value for each in project.info.labels] or [1]
    label = values[0] if label is None else label
    locked_labels = DisplaySettings.load(project).locked_labels
    if label not in values:
        raise UserError(
            f"has no label {label}. Choose from: {', '.join(map(str, values))}.", path=project.root
        )
    if label in locked_labels:
        raise UserError(f"label {label} is locked. Unlock it in the viewer.", path=project.root)
    with EditSession(project, case_id) as session:
        session.save()  # strokes that a killed window left get a version of their own
        session.claim()
        editor, shape = session.editor, session.grid.shape_ijk
        editor.locked = locked_labels
        opinion = prediction.opinion_of(label) if prediction else None
        scan = project.load_channel(session.case, 0).to_ras().voxels
        correction = Correction(editor, label, scan, session.grid.spacing_ijk_mm, opinion)
        for numbers, inside in clicks:
            voxel = tuple(number - 1 for number in numbers)
            if len(voxel) != len(shape) or not contains(shape, voxel):
                raise UserError(
                    f"has no point {','.join(map(str, numbers))}. Give three slice numbers, "
                    f"from 1,1,1 to {','.join(map(str, shape))}.",
                    case=case_id,
                )
            correction.add(Stroke(np.array([voxel]), inside))
        given = help_in_part(editor.voxels_by_label, [label])
        if (edit := correction.edit()) and editor.apply(edit):
            if opinion:
                record_help(project, case_id, given)
            session.save("Corrected by clicks")
        return session.case
