"""Scores a predicted mask file against a reference, by world position."""

from dataclasses import dataclass, replace

import numpy as np

from engine.core import Notice
from engine.imaging import (
    Grid,
    Mask,
    Volume,
    bounding_box,
    label_values,
    read_mask,
    resample_mask,
    resample_to_reference,
)
from engine.importing import name_key
from engine.metrics import LabelScores, compare_masks
from engine.prediction.mask_pairs import MaskPair

# A prediction that needs a larger grid than this lies somewhere else altogether.
_MAX_WIDENED_VOXELS = 600_000_000


@dataclass(frozen=True, slots=True)
class Evaluation:
    """The scores of one pair of masks, by label."""

    pair: MaskPair
    labels: dict[int, LabelScores]  # those that either mask has, by the reference's values
    names: dict[int, str]
    warnings: tuple[Notice, ...]


def evaluate_pair(pair: MaskPair, tolerance_mm: float, lesion_values: tuple[int, ...] = ()) -> Evaluation:
    """Reads both masks, resamples them to one grid, matches their labels, and scores each."""
    predicted, reference = _on_one_grid(pair)
    predicted = _with_reference_values(predicted, reference)
    predicted_voxels, reference_voxels, grid = (
        predicted.volume.voxels,
        reference.volume.voxels,
        reference.volume.grid,
    )
    predicted_values, reference_values = label_values(predicted_voxels), label_values(reference_voxels)
    if sorted([predicted_values, reference_values]) == [[1], [255]]:  # two ways to write a yes-or-no mask
        predicted_voxels, reference_voxels, predicted_values, reference_values = (
            np.minimum(predicted_voxels, 1),
            np.minimum(reference_voxels, 1),
            [1],
            [1],
        )
    values = sorted({*predicted_values, *reference_values})
    scores = compare_masks(
        predicted_voxels,
        reference_voxels,
        grid.spacing_ijk_mm,
        values,
        lesion_values,
        tolerance_mm,
        1000 * grid.volume_ml(1),
    )
    warnings = [*predicted.warnings, *reference.warnings]
    if predicted_values and reference_values and set(predicted_values).isdisjoint(reference_values):
        warnings.append(
            Notice(
                "no-shared-label",
                f"The masks share no label: {predicted_values} is predicted, and {reference_values} is true.",
            )
        )
    labels = dict(zip(values, scores, strict=True))
    return Evaluation(pair, labels, predicted.names | reference.names, tuple(dict.fromkeys(warnings)))


def _on_one_grid(pair: MaskPair) -> tuple[Mask, Mask]:
    """Both masks on the reference's grid, widened so that none of the prediction is cut off.

    Contours have no grid, and take the other mask's.
    """
    if pair.predicted.modality == "RTSTRUCT":
        reference = read_mask(pair.truth)
        return read_mask(pair.predicted, reference.volume.grid), reference
    predicted = read_mask(pair.predicted)
    if pair.truth.modality == "RTSTRUCT":
        return predicted, read_mask(pair.truth, predicted.volume.grid)
    reference = read_mask(pair.truth)
    grid = _widened(reference.volume.grid, predicted.volume)
    if grid is not reference.volume.grid:
        warning = Notice(
            "prediction-outside",
            "Part of the prediction lies outside the true mask's grid, and counts as wrong.",
        )
        reference = replace(
            reference, volume=resample_mask(reference.volume, grid), warnings=(*reference.warnings, warning)
        )
    return resample_to_reference(predicted, grid, pair.predicted.path), reference


def _widened(grid: Grid, other: Volume) -> Grid:
    box = bounding_box(other.voxels)
    has_position = grid.sides_known and other.grid.sides_known
    lost_header = other.grid.shape_ijk == grid.shape_ijk and any(
        np.array_equal(abs(each.affine), np.eye(4)) for each in (grid, other.grid)
    )
    if lost_header or not has_position or not other.voxels[box].size:
        return grid
    corners = np.array(np.meshgrid(*((side.start, side.stop - 1) for side in box), [1])).reshape(4, -1)
    reached = np.rint(np.linalg.inv(grid.affine) @ other.grid.affine @ corners)[:3]
    start = np.minimum(0, reached.min(axis=1))
    shape = np.maximum(grid.shape_ijk, reached.max(axis=1) + 1) - start
    if tuple(shape) == grid.shape_ijk or shape.prod() > _MAX_WIDENED_VOXELS:
        return grid
    affine = grid.affine
    affine[:, 3] = affine @ (*start, 1)
    return Grid.from_affine(tuple(shape), affine)


def _with_reference_values(predicted: Mask, reference: Mask) -> Mask:
    """The prediction, renumbered to the reference's values where both files name their structures.

    Names decide, since the numbers are often just an order.
    """
    value_of = {name_key(name): value for value, name in reference.names.items()}
    if value_of.keys().isdisjoint(map(name_key, predicted.names.values())):
        return predicted
    voxels = predicted.volume.voxels
    table, names = np.zeros(65536, np.uint16), {}
    last_value = max([*reference.names, *label_values(reference.volume.voxels)])
    for value in label_values(voxels):
        name = predicted.names.get(value)
        if name is None:
            table[value] = value
            continue
        if name_key(name) not in value_of:
            last_value += 1
        table[value] = value_of.get(name_key(name), last_value)
        names[int(table[value])] = name
    return replace(predicted, volume=Volume(table[voxels], predicted.volume.grid), names=names)
