"""The prompt tools: clicks, scribbles and boxes build a preview, and Enter makes it one undo step."""

from typing import cast

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from engine.editing import BoxPrompt, Prompt, Stroke, box_around, intersection, shape_of, whole, with_side
from engine.imaging import Box
from gui.common import theme
from gui.viewer.assist.assistant import Assistant
from gui.viewer.assist.hover import HoverPreview
from gui.viewer.assist.prompter import Prompter
from gui.viewer.editing import Editing
from gui.viewer.views.state import Drag, Pointer, Tool, ToolView

_MARK_PX = 4
_LEAST_DRAG_PX = 5


class ClickTool(Tool):
    """A click says inside, and a right-click outside. A drag scribbles or draws a box; Ctrl swaps the two."""

    follows_pointer = True
    option_names = ("ball", "accept")

    def __init__(self, editing: Editing, assistant: Assistant, drags_box: bool = False) -> None:
        self.in_3d = True
        self.prompter = Prompter(editing, assistant)
        self._editing = editing
        self._assistant = assistant
        self._drags_box = drags_box
        self._hover = HoverPreview(editing, self.prompter, assistant.owner)
        self._hovered_view: ToolView | None = None
        self._drawing: Prompt | None = None
        assistant.prompt_network.changed.connect(self._hover.clear)
        assistant.prompt_network.changed.connect(editing.state.changed)

    @property
    def hint(self) -> str:  # type: ignore[override]
        if not self._drags_box:
            return "Click or scribble inside; right button for outside. Enter accepts"
        if self._editing.state.is_one_slice:
            return "Drag a box around it; click to add, right-click to remove. Enter accepts"
        return "Box it on its first, last and a few other slices, or in two planes. Enter accepts"

    @property
    def can_step_back(self) -> bool:
        return bool(self.prompter.prompts)

    @property
    def is_working(self) -> bool:
        return self.prompter.is_busy

    def start(self) -> None:
        self._assistant.begin_prompting(self)

    def press(self, pointer: Pointer) -> Drag | None:
        swapped = bool(QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier)
        boxing = self._drags_box != swapped and not pointer.right_button
        if not ((pointer.on_scan or boxing) and self.prompter.ready_for_prompt()):
            return None
        self._hover.clear()
        click = self._drawing = _click_at(pointer) if pointer.on_scan else None

        def stretch(moved: Pointer) -> None:
            is_drag = QLineF(pointer.position, moved.position).length() >= _LEAST_DRAG_PX
            self._drawing = (is_drag and _box_between(pointer, moved)) or click

        return Drag(stretch if boxing else self._scribble, self._end_prompt, self._drop_prompt)

    def accept(self) -> None:
        if not self._editing.busy_with:
            self.prompter.accept()

    def keep_work(self) -> None:
        self.prompter.apply()

    def step_back(self) -> None:
        self._hover.clear()
        self.prompter.step_back()

    def reset(self) -> bool:
        self._hover.clear()
        return self.prompter.drop()

    def paint(self, painter: QPainter, view: ToolView) -> None:
        self._follow_pointer(view)
        projection, axis = view.projection, view.plane.normal
        for prompt in (*self.prompter.prompts, self._drawing):
            if isinstance(prompt, Stroke):
                on_slice = prompt.voxels[prompt.voxels[:, axis] == projection.index].tolist()
                if positions := [projection.position_of(tuple(voxel)) for voxel in on_slice]:
                    _paint_mark(painter, positions, prompt.inside)
            elif prompt and prompt.axis == axis and projection.cuts(prompt.box):
                painter.setPen(QPen(QColor(theme.GOOD), 1, Qt.PenStyle.DashLine))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(projection.rect_of(prompt.box))

    def _follow_pointer(self, view: ToolView) -> None:
        """Tells the preview what a click here, or the box being drawn, would be."""
        if view.hover is None or not (shown := _shown_part(view)):
            if view is self._hovered_view:
                self._hovered_view = None
                QTimer.singleShot(0, self._hover, self._hover.clear)  # not while painting
            return
        self._hovered_view = view
        prompt: Prompt | None = self._drawing if isinstance(self._drawing, BoxPrompt) else None
        pointer = Pointer(view, view.hover, view.projection.point_at(view.hover))
        if pointer.on_scan and not (self._drawing or self._drags_box or self._assistant.draft_is_the_mask):
            prompt = _click_at(pointer)
        self._hover.follow(view.plane.normal, shown, prompt)

    def _scribble(self, pointer: Pointer) -> None:
        stroke = self._drawing
        if isinstance(stroke, Stroke) and pointer.on_scan:
            steps = abs(pointer.voxel - stroke.voxels[-1]).max()
            line = np.rint(np.linspace(stroke.voxels[-1], pointer.voxel, steps + 1)).astype(np.intp)
            self._drawing = stroke._replace(voxels=np.concatenate([stroke.voxels, line[1:]]))

    def _drop_prompt(self) -> None:
        self._drawing = None
        self._hover.clear()
        self._editing.state.changed.emit()

    def _end_prompt(self) -> None:
        if self._drawing and self._editing.session:
            self.prompter.add(self._drawing, bool(self.in_3d))
            # The other planes then cut through the structure, ready for a look or a second box.
            self._editing.state.move_cursor(
                tuple((side.start + side.stop) // 2 for side in self._drawing.box)
            )
        self._drop_prompt()


def _shown_part(view: ToolView) -> Box | None:
    return view.projection.box_in(QRectF(cast(QWidget, view).rect()))


def _click_at(pointer: Pointer) -> Stroke:
    view = pointer.view
    return Stroke(np.array([pointer.voxel]), not pointer.right_button, view.plane.normal, _shown_part(view))


def _box_between(first: Pointer, last: Pointer) -> BoxPrompt | None:
    """The box with these two corners, on the slice that is shown now; None if it misses the scan."""
    axis, number = last.view.plane.normal, last.view.projection.index
    box = with_side(box_around(np.array([first.voxel, last.voxel])), axis, number, number + 1)
    box = intersection(box, whole(last.view.state.grid.shape_ijk))
    return BoxPrompt(box, axis) if min(shape_of(box)) > 0 else None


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
