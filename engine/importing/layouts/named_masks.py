"""Finds the case that each mask file belongs to, by its name and folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from engine.importing.file_names import Key, key_of, name_key
from engine.importing.layouts.files import File, Group, Place, unqualified
from engine.importing.proposal import Entry

_READER = re.compile(
    r"(rater|reader|observer|expert|annotator|radiologist|r)?\d*|(rater|reader|observer)[a-z]"
)


class _CaseIndex:
    """Cases by place and by name, for finding the one that a mask belongs to."""

    def __init__(self, groups: Iterable[Group]) -> None:
        self.by_place: dict[Place, list[Group]] = defaultdict(list)
        self.by_key: dict[Key, list[Group]] = defaultdict(list)
        self.by_both: dict[tuple[Place, Key], list[Group]] = defaultdict(list)
        for group in groups:
            for key in group.keys:
                self.by_key[key].append(group)
            for place in group.places | set(map(unqualified, group.places)):
                self.by_place[place].append(group)
                for key in group.keys:
                    self.by_both[place, key].append(group)

    def find(self, mask: File) -> tuple[Group | None, str]:
        """The case, and what is left of the mask's name, which may name a structure."""
        name = mask.name
        readings = [(name.plain, ""), *_cuts(name.plain)]
        readings.insert(1 if name.stem == name.rest else len(readings), (name.stem, ""))
        readings.insert(1, (name.rest, ""))
        keyed = [(key_of(case), rest) for case, rest in readings if case]
        for place in (mask.place, unqualified(mask.place)):
            for key, rest in keyed:
                if len(found := self.by_both.get((place, key), [])) == 1:
                    return found[0], rest
            here = self.by_place.get(place, [])
            if len(here) == 1 and not _names_another_case(mask, here[0]):
                return here[0], name.plain
        # Only a mask with no scans around it looks elsewhere: `siteB/7_seg` is not for `siteA/7`.
        for key, rest in [*keyed, (key_of(mask.folder), name.plain)]:
            if len(found := self.by_key.get(key, [])) == 1 and not (here and found[0].places):
                return found[0], rest
        return None, ""


def pair_masks(masks: Sequence[File], groups: Sequence[Group], known: Sequence[Group]) -> list[Entry]:
    """An entry for each mask, with the case that it belongs to.

    `known` are the project's cases, tried after those that came with the masks.
    """
    indexes = (_CaseIndex(groups), _CaseIndex(known))
    by_case: dict[str, list[tuple[File, str]]] = defaultdict(list)
    taken = {group.id for group in (*groups, *known)}
    for mask in masks:
        found = (index.find(mask) for index in indexes)
        group, rest = next((pair for pair in found if pair[0]), (None, ""))
        own_id = mask.name.trimmed or mask.folder
        while own_id in taken:  # it must not join a namesake that it was not found to belong to
            own_id = f"{mask.folder}_{own_id}"
        by_case[group.id if group else own_id].append((mask, rest))
    # One file of a structure that other cases hold among several keeps that structure's name.
    entries = {case_id: _entries(case_id, files) for case_id, files in by_case.items()}
    structures = {name_key(entry.name) for own in entries.values() for entry in own if entry.name}
    for case_id, files in by_case.items():
        (file, rest), *others = files
        if others:
            continue
        for name in (file.folder, rest):
            if name_key(name) in structures:
                entries[case_id][0].name = name
    return [entry for own in entries.values() for entry in own]


def keep_one_reading(entries: Sequence[Entry]) -> None:
    """Leaves out a case's brain mask, and all but one reader's mask.

    Several masks of a case are its structures, unless they are a brain mask or several readers' work.
    """
    for entry in entries:
        others = [other for other in entries if other is not entry and other.role == "mask"]
        if others and "brainmask" in name_key(entry.source.name):
            _leave_out(entry, "it is a brain mask, and the case has another mask")
    used = [entry for entry in entries if entry.role == "mask"]
    readings = [entry for entry in used if _READER.fullmatch(name_key(entry.name))]
    agreed = [entry for entry in readings if "consensus" in entry.source.name.casefold()]
    if len(readings) > 1:
        chosen = (agreed or readings)[0]
        for entry in readings:
            if entry is not chosen:
                _leave_out(
                    entry, f"it looks like another reading of the same case as {chosen.source.path.name}"
                )
    used = [entry for entry in entries if entry.role == "mask"]
    if len(used) == 1:
        used[0].name = ""


def _entries(case_id: str, files: Sequence[tuple[File, str]]) -> list[Entry]:
    repeats = Counter(rest for _, rest in files)
    in_own_folders = len({file.source.path.parent for file, _ in files}) == len(files)
    entries = [
        Entry(file.source, "mask", case_id, file.folder if repeats[rest] > 1 and in_own_folders else rest)
        for file, rest in files
    ]
    if len({entry.name for entry in entries}) == 1:  # the same mask twice, not two structures
        for entry in entries:
            entry.name = ""
    keep_one_reading(entries)
    return entries


def _leave_out(entry: Entry, cause: str) -> None:
    entry.role = "ignore"
    entry.reason = f"Not used: {cause}. To use it, change its role in the import window or write a manifest."


def _cuts(text: str) -> list[tuple[str, str]]:
    """Each way to split a name such as `case1_left_kidney` into a case and a structure.

    The structure may follow or precede the case. The longest case comes first.
    """
    gaps = list(re.finditer(r"[\W_]+", text))
    pairs = [(text[: gap.start()], text[gap.end() :]) for gap in gaps]
    return [
        (case, rest) for case, rest in [*pairs[::-1], *(pair[::-1] for pair in pairs)] if not rest.isdigit()
    ]


def _names_another_case(mask: File, group: Group) -> bool:
    """Whether a mask's name numbers another case than this one.

    `case8_seg` is not for `case7`, even if that is the only scan beside it.
    """

    def pattern(key: Key) -> Key:
        return tuple("#" if word.isdigit() else word for word in key)

    own = key_of(mask.name.stem)
    return any("#" in pattern(key) and pattern(own[: len(key)]) == pattern(key) for key in group.keys)
