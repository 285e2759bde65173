"""What the keys and buttons do within one case."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from engine.editing import CLEANUPS, CT_PRESETS, Edit, copy_slice, interpolate, propose_for_region
from engine.imaging import Labels
from engine.project import LabelStatistics, SavedWindow, measure_labels
from gui.common.input_dialogs import ask_amount, ask_text
from gui.common.statistics_dialog import StatisticsDialog
from gui.common.widgets import opened
from gui.viewer.assist.accept_tool import AcceptTool
from gui.viewer.assist.assistant import Assistant
from gui.viewer.assist.click_tool import ClickTool
from gui.viewer.declaring import SliceDeclarations
from gui.viewer.dialogs import show_shortcut_sheet
from gui.viewer.editing import Editing
from gui.viewer.preferences import Preferences
from gui.viewer.tools.brushes import BrushOptions, BrushTool, FillTool, IslandTool
from gui.viewer.tools.growing import RegionGrowingTool, SeedsTool
from gui.viewer.tools.measuring import RulerTool, StatisticsTool
from gui.viewer.tools.outlines import LassoTool, PolygonTool
from gui.viewer.tools.scissors import ScissorsTool
from gui.viewer.tools.thresholding import ThresholdTool
from gui.viewer.views.navigation import NavigateTool, WindowTool
from gui.viewer.views.state import Tool
from gui.viewer.views.view_grid import ViewGrid

_BRUSH_LIMITS_MM = (0.1, 100.0)
# For pictures, whose pixels may be micrometres or have no size.
_BRUSH_LIMITS_PX, _BRUSH_DEFAULT_PX = (0.5, 500), 10
_BRUSH_STEP = 1.2
_OPACITY_STEP = 0.1


class Commands(QObject):
    changed = Signal()  # the tool or its options

    def __init__(
        self, editing: Editing, views: ViewGrid, preferences: Preferences, assistant: Assistant
    ) -> None:
        super().__init__(views)
        self._editing = editing
        self._state = editing.state
        self._views = views
        self._assistant = assistant
        self._accept_tool = AcceptTool(editing, assistant)
        self._declarations = SliceDeclarations(editing, views)
        self._preferences = preferences
        self._amounts: dict[tuple[str, str], float] = {}  # by clean-up and unit
        self.brush = BrushOptions(preferences.now.brush_mm)
        self.threshold, self.scissors = ThresholdTool(editing, assistant), ScissorsTool(editing)
        self.tools: dict[str, Tool] = {
            "navigate": NavigateTool(),
            "window": WindowTool(),
            "polygon": PolygonTool(editing),
            "brush": BrushTool(editing, self.brush, "plain"),
            "fill": FillTool(editing),
            "eraser": BrushTool(editing, self.brush, "eraser"),
            "smart": BrushTool(editing, self.brush, "smart"),
            "lasso": LassoTool(editing),
            "island": IslandTool(editing),
            "click": ClickTool(editing, assistant),
            "box": ClickTool(editing, assistant, drags_box=True),
            "threshold": self.threshold,
            "grow_region": RegionGrowingTool(editing, self.brush),
            "grow_seeds": SeedsTool(editing, views),
            "scissors": self.scissors,
            "ruler": RulerTool(self._state),
            "statistics": StatisticsTool(self._state),
            "region": self._accept_tool,
        }
        self.tool_name = "navigate"
        views.size_stepped.connect(self._step_brush)
        views.show_surface(preferences.now.surface_shown)
        self._state.scan_changed.connect(self._fit_brush)
        self._state.window_changed.connect(self._remember_window)

    @property
    def handlers(self) -> dict[str, Callable[..., object]]:
        """What each command calls, by its name in the binding table."""
        state, views, editing = self._state, self._views, self._editing
        return {
            **{name: lambda _, name=name: self.choose_tool(name) for name in self.tools},
            **{
                name: partial(self._use_saved, SavedWindow.of(window, None))
                for name, window in CT_PRESETS.items()
            },
            "cancel": self._cancel,
            "undo": self._undo,
            "redo": partial(self._between_strokes, editing.redo),
            "larger": partial(self._step_brush, 1),
            "smaller": partial(self._step_brush, -1),
            "ball": self._set_3d,
            "in_range": editing.range.limit_painting,
            "accept": lambda: state.tool.accept(),
            "step_back": lambda: state.tool.step_back(),
            "next_label": partial(editing.labels.step, 1),
            "previous_label": partial(editing.labels.step, -1),
            "interpolate": partial(self._between_strokes, self._interpolate),
            "copy_previous": partial(self._between_strokes, partial(self._copy_slice, -1)),
            "copy_next": partial(self._between_strokes, partial(self._copy_slice, 1)),
            "toggle_drawn": partial(self._between_strokes, self._declarations.toggle_slice),
            "empty_undrawn": partial(self._between_strokes, self._declarations.mark_empty_undrawn),
            "all_drawn": partial(self._between_strokes, self._declarations.mark_all_drawn),
            "next_slice": lambda: self._step_slice(1),
            "previous_slice": lambda: self._step_slice(-1),
            "zoom_in": lambda: views.active_view.zoom_by(1),
            "zoom_out": lambda: views.active_view.zoom_by(-1),
            "fit": state.fit,
            "maximise": lambda: views.toggle_maximised(views.active_view),
            "next_channel": lambda: state.show_channel(state.channel_index + 1),
            "previous_channel": lambda: state.show_channel(state.channel_index - 1),
            "side_by_side": views.show_side_by_side,
            "fuse": self._fuse_next,
            "label_statistics": partial(self._between_strokes, self._show_label_statistics),
            "surface": self._show_surface,
            "hide_crosshair": lambda hidden: state.show_crosshair(not hidden),
            "hide_mask": lambda hidden: state.show_overlays(not hidden),
            "outline": lambda on: self._preferences.change(outline_only=on),
            "fainter": partial(self._step_opacity, -1),
            "stronger": partial(self._step_opacity, 1),
            "automatic_window": partial(self._use_saved, None),
            "draft": self._assistant.show_draft,
            "unsure": self._assistant.show_unsure,
            "accept_all": partial(self._between_strokes, self._accept_tool.accept_all),
            "accept_label": partial(self._between_strokes, self._accept_tool.accept_label),
            "accept_slice": partial(self._between_strokes, self._accept_tool.accept_slice),
            "shortcuts": partial(show_shortcut_sheet, views),
        }

    @property
    def brush_limits_mm(self) -> tuple[float, float]:
        grid, (smallest_px, largest_px) = self._state.grid, _BRUSH_LIMITS_PX
        pixel_mm = grid.spacing_ijk_mm[0]
        return (smallest_px * pixel_mm, largest_px * pixel_mm) if grid.is_picture else _BRUSH_LIMITS_MM

    def choose_tool(self, name: str) -> None:
        self._views.end_drags(keep=True)
        self._state.tool.keep_work()
        self._state.tool.reset()
        self.tool_name, self._state.tool = name, self.tools[name]
        self._state.tool.start()
        self._announce()

    def set_brush_mm(self, diameter_mm: float) -> None:
        smallest_mm, largest_mm = self.brush_limits_mm
        self.brush.diameter_mm = min(max(diameter_mm, smallest_mm), largest_mm)
        self._preferences.change(brush_mm=self.brush.diameter_mm)
        self._announce()

    def use_preset(self, name: str) -> None:
        """Applies the window that the user saved under this name."""
        self._use_saved(self._preferences.now.presets[name])

    def ask_preset_name(self) -> None:
        """Saves the shown window as a preset, under a name that it asks for."""
        index = self._state.channel_index
        saved = self._state.channels[index].saved(self._state.windows[index])

        def save(name: str) -> None:
            if name:
                self._preferences.change(presets=self._preferences.now.presets | {name: saved})

        ask_text(self._views, "Save this window", "Name of the preset", save)

    def ask_clean_up(self, name: str) -> None:
        """Runs one of `CLEANUPS`, after asking for its amount if it takes one."""
        cleanup = CLEANUPS[name]
        if cleanup.amount:
            amount = cleanup.amount.on(self._state.grid)
            start = self._amounts.get((name, self._state.grid.size_unit), amount.default)
            ask_amount(self._views, cleanup.title, amount, start, partial(self.clean_up, name))
        else:
            self.clean_up(name, 0)

    def clean_up(self, name: str, amount: float) -> None:
        editing, cleanup = self._editing, CLEANUPS[name]
        self._amounts[name, self._state.grid.size_unit] = amount
        propose = partial(
            cleanup.propose, grid=self._state.grid, amount=amount, ignore_value=editing.labels.ignore_value
        )
        self._reshape_label(cleanup.title, propose)

    def _reshape_label(self, title: str, propose: Callable[[Labels, int], Edit | None]) -> None:
        """Runs a tool on the whole of the selected label, in the background."""
        editing, labels = self._editing, self._editing.labels
        self._state.tool.keep_work()
        if editing.begin():
            editing.perform_later(
                title, partial(propose_for_region, propose, editing.mask, labels.active, labels.nesting)
            )

    def _cancel(self) -> None:
        if not (self._views.end_drags(keep=False) or self._state.tool.reset()):
            self.choose_tool("navigate")

    def _undo(self) -> None:
        self._views.end_drags(keep=True)
        if self._state.tool.can_step_back:
            self._state.tool.step_back()
        else:
            self._editing.undo()

    def _between_strokes(self, command: Callable[[], object]) -> None:
        self._views.end_drags(keep=True)
        self._state.tool.keep_work()
        command()

    def _interpolate(self) -> None:
        spacing_mm, axis = self._state.grid.spacing_ijk_mm, self._views.active_view.plane.normal
        self._reshape_label("Interpolate", partial(interpolate, spacing_mm=spacing_mm, axis=axis))

    def _copy_slice(self, offset: int) -> None:
        editing, axis = self._editing, self._views.active_view.plane.normal
        if editing.begin():
            index = self._state.cursor[axis]
            edit = propose_for_region(
                lambda mask, label: copy_slice(mask, axis, index + offset, index, label),
                editing.mask,
                editing.labels.active,
                editing.labels.nesting,
            )
            editing.perform(edit, "That slice has nothing new of this label to copy.")

    def _step_slice(self, steps: int) -> None:
        self._state.touched.emit()
        self._state.step_slice(self._views.active_view.plane, steps)

    def _step_brush(self, steps: int) -> None:
        self.set_brush_mm(self.brush.diameter_mm * _BRUSH_STEP**steps)

    def _fit_brush(self) -> None:
        smallest_mm, largest_mm = self.brush_limits_mm
        if not smallest_mm <= self.brush.diameter_mm <= largest_mm:
            self.set_brush_mm(_BRUSH_DEFAULT_PX * self._state.grid.spacing_ijk_mm[0])

    def _set_3d(self, in_3d: bool) -> None:
        tool = self._state.tool
        if tool.in_3d is None:
            self.brush.ball = in_3d
        else:
            tool.in_3d = in_3d
            tool.show_options()
        self._announce()

    def _fuse_next(self) -> None:
        state = self._state
        names = ["", *(channel.record.name for channel in state.channels if channel is not state.channel)]
        state.fuse(
            names[(names.index(state.fused_name) + 1) % len(names) if state.fused_name in names else -1]
        )

    def _show_label_statistics(self) -> None:
        editing, labels = self._editing, list(self._editing.labels.by_value.values())
        if session := editing.session:
            editing.run(
                "Measuring",
                lambda: list(
                    measure_labels(session.project, session.case_as_drawn, session.editor.voxels, labels)
                ),
                self._open_statistics,
            )

    def _open_statistics(self, statistics: list[LabelStatistics]) -> None:
        if statistics:
            opened(StatisticsDialog(statistics, self._views))
        else:
            self._editing.noticed.emit("The mask holds no label to measure.")

    def _show_surface(self, shown: bool) -> None:
        self._views.show_surface(shown)
        self._preferences.change(surface_shown=shown)

    def _step_opacity(self, steps: int) -> None:
        opacity = min(max(self._preferences.now.opacity + steps * _OPACITY_STEP, 0), 1)
        self._preferences.change(opacity=round(opacity, 2), outline_only=False)

    def _use_saved(self, saved: SavedWindow | None) -> None:
        """Applies and remembers a window. None is the automatic one; later cases then use their own."""
        state = self._state
        channel = state.channels[state.channel_index]
        state.set_window(state.channel_index, saved.on(channel.automatic) if saved else channel.automatic)
        self._remember(channel.window_key, saved)

    def _remember_window(self, index: int) -> None:
        """Remembers a channel's window for later cases.

        One dragged on from a CT preset stays in fixed units, even where the scan does not say CT.
        """
        channel, window = self._state.channels[index], self._state.windows[index]
        earlier = self._preferences.now.windows.get(channel.window_key)
        fixed = earlier is not None and not earlier.relative
        self._remember(channel.window_key, SavedWindow.of(window, None) if fixed else channel.saved(window))

    def _remember(self, key: str, saved: SavedWindow | None) -> None:
        windows = self._preferences.now.windows | {key: saved}
        self._preferences.change(windows={key: window for key, window in windows.items() if window})

    def _announce(self) -> None:
        self._state.changed.emit()
        self.changed.emit()
