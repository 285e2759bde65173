"""The mask in 3D. It is drawn in software, so it works the same with or without OpenGL."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from engine.editing import Surface, build_surface, render_surface
from engine.imaging import Grid, Labels
from gui.common import theme
from gui.common.tasks import Task
from gui.viewer.views.annotations import write
from gui.viewer.views.overlays import argb_image
from gui.viewer.views.pane import Pane
from gui.viewer.views.slice_view import WHEEL_NOTCH, ZOOM_STEP
from gui.viewer.views.state import ViewState

_QUIET_MS = 600  # a rebuild waits for a pause in the editing
_RADIANS_PER_PX = 0.01
_AXIS_PX = 24


class SurfaceView(Pane):
    def __init__(self, state: ViewState, parent: QWidget) -> None:
        super().__init__(parent)
        self._state = state
        self._outline: list[QPointF] = []  # of the scissors, while it is being drawn
        self.surface: Surface | None = None
        self._source: tuple[Callable[[], Labels], Grid] | None = None
        self._colours: Mapping[int, str] = {}
        self._shades = _shades([])
        self._pixels: NDArray[np.uint32] | None = None
        self._turn, self._tilt, self._zoom = -0.5, 0.35, 1.0
        self._last_position = QPointF()
        self._is_turning = True
        self._outdated = False
        self._task: Task | None = None
        self._timer = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._timer.timeout.connect(self._rebuild)
        state.changed.connect(self._follow_tool)
        self._follow_tool()

    def show_mask(self, source: tuple[Callable[[], Labels], Grid] | None) -> None:
        """Switches to another mask, given as a getter and its grid, or to none."""
        if self._task:
            self._task.cancel()
        self._source, self._colours = source, {}
        self._show_surface(None)

    def show_labels(self, colours: Mapping[int, str]) -> None:
        """Schedules a rebuild. Call it after every edit, with the labels that are visible and in use."""
        self._colours, self._outdated = colours, True
        self._timer.start()
        self.update()

    def postpone(self) -> None:
        """Puts off a pending rebuild, since the user is still at work."""
        if self._timer.isActive():
            self._timer.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()

    def drop_outline(self) -> bool:
        """Drops the outline that is being drawn, and says whether there was one."""
        outline, self._outline = self._outline, []
        if outline:
            self.update()
        return bool(outline)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last_position = event.position()
        self._is_turning = (
            not (self._state.tool.cuts_surface and self.surface)
            or event.button() == Qt.MouseButton.MiddleButton
            or bool(event.modifiers() & Qt.KeyboardModifier.AltModifier)
        )
        self._outline = [] if self._is_turning else [event.position()]

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        outline = np.array([position.toTuple() for position in self._outline])
        self.drop_outline()
        if self.surface and len(outline) >= 3:
            # Cells to the right and up, scaled as `_paint_surface` does, and from the view's centre.
            pixels_per_cell = self._side_px / (2 * self.surface.radius_cells)
            projection = (self._screen_from_ras[:2] @ self.surface.cells_from_voxel) * [
                [pixels_per_cell],
                [-pixels_per_cell],
            ]
            projection[:, 3] += (self.width() / 2, self.height() / 2)
            self._state.tool.cut_surface(projection, outline, event.button() == Qt.MouseButton.RightButton)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._last_position = event.position()
        self.maximise_requested.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._is_turning:
            if self._outline:
                self._outline.append(event.position())
                self.update()
            return
        shift = (event.position() - self._last_position) * _RADIANS_PER_PX
        self._last_position = event.position()
        self._turn += shift.x()
        self._tilt = min(max(self._tilt + shift.y(), -math.pi / 2), math.pi / 2)
        self._pixels = None
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom = min(max(self._zoom * ZOOM_STEP ** (event.angleDelta().y() / WHEEL_NOTCH), 0.5), 4)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect())
        with QPainter(self) as painter:
            painter.fillRect(area, Qt.GlobalColor.black)
            if self.surface:
                self._paint_surface(painter, self.surface)
                self._paint_axes(painter)
                painter.setPen(QColor(theme.TEXT))
                painter.drawPolygon(self._outline)
            elif not self._colours:
                write(
                    painter,
                    area,
                    Qt.AlignmentFlag.AlignCenter,
                    "What you draw appears here in 3D",
                    theme.DISABLED,
                )
            working = self._colours and (self._outdated or self._task)
            title = "3D  (updating…)" if working else "3D"
            if self._state.tool.cuts_surface:
                title += "\nAlt+drag turns it"
            write(
                painter,
                area.adjusted(7, 5, 0, 0),
                Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop,
                title,
                theme.MUTED,
            )

    @property
    def _screen_from_ras(self) -> NDArray[np.float64]:
        """The rotation from RAS to the screen's axes. Unturned, the view faces the patient, head up."""
        right = np.array([-math.cos(self._turn), math.sin(self._turn), 0])
        level_near = np.array([math.sin(self._turn), math.cos(self._turn), 0])
        near = level_near * math.cos(self._tilt) + (0, 0, math.sin(self._tilt))
        return np.array([right, np.cross(near, right), near])

    @property
    def _side_px(self) -> float:
        return min(self.width(), self.height()) * 0.95 * self._zoom

    def _follow_tool(self) -> None:
        shape = Qt.CursorShape.CrossCursor if self._state.tool.cuts_surface else Qt.CursorShape.OpenHandCursor
        if self.cursor().shape() != shape:
            self.setCursor(shape)
            self.update()

    def _paint_surface(self, painter: QPainter, surface: Surface) -> None:
        if self._pixels is None:
            self._pixels = self._shades.take(render_surface(surface, self._screen_from_ras))
        target = QRectF(0, 0, self._side_px, self._side_px)
        target.moveCenter(QRectF(self.rect()).center())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, argb_image(self._pixels))

    def _paint_axes(self, painter: QPainter) -> None:
        if not (self._source and self._source[1].sides_known):
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        origin = QPointF(_AXIS_PX + 20, self.height() - _AXIS_PX - 20)
        for letter, (right, up, _) in zip("RAS", self._screen_from_ras.T, strict=True):
            direction = QPointF(right, -up)
            place = QRectF(0, 0, 20, 20)
            place.moveCenter(origin + direction * (_AXIS_PX + 9))
            write(painter, place, Qt.AlignmentFlag.AlignCenter, letter, theme.MUTED)
            painter.drawLine(origin, origin + direction * _AXIS_PX)

    def _rebuild(self) -> None:
        if self._task or not (self._outdated and self._source and self.isVisible()):
            return
        mask, grid, colours = self._source[0](), self._source[1], self._colours
        self._outdated = False
        self._task = Task(
            self,
            lambda progress: build_surface(mask, grid, list(colours), progress),
            lambda surface: self._show_surface(surface, colours),
        )
        self._task.ended.connect(self._rebuild_ended)

    def _rebuild_ended(self) -> None:
        self._task = None
        self._timer.start()
        self.update()

    def _show_surface(self, surface: Surface | None, colours: Mapping[int, str] | None = None) -> None:
        self.surface, self._pixels = surface, None
        if surface and colours:
            self._shades = _shades([colours[label] for label in surface.labels])
        self.update()


def _shades(colours: list[str]) -> NDArray[np.uint32]:
    """Opaque ARGB for each value that `render_surface` gives."""
    brightness = np.arange(256, dtype=np.uint32)
    rows: list[NDArray[Any]] = [np.zeros(256, np.uint32)]
    for colour in map(QColor, colours):
        red, green, blue = (
            brightness * part // 255 for part in (colour.red(), colour.green(), colour.blue())
        )
        rows.append(0xFF000000 | red << 16 | green << 8 | blue)
    return np.concatenate(rows)
