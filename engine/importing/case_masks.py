"""Reads a case's mask files as one label map for each reader."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from engine.core import Notice, UserError
from engine.imaging import (
    MAX_LABEL,
    OVERLAP_CODES,
    Grid,
    Mask,
    Structure,
    Volume,
    joined,
    label_values,
    merge_structures,
    named_after_file,
    overlap_warnings,
    read_mask,
    renumbered,
    shared_voxels,
    split_structures,
)
from engine.importing.label_names import is_ignore_name, is_placeholder, label_key
from engine.importing.proposal import Entry
from engine.importing.readers import is_consensus, split_reader, without_annotation
from engine.project import IGNORE_NAME

# Of the larger one. Namesakes that share less are pieces of one structure, such as two lesions.
_SAME_TARGET_SHARE = 0.1
_SAMPLED_MASKS = 15

MaskReader = Callable[[Entry, Sequence[str]], Mask]  # reads a file onto the case's grid, with a priority


@dataclass(slots=True)
class ReadMask:
    """One reader's mask of a case, on the case's grid, with the values that its files give it."""

    mask: Mask
    values: list[int]  # those that it holds
    entries: Sequence[Entry]
    reader: str = ""
    is_independent: bool = True  # not a consensus, nor another's mask in a second format
    looked_for: tuple[str, ...] = ()  # the structures that have a file of their own, even an empty one
    shared: tuple[str, ...] = ()  # the structures that were drawn only once, and are part of every reading


@dataclass(slots=True)
class _CroppedFile:
    """A mask file as cropped structures, so that a hundred files fit in memory."""

    entry: Entry
    structures: list[Structure]
    mask: Mask  # without its voxels

    @property
    def kind(self) -> str:
        return self.entry.source.modality or self.entry.source.path.suffix


def sampled_masks(entries: Sequence[Entry]) -> Iterator[Mask]:
    """The masks of a few of these entries, spread evenly over them."""
    for entry in entries[:: len(entries) // _SAMPLED_MASKS + 1]:
        with suppress(UserError):  # it is reported when the case's turn comes
            yield read_mask(entry.source)


def read_case_masks(
    entries: Sequence[Entry], grid: Grid, priority: Sequence[str], read: MaskReader
) -> list[ReadMask]:
    """Each reader's mask. Most cases have one, whose reader has no name."""
    by_reader: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_reader[entry.reader].append(entry)
    readers = by_reader.keys() - {""}
    # A structure that was drawn only once belongs to every reading.
    read_again = {label_key(entry.name) for entry in entries if entry.reader} | {""}
    shared = [entry for entry in by_reader[""] if readers and label_key(entry.name) not in read_again]
    by_reader[""] = [entry for entry in by_reader[""] if entry not in shared]
    masks = []
    for reader, own in by_reader.items():
        if not own:
            continue
        own = [*own, *shared]
        if len(own) == 1:
            found = list(_of_one_file(own[0], grid, priority, read))
        else:
            files = [_cropped(entry, read(entry, priority)) for entry in own]
            found = list(_of_files(files, grid, priority, may_split=not reader))
        for each in found:
            each.reader = each.reader or reader
            each.shared += tuple(entry.name for entry in shared)
            # A mask without a reader, beside those of several, was probably made from them.
            each.is_independent &= not is_consensus(each.reader) and bool(each.reader or len(readers) < 2)
        masks += found
    return masks


def _of_one_file(entry: Entry, grid: Grid, priority: Sequence[str], read: MaskReader) -> Iterator[ReadMask]:
    """The file's mask, or several if its structures are named for readers, as in GTV_reader1."""
    mask = read(entry, priority)
    values = label_values(mask.volume.voxels)
    readers = {name: split_reader(name)[1] for name in mask.sizes}
    if len(set(readers.values()) - {""}) > 1:
        for reader in sorted(set(readers.values()) - {""}):
            own = sorted(
                (name for name in readers if readers[name] in (reader, "")), key=lambda n: mask.sizes[n]
            )
            first = [*(name for name in priority if name in own), *own]
            whole = read(entry, first)
            overlaps = tuple(each for each in whole.overlaps if {each.winner, each.loser} <= set(own))
            names = {value: split_reader(name)[0] for value, name in whole.names.items() if name in own}
            voxels = renumbered(whole.volume.voxels, dict.fromkeys(whole.names.keys() - names.keys(), 0))
            part = _respelled(replace(whole, volume=Volume(voxels, grid), overlaps=overlaps), own, priority)
            shared = tuple(name for name in own if not readers[name])
            yield ReadMask(replace(part, names=names), label_values(voxels), [entry], reader, shared=shared)
    elif entry.name and sum(not is_ignore_name(mask.names.get(value, "")) for value in values) <= 1:
        yield _merged([_cropped(entry, mask)], grid, priority)
    else:
        names = {value: without_annotation(name) for value, name in mask.names.items()}
        yield ReadMask(replace(mask, names=names), values, [entry])


def _respelled(mask: Mask, own: Sequence[str], priority: Sequence[str]) -> Mask:
    """The mask's overlaps and sizes among one reader's structures, named without the reader."""
    plain = {name: split_reader(name)[0] for name in own}
    overlaps = [replace(each, winner=plain[each.winner], loser=plain[each.loser]) for each in mask.overlaps]
    sizes = {plain[name]: mask.sizes[name] for name in own}
    warnings = [each for each in mask.warnings if each.code not in OVERLAP_CODES]
    warnings += overlap_warnings(overlaps, sizes, priority)
    return replace(mask, overlaps=tuple(overlaps), sizes=sizes, warnings=tuple(warnings))


def _cropped(entry: Entry, mask: Mask) -> _CroppedFile:
    parts = [part for part in split_structures(mask) if part.inside.size or mask.sizes.get(part.name)]
    ignored = [part for part in parts if is_ignore_name(part.name)]
    structures = [part for part in parts if part not in ignored]
    if entry.name and not (entry.source.series_uid and structures):
        structures = named_after_file(entry.name, structures, mask.names)
    else:
        # A value says nothing beside a name: each file numbers its structures from 1.
        structures = [
            part
            if is_placeholder(part.name)
            else replace(part, name=without_annotation(part.name), value=None)
            for part in structures
        ]
    return _CroppedFile(
        entry, [*structures, *ignored], replace(mask, volume=Volume(np.empty(0), mask.volume.grid))
    )


def _of_files(
    files: Sequence[_CroppedFile], grid: Grid, priority: Sequence[str], may_split: bool
) -> Iterator[ReadMask]:
    """The files as one mask, or as several readers' if they outline one thing under one name."""
    readings: list[list[_CroppedFile]] = []
    for file in sorted(files, key=lambda file: file.entry.source.creator):
        fits = (own for own in readings if not (may_split and any(_are_rivals(file, each) for each in own)))
        if home := next(fits, None):
            home.append(file)
        else:
            readings.append([file])
    if len(readings) == 1:
        yield _merged(files, grid, priority)
        return
    read_again = {label_key(part.name) for own in readings[1:] for file in own for part in file.structures}
    shared = [
        file for file in readings[0] if read_again.isdisjoint(label_key(p.name) for p in file.structures)
    ]
    names = tuple(part.name for file in shared for part in file.structures)
    for number, own in enumerate(readings, 1):
        read = _merged([*own, *shared] if number > 1 else own, grid, priority)
        is_independent = {file.kind for file in own} <= {file.kind for file in readings[0]}
        yield replace(read, reader=str(number), is_independent=is_independent, shared=names)


def _are_rivals(first: _CroppedFile, second: _CroppedFile) -> bool:
    """Whether two files outline the same thing differently."""
    for ours, theirs in itertools.product(first.structures, second.structures):
        if label_key(ours.name) == label_key(theirs.name) and not is_ignore_name(ours.name):
            larger = max(np.count_nonzero(ours.inside), np.count_nonzero(theirs.inside))
            if _SAME_TARGET_SHARE * larger < shared_voxels(ours, theirs) < larger:
                return True
    return False


def _merged(files: Sequence[_CroppedFile], grid: Grid, priority: Sequence[str]) -> ReadMask:
    pieces: dict[str, list[Structure]] = defaultdict(list)
    for part in (part for file in files for part in file.structures):
        pieces[label_key(part.name)].append(part)
    ignored = pieces.pop(IGNORE_NAME, [])
    merged = merge_structures(map(joined, pieces.values()), grid, priority)
    voxels, names = merged.volume.voxels, merged.names
    if ignored:  # what any file draws there was drawn
        free = (value for value in (ignored[0].value, *range(255, 0, -1)) if value and value not in names)
        value, unknown = next(free, MAX_LABEL), joined(ignored)
        voxels = voxels.astype(np.promote_types(voxels.dtype, np.min_scalar_type(value)), copy=False)
        voxels[unknown.box][unknown.inside & (voxels[unknown.box] == 0)] = value
        names = names | {value: IGNORE_NAME}
    warnings: list[Notice] = [warning for file in files for warning in file.mask.warnings]
    # A file's own overlaps have been resolved already, which left its structures smaller than they were.
    sizes = dict(merged.sizes)
    for name, size in (pair for file in files for pair in file.mask.sizes.items() if pair[0] in sizes):
        sizes[name] = max(sizes[name], size)
    mask = Mask(
        Volume(voxels, grid),
        names,
        merged.colours,
        tuple(dict.fromkeys((*warnings, *merged.warnings))),
        (*(overlap for file in files for overlap in file.mask.overlaps), *merged.overlaps),
        sizes=sizes,
    )
    entries = [file.entry for file in files]
    looked_for = tuple(entry.name for entry in entries if entry.name in names.values())
    return ReadMask(mask, label_values(voxels), entries, looked_for=looked_for)
