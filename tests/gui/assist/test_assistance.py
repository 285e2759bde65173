"""Drafts, clicks and the second reader in the window."""

import threading
from functools import partial

import numpy as np
import pytest
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication

from engine.assist.assistance import Assistance
from engine.project.session import settle_case
from engine.studies.prepared import pack_classes
from engine.studies.study import Study
from gui.main_window import MainWindow
from gui.viewer.views.geometry import AXIAL
from tests.cohorts import is_ground_truth
from tests.engine.assist.modelled import dice, free_and_reserved, put_mask, stored, truth
from tests.gui.viewer.driver import RIGHT, drag_voxels, keys

PATIENCE_MS = 60_000


def axial(screen):
    return next(view for view in screen.views.slice_views if view.plane == AXIAL)


def middle_of(case):
    return tuple(np.argwhere(truth(case) == 5).mean(axis=0).astype(int).tolist())


@pytest.fixture
def drafted(qtbot, project, open_viewer):
    screen = open_viewer(project, free_and_reserved(project)[0][0])
    qtbot.waitUntil(lambda: screen.assistant.draft_shown, timeout=PATIENCE_MS)
    return screen


def test_a_draft_that_is_shown_between_two_prompts_loses_neither(drafted):
    screen, places = drafted, [(7, 14, 11), (15, 15, 0)]
    keys(screen, "H", "0")
    for voxel in places:
        screen.state.move_cursor(voxel)
        drag_voxels(axial(screen), voxel)
        screen.assistant.show_draft(True)
    keys(screen, "4")
    assert not any(screen.assistant.prediction.labels[voxel] for voxel in places)
    assert all(screen.editing.mask[voxel] for voxel in places)


def test_a_late_draft_stays_out_of_a_mask_that_was_begun_without_it(qtbot, monkeypatch, project, open_viewer):
    go_on, suggest = threading.Event(), Assistance.suggest
    monkeypatch.setattr(Assistance, "suggest", lambda *given: go_on.wait() and suggest(*given))
    screen = open_viewer(project, free_and_reserved(project)[0][0])
    keys(screen, "J")
    screen.state.move_cursor((13, 13, 10))
    drag_voxels(axial(screen), (12, 12, 10), (14, 14, 10))
    go_on.set()
    qtbot.waitUntil(lambda: screen.assistant.prediction is not None, timeout=PATIENCE_MS)
    keys(screen, "4")
    assert np.flatnonzero(screen.editing.mask.any(axis=(0, 1))).tolist() == [10]


def test_a_small_screen_holds_a_draft_and_any_tool_and_the_views_keep_still(qtbot, drafted):
    screen, room = drafted, QSize(833, 440)  # of 1366 x 768 at 150%, less the window's own parts
    screen.resize(room)
    for name in screen.commands.tools:
        screen.commands.choose_tool(name)
        qtbot.wait(1)
        assert screen.size() == room, name
    assert screen.assistant_bar.accept_menu.isVisible()
    keys(screen, "4")
    qtbot.wait(1)
    before = screen.views.geometry()
    drag_voxels(axial(screen), (0, 15, screen.state.cursor[2]))
    qtbot.wait(1)
    assert screen.editing.mask.any() and screen.views.geometry() == before


def test_a_draft_is_a_layer_that_is_accepted_in_parts_and_undone(drafted, project):
    screen, case = drafted, drafted.worklist.case_id
    mask, draft = screen.editing.mask, screen.assistant.prediction.labels
    assert "the draft by First" in screen.assistant_bar.label.text()
    assert not mask.any()

    screen.state.move_cursor(voxel := middle_of(case))
    keys(screen, "K")
    assert np.flatnonzero(mask.any(axis=(0, 1))).tolist() == [voxel[2]]
    keys(screen, "Ctrl+Z", "L")
    assert np.array_equal(mask, draft * (draft == 1))
    keys(screen, "Ctrl+Z", "E")
    drag_voxels(axial(screen), voxel)
    assert dice(mask > 0, truth(case) == 5) > 0.9
    keys(screen, "Ctrl+Z", "H", "Ctrl+Return")
    assert not mask.any()
    keys(screen, "H", "Ctrl+Return")
    assert np.array_equal(mask, draft)

    settle_case(project, case)  # as another process would, had this window been killed
    assert project.case(case).mask.model_help == "draft"
    assert not is_ground_truth(project.case(case))


def test_a_test_case_gets_no_draft_and_no_mark_unless_the_reader_insists(qtbot, project, open_viewer):
    case = free_and_reserved(project)[1][0]
    screen = open_viewer(project, case)
    qtbot.waitUntil(screen.assistant_bar.reveal_button.isVisible, timeout=PATIENCE_MS)
    screen.state.move_cursor(middle_of(case))
    keys(screen, "H", "Ctrl+Return", "0")
    assert screen.assistant.prediction is None
    drag_voxels(axial(screen), middle_of(case))
    screen.worklist.save_now()
    assert project.case(case).mask.model_help == "none"

    screen.assistant_bar.reveal_button.click()
    qtbot.waitUntil(
        lambda: screen.assistant.draft_shown and not screen.editing.busy_with, timeout=PATIENCE_MS
    )
    keys(screen, "4")
    drag_voxels(axial(screen), (15, 15, middle_of(case)[2]))
    screen.worklist.save_now()
    assert project.case(case).mask.model_help == "hint"


def test_a_test_cases_prediction_leaves_the_screen_when_editing_begins(qtbot, project, open_viewer):
    study = Study.open(project)
    run, shifted = study.runs[0], np.roll(truth("case33") > 0, 1, axis=0).T.astype(np.uint8)
    np.savez(run.predictions_path, **pack_classes(shifted, f"{run.test_cases.index('case33')}_"))
    load = partial(Assistance(project).scored_prediction, study, run, "case33")
    screen = open_viewer(project, "case33", load_comparison=load)
    qtbot.waitUntil(screen.layers.legend.isVisible, timeout=PATIENCE_MS)
    keys(screen, "4")
    drag_voxels(axial(screen), (15, 15, screen.state.cursor[2]))
    assert len(screen.state.overlays) == 1
    screen.worklist.save_now()
    assert project.case("case33").mask.model_help == "hint"


def test_clicks_are_previewed_then_land_as_one_step(qtbot, project, open_viewer):
    whole = (truth("case02") > 0).astype(np.uint8)
    x, y, z = middle_of("case02")
    bitten = whole.copy()
    bitten[x + 2 :, :, :] = 0
    put_mask(project, "case02", bitten)
    screen = open_viewer(project, "case02")
    screen.state.move_cursor((x, y, z))
    view, mask = axial(screen), screen.editing.mask

    keys(screen, "0")
    drag_voxels(view, (x, y, z), button=RIGHT)
    keys(screen, "Backspace")
    drag_voxels(view, (x + 3, y - 2, z), (x + 3, y + 3, z))
    drag_voxels(view, (x + 6, y, z), button=RIGHT)
    qtbot.waitUntil(lambda: len(screen.state.overlays) == 2 and not screen.state.tool.prompter.is_busy)
    assert np.array_equal(mask, bitten)
    keys(screen, "Return")
    assert (mask != whole).sum() < 0.6 * (bitten != whole).sum()
    assert mask[x + 3, y - 2 : y + 4, z].all()
    keys(screen, "Ctrl+Z")
    assert np.array_equal(mask, bitten)

    drag_voxels(view, (x + 3, y, z))
    keys(screen, "Esc")
    assert np.array_equal(mask, bitten)
    drag_voxels(view, (x + 3, y, z))
    keys(screen, "N")  # a preview is not lost by moving on
    screen.store.wait()
    assert stored(project, "case02")[x + 3, y, z]


def test_the_second_reader_gets_a_window_without_masks(qtbot, project):
    qtbot.addWidget(first := MainWindow())
    dialog = first.show_project(project).cases.labelling.open_second_reader()
    dialog.sample_size.setValue(4)
    dialog.sample_button.click()
    qtbot.waitUntil(dialog.open_button.isEnabled, timeout=PATIENCE_MS)
    assert dialog.sentence.text().startswith("0 of 4 cases")
    before = set(QApplication.topLevelWidgets())
    dialog.open_button.click()
    (window,) = (
        each for each in set(QApplication.topLevelWidgets()) - before if isinstance(each, MainWindow)
    )
    qtbot.waitUntil(lambda: len(window.view.cases.model.rows) == 4, timeout=PATIENCE_MS)
    assert not any(case.mask for case in window.view.cases.model.rows)
    window.close()


@pytest.mark.parametrize(
    ("key", "options", "expected"),
    [("K", ["--slices", 6], "hint"), ("L", ["--labels", 1], "draft"), ("Ctrl+Return", [], "draft")],
)
def test_the_window_and_the_command_record_one_use_of_a_model_alike(
    qtbot, cli, project, open_viewer, key, options, expected
):
    in_window, by_command = free_and_reserved(project)[0][:2]
    for case in (in_window, by_command):
        put_mask(project, case, np.roll(truth(case), 2, axis=0))
    screen = open_viewer(project, in_window)
    keys(screen, "H")
    qtbot.waitUntil(lambda: screen.assistant.draft_shown, timeout=PATIENCE_MS)
    screen.state.move_cursor((8, 8, 5))
    keys(screen, key)
    screen.worklist.save_now()
    assert cli("draft", project.root, by_command, "--accept", *options).code == 0
    assert [project.case(case).mask.model_help for case in (in_window, by_command)] == [expected] * 2


def test_a_stroke_on_a_draft_edits_the_draft(drafted, project):
    screen, case = drafted, drafted.worklist.case_id
    draft, index = screen.assistant.prediction.labels, screen.state.cursor[2]
    screen.labels.toggle_hidden(5)
    keys(screen, "4")
    drag_voxels(axial(screen), (15, 15, index))
    keys(screen, "Ctrl+Z")
    assert np.array_equal(screen.editing.mask, draft)
    keys(screen, "Ctrl+Z")
    assert screen.assistant.draft_is_the_mask
    drag_voxels(axial(screen), (15, 15, index))
    keys(screen, "Ctrl+Shift+A")
    screen.store.wait()
    saved = stored(project, case)
    assert saved[15, 15, index] == 1
    assert np.array_equal(saved[:12], draft[:12])
    assert (project.case(case).state, project.case(case).mask.model_help) == ("approved", "draft")


@pytest.mark.parametrize(
    ("sequence", "is_saved"), [(["Ctrl+Shift+A"], True), (["H", "Ctrl+Shift+A"], False), (["N"], False)]
)
def test_an_untouched_draft_is_saved_only_by_approving_it_on_show(drafted, project, sequence, is_saved):
    case, draft = drafted.worklist.case_id, drafted.assistant.prediction.labels
    keys(drafted, *sequence)
    drafted.store.wait()
    assert np.array_equal(stored(project, case), draft * is_saved)
    assert is_ground_truth(project.case(case)) == is_saved


def test_a_click_that_begins_a_mask_in_the_window_needs_approval(project, open_viewer):
    case = free_and_reserved(project)[1][0]
    screen = open_viewer(project, case)
    screen.state.move_cursor(middle_of(case))
    keys(screen, "0")
    drag_voxels(axial(screen), middle_of(case))
    keys(screen, "N")
    screen.store.wait()
    assert stored(project, case).any()
    assert not is_ground_truth(project.case(case))
