"""A scan's channels, ready to be shown."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from engine.editing import Window
from engine.imaging import ChannelProfile, Volume, measure_intensities
from engine.project import Channel, SavedWindow


@dataclass(frozen=True, slots=True, eq=False)
class ShownChannel:
    """A channel's voxels in display order, with its automatic window."""

    record: Channel
    voxels: NDArray[Any]  # in RAS order
    automatic: Window
    is_ct: bool  # then its values, and so its windows, mean the same in every scan

    @classmethod
    def prepare(cls, record: Channel, volume: Volume) -> Self:
        voxels = volume.to_ras().voxels
        profile = ChannelProfile.of([record.modality], [measure_intensities(volume)])
        return cls(record, voxels, Window.automatic(voxels), profile.is_ct)

    @property
    def unit(self) -> str:
        return " HU" if self.is_ct else ""

    @property
    def window_key(self) -> str:
        """The key under which this channel's window is remembered from case to case."""
        return f"{'fixed' if self.is_ct else 'relative'}:{self.record.name}"

    def first_window(self, remembered: SavedWindow | None) -> Window:
        """The window to start with: the remembered one, else the scan's own, else the automatic one."""
        stored = self.record.window_width_level
        if remembered:
            return remembered.on(self.automatic)
        return Window(*stored) if stored and stored[0] > 0 else self.automatic

    def saved(self, window: Window) -> SavedWindow:
        """The window as it is remembered: in fixed units for CT, otherwise relative to the automatic one."""
        return SavedWindow.of(window, None if self.is_ct else self.automatic)
