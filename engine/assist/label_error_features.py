"""Measures one mask's label-error features. `label_quality` compares them across the cohort."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.assist.predictions import Prediction
from engine.editing import PLANE_NAMES, Voxel, bounds, padded, rounded_size_text, union, whole
from engine.imaging import Grid, Labels, Region, connected_components

FeatureKind = Literal["swap", "missing", "gap", "shift", "island", "size", "patch", "overlap", "volume"]

_WHOLE = 0  # stands for all labels as one
_SURE_MARGIN = 0.8
_MOST_SEARCHED_VOXELS = 200_000
_RELABELLED_SHARE = 0.6
_SHIFT_SAMPLES = 5000
_MOST_SHIFT_STEPS = 12
_ISLAND_GAP_VOXELS = 3
_FAR_ISLAND_AMOUNT = 0.08


class Feature(NamedTuple):
    """One label-error feature of a mask: its amount, its description, and where it lies."""

    kind: FeatureKind
    subject: int  # features of one kind and subject are compared across the cohort
    amount: float
    reason: str
    voxel: Voxel  # where to look, in the editor's order


@dataclass(frozen=True, slots=True)
class _Pair:
    """One structure as drawn and as predicted, in a box around both."""

    value: int
    name: str
    drawn: Region
    predicted: Region
    corner: NDArray[np.intp]
    grid: Grid

    def feature(self, kind: FeatureKind, amount: float, reason: str, place: Region) -> Feature:
        return Feature(kind, self.value, amount, reason, tuple((self.corner + _middle(place)).tolist()))

    def size_text(self, size: float) -> str:
        return rounded_size_text(size, self.grid)


def label_error_features_of(
    mask: Labels,
    prediction: Prediction,
    grid: Grid,
    names: Mapping[int, str],
    usual_sizes: Mapping[int, float],
) -> list[Feature]:
    """Every label-error feature of a mask, against an out-of-fold prediction.

    `mask` and `grid` are in the editor's order. `usual_sizes` is each label's size where it is present.
    """
    found = [ndimage.find_objects(each.T, max(names)) for each in (mask, prediction.labels)]
    boxes = {value: union(each[value - 1][::-1] for each in found if each[value - 1]) for value in names}
    features = []
    for value, box in boxes.items():
        box = box or tuple(slice(size // 2, size // 2 + 1) for size in mask.shape)
        corner = np.array([side.start for side in box])
        pair = _Pair(value, names[value], mask[box] == value, prediction.labels[box] == value, corner, grid)
        features += [*_amounts(pair, usual_sizes[value]), *_gap(pair), *_island(pair)]
    if around := union(box for box in boxes.values() if box):
        box = padded(around, (1, 1, 1), mask.shape)
        drawn, predicted, corner = mask[box], prediction.labels[box], np.array([side.start for side in box])
        name = "the mask" if len(names) > 1 else next(iter(names.values()))
        pair = _Pair(_WHOLE, name, drawn > 0, predicted > 0, corner, grid)
        features += [
            *_shift(pair),
            *_swap(pair, drawn, predicted, names),
            *_patch(pair, drawn, prediction, names),
        ]
        # Where labels meet is the least certain line of all, so their outer outline is compared as well.
        features += _comparison(pair) if len(names) > 1 else ()
    return features


def _amounts(pair: _Pair, usual_size: float) -> Iterator[Feature]:
    drawn_size, predicted_size = (pair.grid.size_of(each.sum()) for each in (pair.drawn, pair.predicted))
    reason = f"{pair.name} measures {pair.size_text(drawn_size)}, where {pair.size_text(usual_size)} is usual"
    yield pair.feature("volume", math.log(drawn_size / usual_size + 0.05), reason, pair.drawn)
    if predicted_size and not drawn_size:
        reason = f"{pair.name} is missing, though the model finds {pair.size_text(predicted_size)} of it"
        yield pair.feature("missing", min(1, predicted_size / usual_size), reason, pair.predicted)
    yield from _comparison(pair)


def _comparison(pair: _Pair) -> Iterator[Feature]:
    drawn, predicted = int(pair.drawn.sum()), int(pair.predicted.sum())
    # A model that finds nothing has more likely failed than the reader.
    if not (drawn and predicted):
        return
    differing = pair.drawn ^ pair.predicted
    error = differing.sum() / (drawn + predicted)
    reason = f"{pair.name} and the model agree at Dice {1 - error:.2f}"
    yield pair.feature("overlap", math.log(error + 0.02), reason, differing)
    change = drawn / predicted - 1
    reason = (
        f"{pair.name} is {abs(change):.0%} {'larger' if change > 0 else 'smaller'} than the model finds it"
    )
    yield pair.feature("size", math.log(drawn / predicted), reason, differing & (pair.drawn == (change > 0)))


def _gap(pair: _Pair) -> Iterator[Feature]:
    """Empty slices between two outlines that face each other, where the prediction continues."""
    gaps = []
    for axis in () if pair.grid.is_picture else range(3):
        drawn, predicted = (np.moveaxis(each, axis, 0) for each in (pair.drawn, pair.predicted))
        areas = drawn.sum(axis=(1, 2))
        for before, after in itertools.pairwise(np.flatnonzero(areas)):
            if after - before > 1 and (facing := drawn[before] & drawn[after]).any():
                filled = predicted[before + 1 : after, facing].mean()
                gaps.append((filled * math.sqrt(facing.sum() / areas.max()), axis, before, after))
    if gaps:
        amount, axis, before, after = max(gaps)
        drawn, place = np.moveaxis(pair.drawn, axis, 0), np.zeros_like(pair.drawn)
        np.moveaxis(place, axis, 0)[before + 1 : after] = drawn[before] & drawn[after]
        first, last = pair.corner[axis] + before + 2, pair.corner[axis] + after
        slices = f"slice {first}" if first == last else f"slices {first} to {last}"
        yield pair.feature("gap", amount, f"{pair.name} skips {PLANE_NAMES[axis]} {slices}", place)


def _island(pair: _Pair) -> Iterator[Feature]:
    """The largest connected component, other than the main one, that the prediction does not touch."""
    components, sizes = connected_components(pair.drawn)
    if len(sizes) < 2:
        return
    strays = sizes * (np.bincount(components[pair.predicted], minlength=len(sizes) + 1)[1:] == 0)
    strays[sizes.argmax()] = 0
    if strays.any():
        island, main = components == strays.argmax() + 1, bounds(components == sizes.argmax() + 1)
        near = padded(main or whole(island.shape), (_ISLAND_GAP_VOXELS,) * 3, island.shape)
        amount = max(math.sqrt(strays.max() / sizes.sum()), 0 if island[near].any() else _FAR_ISLAND_AMOUNT)
        reason = f"{pair.name} has a stray island of {pair.size_text(pair.grid.size_of(strays.max()))}"
        yield pair.feature("island", amount, reason, island)


def _shift(pair: _Pair) -> Iterator[Feature]:
    """A mask that is offset from the prediction, found by moving it a voxel at a time while that helps.

    The amount is the share of the error that the move removes.
    """
    labelled = np.flatnonzero(pair.drawn)
    drawn, predicted = len(labelled), int(pair.predicted.sum())
    if not (drawn and predicted):
        return
    sample = np.random.default_rng(0).choice(labelled, min(drawn, _SHIFT_SAMPLES), replace=False)
    points = np.transpose(np.unravel_index(sample, pair.drawn.shape))
    target = np.pad(pair.predicted, _MOST_SHIFT_STEPS)
    steps = np.array([(0, 0, 0), *np.eye(3, dtype=int), *-np.eye(3, dtype=int)])
    shift, errors = np.zeros(3, int), []
    for _ in range(_MOST_SHIFT_STEPS):
        hits = [target[tuple((points + shift + step + _MOST_SHIFT_STEPS).T)].mean() for step in steps]
        errors += [1 - 2 * drawn * hit / (drawn + predicted) for hit in (hits[0], max(hits))]
        if not (best := int(np.argmax(hits))):
            break
        shift += steps[best]
    if shift.any():
        distance_mm = np.linalg.norm(shift * pair.grid.spacing_ijk_mm)
        reason = f"{pair.name} seems shifted by {distance_mm:.2g} {pair.grid.length_unit}"
        amount = (errors[0] - errors[-1]) / (errors[0] + 0.02)
        yield pair.feature("shift", amount, reason, pair.drawn ^ pair.predicted)


def _swap(pair: _Pair, drawn: Labels, predicted: Labels, names: Mapping[int, str]) -> Iterator[Feature]:
    """The label most of whose voxels the model gives to one other label."""
    both = pair.drawn & pair.predicted
    ours, theirs = drawn[both], predicted[both]
    predicted_for = {value: np.bincount(theirs[ours == value]) for value in np.unique(ours).tolist()}
    taken_for = {value: int(counts.argmax()) for value, counts in predicted_for.items()}
    shares = {
        value: predicted_for[value][other] / np.count_nonzero(drawn == value)
        for value, other in taken_for.items()
        if other != value and value in names and other in names
    }
    if max(shares.values(), default=0) >= _RELABELLED_SHARE:
        value = max(shares, key=lambda each: shares[each])
        name, other = names[value], taken_for[value]
        mutual = taken_for.get(other) == value
        reason = f"{name} and {names[other]} seem swapped" if mutual else f"{name} looks like {names[other]}"
        yield pair.feature(
            "swap", shares[value] / (1 if mutual else 2), reason, (drawn == value) & (predicted == other)
        )


def _patch(pair: _Pair, drawn: Labels, prediction: Prediction, names: Mapping[int, str]) -> Iterator[Feature]:
    """The largest patch where the model is sure that the mask is wrong."""
    box = tuple(slice(start, start + size) for start, size in zip(pair.corner, drawn.shape, strict=True))
    predicted = prediction.labels[box]
    sure = drawn != predicted
    voxels = np.argwhere(sure) + pair.corner
    of_predicted, of_drawn = (prediction.probability_at(voxels, each[sure]) for each in (predicted, drawn))
    sure[sure] = of_predicted - of_drawn > _SURE_MARGIN
    components, _ = ndimage.label(sure)
    sizes = np.bincount(components[sure], minlength=2)
    patch = components == max(1, sizes.argmax())
    reason = "the model is nowhere sure of a fault"
    if patch.any():
        ours, theirs = (names.get(int(np.bincount(each[patch]).argmax())) for each in (drawn, predicted))
        claim = f"{theirs}, not {ours or 'background'}" if theirs else f"not {ours}"
        size = pair.size_text(pair.grid.size_of(sizes.max()))
        reason = f"the model is sure that a patch of {size} is {claim}"
    share = sizes.max() / (pair.drawn | pair.predicted).sum()
    yield pair.feature("patch", math.log(share + 0.02), reason, patch if patch.any() else pair.drawn)


def _middle(region: Region) -> NDArray[np.intp]:
    """A voxel of the region, where it is thickest."""
    if (box := bounds(region)) is None:
        return np.array(region.shape) // 2
    stride = math.ceil((region[box].size / _MOST_SEARCHED_VOXELS) ** (1 / 3))
    if not (part := region[box][::stride, ::stride, ::stride]).any():
        part, stride = region[box], 1
    density = ndimage.uniform_filter(part.astype(np.float32), 5, mode="constant") * part
    return stride * np.array(np.unravel_index(density.argmax(), part.shape)) + [side.start for side in box]
