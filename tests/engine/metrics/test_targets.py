import numpy as np
import pytest

from engine.core.errors import UserError
from engine.metrics.comparison import MaskComparison
from engine.metrics.overlap import Overlap
from engine.metrics.targets import target_metric


def masks(predicted, reference):
    regions = (np.array([[letter == "#" for letter in row]]) for row in (predicted, reference))
    return MaskComparison(*regions, (1, 2), 2, 2)


@pytest.mark.parametrize(
    ("metric", "predicted", "reference", "expected"),
    [
        # Of three lesions one is found, twice over, and one prediction is false.
        ("lesion-sensitivity", "#.#......#", "###.#.#...", (1, 3)),
        ("lesion-f1", "#.#......#", "###.#.#...", (2, 5)),
        ("lesion-sensitivity", "#.", "..", (0, 0)),
        ("hd95", "#...", "...#", (6, 1)),
        ("hd95", "....", "...#", (99, 1)),  # a miss is as bad as can be, not left out
        ("hd95", "....", "....", (0, 0)),
        ("surface-dice", "##..", "..##", (0.5, 1)),
    ],
)
def test_scores_of_masks(metric, predicted, reference, expected):
    assert target_metric(metric).of_masks(masks(predicted, reference), 99) == expected


def test_a_volume_error_has_no_sign():
    error = target_metric("Volume_Error").of_overlap
    assert [error(Overlap(10, each, 0)) for each in (8, 12)] == pytest.approx([20, 20])


def test_a_case_is_good_by_its_mean_dice_and_lesions_count_one_by_one():
    labels = [(0.9, 1), (0.6, 1), (0, 0)]
    assert [target_metric(f"dice-above-{each}").of_labels(labels) for each in (0.7, 0.8)] == [(1, 1), (0, 1)]
    assert target_metric("lesion-f1").of_labels([(2, 4), (6, 6)]) == (8, 10)


@pytest.mark.parametrize("name", ["jaccard", "dice-above-80", "dice-above-0.0", "dice-above"])
def test_an_unknown_metric_is_refused_with_the_choices(name):
    with pytest.raises(UserError, match="Choose from: dice, surface-dice"):
        target_metric(name)
