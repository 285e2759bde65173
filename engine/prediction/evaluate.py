"""Scores a predicted mask file against a reference, by world position."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from engine.core import Notice, Progress, UserError, no_progress, parallel_map
from engine.imaging import (
    MAX_LABEL,
    Grid,
    Mask,
    Volume,
    bounding_box,
    read_mask,
    resample_mask,
    resample_to_reference,
)
from engine.importing import compare_label_names, label_key
from engine.metrics import LabelScores, compare_masks
from engine.prediction.described_masks import DescribedMask, MaskDescription, describe_masks
from engine.prediction.label_matching import common_values, match_labels, real_names
from engine.prediction.mask_pairs import MaskPair

# A prediction that needs a larger grid than this lies somewhere else altogether.
_MAX_WIDENED_VOXELS = 600_000_000
# Yes-or-no masks are written with 1, or with this.
_YES = 255


@dataclass(frozen=True, slots=True)
class Evaluation:
    """The scores of one pair of masks, by label. Sizes and distances are in the units of `grid`."""

    pair: MaskPair
    grid: Grid
    labels: dict[int, LabelScores]  # those that either mask has
    names: dict[int, str]
    warnings: tuple[Notice, ...]
    drawn: frozenset[str] | None  # the `label_key`s of the structures that were looked for, if not all were
    is_partly_drawn: bool  # some voxels were left out, so a label that it lacks may lie there
    has_both_yeses: bool  # one mask says 1 where the other says 255


def evaluate_pairs(
    pairs: Sequence[MaskPair],
    tolerance_mm: float,
    lesion_values: Collection[int] = (),
    ignore_value: int | None = None,
    progress: Progress = no_progress,
) -> tuple[list[Evaluation], list[Notice]]:
    """The scores of each pair, with one value for each structure throughout, and the pairs that failed."""
    declared = describe_masks([source for pair in pairs for source in (pair.predicted, pair.truth)])

    def score(pair: MaskPair, lesions: Collection[int]) -> Evaluation:
        of_prediction, of_reference = declared[pair.predicted.path], declared[pair.truth.path]
        if ignore_value:
            of_reference = replace(of_reference, ignore_value=ignore_value)
        return _evaluate(pair, of_prediction, of_reference, tolerance_mm, lesions)

    def attempt(pair: MaskPair) -> Evaluation | Notice:
        try:
            return score(pair, lesion_values)
        except UserError as error:
            if len(pairs) == 1:
                raise
            return error.about(pair.predicted.path)

    outcomes = []
    for outcome in parallel_map(attempt, pairs):
        outcomes.append(outcome)
        progress(len(outcomes), len(pairs), "Comparing the masks")
    cases = [each for each in outcomes if isinstance(each, Evaluation)]
    yes_is_one = any(case.has_both_yeses for case in cases)
    for index, common in enumerate(common_values((case.labels, case.names) for case in cases)):
        if yes_is_one and common.keys() == {_YES}:  # the other mask was empty, so it could not tell
            common = {_YES: 1}
        case, lesions = cases[index], {value for value in common if common[value] in lesion_values}
        if lesions != common.keys() & lesion_values:
            case = score(case.pair, lesions)
        cases[index] = replace(
            case,
            labels=dict(sorted((common[value], scores) for value, scores in case.labels.items())),
            names={common[value]: name for value, name in case.names.items() if value in common},
        )
    return cases, [each for each in outcomes if isinstance(each, Notice)]


def _evaluate(
    pair: MaskPair,
    of_prediction: MaskDescription,
    of_reference: MaskDescription,
    tolerance_mm: float,
    lesion_values: Collection[int],
) -> Evaluation:
    """Reads both masks, resamples them to one grid, matches their labels, and scores each."""
    files = _on_one_grid(pair)
    grid = files[1].volume.grid
    if lesion_values and not grid.has_volume:
        raise UserError("has no volumes by which to bin lesions. Leave out --lesions.", path=pair.truth.path)
    predicted, reference = map(DescribedMask.of, files, (of_prediction, of_reference))
    has_both_yeses = sorted(map(sorted, (predicted.values, reference.values))) == [[1], [_YES]]
    if has_both_yeses:
        predicted, reference = predicted.renumbered({_YES: 1}), reference.renumbered({_YES: 1})
    matched, warnings = match_labels(predicted, reference)
    predicted = predicted.renumbered(matched)
    names = predicted.names | reference.names | real_names(predicted.names) | real_names(reference.names)
    if predicted.values and reference.values and predicted.values.isdisjoint(reference.values):
        found, drawn_values = sorted(predicted.values), sorted(reference.values)
        text = f"The masks share no label: {found} is predicted, and {drawn_values} is true."
        warnings.append(Notice("no-shared-label", text))

    members, names = _scored_labels(predicted, reference, names)
    drawn = None
    if of_reference.drawn_structures is not None:
        drawn = frozenset(map(label_key, of_reference.drawn_structures))
        known = reference.values | {value for value, name in names.items() if label_key(name) in drawn}
        members = {value: own for value, own in members.items() if value in known or known.issuperset(own)}

    reference_voxels, ignore_value = reference.voxels, None
    for unknown in (side.unknown for side in (predicted, reference) if side.unknown is not None):
        ignore_value = min(set(range(1, MAX_LABEL + 1)).difference(*members.values(), reference.values))
        reference_voxels = np.where(unknown, np.uint16(ignore_value), reference_voxels)
    scores = compare_masks(
        predicted.voxels,
        reference_voxels,
        grid.spacing_ijk_mm,
        list(members.values()),
        [members[value] for value in lesion_values if value in members],
        tolerance_mm,
        1000 * grid.size_of(1),
        ignore_value,
    )
    labels = dict(zip(members, scores, strict=True))
    notices = tuple(dict.fromkeys([*files[0].warnings, *files[1].warnings, *warnings]))
    return Evaluation(pair, grid, labels, names, notices, drawn, ignore_value is not None, has_both_yeses)


def _scored_labels(
    predicted: DescribedMask, reference: DescribedMask, names: dict[int, str]
) -> tuple[dict[int, tuple[int, ...]], dict[int, str]]:
    """The mask values of each label that either mask holds, and the names with those of the regions.

    A region takes the place of the value that has its name. Any other gets a value of its own.
    """
    present, names = predicted.values | reference.values, dict(names)
    members: dict[int, tuple[int, ...]] = {value: (value,) for value in present}
    unused = count(max(predicted.mentioned_values | reference.mentioned_values, default=0) + 1)
    for name, values in (reference.regions or predicted.regions).items():
        alike = (each for each in values if compare_label_names(names.get(each, ""), name) != "different")
        value = next(alike, None) or next(unused)
        names.setdefault(value, name)
        if present.intersection(values):
            members[value] = values
    return members, names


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
    return grid.regridded(tuple(shape), affine)
