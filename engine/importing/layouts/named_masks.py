"""Finds the case that each mask file belongs to, by its name and folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from engine.core import listed
from engine.importing.file_names import Key, folder_role, key_of, name_key, parse_name
from engine.importing.label_names import label_key
from engine.importing.layouts.files import File, Group, Place, leave_out, unqualified
from engine.importing.proposal import Entry, ImportProposal, Interpretation, id_key

_MOST_NAMESAKES = 32
_FEW_STRUCTURES = 8
_MOST_WORDS_IN_A_STRUCTURE = 4
# These say how a mask was made, not what it holds.
_NO_STRUCTURE = re.compile(
    r"(?i)(?<![^\W_])(final|manual|corrected|edited|revised|checked|approved|new|old|copy|all|combined|merged|"
    r"multi|binary|bin|raw|clean(ed)?|crop(ped)?|resampled|reg(istered|to\w+)?|native|mni\w*|train(ing)?|"
    r"test(ing)?|val(idation)?|tr|ts|va|v\d+|pred(icted|ictions?|s)?|auto|nii|nifti|png|"
    r"annotated|labell?ed|segmented|experts?|targets|outputs?)\d*(?![^\W_])"
)


class _CaseIndex:
    """Cases by place and by name, for finding the one that a mask belongs to."""

    def __init__(self, groups: Iterable[Group]) -> None:
        self.by_place: dict[Place, list[Group]] = defaultdict(list)
        self.by_parent: dict[Place, set[Group]] = defaultdict(set)
        self.by_key: dict[Key, list[Group]] = defaultdict(list)
        self.by_both: dict[tuple[Place, Key], list[Group]] = defaultdict(list)
        for group in groups:
            for key in group.keys:
                self.by_key[key].append(group)
            for place in group.places | set(map(unqualified, group.places)):
                self.by_place[place].append(group)
                self.by_parent[place[:-1]].add(group)
                for key in group.keys:
                    self.by_both[place, key].append(group)

    def find(self, mask: File) -> tuple[Group | None, str]:
        """The case, and what is left of the mask's name, which may name a structure."""
        name = mask.name
        readings = [(name.plain, ""), *_cuts(name.plain)]
        readings.insert(1 if name.stem == name.rest else len(readings), (name.stem, ""))
        readings.insert(1, (name.rest, ""))
        readings.append((name.before_mask, name.words[-1] if name.before_mask else ""))
        keyed = [(key_of(case), case, rest) for case, rest in readings if case]
        for place in (mask.place, unqualified(mask.place)):
            for key, case, rest in keyed:
                if group := _only(self.by_both.get((place, key), []), case):
                    return group, rest
            here = self.by_place.get(place, [])
            if len(here) == 1 and not _names_another_case(mask, here[0]):
                return here[0], name.plain
        # Only a mask with no scans around it looks elsewhere: `siteB/7_seg` is not for `siteA/7`.
        for key, case, rest in [*keyed, (key_of(mask.folder), mask.folder, name.plain)]:
            found = self.by_key.get(key, [])
            group = _only(found, case) or _nearest(found, mask.place)
            if group and not (here and group.places):
                return group, rest
        # Its case may lie one folder up, as for `case7/instances/kidney`, or one down.
        for near in (self.by_place.get(unqualified(mask.place)[:-1], []), self.by_parent.get(mask.place, ())):
            if not here and len(near) == 1 and not _names_another_case(mask, only := next(iter(near))):
                return only, name.plain
        return None, ""


def _only(groups: Sequence[Group], name: str) -> Group | None:
    """The one case among these; of `P1` and `p1`, the one that is spelled as `name` is."""
    if 1 < len(groups) <= _MOST_NAMESAKES:
        groups = [group for group in groups if any(entry.source.name == name for entry in group.scans)]
    return groups[0] if len(groups) == 1 else None


def _nearest(namesakes: Sequence[Group], place: Place) -> Group | None:
    """The one case that shares more folders with a place than the others do."""
    if not 1 < len(namesakes) <= _MOST_NAMESAKES:
        return None
    above = {place[:depth] for depth in range(len(place) + 1)}
    shared = [
        max(
            (depth for own in group.places for depth in range(len(own) + 1) if own[:depth] in above),
            default=0,
        )
        for group in namesakes
    ]
    return namesakes[shared.index(max(shared))] if shared.count(max(shared)) == 1 else None


def pair_masks(
    masks: Sequence[File], groups: Sequence[Group], known: Sequence[Group], labels: Iterable[str] = ()
) -> list[Entry]:
    """An entry for each mask, with the case that it belongs to.

    `known` are the project's cases, tried after those that came with the masks. `labels` are its structures.
    """
    indexes = (_CaseIndex(groups), _CaseIndex(known))
    by_case: dict[str, list[tuple[File, str]]] = defaultdict(list)
    taken = {id_key(group.id) for group in (*groups, *known)}
    for mask in masks:
        found = (index.find(mask) for index in indexes)
        group, rest = next((pair for pair in found if pair[0]), (None, ""))
        own_id = mask.name.trimmed or mask.folder
        while id_key(own_id) in taken:  # it must not join a namesake that it was not found to belong to
            own_id = f"{mask.folder}_{own_id}"
        by_case[group.id if group else own_id].append((mask, rest))
    by_id = {group.id: group for group in groups}
    entries = {case_id: _entries(case_id, files, by_id.get(case_id)) for case_id, files in by_case.items()}
    lone = []
    for case_id, files in by_case.items():
        used = [(e, *each) for e, each in zip(entries[case_id], files, strict=True) if e.role == "mask"]
        lone += used if len(used) == 1 else []
    for entry, _, _ in lone:
        entry.name = ""
    among_several = {entry.name for own in entries.values() for entry in own if entry.role == "mask"}
    _name_lone_masks(lone, by_id, {label_key(name) for name in (*labels, *among_several) if name})
    return [entry for own in entries.values() for entry in own]


def settle_numbered_masks(proposal: ImportProposal) -> None:
    """Settles masks such as `a_mask_1` and `a_mask_2` that are not several readers'.

    Beside a plain `a_mask` they are further lesions. They are structures if every case has the same numbers.
    """
    cases = [case for case in proposal.cases()[0] if case.masks]
    numbered = [[mask for mask in case.masks if mask.name.isdigit() and not mask.reader] for case in cases]
    entries = [mask for own in numbered for mask in own]
    if any(own and not mask.name for own, case in zip(numbered, cases, strict=True) for mask in case.masks):
        for entry in entries:
            entry.name = ""
    elif len({frozenset(mask.name for mask in own) for own in numbered}) > 1:
        files = listed(mask.source.path.name for mask in max(numbered, key=len)[:2])
        proposal.ask(
            "numbered-masks",
            f"What do the numbers of {files} count? Cases have different numbers of such masks.",
            "structure",
            Interpretation("Lesions or pieces of one structure.", {entry: {"name": ""} for entry in entries}),
            Interpretation("Different structures.", {entry: {"name": entry.name} for entry in entries}),
        )


def leave_out_brain_mask(entries: Sequence[Entry]) -> None:
    """Leaves out a case's brain mask, if it has another mask."""
    brain = [entry for entry in entries if "brainmask" in name_key(entry.source.name)]
    for entry in brain if len(brain) < len(entries) else ():
        leave_out(entry, "it is a brain mask, and the case has another mask")


def _entries(case_id: str, files: Sequence[tuple[File, str]], group: Group | None) -> list[Entry]:
    repeats = Counter(rest for _, rest in files)
    in_own_folders = len({(file.parent, rest) for file, rest in files}) == len(files)

    def name(file: File, rest: str) -> str:
        lies_with_scans = group and file.place in group.places
        return file.nearest_folder if repeats[rest] > 1 and in_own_folders and not lies_with_scans else rest

    entries = [Entry(file.source, "mask", case_id, name(file, rest)) for file, rest in files]
    if len({entry.name for entry in entries}) == 1:  # the same mask twice, not two structures
        for entry in entries:
            entry.name = ""
    leave_out_brain_mask(entries)
    return entries


def _name_lone_masks(
    lone: Sequence[tuple[Entry, File, str]], by_id: Mapping[str, Group], structures: set[str]
) -> None:
    """Gives a case's only mask the name of its structure, where its file or folder says which that is."""
    guesses = {}
    for entry, file, rest in lone:
        named = (name for name in (rest, file.nearest_folder) if label_key(name) in structures)
        entry.name = next(named, "")
        if not entry.name:
            group = by_id.get(entry.case_id)
            guesses[entry] = _structure_in(rest or _structure_folder(file, group), group)
    # Many words that differ from case to case are remarks.
    if len({label_key(name) for name in guesses.values() if name}) <= max(_FEW_STRUCTURES, len(lone) // 2):
        for entry, name in guesses.items():
            entry.name = name


def _structure_folder(file: File, group: Group | None) -> str:
    """The `liver` of `labels/liver/case7`, and of `liver_masks/case7` or `liver/case7` beside the scans."""
    is_below_masks = folder_role(file.parent.parent.name)[0] == "mask" and file.parent != file.root
    is_masks_own = group is not None and file.place not in group.places and file.parent != file.root
    name = file.parent.name if is_below_masks else file.nearest_folder if is_masks_own else ""
    is_in_name = name_key(name) in name_key(file.parent.name)
    return (
        name
        if is_in_name and len(name) > 1 and not re.search(r"(?i)\d|mask|label|segmentation", name)
        else ""
    )


def _structure_in(rest: str, group: Group | None) -> str:
    """The structure in what is left of a mask's name; empty if that is a remark, a channel or an id."""
    if len(parse_name(rest).words) > _MOST_WORDS_IN_A_STRUCTURE or re.search(r"\d{3}", rest):
        return ""
    name = re.sub(
        r"^[\W_]+|[_ .]+$|-{2,}$", "", _NO_STRUCTURE.sub("\0", rest).replace("-\0", "").replace("\0", "")
    )
    own = {word for word in key_of(parse_name(name).rest) if not word.isdigit()}
    texts = [group.id, *group.folders[1:], *(entry.source.name for entry in group.scans)] if group else []
    return name if own.difference(*map(key_of, texts)) else ""


def _cuts(text: str) -> list[tuple[str, str]]:
    """Each way to split a name such as `case1_left_kidney` into a case and a structure.

    The structure may follow or precede the case. The longest case comes first.
    """
    gaps = list(re.finditer(r"(?![+-](?:[_ ]|$))[\W_]+", text))  # a sign, as in PSMA+, stays with its word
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
