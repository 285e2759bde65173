"""Gives channels the same names across a cohort, and reads a case's scans and masks."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError, listed
from engine.imaging import COLOUR_CHANNELS, Grid, Scan, Volume, read_mask, read_scan
from engine.importing.file_names import CHANNELS, MODALITY_BY_CHANNEL, key_of, name_key, usual_spelling
from engine.importing.proposal import LONE_CHANNEL, Entry, ImportProposal, ProposedCase
from engine.project import Channel

_NUMBERED = re.compile(r"channel (\d+)")
_MOST = 0.8
_LEAST_SHARED = 0.1  # of the smaller of two channels' boxes


def numbered_channel(index: int) -> str:
    """The name of a channel that is known only by its number."""
    return f"channel {index}"


def is_numbered(channel: str) -> bool:
    return bool(_NUMBERED.fullmatch(channel))


def settle_channels(proposal: ImportProposal, expected: Sequence[str]) -> None:
    """Names each scan as `expected` does where it can, and puts the channels in order."""
    scans = [entry for entry in proposal.entries if entry.role == "scan"]
    spellings = {_meaning(name): name for name in expected}
    described = tuple(spellings.setdefault(_meaning(name), name) for name in proposal.channels_by_number)
    by_number = proposal.channels_by_number = described or tuple(expected)
    _name_mr_beside_ct(scans, expected)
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


def _name_mr_beside_ct(scans: Sequence[Entry], expected: Sequence[str]) -> None:
    """On its own, `mr` in a name only says "scan". Where others say `ct`, it is a channel."""
    if LONE_CHANNEL not in expected and "CT" in (*expected, *(entry.name for entry in scans)):
        for entry in (entry for entry in scans if not entry.name):
            source = entry.source
            words = key_of(" ".join((*source.path.parts[-3:-1], source.name)))
            if source.modality == "MR" or "mr" in words or "mri" in words:
                entry.name = "MR"


def _name_lone_scans(scans: Sequence[Entry], given: Sequence[str]) -> None:
    """In a cohort of one channel, gives that channel's name to each scan whose own name says nothing."""
    counts = Counter(entry.name for entry in scans if entry.name)
    is_uniform = len(counts) == 1 and counts.total() >= _MOST * len(scans)
    common = given[0] if given else next(iter(counts)) if is_uniform else LONE_CHANNEL
    # Among `HC_1` and `AD_1`, `PD_1` names a group of people.
    is_stray_word = len(counts) == 1 and not any(entry.source.files for entry in scans)
    for entry in scans:
        if entry.name in ("", LONE_CHANNEL) or (common == LONE_CHANNEL and (given or is_stray_word)):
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
        if entry.source.is_picture:
            scan = _in_cohorts_colours(scan, entry, proposal.channels)
        warnings += scan.warnings
        by_number = COLOUR_CHANNELS if scan.is_colour else proposal.channels_by_number
        names = _volume_names(entry, len(scan.volumes), by_number, len(case.scans) == 1)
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
    channels = [channel for channel, _ in pairs]
    apart = [*_channels_apart(channels)]
    frames = [*_frames_of_reference(case.scans)]
    # Anonymisers often give each series a new frame of reference. Equal grids show that they shared one.
    on_one_grid = all(each.grid.to_ras().matches(channels[0].grid.to_ras()) for each in channels[1:])
    misaligned = bool(apart or (frames and not on_one_grid))
    return CaseScans(channels, [volume for _, volume in pairs], [*warnings, *apart, *frames], misaligned)


def _in_cohorts_colours(scan: Scan, entry: Entry, channels: Sequence[str]) -> Scan:
    """A picture in colour or grey, as the cohort's channels are."""
    if not entry.name and set(COLOUR_CHANNELS) <= set(channels):
        return scan.as_colour()
    if not scan.is_colour or f"{entry.name} 0" in channels:
        return scan
    warning = Notice("colour-as-grey", "It is in colour, and was made grey as the other pictures are.")
    return replace(scan.as_grey(), warnings=(*scan.warnings, warning))


def _channels_apart(channels: Sequence[Channel]) -> Iterator[Notice]:
    """A warning for each channel that shares next to no space with the first."""
    first = channels[0]
    for other in channels[1:]:
        boxes_mm = np.array([_box_mm(first.grid), _box_mm(other.grid)])
        shared_mm = (boxes_mm[:, 1].min(axis=0) - boxes_mm[:, 0].max(axis=0)).clip(0)
        if shared_mm.prod() < _LEAST_SHARED * np.ptp(boxes_mm, axis=1).prod(axis=1).min():
            apart_mm = np.linalg.norm(np.subtract(*boxes_mm.mean(axis=1)))
            yield Notice(
                "channels-apart",
                f"Its {other.name} and {first.name} hardly overlap: their centres lie {apart_mm:.0f} mm "
                f"apart. Check that they are of one examination, and register them.",
            )


def _box_mm(grid: Grid) -> NDArray[np.float64]:
    """The lowest and the highest corner of the upright box around a grid."""
    corners = np.array(list(itertools.product(*((-0.5, side - 0.5) for side in grid.shape_ijk), [1])))
    corners_mm = corners @ grid.affine[:3].T
    return np.array([corners_mm.min(axis=0), corners_mm.max(axis=0)])


def _frames_of_reference(scans: Sequence[Entry]) -> Iterator[Notice]:
    names = {e.source.frame_of_reference_uid: e.name or LONE_CHANNEL for e in reversed(scans)}
    names.pop(None, None)
    if len(names) > 1:
        yield Notice(
            "frames-of-reference-differ",
            f"Its {listed(sorted(names.values()))} have different frames of reference, so their positions "
            "may not be comparable. Check that they line up, and register them if they do not.",
        )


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
