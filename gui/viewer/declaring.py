"""The commands that declare slices drawn or not drawn."""

from engine.editing import declare_drawn, declare_empty_slices_undrawn, declare_undrawn, slice_box
from gui.viewer.editing import Editing
from gui.viewer.views.view_grid import ViewGrid

_NOTHING_DRAWN = "Nothing is drawn yet. Outline some slices first."


class SliceDeclarations:
    def __init__(self, editing: Editing, views: ViewGrid) -> None:
        self._editing = editing
        self._views = views

    def toggle_slice(self) -> None:
        """Marks the shown slice as drawn if any of it is unknown, and otherwise as not drawn."""
        editing, axis = self._editing, self._views.active_view.plane.normal
        if ignore_value := self._begin():
            index = editing.state.cursor[axis]
            is_unknown = ignore_value in editing.mask[slice_box(editing.mask.shape, axis, index)]
            declare = declare_drawn if is_unknown else declare_undrawn
            editing.perform(declare(editing.mask, ignore_value, axis, [index]), "This slice is full.")

    def mark_empty_undrawn(self) -> None:
        editing = self._editing
        if ignore_value := self._begin():
            edit = declare_empty_slices_undrawn(editing.mask, ignore_value, editing.state.grid)
            editing.perform(edit, "No slice is empty and unmarked." if edit else _NOTHING_DRAWN)

    def mark_all_drawn(self) -> None:
        editing = self._editing
        if ignore_value := self._begin():
            editing.perform(declare_drawn(editing.mask, ignore_value), "Every slice is drawn already.")

    def _begin(self) -> int | None:
        """Readies the mask, and gives the ignore value; None if the user was told why not."""
        editing = self._editing
        if not editing.begin(needs_label=False):
            return None
        if editing.is_blank:
            editing.noticed.emit(_NOTHING_DRAWN)
            return None
        return editing.reserve_ignore_value()
