"""Keeps the mask's overlay, its surface and the comparison in step with the case."""

from collections.abc import Callable

from PySide6.QtCore import QObject

from engine.imaging import Box, Labels
from gui.common.tasks import Task
from gui.viewer.editing import Editing
from gui.viewer.panels.strips import ClosableBanner
from gui.viewer.preferences import Preferences
from gui.viewer.views.overlays import Overlay, comparison_overlays
from gui.viewer.views.readout import Readout
from gui.viewer.views.view_grid import ViewGrid


class MaskLayers(QObject):
    def __init__(self, editing: Editing, views: ViewGrid, readout: Readout, preferences: Preferences) -> None:
        super().__init__(views)
        self._editing = editing
        self._state = editing.state
        self._views = views
        self._readout = readout
        self._preferences = preferences
        self._loading: Task | None = None
        self._until_edited = False
        self._surface_colours: dict[int, str] | None = None
        self.legend = ClosableBanner()
        self.legend.dismissed.connect(self.end_comparison)
        editing.begun.connect(lambda: self.end_comparison() if self._until_edited else None)
        editing.labels.changed.connect(self._show_mask)
        editing.step_made.connect(self.update_surface)
        self._state.scan_changed.connect(self._start_case)
        self._state.touched.connect(views.surface.postpone)
        preferences.changed.connect(self._follow_preferences)

    def compare(self, name: str, load: Callable[[], Labels], until_edited: bool = False) -> None:
        """Outlines another mask over the case's own. `load` gives it in RAS order, off the GUI thread."""

        def show(other: Labels) -> None:
            self._state.set_overlay(
                "comparison", *comparison_overlays(self._mask_in, other, self._editing.labels.ignore_value)
            )
            self._state.show_overlays(True)
            self.legend.say(f"White outline: {name}.   Magenta: where it differs from the mask.")

        self.end_comparison()
        self._until_edited = until_edited
        self._loading = Task(self._views, lambda _: load(), show)

    def end_comparison(self) -> None:
        if self._loading:
            self._loading.cancel()
        self._loading, self._until_edited = None, False
        self._state.set_overlay("comparison")
        self.legend.hide()

    def update_surface(self) -> None:
        self._surface_colours = self._colours_in_use()
        self._views.surface.show_labels(self._surface_colours)

    def _colours_in_use(self) -> dict[int, str]:
        session, colours = self._editing.session, self._editing.labels.visible_colours
        in_use = session.editor.voxels_by_label if session else {}
        return {value: colour for value, colour in colours.items() if value in in_use}

    def _mask_in(self, box: Box) -> Labels:
        return self._editing.mask[box]

    def _start_case(self) -> None:
        editing = self._editing
        self._views.surface.show_mask((lambda: editing.mask, self._state.grid) if editing.session else None)
        self._surface_colours = None
        self._show_mask()
        self.end_comparison()

    def _follow_preferences(self, names: set[str]) -> None:
        if names & {"opacity", "outline_only"}:
            self._show_mask()

    def _show_mask(self) -> None:
        editing, settings = self._editing, self._preferences.now
        if editing.session is None:
            return
        ignore_value = editing.labels.ignore_value
        opacity = 0 if settings.outline_only else settings.opacity
        self._state.set_overlay(
            "mask",
            Overlay.coloured(
                self._mask_in, editing.labels.visible_colours, opacity, ignore_value=ignore_value
            ),
        )
        names = {value: label.name for value, label in editing.labels.by_value.items()}
        if ignore_value:
            names[ignore_value] = "Not drawn"
        self._readout.describe_labels(lambda: editing.mask, names)
        if self._colours_in_use() != self._surface_colours:
            self.update_surface()
