"""Turns structures that may overlap into one label for each voxel."""

import colorsys
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError
from engine.imaging.boxes import NOWHERE, Box, bounding_box, label_values, shifted
from engine.imaging.colours import hex_colour
from engine.imaging.grid import Grid
from engine.imaging.limits import MAX_LABEL
from engine.imaging.reference_grid import resample_to_reference
from engine.imaging.volume import Labels, Mask, StructureOverlap, Volume

# The codes of the warnings that say how overlapping structures were merged.
OVERLAP_CODES = _OVERLAP, _NOTHING_LEFT = "overlap", "structure-overlapped"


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
        """A structure from a whole region, cropped to its bounding box."""
        box = bounding_box(inside)
        return cls(name, box, inside[box].copy(order="K"), colour, value)

    @classmethod
    def empty(cls, name: str) -> "Structure":
        return cls(name, NOWHERE, np.zeros((0, 0, 0), bool))

    def across(self, slices: slice) -> "Structure":
        """This region of one slice, repeated in each of `slices`."""
        shape = (*self.inside.shape[:2], slices.stop - slices.start)
        if not all(shape):
            return self.empty(self.name)
        return replace(self, box=(*self.box[:2], slices), inside=np.broadcast_to(self.inside, shape))

    @property
    def used_slices(self) -> list[int]:
        return (np.flatnonzero(self.inside.any(axis=(0, 1))) + self.box[2].start).tolist()

    def moved(self, offsets_ijk: list[int]) -> "Structure":
        return replace(self, box=shifted(self.box, offsets_ijk)) if self.inside.size else self

    @property
    def shown_colour(self) -> str:
        """The colour to show: its own, or one that differs from those of neighbouring values."""
        return self.colour or hex_colour(
            colorsys.hsv_to_rgb(((self.value or 1) - 1) * 0.382 % 1, 0.7, 0.95), 1
        )


def split_structures(mask: Mask) -> Iterator[Structure]:
    """One structure for each label that the mask holds or names."""
    voxels = mask.volume.voxels
    outer = bounding_box(voxels)
    present = set(label_values(voxels[outer]))
    for value in sorted(present | set(mask.names)):
        inside = voxels[outer if value in present else NOWHERE] == value
        name = mask.names.get(value, f"Label {value}")
        part = Structure.cropped(name, inside, mask.colours.get(value), value)
        yield part.moved([side.start for side in outer])


def named_after_file(name: str, parts: Sequence[Structure], own_names: Mapping[int, str]) -> list[Structure]:
    """The structures of a file that is named for one. If it holds several, each keeps any name of its own."""
    parts = [part for part in parts if part.inside.size]
    if len(parts) > 1:
        return [replace(p, name=own_names.get(p.value or 0, f"{name} {p.value}"), value=None) for p in parts]
    return [replace(part, name=name, value=None) for part in parts] or [Structure.empty(name)]


def combine_structures(
    masks_by_name: Mapping[str, Mask] | Iterable[tuple[str, Mask]], priority: Sequence[str] = ()
) -> Mask:
    """One mask from one file per structure, on the first one's grid, numbered in the order given.

    Read each with the scan as `like`, or a cropped first file would cut off the others.
    Pass a generator of pairs, and only one whole mask is in memory at a time.
    """
    grid: Grid | None = None
    structures: list[Structure] = []
    warnings: list[Notice] = []
    for name, mask in masks_by_name.items() if isinstance(masks_by_name, Mapping) else masks_by_name:
        grid = grid or mask.volume.grid
        placed = resample_to_reference(mask, grid, name)
        warnings += placed.warnings
        structures += named_after_file(name, list(split_structures(placed)), mask.names)
    if grid is None:
        raise UserError("There are no structures to combine. Choose at least one mask file.")
    merged = merge_structures(structures, grid, priority)
    return replace(merged, warnings=(*dict.fromkeys(warnings), *merged.warnings))


def merge_structures(structures: Iterable[Structure], grid: Grid, priority: Sequence[str] = ()) -> Mask:
    """One mask from structures that may overlap.

    Those named in `priority` win an overlap, the earlier first. Otherwise the smaller one wins.
    """
    by_name: dict[str, Structure] = {}
    warnings = []
    for structure in structures:
        if (namesake := by_name.get(structure.name)) is not None:
            warnings.append(
                Notice(
                    "structures-joined",
                    f"Several structures are named '{structure.name}'. They were joined as one label.",
                )
            )
            structure = joined([namesake, structure])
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
    overlaps: list[StructureOverlap] = []
    for name in sorted(by_name, key=lambda name: (rank(name), sizes[name], name)):
        region, inside = voxels[by_name[name].box], by_name[name].inside
        contested = inside & (region != 0)
        taken = np.bincount(region[contested])
        np.copyto(region, values[name], where=inside & ~contested, casting="unsafe")
        overlaps += [StructureOverlap(names[v], name, int(taken[v])) for v in np.flatnonzero(taken).tolist()]
    warnings += overlap_warnings(overlaps, sizes, priority)
    colours = {values[name]: structure.colour for name, structure in by_name.items() if structure.colour}
    return Mask(
        Volume(voxels, grid), names, colours, tuple(dict.fromkeys(warnings)), tuple(overlaps), sizes=sizes
    )


def overlap_warnings(
    overlaps: Sequence[StructureOverlap], sizes: Mapping[str, int], priority: Sequence[str]
) -> Iterator[Notice]:
    """The warnings that say how these overlaps were resolved. `sizes` are the structures' before that."""
    chosen = {name.strip().casefold() for name in priority}
    lost: Counter[str] = Counter()
    for overlap in overlaps:
        winner, loser = overlap.winner, overlap.loser
        reason = "as chosen" if winner.casefold() in chosen else "the smaller structure"
        yield Notice(
            _OVERLAP,
            f"'{winner}' and '{loser}' overlap in {overlap.voxel_count:,} voxels. "
            f"These went to '{winner}', {reason}.",
        )
        lost[loser] += overlap.voxel_count
        if lost[loser] == sizes.get(loser):
            yield Notice(
                _NOTHING_LEFT, f"Nothing is left of '{loser}' after the overlap. Give it priority to keep it."
            )


def _numbered(structures: list[Structure]) -> dict[str, int]:
    owners: dict[int, str] = {}
    for structure in structures:
        if structure.value and 0 < structure.value <= MAX_LABEL:
            owners.setdefault(structure.value, structure.name)
    kept = {name: value for value, name in owners.items()}
    free = (value for value in itertools.count(1) if value not in owners)
    return {structure.name: kept.get(structure.name) or next(free) for structure in structures}


def shared_voxels(first: Structure, second: Structure) -> int:
    """How many voxels lie in both structures."""
    box = tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first.box, second.box, strict=True)
    )
    if any(side.start >= side.stop for side in box):
        return 0
    ours, theirs = (each.inside[shifted(box, [-side.start for side in each.box])] for each in (first, second))
    return int(np.count_nonzero(ours & theirs))


def renumbered(voxels: Labels, new_values: Mapping[int, int]) -> Labels:
    """The voxels with these values in place of their own. Values that are not listed stay."""
    if all(old == new for old, new in new_values.items()):
        return voxels
    table = np.arange(max(int(voxels.max()), *new_values) + 1)
    table[list(new_values)] = list(new_values.values())
    highest = int(table[label_values(voxels)].max(initial=0))
    return table.astype(np.min_scalar_type(highest))[voxels.T].T


def joined(pieces: Sequence[Structure]) -> Structure:
    """The union of the structures, under the first one's name."""
    first = pieces[0] if pieces else Structure.empty("")
    parts = [piece for piece in pieces if piece.inside.size] or [first]
    box = tuple(
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*(part.box for part in parts), strict=True)
    )
    inside = np.zeros([side.stop - side.start for side in box], bool, order="F")
    for part in parts:
        inside[shifted(part.box, [-side.start for side in box])] |= part.inside
    return replace(first, box=box, inside=inside)
