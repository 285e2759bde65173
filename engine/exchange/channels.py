"""Gives channels the same names across a cohort, and reads a case's."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from engine.exchange.proposal import LONE_CHANNEL, Entry, Proposal, ProposedCase
from engine.exchange.words import CHANNELS, name_key, parse_name
from engine.imaging.reading import read_scan
from engine.imaging.volume import Volume
from engine.project.records import Channel

_NUMBERED = re.compile(r"channel (\d+)")
_MODALITY_BY_CHANNEL = {"CT": "CT", "PET": "PT"}


def numbered_channel(index: int) -> str:
    return f"channel {index}"


def settle_channels(proposal: Proposal, expected: Sequence[str]) -> None:
    """Names each scan as `expected` does where it can, and puts the channels in order."""
    by_case: dict[str, list[Entry]] = defaultdict(list)
    for entry in proposal.entries:
        if entry.role == "scan":
            by_case[entry.case_id].append(entry)
    described = proposal.channels
    by_position = described or expected
    spellings = {_meaning(name): name for name in (*described, *expected)}
    only_lone = all(len(entries) == 1 for entries in by_case.values())
    for entry in (entry for entries in by_case.values() for entry in entries):
        if (numbered := _NUMBERED.fullmatch(entry.name)) and int(numbered[1]) < len(by_position):
            entry.name = by_position[int(numbered[1])]
        elif entry.name == numbered_channel(0) and only_lone:
            entry.name = ""
        entry.name = spellings.setdefault(_meaning(entry.name), entry.name)
    counts = Counter(entry.name for entries in by_case.values() for entry in entries if entry.name)
    if only_lone and len(expected or described) <= 1 and (lone := [*expected, *described, *counts]):
        for (entry,) in by_case.values():
            if entry.name in ("", LONE_CHANNEL) or lone[0] == LONE_CHANNEL:
                entry.name = lone[0] if expected or described else counts.most_common(1)[0][0]
        if described and described[0] in proposal.modalities:
            proposal.modalities[lone[0]] = proposal.modalities[described[0]]

    def rank(name: str) -> tuple[int, int, int]:
        number = _NUMBERED.fullmatch(name)
        usual = CHANNELS.index(name) if name in CHANNELS else len(CHANNELS)
        return -counts[name], usual, int(number[1]) if number else 0

    fixed = [spellings[_meaning(name)] for name in described] if len(described) > 1 else []
    used = {entry.name for entries in by_case.values() for entry in entries if entry.name}
    # The volumes of a 4D file are named by position, so there the file's own order stands.
    first = fixed if fixed and not used else [*expected, *fixed]
    proposal.channels = tuple(dict.fromkeys([*first, *sorted(sorted(used), key=rank)]))


@dataclass(frozen=True, slots=True)
class CaseScans:
    channels: list[Channel]
    volumes: list[Volume]
    warnings: list[str]


def read_channels(case: ProposedCase, proposal: Proposal) -> CaseScans:
    scans = CaseScans([], [], [])
    for entry in case.scans:
        scan = read_scan(entry.source)
        scans.warnings.extend(scan.warnings)
        names = _volume_names(entry, len(scan.volumes), proposal.channels if len(case.scans) == 1 else ())
        for name, volume in zip(names, scan.volumes, strict=True):
            scans.volumes.append(volume)
            scans.channels.append(
                Channel(
                    name=name,
                    grid=volume.grid,
                    modality=scan.modality or proposal.modalities.get(name) or _MODALITY_BY_CHANNEL.get(name),
                    window_width_level=scan.window_width_level,
                    shown_inverted=scan.shown_inverted,
                )
            )
    return scans


def _volume_names(entry: Entry, count: int, channels: Sequence[str]) -> Sequence[str]:
    if count == 1:
        return [entry.name or LONE_CHANNEL]
    if entry.name not in ("", LONE_CHANNEL):
        return [f"{entry.name} {index}" for index in range(count)]
    return channels if len(channels) == count else [numbered_channel(index) for index in range(count)]


def _meaning(channel: str) -> str:
    """Equal for `T1w` and `t1`."""
    name = parse_name(channel)
    return name_key(name.channel if name.channel and not name.rest else channel)
