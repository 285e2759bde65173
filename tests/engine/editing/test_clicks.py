import numpy as np
import pytest

from engine.editing.accepting import accept_labels, accept_region, accept_slices
from engine.editing.editor import MaskEditor
from tests.engine.editing.prompting import ball, click, correction_of, result, shown


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "radius_mm", "contrast"),
    [
        ((60, 60, 60), (1, 1, 1), 3, 100),
        ((60, 60, 60), (1, 1, 1), 18, -100),
        ((140, 140, 20), (0.6, 0.6, 4), 26, 100),
        ((50, 50, 1), (1, 1, 5), 10, 100),
    ],
)
def test_one_click_finds_a_structure_from_the_image_alone(
    either_network, shape, spacing_mm, radius_mm, contrast
):
    truth = ball(shape, spacing_mm, radius_mm)
    correction = correction_of(np.zeros(shape), truth, spacing_mm, contrast, either_network)
    click(correction, np.array(shape) // 2)
    assert (result(correction) ^ truth).sum() < 0.35 * truth.sum()


@pytest.mark.parametrize("inside", [True, False])
def test_a_click_in_an_error_removes_most_of_it_and_leaves_the_far_side_alone(either_network, inside):
    shape = (64, 48, 48)
    round_one = ball(shape, (1, 1, 1), 14)
    bulging = round_one | ball(shape, (1, 1, 1), 8, offset_mm=13)
    mask, truth = (round_one, bulging) if inside else (bulging, round_one)
    correction = correction_of(mask, truth, network=either_network)
    click(correction, (49, 24, 24), inside=inside)
    corrected = result(correction)
    assert (corrected ^ truth).sum() < 0.5 * (mask ^ truth).sum()
    assert np.array_equal(corrected[:32], mask[:32])


def test_every_stroke_is_obeyed_and_all_are_one_step_to_undo(either_network):
    random = np.random.default_rng(1)
    mask = ball((30, 30, 12), (1, 1, 2), 8)
    correction = correction_of(mask, mask, (1, 1, 2), network=either_network)
    voxels = np.array(np.unravel_index(random.choice(mask.size, 24, replace=False), mask.shape)).T
    for number, three in enumerate(voxels.reshape(8, 3, 3)):
        click(correction, *three, inside=number % 2 == 0)
    assert np.array_equal(correction.start.editor.voxels, mask)
    assert result(correction)[tuple(voxels.T)].tolist() == ([True] * 3 + [False] * 3) * 4
    correction.start.editor.undo()
    assert np.array_equal(correction.start.editor.voxels, mask)


def test_a_flat_image_and_a_full_mask_raise_nothing(either_network):
    for mask, inside in ((np.zeros((9, 9, 9)), True), (np.ones((9, 9, 9)), False)):
        correction = correction_of(mask, mask, network=either_network)
        correction.scan = shown(np.zeros(mask.shape, np.int16))
        click(correction, (0, 8, 4), inside=inside)
        assert result(correction)[0, 8, 4] == inside


@pytest.mark.parametrize(
    ("propose", "expected"),
    [
        (lambda mask, draft: accept_labels(mask, draft, [1, 2]), [1, 1, 0, 2, 0, 1, 9]),
        (lambda mask, draft: accept_labels(mask, draft, [2]), [0, 0, 1, 2, 0, 0, 9]),
        (
            lambda mask, draft: accept_slices(accept_labels(mask, draft, [1, 2]), 2, [1, 2]),
            [0, 1, 0, 1, 2, 0, 9],
        ),
        (lambda mask, draft: accept_region(mask, draft, (0, 0, 1)), [1, 1, 1, 1, 2, 0, 9]),
        (lambda mask, draft: accept_region(mask, draft, (0, 0, 1), axis=2), [0, 1, 1, 1, 2, 0, 9]),
        (lambda mask, draft: accept_region(mask, draft, (0, 0, 4)), [0, 0, 1, 1, 0, 0, 9]),
    ],
)
def test_accepting_part_of_a_draft(propose, expected):
    mask, draft = np.uint8([[[0, 0, 1, 1, 2, 0, 9]]]), np.uint8([[[1, 1, 0, 2, 0, 1, 0]]])
    MaskEditor(mask, {}).apply(propose(mask, draft))
    assert mask.ravel().tolist() == expected
