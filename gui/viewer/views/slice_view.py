"""One plane of the scan, and the gestures that work under every tool."""

import math

from PySide6.QtCore import QEvent, QPointF, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import (
    QEnterEvent,
    QHideEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QScrollBar, QWidget

from engine.imaging import Box
from gui.viewer.views.annotations import (
    OrientationLabels,
    paint_annotations,
    paint_colour_scale,
    paint_crosshair,
)
from gui.viewer.views.geometry import Plane, Projection
from gui.viewer.views.navigation import pan_drag, window_drag
from gui.viewer.views.pane import Pane
from gui.viewer.views.picture import SlicePicture
from gui.viewer.views.state import Drag, Pointer, ViewState

WHEEL_NOTCH = 120
ZOOM_STEP = 1.25
_ZOOM_LIMITS = (0.25, 64)
_SCROLLER_PX = 10
_Button, _Modifier = Qt.MouseButton, Qt.KeyboardModifier


class SliceView(Pane):
    size_stepped = Signal(int)  # Shift and the wheel

    def __init__(
        self, state: ViewState, plane: Plane, parent: QWidget, fixed_channel: int | None = None
    ) -> None:
        super().__init__(parent)
        self.state = state
        self.plane = plane
        self.hover: QPointF | None = None
        self._fixed_channel = fixed_channel
        self._drag: Drag | None = None
        self._drag_button = _Button.NoButton
        self._wheel_angle = 0
        self.setMouseTracking(True)
        self._scroller = QScrollBar(self)
        self._scroller.setInvertedAppearance(True)
        self._scroller.setInvertedControls(False)
        self._scroller.setProperty("role", "slices")
        self._scroller.setCursor(Qt.CursorShape.ArrowCursor)
        self._scroller.valueChanged.connect(self._scroll_to)
        state.scan_changed.connect(self._start_scan)
        state.cursor_moved.connect(self._keep_cursor_in_sight)
        state.changed.connect(self._follow_state)
        state.voxels_changed.connect(self._redraw_box)
        self._start_scan()
        self._follow_state()

    @property
    def channel_index(self) -> int:
        return self.state.channel_index if self._fixed_channel is None else self._fixed_channel

    @property
    def projection(self) -> Projection:
        state, plane = self.state, self.plane
        return Projection.fit(state.grid, plane, state.cursor[plane.normal], self._area, state.cameras[plane])

    def zoom_to(self, zoom: float, anchor: QPointF) -> None:
        """Sets the zoom, so that what lies at `anchor` stays there."""
        camera = self.state.cameras[self.plane]
        zoom = min(max(zoom, _ZOOM_LIMITS[0]), _ZOOM_LIMITS[1])
        shift_mm = (anchor - self._area.center()) / self.projection.pixels_per_mm * (camera.zoom / zoom - 1)
        self.state.set_camera(self.plane, camera._replace(zoom=zoom).panned(shift_mm))

    def zoom_by(self, notches: float) -> None:
        anchor = self.projection.position_of(self.state.cursor) if self.hover is None else self.hover
        self.zoom_to(self.state.cameras[self.plane].zoom * math.pow(ZOOM_STEP, notches), anchor)

    def end_drag(self, keep: bool) -> bool:
        """Finishes the drag, or cancels it unless `keep`. Says whether one was going on."""
        drag, self._drag = self._drag, None
        if drag:
            (drag.finish if keep else drag.cancel)()
        return drag is not None

    def paintEvent(self, event: QPaintEvent) -> None:
        state, projection = self.state, self.projection
        with QPainter(self) as painter:
            if not self._has_scan:
                painter.fillRect(self.rect(), Qt.GlobalColor.black)
                return
            channel, window = state.channels[self.channel_index], state.windows[self.channel_index]
            ratio = self.devicePixelRatioF()
            fusion = state.fusion_over(self.channel_index)
            picture = self._picture.current(
                self.size(), ratio, projection, channel, window, state.overlays, fusion
            )
            painter.drawImage(QRectF(0, 0, picture.width() / ratio, picture.height() / ratio), picture)
            painter.fillRect(
                self.width() - _SCROLLER_PX, 0, _SCROLLER_PX, self.height(), Qt.GlobalColor.black
            )
            if state.crosshair_shown:
                paint_crosshair(painter, self._area, projection, state.cursor)
            paint_annotations(
                painter,
                self._area,
                projection,
                self._orientation,
                channel.record.name,
                window,
                state.grid.length_unit,
            )
            if fusion:
                paint_colour_scale(painter, self._area, fusion)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            state.tool.paint(painter, self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._scroller.setGeometry(self.width() - _SCROLLER_PX, 28, _SCROLLER_PX, self.height() - 28)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._drag or not self._has_scan:
            return
        self.setFocus()
        self._become_active()
        self.state.touched.emit()
        pointer, button = self._pointer(event.position(), event.button()), event.button()
        left = button == _Button.LeftButton
        if button == _Button.MiddleButton or (left and event.modifiers() & _Modifier.AltModifier):
            self._drag = pan_drag(pointer)
        elif self.state.window_key_held and (left or pointer.right_button):
            fused = self.state.fused_index
            self._drag = window_drag(pointer, self.channel_index if left or fused is None else fused)
        elif left or pointer.right_button:
            twice = event.type() == QEvent.Type.MouseButtonDblClick
            self._drag = (self.state.tool.double_click if twice else self.state.tool.press)(pointer)
        self._drag_button = button

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._has_scan:
            return
        if not event.buttons() & self._drag_button:  # a dialog or another window took the release
            self.end_drag(keep=True)
        self.hover = event.position()
        self._become_active()
        pointer = self._pointer(event.position(), self._drag_button)
        if self._drag:
            self.state.touched.emit()
            self._drag.move(pointer)
        elif event.modifiers() & _Modifier.ShiftModifier:
            self.state.move_cursor(pointer.voxel)
        if self.state.tool.follows_pointer:
            self.update()
        self._report_hover()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == self._drag_button:
            self.end_drag(keep=True)
            self._report_hover()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self._has_scan:
            return
        self._become_active()
        self.state.touched.emit()
        self.hover = event.position()
        # Some systems turn Shift and the wheel into sideways scrolling.
        shifted = bool(event.modifiers() & _Modifier.ShiftModifier)
        angle = event.angleDelta().y() or (event.angleDelta().x() if shifted else 0)
        if event.modifiers() & _Modifier.ControlModifier:
            self.zoom_by(angle / WHEEL_NOTCH)
            return
        self._wheel_angle += angle  # a touchpad sends fractions of a notch
        notches = int(self._wheel_angle / WHEEL_NOTCH)
        self._wheel_angle -= notches * WHEEL_NOTCH
        if shifted:
            self.size_stepped.emit(notches)
        else:
            self.state.step_slice(self.plane, notches)

    def enterEvent(self, event: QEnterEvent) -> None:
        self.state.active_plane = self.plane
        if QApplication.focusWidget() is None:
            self.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self.hover = None
        self.end_drag(keep=True)

    def leaveEvent(self, event: QEvent) -> None:
        self.hover = None
        self.state.hovered.emit(None)
        self.update()

    @property
    def _area(self) -> QRectF:
        return QRectF(0, 0, self.width() - _SCROLLER_PX, self.height())

    @property
    def _has_scan(self) -> bool:
        return self.channel_index < len(self.state.channels)

    def _pointer(self, position: QPointF, button: Qt.MouseButton = _Button.NoButton) -> Pointer:
        return Pointer(self, position, self.projection.point_at(position), button == _Button.RightButton)

    def _become_active(self) -> None:
        self.state.active_plane = self.plane
        if self.channel_index != self.state.channel_index:
            self.state.show_channel(self.channel_index)

    def _report_hover(self) -> None:
        if self.hover is not None:
            pointer = self._pointer(self.hover)
            self.state.hovered.emit(pointer.voxel if pointer.on_scan else None)

    def _start_scan(self) -> None:
        self._picture = SlicePicture()
        self._orientation = OrientationLabels.of(self.state.grid, self.plane)
        with QSignalBlocker(self._scroller):
            self._scroller.setRange(0, self.state.grid.shape_ijk[self.plane.normal] - 1)
            self._scroller.setPageStep(max(self._scroller.maximum() // 20, 1))
        self._scroller.setVisible(self._scroller.maximum() > 0)

    def _scroll_to(self, index: int) -> None:
        self.state.go_to_slice(self.plane, index)

    def _keep_cursor_in_sight(self) -> None:
        """Pans a zoomed view to follow a crosshair that was moved in another plane."""
        state, projection = self.state, self.projection
        position = projection.position_of(state.cursor)
        if self.isVisible() and self.plane != state.active_plane and not self._area.contains(position):
            shift_px = self._area.center() - position
            state.set_camera(
                self.plane, state.cameras[self.plane].panned(shift_px / projection.pixels_per_mm)
            )

    def _follow_state(self) -> None:
        with QSignalBlocker(self._scroller):
            self._scroller.setValue(self.state.cursor[self.plane.normal])
        self.setCursor(self.state.tool.cursor)
        self._report_hover()
        self.update()

    def _redraw_box(self, box: Box) -> None:
        projection = self.projection
        if not self.isVisible():
            self._picture = SlicePicture()
            return
        self._picture.mark_stale(box)
        if projection.cuts(box):
            self.update(projection.rect_of(box).toAlignedRect().adjusted(-2, -2, 2, 2))
