"""Boxes, the preview under the pointer, and prompts that take a while."""

import threading

import numpy as np
import pytest

from engine.assist.predictions import Prediction
from engine.editing.edits import whole
from engine.editing.prompts.boxes import Outliner
from engine.editing.prompts.strokes import StrokeSolver
from gui.common.weights_offer import WeightsOffer
from gui.viewer.views.geometry import AXIAL, CORONAL
from tests.cohorts import add_blob, blob_project
from tests.engine.assist.modelled import dice, stored
from tests.engine.cli.test_click import ORGAN, SHAPE
from tests.engine.cli.test_click import project as project
from tests.gui.viewer.driver import MOVE, NO_BUTTON, drag_voxels, keys, mouse

PATIENCE_MS = 120_000


def box_in_two_planes(screen):
    screen.state.move_cursor((50, 45, 10))
    keys(screen, "J")
    drag_voxels(screen.views.planes[AXIAL], (10, 13, 10), (34, 37, 10))
    assert screen.state.cursor == (22, 25, 10)  # so the other planes cut through the organ
    drag_voxels(screen.views.planes[CORONAL], (10, 25, 4), (34, 25, 16))


def test_boxes_in_two_planes_outline_an_organ_as_one_step(qtbot, project, open_viewer):
    screen = open_viewer(project)
    box_in_two_planes(screen)
    keys(screen, "Return")
    qtbot.waitUntil(lambda: bool(screen.editing.mask.any()), timeout=PATIENCE_MS)
    assert dice(screen.editing.mask == 1, ORGAN) > 0.9
    keys(screen, "Ctrl+Z")
    assert not screen.editing.mask.any()


@pytest.mark.parametrize("ending", ["Return", "Esc", "save", "Ctrl+Shift+A"])
def test_the_window_goes_on_while_a_prompt_is_worked_out(qtbot, monkeypatch, project, open_viewer, ending):
    go_on, in_box = threading.Event(), Outliner.in_box
    monkeypatch.setattr(Outliner, "in_box", lambda *given: go_on.wait() and in_box(*given))
    screen = open_viewer(project)
    box_in_two_planes(screen)
    if ending == "save":
        threading.Timer(0.05, go_on.set).start()
        screen.worklist.save_now()
        assert dice(stored(project, "a")[::-1] == 1, ORGAN) > 0.9
        return
    keys(screen, ending, "PgUp")
    assert not screen.editing.mask.any()
    go_on.set()
    if ending == "Return":
        qtbot.waitUntil(lambda: bool(screen.editing.mask.any()), timeout=PATIENCE_MS)
    elif ending == "Ctrl+Shift+A":  # nobody has seen the result
        assert "Look at" in screen.status.notice.text() and project.case("a").state != "approved"
    else:
        qtbot.wait(200)
        assert len(screen.state.overlays) == 1 and not screen.editing.mask.any()


def test_undo_takes_back_one_prompt_at_a_time(qtbot, project, open_viewer):
    screen = open_viewer(project)
    box_in_two_planes(screen)
    keys(screen, "Ctrl+Z")
    qtbot.waitUntil(lambda: not screen.state.tool.is_working, timeout=PATIENCE_MS)
    keys(screen, "Return")
    assert np.flatnonzero(screen.editing.mask.any(axis=(0, 1))).tolist() == [10]


def test_the_weights_are_offered_only_with_a_prompt_tool(qtbot, project, open_viewer):
    screen = open_viewer(project)
    offer, before = screen.assistant_bar.weights_button, screen.views.geometry()
    keys(screen, "0")
    qtbot.waitUntil(offer.isVisible)
    qtbot.wait(1)
    assert screen.views.geometry() == before
    keys(screen, "4")
    assert not offer.isVisible()
    offer.click()
    assert screen.findChild(WeightsOffer).isVisible()


@pytest.mark.slow
def test_a_preview_follows_the_pointer_and_changes_nothing(qtbot, real_weights, project, open_viewer):
    screen = open_viewer(project)
    view = screen.views.planes[AXIAL]
    keys(screen, "Alt+1", "0")
    mouse(view, MOVE, view.projection.position_of((22, 25, 10)), NO_BUTTON)
    qtbot.waitUntil(lambda: len(screen.state.overlays) == 2, timeout=PATIENCE_MS)
    previewed = screen.state.overlays[-1].labels_in(whole(SHAPE)) > 0
    assert np.flatnonzero(previewed.any(axis=(0, 1))).tolist() == [10]
    assert dice(previewed[:, :, 10], ORGAN[:, :, 10]) > 0.9
    keys(screen, "Return", "4")
    assert len(screen.state.overlays) == 1 and not screen.editing.session.is_claimed


@pytest.mark.slow
def test_a_click_on_a_second_lesion_shows_its_own_slice_first(
    qtbot, monkeypatch, real_weights, project, open_viewer
):
    go_on = threading.Event()
    monkeypatch.setattr(StrokeSolver, "_grown", lambda *_: go_on.wait() and None)
    screen = open_viewer(project)
    view = screen.views.planes[AXIAL]
    screen.commands.choose_tool("brush")
    for number in (11, 10):
        screen.state.move_cursor((22, 25, number))
        drag_voxels(view, (50, 45, number))
    assert screen.editing.mask[50, 45, 10:12].all()
    screen.commands.choose_tool("click")
    drag_voxels(view, (22, 25, 10))
    try:
        qtbot.waitUntil(lambda: len(screen.state.overlays) == 2, timeout=PATIENCE_MS)
        previewed = screen.state.overlays[-1].labels_in(whole(SHAPE)) > 0
        assert screen.state.tool.is_working and dice(previewed[:, :, 10], ORGAN[:, :, 10]) > 0.9
    finally:
        go_on.set()
    screen.state.tool.reset()


@pytest.mark.slow
def test_the_second_case_gets_a_draft_once_the_first_is_approved(qtbot, monkeypatch, tmp_path, open_viewer):
    monkeypatch.setattr("gui.viewer.assist.assistant.LEARNS_UNASKED", True)
    monkeypatch.setattr("engine.assist.quick_model._STEPS", 20)
    monkeypatch.setattr(Prediction, "uncertainty", 0.9)
    project = blob_project(tmp_path, 1)
    for number in (1, 2):
        add_blob(project, number, labelled=False)
    screen = open_viewer(project)
    keys(screen, "Ctrl+Shift+A")
    qtbot.waitUntil(lambda: "too unsure" in screen.assistant_bar.label.text(), timeout=PATIENCE_MS)
    assert not screen.assistant.draft_shown and project.case("case01").model_help == "none"
    monkeypatch.setattr(Prediction, "uncertainty", 0.1)
    screen.assistant.start_case(reviewing=False, next_id=None)
    qtbot.waitUntil(lambda: screen.assistant.draft_shown, timeout=PATIENCE_MS)
    assert "a quick model of 1 mask" in screen.assistant_bar.label.text()
    keys(screen, "H", "N")  # hiding it stops the next
    qtbot.waitUntil(lambda: screen.worklist.case_id == "case02" and screen.editing.session is not None)
    qtbot.wait(300)
    assert not screen.assistant.draft_shown and project.case("case02").model_help == "none"
