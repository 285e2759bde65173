"""Threshold, region growing, seeds, scissors and measurements, against shapes that are known."""

import math
import statistics

import numpy as np
import pytest
from scipy import ndimage

from engine.editing.editor import MaskEditor
from engine.editing.edits import whole
from engine.editing.measuring import length_between
from engine.editing.region_growing import RegionGrowing
from engine.editing.scissors import cut_along_view, cut_slices
from engine.editing.seeds import grow_from_seeds
from engine.editing.thresholding import IntensityRange, Threshold
from engine.editing.windowing import Window
from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from tests.engine.editing.projects import stored

SHAPE = (40, 40, 20)
UNKNOWN = 255


def ball(centre, radius, shape=SHAPE):
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape), centre, strict=True)) <= radius**2


LEFT, RIGHT = ball((10, 20, 10), 6), ball((29, 20, 10), 6)
SCAN = (100 * LEFT + 200 * RIGHT + np.random.default_rng(0).integers(0, 10, SHAPE)).astype(np.int16)


def editor_of(mask=None):
    mask = np.zeros(SHAPE, np.uint8) if mask is None else mask.astype(np.uint8)
    values, counts = np.unique(mask, return_counts=True)
    return MaskEditor(mask, dict(zip(values.tolist(), counts.tolist(), strict=True)), ignore_value=UNKNOWN)


@pytest.mark.parametrize(
    ("label", "within", "expected"),
    [(1, 0, [1, 2, 3, 1, 1, 0]), (1, 2, [0, 1, 3, UNKNOWN, 1, 0]), (1, 1, [0, 2, 3, UNKNOWN, 0, 0])],
    ids=["on background", "inside another", "trimming"],
)
def test_a_threshold_takes_only_what_it_is_told_to(label, within, expected):
    scan = np.reshape([5, 7, 6, 6, 4, 8], (6, 1, 1))
    editor = editor_of(np.reshape([0, 2, 3, UNKNOWN, 1, 0], scan.shape))
    editor.apply(Threshold(scan, IntensityRange(5, 7), label, within).edit(editor, whole(scan.shape)))
    assert editor.voxels.ravel().tolist() == expected


def test_otsus_range_is_the_brighter_class_whatever_the_padding():
    scan = np.pad(100 * LEFT + SCAN % 10, 10, constant_values=-3000)
    assert np.array_equal(IntensityRange.otsu(scan).holds(scan), np.pad(LEFT, 10))


@pytest.mark.parametrize("seed", range(3))
def test_a_region_grows_as_far_as_its_connected_component(seed):
    scan = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(150, 90, 6)), 2) > 0
    start = tuple(np.argwhere(ndimage.binary_erosion(scan, np.ones((3, 3, 1))))[0].tolist())
    components, _ = ndimage.label(scan)
    editor = editor_of(np.zeros(scan.shape))
    editor.apply(RegionGrowing([scan.astype(np.uint8)], start, 2, 0.5, 1).edit(editor, in_3d=True))
    assert np.array_equal(editor.voxels, components == components[start])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_region_takes_all_that_the_window_shows_as_white_or_as_black(sign):
    scan, editor = (
        sign * LEFT * np.random.default_rng(0).uniform(300, 1500, SHAPE),
        editor_of(np.zeros(SHAPE)),
    )
    editor.apply(
        RegionGrowing([scan], (9, 20, 10), 2, 50, 1, window=Window(350, 40)).edit(editor, in_3d=True)
    )
    assert np.array_equal(editor.voxels == 1, LEFT)


def test_another_label_holds_a_region_in_and_every_colour_must_match():
    wall = np.zeros(SHAPE)
    wall[12] = 2
    editor, green = editor_of(wall), np.indices(SHAPE)[1] // 23 * 100
    editor.apply(RegionGrowing([SCAN, green], (9, 20, 10), 2, 20, 1).edit(editor, in_3d=False))
    expected = np.zeros(SHAPE, bool)
    expected[:12, :23, 10] = LEFT[:12, :23, 10]
    assert np.array_equal(editor.voxels == 1, expected)
    assert RegionGrowing([SCAN], (12, 20, 10), 2, 20, 1).edit(editor, in_3d=True) is None


def test_seeds_of_two_labels_find_their_own_balls_and_one_slice_stays_one():
    outside = np.array([(1, 10, 10), (38, 30, 10), (20, 20, 10), (10, 20, 1), (29, 20, 19)])
    seeds = {1: np.array([(10, 20, 10)]), 300: np.array([(29, 20, 10)]), 0: outside}
    editor = editor_of()
    editor.apply(grow_from_seeds(editor, [SCAN], (1, 1, 1), seeds))
    for value, truth in ((1, LEFT), (300, RIGHT)):
        found = editor.voxels == value
        assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.85
    editor = editor_of()
    editor.apply(grow_from_seeds(editor, [SCAN], (1, 1, 1), seeds | {0: outside[:3]}))
    assert np.flatnonzero(editor.voxels.any(axis=(0, 1))).tolist() == [10]


@pytest.mark.parametrize("outside", [False, True])
def test_scissors_cut_the_same_in_a_slice_view_and_along_that_line_of_sight(outside):
    mask = (LEFT + 2 * RIGHT).astype(np.uint8)
    corners = [(10.5, 0, 10), (35, 0, 10), (35, 39, 10), (10.5, 39, 10)]
    expected = mask.copy()
    part = expected[:11] if outside else expected[11:]
    part[part == 1] = 0
    from_above, outline = (
        np.array([[4, 0, 0, 50], [0, -4, 0, 0]]),
        np.array(corners)[:, :2] * (4, -4) + (50, 0),
    )
    for edit in (
        cut_slices(mask, [1], 2, corners, outside, in_3d=True),
        cut_along_view(mask, [1], from_above, outline, outside),
    ):
        editor = editor_of(mask)
        editor.apply(edit)
        assert np.array_equal(editor.voxels, expected)


def test_a_length_is_in_millimetres_or_else_in_pixels():
    assert length_between((0, 0, 0), (6, 0, 2), Grid.from_spacing(SHAPE, (0.5, 0.5, 2))) == pytest.approx(5)
    assert length_between((0, 0, 0), (3, 4, 0), Grid.of_picture((9, 9, 1))) == pytest.approx(5)


@pytest.fixture
def project(tmp_path):
    project, grid = Project.open_or_create(tmp_path / "project"), Grid.from_spacing(SHAPE, (1, 1, 2))
    project.add_case(
        "a", "a", [(Channel(name="CT", grid=grid), SCAN), (Channel(name="PET", grid=grid), -SCAN)]
    )
    return project


def test_the_commands_outline_and_measure_and_their_masks_await_approval(cli, project, tmp_path):
    root = project.root
    (case,) = cli(
        "threshold", root, "--all", "--label", "Bone", "--channel", "pet", "--high", -150, "--json"
    ).json["cases"]
    assert case["awaits_approval"]
    cli("grow-region", root, "a", "--seed", "11,21,11", "--tolerance", 20, "--label", "Cyst")
    assert np.array_equal(stored(project), RIGHT + 2 * LEFT)
    assert "Nothing changed in 1 case" in cli("threshold", root, "a", "--low", 150).err
    rows = cli("measure", root, "--out", tmp_path / "table.csv", "--json").json["statistics"]
    assert [(row["label"], row["channel"]) for row in rows] == [
        ("Bone", "CT"),
        ("Bone", "PET"),
        ("Cyst", "CT"),
        ("Cyst", "PET"),
    ]
    values = SCAN[LEFT].tolist()
    assert (rows[2]["size"], rows[2]["mean"], rows[2]["sd"], rows[2]["max"]) == pytest.approx(
        (len(values) * 0.002, statistics.mean(values), statistics.stdev(values), 109), rel=1e-5
    )
    assert len((tmp_path / "table.csv").read_text().splitlines()) == 5


def test_seeds_from_the_command_line(cli, project):
    outside = ["--outside", "2,10,2", "--outside", "20,31,20"]
    assert cli("grow-seeds", project.root, "a", "--inside", "11,21,11", *outside).code == 0
    assert stored(project)[ball((10, 20, 10), 4)].all()
    assert not stored(project)[~ball((10, 20, 10), 8)].any()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("threshold", "a", "--low", 5, "--high", 1), "Give a --low below"),
        (("threshold", "a", "--low", math.nan), "Give a --low below"),
        (("threshold", "a", "--channel", "T9", "--label", "New"), "Choose from: CT, PET"),
        (("grow-region", "a", "--seed", "1,1,21", "--tolerance", 1), "from 1,1,1 to 40,40,20"),
        (("grow-region", "a", "--seed", "1,1,1", "--tolerance", -1), "Give 0 or more"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(cli, project, arguments, cause):
    outcome = cli(arguments[0], project.root, *arguments[1:])
    assert (outcome.code, project.case("a").versions, project.info.labels) == (2, (), ())
    assert cause in outcome.err
