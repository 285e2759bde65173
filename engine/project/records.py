"""What a project stores about itself and each case."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from engine.imaging.grid import Grid
from engine.storage.records import Frozen, Record

ReviewState = Literal["new", "edited", "approved", "flagged", "excluded"]
Origin = Literal["imported", "edited", "model"]

_LABEL_COLOURS = ("#ff5c5c", "#3ddc84", "#4da3ff", "#ffd23f", "#2ee6d6", "#f27cff", "#ff9f43", "#b6e34b")


def default_colour(label_value: int) -> str:
    return _LABEL_COLOURS[(label_value - 1) % len(_LABEL_COLOURS)]


class Label(Frozen):
    value: int = Field(ge=1, le=65535)
    name: str
    colour: str = Field(pattern=r"^#[0-9a-fA-F]{6}$")


class ProjectInfo(Record):
    labels: tuple[Label, ...] = ()
    patient_salt: str = ""  # makes this project's patient codes unlike any other's


class Channel(Frozen):
    """One image of a case, stored on the grid it was acquired on."""

    name: str
    grid: Grid
    modality: str | None = None
    window_width_level: tuple[float, float] | None = None
    shown_inverted: bool = False


class MaskVersion(Frozen):
    number: int  # from 1
    parent: int | None
    origin: Origin
    author: str
    time: datetime
    name: str = ""
    digest: str  # of the voxels, so a restored version equals the one it restores
    voxels_by_label: dict[int, int]


class Case(Record):
    id: str
    patient: str
    channels: tuple[Channel, ...] = Field(min_length=1)
    # Equal for one image under two names, in any axis order or number type.
    scan_digest: str
    versions: tuple[MaskVersion, ...] = ()
    state: ReviewState = "new"
    reviewer: str = ""
    note: str = ""
    editing_seconds: float = 0
    warnings: tuple[str, ...] = ()
    # For a DICOM series: hashes by which to find it again, since its path and UID may identify someone.
    series_digest: str = ""
    series_trail: tuple[str, ...] = ()

    @property
    def grid(self) -> Grid:
        """The first channel's: masks are stored, shown and exported on it."""
        return self.channels[0].grid

    @property
    def mask(self) -> MaskVersion | None:
        return self.versions[-1] if self.versions else None

    @property
    def has_ground_truth(self) -> bool:
        """Whether a study may use it. A model's mask counts only once someone has approved it."""
        if self.mask is None or self.state == "excluded":
            return False
        return self.state == "approved" or all(version.origin != "model" for version in self.versions)
