"""Masks whose names put them in a template's space, where a scan as acquired does not lie."""

import re
from collections import defaultdict
from collections.abc import Sequence

from engine.core import UserError
from engine.imaging import Source, read_mask, read_scan
from engine.importing.file_names import folder_channel
from engine.importing.layouts.files import leave_out
from engine.importing.proposal import Entry, ProposedCase

_SPACE = re.compile(r"(?i)(?<![a-z])space-([a-z0-9]+)")
_TEMPLATE = re.compile(
    r"(?i)(?:(?<![a-z])|(?<=to)|(?<=in)|(?<=reg))(mni|icbm|talairach|tlrc|sri24|template|std)(?:space)?(?![a-z])"
)
_NATIVE = {"orig", "original", "native", "fsnative", "scanner", "individual", "anat", "subject", "patient"}
_CASES_COMPARED = 3


def templates_of(source: Source) -> frozenset[str]:
    """The template spaces that a file's name or its nearest folders' give; none for a native space."""
    text = "/".join((*source.path.parts[-3:-1], source.name))
    spaces = [
        each for each in _SPACE.findall(text) if each.casefold() not in _NATIVE and not folder_channel(each)
    ]
    names = [*_TEMPLATE.findall(text), *(each for each in spaces if not _TEMPLATE.match(each))]
    return frozenset("template" if name.casefold() in ("template", "std") else name.upper() for name in names)


def leave_out_masks_in_other_spaces(cases: Sequence[ProposedCase]) -> None:
    """Leaves out each mask that is named for a template, unless its scan is too or lies on the same grid."""
    doubtful: dict[str, list[tuple[Entry, ProposedCase]]] = defaultdict(list)
    for case in (case for case in cases if case.scans):
        own = frozenset().union(*(templates_of(scan.source) for scan in case.scans))
        foreign = {mask: min(spaces) for mask in case.masks if (spaces := templates_of(mask.source) - own)}
        for mask, space in foreign.items():
            if len(foreign) < len(case.masks):
                leave_out(mask, f"it is in {space} space, and the case has a mask in its scan's own space")
            else:
                doubtful[space].append((mask, case))
    for space, pairs in doubtful.items():
        if not all(_shares_a_grid(*pair) for pair in pairs[:_CASES_COMPARED]):
            for mask, _ in pairs:
                mask.role = "ignore"
                mask.reason = (
                    f"Not used: its name puts it in {space} space, where its scan is not. "
                    "Transform it back to the scan's space, or import the scans that are in that space."
                )


def _shares_a_grid(mask: Entry, case: ProposedCase) -> bool:
    try:
        grid = read_mask(mask.source).volume.grid.to_ras()
        return any(read_scan(scan.source).volumes[0].grid.to_ras().matches(grid) for scan in case.scans)
    except UserError:  # it is reported when the case's turn comes
        return True
