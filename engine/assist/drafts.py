"""A model's proposals for cases that have no mask yet, and the ways to accept them."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from engine.assist.leakage_guard import record_help
from engine.assist.predictions import Prediction, Predictor
from engine.core import UserError
from engine.editing import accept_labels, accept_slices
from engine.project import Case, DisplaySettings, EditSession, Project
from engine.runner import run_model
from engine.studies import Run, RunResult, Study

_AXIAL = 2
# Below this a run has not learned its structures, and correcting it is slower than drawing.
_USEFUL_DICE = 0.1


def best_run(project: Project) -> tuple[Study, Run, RunResult] | None:
    """Of each study's largest working run: the one with most labels, then the best Dice, then the latest."""
    candidates = []
    for study in reversed(Study.all(project)):
        working = [
            (run, result) for run, result in study.intact_results() if (result.dice() or 0) >= _USEFUL_DICE
        ]
        if working:
            candidates.append((study, *max(working, key=lambda pair: pair[0].size)))
    return max(candidates, key=lambda each: (len(each[0].record.labels), each[2].dice()), default=None)


def drafting_model(project: Project, path: Path | None = None) -> Predictor:
    """By default, the project's best."""
    if path is None:
        if (best := best_run(project)) is None:
            raise UserError("has no model yet. Label some cases and run a study first.", path=project.root)
        return Predictor(project, run_model(*best))
    predictor = Predictor(project, path)
    names = {label.value: label.name for label in project.info.labels}
    for label in predictor.model.card.labels:
        if (name := names.get(label.value, label.name)).casefold() != label.name.casefold():
            raise UserError(
                f"calls label {label.value} {label.name!r}, but the project calls it {name!r}. "
                "Choose a model of the same structures, or rename the label.",
                path=path,
            )
    return predictor


def needs_mask(case: Case) -> bool:
    """An empty mask that was imported or approved says that there is nothing to label."""
    return case.mask is None and case.state != "excluded"


def accept_draft(
    project: Project,
    case_id: str,
    draft: Prediction,
    values: Collection[int] = (),
    slices: Sequence[int] = (),
) -> Case:
    """Saves the draft, or some of its labels on some axial slices (from 1), as a version to approve."""
    depth = draft.labels.shape[_AXIAL]
    for value in set(values) - set(draft.values):
        raise UserError(f"The model has no label {value}. Choose from: {', '.join(map(str, draft.values))}.")
    if not all(1 <= number <= depth for number in slices):
        raise UserError(f"has axial slices 1 to {depth}. Choose among those.", case=case_id)
    with EditSession(project, case_id) as session:
        session.save()
        session.claim()
        editor = session.editor
        editor.locked = DisplaySettings.load(project).locked_labels
        edit = accept_labels(editor.voxels, draft.labels, values or draft.values)
        if edit and slices:
            edit = accept_slices(edit, _AXIAL, np.subtract(slices, 1).tolist())
        if edit and editor.apply(edit):
            record_help(project, case_id, "draft")
            session.save("Accepted draft")
        return session.case
