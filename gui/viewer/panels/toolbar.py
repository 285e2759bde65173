"""The bar above the views: the chosen tool with its options, and the menus for the mask and the display."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu

from engine.editing import CLEANUPS, CT_PRESETS
from gui.common.widgets import action_button, menu_button, menu_text, text_label
from gui.viewer.bindings import NEED_SLICES, TOOLS
from gui.viewer.commands import Commands
from gui.viewer.editing import Editing
from gui.viewer.panels.tool_options import ToolOptions
from gui.viewer.preferences import Preferences
from gui.viewer.views.channel_picker import ChannelPicker

_FUSED_OPACITIES = (0.3, 0.6, 0.9)
_HEIGHT_PX = 36  # with any tool's options, so that the views never move


class ViewerToolbar(QFrame):
    def __init__(
        self, actions: Mapping[str, QAction], commands: Commands, editing: Editing, preferences: Preferences
    ) -> None:
        super().__init__()
        self._actions = actions
        self._commands = commands
        self._editing = editing
        self._preferences = preferences
        self.setProperty("role", "toolbar")
        self.setFixedHeight(_HEIGHT_PX)
        self._title = text_label(role="heading")
        self._title.setMinimumWidth(1)
        self.options = ToolOptions(actions, commands, editing)
        self._picker = ChannelPicker(editing.state)
        self._picker.setToolTip(actions["next_channel"].toolTip())
        self._channels_menu = menu_button("Channels", self._fill_channels_menu)
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 0, 4, 0)
        row.setSpacing(4)
        row.addWidget(self._title)
        row.addWidget(self.options)
        row.addStretch()
        for widget in (
            menu_button("Mask", self._fill_mask_menu),
            menu_button("Window", self._fill_window_menu),
            self._channels_menu,
            self._picker,
            action_button(actions["shortcuts"]),
        ):
            row.addWidget(widget)

        for signal in (commands.changed, editing.state.changed, editing.step_made, editing.busy_changed):
            signal.connect(self._follow)
        editing.state.scan_changed.connect(self._start_scan)
        self._start_scan()
        self._follow()

    def _start_scan(self) -> None:
        """Hides what a single slice or a single channel has no use for."""
        state = self._editing.state
        for name in NEED_SLICES:
            self._actions[name].setVisible(not state.is_one_slice)
        for widget in (self._channels_menu, self._picker):
            widget.setVisible(len(state.channels) > 1)

    def _add(self, menu: QMenu, *names: str) -> None:
        menu.addActions([self._actions[name] for name in names])
        menu.addSeparator()

    def _fill_mask_menu(self, menu: QMenu) -> None:
        self._add(menu, "interpolate", "copy_previous", "copy_next")
        self._add(menu, "toggle_drawn", "empty_undrawn", "all_drawn")
        self._add(menu, "label_statistics")
        for name, cleanup in CLEANUPS.items():
            text = f"{cleanup.title}…" if cleanup.amount else cleanup.title
            menu.addAction(text, partial(self._commands.ask_clean_up, name))

    def _fill_window_menu(self, menu: QMenu) -> None:
        self._add(menu, "automatic_window", *CT_PRESETS)
        for name in self._preferences.now.presets:
            menu.addAction(menu_text(name), partial(self._commands.use_preset, name))
        menu.addAction("Save this window…", self._commands.ask_preset_name)
        menu.addSeparator()
        self._add(menu, "preprocessing")

    def _fill_channels_menu(self, menu: QMenu) -> None:
        def add_choice(text: str, is_chosen: bool, choose: Callable[[], object]) -> None:
            action = menu.addAction(menu_text(text), choose)
            action.setCheckable(True)
            action.setChecked(is_chosen)

        state = self._editing.state
        self._add(menu, "side_by_side", "fuse")
        for name in (channel.record.name for channel in state.channels if channel is not state.channel):
            is_fused = name == state.fused_name
            add_choice(f"Fuse {name}", is_fused, partial(state.fuse, "" if is_fused else name))
        menu.addSeparator()
        for opacity in _FUSED_OPACITIES:
            choose = partial(state.fuse, state.fused_name, opacity)
            add_choice(f"Fused opacity {opacity:.0%}", opacity == state.fused_opacity, choose)

    def _follow(self) -> None:
        commands, state, session = self._commands, self._editing.state, self._editing.session
        switches = {tool.name: tool.name == commands.tool_name for tool in TOOLS} | {
            "ball": commands.brush.ball if state.tool.in_3d is None else state.tool.in_3d,
            "hide_mask": not state.overlays_shown,
            "outline": self._preferences.now.outline_only,
            "surface": self._preferences.now.surface_shown,
        }
        for name, on in switches.items():
            self._actions[name].setChecked(on)
        self._title.setText(self._actions[commands.tool_name].text())
        self._actions["undo"].setEnabled(
            bool(session and (session.editor.can_undo or state.tool.can_step_back))
        )
        self._actions["redo"].setEnabled(bool(session and session.editor.can_redo))
        for name in ("side_by_side", "fuse"):
            self._actions[name].setEnabled(len(state.channels) > 1)
