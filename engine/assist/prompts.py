"""Changes to a stored mask from typed choices: a draft or a part of it, and prompts."""

from collections.abc import Collection, Sequence

import numpy as np

from engine.assist.assistance import Assistance
from engine.assist.predictions import Prediction
from engine.assist.prompt_network import PromptNetwork
from engine.assist.typed_prompts import TypedPrompts, scan_for_prompt
from engine.core import Progress, UserError, no_progress
from engine.editing import Correction, LabelOutline, accept_labels, accept_slices
from engine.imaging import Box
from engine.project import Case, EditSession, Project, drawable_values, edit_stored_mask

_AXIAL = 2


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


def correct_by_prompts(
    project: Project,
    case_id: str,
    typed: TypedPrompts,
    prediction: Prediction | None,
    network: PromptNetwork | None,
    progress: Progress = no_progress,
) -> Case:
    """Outlines or corrects a label, by default the first, and saves the result as a version."""
    label = typed.label
    if label is None:
        label = next((each.value for each in project.info.labels if not each.is_union), 1)
    with edit_stored_mask(project, case_id, label) as session:
        try:
            prompts = typed.on(session.grid)
        except UserError as error:
            raise UserError(str(error), case=case_id) from error
        scan = scan_for_prompt(project, session.case, prompts[0], typed.channel, typed.window)
        parts = session.editor.nesting.get(label, ())
        opinion = prediction.opinion_of(label, parts) if prediction else None
        correction = Correction(
            LabelOutline(session.editor, label, parts), scan, opinion, network, typed.slice_only
        )
        for prompt in prompts:
            correction.add(prompt, progress)
        if apply_correction(Assistance(project), session, correction):
            session.save("Corrected by clicks")
        return session.case


def apply_correction(assistance: Assistance, session: EditSession, correction: Correction) -> Box | None:
    """Applies prompts, as `MaskEditor.apply` does. A structure that they made from nothing needs approval."""
    if (edit := correction.outline.edit()) is None:
        return None
    return (
        assistance.apply(session, edit, is_prompt=True) if correction.opinion else session.apply_prompt(edit)
    )
