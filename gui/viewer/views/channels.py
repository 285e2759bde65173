"""A scan's channels, ready to be shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from engine.editing import Window
from engine.imaging import COLOUR_CHANNELS, ChannelProfile, Scan, Volume, measure_intensities
from engine.project import Channel, SavedWindow

# An 8-bit picture has been windowed by whoever made it.
_AS_STORED = Window(255, 127.5)


@dataclass(frozen=True, slots=True, eq=False)
class ShownChannel:
    """A channel's voxels in display order, with its automatic window."""

    record: Channel
    voxels: NDArray[Any]  # in RAS order
    automatic: Window
    is_ct: bool  # then its values, and so its windows, mean the same in every scan
    colours: tuple[NDArray[Any], ...] = ()  # red, green and blue, of which `voxels` is the brightness

    @classmethod
    def prepare(cls, record: Channel, volume: Volume) -> Self:
        voxels = volume.to_ras().voxels
        if volume.grid.is_picture and voxels.dtype == np.uint8:
            return cls(record, voxels, _AS_STORED, is_ct=False)
        profile = ChannelProfile.of([record.modality], [measure_intensities(volume)])
        return cls(record, voxels, Window.automatic(voxels), profile.is_ct)

    @property
    def planes(self) -> tuple[NDArray[Any], ...]:
        """What is shown: the three colours, or the one grey image."""
        return self.colours or (self.voxels,)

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


def shown_channels(records: Sequence[Channel], volumes: Sequence[Volume]) -> list[ShownChannel]:
    """A scan's channels, which lie on one grid. Red, Green and Blue at their head show as one in colour."""
    if tuple(record.name for record in records[:3]) != COLOUR_CHANNELS:
        return list(map(ShownChannel.prepare, records, volumes))
    (brightness,) = Scan(tuple(volumes[:3]), is_colour=True).as_grey().volumes
    colours = tuple(volume.to_ras().voxels for volume in volumes[:3])
    white = 255 if brightness.voxels.dtype == np.uint8 else max(float(each.max()) for each in colours) or 1
    record = records[0].model_copy(update={"name": "Colour"})
    picture = ShownChannel(record, brightness.to_ras().voxels, Window(white, white / 2), False, colours)
    return [picture, *shown_channels(records[3:], volumes[3:])]
