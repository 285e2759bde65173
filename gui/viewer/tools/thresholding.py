"""The threshold, with its live preview."""

import math

import numpy as np
from PySide6.QtCore import Qt

from engine.editing import IntensityRange, Threshold, slice_box, whole
from engine.imaging import Box, Region
from gui.viewer.assist.assistant import Assistant
from gui.viewer.editing import Editing
from gui.viewer.views.geometry import AXIAL, acquired_plane
from gui.viewer.views.overlays import preview_overlay
from gui.viewer.views.state import Drag, Pointer, Tool

_DRAG_PX_PER_WINDOW = 400


class ThresholdTool(Tool):
    """Shows what a range of intensities would change, until Enter applies it or Esc drops it."""

    hint = "Drag for the lower limit, right-drag for the upper. Enter applies"
    cursor = Qt.CursorShape.SizeHorCursor
    option_names = ("range", "within", "ball", "accept")
    in_3d = True

    def __init__(self, editing: Editing, assistant: Assistant) -> None:
        self.within = 0
        self._assistant = assistant
        self._editing = editing
        self._plane = AXIAL  # of the one slice, if not in 3D
        self._is_shown = False
        editing.range.changed.connect(self.show_options)
        editing.labels.changed.connect(self._follow_labels)
        editing.state.cursor_moved.connect(
            lambda: self._show() if self._is_shown and not self.in_3d else None
        )

    @property
    def unfinished(self) -> str:
        return "A threshold is on show. Enter applies it, and Esc drops it." if self._is_shown else ""

    def start(self) -> None:
        self._plane = acquired_plane(self._editing.state.grid)
        self.show_options()

    def show_options(self) -> None:
        if self._editing.state.tool is self and self._editing.session and self._editing.state.channels:
            self._show()

    def choose_within(self, value: int) -> None:
        self.within = value
        self.show_options()

    def press(self, start: Pointer) -> Drag:
        chosen, state = self._editing.range, self._editing.state
        (low, high), (width, level) = chosen.now, state.windows[state.channel_index]
        self._plane = start.view.plane
        self._show()
        first = high if start.right_button else low
        if math.isinf(first):  # no limit: it starts from the window's edge
            first = level + math.copysign(width / 2, first)
        decimals = 2 - math.floor(math.log10(width))

        def move(pointer: Pointer) -> None:
            shift = (pointer.position - start.position).x() / _DRAG_PX_PER_WINDOW
            limit = round(first + shift * width, decimals)
            limits = (low, max(limit, low)) if start.right_button else (min(limit, high), high)
            chosen.choose(IntensityRange(*limits))

        return Drag(move)

    def accept(self) -> None:
        editing = self._editing
        if not self._is_shown:  # nothing is applied unseen
            self._show()
        elif editing.begin():
            threshold, editor, box = self._threshold, editing.editor, self._box
            self.reset()
            editing.perform_later("Threshold", lambda: threshold.edit(editor, box), is_prompt=True)

    def reset(self) -> bool:
        was_shown, self._is_shown = self._is_shown, False
        self._editing.state.set_overlay("preview")
        return was_shown

    @property
    def _threshold(self) -> Threshold:
        editing = self._editing
        return Threshold(editing.state.channel.voxels, editing.range.now, editing.labels.active, self.within)

    @property
    def _box(self) -> Box:
        shape, axis = self._editing.mask.shape, self._plane.normal
        return whole(shape) if self.in_3d else slice_box(shape, axis, self._editing.state.cursor[axis])

    def _follow_labels(self) -> None:
        if self.within not in self._editing.labels.by_value:
            self.within = 0
        if self._is_shown:
            self._show()

    def _show(self) -> None:
        editing, threshold, axis = self._editing, self._threshold, self._plane.normal
        editing.protect_labels()
        editor, side = editing.editor, self._box[axis]

        def changes_in(box: Box) -> Region:
            indices = np.ogrid[box][axis]
            prediction = self._assistant.prediction if self._assistant.draft_is_the_mask else None
            changes = threshold.changes_in(editor, box, prediction.labels if prediction else None)
            return changes & (indices >= side.start) & (indices < side.stop)

        self._is_shown = True
        editing.state.set_overlay("preview", preview_overlay(changes_in, erasing=threshold.is_trimming))
        editing.state.show_overlays(True)
