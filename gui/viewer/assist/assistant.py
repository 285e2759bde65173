"""Shows a model's prediction for the open case as a layer: a draft, or what the review found suspect."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.assist import Assistance, Prediction, QuickDrafts, Suggestion
from engine.editing import Edit, accept_labels
from engine.imaging import Box, Labels
from engine.project import is_excluded, why_unusable
from gui.common import theme
from gui.common.tasks import Task
from gui.common.workspace import Workspace
from gui.viewer.assist.network_loader import NetworkLoader
from gui.viewer.editing import Editing
from gui.viewer.views.overlays import Overlay, comparison_overlays, outline_overlay
from gui.viewer.views.state import Tool, starting_voxel

_UNSURE_BELOW = 0.8
_UNSURE_OPACITY = 0.45
_DRAFT_OPACITY = 0.14
LEARNS_UNASKED = True
_NO_MODEL = "There is no mask to learn from yet. Label and approve a case."


class Assistant(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace, editing: Editing, owner: QWidget) -> None:
        super().__init__(owner)
        self.suggestion = Suggestion()
        self.draft_shown = False
        self.unsure_shown = True
        self.prompt_network = NetworkLoader(owner)
        self.prompt_tool: Tool | None = None  # while one is chosen
        self.remark = ""  # what is going on, or why there is no draft
        self._editing = editing
        self.owner = owner
        self.assistance = Assistance(workspace.project)
        self._task: Task | None = None
        self._learning: Task | None = None
        self._awaits_draft = False  # the reader has asked for one, and there was no model
        # Hiding a draft switches the quick model's off, until one is asked for again.
        self._wants_quick_drafts = LEARNS_UNASKED
        self._reviewing = False
        self._next_id: str | None = None
        self._shown_as_mask = False
        editing.labels.changed.connect(self._show)
        editing.tool_begun.connect(self.adopt_draft)
        editing.step_made.connect(self._follow_mask)
        editing.state.changed.connect(self._follow_tool)
        self.prompt_network.changed.connect(self.changed)

    @property
    def prediction(self) -> Prediction | None:
        return self.suggestion.prediction

    @property
    def draft_is_the_mask(self) -> bool:
        """Whether the draft is shown in the labels' colours, in place of a mask that is still blank."""
        return self.draft_shown and self._editing.is_blank

    def adopt_draft(self) -> None:
        """Takes a draft that stands for the mask into it, whatever is locked, as an undo step of its own."""
        editing, draft = self._editing, self.prediction
        if editing.session and draft and self.draft_is_the_mask:
            editing.session.editor.locked = frozenset()
            if edit := accept_labels(editing.mask, draft.labels, draft.values):
                self.perform(edit, "")

    def start_case(self, reviewing: bool, next_id: str | None) -> None:
        """Fetches the open case's suggestion, if it is under review or has no usable reference mask.

        Any other case gets a prediction only when one is asked for. `next_id` is prepared ahead.
        """
        self.leave_case()
        self._reviewing, self._next_id = reviewing, next_id
        session = self._editing.session
        if session and not is_excluded(session.case) and (reviewing or why_unusable(session.case)):
            self._fetch(asked=False, include_test=False)
            if self._wants_quick_drafts and session.case.mask is None:
                self._learn(asked=False)

    def leave_case(self) -> None:
        if self._task:
            self._task.cancel()
        self.suggestion, self.draft_shown, self.remark, self._task = Suggestion(), False, "", None
        self._awaits_draft = False
        self._show()

    def show_draft(self, shown: bool) -> None:
        self.draft_shown, self.remark = shown and self.prediction is not None, ""
        self._wants_quick_drafts = shown
        if shown and self.prediction is None and not self.suggestion.withheld:
            self._fetch(asked=True, include_test=False)
        self._show()

    def show_despite_test(self) -> None:
        """Shows the prediction although the case is reserved for testing."""
        self._fetch(asked=True, include_test=True)

    def show_unsure(self, shown: bool) -> None:
        """Shows or hides the tint where the model is unsure."""
        self.unsure_shown = shown
        self._show()

    def begin_prompting(self, tool: Tool) -> None:
        self.prompt_tool = tool
        self.prompt_network.load()
        self.changed.emit()

    def perform(self, edit: Edit | None, if_unchanged: str) -> None:
        """Makes an edit that rests on the prediction, as one undo step that is recorded as a model's help."""
        self._editing.perform(edit, if_unchanged, self.assistance.apply)

    def _fetch(self, asked: bool, include_test: bool) -> None:
        if (session := self._editing.session) is None:
            return
        case, assistance, reviewing = session.case, self.assistance, self._reviewing
        unasked: QuickDrafts = "if-sure" if self._wants_quick_drafts and case.mask is None else "never"
        quick = "always" if asked else unasked

        def say(remark: str) -> None:
            self.remark = remark
            self._show()

        def arrive(suggestion: Suggestion) -> None:
            # Unasked, it would become the mask under a preview that was begun without it.
            intrudes = not asked and session.is_claimed and self._editing.is_blank
            self.suggestion, self.draft_shown = suggestion, suggestion.prediction is not None and not intrudes
            if not asked:
                self._go_to_suggestion()
            self._awaits_draft = asked and not (suggestion.prediction or suggestion.withheld)
            say("")
            if self._awaits_draft:
                self._learn(asked=True)
            if next_id := self._next_id:  # a failure is reported if that case is opened
                Task(self.owner, lambda progress: assistance.prepare(next_id, progress), None, lambda _: None)

        if self._task:
            self._task.cancel()
        self._task = task = Task(
            self.owner,
            lambda progress: assistance.suggest(case, reviewing, include_test, progress, quick),
            arrive,
            lambda error: say(f"No draft: {error}"),
        )
        task.progressed.connect(
            lambda _, __, activity: say("Drafting…") if activity and task is self._task else None
        )

    def _learn(self, asked: bool) -> None:
        """Trains the quick model in the background, if masks have been approved since it was trained."""
        if self._learning:
            return

        def end(is_new: bool, error: Exception | None = None) -> None:
            self._learning, session = None, self._editing.session
            # A draft never arrives unasked under the hands of a reader who has begun.
            is_untouched = session and not session.is_claimed and self._editing.is_blank
            if is_new and (
                self._awaits_draft or (is_untouched and self._wants_quick_drafts and not self.prediction)
            ):
                self._fetch(self._awaits_draft, include_test=False)
            elif self._awaits_draft:
                self.remark = f"No draft: {error}" if error else _NO_MODEL
                self._show()
            elif error:
                self._wants_quick_drafts = False
                self._editing.noticed.emit(f"No quick drafts: {error}")

        def report(done: int, total: int, activity: str) -> None:
            if self._awaits_draft:
                self.remark = f"{activity}: {done / total:.0%}" if total else f"{activity}…"
                self.changed.emit()

        self._learning = Task(
            self.owner, partial(self.assistance.learn_quickly, not asked), end, partial(end, False)
        )
        self._learning.progressed.connect(report)

    def _go_to_suggestion(self) -> None:
        """Moves the crosshair to the suspect place or the draft, unless the reader has begun to edit."""
        session, state = self._editing.session, self._editing.state
        if session is None or session.is_claimed:
            return
        if self.suggestion.entry:
            state.move_cursor(self.suggestion.entry.voxel)
        elif self.prediction and session.case.mask is None:
            state.move_cursor(starting_voxel(self.prediction.labels))

    def _follow_tool(self) -> None:
        if self.prompt_tool not in (None, self._editing.state.tool):
            self.prompt_tool = None
            self.changed.emit()

    def _follow_mask(self) -> None:
        if self.draft_is_the_mask != self._shown_as_mask:
            self._show()

    def _show(self) -> None:
        self._shown_as_mask = self.draft_is_the_mask
        editing, prediction = self._editing, self.prediction
        overlays = []
        if editing.session and prediction and self.draft_shown:
            overlays = self._overlays(prediction)
        editing.state.set_overlay("draft", *overlays)
        self.changed.emit()

    def _overlays(self, prediction: Prediction) -> list[Overlay]:
        editing = self._editing
        if self.suggestion.entry:
            return comparison_overlays(
                lambda box: editing.mask[box], prediction.labels, editing.labels.ignore_value
            )

        def drafted(box: Box) -> Labels:
            return prediction.labels[box]

        def unsure(box: Box) -> Labels:
            return (prediction.confidence(box) < _UNSURE_BELOW).view(np.uint8)

        tints = []
        # Only what an approval would save is ever coloured.
        if self.draft_is_the_mask:
            tints.append(
                Overlay.coloured(drafted, editing.labels.visible_colours, _DRAFT_OPACITY, outlined=False)
            )
        if self.unsure_shown:
            tints.append(Overlay.coloured(unsure, {1: theme.WARNING}, _UNSURE_OPACITY, outlined=False))
        return [*tints, outline_overlay(drafted)]
