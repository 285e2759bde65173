"""A list of the scan's channels that follows the views."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

from gui.viewer.views.state import ViewState


class ChannelPicker(QComboBox):
    def __init__(self, state: ViewState) -> None:
        super().__init__()
        self._state = state
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMaximumWidth(140)
        self.activated.connect(state.show_channel)
        state.scan_changed.connect(self._follow_state)
        state.channel_changed.connect(self._follow_state)

    def _follow_state(self) -> None:
        self.clear()
        self.addItems([channel.record.name for channel in self._state.channels])
        self.setCurrentIndex(self._state.channel_index)
        self.setEnabled(self.count() > 1)
