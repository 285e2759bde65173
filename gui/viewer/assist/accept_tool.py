"""Accepts the draft: whole, by label, by slice, or as a tool, by clicked region."""

from engine.assist import Prediction
from engine.editing import Edit, accept_labels, accept_region, accept_slices
from gui.viewer.assist.assistant import Assistant
from gui.viewer.editing import Editing
from gui.viewer.views.state import Pointer, Tool

_UNCHANGED = "The mask already agrees with the draft there, or the label is locked."


class AcceptTool(Tool):
    hint = "Click where the draft differs to accept it; right-click for this slice only"

    def __init__(self, editing: Editing, assistant: Assistant) -> None:
        self._editing = editing
        self._assistant = assistant

    def take_all(self) -> None:
        if draft := self._begin():
            self._take(accept_labels(self._editing.mask, draft.labels, draft.values))

    def take_label(self) -> None:
        editing = self._editing
        if draft := self._begin():
            if editing.labels.active in draft.values:
                self._take(accept_labels(editing.mask, draft.labels, [editing.labels.active]))
            else:
                editing.noticed.emit("The model has not learned this label.")

    def take_slice(self) -> None:
        state = self._editing.state
        axis = state.active_plane.normal
        if draft := self._begin():
            edit = accept_labels(self._editing.mask, draft.labels, draft.values)
            self._take(edit and accept_slices(edit, axis, [state.cursor[axis]]))

    def press(self, pointer: Pointer) -> None:
        if pointer.on_scan and (draft := self._begin()):
            axis = pointer.view.plane.normal if pointer.right_button else None
            edit = accept_region(self._editing.mask, draft.labels, pointer.voxel, axis)
            self._take(edit)

    def _begin(self) -> Prediction | None:
        """Nothing is accepted unseen."""
        if not self._assistant.draft_shown:
            self._editing.noticed.emit("No draft is shown, so there is nothing to accept.")
            return None
        return self._assistant.prediction if self._editing.begin(needs_label=False) else None

    def _take(self, edit: Edit | None) -> None:
        self._assistant.perform(edit, _UNCHANGED)
