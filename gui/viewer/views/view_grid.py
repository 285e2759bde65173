"""Arranges the views: three planes and the surface, one maximised or alone, or the channels side by side."""

import math
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QGridLayout, QWidget

from gui.viewer.bindings import WINDOW_KEY
from gui.viewer.views.geometry import AXIAL, CORONAL, SAGITTAL, acquired_plane
from gui.viewer.views.pane import Pane
from gui.viewer.views.slice_view import SliceView
from gui.viewer.views.state import ViewState
from gui.viewer.views.surface_view import SurfaceView

_MOST_SIDE_BY_SIDE = 9


class ViewGrid(QWidget):
    size_stepped = Signal(int)

    def __init__(self, state: ViewState, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._state = state
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        self._maximised: Pane | None = None
        self._surface_shown = False
        self._side_by_side = False
        self._compared_plane = AXIAL
        self._channel_views: list[SliceView] = []
        self.planes = {plane: SliceView(state, plane, self) for plane in (AXIAL, SAGITTAL, CORONAL)}
        self.surface = SurfaceView(state, self)
        for pane in (*self.planes.values(), self.surface):
            pane.maximise_requested.connect(partial(self.toggle_maximised, pane))
        for view in self.planes.values():
            view.size_stepped.connect(self.size_stepped)
        state.scan_changed.connect(self._arrange)
        QApplication.instance().focusChanged.connect(self._follow_focus)  # type: ignore[union-attr]
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._arrange()

    @property
    def slice_views(self) -> list[SliceView]:
        """The slice views that are shown."""
        return [view for view in (*self.planes.values(), *self._channel_views) if not view.isHidden()]

    @property
    def active_view(self) -> SliceView:
        """The view that keys act on: one of the active plane, preferably under the pointer."""
        views = [view for view in self.slice_views if view.plane == self._state.active_plane]
        views = views or self.slice_views or [self.planes[self._state.active_plane]]
        return next((view for view in views if view.hover is not None), views[0])

    def toggle_maximised(self, pane: Pane) -> None:
        is_alone = self._state.is_one_slice and not self._channel_views
        self._maximised = None if self._maximised or is_alone else pane
        self._arrange()

    def show_surface(self, shown: bool) -> None:
        self._surface_shown = shown
        if self._maximised is self.surface:
            self._maximised = None
        self._arrange()

    def show_side_by_side(self, shown: bool) -> None:
        """Shows the active plane once for each channel."""
        self._compared_plane = self.active_view.plane
        self._side_by_side, self._maximised = shown, None
        self._arrange()

    def end_drags(self, keep: bool) -> bool:
        """Finishes the drag in any view, or cancels it unless `keep`. Says whether one was going on."""
        return any(view.end_drag(keep) for view in self.slice_views) or self.surface.drop_outline()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._follow_window_key(event, held=True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._follow_window_key(event, held=False)

    def _follow_window_key(self, event: QKeyEvent, held: bool) -> None:
        if event.key() == WINDOW_KEY and not event.isAutoRepeat():
            self._state.window_key_held = held
        else:
            event.ignore()

    def _follow_focus(self) -> None:
        """Releases the window key when the focus leaves, since its release event then goes elsewhere."""
        if not ((focused := QApplication.focusWidget()) and self.isAncestorOf(focused)):
            self._state.window_key_held = False

    def _arrange(self) -> None:
        self._match_channel_views()
        while self._grid.takeAt(0):
            pass
        cells = self._cells()
        for pane in (*self.planes.values(), self.surface, *self._channel_views):
            if pane in cells:
                self._grid.addWidget(pane, *cells[pane])
            pane.setVisible(pane in cells)
            pane.offer_maximising(len(cells) > 1 or pane is self._maximised)
        rows = max(row + span for row, _, span, _ in cells.values())
        columns = max(column + span for _, column, _, span in cells.values())
        for index in range(3):
            self._grid.setRowStretch(index, int(index < rows))
            self._grid.setColumnStretch(index, int(index < columns))

    def _cells(self) -> dict[Pane, tuple[int, int, int, int]]:
        """Each shown pane's row, column and their spans."""
        if self._state.is_one_slice and not self._channel_views:
            return {self.planes[acquired_plane(self._state.grid)]: (0, 0, 1, 1)}
        if self._maximised:
            return {self._maximised: (0, 0, 1, 1)}
        if self._channel_views or self._surface_shown:
            panes: list[Pane] = [*self._channel_views] or [*self.planes.values(), self.surface]
            columns = 3 if len(panes) == 3 else math.ceil(math.sqrt(len(panes)))
            return {pane: (*divmod(index, columns), 1, 1) for index, pane in enumerate(panes)}
        main = self.planes[acquired_plane(self._state.grid)]
        upper, lower = (view for view in self.planes.values() if view is not main)
        return {main: (0, 0, 2, 2), upper: (0, 2, 1, 1), lower: (1, 2, 1, 1)}

    def _match_channel_views(self) -> None:
        count = min(len(self._state.channels), _MOST_SIDE_BY_SIDE)
        plane = acquired_plane(self._state.grid) if self._state.is_one_slice else self._compared_plane
        wanted = [plane] * count if self._side_by_side and count > 1 else []
        if [view.plane for view in self._channel_views] == wanted:
            return
        for view in self._channel_views:
            if view is self._maximised:
                self._maximised = None
            view.hide()
            view.deleteLater()
        self._channel_views = [
            SliceView(self._state, plane, self, index) for index, plane in enumerate(wanted)
        ]
        for view in self._channel_views:
            view.maximise_requested.connect(partial(self.toggle_maximised, view))
            view.size_stepped.connect(self.size_stepped)
