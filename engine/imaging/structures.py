"""Turns structures that may overlap into one label for each voxel."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.resampling import resample_mask
from engine.imaging.volume import Mask, Overlap, Volume

Box = tuple[slice, ...]

MAX_LABEL = 65535
_NOWHERE: Box = (slice(0, 0),) * 3


@dataclass(frozen=True, slots=True, eq=False)
class Structure:
    """One named region, cropped so that a hundred of them fit in memory."""

    name: str
    box: Box
    inside: NDArray[np.bool_]
    colour: str | None = None
    value: int | None = None  # the file's own label value, kept if no other structure has it

    @classmethod
    def cropped(
        cls, name: str, inside: NDArray[np.bool_], colour: str | None = None, value: int | None = None
    ) -> "Structure":
        box = bounding_box(inside)
        return cls(name, box, inside[box].copy(order="K"), colour, value)


def bounding_box(voxels: NDArray[Any]) -> Box:
    """The smallest box around everything that is not zero."""
    box = [slice(None)] * 3
    # The slowest axis first: it is the cheapest to scan, and it shrinks the scans that follow.
    for axis in np.argsort(np.abs(voxels.strides))[::-1]:
        used = np.flatnonzero(voxels[tuple(box)].any(axis=tuple({0, 1, 2} - {axis})))
        if not used.size:
            return _NOWHERE
        box[axis] = slice(int(used[0]), int(used[-1]) + 1)
    return tuple(box)


def label_values(voxels: NDArray[Any]) -> list[int]:
    """The labels that occur, without the background."""
    used = voxels[bounding_box(voxels)]
    return np.flatnonzero(np.bincount(used[used != 0])).tolist()


def split_structures(mask: Mask) -> Iterator[Structure]:
    """One structure for each label that the mask holds or names."""
    voxels = mask.volume.voxels
    outer = bounding_box(voxels)
    present = set(label_values(voxels[outer]))
    for value in sorted(present | set(mask.names)):
        inside = voxels[outer if value in present else _NOWHERE] == value
        name = mask.names.get(value, f"Label {value}")
        part = Structure.cropped(name, inside, mask.colours.get(value), value)
        box = (slice(o.start + p.start, o.start + p.stop) for o, p in zip(outer, part.box, strict=True))
        yield replace(part, box=tuple(box))


def combine_structures(
    masks_by_name: Mapping[str, Mask] | Iterable[tuple[str, Mask]], priority: Sequence[str] = ()
) -> Mask:
    """One mask from one file per structure, on the first one's grid, numbered in the order given.

    Pass a generator of pairs, and only one whole mask is in memory at a time.
    """
    grid: Grid | None = None
    structures: list[Structure] = []
    warnings: list[str] = []
    for name, mask in masks_by_name.items() if isinstance(masks_by_name, Mapping) else masks_by_name:
        grid = grid or mask.volume.grid
        warnings += mask.warnings
        placed = replace(mask, volume=resample_mask(mask.volume, grid))
        parts = [part for part in split_structures(placed) if part.inside.size]
        if len(parts) > 1:
            parts = [replace(p, name=mask.names.get(p.value or 0, f"{name} {p.value}")) for p in parts]
        else:
            parts = [replace(p, name=name) for p in parts] or [
                Structure(name, _NOWHERE, np.zeros((0,) * 3, bool))
            ]
        structures += [replace(part, value=None) for part in parts]
    if grid is None:
        raise UserError("There are no structures to combine. Choose at least one mask file.")
    merged = merge_structures(structures, grid, priority)
    return replace(merged, warnings=(*dict.fromkeys(warnings), *merged.warnings))


def merge_structures(structures: Iterable[Structure], grid: Grid, priority: Sequence[str] = ()) -> Mask:
    """Those named in `priority` win an overlap, the earlier first. Otherwise the smaller one wins."""
    by_name: dict[str, Structure] = {}
    warnings = []
    for structure in structures:
        if (namesake := by_name.get(structure.name)) is not None:
            warnings.append(
                f"Several structures are named '{structure.name}'. They were joined as one label."
            )
            structure = _union(namesake, structure)
        by_name[structure.name] = structure
    if len(by_name) > MAX_LABEL:
        raise UserError(f"There are over {MAX_LABEL:,} structures. Export only those that you need.")

    values = _numbered(list(by_name.values()))
    chosen = [name.strip().casefold() for name in priority]
    sizes = {name: int(np.count_nonzero(structure.inside)) for name, structure in by_name.items()}

    def rank(name: str) -> int:
        return chosen.index(name.casefold()) if name.casefold() in chosen else len(chosen)

    names = {value: name for name, value in sorted(values.items(), key=lambda item: item[1])}
    voxels = np.zeros(grid.shape_ijk, np.min_scalar_type(max(names, default=0)), order="F")
    overlaps: list[Overlap] = []
    for name in sorted(by_name, key=lambda name: (rank(name), sizes[name], name)):
        region, inside = voxels[by_name[name].box], by_name[name].inside
        contested = inside & (region != 0)
        taken = np.bincount(region[contested])
        np.copyto(region, values[name], where=inside & ~contested, casting="unsafe")
        for value in np.flatnonzero(taken).tolist():
            overlaps.append(Overlap(names[value], name, int(taken[value])))
            reason = "as chosen" if rank(names[value]) < len(chosen) else "the smaller structure"
            warnings.append(
                f"'{names[value]}' and '{name}' overlap in {taken[value]:,} voxels. "
                f"These went to '{names[value]}', {reason}."
            )
        if sizes[name] and taken.sum() == sizes[name]:
            warnings.append(f"Nothing is left of '{name}' after the overlap. Give it priority to keep it.")
    colours = {values[name]: structure.colour for name, structure in by_name.items() if structure.colour}
    return Mask(Volume(voxels, grid), names, colours, tuple(dict.fromkeys(warnings)), tuple(overlaps))


def _numbered(structures: list[Structure]) -> dict[str, int]:
    owners: dict[int, str] = {}
    for structure in structures:
        if structure.value and 0 < structure.value <= MAX_LABEL:
            owners.setdefault(structure.value, structure.name)
    kept = {name: value for value, name in owners.items()}
    free = (value for value in itertools.count(1) if value not in owners)
    return {structure.name: kept.get(structure.name) or next(free) for structure in structures}


def _union(first: Structure, second: Structure) -> Structure:
    parts = [part for part in (first, second) if part.inside.size] or [first]
    box = tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*(part.box for part in parts), strict=True)
    )
    inside = np.zeros([side.stop - side.start for side in box], bool, order="F")
    for part in parts:
        within = (slice(p.start - b.start, p.stop - b.start) for p, b in zip(part.box, box, strict=True))
        inside[tuple(within)] |= part.inside
    return replace(first, box=box, inside=inside)
