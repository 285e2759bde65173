"""Region growing, and growing from seeds."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from engine.core import number_text
from engine.editing import Edit, RegionGrowing, Voxel, grow_from_seeds, written_in
from engine.project import EditSession
from gui.common import theme
from gui.common.tasks import Latest
from gui.viewer.editing import PROTECTED_HINT, Editing
from gui.viewer.tools.brushes import BrushOptions
from gui.viewer.views.annotations import draw_line
from gui.viewer.views.overlays import Overlay, preview_overlay
from gui.viewer.views.state import Drag, Pointer, Tool, ToolView

_DRAG_PX_PER_DOUBLING = 80
_SEEDS_OPACITY = 0.25


class RegionGrowingTool(Tool):
    """Grows the label from the pressed voxel. The slice shows the result until the button is released."""

    hint = "Press, drag sideways for the tolerance, let go. Right button erases"
    option_names = ("tolerance", "ball")
    in_3d = True

    def __init__(self, editing: Editing, options: BrushOptions) -> None:
        self._editing = editing
        self._options = options

    def press(self, start: Pointer) -> Drag | None:
        editing, state, options = self._editing, self._editing.state, self._options
        if not (start.on_scan and editing.begin()):
            return None
        editor, channel, first_share = editing.editor, state.channel, options.tolerance_of_window
        window, label = state.windows[state.channel_index], editing.labels.active
        growing = RegionGrowing(
            channel.planes, start.voxel, start.view.plane.normal, 0, label, start.right_button, window
        )

        def move(pointer: Pointer) -> None:
            nonlocal growing
            doublings = (pointer.position - start.position).x() / _DRAG_PX_PER_DOUBLING
            options.tolerance_of_window = min(max(round(first_share * math.exp2(doublings), 2), 0.01), 1)
            if growing.tolerance == options.tolerance_of_window * window.width:
                return
            growing = growing._replace(tolerance=options.tolerance_of_window * window.width)
            if edit := growing.edit(editor, in_3d=False):
                changes_in = partial(written_in, edit._replace(values=1))
                state.set_overlay("preview", preview_overlay(changes_in, growing.erasing))
                editing.noticed.emit(f"Within ± {number_text(growing.tolerance)}{channel.unit}")

        def finish() -> None:
            self.reset()
            editing.perform_later("Region growing", partial(growing.edit, editor, self.in_3d), is_prompt=True)

        move(start)
        return Drag(move, finish, self.reset)

    def reset(self) -> bool:
        self._editing.state.set_overlay("preview")
        return False


class SeedsTool(Tool):
    """Collects scribbles of several labels and of the background, and shows what they grow into."""

    hint = "Scribble inside, right-drag outside; in two planes for 3D. Then Enter"
    option_names = ("accept",)

    def __init__(self, editing: Editing, owner: QWidget) -> None:
        self._editing = editing
        self._scribbles: list[tuple[int, list[Voxel]]] = []  # each with its label, or 0 for outside
        self._growing = Latest(owner, self._show)

    @property
    def unfinished(self) -> str:
        return "Scribble outside too, with the right button, or press Esc." if self._scribbles else ""

    def press(self, pointer: Pointer) -> Drag | None:
        from skimage.draw import line_nd

        editing, voxels = self._editing, [pointer.voxel]
        if not (pointer.on_scan and editing.begin()):
            return None
        self._scribbles.append((0 if pointer.right_button else editing.labels.active, voxels))

        def extend(moved: Pointer) -> None:
            if moved.on_scan and moved.voxel != voxels[-1]:
                voxels.extend(
                    map(tuple, np.transpose(line_nd(voxels[-1], moved.voxel, endpoint=True)).tolist())
                )
                moved.view.update()

        pointer.view.update()
        return Drag(extend, self._grow, self.step_back)

    def accept(self) -> None:
        self.keep_work()
        if self.unfinished:
            self._editing.noticed.emit(self.unfinished)

    def keep_work(self) -> None:
        editing = self._editing
        if len({value for value, _ in self._scribbles}) > 1 and editing.begin(needs_label=False):
            edit = self._work()()
            self.reset()
            editing.perform(edit, PROTECTED_HINT, EditSession.apply_prompt)

    @property
    def can_step_back(self) -> bool:
        return bool(self._scribbles)

    def step_back(self) -> None:
        del self._scribbles[-1:]
        self._grow()

    def reset(self) -> bool:
        scribbles, self._scribbles = self._scribbles, []
        self._grow()
        return bool(scribbles)

    def paint(self, painter: QPainter, view: ToolView) -> None:
        axis, labels = view.plane.normal, self._editing.labels.by_value
        for value, voxels in self._scribbles:
            on_slice = (voxel for voxel in voxels if voxel[axis] == view.state.cursor[axis])
            if positions := list(map(view.projection.position_of, on_slice)):
                draw_line(painter, positions, labels[value].colour if value in labels else theme.TEXT, 2.5)

    def _work(self) -> Callable[[], Edit | None]:
        seeds, state = defaultdict[int, list[Voxel]](list), self._editing.state
        for value, voxels in self._scribbles:
            seeds[value] += voxels
        arrays = {value: np.array(voxels) for value, voxels in seeds.items()}
        return partial(
            grow_from_seeds, self._editing.editor, state.channel.planes, state.grid.spacing_ijk_mm, arrays
        )

    def _grow(self) -> None:
        self._growing.drop()
        if self._scribbles:
            self._growing.request(self._work())
        else:
            self._show(None)

    def _show(self, edit: Edit | None) -> None:
        colours = self._editing.labels.visible_colours
        overlays = [Overlay.coloured(partial(written_in, edit), colours, _SEEDS_OPACITY)] if edit else []
        self._editing.state.set_overlay("preview", *overlays)
