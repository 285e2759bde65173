"""Whether a predicted mask is plausible: the sizes, positions and arrangement of the training masks."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat

from engine.core import Notice
from engine.imaging import Grid, Triple, bounding_box
from engine.preprocessing import extent_zyx_mm
from engine.storage import Frozen

# Fewer masks say too little about what is usual.
LEAST_MASKS = 4
# A structure counts as always there only if this many masks all hold it.
_LEAST_MASKS_FOR_PRESENCE = 10
_SIZE_MARGIN = math.log(1.5)
# As shares of the field of view.
_POSITION_MARGIN, _LEAST_CLEARANCE = 0.1, 0.02
# Positions are compared only along axes on which the field of view is about as long as in training.
_EXTENT_MARGIN = 1.2
_SLAB_VOXELS = 1 << 20
# Along z, y and x: where a structure lies if its coordinate is the higher, and if it is the lower.
_BODY_SIDES = (("above", "below"), ("in front of", "behind"), ("right of", "left of"))
_SCREEN_SIDES = (
    ("in later slices than", "in earlier slices than"),
    ("above", "below"),
    ("left of", "right of"),
)


class MaskGeometry(NamedTuple):
    """One mask's structures. A centre is NaN where the mask lacks the structure."""

    voxel_counts: NDArray[np.float64]  # [structure]
    centres_zyx: NDArray[np.float64]  # [structure, axis], as shares of the field of view
    grid: Grid

    @classmethod
    def of(cls, classes_zyx: NDArray[np.uint8], members: Sequence[Sequence[int]], grid: Grid) -> Self:
        """Measures the structures, each of which is one or more classes."""
        box = bounding_box(classes_zyx)
        used, sums = classes_zyx[box], np.zeros((4, 256))
        depth = max(1, _SLAB_VOXELS // max(1, math.prod(used.shape[1:])))
        for top in range(0, len(used), depth):
            slab = used[top : top + depth]
            z, y, x = places = np.nonzero(slab)
            of_class = slab[places]
            sums += [np.bincount(of_class, weights, 256) for weights in (None, z + top, y, x)]
        totals = np.array([sums[:, list(own)].sum(axis=1) for own in members])
        with np.errstate(invalid="ignore"):
            centres = totals[:, 1:] / totals[:, :1] + [side.start + 0.5 for side in box]
        return cls(totals[:, 0], centres / classes_zyx.shape, grid)

    def sizes(self, in_ml: bool) -> NDArray[np.float64]:
        """Each structure's volume, or else its share of the scan."""
        return self.voxel_counts * (self.grid.volume_ml(1) if in_ml else 1 / math.prod(self.grid.shape_ijk))


class UsualStructure(Frozen):
    """The least and the most that one structure measured in the training masks that hold it."""

    mask_count: int = Field(ge=LEAST_MASKS)
    is_always_there: bool
    sizes: tuple[PositiveFloat, PositiveFloat]
    centres_zyx: tuple[Triple, Triple]


class UsualMasks(Frozen):
    """What the masks of a model's training pool have in common. It holds nothing of any one case."""

    in_ml: bool  # whether sizes are volumes; otherwise they are shares of the scan
    extents_zyx_mm: tuple[Triple, Triple]
    structures: tuple[UsualStructure | None, ...]  # for each label; None where too few masks hold it
    # (first, second, axis): in every mask, the first structure's centre has clearly the higher coordinate.
    orders: tuple[tuple[NonNegativeInt, NonNegativeInt, Literal[0, 1, 2]], ...]

    @classmethod
    def of(cls, masks: Sequence[MaskGeometry]) -> Self:
        in_ml = all(mask.grid.has_volume for mask in masks)
        sizes = np.array([mask.sizes(in_ml) for mask in masks])
        centres = np.array([mask.centres_zyx for mask in masks])
        extents = np.array([extent_zyx_mm(mask.grid) for mask in masks])
        structures = [
            UsualStructure(
                mask_count=int(held.sum()),
                is_always_there=bool(held.all()) and len(masks) >= _LEAST_MASKS_FOR_PRESENCE,
                sizes=_range(sizes[held, index]),
                centres_zyx=_range(centres[held, index]),
            )
            if (held := sizes[:, index] > 0).sum() >= LEAST_MASKS
            else None
            for index in range(sizes.shape[1])
        ]
        return cls(
            in_ml=in_ml, extents_zyx_mm=_range(extents), structures=tuple(structures), orders=_orders(centres)
        )

    def implausibilities(self, mask: MaskGeometry, names: Sequence[str]) -> list[Notice]:
        """A warning for each kind of thing in which a mask departs from these, with its first examples."""
        found = {
            "missing-structure": self._missing(mask, names),
            "implausible-volume": self._sizes(mask, names),
            "implausible-position": self._positions(mask, names),
            "implausible-arrangement": self._arrangement(mask, names),
        }
        texts = {code: " ".join(itertools.islice(sentences, 2)) for code, sentences in found.items()}
        return [Notice(code, text) for code, text in texts.items() if text]

    def _missing(self, mask: MaskGeometry, names: Sequence[str]) -> Iterator[str]:
        for name, usual, count in zip(names, self.structures, mask.voxel_counts, strict=True):
            if usual and usual.is_always_there and not count:
                yield f"The model found no {name}, which every training mask has."

    def _sizes(self, mask: MaskGeometry, names: Sequence[str]) -> Iterator[str]:
        if self.in_ml and not mask.grid.has_volume:
            return
        for name, usual, size in zip(names, self.structures, mask.sizes(self.in_ml), strict=True):
            if usual and size:
                least, most = usual.sizes
                factor = math.exp(min(20, _SIZE_MARGIN + _leeway(usual.mask_count) * math.log(most / least)))
                if not least / factor <= size <= most * factor:
                    own, low, high = (self._size_text(each) for each in (size, least, most))
                    measured = own if self.in_ml else f"{own} of the scan"
                    yield f"{name} measures {measured}; the training masks had {low} to {high}."

    def _size_text(self, size: float) -> str:
        number = np.format_float_positional(size if self.in_ml else 100 * size, 3, fractional=False, trim="-")
        return f"{number} ml" if self.in_ml else f"{number}%"

    def _positions(self, mask: MaskGeometry, names: Sequence[str]) -> Iterator[str]:
        (shortest, longest), extent = np.array(self.extents_zyx_mm), extent_zyx_mm(mask.grid)
        is_comparable = (shortest / _EXTENT_MARGIN <= extent) & (extent <= longest * _EXTENT_MARGIN)
        is_comparable |= mask.grid.is_picture
        for name, usual, centre in zip(names, self.structures, mask.centres_zyx, strict=True):
            if usual is None:
                continue
            for axis in np.flatnonzero(is_comparable):
                least, most = (each[axis] for each in usual.centres_zyx)
                margin = _POSITION_MARGIN + _leeway(usual.mask_count) * (most - least)
                if centre[axis] > most + margin or centre[axis] < least - margin:
                    side = _sides(mask.grid)[axis][int(centre[axis] < least)]
                    yield f"{name} lies {side} its position in the training masks."

    def _arrangement(self, mask: MaskGeometry, names: Sequence[str]) -> Iterator[str]:
        for first, second, axis in self.orders:
            if mask.centres_zyx[first, axis] < mask.centres_zyx[second, axis]:
                usual, opposite = _sides(mask.grid)[axis]
                yield f"{names[first]} lies {opposite} {names[second]}, but {usual} it in the training masks."


def _leeway(mask_count: int) -> float:
    """How far beyond its range a measure may lie, in lengths of the range: more for few masks."""
    return 0.3 + 8 / (mask_count - 2)


def _sides(grid: Grid) -> tuple[tuple[str, str], ...]:
    return _BODY_SIDES if grid.sides_known else _SCREEN_SIDES


def _range(values: NDArray[np.float64]) -> Any:
    return values.min(axis=0).tolist(), values.max(axis=0).tolist()


def _orders(centres: NDArray[np.float64]) -> tuple[Any, ...]:
    """For each pair of structures, the axis along which they most surely keep their order, if there is one.

    `centres` is [mask, structure, axis].
    """
    orders = []
    for first, second in itertools.permutations(range(centres.shape[1]), 2):
        offsets = centres[:, first] - centres[:, second]
        offsets = offsets[~np.isnan(offsets[:, 0])]
        if len(offsets) >= LEAST_MASKS:
            clearance = offsets.min(axis=0) - _leeway(len(offsets)) * np.ptp(offsets, axis=0)
            if clearance.max() > _LEAST_CLEARANCE:
                orders.append((first, second, int(clearance.argmax())))
    return tuple(orders)
