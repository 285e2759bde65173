"""Reads a case's mask files as one mask on its grid."""

from collections.abc import Sequence
from dataclasses import replace

from engine.exchange.proposal import Entry
from engine.imaging.boxes import label_values
from engine.imaging.grid import Grid
from engine.imaging.reading import read_mask
from engine.imaging.structures import combine_structures
from engine.imaging.volume import Mask


def read_case_mask(entries: Sequence[Entry], grid: Grid, priority: Sequence[str]) -> Mask:
    if len(entries) == 1 and not entries[0].name:
        return read_mask(entries[0].source, grid, priority)
    overlaps = []

    def named(entry: Entry) -> tuple[str, Mask]:
        mask = read_mask(entry.source, grid, priority)
        overlaps.extend(mask.overlaps)
        own_names = [mask.names[value] for value in label_values(mask.volume.voxels) if value in mask.names]
        is_own = own_names and (entry.source.series_uid or not entry.name)
        return own_names[0] if is_own else entry.name or "Label", mask

    combined = combine_structures(map(named, entries), priority)
    return replace(combined, overlaps=(*overlaps, *combined.overlaps))
