import numpy as np
import pytest

from engine.assist.typed_prompts import scan_for_prompt
from engine.editing.prompts.inputs import BoxPrompt
from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from tests.cohorts import is_ground_truth
from tests.engine.assist.modelled import dice, stored
from tests.engine.editing.prompting import ball

SHAPE = (60, 50, 21)
# In the viewer's order, it spans slices 11 to 35, 14 to 38 and 5 to 17.
ORGAN = ball(SHAPE, (1, 1, 2), 13, offset_mm=-8)


@pytest.fixture
def project(tmp_path):
    """A CT with a faint organ beside bone and air. It is stored from right to left."""
    hounsfield = 60 * ORGAN + np.random.default_rng(0).normal(20, 8, SHAPE)
    hounsfield[55:], hounsfield[:, :4] = 1200, -1000
    project = Project.open_or_create(tmp_path / "project")
    channel = Channel(name="CT", grid=Grid.from_affine(SHAPE, np.diag([-1, 1, 2, 1])), modality="CT")
    project.add_case("a", "a", [(channel, hounsfield[::-1].astype(np.int16))])
    return project


@pytest.mark.parametrize("weights", ["none", pytest.param("real_weights", marks=pytest.mark.slow)])
def test_a_box_outlines_an_organ_that_then_needs_approval(request, cli, project, weights):
    if weights != "none":
        request.getfixturevalue(weights)
    outcome = cli("click", project.root, "a", "--box", "35,14,17,11,38,5", "--json")
    assert outcome.json["version"] == 1 and ("weights fetch" in outcome.err) == (weights == "none")
    assert dice(stored(project, "a")[::-1] == 1, ORGAN) > 0.93
    case = project.case("a")
    assert case.mask.model_help == "none" and not is_ground_truth(case)


@pytest.mark.parametrize(("options", "expected"), [(["--slice-only"], [6, 10]), ([], [6, 7, 8, 9, 10])])
def test_boxes_on_slices_are_filled_between_unless_told_otherwise(cli, project, options, expected):
    boxes = ("--box", "13,16,7,33,36,7", "--box", "11,14,11,35,38,11")
    assert cli("click", project.root, "a", *boxes, *options).code == 0
    assert np.flatnonzero(stored(project, "a").any(axis=(0, 1))).tolist() == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--box", "1,2,3,4"), "two opposite corners"),
        (("--box", "1,2,3,4,5,22"), "from 1,1,1 to 60,50,21"),
        (("--inside", "5,5,5", "--window", "0,40"), "width above 0"),
        (("--inside", "5,5,5", "--channel", "PET"), "Choose from: CT"),
    ],
)
def test_a_wrong_prompt_names_its_cause_and_saves_nothing(cli, project, options, cause):
    outcome = cli("click", project.root, "a", *options)
    assert outcome.code == 2 and cause in outcome.err and project.case("a").mask is None


def test_a_ct_is_looked_at_through_the_window_of_the_boxed_tissue(project):
    for box, window in ((np.s_[15:30, 20:30, 8:12], (350, 40)), (np.s_[56:60, 20:30, 8:12], (1000, 400))):
        assert scan_for_prompt(project, project.case("a"), BoxPrompt(box, None)).window == window
