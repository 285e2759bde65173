"""Words in masks' names that may name readers or versions as well as structures, such as `seg_JM`."""

import itertools
import re
from collections.abc import Iterable, Sequence

from engine.core import listed
from engine.importing.file_names import folder_role, key_of
from engine.importing.label_names import label_key
from engine.importing.proposal import Entry, ImportProposal, Interpretation
from engine.importing.readers import PLAIN_READING, consensus_of, shared_fractions

_INITIALS = re.compile(r"[^\W\d_]{1,3}")
_SAMPLED_CASES = 3
_MOST_MASKS = 12  # a case with more is an atlas, which takes long to read
# Shares of the larger mask. One structure may fill much of another, but seldom crosses its outline too.
_ALIKE_SHARE = 0.65
_CROSSING_SHARE = 0.4
_INSIDE_SHARE = 0.95  # of the smaller mask
# Structures that are known to fill most of one another.
_NESTED = re.compile(
    r"wt|tc|et|whole|core|enhancing|[gcip]tv\w*|(epi|endo)(card\w*)?|inner|outer|lumen|wall|cup"
)


def ask_of_readers(proposal: ImportProposal, in_manifests: Iterable[Entry], labels: Iterable[str]) -> None:
    """Asks where names would make structures of what may be readings. `labels` are the project's."""
    stated = set(in_manifests)
    cases = [
        [mask for mask in case.masks if not (mask.reader or mask.source.series_uid or mask in stated)]
        for case in proposal.cases()[0]
    ]
    known = {label_key(name) for name in (*labels, *proposal.label_names.values())}
    cases = [own for own in cases if any(mask.name and label_key(mask.name) not in known for mask in own)]
    if any(own[1:] for own in cases):
        _ask_of_alike_masks(proposal, cases)
    else:
        _ask_of_lone_names(proposal, [own[0] for own in cases])


def _ask_of_alike_masks(proposal: ImportProposal, cases: Sequence[Sequence[Entry]]) -> None:
    """Asks about masks of different names that outline one thing in each sampled case."""
    pairs = _alike_pairs([own for own in cases if 1 < len(own) <= _MOST_MASKS])
    if not pairs:
        return
    # The words that two names share are the structure, and the others the reader.
    parts: dict[str, dict[str, str]] = {}
    for name, other in (each for pair in sorted(pairs) for each in itertools.permutations(pair)):
        words, others = re.findall(r"[^\W_]+", name), re.findall(r"[^\W_]+", other)
        structure = "_".join(word for word in words if word in others)
        reader = "_".join(word for word in words if word not in others)
        if name not in parts or structure:
            parts[name] = {"name": structure, "reader": reader or PLAIN_READING}
    for name in (own[0].name for own in cases if not own[1:] and _INITIALS.fullmatch(own[0].name)):
        parts.setdefault(name, {"name": "", "reader": name})
    masks = [mask for own in cases for mask in own if mask.name in parts]
    first = listed(f"'{name}'" if name else "the plain mask" for name in min(pairs))
    proposal.ask(
        "alike-masks",
        f"Are {first} two readings of one structure? They outline much the same voxels.",
        "structure",
        Interpretation(
            "Yes: they are several readers' masks, or versions of one.",
            {
                mask: parts[mask.name] | {"reader": consensus_of(mask) or parts[mask.name]["reader"]}
                for mask in masks
            },
        ),
        Interpretation(
            "No: they are different structures.", {mask: {"name": mask.name, "reader": ""} for mask in masks}
        ),
    )


def _alike_pairs(cases: Sequence[Sequence[Entry]]) -> set[tuple[str, str]]:
    """The pairs of names that are alike wherever they meet, in the first cases and those with new names."""
    alike: set[tuple[str, str]] = set()
    unlike: set[tuple[str, str]] = set()
    seen: set[str] = set()
    for index, own in enumerate(cases):
        names = sorted(mask.name for mask in own)
        if index < _SAMPLED_CASES or not seen.issuperset(names):
            seen.update(names)
            found = set(_alike_names(own))
            alike |= found
            unlike |= set(itertools.combinations(names, 2)) - found
            if alike <= unlike:
                break
    return alike - unlike


def _alike_names(masks: Sequence[Entry]) -> Iterable[tuple[str, str]]:
    for first, second, of_smaller, of_larger in shared_fractions(sorted(masks, key=lambda mask: mask.name)):
        differing = set(key_of(first.name)) ^ set(key_of(second.name))
        is_copy = of_larger == 1 and bool(first.name)  # no two readers agree in every voxel
        least = _ALIKE_SHARE if of_smaller > _INSIDE_SHARE else _CROSSING_SHARE
        if differing and of_larger > least and not is_copy and not any(map(_NESTED.fullmatch, differing)):
            yield first.name, second.name


def _ask_of_lone_names(proposal: ImportProposal, masks: Sequence[Entry]) -> None:
    """Asks about cases' only masks that differ in initials, or in folders such as `labels_anna`."""
    names = sorted({label_key(mask.name): mask.name for mask in masks}.values())
    if names[1:] and all(_INITIALS.fullmatch(mask.name) or _ends_its_folder(mask) for mask in masks):
        proposal.ask(
            "lone-names",
            f"What are {listed(map(repr, names[:2]))} in the masks' names? No case has more than one such "
            f"mask.",
            "structure",
            Interpretation(
                "Readers or remarks: the masks hold one structure.", {m: {"name": ""} for m in masks}
            ),
            Interpretation("Different structures.", {mask: {"name": mask.name} for mask in masks}),
        )


def _ends_its_folder(mask: Entry) -> bool:
    """Whether its name follows the word for masks. In `liver_masks` it is surely a structure."""
    folder = mask.source.path.parent.name
    return folder_role(folder) == ("mask", mask.name) and key_of(folder)[-1] == key_of(mask.name)[-1]
