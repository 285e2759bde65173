"""The position, intensity and label under the pointer, or else under the crosshair."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QSizePolicy

from engine.core import number_text
from engine.editing import Voxel, column_and_row
from engine.imaging import Grid, Labels
from gui.viewer.views.state import ViewState

_GAP = "   ·   "


class Readout(QLabel):
    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self._state = state
        self._hovered: Voxel | None = None
        self._mask: Callable[[], Labels] | None = None
        self._names: Mapping[int, str] = {}
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        state.hovered.connect(self._follow_pointer)
        state.scan_changed.connect(self._forget_scan)
        state.changed.connect(self._describe)
        state.voxels_changed.connect(self._describe)

    def describe_labels(self, mask: Callable[[], Labels] | None, names: Mapping[int, str]) -> None:
        """Sets the mask and the names from which the label under the pointer is read."""
        self._mask, self._names = mask, names
        self._describe()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._describe()

    def _follow_pointer(self, hovered: Voxel | None) -> None:
        self._hovered = hovered
        self._describe()

    def _forget_scan(self) -> None:
        self._hovered = self._mask = None

    def _describe(self) -> None:
        state = self._state
        if not state.channels:
            self.clear()
            return
        voxel = self._hovered or state.cursor
        parts = [_position_text(state.grid, voxel)]
        for channel in state.seen_channels:
            values = ", ".join(number_text(float(each[voxel])) for each in channel.planes)
            parts.append(f"{channel.record.name}: {values}{channel.unit}")
        if self._mask and (label := int(self._mask()[voxel])):
            parts.append(self._names.get(label, f"Label {label}"))
        count = len(parts)
        # A number that is cut off reads as another, so whole parts give way, the position first.
        while len(parts) > 1 and self.fontMetrics().horizontalAdvance(_GAP.join(parts)) > self.width():
            del parts[0 if len(parts) == count else -1]
        self.setText(_GAP.join(parts))


def _position_text(grid: Grid, voxel: Voxel) -> str:
    if grid.is_picture:
        return "x {}  y {}".format(*column_and_row(voxel, grid.shape_ijk))
    if not grid.calibrated:
        return ", ".join(str(index + 1) for index in voxel)
    position_mm = (grid.affine @ (*voxel, 1))[:3].tolist()
    if not grid.sides_known:
        return ", ".join(f"{mm:.1f}" for mm in position_mm) + " mm"
    sides = zip(position_mm, ("LR", "PA", "IS"), strict=True)
    return "  ".join(f"{letters[mm >= 0]} {abs(mm):.1f}" for mm, letters in sides) + " mm"
