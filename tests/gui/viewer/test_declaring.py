"""Declaring what was drawn, regions, and the question before a doubtful approval."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

from engine.project.records import Label
from gui.viewer.label_menu import RegionDialog
from gui.viewer.panels.label_panel import NAME, VOLUME
from gui.viewer.views.geometry import AXIAL
from tests.cohorts import add_blob, blob_case, blob_project
from tests.engine.editing.projects import stored
from tests.gui.viewer.driver import drag_voxels, keys, pixels


@pytest.fixture
def project(tmp_path):
    return blob_project(tmp_path, 6)


def volumes(screen):
    panel = screen.sidebar.labels
    items = map(panel.topLevelItem, range(panel.topLevelItemCount()))
    return {item.text(NAME): item.text(VOLUME) for item in items}


def choose(screen, value, text):
    screen.labels.select(value)
    screen.label_menu.fill()
    next(action for action in screen.label_menu.actions() if action.text() == text).trigger()


def answer(qtbot, screen, text):
    qtbot.waitUntil(lambda: any(box.isVisible() for box in screen.findChildren(QMessageBox)))
    box = next(box for box in screen.findChildren(QMessageBox) if box.isVisible())
    asked = box.text()
    next(button for button in box.buttons() if text in button.text()).click()
    return asked


def test_empty_slices_are_marked_drawn_on_and_finished(project, open_viewer):
    screen, whole = open_viewer(project), blob_case(0)[1]
    view, before = screen.views.planes[AXIAL], volumes(screen)
    screen.state.move_cursor((8, 8, 11))
    plain = pixels(view)
    keys(screen, "Shift+Y")
    assert 0.02 < (pixels(view) != plain).any(axis=2).mean() < 0.1  # thin lines, which hide little
    assert volumes(screen) == {name: f"≥ {text}" for name, text in before.items()}
    assert "Not drawn" in screen.status.readout.text()

    keys(screen, "9")
    drag_voxels(view, (3, 3, 11))
    keys(screen, "4")
    drag_voxels(view, (8, 8, 11))
    assert set(screen.editing.mask[:, :, 11].ravel()) == {1, 255}
    assert "still not drawn" in screen.status.notice.text()
    keys(screen, "Y")
    assert set(screen.editing.mask[:, :, 11].ravel()) == {0, 1}
    keys(screen, "Ctrl+Z", "Ctrl+Z")
    screen.worklist.save_now()
    assert np.array_equal(stored(project, "case00"), np.where(whole.any(axis=(0, 1)), whole, 255))
    assert [label.value for label in project.info.labels] == [1, 5]


def test_a_structure_is_declared_not_drawn_until_it_is(qtbot, project, open_viewer):
    project.put_labels([Label(value=7, name="Cyst", colour="#ffffff")])
    screen = open_viewer(project)
    choose(screen, 7, "Not drawn in this case")
    qtbot.waitUntil(lambda: volumes(screen)["Cyst"] == "not drawn")
    assert project.case("case00").drawn_labels == (1, 5)
    keys(screen, "4")
    drag_voxels(screen.views.planes[AXIAL], (14, 14, screen.state.cursor[2]))
    assert volumes(screen)["Cyst"].endswith(" ml")


def test_a_union_shows_its_whole_volume_and_paints_nothing(project, open_viewer):
    screen = open_viewer(project)
    choose(screen, 1, "Define a region…")
    dialog = screen.findChild(RegionDialog)
    dialog.name.setCurrentText("Both")
    for row in range(2):
        dialog.choices.item(row).setCheckState(Qt.CheckState.Checked)
    dialog.accept()
    assert volumes(screen) == {"Label 1": "0.45 ml", "Label 5": "0.064 ml", "Both": "0.51 ml"}
    screen.labels.select(6)
    screen.commands.choose_tool("brush")
    drag_voxels(screen.views.planes[AXIAL], (14, 14, screen.state.cursor[2]))
    assert np.array_equal(screen.editing.mask, blob_case(0)[1])


def test_a_label_is_deleted_after_a_question(qtbot, project, open_viewer):
    screen = open_viewer(project)
    choose(screen, 5, "Delete…")
    assert "6 cases" in answer(qtbot, screen, "Delete")
    qtbot.waitUntil(lambda: volumes(screen) == {"Label 1": "0.45 ml"}, timeout=20_000)
    assert 5 not in stored(project, "case03")


def test_a_mask_far_from_the_cohorts_asks_before_it_is_approved(qtbot, project, open_viewer):
    add_blob(project, 6, labelled=False)
    screen = open_viewer(project, "case06")
    keys(screen, "4")
    drag_voxels(screen.views.planes[AXIAL], (8, 8, screen.state.cursor[2]))
    for reply, state in (("Cancel", "edited"), ("Approve", "approved")):
        screen.bound["approve"].trigger()
        asked = answer(qtbot, screen, reply)
        screen.worklist.save_now()
        assert project.case("case06").state == state
    assert "the median is 0.448 ml" in asked
    assert "lacks 'Label 5'" in asked


def test_an_open_polygon_holds_up_an_approval(project, open_viewer):
    screen = open_viewer(project)
    keys(screen, "3")
    for corner in ((1, 1), (1, 14), (14, 14)):
        drag_voxels(screen.views.planes[AXIAL], (*corner, screen.state.cursor[2]))
    keys(screen, "Ctrl+Shift+A")
    screen.store.wait()
    assert (screen.worklist.case_id, project.case("case00").state) == ("case00", "new")
