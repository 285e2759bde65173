"""The range of intensities that the threshold selects, and that painting can be kept to."""

import math

from PySide6.QtCore import QObject, Signal

from engine.editing import Edit, IntensityRange
from gui.viewer.views.state import ViewState


class ChosenRange(QObject):
    """The range for the shown channel. A CT's carries over to later cases; any other starts as Otsu's."""

    changed = Signal()

    def __init__(self, state: ViewState) -> None:
        super().__init__(state)
        self.limits_painting = False
        self._state = state
        self._by_channel: dict[str, IntensityRange] = {}  # by window key
        state.scan_changed.connect(self._start_scan)
        state.channel_changed.connect(self.changed)

    @property
    def now(self) -> IntensityRange:
        channel = self._state.channel
        if channel.window_key not in self._by_channel:
            self._by_channel[channel.window_key] = IntensityRange.otsu(channel.voxels)
        return self._by_channel[channel.window_key]

    def choose(self, intensities: IntensityRange) -> None:
        self._by_channel[self._state.channel.window_key] = intensities
        self.changed.emit()

    def choose_automatically(self) -> None:
        """Chooses the brighter of Otsu's two classes, or the darker if that is chosen already."""
        brighter = IntensityRange.otsu(self._state.channel.voxels)
        self.choose(IntensityRange(-math.inf, brighter.low) if self.now == brighter else brighter)

    def limit_painting(self, on: bool) -> None:
        self.limits_painting = on
        self.changed.emit()

    def limited(self, edit: Edit) -> Edit:
        """The part of an edit that lies within the range, if painting is kept to it."""
        if not self.limits_painting:
            return edit
        return edit._replace(where=edit.where & self.now.holds(self._state.channel.voxels[edit.box]))

    def _start_scan(self) -> None:
        if channels := self._state.channels:
            kept = {channel.window_key for channel in channels if channel.is_ct}
            self._by_channel = {key: each for key, each in self._by_channel.items() if key in kept}
