"""Voxels with their place in the patient, and what readers return."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice
from engine.imaging.colours import luma
from engine.imaging.grid import Grid

Labels = NDArray[np.unsignedinteger]  # a label value at each voxel; 0 is background
Region = NDArray[np.bool_]

COLOUR_CHANNELS = ("Red", "Green", "Blue")


@dataclass(frozen=True, slots=True, eq=False)
class Volume:
    """A 3D array of voxels on a grid."""

    voxels: NDArray[Any]  # indexed [i, j, k]; finite, in native byte order
    grid: Grid

    def to_ras(self) -> "Volume":
        """The same voxels, not copied, with axes running right, anterior and superior."""
        return Volume(self.grid.orientation.to_ras(self.voxels), self.grid.to_ras())


@dataclass(frozen=True, slots=True, eq=False)
class Scan:
    """One file or series: a single volume, or one for each entry along a fourth axis."""

    volumes: tuple[Volume, ...]
    modality: str | None = None  # DICOM's code, such as CT or MR, where the file says
    window_width_level: tuple[float, float] | None = None
    shown_inverted: bool = False  # MONOCHROME1: the values are as stored, and low is white
    warnings: tuple[Notice, ...] = ()
    is_colour: bool = False  # the volumes are `COLOUR_CHANNELS`

    def as_colour(self) -> "Scan":
        """A grey picture as three equal channels, to join a cohort in colour. Any other scan stays."""
        return replace(self, volumes=self.volumes * 3, is_colour=True) if len(self.volumes) == 1 else self

    def as_grey(self) -> "Scan":
        """A colour picture's brightness, to join a grey cohort. Any other scan stays."""
        if not self.is_colour:
            return self
        grey = luma(np.stack([volume.voxels for volume in self.volumes], axis=-1))
        return replace(self, volumes=(Volume(grey, self.volumes[0].grid),), is_colour=False)


@dataclass(frozen=True, slots=True)
class StructureOverlap:
    """Voxels that two structures claim, by the structures' names."""

    winner: str
    loser: str
    voxel_count: int


@dataclass(frozen=True, slots=True, eq=False)
class Mask:
    """A label map as read from a file, with its label names, colours and warnings."""

    volume: Volume  # uint8 or uint16; 0 is background
    names: dict[int, str] = field(default_factory=dict)  # only those that the file gives
    colours: dict[int, str] = field(default_factory=dict)  # "#rrggbb"
    warnings: tuple[Notice, ...] = ()
    overlaps: tuple[StructureOverlap, ...] = ()  # each is also told in `warnings`
    # Each structure's voxel count by name, before overlaps were resolved; empty for a label map.
    sizes: dict[str, int] = field(default_factory=dict)
    note: str = ""  # under 60 kB; writers put it in the file's header, for `read_note`
