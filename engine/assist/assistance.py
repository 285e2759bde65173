"""The only way to get a model's prediction for a case, or to put it into a mask.

It holds the two rules that go with that: a test case gets none unless the user insists, and every mask
records the help that it had.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from engine.assist.leakage_guard import reserved_for_testing
from engine.assist.model_choice import best_run, drafting_model
from engine.assist.predictions import Prediction, Predictor, stored_prediction
from engine.assist.quick_model import stored_quick_model, update_quick_model
from engine.assist.review_queue import ReviewEntry, ReviewQueue
from engine.core import Notice, Progress, UserError, counted, no_progress
from engine.editing import Edit, MaskEditor
from engine.imaging import Box, Volume, resample_mask
from engine.preprocessing import from_zyx, labels_from_classes
from engine.project import Case, EditSession, ModelHelp, Project, awaits_mask
from engine.runner import run_model
from engine.studies import Run, Study, load_predicted_classes, study_grid

RESERVED = "reserved-for-testing"
_RESERVED_TEXT = "is reserved for testing, so it should be labelled unaided. --include-test overrides that."
# A quick model that expects to get more than this wrong mostly drafts with a Dice under 0.3.
_MOST_QUICK_UNCERTAINTY = 0.35

QuickDrafts = Literal["always", "if-sure", "never"]


@dataclass(frozen=True, slots=True)
class Suggestion:
    """What the viewer may show of a model's prediction for one case."""

    entry: ReviewEntry | None = None
    prediction: Prediction | None = None
    source: str = ""  # the model, in words
    withheld: bool = False  # there is a model, but this is a test case
    too_unsure: bool = False  # the quick model's draft would be more hindrance than help


class _Drafter(NamedTuple):
    """A model that can draft: its name in words, and a function that gives its file."""

    source: str
    file: Callable[[], Path]
    is_quick: bool = False


class Assistance:
    """Gives a project's predictions to its reader, and records that help. It is thread-safe."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._predictors: dict[Path, Predictor] = {}
        self._one_at_a_time = threading.Lock()

    @property
    def has_model(self) -> bool:
        """Whether a study has trained one."""
        return best_run(self._project) is not None

    def drafts(
        self,
        cases: Sequence[Case],
        include_test: bool = False,
        model: Path | None = None,
        progress: Progress = no_progress,
    ) -> Iterator[tuple[Case, Prediction | Notice]]:
        """Each case with its prediction, or with why it gets none. Nobody sees these, so none is a hint."""
        predictor, reserved = drafting_model(self._project, model, progress), self._reserved(include_test)
        for done, case in enumerate(cases):
            progress(done, len(cases), "Drafting")
            outcome: Prediction | Notice = Notice(RESERVED, _RESERVED_TEXT, case=case.id)
            if case.id not in reserved:
                try:
                    outcome = predictor.predict(case, "draft")
                except UserError as error:
                    outcome = error.about(case=case.id)
            yield case, outcome

    def suggest(
        self,
        case: Case,
        reviewing: bool,
        include_test: bool,
        progress: Progress,
        quick: QuickDrafts = "always",
    ) -> Suggestion:
        """A prediction to show, which counts as a hint. Under review, it is the out-of-fold model's."""
        project = self._project
        entries = ReviewQueue.load(project).entries if reviewing else ()
        entry = next((each for each in entries if each.id == case.id and each.is_about(case)), None)
        prediction = stored_prediction(project, case.id, "review") if entry else None
        drafter = None if prediction else self._drafter(case.id, quick_too=quick != "never")
        if not (prediction or drafter):
            return Suggestion(entry)
        withheld = case.id in self._reserved(include_test)
        source = "a model that never saw this patient"
        if drafter and not withheld:
            source, prediction = drafter.source, self._predict(drafter, case, progress)
            if drafter.is_quick and quick == "if-sure" and prediction.uncertainty > _MOST_QUICK_UNCERTAINTY:
                return Suggestion(entry, too_unsure=True)
        progress(0, 0, "")  # raises if the reader has left the case meanwhile, so that no hint is recorded
        if entry or not withheld:
            self.record_hint(case.id)
        return Suggestion(entry, None if withheld else prediction, source, withheld)

    def prepare(self, case_id: str, progress: Progress) -> None:
        """Computes and caches a draft before its case is opened, without showing it."""
        case = self._project.case(case_id)
        if awaits_mask(case) and (drafter := self._drafter(case_id, quick_too=False)):
            self._predict(drafter, case, progress)

    def learn_quickly(self, approved_only: bool, progress: Progress) -> bool:
        """Brings the quick model up to date, unless a study has a model. Says whether there is a new one.

        With `approved_only`, it waits until one of the masks has been approved.
        """
        project = self._project
        if self.has_model:
            return False
        snapshot, before = project.saved_snapshot(), stored_quick_model(project)
        if approved_only and not snapshot.labelled(approved_only=True):
            return False
        return update_quick_model(project, snapshot, progress) not in (None, before)

    def scored_prediction(self, study: Study, run: Run, case_id: str) -> Volume:
        """What a run predicted for one of its test cases, on the case's grid. It counts as a hint."""
        self.record_hint(case_id)
        labels = labels_from_classes(load_predicted_classes(run, case_id), study.record.label_values)
        case = self._project.case(case_id)
        return resample_mask(from_zyx(labels, study_grid(study, case)), case.grid)

    def apply(self, session: EditSession, edit: Edit, is_prompt: bool = False) -> Box | None:
        """Applies an edit that rests on a prediction, as `MaskEditor.apply` does, and records the help.

        The record comes before the edit is finished, so not even strokes recovered after a crash lack it.
        """
        editor = session.editor
        given = _help_in(editor, edit)
        if box := session.apply_prompt(edit) if is_prompt else editor.apply(edit):
            try:
                self._record(session.case.id, given)
            except UserError:
                editor.abort()
                raise
        return box

    def record_hint(self, case_id: str) -> None:
        """Marks the case's later versions as made after a model's prediction had been shown."""
        self._record(case_id, "hint")

    def _record(self, case_id: str, given: ModelHelp) -> None:
        def raised(case: Case) -> Case:
            return case if case.model_help == "draft" else case.model_copy(update={"model_help": given})

        if self._project.case(case_id).model_help not in (given, "draft"):
            self._project.update_case(case_id, raised)

    def _reserved(self, include_test: bool) -> set[str]:
        return set() if include_test else reserved_for_testing(self._project, self._project.saved_snapshot())

    def _drafter(self, case_id: str, quick_too: bool) -> _Drafter | None:
        """The project's best model, or else the quick one as it was last trained."""
        if best := best_run(self._project):
            study, run, result = best
            source = f"{study.name} (Dice {result.dice():.2f} on its test cases)"
            if case_id in run.train_cases:
                source = f"{study.name}, which learned from this very case"
            return _Drafter(source, partial(run_model, *best))
        if quick_too and (quick := stored_quick_model(self._project)):
            seen = quick.trained_on.mask_digests
            masks = "this very case" if case_id in seen else counted(len(seen), "mask")
            return _Drafter(f"a quick model of {masks}", lambda: quick.path, is_quick=True)
        return None

    def _predict(self, drafter: _Drafter, case: Case, progress: Progress) -> Prediction:
        with self._one_at_a_time:
            if (path := drafter.file()) not in self._predictors:
                self._predictors = {path: Predictor(self._project, path)}
            return self._predictors[path].predict(case, "draft", progress)


def _help_in(editor: MaskEditor, edit: Edit) -> ModelHelp:
    """The help that an edit gives: a draft if it decides every voxel of some label, otherwise a hint."""
    old = editor.voxels[edit.box]
    decided = np.broadcast_to(edit.where, old.shape)
    covered, counts = np.bincount(old[decided]), editor.voxels_by_label
    touched = {
        *np.flatnonzero(covered).tolist(),
        *np.unique(np.broadcast_to(edit.values, old.shape)[decided]).tolist(),
    }
    undecided = (
        counts.get(label, 0) - covered[label : label + 1].sum()
        for label in touched - {0, editor.ignore_value}
    )
    return "hint" if all(undecided) else "draft"
