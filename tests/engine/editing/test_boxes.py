import numpy as np
import pytest

from engine.core.errors import Cancelled
from engine.editing.edits import bounds, padded, whole, with_side
from engine.editing.lattice import Lattice
from engine.editing.prompts.ellipsoid import ellipsoid_radius
from engine.editing.prompts.inputs import BoxPrompt, Stroke
from engine.editing.prompts.likeness import levels_on
from tests.engine.assist.modelled import dice
from tests.engine.editing.prompting import ball, click, correction_of, result, shown

SHAPE, SPACING_MM = (64, 56, 15), (1, 1, 3)
# Lopsided, so that a mirrored or turned answer would miss it.
ORGAN = ball(SHAPE, SPACING_MM, 14, -8) | np.roll(ball(SHAPE, SPACING_MM, 9, 6), 8, axis=1)
BLANK = np.zeros(SHAPE)


def flat_box(truth, number, axis=2):
    """A box that is a voxel too large all round."""
    box = padded(bounds(truth.take([number], axis)), (1, 1, 1), truth.shape)
    return BoxPrompt(with_side(box, axis, number, number + 1), axis)


def slices_of(region, axis=2):
    return np.unique(np.nonzero(region)[axis]).tolist()


@pytest.mark.parametrize(("axis", "number"), [(2, 7), (1, 33), (0, 26)])
def test_a_box_outlines_its_slice_in_any_plane_and_clicks_stay_there(either_network, axis, number):
    correction = correction_of(BLANK, ORGAN, SPACING_MM, network=either_network)
    correction.add(flat_box(ORGAN, number, axis))
    correction.add(Stroke(np.array([np.insert([1, 1], axis, number)]), False, axis))
    found = result(correction)
    assert slices_of(found, axis) == [number]
    assert dice(found.take(number, axis), ORGAN.take(number, axis)) > 0.93


@pytest.mark.parametrize(
    ("boxes", "least_dice"),
    [
        ([BoxPrompt(bounds(ORGAN), None)], 0.9),
        ([flat_box(ORGAN, number) for number in (3, 11, 7)], 0.9),
        ([flat_box(ORGAN, 7), flat_box(ORGAN, 28, axis=1)], 0.9),
        ([flat_box(ORGAN, 7), flat_box(ORGAN, 7), flat_box(ORGAN, 28, axis=1)], 0.9),
    ],
    ids=["3D box", "three slices", "two planes", "one of them twice"],
)
def test_a_whole_structure(either_network, boxes, least_dice):
    correction = correction_of(BLANK, ORGAN, SPACING_MM, network=either_network)
    for box in boxes:
        correction.add(box)
    assert dice(result(correction), ORGAN) > least_dice


@pytest.mark.parametrize("lean", [1, -1])
def test_the_guess_in_a_box_slants_as_the_images_layers_do(lean):
    x, y, z = np.indices((40, 48, 48)) - np.reshape([19.5, 23.5, 23.5], (3, 1, 1, 1))
    along, across = (y + lean * z) / 2**0.5, (y - lean * z) / 2**0.5
    organ = (x / 9) ** 2 + (along / 18) ** 2 + (across / 7) ** 2 < 1
    lattice = Lattice.over(whole(organ.shape), (1, 1, 1), organ.size)
    layers = levels_on(shown(np.cos(across * np.pi / 7)), lattice)
    upright = (x / 9) ** 2 + (y / 13.7) ** 2 + (z / 13.7) ** 2 < 1
    assert (
        dice(ellipsoid_radius(lattice, bounds(organ), layers) < 1, organ) > 0.85 > 0.7 > dice(upright, organ)
    )


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 1), (9, 1, 9), (2, 2, 2)])
def test_a_box_with_next_to_nothing_in_it_gives_a_mask(shape):
    correction = correction_of(np.zeros(shape), np.zeros(shape))
    correction.add(BoxPrompt(bounds(np.ones(shape, bool)), None))
    assert result(correction).any()


def test_a_slice_that_is_boxed_anew_joins_a_box_in_another_plane():
    correction = correction_of(ORGAN & (np.arange(SHAPE[2]) == 7), ORGAN, SPACING_MM)
    correction.add(flat_box(ORGAN, 7))
    correction.add(flat_box(ORGAN, 28, axis=1))
    assert dice(result(correction), ORGAN) > 0.9


def test_boxes_are_not_joined_if_they_lie_apart_or_are_kept_to_their_slices():
    two = ball(SHAPE, (1, 1, 0), 8, -18), ball(SHAPE, (1, 1, 0), 8, 18)
    for second, slice_only in ((1, False), (0, True)):
        correction = correction_of(BLANK, two[0] | two[1])
        correction.slice_only = slice_only
        correction.add(flat_box(two[0], 3))
        correction.add(flat_box(two[second], 9))
        assert slices_of(result(correction)) == [3, 9]


def test_a_box_on_a_draft_corrects_its_slice_and_less_so_the_neighbours(either_network):
    shape = (64, 56, 41)
    truth, draft, other = (
        ball(shape, (1, 1, 0), 12),
        ball(shape, (1, 1, 0), 16),
        ball(shape, (1, 1, 0), 3, 27),
    )
    correction = correction_of(draft | other, truth, network=either_network)
    correction.add(flat_box(truth, 20))
    found = result(correction)
    errors = ((found & ~other) ^ truth).sum(axis=(0, 1)) / (draft ^ truth).sum(axis=(0, 1))
    assert errors[20] < 0.15 and errors[22] < 0.6 and errors[0] == errors[40] == 1
    assert found[other].all()


def test_a_box_spares_a_label_that_it_encloses_and_takes_from_one_that_it_lies_in(either_network):
    shape = (64, 64, 1)
    cell, nucleus = ball(shape, (1, 1, 1), 22), ball(shape, (1, 1, 1), 10)
    for drawn, boxed, expected in ((nucleus, cell, cell & ~nucleus), (cell, nucleus, nucleus)):
        correction = correction_of(2 * drawn, 0.8 * cell + nucleus, network=either_network)
        correction.add(flat_box(boxed, 0))
        assert dice(result(correction), expected) > 0.93


def test_a_click_on_the_wrong_part_removes_it(either_network):
    shape = (64, 64, 1)
    disc, hole = ball(shape, (1, 1, 1), 22), ball(shape, (1, 1, 1), 12)
    correction = correction_of(disc, disc & ~hole, network=either_network)
    click(correction, (32, 32, 0), inside=False)
    assert dice(result(correction), disc & ~hole) > 0.9


@pytest.mark.parametrize(
    "sides", [(0, 9, 0, 9, 0, 9), (4, 5, 4, 5, 4, 5), (0, 1, 0, 9, 8, 9), (7, 9, 7, 9, 7, 9)]
)
def test_any_box_on_a_flat_image_gives_something_within_it(either_network, sides):
    correction = correction_of(np.zeros((9, 9, 9)), np.zeros((9, 9, 9)), network=either_network)
    correction.scan = shown(np.zeros((9, 9, 9), np.int16))
    box = tuple(map(slice, sides[::2], sides[1::2]))
    correction.add(BoxPrompt(box, 2 if sides[5] - sides[4] == 1 else None))
    found = result(correction)
    assert 0 < found[box].sum() == found.sum()


def test_a_stopped_or_removed_prompt_leaves_those_before_it():
    def stop(done, total, activity):
        if total > 1:
            raise Cancelled

    correction = correction_of(BLANK, ORGAN, SPACING_MM)
    correction.add(flat_box(ORGAN, 4))
    with pytest.raises(Cancelled):
        correction.add(flat_box(ORGAN, 10), stop)
    correction.add(flat_box(ORGAN, 7))
    correction.remove_last()
    assert slices_of(result(correction)) == [4]


def test_a_click_on_a_stray_piece_in_a_picture_removes_it_whole(either_network):
    shape = (96, 64, 1)
    organ, stray = ball(shape, (1, 1, 1), 20, -22), ball(shape, (1, 1, 1), 11, 25)
    correction = correction_of(organ | stray, organ | stray, network=either_network)
    click(correction, (74, 33, 0), inside=False)
    assert np.array_equal(result(correction), organ)
