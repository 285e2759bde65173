"""Groups scan files into cases by their names and folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from engine.importing.channels import numbered_channel
from engine.importing.file_names import IN_FOLDER, OWN_CASES, FalseChannels, Key, is_visit, key_of, name_key
from engine.importing.layouts.files import File, Group, Place, folders_from, unqualified
from engine.importing.proposal import Entry

_NUMBERED = re.compile(r"(.+)_(\d{4})")
# With one stem and nothing else to go by, `x_0000` to `x_0003` are channels, and more are cases.
_USUAL_MOST_CHANNELS = 4
_MOST_CHANNELS = 16


@dataclass(slots=True)
class _Member:
    """One scan file, with the case stem and the channel that its name gives."""

    file: File
    stem: str
    channel: str
    lone_id: str  # the case's id if this is its only scan
    patient: str = ""


def false_channel_words(
    scans: Sequence[File], masks: Sequence[File], channels: Sequence[str]
) -> FalseChannels:
    """The words that only look like channels in this cohort.

    Beside `t0` or `t3`, or before a channel, `t1` and `t2` are time points. `PD_1` and `CT_1` are a patient
    and a control, unless one mask is for both. `CT/labels/1` beside `MR/labels/1` makes two cases.
    """
    words = {each for scan in scans for each in enumerate(scan.name.words)}
    words |= {(IN_FOLDER, name.casefold()) for scan in scans for name in scan.parent.parts[-2:]}
    times = {place for place, word in words if word in ("t0", "t3")}
    for scan in scans:
        if scan.name.words[-2:] in (("t1", "t1"), ("t2", "t2")):
            times |= {len(scan.name.words) - 2, IN_FOLDER}
    false = {(place, word) for place in times for word in ("t1", "t2")}
    folder_channels: dict[tuple[Place, str], set[str]] = defaultdict(set)
    for mask in (mask for mask in masks if not mask.name.channel):
        folder_channels[mask.place, mask.name.whole].add(mask.channel)
    if any(len(own) > 1 for own in folder_channels.values()):
        false |= {(OWN_CASES, name.casefold()) for mask in masks for name in mask.parent.parts[-3:]}
    mask_keys = {key_of(mask.name.plain) for mask in masks if not mask.channel}
    shares_a_mask = any(key_of(scan.name.stem) in mask_keys for scan in scans if scan.channel == "PD")
    if {scan.channel for scan in scans} - {""} == {"PD", "CT"} and not shares_a_mask and "PD" not in channels:
        false |= {(place, word) for place in (0, IN_FOLDER) for word in ("pd", "ct")}
    return frozenset(false)


def group_scans(scans: Sequence[File], masks: Sequence[File], channels: Sequence[str]) -> list[Group]:
    """Groups scans into cases.

    `channels` are those expected, by a project, a model or dataset.json; empty if unknown.
    """
    by_place: dict[Place, list[File]] = defaultdict(list)
    for scan in scans:
        by_place[scan.place].append(scan)
    mask_keys = {key_of(mask.name.plain) for mask in masks}
    mask_keys_by_place: dict[Place, set[Key]] = defaultdict(set)
    for mask in masks:
        mask_keys_by_place[mask.place].add(key_of(mask.name.stem))
    places_by_stem = Counter(stem for _, stem in {(scan.place, key_of(scan.name.stem)) for scan in scans})

    groups = []
    for place, files in by_place.items():
        members = _numbered_members(files, mask_keys, len(channels)) or [
            _member(file, mask_keys_by_place[place], channels) for file in files
        ]
        if _are_channels_of_one_case(members, mask_keys_by_place[place], places_by_stem, channels):
            members = [_Member(m.file, "", m.channel or m.file.name.plain, "") for m in members]
        cases = list(_split_into_cases(members, mask_keys, len(channels)))
        has_mask = bool(mask_keys_by_place[place])
        groups += [_group(case, len(cases) == 1, has_mask, places_by_stem) for case in cases]
    return groups


def _numbered_members(files: Sequence[File], mask_keys: set[Key], expected: int) -> list[_Member]:
    """The files as nnU-Net's channels `case_0000`, `case_0001`; nothing if those digits number cases."""
    matches = [_NUMBERED.fullmatch(file.name.whole) for file in files]
    numbers: dict[str, set[int]] = defaultdict(set)
    for match in filter(None, matches):
        numbers[match[1]].add(int(match[2]))
    if not numbers:
        return []
    by_stem = sum(key_of(stem) in mask_keys for stem in numbers)
    by_name = sum(key_of(file.name.plain) in mask_keys for file in files)
    if by_stem or by_name:
        are_channels = by_stem > by_name
    else:
        most = expected or (_MOST_CHANNELS if len(numbers) > 1 else _USUAL_MOST_CHANNELS)
        fitting = sum(max(own) < most and (0 in own or expected > 1) for own in numbers.values())
        are_channels = 2 * fitting >= len(numbers) or _all_alike(numbers)
    if not are_channels:
        return []
    return [
        _Member(file, match[1], numbered_channel(int(match[2])), match[1])
        if match
        else _member(file, set(), ())
        for file, match in zip(files, matches, strict=True)
    ]


def _all_alike(numbers: dict[str, set[int]]) -> bool:
    """Whether several stems, or one that has a number of its own, each count a few files from 0."""
    stem, first = next(iter(numbers.items()))
    if len(numbers) == 1 and not stem[-1].isdigit():
        return False
    return len(first) <= _USUAL_MOST_CHANNELS and all(
        own == set(range(len(first))) for own in numbers.values()
    )


def _member(file: File, mask_keys: set[Key], channels: Sequence[str]) -> _Member:
    """A file's case stem and channel.

    Also finds channels that are no known word: `case1_late` beside `case1_seg`, or expected by name.
    """
    name = file.name
    parts = re.fullmatch(r"(.+)[-_. ]([^\W\d_][^\W_]*)", name.plain)
    if parts and not file.channel and key_of(name.stem) not in mask_keys and not is_visit(parts[2]):
        expected = name_key(parts[2]) in map(name_key, channels)
        if expected or key_of(parts[1]) in mask_keys:
            return _Member(file, parts[1], parts[2], parts[1])
    return _Member(file, name.stem, file.channel, name.trimmed)


def _are_channels_of_one_case(
    members: Sequence[_Member], mask_keys: set[Key], places_by_stem: Counter[Key], channels: Sequence[str]
) -> bool:
    """Whether files with no known channel in their names, such as `early` and `late`, are one case's."""
    unknown = [member for member in members if not member.channel]
    if not unknown or len(channels) == 1 or not 1 < len(members) <= _MOST_CHANNELS:
        return False
    if any(key_of(member.stem) in mask_keys - {()} for member in members):
        return False
    if all(name_key(member.stem) in map(name_key, channels) for member in unknown):
        return True
    if any(character.isdigit() for member in members for character in member.stem):
        return False
    return len(mask_keys) == 1 or all(places_by_stem[key_of(member.stem)] > 1 for member in unknown)


def _split_into_cases(
    members: Sequence[_Member], mask_keys: set[Key], expected: int
) -> Iterator[list[_Member]]:
    def each_has_a_mask(same: Sequence[_Member]) -> bool:
        names = {key_of(member.file.name.plain) for member in same}
        return len(names) == len(same) > 1 and names <= mask_keys

    by_stem = _by_stem(members)
    # Where masks are drawn for each file, the files that have none yet are cases of their own too.
    masks_go_by_file = any(map(each_has_a_mask, by_stem)) and not any(
        key_of(same[0].stem) in mask_keys - {key_of(m.file.name.plain) for m in same} for same in by_stem
    )
    for same in by_stem:
        one_is_plain = expected == 1 and not all(member.channel for member in same)
        if same[1:] and (masks_go_by_file or each_has_a_mask(same) or one_is_plain):
            yield from _one_by_one(same)
        elif _channels_repeat(same):  # `ct_anna`, `ct_ben`
            for closer in _by_stem([replace(member, stem=member.file.name.rest) for member in same]):
                yield from _one_by_one(closer) if _channels_repeat(closer) else [closer]
        else:
            yield same


def _by_stem(members: Sequence[_Member]) -> list[list[_Member]]:
    by_stem: dict[Key, list[_Member]] = defaultdict(list)
    for member in members:
        by_stem[key_of(member.stem)].append(member)
    return list(by_stem.values())


def _channels_repeat(members: Sequence[_Member]) -> bool:
    """Whether two files claim one channel. One name in two formats does not count: that is one scan twice."""
    return len({member.channel for member in members}) < len(
        {(m.channel, m.file.name.whole) for m in members}
    )


def _one_by_one(members: Sequence[_Member]) -> list[list[_Member]]:
    return [[replace(m, stem=m.file.name.whole, lone_id=m.file.name.whole, patient=m.stem)] for m in members]


def _group(members: list[_Member], alone: bool, has_mask: bool, places_by_stem: Counter[Key]) -> Group:
    first = members[0]
    file, stem, folder = first.file, first.stem, first.file.folder
    own_id = first.lone_id if len(members) == 1 and stem else stem or (first.lone_id if not alone else "")
    chosen_as_file = file.root == file.source.path
    below_root = not chosen_as_file and file.parent != file.root and folder != file.root.name
    folder_is_numbered = any(map(str.isdigit, folder))
    stem_is_numbered = any(map(str.isdigit, stem))
    patient = first.patient
    if is_visit(stem):
        case_id, patient = (folder if alone else f"{folder}_{stem}"), folder
    elif not alone:
        case_id = own_id or file.name.whole
    elif not stem:
        is_loose = (
            len(members) == 1 and not (has_mask or below_root) and (chosen_as_file or not folder_is_numbered)
        )
        case_id = file.name.whole if is_loose and places_by_stem[()] == 1 else folder
    elif places_by_stem[key_of(stem)] > 1 and not stem_is_numbered:
        case_id = folder
    else:
        is_case_folder = below_root and not file.folder_role and (folder_is_numbered or not stem_is_numbered)
        case_id = folder if is_case_folder else own_id
    if is_visit(case_id) and len(unqualified(file.place)) > 2:  # patient/visit/files
        patient = unqualified(file.place)[-2]
        case_id = f"{patient}_{case_id}"
    return Group(
        case_id or file.name.whole,
        [Entry(member.file.source, "scan", "", member.channel) for member in members],
        {file.place},
        {key_of(text) for m in members for text in (m.stem, m.file.name.plain, case_id) if text},
        patient,
        folders_from(file.parent if chosen_as_file else file.root, file.place),
    )
