"""Accepts the draft: whole, by label, by slice, or as a tool, by clicked region."""

from engine.assist import Prediction
from engine.editing import Edit, accept_labels, accept_region, accept_slices
from engine.project import drawable_values
from gui.viewer.assist.assistant import Assistant
from gui.viewer.editing import Editing
from gui.viewer.views.state import Pointer, Tool

_UNCHANGED = "The mask already agrees with the draft there, or the label is locked."


class AcceptTool(Tool):
    hint = "Click where the draft differs to accept it; right-click for this slice only"

    def __init__(self, editing: Editing, assistant: Assistant) -> None:
        self._editing = editing
        self._assistant = assistant

    def accept_all(self) -> None:
        if draft := self._begin():
            self._perform(accept_labels(self._editing.mask, draft.labels, draft.values))

    def accept_label(self) -> None:
        editing, labels = self._editing, self._editing.labels
        if draft := self._begin():
            if labels.active in draft.values:
                values = drawable_values(labels.by_value.values(), [labels.active])
                self._perform(accept_labels(editing.mask, draft.labels, values, labels.nesting))
            else:
                editing.noticed.emit("The model has not learned this label.")

    def accept_slice(self) -> None:
        state = self._editing.state
        axis = state.active_plane.normal
        if draft := self._begin():
            edit = accept_labels(self._editing.mask, draft.labels, draft.values)
            self._perform(edit and accept_slices(edit, axis, [state.cursor[axis]]))

    def press(self, pointer: Pointer) -> None:
        if pointer.on_scan and (draft := self._begin()):
            axis = pointer.view.plane.normal if pointer.right_button else None
            edit = accept_region(self._editing.mask, draft.labels, pointer.voxel, axis)
            self._perform(edit)

    def _begin(self) -> Prediction | None:
        """Begins an edit, and returns the draft. None unless it is shown: nothing is accepted unseen."""
        if not self._assistant.draft_shown:
            self._editing.noticed.emit("No draft is shown, so there is nothing to accept.")
            return None
        return self._assistant.prediction if self._editing.begin(needs_label=False, accepting=True) else None

    def _perform(self, edit: Edit | None) -> None:
        self._assistant.perform(edit, _UNCHANGED)
