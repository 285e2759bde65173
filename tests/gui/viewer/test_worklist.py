"""Moving between cases, versions, and keeping every stroke."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QMessageBox, QStackedWidget, QWidget

from engine.core.errors import UserError
from engine.imaging.volume import Volume
from engine.project.journal import Journal
from engine.project.session import EditSession
from engine.project.stored_edits import clean_case
from gui.viewer.views.geometry import AXIAL
from tests.engine.editing.projects import dot, small_project, stored
from tests.engine.editing.random_edits import GRID, starting_mask
from tests.gui.viewer.driver import drag_voxels, keys, pixels

CORNER = (0, 0, 2)  # background, on the slice where the viewer starts


@pytest.fixture
def project(tmp_path):
    return small_project(tmp_path / "project", ("a", "b", "c"))


def paint(screen, voxel=CORNER):
    screen.commands.choose_tool("brush")
    screen.commands.set_brush_mm(0.1)
    screen.state.go_to_slice(AXIAL, voxel[2])
    drag_voxels(screen.views.planes[AXIAL], voxel)


def wait_for(qtbot, screen, case_id):
    qtbot.waitUntil(lambda: bool(screen.editing.session) and screen.editing.session.case.id == case_id)
    qtbot.waitUntil(lambda: not screen.editing.busy_with)


def magenta_pixels(screen):
    red, green, blue = pixels(screen.views.planes[AXIAL]).T
    return int(((red > green + 90) & (blue > green + 70)).sum())


def test_approve_and_next_stores_strokes_note_and_time(open_viewer, project, qtbot):
    screen = open_viewer(project)
    paint(screen)
    screen.sidebar.note.setFocus()
    qtbot.keyClicks(screen.sidebar.note, "n<b>p 4")  # letters that are also shortcuts
    with qtbot.waitSignal(screen.workspace.case_changed):
        keys(screen, "Ctrl+Shift+A")
    wait_for(qtbot, screen, "b")
    screen.store.wait()
    case = project.case("a")
    assert (case.state, case.note, len(case.versions), stored(project)[CORNER]) == (
        "approved",
        "n<b>p 4",
        2,
        1,
    )
    assert case.editing_seconds > 0
    assert (project.case("b").note, screen.sidebar.note.text()) == ("", "")


def test_going_straight_back_shows_the_strokes(open_viewer, project, qtbot):
    screen = open_viewer(project)
    paint(screen)
    keys(screen, "N", "N", "P", "P")
    wait_for(qtbot, screen, "a")
    assert screen.editing.mask[CORNER] == 1
    assert [len(case.versions) for case in project.cases()] == [2, 1, 1]


def test_save_requested_returns_with_the_version_stored_and_undo_still_works(open_viewer, project, qtbot):
    screen = open_viewer(project)
    paint(screen)
    screen.workspace.save_requested.emit()
    assert stored(project)[CORNER] == 1
    wait_for(qtbot, screen, "a")
    keys(screen, "Ctrl+Z")
    screen.shut_down()
    np.testing.assert_array_equal(stored(project), starting_mask())


def test_keys_do_nothing_on_another_screen_and_leaving_saves(open_viewer, project, qtbot):
    screen = open_viewer(project)
    window, other = QStackedWidget(), QWidget()
    window.addWidget(screen)
    window.addWidget(other)
    with qtbot.waitActive(window):
        window.show()
        window.activateWindow()
    paint(screen)
    window.setCurrentWidget(other)
    keys(other, "N")
    screen.store.wait()
    assert (screen.worklist.case_id, stored(project)[CORNER]) == ("a", 1)
    screen.setParent(None)


def test_a_preloaded_case_that_changed_meanwhile_is_read_again(open_viewer, project, qtbot):
    screen = open_viewer(project)
    screen.store.wait()
    clean_case(project, "b", "grow")
    keys(screen, "N")
    wait_for(qtbot, screen, "b")
    np.testing.assert_array_equal(screen.editing.mask, stored(project, "b"))


def test_a_mask_that_changed_unseen_is_not_approved(open_viewer, project, qtbot):
    screen = open_viewer(project)
    clean_case(project, "a", "grow")
    keys(screen, "Ctrl+Shift+A")
    wait_for(qtbot, screen, "a")
    assert project.case("a").state == "edited"
    np.testing.assert_array_equal(screen.editing.mask, stored(project))


def test_a_second_window_waits_for_the_first(open_viewer, project, qtbot):
    first = open_viewer(project)
    paint(first)
    second = open_viewer(project)
    assert "Another window" in second.banner.label.text()
    paint(second, (1, 0, 2))
    assert "another window" in second.findChild(QMessageBox).text()
    first.shut_down()
    paint(second, (1, 0, 2))  # finds the newer mask, and reads it
    wait_for(qtbot, second, "a")
    paint(second, (2, 0, 2))
    second.shut_down()
    assert stored(project)[:3, 0, 2].tolist() == [1, 0, 1]


def test_strokes_of_a_killed_window_come_back(open_viewer, project):
    with EditSession(project, "a") as killed:
        dot(killed, CORNER, 300)
    screen = open_viewer(project)
    assert (screen.editing.mask[CORNER], project.case("a").mask.name) == (300, "Recovered strokes")
    assert "recovered" in screen.banner.label.text()
    assert 300 in screen.labels.by_value


def test_a_failed_write_is_shown_at_once(open_viewer, project, monkeypatch):
    def full(*arguments):
        raise UserError("No space left on device.")

    screen = open_viewer(project)
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", full)
        paint(screen)
    assert "No space left" in screen.findChild(QMessageBox).text()
    assert screen.editing.mask[CORNER] == 0
    screen.bound["redo"].trigger()
    screen.shut_down()
    assert stored(project)[CORNER] == 1


def test_a_repeated_failure_opens_one_dialog(open_viewer, project):
    screen = open_viewer(project)
    for text in ("The disk is full.", "The disk is full.", "The folder is gone."):
        screen.editing.failed.emit(UserError(text))
    shown = [box.text() for box in screen.findChildren(QMessageBox)]
    assert sorted(shown) == ["The disk is full.", "The folder is gone."]


def test_compare_with_a_version_and_restore_it(open_viewer, project, qtbot):
    screen = open_viewer(project)
    paint(screen, (10, 2, 2))
    screen.worklist.save("first try")
    qtbot.waitUntil(lambda: screen.sidebar.versions.topLevelItemCount() == 2)
    assert magenta_pixels(screen) == 0
    qtbot.mouseClick(screen.sidebar.compare_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(screen.layers.legend.isVisible)
    assert magenta_pixels(screen) > 100
    qtbot.mouseClick(screen.sidebar.restore_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: screen.sidebar.versions.topLevelItemCount() == 3)
    assert [version.name for version in project.case("a").versions] == ["", "first try", "Restored version 1"]
    np.testing.assert_array_equal(screen.editing.mask, starting_mask())


def test_a_prediction_is_outlined_on_its_own_case_only(open_viewer, project, qtbot):
    prediction = Volume(np.roll(starting_mask(), 2, axis=0), GRID)
    screen = open_viewer(project, load_comparison=lambda: prediction, comparison_name="<b>size 8")
    qtbot.waitUntil(screen.layers.legend.isVisible)
    assert "<b>size 8" in screen.layers.legend.label.text()
    assert magenta_pixels(screen) > 100
    keys(screen, "N")
    wait_for(qtbot, screen, "b")
    assert magenta_pixels(screen) == 0


def test_a_damaged_case_says_why_and_can_be_skipped(open_viewer, project, qtbot):
    project.mask_path("b", 1).write_bytes(b"broken")
    screen = open_viewer(project)
    keys(screen, "N")
    qtbot.waitUntil(lambda: any("mask-0001" in label.text() for label in screen.findChildren(QLabel)))
    keys(screen, "4", "I", "Ctrl+J", "Ctrl+Z", "N")
    wait_for(qtbot, screen, "c")


def test_display_settings_and_new_labels_outlast_the_window(open_viewer, project):
    screen = open_viewer(project, "b")
    keys(screen, "O", "T", "Alt+2")
    screen.labels.add()
    screen.labels.toggle_locked(2)
    screen.shut_down()
    again = open_viewer(project)
    assert again.bound["outline"].isChecked()
    assert again.views.surface.isHidden()
    assert again.state.windows[0] == pytest.approx((1400, -500))
    assert (again.labels.locked, list(again.labels.by_value)) == ({2}, [1, 2, 3])
