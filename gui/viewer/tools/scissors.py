"""The scissors, in a slice and in the 3D view."""

from functools import partial
from typing import Any

from numpy.typing import NDArray

from engine.editing import Point, cut_along_view, cut_slices
from gui.viewer.editing import Editing
from gui.viewer.tools.outlines import LassoTool

_TITLE = "Scissors"


class ScissorsTool(LassoTool):
    """Erases what lies inside a freehand outline, or with the right button, all that lies outside it."""

    hint = "Circle what must go, or right-drag around what stays; also in 3D"
    option_names = ("ball", "every_label")
    in_3d = True
    cuts_surface = True

    def __init__(self, editing: Editing) -> None:
        super().__init__(editing)
        self.cuts_every_label = False

    def cut_surface(self, screen_from_voxel: NDArray[Any], outline: NDArray[Any], outside: bool) -> None:
        editing = self._editing
        if self._begin():
            cut = partial(cut_along_view, editing.mask, self._values, screen_from_voxel, outline, outside)
            editing.perform_later(_TITLE, cut)

    @property
    def _values(self) -> set[int]:
        labels = self._editing.labels
        if self.cuts_every_label:
            return set(self._editing.editor.voxels_by_label)
        return set(labels.by_value[labels.active].values)

    def _begin(self) -> bool:
        return self._editing.begin(needs_label=not self.cuts_every_label)

    def _close_outline(self, corners: list[Point]) -> None:
        editing, axis = self._editing, self._plane.normal
        cut = partial(cut_slices, editing.mask, self._values, axis, corners, self._erasing, self.in_3d)
        editing.perform_later(_TITLE, cut)
