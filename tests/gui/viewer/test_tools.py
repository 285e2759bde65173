"""Each tool and display key, through the real widgets."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication, QLabel

from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from gui.viewer.bindings import BINDINGS
from gui.viewer.dialogs import show_shortcut_sheet
from gui.viewer.panels.label_panel import LOCK, VISIBLE, VOLUME
from gui.viewer.views.geometry import AXIAL, CORONAL
from gui.viewer.views.picture import SlicePicture
from tests.gui.viewer.driver import MOVE, PRESS, RELEASE, RIGHT, drag, drag_voxels, keys, mouse, pixels, wheel

SQUARE = [(9.5, 9.5, 5), (19.5, 9.5, 5), (19.5, 19.5, 5), (9.5, 19.5, 5)]


@pytest.fixture
def project(tmp_path):
    """Two cases with no mask: a bright block on two channels, in millimetre voxels."""
    project = Project.open_or_create(tmp_path / "project")
    grid = Grid.from_spacing((40, 40, 10), (1, 1, 1))
    scan = np.random.default_rng(0).uniform(10, 20, grid.shape_ijk).astype(np.float32)
    scan[25:31, 25:31] += 100
    for case_id, gain in (("a", 1), ("b", 1000)):
        channels = [(Channel(name="T1", grid=grid), scan * gain), (Channel(name="T2", grid=grid), 200 - scan)]
        project.add_case(case_id, case_id, channels)
    return project


@pytest.fixture
def screen(open_viewer, project):
    return open_viewer(project)


@pytest.fixture
def axial(screen):
    return screen.views.planes[AXIAL]


def lasso(screen, corners=SQUARE, **options):
    keys(screen, "8")
    drag_voxels(screen.views.planes[AXIAL], *corners, **options)


def counts(screen):
    return screen.editing.session.editor.voxels_by_label


def click_label(qtbot, screen, row, column):
    panel = screen.sidebar.labels
    centre = panel.visualRect(panel.model().index(row, column)).center()
    qtbot.mouseClick(panel.viewport(), Qt.MouseButton.LeftButton, pos=centre)


def test_a_brush_stroke_is_one_step_with_a_live_volume(screen, axial):
    keys(screen, "4")
    screen.commands.set_brush_mm(0.5)
    positions = [axial.projection.position_of(voxel) for voxel in ((5, 8, 5), (20, 8, 5), (34, 8, 5))]
    mouse(axial, PRESS, positions[0])
    mouse(axial, MOVE, positions[1])
    assert screen.sidebar.labels.topLevelItem(0).text(VOLUME) == "0.016 ml"
    mouse(axial, MOVE, positions[2])
    mouse(axial, RELEASE, positions[2])
    assert screen.editing.mask[5:35, 8, 5].all()
    keys(screen, "Ctrl+Z")
    assert counts(screen) == {}
    keys(screen, "Ctrl+Y")
    assert counts(screen) == {1: 30}


def test_redrawing_only_what_changed_gives_the_same_picture_as_redrawing_all(screen, axial):
    keys(screen, "4", "B", "Ctrl+Up")
    for view in screen.views.slice_views:
        pixels(view)
    for button, points in ((Qt.MouseButton.LeftButton, SQUARE[::2]), (RIGHT, SQUARE[1::2])):
        drag_voxels(axial, *points, (20, 20, 5), button=button)
        for view in screen.views.slice_views:
            patched = pixels(view)
            view._picture = SlicePicture()
            np.testing.assert_array_equal(patched, pixels(view))


def test_escape_abandons_a_stroke(screen, axial):
    keys(screen, "4")
    mouse(axial, PRESS, axial.projection.position_of((20, 20, 5)))
    assert counts(screen)
    keys(screen, "Esc")
    assert (counts(screen), screen.commands.tool_name) == ({}, "brush")


def test_the_smart_brush_takes_only_the_bright_block(screen, axial):
    keys(screen, "7")
    screen.commands.set_brush_mm(20)
    drag_voxels(axial, (27, 27, 5))
    assert counts(screen) == {1: 36}
    assert screen.editing.mask[25:31, 25:31, 5].all()


def test_polygon_with_a_removed_corner(screen, axial):
    keys(screen, "3")
    for corner in (*SQUARE, (2, 30, 5)):
        drag_voxels(axial, corner)
    keys(screen, "Backspace")
    assert counts(screen) == {}
    keys(screen, "Return")
    assert counts(screen) == {1: 100}


def test_lasso_cuts_a_hole_that_fill_closes(screen, axial):
    lasso(screen)
    lasso(screen, [(12.5, 12.5, 5), (15.5, 12.5, 5), (15.5, 15.5, 5), (12.5, 15.5, 5)], button=RIGHT)
    assert counts(screen) == {1: 91}
    keys(screen, "5")
    drag_voxels(axial, (14, 14, 5))
    assert counts(screen) == {1: 100}


def test_copy_interpolate_clean_up_and_delete_island(screen, axial, qtbot):
    lasso(screen)
    keys(screen, "PgUp", "C", "PgUp", "PgUp", "PgUp")
    lasso(screen)
    assert counts(screen) == {1: 300}
    keys(screen, "I")
    qtbot.waitUntil(lambda: not screen.editing.busy_with and counts(screen) == {1: 500})
    screen.commands.clean_up("shrink", 1)
    qtbot.waitUntil(lambda: not screen.editing.busy_with and counts(screen) == {1: 8 * 8 * 4})
    keys(screen, "9")
    drag_voxels(axial, (14, 14, 9), button=RIGHT)
    qtbot.waitUntil(lambda: not screen.editing.busy_with and counts(screen) == {})


@pytest.mark.parametrize("column", [LOCK, VISIBLE])
def test_locked_and_hidden_labels_are_protected(screen, axial, qtbot, column):
    lasso(screen)
    screen.labels.add()
    click_label(qtbot, screen, 0, column)
    screen.commands.set_brush_mm(100)
    keys(screen, "4")
    drag_voxels(axial, (20, 20, 5))
    assert counts(screen) == {1: 100, 2: 1500}
    keys(screen, "6")
    drag_voxels(axial, (20, 20, 5))
    assert counts(screen) == {1: 100}


def test_the_wheel_moves_one_slice_a_notch_and_zooms_about_the_pointer(screen, axial):
    for angle in (120, 40, 40, 40):
        wheel(axial, angle)
    wheel(screen.views.planes[CORONAL], -120)
    assert screen.state.cursor == (20, 19, 7)
    anchor, scale = QPointF(100, 60), axial.projection.pixels_per_mm
    point = axial.projection.point_at(anchor)
    wheel(axial, 240, Qt.KeyboardModifier.ControlModifier, anchor)
    assert axial.projection.pixels_per_mm > 1.5 * scale
    assert axial.projection.point_at(anchor) == pytest.approx(point)


def test_an_mr_window_carries_over_to_a_scan_a_thousand_times_brighter(screen, axial, qtbot):
    keys(screen, "4")
    automatic = screen.state.windows[0]
    qtbot.keyPress(axial, Qt.Key.Key_W)
    drag(axial, QPointF(50, 50), QPointF(200, 50))
    qtbot.keyRelease(axial, Qt.Key.Key_W)
    assert screen.state.windows[0] == pytest.approx((2 * automatic.width, automatic.level))
    assert counts(screen) == {}
    keys(screen, "N")
    qtbot.waitUntil(lambda: screen.editing.session is not None)
    assert screen.state.windows[0] == pytest.approx(
        (2000 * automatic.width, 1000 * automatic.level), rel=1e-4
    )


def test_a_ct_preset_carries_over_unchanged_until_the_automatic_window_is_asked_for(screen, qtbot):
    automatic = screen.state.windows[0]
    keys(screen, "Alt+1", "N")
    qtbot.waitUntil(lambda: screen.editing.session is not None)
    assert screen.state.windows[0] == (350, 40)
    keys(screen, "Ctrl+J", "P")
    qtbot.waitUntil(lambda: screen.editing.session is not None)
    assert screen.state.windows[0] == automatic


def test_a_clean_up_that_overlaps_a_save_is_kept(screen, project, qtbot):
    lasso(screen)
    screen.commands.clean_up("grow", 1)
    screen.worklist.save()
    qtbot.waitUntil(lambda: not screen.editing.busy_with and counts(screen) == {1: 3 * 100 + 4 * 10})
    screen.shut_down()
    assert [version.voxels_by_label for version in project.case("a").versions] == [{1: 340}]


def test_enter_ends_the_renaming_of_a_label_and_gives_the_keys_back(screen, project, qtbot):
    screen.sidebar.labels.add_label()
    qtbot.keyClicks(QApplication.focusWidget(), "Lesion 4")
    keys(screen, "Return")
    qtbot.waitUntil(lambda: [label.name for label in project.info.labels] == ["Label 1", "Lesion 4"])
    keys(screen, "3")
    assert screen.commands.tool_name == "polygon"


def test_a_zoomed_view_follows_the_crosshair(screen, axial):
    coronal = screen.views.planes[CORONAL]
    coronal.zoom_by(10)
    drag_voxels(axial, (2, 20, 5))
    assert coronal.rect().contains(coronal.projection.position_of((2, 20, 5)).toPoint())


def test_channels_by_key_and_side_by_side(screen, axial):
    keys(screen, "]")
    assert "T2: 1" in screen.status.readout.text()
    keys(screen, "V")
    assert [(view.plane, view.channel_index) for view in screen.views.slice_views] == [(AXIAL, 0), (AXIAL, 1)]
    keys(screen, "V", "M")
    assert screen.views.slice_views == [axial]


def test_the_surface_follows_the_mask_and_turns(screen, qtbot):
    lasso(screen)
    surface = screen.views.surface
    qtbot.waitUntil(lambda: surface.surface is not None, timeout=20_000)
    before = pixels(surface)
    drag(surface, QPointF(50, 50), QPointF(90, 120))
    assert (before[:, :, 0] > before[:, :, 2] + 30).sum() > 1000
    assert not np.array_equal(before, pixels(surface))


def test_no_key_has_two_jobs_and_the_sheet_lists_them_all(screen):
    bindings = [binding for group in BINDINGS.values() for binding in group]
    all_keys = [key for binding in bindings for key in binding.keys]
    assert len(all_keys) == len(set(all_keys))
    shown = {label.text() for label in show_shortcut_sheet(screen).findChildren(QLabel)}
    assert shown >= {binding.text for binding in bindings} | {"Ctrl+Shift+Z  or  Ctrl+Y"}
