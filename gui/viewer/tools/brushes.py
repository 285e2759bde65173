"""The brushes and the one-click tools. A new tool subclasses `Tool` and gets a row in `bindings`."""

from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen

from engine.editing import (
    Brush,
    Edit,
    IntensityRange,
    Point,
    fill,
    relabel_island,
    similar_part,
    typical_intensity,
)
from gui.common import theme
from gui.viewer.editing import Editing
from gui.viewer.views.state import Drag, Pointer, Tool, ToolView


@dataclass(slots=True)
class BrushOptions:
    """The settings that all brushes share."""

    diameter_mm: float
    ball: bool = False
    tolerance_of_window: float = 0.15


class BrushTool(Tool):
    """Paints or erases along a drag. The "smart" kind paints only intensities like the one pressed on."""

    follows_pointer = True

    def __init__(
        self, editing: Editing, options: BrushOptions, kind: Literal["plain", "smart", "eraser"]
    ) -> None:
        self._editing = editing
        self._options = options
        self._kind = kind
        self.hint = {
            "plain": "Drag to paint, right-drag to erase this label",
            "smart": "Paints only what looks like the place where you press",
            "eraser": "Drag to erase every unlocked label",
        }[kind]
        self.option_names = ("size", "ball", "tolerance" if kind == "smart" else "in_range")

    def press(self, pointer: Pointer) -> Drag | None:
        editing, options, view = self._editing, self._options, pointer.view
        smart, eraser = self._kind == "smart", self._kind == "eraser"
        if (smart and not pointer.on_scan) or not editing.begin(needs_label=not eraser):
            return None
        grid, label = view.state.grid, editing.labels.active
        value = 0 if eraser or pointer.right_button else label
        only_over = label if pointer.right_button and not eraser else None
        planes = view.state.channels[view.channel_index].planes if smart else ()
        window = view.state.windows[view.channel_index]
        tolerance = options.tolerance_of_window * window.width
        ranges = [
            IntensityRange.near(typical_intensity(each, pointer.voxel, view.plane.normal), tolerance, window)
            for each in planes
        ]
        last: Point = pointer.point

        def move(moved: Pointer) -> None:
            nonlocal last
            brush = Brush(
                options.diameter_mm, grid.spacing_ijk_mm, None if options.ball else view.plane.normal
            )
            for footprint in brush.sweep(grid.shape_ijk, last, moved.point):
                where = footprint.covered
                for scan, wanted in zip(planes, ranges, strict=True):
                    where = similar_part(scan, footprint._replace(covered=where), wanted)
                edit = Edit(footprint.box, where, value, only_over, is_exact=eraser)
                editing.apply(edit if smart else editing.range.limited(edit))
            last = moved.point

        move(pointer)
        return Drag(move, editing.finish, editing.abort)

    def paint(self, painter: QPainter, view: ToolView) -> None:
        if view.hover is None:
            return
        labels = self._editing.labels
        colour = theme.TEXT if self._kind == "eraser" else labels.by_value[labels.active].colour
        radius_px = self._options.diameter_mm / 2 * view.projection.pixels_per_mm
        style = Qt.PenStyle.DashLine if self._options.ball else Qt.PenStyle.SolidLine
        painter.setPen(QPen(QColor(colour).lighter(130), 1, style))
        painter.drawEllipse(view.hover, radius_px, radius_px)


class FillTool(Tool):
    """Flood-fills the clicked area of one slice."""

    hint = "Click inside an outline to fill it; right-click clears a patch"
    option_names = ("in_range",)

    def __init__(self, editing: Editing) -> None:
        self._editing = editing

    def press(self, pointer: Pointer) -> None:
        editing = self._editing
        if pointer.on_scan and editing.begin(needs_label=not pointer.right_button):
            value = 0 if pointer.right_button else editing.labels.active
            editing.paint(fill(editing.mask, pointer.view.plane.normal, pointer.voxel, value))


class IslandTool(Tool):
    """Relabels or deletes the clicked connected component."""

    hint = "Click an island to give it this label; right-click deletes it"

    def __init__(self, editing: Editing) -> None:
        self._editing = editing

    def press(self, pointer: Pointer) -> None:
        editing, voxel, deleting = self._editing, pointer.voxel, pointer.right_button
        is_drawn = pointer.on_scan and editing.mask[voxel] != editing.labels.ignore_value
        if is_drawn and editing.begin(needs_label=not deleting):
            mask, value = editing.mask, 0 if deleting else editing.labels.active
            title = "Delete island" if deleting else "Relabel island"
            editing.perform_later(title, lambda: relabel_island(mask, voxel, value))
