"""Accepts the draft: whole, by label, by slice, or as a tool, by clicked region."""

from collections.abc import Collection

from engine.assist import Prediction, help_in_part
from engine.editing import Edit, accept_labels, accept_region, accept_slices
from engine.project import ModelHelp
from gui.viewer.assist.assistant import Assistant
from gui.viewer.editing import Editing
from gui.viewer.views.navigation import Pointer, Tool

_UNCHANGED = "The mask already agrees with the draft there, or the label is locked."


class DraftTaking(Tool):
    hint = "Click where the draft differs to accept it; right-click for this slice only"

    def __init__(self, editing: Editing, assistant: Assistant) -> None:
        self._editing = editing
        self._assistant = assistant

    def take_all(self) -> None:
        if draft := self._begin():
            self._take(accept_labels(self._editing.mask, draft.labels, draft.values), "draft")

    def take_label(self) -> None:
        editing = self._editing
        if draft := self._begin():
            if editing.labels.active in draft.values:
                self._take(accept_labels(editing.mask, draft.labels, [editing.labels.active]), "draft")
            else:
                editing.noticed.emit("The model has not learned this label.")

    def take_slice(self) -> None:
        state = self._editing.state
        axis = state.active_plane.normal
        if draft := self._begin():
            edit = accept_labels(self._editing.mask, draft.labels, draft.values)
            self._take_part(edit and accept_slices(edit, axis, [state.cursor[axis]]), draft.values)

    def press(self, pointer: Pointer) -> None:
        if pointer.on_scan and (draft := self._begin()):
            axis = pointer.view.plane.normal if pointer.right_button else None
            edit = accept_region(self._editing.mask, draft.labels, pointer.voxel, axis)
            self._take_part(edit, [int(draft.labels[pointer.voxel])])

    def _begin(self) -> Prediction | None:
        """Nothing is accepted unseen."""
        if not self._assistant.draft_shown:
            self._editing.noticed.emit("No draft is shown, so there is nothing to accept.")
            return None
        return self._assistant.prediction if self._editing.begin(needs_label=False) else None

    def _take_part(self, edit: Edit | None, values: Collection[int]) -> None:
        assert self._editing.session
        self._take(edit, help_in_part(self._editing.session.editor.voxels_by_label, values))

    def _take(self, edit: Edit | None, given: ModelHelp) -> None:
        if edit is None or self._assistant.record(given):
            self._editing.perform(edit, _UNCHANGED)
