"""The polygon and the lasso."""

from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from engine.editing import Edit, Point, polygon
from gui.viewer.editing import Editing
from gui.viewer.views.geometry import AXIAL
from gui.viewer.views.state import Drag, Pointer, Tool, ToolView

_GRAB_PX = 7
_FREEHAND_STEP_PX = 8


class _OutlineTool(Tool):
    """A tool that fills an outline. An unfinished one follows the view, and lands on the slice shown."""

    follows_pointer = True
    option_names: tuple[str, ...] = ("in_range",)

    def __init__(self, editing: Editing) -> None:
        self._editing = editing
        self._corners: list[Point] = []
        self._plane = AXIAL
        self._erasing = False

    @property
    def unfinished(self) -> str:
        return (
            "An outline is still open. Enter fills it, and Esc drops it." if len(self._corners) >= 3 else ""
        )

    def accept(self) -> None:
        axis = self._plane.normal
        if len(self._corners) >= 3 and self._begin():
            index = self._editing.state.cursor[axis]
            corners = [(*corner[:axis], index, *corner[axis + 1 :]) for corner in self._corners]
            self.reset()
            self._close_outline(corners)

    def reset(self) -> bool:
        corners, self._corners = self._corners, []
        self._editing.state.changed.emit()
        return bool(corners)

    def paint(self, painter: QPainter, view: ToolView) -> None:
        if not (positions := self._positions(view)):
            return
        labels = self._editing.labels
        colour = QColor("white" if self._erasing else labels.by_value[labels.active].colour).lighter(120)
        painter.setPen(QPen(colour, 1, Qt.PenStyle.DotLine))
        painter.drawPolyline(
            [positions[-1], positions[-1] if view.hover is None else view.hover, positions[0]]
        )
        painter.setPen(QPen(colour, 1))
        painter.drawPolyline(QPolygonF(positions))

    def _begin(self) -> bool:
        return self._editing.begin()

    def _close_outline(self, corners: list[Point]) -> None:
        editing, label = self._editing, self._editing.labels.active
        box, inside = polygon(editing.mask.shape, self._plane.normal, corners)
        editing.paint(Edit(box, inside, 0, label) if self._erasing else Edit(box, inside, label))

    def _positions(self, view: ToolView) -> list[QPointF]:
        return list(map(view.projection.position_of, self._corners)) if view.plane == self._plane else []

    def _start(self, pointer: Pointer) -> None:
        self._corners, self._plane, self._erasing = [], pointer.view.plane, pointer.right_button

    def _add_corner(self, pointer: Pointer) -> None:
        self._corners.append(pointer.point)
        pointer.view.update()


class LassoTool(_OutlineTool):
    """Fills a freehand outline when the button is released."""

    hint = "Draw around an area to fill it; right-drag erases"

    def press(self, pointer: Pointer) -> Drag:
        self._start(pointer)
        self._add_corner(pointer)
        return Drag(self._add_corner, self._close, self.reset)

    def _close(self) -> None:
        self.accept()
        self.reset()


class PolygonTool(_OutlineTool):
    """Fills an outline of clicked corners, which can be dragged until it is accepted."""

    hint = "Click corners, then Enter; start with the right button to erase"

    def press(self, pointer: Pointer) -> Drag | None:
        if not self._corners or pointer.view.plane != self._plane:
            self._start(pointer)
        distances_px = [QLineF(each, pointer.position).length() for each in self._positions(pointer.view)]
        if min(distances_px, default=_GRAB_PX) < _GRAB_PX:
            return self._drag_corner(distances_px.index(min(distances_px)), pointer)
        self._add_corner(pointer)
        return Drag(self._trace)

    def double_click(self, pointer: Pointer) -> Drag | None:
        self.accept()
        return None

    @property
    def can_step_back(self) -> bool:
        return bool(self._corners)

    def step_back(self) -> None:
        self._corners = self._corners[:-1]
        self._editing.state.changed.emit()

    def paint(self, painter: QPainter, view: ToolView) -> None:
        super().paint(painter, view)
        for number, position in enumerate(self._positions(view)):
            radius_px = 2.5 if number else 4.5
            painter.drawEllipse(position, radius_px, radius_px)

    def _trace(self, pointer: Pointer) -> None:
        positions = self._positions(pointer.view)
        if positions and QLineF(positions[-1], pointer.position).length() > _FREEHAND_STEP_PX:
            self._add_corner(pointer)

    def _drag_corner(self, number: int, start: Pointer) -> Drag:
        dragged = False

        def move(pointer: Pointer) -> None:
            nonlocal dragged
            dragged = dragged or QLineF(start.position, pointer.position).length() > _GRAB_PX / 2
            if dragged and number < len(self._corners):
                self._corners[number] = pointer.point

        return Drag(move, lambda: self.accept() if number == 0 and not dragged else None)
