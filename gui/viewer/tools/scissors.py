"""The scissors, in a slice and in the 3D view."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from engine.editing import Edit, Point, cut_along_view, cut_slices
from gui.viewer.editing import Editing
from gui.viewer.tools.outlines import LassoTool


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
            self._cut(cut)

    @property
    def _values(self) -> set[int]:
        editing = self._editing
        return set(editing.editor.voxels_by_label) if self.cuts_every_label else {editing.labels.active}

    def _cut(self, propose: Callable[[], Edit | None]) -> None:
        """Cutting every label leaves background, as the eraser does, even inside a region."""
        is_exact = self.cuts_every_label
        self._editing.perform_later(
            "Scissors", lambda: (edit := propose()) and edit._replace(is_exact=is_exact)
        )

    def _begin(self) -> bool:
        return self._editing.begin(needs_label=not self.cuts_every_label)

    def _close_outline(self, corners: list[Point]) -> None:
        editing, axis = self._editing, self._plane.normal
        cut = partial(cut_slices, editing.mask, self._values, axis, corners, self._erasing, self.in_3d)
        self._cut(cut)
