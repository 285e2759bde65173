"""A draft and a box prompt on phantoms that have no mask, scored against their true ones."""

from typing import NamedTuple

import numpy as np

from engine.assist import Assistance, Prediction
from engine.demo.phantom import phantom_id
from engine.demo.running import COHORTS
from engine.editing import BoxPrompt, Correction, LabelOutline, MaskEditor, ShownScan, Window
from engine.imaging import Labels, Volume, bounding_box
from engine.metrics import count_overlaps
from engine.project import Project

_LABEL = 1


class Outline(NamedTuple):
    """How well one phantom was outlined. Nothing of it is saved as a mask."""

    case_id: str
    means: str  # what outlined it, in words
    dice: float

    @property
    def sentence(self) -> str:
        return f"{self.means} outlined {self.case_id} with Dice {self.dice:.3f} against its true mask."


def prompted_phantom_id(cohort: str) -> str | None:
    """The unlabelled phantom that is kept for prompts; None if the cohort has none."""
    return next(map(phantom_id, COHORTS[cohort].unlabelled_numbers), None)


def draft_a_phantom(project: Project, cohort: str) -> Outline | None:
    """The study's draft of a phantom that has no mask and is not reserved for testing, if one is left."""
    phantoms = COHORTS[cohort]
    numbers = {phantom_id(number): number for number in phantoms.unlabelled_numbers[1:]}
    cases = [case for case in project.snapshot().unlabelled if case.id in numbers]
    for case, draft in Assistance(project).drafts(cases) if cases else ():
        if isinstance(draft, Prediction):
            truth = Volume(phantoms.phantom(numbers[case.id])[1], case.grid).to_ras().voxels
            return Outline(case.id, "The model's draft", _dice(draft.labels, truth))
    return None


def prompt_a_phantom(cohort: str) -> Outline | None:
    """The outline from one box around the structure, without any model or pretrained weights."""
    phantoms = COHORTS[cohort]
    if not (numbers := phantoms.unlabelled_numbers):
        return None
    (scan, *_), truth = phantoms.phantom(numbers[0])
    shown = ShownScan(scan.voxels, (scan.voxels,), scan.grid.spacing_ijk_mm, Window.automatic(scan.voxels))
    editor = MaskEditor(np.zeros_like(truth), {})
    correction = Correction(LabelOutline(editor, _LABEL), shown)
    correction.add(BoxPrompt(bounding_box(truth == _LABEL), None))
    if edit := correction.outline.edit():
        editor.apply(edit)
    return Outline(phantom_id(numbers[0]), "A box prompt, without any model,", _dice(editor.voxels, truth))


def _dice(found: Labels, truth: Labels) -> float:
    return count_overlaps(found, truth, [_LABEL])[0].dice or 0
