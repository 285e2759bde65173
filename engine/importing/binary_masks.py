"""Black and white masks: 0/255 among 0/1, and structures that are drawn on white."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from engine.core import Notice, UserError
from engine.imaging import PURE_COLOURS, Mask, Volume, label_values, renumbered
from engine.importing.case_masks import ReadMask, sampled_masks
from engine.importing.label_names import is_ignore_name
from engine.importing.labels import LabelBook
from engine.importing.proposal import ImportProposal
from engine.project import Label

WHITE = 255  # what picture editors and some exports write for a lone structure
_DARKEST_GREY = 32  # from here on, a value is a grey level that was chosen to be seen
_ON_WHITE = "white-background"


@dataclass(frozen=True, slots=True)
class PictureStyle:
    """How a cohort's picture masks are drawn, as a sample of them shows."""

    is_binary: bool = False  # they hold only 0 and 255
    is_on_white: bool = False
    white_has_name: bool = False

    @classmethod
    def of(cls, proposal: ImportProposal) -> Self:
        if WHITE in (*proposal.label_names, proposal.ignore_value):
            return cls(white_has_name=True)
        entries = [entry for entry in proposal.entries if entry.role == "mask" and entry.source.is_picture]
        binary, on_white = [], []
        for mask in sampled_masks(entries):
            if mask.volume.voxels.min() < mask.volume.voxels.max():
                binary.append(label_values(mask.volume.voxels) == [WHITE])
                on_white.append(any(warning.code == _ON_WHITE for warning in mask.warnings))
        return cls(bool(binary) and all(binary), 2 * sum(on_white) > len(on_white))

    def on_black(self, mask: Mask) -> Mask:
        """A picture's mask with 0 for its background. Drawn on white, black and white change places."""
        if self.is_on_white:
            mask = replace(
                mask, volume=Volume(renumbered(mask.volume.voxels, {0: WHITE, WHITE: 0}), mask.volume.grid)
            )
        if self.is_on_white or self.white_has_name:
            mask = replace(mask, warnings=tuple(each for each in mask.warnings if each.code != _ON_WHITE))
        return mask

    @property
    def notes(self) -> Sequence[Notice]:
        text = (
            "The masks are drawn on white, so white was read as the background, and black as the value 255."
        )
        return [Notice(_ON_WHITE, text)] if self.is_on_white else []


def awaits_other_masks(read: ReadMask, labels: LabelBook, style: PictureStyle) -> bool:
    """Whether only the cohort's other masks can say which structure this 0/255 or 0/1 mask holds."""
    white_is_usual = WHITE in labels.labels or (style.is_binary and not labels.labels)
    return _lone_bare_value(read, labels) == (1 if white_is_usual else WHITE)


def name_binary_mask(read: ReadMask, labels: LabelBook) -> None:
    """Names a 0/255 mask after the cohort's one other structure, or a 0/1 mask after its 255.

    Raises if a 0/255 mask lies among several structures' numbers. Among greys or colours, white is one more.
    """
    own, others = (
        _lone_bare_value(read, labels),
        [each for each in labels.labels.values() if not each.is_union],
    )
    if own == WHITE:
        has_white = WHITE in labels.labels or labels.value_of(f"Label {WHITE}")
        is_painted = read.mask.volume.grid.is_picture and any(map(_is_grey_or_colour, others))
        if has_white or is_painted or not others:
            return
        if len(others) > 1:
            raise UserError(
                f"Not used: it holds only the value 255, and the other masks have {len(others)} labels. "
                "Import it again with the name of its structure, as in 255=Liver.",
                code="white-mask",
            )
    elif own != 1 or [each.value for each in others] != [WHITE]:
        return
    value, mask = others[0].value, read.mask
    warning = Notice(
        "white-mask", f"Its mask holds {own} where the others hold {value}, and was read as {value}."
    )
    read.mask = replace(mask, names=mask.names | {own: others[0].name}, warnings=(*mask.warnings, warning))


def _lone_bare_value(read: ReadMask, labels: LabelBook) -> int:
    """The value of a mask's one structure, if that has no name; else 0."""
    names = {value: labels.name_of(read.mask, value) for value in read.values}
    structures = [value for value, name in names.items() if not is_ignore_name(name)]
    return structures[0] if len(structures) == 1 and not names[structures[0]] else 0


def _is_grey_or_colour(label: Label) -> bool:
    return label.value >= _DARKEST_GREY or label.colour in PURE_COLOURS or label.name == label.colour
