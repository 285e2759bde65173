"""Chooses one mask from a case's readings: one reader's, or their vote."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from engine.imaging import Labels, Mask, bounding_box, label_values
from engine.importing.case_masks import ReadMask
from engine.importing.label_names import is_ignore_name, label_key
from engine.importing.readers import VOTES, in_order_of_choice, is_consensus

_ROUNDING = 1e-4
# The share of the readers who must have labelled a voxel.
_LEAST_SHARE = {"majority": 0.5 + _ROUNDING, "union": _ROUNDING, "intersection": 1 - _ROUNDING}


@dataclass(frozen=True, slots=True, eq=False)
class NumberedMask:
    """A mask with the project's label values, and the ignore value wherever it was declared not drawn."""

    read: ReadMask
    voxels: Labels
    drawn_labels: tuple[int, ...] | None
    reader: str


def matching_reader(wanted: str, readers: Iterable[str]) -> str | None:
    """The reader with this name or number. `consensus` stands for any that came with the masks."""
    ordered, key = in_order_of_choice(readers), label_key(wanted)
    matches = [reader for reader in ordered if label_key(reader) == key]
    matches += [reader for reader in ordered if re.sub(r"\D", "", reader).lstrip("0") == key]
    if key == "consensus" or (key == "majority" and all(map(is_consensus, ordered))):
        matches += [reader for reader in ordered[:1] if is_consensus(reader)]
    return matches[0] if matches else None


def vote_named(wanted: str) -> str | None:
    """The vote that this choice of reading asks for, if it asks for one."""
    key = label_key(wanted)
    return key if key in VOTES else "majority" if key == "consensus" else None


def choose_reading(
    masks: Sequence[NumberedMask], wanted: str, ignore_value: int | None
) -> NumberedMask | None:
    """The mask that counts for the case; None if the `wanted` reader did not read it."""
    by_reader = {mask.reader: mask for mask in masks}
    ordered = [by_reader[reader] for reader in in_order_of_choice(by_reader)]
    if not wanted or list(by_reader) == [""]:
        return ordered[0]
    if (reader := matching_reader(wanted, by_reader)) is not None:
        return by_reader[reader]
    if (vote := vote_named(wanted)) is None:
        return None
    voters = [mask for mask in ordered if mask.read.is_independent]
    return _voted(voters, vote, ignore_value) if len(voters) > 1 else (voters or ordered)[0]


def _voted(voters: Sequence[NumberedMask], vote: str, ignore_value: int | None) -> NumberedMask:
    """A voxel is labelled if enough readers labelled it, with the label that most of them gave.

    A reader has no vote where they did not draw, nor on a structure that they did not look for.
    """
    drawn = [mask.drawn_labels for mask in voters]
    box = bounding_box(reduce(np.logical_or, (mask.voxels for mask in voters)))
    parts = [mask.voxels[box] for mask in voters]
    looked = [part != (ignore_value or -1) for part in parts]
    # In the readers' order, so that a tie between two labels goes to the same one in every voxel.
    values = dict.fromkeys(value for part in parts for value in label_values(part) if value != ignore_value)
    voxels = np.zeros_like(voters[0].voxels, np.result_type(*parts))
    total, best = np.zeros((2, *parts[0].shape), np.float32)
    for value in values:
        asked = [index for index, labels in enumerate(drawn) if labels is None or value in labels]
        votes = np.sum([parts[index] == value for index in asked], axis=0, dtype=np.float32)
        share = votes / np.maximum(np.sum([looked[index] for index in asked], axis=0, dtype=np.float32), 1)
        voxels[box][share > best] = value
        total += share
        np.maximum(best, share, out=best)
    voxels[box][total < _LEAST_SHARE[vote]] = 0
    voxels[box][~reduce(np.logical_or, looked)] = ignore_value or 0
    known = None if None in drawn else tuple(sorted({value for labels in drawn for value in labels or ()}))
    return replace(voters[0], voxels=voxels, drawn_labels=known, reader=vote)


def name_values_after_other_readings(masks: Sequence[ReadMask], name_of: Callable[[Mask, int], str]) -> None:
    """Names each reading's bare values as another reading names the same voxels.

    A consensus is often one label map, while its readers have a named file for each structure.
    """
    for bare, other in itertools.permutations(masks, 2):
        for value in (value for value in bare.values if not name_of(bare.mask, value)):
            if not any(name_of(other.mask, theirs) for theirs in other.values):
                break
            counts = np.bincount(other.mask.volume.voxels[bare.mask.volume.voxels == value])
            counts[0] = 0
            name = name_of(other.mask, int(counts.argmax())) if counts.any() else ""
            if name and not is_ignore_name(name) and name not in bare.mask.names.values():
                bare.mask = replace(bare.mask, names=bare.mask.names | {value: name})
