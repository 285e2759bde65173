"""What a project stores about itself and each case."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, field_validator, model_validator

from engine.core import Notice, UserError
from engine.imaging import MAX_IMAGE_BYTES, MAX_LABEL, MAX_SIDE_VOXELS, Grid
from engine.storage import Frozen, Record

ReviewState = Literal["new", "edited", "approved", "flagged", "excluded"]
Origin = Literal["imported", "edited", "model"]
# A hint is a model's prediction that the reader was shown; a draft is one that the mask was made from.
ModelHelp = Literal["none", "hint", "draft"]
LabelValue = Annotated[int, Field(ge=1, le=MAX_LABEL)]
VoxelCount = Annotated[int, Field(ge=0, le=MAX_IMAGE_BYTES)]

# The code of a warning from format 1, which stored only the text.
UNCODED = "uncoded"
PREPROCESSING_FAILED = "preprocessing-failed"
# What files call the ignore label, after nnU-Net.
IGNORE_NAME = "ignore"
_LABEL_COLOURS = ("#ff5c5c", "#3ddc84", "#4da3ff", "#ffd23f", "#2ee6d6", "#f27cff", "#ff9f43", "#b6e34b")


def default_colour(label_value: int) -> str:
    return _LABEL_COLOURS[(label_value - 1) % len(_LABEL_COLOURS)]


class Label(Frozen):
    """One of the project's structures: its label value, name and colour.

    A region is a label that includes others, as a whole tumour does its core. It is measured and scored over
    all of its `values`.
    """

    value: LabelValue
    name: str
    colour: str = Field(pattern=r"^#[0-9a-fA-F]{6}$")
    includes: tuple[LabelValue, ...] = ()  # every label inside it, however deeply nested
    is_union: bool = False  # it is only the labels that it includes, so no voxel holds its value

    @property
    def values(self) -> tuple[int, ...]:
        return (self.value, *self.includes)


class ProjectInfo(Record):
    """What project.json holds: the labels, and the salt for patient codes."""

    keeps_backup = True

    format: int = 2
    labels: tuple[Label, ...] = ()
    # What a mask holds where it was not drawn: nnU-Net's ignore label. It is not one of `labels`.
    ignore_value: LabelValue | None = None
    # Labels that a file named. Their values are arbitrary, so a later mask's bare value is not taken for one.
    file_named_values: tuple[LabelValue, ...] = ()
    retired_labels: tuple[Label, ...] = ()  # merged or deleted, though older versions still hold them
    heirs: dict[LabelValue, int] = {}  # noqa: RUF012  # the value that took a retired label's voxels, or 0
    # The digests of masks that studies use, and that were removed on purpose: their absence is no damage.
    removed_masks: tuple[str, ...] = ()
    patient_salt: str = ""  # makes this project's patient codes unlike any other's

    @property
    def taken_values(self) -> set[int]:
        """The values that a new label may not have."""
        values = {label.value for label in (*self.labels, *self.retired_labels)}
        return values | {self.ignore_value} if self.ignore_value else values

    def present_value(self, value: int) -> int:
        """What has become of a label value through merges and deletions: 0 if it is background now."""
        retired = {label.value for label in self.retired_labels}
        while value in retired and value in self.heirs:
            retired.remove(value)
            value = self.heirs[value]
        return value


class Channel(Frozen):
    """One image of a case, stored on the grid it was acquired on."""

    name: str
    grid: Grid
    modality: str | None = None
    window_width_level: tuple[float, float] | None = None
    shown_inverted: bool = False

    @field_validator("grid")
    @classmethod
    def _is_possible(cls, grid: Grid) -> Grid:
        shape = grid.shape_ijk
        if min(shape) < 1 or max(shape) > MAX_SIDE_VOXELS or math.prod(shape) > MAX_IMAGE_BYTES:
            raise ValueError("no scan has this many voxels")
        # Written out, since NumPy would double the time that a project takes to open.
        (a, b, c, _), (d, e, f, _), (g, h, i, _) = grid.ras_mm_from_ijk
        voxel_mm3 = abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))
        if not 1e-30 < voxel_mm3 < 1e30 or max(grid.spacing_ijk_mm) > 1e10:
            raise ValueError("no scan has voxels of this size")
        return grid


class MaskVersion(Frozen):
    """The record of one saved version of a case's mask."""

    number: int  # from 1
    parent: int | None
    origin: Origin
    author: str
    time: AwareDatetime
    name: str = ""
    model_help: ModelHelp = "none"
    digest: str  # of the voxels, so a restored version equals the one it restores
    voxels_by_label: dict[LabelValue, VoxelCount]
    unknown_voxels: VoxelCount = 0  # those that hold the project's `ignore_value`
    from_file: bool = False  # it is a file that came back from another editor
    lost: bool = False  # its file was damaged, and it was given up

    def voxels_of(self, label: Label) -> int:
        """The voxel count of a label, with those that it includes."""
        return sum(self.voxels_by_label.get(value, 0) for value in label.values)


class Case(Record):
    """What case.json holds: a case's patient, channels, mask versions and review state."""

    keeps_backup = True

    format: int = 2
    id: str
    patient: str
    channels: tuple[Channel, ...] = Field(min_length=1)
    # Equal for one image under two names, in any axis order or number type.
    scan_digest: str
    # Of the channels after the first.
    further_digests: tuple[str, ...] = ()
    versions: tuple[MaskVersion, ...] = ()
    state: ReviewState = "new"
    reviewer: str = ""
    note: str = ""
    editing_seconds: float = Field(default=0, ge=0, le=1e9)
    warnings: tuple[Notice, ...] = ()
    # For a DICOM series: hashes by which to find it again, since its path and UID may identify someone.
    series_digest: str = ""
    series_trail: tuple[str, ...] = ()
    # Stored before the help is given, and passed to every later version.
    model_help: ModelHelp = "none"
    # Picked for labelling by a model, so it is no random draw from the cohort.
    chosen_by_model: bool = False
    # The structures that were looked for, if not all were. Any other that its mask lacks is unknown.
    drawn_labels: tuple[LabelValue, ...] | None = None
    # Its mask, or a structure in it, was made from nothing by a prompt. Approval clears this.
    needs_approval: bool = False
    site: str = ""

    @classmethod
    def migrated(cls, stored: dict[str, Any], format: int) -> dict[str, Any]:
        return stored | {"warnings": [{"code": UNCODED, "text": text} for text in stored["warnings"]]}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if any(version.number != number for number, version in enumerate(self.versions, start=1)):
            raise ValueError("its mask versions are out of order")
        if len(self.channel_digests) != len(self.channels):
            raise ValueError("its channels and their hashes differ in number")
        return self

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def channel_digests(self) -> tuple[str, ...]:
        return (self.scan_digest, *self.further_digests)

    @property
    def grid(self) -> Grid:
        """The first channel's grid: masks are stored, shown and exported on it."""
        return self.channels[0].grid

    @property
    def mask(self) -> MaskVersion | None:
        """The latest mask version, if there is one."""
        return self.versions[-1] if self.versions else None

    def channel_index(self, name: str) -> int:
        """The place of the channel with this name, in any letter case; for no name, the first."""
        names = [each.casefold() for each in self.channel_names]
        if name and name.casefold() not in names:
            raise UserError(
                f"has no channel {name!r}. Choose from: {', '.join(self.channel_names)}.", case=self.id
            )
        return names.index(name.casefold()) if name else 0

    def missing_channels(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self.channel_names]

    @property
    def failed_preprocessing(self) -> bool:
        return any(warning.code == PREPROCESSING_FAILED for warning in self.warnings)

    def unknown_labels(self, labels: Iterable[Label]) -> tuple[int, ...]:
        """The values of those of these structures that were declared not drawn, and that its mask lacks."""
        if self.drawn_labels is None or self.mask is None:
            return ()
        known = {*self.drawn_labels, *self.mask.voxels_by_label}
        return tuple(
            label.value
            for label in labels
            if not known.issuperset(label.includes if label.is_union else [label.value])
        )

    def as_of_version(self, number: int) -> Self:
        """The case with this version of its mask as the latest."""
        return self.model_copy(update={"versions": self.versions[:number]})

    def help_behind(self, origin: Origin, digest: str) -> ModelHelp:
        """The model help to record for a new version.

        One that restores an earlier mask is as unaided as that was.
        """
        if earlier := [version for version in self.versions if version.digest == digest]:
            return earlier[0].model_help
        from_draft = origin == "model" or (self.mask is not None and self.mask.model_help == "draft")
        return "draft" if from_draft else self.model_help
