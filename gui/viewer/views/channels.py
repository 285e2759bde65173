"""A scan's channels, ready to be shown."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from engine.editing import Window
from engine.imaging import Volume
from engine.project import Channel, SavedWindow

_AIR_HU = -900


@dataclass(frozen=True, slots=True, eq=False)
class ShownChannel:
    record: Channel
    voxels: NDArray[Any]  # in RAS order
    automatic: Window

    @classmethod
    def prepare(cls, record: Channel, volume: Volume) -> Self:
        voxels = volume.to_ras().voxels
        return cls(record, voxels, Window.automatic(voxels))

    @property
    def unit(self) -> str:
        return " HU" if self.record.modality == "CT" else ""

    @property
    def has_fixed_scale(self) -> bool:
        """NIfTI names no modality, so there a scan that reaches down to air's value is taken for CT."""
        darkest = self.automatic.level - self.automatic.width / 2
        return self.record.modality == "CT" or (self.record.modality is None and darkest < _AIR_HU)

    @property
    def window_key(self) -> str:
        return f"{'fixed' if self.has_fixed_scale else 'relative'}:{self.record.name}"

    def first_window(self, remembered: SavedWindow | None) -> Window:
        stored = self.record.window_width_level
        if remembered:
            return remembered.on(self.automatic)
        return Window(*stored) if stored and stored[0] > 0 else self.automatic

    def saved(self, window: Window) -> SavedWindow:
        return SavedWindow.of(window, None if self.has_fixed_scale else self.automatic)
