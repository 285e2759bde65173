"""What was not drawn stays unknown under every tool, until someone says otherwise."""

import numpy as np
import pytest

from engine.assist.label_quality import features_of_what_was_drawn
from engine.assist.predictions import Prediction
from engine.assist.prompts import apply_correction
from engine.editing.cleanups import CLEANUPS
from engine.editing.editor import MaskEditor
from engine.editing.edits import Edit
from engine.editing.prompts.correction import Correction
from engine.editing.prompts.inputs import Stroke
from engine.editing.prompts.outline import LabelOutline
from engine.imaging.grid import Grid
from engine.imaging.volume import Volume
from engine.project.records import Label
from engine.project.review_state import set_state
from engine.project.session import EditSession, settle_case
from tests.cohorts import add_blob, blob_case, blob_project, is_ground_truth
from tests.engine.editing.projects import stored
from tests.engine.editing.prompting import shown

UNKNOWN = 9
GRID = Grid.from_spacing((20, 20, 9), (1, 1, 1))


def sparse():
    """A 10 × 10 square on slices 2 and 6, which alone are drawn."""
    mask = np.full(GRID.shape_ijk, UNKNOWN, np.uint8, order="F")
    mask[:, :, 2::4] = 0
    mask[5:15, 5:15, 2::4] = 1
    return mask


def editor_of(mask):
    return MaskEditor(mask, dict(enumerate(np.bincount(mask.ravel()).tolist())), ignore_value=UNKNOWN)


def paint(editor, box, value):
    editor.apply(Edit(box, np.ones((1, 1, 1), bool), value))


def test_a_stroke_on_an_undrawn_slice_lands_and_erasing_leaves_no_background_there():
    editor = editor_of(sparse())
    paint(editor, np.s_[3:6, 3:6, 3:4], 1)
    assert (editor.voxels_by_label, editor.unknown_voxels) == ({1: 209}, 7 * 400 - 9)
    paint(editor, np.s_[0:6, 0:6, 0:9], 0)
    expected = sparse()
    expected[5, 5, 2::4] = 0
    assert np.array_equal(editor.voxels, expected)


@pytest.mark.parametrize(
    ("name", "amount", "voxels"),
    [
        ("keep-largest", 0, 200),
        ("remove-islands", 1, 200),
        ("fill-holes", 0, 200),
        ("shrink", 1, 2 * 8 * 8),
        ("grow", 1, 2 * (100 + 4 * 10)),
        ("smooth", 1, 2 * (100 - 4)),
    ],
)
def test_a_clean_up_takes_the_unknown_for_neither_background_nor_structure(name, amount, voxels):
    editor = editor_of(sparse())
    editor.apply(CLEANUPS[name].propose(editor.voxels, 1, GRID, amount, UNKNOWN))
    assert (editor.voxels_by_label, editor.unknown_voxels) == ({1: voxels}, 7 * 400)


def test_the_review_finds_no_fault_in_what_was_not_drawn():
    predicted = np.zeros(GRID.shape_ijk, np.uint8)
    predicted[5:15, 5:15, 1:8], predicted[:3, :3] = 1, 2
    prediction = Prediction(
        predicted, [1, 2], np.array([255 * (predicted == each) for each in range(3)], "u1")
    )
    names, usual_ml = {1: "Organ", 2: "Cyst"}, {1: 0.7, 2: 0.08}
    features = features_of_what_was_drawn(Volume(sparse(), GRID), prediction, names, usual_ml, [2], UNKNOWN)
    assert not any(each.amount > 0 or each.kind == "volume" or "Cyst" in each.reason for each in features)
    assert "Organ and the model agree at Dice 1.00" in [each.reason for each in features]


def test_mark_declares_slices_and_structures_and_cases_shows_them(tmp_path, cli):
    project = blob_project(tmp_path, 2)
    project.put_labels([Label(value=1, name="Box", colour="#ffffff", includes=(5,))])
    project.put_labels([Label(value=7, name="Cyst", colour="#ffffff")])
    mask = blob_case(0)[1]
    options = ("--empty-slices", "unknown", "--undrawn-slices", "6", "--drawn-labels", "Box,5", "--json")
    (row,) = cli("mark", project.root, "case00", *options).json["cases"]
    unknown = ~mask.any(axis=(0, 1)) | (np.arange(12) == 5)
    assert np.array_equal(stored(project, "case00"), np.where(unknown & (mask == 0), 255, mask))
    assert (row["undrawn_labels"], row["unknown_voxels"]) == ([7], 5 * 256 - 64)
    assert row["volumes_ml"] == pytest.approx({"1": 0.512, "5": 0.064})
    assert "Cyst, 40% of the scan" in cli("cases", project.root).out
    assert "slices 1 to 12" in cli("mark", project.root, "case00", "--drawn-slices", "13").err

    cli("mark", project.root, "--all", "--empty-slices", "absent", "--drawn-labels", "all")
    assert np.array_equal(stored(project, "case00"), mask)
    assert [(case.drawn_labels, len(case.versions)) for case in project.cases()] == [(None, 3), (None, 1)]


def click(session, label):
    session.claim()
    correction = Correction(LabelOutline(session.editor, label), shown(blob_case(0)[0]))
    correction.add(Stroke(np.array([(0, 0, 0)] if label != 5 else [(6, 6, 6)]), inside=True))
    apply_correction(None, session, correction)
    session.editor.finish()


def test_what_a_click_made_from_nothing_is_no_truth_until_approved_even_after_a_crash(tmp_path):
    project = blob_project(tmp_path, 0)
    add_blob(project, 0, labelled=False)
    click(session := EditSession(project, "case00"), 5)
    session.release()
    settle_case(project, "case00")
    assert project.case("case00").mask.voxels_by_label.keys() == {5}
    assert not is_ground_truth(project.case("case00"))
    assert is_ground_truth(set_state(project, "case00", "approved"))


def test_a_click_that_corrects_or_is_undone_needs_no_approval(tmp_path):
    project = blob_project(tmp_path, 1)
    session = EditSession(project, "case00")
    click(session, 2)
    session.editor.undo()
    session.save()
    assert is_ground_truth(project.case("case00"))
    session.editor.redo()
    session.save()
    assert not is_ground_truth(project.case("case00"))
    set_state(project, "case00", "approved")
    click(session, 1)
    session.save()
    assert (project.case("case00").state, is_ground_truth(project.case("case00"))) == ("edited", True)


def test_a_region_is_cleaned_and_clicked_as_a_whole(tmp_path, cli):
    project = blob_project(tmp_path, 1)
    project.put_labels([Label(value=1, name="Box", colour="#ffffff", includes=(5,))])
    cli("clean", project.root, "shrink", "case00", "--label", 1)
    assert project.case("case00").mask.voxels_by_label == {1: 6**3 - 4**3, 5: 4**3}
    inner = np.argwhere(blob_case(0)[1] == 5)[21] + 1
    assert cli("click", project.root, "case00", "--label", 1, "--inside", ",".join(map(str, inner))).code == 0
    assert project.case("case00").mask.voxels_by_label == {1: 6**3 - 4**3, 5: 4**3}
