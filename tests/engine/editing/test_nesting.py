"""Editing a label inside a region leaves the region whole."""

import numpy as np
import pytest

from engine.assist.predictions import Prediction
from engine.assist.prompts import accept_draft
from engine.editing.edits import Edit
from engine.editing.islands import relabel_island
from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel, Label
from engine.project.review_state import label_sizes, set_drawn_labels
from engine.project.session import EditSession
from engine.project.stored_edits import clean_case, declare_slices

SHAPE = (40, 30, 30)
LIVER, TUMOUR, KIDNEY, ORGANS = 1, 2, 3, 4
EVERYWHERE = np.ones((1, 1, 1), bool)


def drawn():
    """A liver of 24³ voxels around a tumour of 14³."""
    mask = np.zeros(SHAPE, np.uint8)
    mask[2:26, 2:26, 2:26] = LIVER
    mask[7:21, 7:21, 7:21] = TUMOUR
    return mask


def project_with(folder, mask):
    project = Project.open_or_create(folder / "project")
    project.put_labels(
        [
            Label(value=LIVER, name="Liver", colour="#ff0000", includes=(TUMOUR,)),
            Label(value=TUMOUR, name="Tumour", colour="#00ff00"),
            Label(value=KIDNEY, name="Kidney", colour="#0000ff"),
            Label(value=ORGANS, name="Organs", colour="#00ffff", includes=(1, 2, 3), is_union=True),
        ]
    )
    channel = Channel(name="CT", grid=Grid.from_spacing(SHAPE, (1, 1, 1)).to_ras())
    project.add_case("a", "a", [(channel, np.zeros(SHAPE, np.int16))])
    project.save_mask("a", mask, "imported", None)
    return project


def draft_of(labels):
    return Prediction(labels, [1, 2, 3, 4], np.stack([255 * (labels == each) for each in range(5)]))


@pytest.mark.parametrize(("operation", "tumour"), [("shrink", 12**3), ("grow", 14**3 + 6 * 14**2)])
def test_cleaning_an_inner_label_trades_voxels_with_its_region(tmp_path, operation, tumour):
    case = clean_case(project_with(tmp_path, drawn()), "a", operation, TUMOUR, 1)
    assert case.mask.voxels_by_label == {LIVER: 24**3 - tumour, TUMOUR: tumour}


def test_erased_voxels_join_what_lies_nearest(tmp_path):
    mask = drawn()
    mask[32:36, 5:9, 5:9] = TUMOUR
    editor = EditSession(project_with(tmp_path, mask), "a").editor
    editor.locked = frozenset([LIVER])  # its outline does not change
    editor.apply(relabel_island(editor.voxels, (33, 6, 6), 0))
    editor.apply(Edit(np.s_[13:15, 13:15, 14:15], EVERYWHERE, 0, TUMOUR))
    assert editor.voxels_by_label == {LIVER: 24**3 - 14**3 + 4, TUMOUR: 14**3 - 4}
    editor.apply(Edit(np.s_[9:10, 9:10, 9:10], EVERYWHERE, 0, is_exact=True))
    assert editor.voxels[9, 9, 9] == 0


def test_erasing_on_an_undrawn_slice_leaves_the_region(tmp_path):
    project = project_with(tmp_path, drawn())
    declare_slices(project, "a", undrawn=[11])
    editor = EditSession(project, "a").editor
    editor.apply(Edit(np.s_[0:40, 0:30, 10:11], EVERYWHERE, 0, TUMOUR))
    assert (editor.voxels[2:26, 2:26, 10] == LIVER).all()


def test_a_restored_version_is_exact(tmp_path):
    hollow = drawn() % 2
    project = project_with(tmp_path, hollow)
    project.save_mask("a", drawn(), "edited", 1)
    with EditSession(project, "a") as session:
        session.restore(1)
    assert np.array_equal(project.load_mask(project.case("a")).voxels, hollow)


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        ([LIVER], {LIVER: 25 * 24**2 - 14**3, TUMOUR: 14**3}),
        ([TUMOUR], {LIVER: 24**3 - 8, TUMOUR: 8}),
        ([ORGANS], {LIVER: 25 * 24**2 - 8, TUMOUR: 8, KIDNEY: 27}),
    ],
)
def test_accepting_one_label_of_a_draft_leaves_no_hole(tmp_path, values, counts):
    proposed = np.zeros(SHAPE, np.uint8)
    proposed[2:27, 2:26, 2:26], proposed[3:5, 3:5, 3:5], proposed[30:33, :3, :3] = LIVER, TUMOUR, KIDNEY
    case = accept_draft(project_with(tmp_path, drawn()), "a", draft_of(proposed), values)
    assert case.mask.voxels_by_label == counts


def test_clicks_hear_the_models_opinion_of_a_whole_region():
    opinion = draft_of(drawn()).opinion_of(LIVER, [TUMOUR])
    assert opinion.labels[10, 10, 10] == LIVER
    assert opinion.probability_in(np.s_[0:14:13, 10:11, 10:11]).ravel().tolist() == [0, 1]


def test_a_region_that_was_not_drawn_has_no_size(tmp_path):
    project = project_with(tmp_path, drawn() & TUMOUR)
    case = set_drawn_labels(project, "a", [TUMOUR])
    assert label_sizes(case, project.info.labels) == {TUMOUR: pytest.approx(14**3 / 1000)}
