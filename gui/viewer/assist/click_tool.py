"""Click to correct: the clicks build a preview, and Enter makes it one undo step."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from engine.assist import apply_correction
from engine.editing import Correction, Stroke, Voxel
from engine.imaging import Box, Labels
from gui.common import theme
from gui.viewer.assist.assistant import Assistant
from gui.viewer.editing import PROTECTED_HINT, Editing
from gui.viewer.views.overlays import Overlay
from gui.viewer.views.state import Drag, Pointer, Tool, ToolView

_GAINED, _LOST = 1, 2
_PREVIEW_COLOURS = {_GAINED: "#2ee6d6", _LOST: "#ff2bd6"}
_PREVIEW_OPACITY = 0.4
_MARK_PX = 4


class ClickTool(Tool):
    hint = "Click or scribble inside; right button for outside. Enter accepts"

    def __init__(self, editing: Editing, assistant: Assistant, drags_box: bool = False) -> None:
        self._drags_box = drags_box
        self._editing = editing
        self._assistant = assistant
        self._correction: Correction | None = None
        self._drawing: list[Voxel] = []
        self._inside = True
        # Any other edit makes the preview outdated.
        editing.step_made.connect(self.reset)

    def press(self, pointer: Pointer) -> Drag | None:
        editing = self._editing
        if self._correction and self._correction.label != editing.labels.active:
            self.accept()
        if not (pointer.on_scan and editing.begin()):
            return None
        self._drawing, self._inside = [pointer.voxel], not pointer.right_button
        return Drag(self._extend, self._end_stroke, self._drop_stroke)

    def accept(self) -> None:
        if not self._editing.busy_with:
            self.keep_work()

    def keep_work(self) -> None:
        editing, correction = self._editing, self._correction
        self.reset()
        if correction is None or not editing.begin(needs_label=False):
            return
        assistance = self._assistant.assistance
        editing.perform(
            correction.edit(),
            PROTECTED_HINT,
            lambda session, _: apply_correction(assistance, session, correction),
        )

    def step_back(self) -> None:
        if self._correction:
            self._correction.remove_last()
            if self._correction.strokes:
                self._show_preview(self._correction)
            else:
                self.reset()

    def reset(self) -> bool:
        correction, self._correction = self._correction, None
        if correction:
            self._editing.state.set_overlay("clicks")
        return correction is not None

    def paint(self, painter: QPainter, view: ToolView) -> None:
        strokes = self._correction.strokes if self._correction else []
        drawing = [Stroke(np.array(self._drawing), self._inside)] if self._drawing else []
        axis = view.plane.normal
        for voxels, inside in (*strokes, *drawing):
            on_slice = voxels[voxels[:, axis] == view.state.cursor[axis]].tolist()
            if positions := [view.projection.position_of(tuple(voxel)) for voxel in on_slice]:
                _paint_mark(painter, positions, inside)

    def _extend(self, pointer: Pointer) -> None:
        if pointer.on_scan and pointer.voxel != self._drawing[-1]:
            steps = abs(np.subtract(pointer.voxel, self._drawing[-1])).max()
            line = np.rint(np.linspace(self._drawing[-1], pointer.voxel, steps + 1)).astype(int)
            self._drawing += map(tuple, line[1:].tolist())
            pointer.view.update()

    def _drop_stroke(self) -> None:
        self._drawing = []
        self._editing.state.changed.emit()

    def _end_stroke(self) -> None:
        editing, state = self._editing, self._editing.state
        voxels, self._drawing = np.array(self._drawing), []
        if editing.session is None:
            return
        scan = state.channels[state.channel_index].voxels
        if self._correction is None:
            label, prediction = editing.labels.active, self._assistant.prediction
            parts = editing.labels.by_value[label].includes
            opinion = prediction.opinion_of(label, parts) if prediction else None
            self._correction = Correction(
                editing.session.editor,
                label,
                scan,
                state.grid.spacing_ijk_mm,
                opinion,
                parts,
            )
        self._correction.scan = scan
        self._correction.add(Stroke(voxels, self._inside))
        self._show_preview(self._correction)

    def _show_preview(self, correction: Correction) -> None:
        def changes(box: Box) -> Labels:
            before, after = correction.drawn_in(box), correction.region_in(box)
            return ((after & ~before) * _GAINED + (before & ~after) * _LOST).astype(np.uint8)

        self._editing.state.set_overlay(
            "clicks", Overlay.coloured(changes, _PREVIEW_COLOURS, _PREVIEW_OPACITY)
        )


def _paint_mark(painter: QPainter, positions: list[QPointF], inside: bool) -> None:
    """Draws a click or scribble: a plus inside and a minus outside, so that not only the colour differs."""
    colour, start = QColor(theme.GOOD if inside else theme.ERROR), positions[0]
    painter.setPen(QPen(colour, 2))
    painter.drawPolyline(QPolygonF(positions))
    painter.setBrush(QColor(theme.BACKGROUND))
    painter.drawEllipse(start, 1.8 * _MARK_PX, 1.8 * _MARK_PX)
    across, down = QPointF(_MARK_PX, 0), QPointF(0, _MARK_PX)
    for arm in (across, down) if inside else (across,):
        painter.drawLine(start - arm, start + arm)
