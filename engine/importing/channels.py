"""Gives channels the same names across a cohort, and reads a case's scans and masks."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from engine.core import Notice, UserError
from engine.imaging import (
    Grid,
    Mask,
    StructureOverlap,
    Volume,
    combine_structures,
    label_values,
    read_mask,
    read_scan,
)
from engine.importing.file_names import CHANNELS, MODALITY_BY_CHANNEL, name_key, usual_spelling
from engine.importing.proposal import LONE_CHANNEL, Entry, ImportProposal, ProposedCase
from engine.project import Channel

_NUMBERED = re.compile(r"channel (\d+)")


def numbered_channel(index: int) -> str:
    """The name of a channel that is known only by its number."""
    return f"channel {index}"


def settle_channels(proposal: ImportProposal, expected: Sequence[str]) -> None:
    """Names each scan as `expected` does where it can, and puts the channels in order."""
    scans = [entry for entry in proposal.entries if entry.role == "scan"]
    spellings = {_meaning(name): name for name in expected}
    described = tuple(spellings.setdefault(_meaning(name), name) for name in proposal.channels_by_number)
    by_number = proposal.channels_by_number = described or tuple(expected)
    only_lone = len({entry.case_id for entry in scans}) == len(scans)
    for entry in scans:
        if (numbered := _NUMBERED.fullmatch(entry.name)) and int(numbered[1]) < len(by_number):
            entry.name = by_number[int(numbered[1])]
        elif entry.name == numbered_channel(0) and only_lone:
            entry.name = ""
        entry.name = spellings.setdefault(_meaning(entry.name), usual_spelling(entry.name))
    if only_lone and len(by_number) <= 1 and len(expected) <= 1:
        _name_lone_scans(scans, [*expected, *described])
    counts = Counter(entry.name for entry in scans if entry.name)
    drawn_on = {entry.source.referenced_series_uid for entry in proposal.entries} - {None}
    mask_counts = Counter(entry.name for entry in scans if entry.source.series_uid in drawn_on)

    def rank(name: str) -> tuple[int, int, int, int, str]:
        number = _NUMBERED.fullmatch(name)
        usual = CHANNELS.index(name) if name in CHANNELS else len(CHANNELS)
        return -mask_counts[name], int(number[1]) if number else 0, -counts[name], usual, name

    proposal.channels = tuple(dict.fromkeys([*expected, *described, *sorted(counts, key=rank)]))


def _name_lone_scans(scans: Sequence[Entry], given: Sequence[str]) -> None:
    """In a cohort of one channel, gives that channel's name to each scan whose own name says nothing."""
    counts = Counter(entry.name for entry in scans if entry.name)
    is_uniform = len(counts) == 1 and (counts.total() > 1 or len(scans) <= 2)
    common = given[0] if given else next(iter(counts)) if is_uniform else LONE_CHANNEL
    for entry in scans:
        if entry.name in ("", LONE_CHANNEL) or (given and common == LONE_CHANNEL):
            entry.name = common


@dataclass(frozen=True, slots=True)
class CaseScans:
    """One case's channels as read from its files, with the readers' warnings."""

    channels: list[Channel]
    volumes: list[Volume]
    warnings: list[Notice]
    misaligned: bool = False  # its channels may not lie in one space; a warning says why


def read_channels(case: ProposedCase, proposal: ImportProposal) -> CaseScans:
    pairs: list[tuple[Channel, Volume]] = []
    warnings: list[Notice] = []
    for entry in case.scans:
        scan = read_scan(entry.source)
        warnings += scan.warnings
        names = _volume_names(entry, len(scan.volumes), proposal.channels_by_number, len(case.scans) == 1)
        for name, volume in zip(names, scan.volumes, strict=True):
            channel = Channel(
                name=name,
                grid=volume.grid,
                modality=scan.modality or proposal.modalities.get(name) or MODALITY_BY_CHANNEL.get(name),
                window_width_level=scan.window_width_level,
                shown_inverted=scan.shown_inverted,
            )
            pairs.append((channel, volume))
    if len(case.scans) == 1:
        order = {name: index for index, name in enumerate(proposal.channels)}
        pairs.sort(key=lambda pair: order.get(pair[0].name, len(order)))
    return CaseScans([channel for channel, _ in pairs], [volume for _, volume in pairs], warnings)


def _volume_names(entry: Entry, count: int, by_number: Sequence[str], is_only_scan: bool) -> Sequence[str]:
    if count == 1:
        return [entry.name or LONE_CHANNEL]
    if entry.name not in ("", LONE_CHANNEL):
        return [f"{entry.name} {index}" for index in range(count)]
    if is_only_scan and len(by_number) == count:
        return by_number
    return [numbered_channel(index) for index in range(count)]


def _meaning(channel: str) -> str:
    return name_key(usual_spelling(channel))


def lead_with_masks_channel(proposal: ImportProposal) -> None:
    """Puts first the channel that the masks were drawn on, since masks are kept on a case's first channel."""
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
    """One mask on `grid` from a case's mask files, each of which may hold one structure."""
    if len(entries) == 1 and not entries[0].name:
        return read_mask(entries[0].source, grid, priority)
    overlaps: list[StructureOverlap] = []

    def named(entry: Entry) -> tuple[str, Mask]:
        mask = read_mask(entry.source, grid, priority)
        overlaps.extend(mask.overlaps)
        own_names = [mask.names[value] for value in label_values(mask.volume.voxels) if value in mask.names]
        is_own = own_names and (entry.source.series_uid or not entry.name)
        return own_names[0] if is_own else entry.name or "Label", mask

    combined = combine_structures(map(named, entries), priority)
    return replace(combined, overlaps=(*overlaps, *combined.overlaps))
