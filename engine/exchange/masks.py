"""Reads a case's mask files as one mask on its grid."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from engine.errors import UserError
from engine.exchange.channels import read_channels
from engine.exchange.proposal import Entry, Proposal
from engine.imaging.boxes import label_values
from engine.imaging.grid import Grid
from engine.imaging.reading import read_mask
from engine.imaging.structures import combine_structures
from engine.imaging.volume import Mask, Overlap


def lead_with_masks_channel(proposal: Proposal) -> None:
    """Masks are kept on a case's first channel, so that should be the one on which they were drawn."""
    case = next((case for case in proposal.cases()[0] if case.masks and case.scans[1:]), None)
    if case is None or case.masks[0].source.series_uid:  # a DICOM mask has named its series already
        return
    with suppress(UserError):  # it is reported when the case's turn comes
        drawn = read_mask(case.masks[0].source).volume.grid.to_ras()
        for channel in read_channels(case, proposal).channels:
            if channel.grid.to_ras().matches(drawn):
                proposal.channels = tuple(dict.fromkeys([channel.name, *proposal.channels]))
                return


def read_case_mask(entries: Sequence[Entry], grid: Grid, priority: Sequence[str]) -> Mask:
    if len(entries) == 1 and not entries[0].name:
        return read_mask(entries[0].source, grid, priority)
    overlaps: list[Overlap] = []

    def named(entry: Entry) -> tuple[str, Mask]:
        mask = read_mask(entry.source, grid, priority)
        overlaps.extend(mask.overlaps)
        own_names = [mask.names[value] for value in label_values(mask.volume.voxels) if value in mask.names]
        is_own = own_names and (entry.source.series_uid or not entry.name)
        return own_names[0] if is_own else entry.name or "Label", mask

    combined = combine_structures(map(named, entries), priority)
    return replace(combined, overlaps=(*overlaps, *combined.overlaps))
