"""Tells several readers' masks of one case apart by the names of their files."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from engine.core import UserError
from engine.imaging import read_mask
from engine.importing.file_names import parse_name
from engine.importing.label_names import label_key
from engine.importing.proposal import Entry

VOTES = ("majority", "union", "intersection")
PLAIN_READING = "plain"  # `seg` beside `seg_old`: it counts by default, and is no independent reader's

_PERSON = (
    "rater|reader|observer|expert|annotator|radiologist|grader|physician|doctor|clinician|reviewer|operator"
)
_READER = re.compile(
    rf"(?<![^\W\d_])(?:(?:{_PERSON})[\W_]?(?:\d+|[a-h])"
    rf"|(?<!\d)(?:1st|2nd|3rd|\dth)[\W_]?(?:{_PERSON}|manual|ho))(?![^\W_])",
    re.IGNORECASE,
)
_INITIAL = re.compile(r"(?<![^\W_])(?:r|obs)[-_]?\d{1,2}$", re.IGNORECASE)
_BEST_CONSENSUS_FIRST = (
    "consensus",
    "final",
    "groundtruth",
    "goldstandard",
    "staple",
    "maj",
    "majority",
    PLAIN_READING,
)
_EXTREME_VOTES = ("and", "or")  # as KiTS publishes them; a single reader is nearer the truth
_CONSENSUS = re.compile(
    r"(?<![^\W_])(?:consensus|final|staple|majority|ground[\W_]?truth|gold[\W_]?standard"
    r"|(?<=aggregated[\W_])(?:maj|and|or))(?![^\W_])",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(?:seg|segmentation|mask|label|gt|manual|annotation)[-_ ]?(\d{1,2})$", re.IGNORECASE)
_NO_STRUCTURE = re.compile(
    r"(?<![^\W_])(?:aggregated|instance[\W_]?\d+|(?:manual)?(?:seg|segmentation|mask|label|gt|annotation)s?\d*"
    r"|manual\d*|vote)(?![^\W_])",
    re.IGNORECASE,
)
# As the Imaging Data Commons names the segments of LIDC: "Nodule 2 - Annotation 114".
_ANNOTATION = re.compile(r"(.+?)(?: \d+)? - Annotation \S.*")
_SAMPLED_CASES = 5
_SAME_THING_SHARE = 0.3  # of the larger mask


def names_reader(text: str) -> bool:
    """Whether a file's or folder's name has a reader in it, such as `rater1`, `expert_B` or `2nd_manual`."""
    return bool(_READER.search(text))


def split_reader(name: str) -> tuple[str, str]:
    """A structure's name without its reader, and the reader if it names one."""
    found = _READER.search(name)
    if found is None:
        return name, ""
    return _trimmed(_READER.sub("", name)) or "Structure", found[0]


def without_annotation(name: str) -> str:
    """A segment's name without the numbers of its instance and its annotation."""
    found = _ANNOTATION.fullmatch(name)
    return found[1] if found else name


def is_consensus(reader: str) -> bool:
    """Whether this reading was made from the others."""
    return label_key(reader) in (*_BEST_CONSENSUS_FIRST, *_EXTREME_VOTES)


def in_order_of_choice(readers: Iterable[str]) -> list[str]:
    """The readers, first the one whose masks count by default: a published consensus, or else the first."""

    def rank(reader: str) -> tuple[int, list[str]]:
        key = label_key(reader)
        tiers = (*_BEST_CONSENSUS_FIRST, "", "any reader", *_EXTREME_VOTES)
        tier = tiers.index(key if key in tiers else "any reader")
        return tier, [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", key)]

    return sorted(set(readers), key=rank)


def reading_choices(entries: Iterable[Entry]) -> list[str]:
    """What `ImportProposal.reading` may be, the default first. Empty if the files name no two readers."""
    readers = in_order_of_choice(entry.reader for entry in entries if entry.role == "mask" and entry.reader)
    return list(dict.fromkeys([*readers, *VOTES])) if len(readers) > 1 else []


def find_readers(entries: Iterable[Entry]) -> None:
    """Gives each mask the reader that its name or folder says, and takes that out of its structure's name."""
    by_case: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.role == "mask" and not entry.reader and not entry.source.series_uid:
            by_case[entry.case_id].append(entry)
    numbered = [own for own in by_case.values() if _numbers(own)]
    # Files that are only numbered may as well be several structures, or several lesions.
    are_readings = any(map(_outline_one_thing, numbered[:_SAMPLED_CASES]))
    for case_id, own in by_case.items():
        readers = (are_readings and _numbers(own)) or {each: _reader_of(each, own, case_id) for each in own}
        agreed = {entry: consensus_of(entry) for entry in own if not readers.get(entry)}
        if any(readers.values()) or len(set(agreed.values()) - {""}) > 1:
            for entry in own:
                entry.reader = readers.get(entry) or agreed[entry]
            _name_structures([entry for entry in own if entry.reader])


def _reader_of(entry: Entry, own: Sequence[Entry], case_id: str) -> str:
    for text in (entry.source.name, *entry.source.path.parts[-2:-5:-1]):
        for found in _READER.finditer(text):
            if found[0] not in case_id:
                return found[0]
    # R1 is also a rib and a lymph node station, so every other mask must be a reader's too.
    rest = [each for each in own if not consensus_of(each)]
    initials = {each: _INITIAL.search(each.name) for each in rest}
    if (initial := initials.get(entry)) and all(initials.values()) and len(rest) > 1:
        return initial[0] if _outline_one_thing(rest) else ""
    return ""


def consensus_of(entry: Entry) -> str:
    """The word by which a mask's name or folder says that it is a consensus; empty if none does."""
    found = _CONSENSUS.search(entry.source.name) or _CONSENSUS.search(entry.source.path.parent.name)
    return found[0] if found else ""


def _numbers(own: Sequence[Entry]) -> dict[Entry, str]:
    """The numbers of masks such as `mask1` and `mask2`, if all but a consensus have one and they differ."""
    numbers = {}
    for entry in own:
        if names_reader(entry.source.name):
            return {}
        if found := _NUMBERED.search(entry.source.name) or _NUMBERED.search(entry.source.path.parent.name):
            numbers[entry] = str(int(found[1]))
        elif not consensus_of(entry):
            return {}
    return numbers if len(set(numbers.values())) > 1 else {}


def _outline_one_thing(own: Sequence[Entry]) -> bool:
    """Whether two of the first few of these files share much of what they hold."""
    return any(of_larger > _SAME_THING_SHARE for *_, of_larger in shared_fractions(own[:3]))


def shared_fractions(masks: Sequence[Entry]) -> Iterator[tuple[Entry, Entry, float, float]]:
    """Each two of a case's masks that overlap, with the fractions of the smaller and the larger in both."""
    grid, bits = None, {}
    for entry in masks:
        with suppress(UserError):  # it is reported when the case's turn comes
            volume = read_mask(entry.source, grid).volume
            grid, bits[entry] = volume.grid, np.packbits(volume.voxels > 0)
    sizes = {entry: int(np.bitwise_count(own).sum()) for entry, own in bits.items()}
    for first, second in itertools.combinations(bits, 2):
        if shared := int(np.bitwise_count(bits[first] & bits[second]).sum()):
            smaller, larger = sorted((sizes[first], sizes[second]))
            yield first, second, shared / smaller, shared / larger


def _name_structures(readings: Sequence[Entry]) -> None:
    """Leaves in each entry's name only the structure, if it names one."""
    for entry in readings:
        numbered = entry.reader.isdigit() and _NUMBERED.search(entry.source.name)
        name = entry.name.removesuffix(numbered[1]) if numbered else entry.name
        entry.name = _structure_in(
            name.removesuffix(entry.reader) if _INITIAL.fullmatch(entry.reader) else name
        )
    # Where a reader's folder was taken for the name, the structure is elsewhere in the path.
    for entry in (entry for entry in readings if not entry.name):
        path, own = entry.source.path, [each for each in readings if each.reader == entry.reader]
        folders = [
            part for part in path.parts[:-1] if any(part not in each.source.path.parts for each in own)
        ]
        without_case = re.sub(rf"(?<![^\W_]){re.escape(entry.case_id)}(?![^\W_])", "", entry.source.name)
        name = _structure_in(parse_name(without_case).rest)
        is_named_by_folder = entry.reader not in entry.source.name
        if is_named_by_folder and not name.isdigit() and (len(own) > 1 or not re.search(r"\d", name)):
            entry.name = name
        entry.name = entry.name or next(filter(None, map(_structure_in, folders)), "")


def _structure_in(name: str) -> str:
    for pattern in (_READER, _CONSENSUS, _NO_STRUCTURE):
        name = pattern.sub("", name)
    return _trimmed(name)


def _trimmed(name: str) -> str:
    return re.sub(r"^[\W_]+|[\s_.][\W_]*$", "", name)
