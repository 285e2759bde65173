"""The bar of tools and display switches above the views."""

import math
from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QDoubleSpinBox,
    QMenu,
    QSizePolicy,
    QSpinBox,
    QToolBar,
    QToolButton,
    QWidget,
)

from engine.editing import CLEANUPS, CT_PRESETS
from gui.common.theme import icon
from gui.viewer.bindings import NEED_SLICES, TOOLS
from gui.viewer.commands import Commands
from gui.viewer.editing import Editing
from gui.viewer.preferences import Preferences
from gui.viewer.tools.brushes import BrushTool
from gui.viewer.views.channel_picker import ChannelPicker


class ViewerToolbar(QToolBar):
    def __init__(
        self, actions: Mapping[str, QAction], commands: Commands, editing: Editing, preferences: Preferences
    ) -> None:
        super().__init__()
        self._actions = actions
        self._commands = commands
        self._editing = editing
        self._preferences = preferences
        self.setIconSize(QSize(20, 20))

        self._add(*(tool.name for tool in TOOLS if tool.icon))
        self._size = QDoubleSpinBox()
        self._size.setToolTip(
            "\n".join(["Brush diameter", actions["larger"].toolTip(), actions["smaller"].toolTip()])
        )
        self._size.valueChanged.connect(commands.set_brush_mm)
        self._tolerance = QSpinBox(prefix="± ", suffix=" %", minimum=1, maximum=100)
        self._tolerance.setToolTip("How far the intensity-aware brush may stray, as a share of the window")
        self._tolerance.setValue(round(commands.brush.tolerance_of_window * 100))
        self._tolerance.valueChanged.connect(self._set_tolerance)
        self._add_number(self._size)
        self._add_number(self._tolerance)
        self._add("ball")
        self._add("undo", "redo")
        self._add_menu("Mask", "shape-outline", self._mask_menu())
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(spacer)
        picker = ChannelPicker(editing.state)
        picker.setToolTip(actions["next_channel"].toolTip())
        self.addWidget(picker)
        self._add("side_by_side")
        self._window_menu = QMenu(self)
        self._window_menu.aboutToShow.connect(self._fill_window_menu)
        self._add_menu("Window", "brightness-6", self._window_menu)
        self._add("draft", "hide_mask", "outline", "hide_crosshair", "surface", "fit", "preprocessing")
        self.addAction(actions["shortcuts"])

        for signal in (commands.changed, editing.state.changed, editing.step_made, editing.busy_changed):
            signal.connect(self._follow)
        editing.state.scan_changed.connect(self._start_scan)
        self._start_scan()
        self._follow()

    def _start_scan(self) -> None:
        """Sets the brush size's unit, and hides what a single slice has no use for."""
        state, (smallest_mm, largest_mm) = self._editing.state, self._commands.brush_limits_mm
        with QSignalBlocker(self._size):
            self._size.setSuffix(f" {state.grid.length_unit}")
            self._size.setDecimals(max(1, -math.floor(math.log10(smallest_mm))))
            self._size.setRange(smallest_mm, largest_mm)
        for name in NEED_SLICES:
            self._actions[name].setVisible(not state.is_one_slice)

    def _add(self, *names: str) -> None:
        self.addActions([self._actions[name] for name in names])
        self.addSeparator()

    def _add_number(self, box: QAbstractSpinBox) -> None:
        box.setKeyboardTracking(False)
        box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        box.editingFinished.connect(box.clearFocus)
        self.addWidget(box)

    def _add_menu(self, text: str, icon_name: str, menu: QMenu) -> None:
        opener = QToolButton()
        opener.setText(f"{text} ▾")
        opener.setIcon(icon(icon_name))
        opener.setProperty("role", "menu")
        opener.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        opener.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        opener.setMenu(menu)
        self.addWidget(opener)

    def _mask_menu(self) -> QMenu:
        menu = QMenu(self)
        menu.addActions([self._actions[name] for name in ("interpolate", "copy_previous", "copy_next")])
        menu.addSeparator()
        menu.addActions([self._actions[name] for name in ("toggle_drawn", "empty_undrawn", "all_drawn")])
        menu.addSeparator()
        for name, cleanup in CLEANUPS.items():
            text = f"{cleanup.title}…" if cleanup.amount else cleanup.title
            menu.addAction(text, partial(self._commands.ask_clean_up, name))
        return menu

    def _fill_window_menu(self) -> None:
        menu = self._window_menu
        menu.clear()
        menu.addActions([self._actions[name] for name in ("automatic_window", *CT_PRESETS)])
        menu.addSeparator()
        for name in self._preferences.now.presets:
            menu.addAction(name.replace("&", "&&"), partial(self._commands.use_preset, name))
        menu.addAction("Save this window…", self._commands.ask_preset_name)

    def _set_tolerance(self, percent: int) -> None:
        self._commands.brush.tolerance_of_window = percent / 100

    def _follow(self) -> None:
        commands, state, session = self._commands, self._editing.state, self._editing.session
        switches = {tool.name: tool.name == commands.tool_name for tool in TOOLS} | {
            "hide_mask": not state.overlays_shown,
            "outline": self._preferences.now.outline_only,
            "surface": self._preferences.now.surface_shown,
        }
        for name, on in switches.items():
            self._actions[name].setChecked(on)
        self._actions["undo"].setEnabled(bool(session and session.editor.can_undo))
        self._actions["redo"].setEnabled(bool(session and session.editor.can_redo))
        self._actions["side_by_side"].setEnabled(len(state.channels) > 1)
        self._size.setEnabled(isinstance(state.tool, BrushTool))
        self._tolerance.setEnabled(commands.tool_name == "smart")
        if abs(self._size.value() - commands.brush.diameter_mm) > 0.5 * 10 ** -self._size.decimals():
            with QSignalBlocker(self._size):
                self._size.setValue(commands.brush.diameter_mm)
