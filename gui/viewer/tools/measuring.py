"""The ruler, and the statistics of an outlined area. Neither changes the mask."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPolygonF

from engine.core import number_text
from engine.editing import IntensityStatistics, Point, length_between, polygon
from gui.viewer.views.annotations import draw_line, write
from gui.viewer.views.geometry import Plane
from gui.viewer.views.state import Drag, Pointer, Tool, ToolView, ViewState

_COLOUR = "#ffe45e"
_TEXT_GAP_PX = 10


@dataclass(slots=True)
class _Measurement:
    """A line or an outline on one slice, with what was measured."""

    plane: Plane
    points: list[Point]
    text: str = ""


class _MeasuringTool(Tool):
    """Keeps measurements on their slices until the tool or the case is changed."""

    def __init__(self, state: ViewState) -> None:
        self.measurements: list[_Measurement] = []
        self._state = state

    def step_back(self) -> None:
        del self.measurements[-1:]
        self._state.changed.emit()

    def reset(self) -> bool:
        measurements, self.measurements = self.measurements, []
        self._state.changed.emit()
        return bool(measurements)

    def paint(self, painter: QPainter, view: ToolView) -> None:
        axis, font = view.plane.normal, painter.font()
        font.setBold(False)
        painter.setFont(font)
        for each in self.measurements:
            if each.plane == view.plane and each.points[0][axis] == view.state.cursor[axis]:
                positions = list(map(view.projection.position_of, each.points))
                draw_line(painter, positions, _COLOUR, 1.5)
                for end in positions if len(positions) == 2 else ():
                    painter.drawEllipse(end, 2, 2)
                _write_beside(painter, QPolygonF(positions).boundingRect(), each.text)

    def _begin(self, pointer: Pointer) -> _Measurement:
        self.measurements.append(_Measurement(pointer.view.plane, [pointer.point]))
        return self.measurements[-1]

    def _drop_if_empty(self) -> None:
        self.measurements = [each for each in self.measurements if each.text]
        self._state.changed.emit()


class RulerTool(_MeasuringTool):
    """Measures the distance between two points of a slice."""

    hint = "Drag to measure. Backspace removes the last line"

    def press(self, start: Pointer) -> Drag:
        line, grid = self._begin(start), self._state.grid

        def move(pointer: Pointer) -> None:
            line.points[1:] = [pointer.point]
            length = length_between(start.point, pointer.point, grid)
            line.text = f"{length:{'.1f' if length >= 10 else '.3g'}} {grid.length_unit}"
            self._state.changed.emit()

        return Drag(move, self._drop_if_empty, self.step_back)


class StatisticsTool(_MeasuringTool):
    """Gives the area and the intensities within a freehand outline."""

    hint = "Draw around an area to measure it. Backspace removes the last"
    option_names = ("label_statistics",)

    def press(self, start: Pointer) -> Drag:
        outline = self._begin(start)

        def move(pointer: Pointer) -> None:
            outline.points.append(pointer.point)
            pointer.view.update()

        def finish() -> None:
            outline.points.append(start.point)
            outline.text = self._describe(outline)
            self._drop_if_empty()

        return Drag(move, finish, self.step_back)

    def _describe(self, outline: _Measurement) -> str:
        state, plane, grid = self._state, outline.plane, self._state.grid
        box, inside = polygon(grid.shape_ijk, plane.normal, outline.points)
        if not (count := np.count_nonzero(inside)):
            return ""
        pixel_mm2 = np.linalg.norm(np.cross(grid.affine[:3, plane.across], grid.affine[:3, plane.down]))
        area_mm2 = count * pixel_mm2
        lines = [
            f"{area_mm2:{'.3g' if area_mm2 < 100 else ',.0f'}} mm²"
            if grid.calibrated
            else f"{count:,} pixels"
        ]
        for channel in state.seen_channels:
            mean, sd, low, _, high = map(number_text, IntensityStatistics.of(channel.voxels[box][inside]))
            lines.append(f"{channel.record.name}: {mean} ± {sd}{channel.unit}, {low} to {high}")
        return "\n".join(lines)


def _write_beside(painter: QPainter, shape: QRectF, text: str) -> None:
    """Writes below a shape, or as near to that as the view allows."""
    alignment, view = Qt.AlignmentFlag.AlignLeft, QRectF(painter.window()).adjusted(4, 4, -16, -4)
    place = painter.boundingRect(view, alignment, text)
    left = min(shape.center().x() - place.width() / 2, view.right() - place.width())
    top = min(shape.bottom() + _TEXT_GAP_PX, view.bottom() - place.height())
    place.moveTopLeft(QPointF(max(left, view.left()), max(top, view.top())))
    if text and shape.adjusted(-1, -1, 1, 1).intersects(view):
        write(painter, place, alignment, text, _COLOUR)
