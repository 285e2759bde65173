"""Threshold, growing, scissors, measuring and fusion, through the real widgets."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from engine.editing.edits import Edit
from engine.editing.windowing import Window
from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel
from engine.workflows.label_edits import define_region
from gui.common.statistics_dialog import StatisticsDialog
from gui.viewer.views.geometry import AXIAL
from tests.engine.editing.projects import stored
from tests.gui.viewer.driver import MOVE, PRESS, RELEASE, RIGHT, drag, drag_voxels, keys, mouse, pixels

SHAPE = (40, 40, 10)
BLOCK, OTHER = np.zeros((2, *SHAPE), bool)
BLOCK[25:31, 25:31, 2:8] = OTHER[5:11, 5:11, 2:8] = True
AROUND_BLOCK = [(20.5, 20.5, 5), (35.5, 20.5, 5), (35.5, 35.5, 5), (20.5, 35.5, 5)]


@pytest.fixture
def project(tmp_path):
    project = Project.open_or_create(tmp_path / "project")
    grid = Grid.from_spacing(SHAPE, (0.5, 0.5, 2))
    scan = np.random.default_rng(0).uniform(10, 12, SHAPE).astype(np.float32)
    scan[BLOCK | OTHER] = 100
    for case_id in "ab":
        channels = [(Channel(name="T1", grid=grid), scan), (Channel(name="PET", grid=grid), scan * OTHER)]
        project.add_case(case_id, case_id, channels)
    return project


@pytest.fixture
def screen(open_viewer, project):
    return open_viewer(project)


@pytest.fixture
def axial(screen):
    return screen.views.planes[AXIAL]


@pytest.fixture
def mask(qtbot, screen):
    def once_idle():
        qtbot.waitUntil(lambda: not screen.editing.busy_with)
        return screen.editing.mask

    return once_idle


def colour_at(view, voxel):
    position = view.projection.position_of(voxel).toPoint()
    return pixels(view)[position.y(), position.x()]


def test_a_threshold_is_previewed_holds_back_approval_and_is_one_undo_step(screen, axial, mask, project):
    keys(screen, "Shift+T")
    red, green, _ = colour_at(axial, (27, 27, 5))
    assert green > red + 40
    keys(screen, "Ctrl+Shift+A")
    assert "Enter applies it" in screen.status.notice.text()
    assert not mask().any()
    keys(screen, "Return")
    assert np.array_equal(mask(), BLOCK | OTHER)
    assert project.case("a").needs_approval
    keys(screen, "Ctrl+Z")
    assert not mask().any()


def test_a_typed_range_on_one_slice(screen, mask):
    keys(screen, "Shift+T", "B")
    options = screen.toolbar.options
    for field, text in ((options.high, "100,5"), (options.low, "nan"), (options.low, "99.5")):
        field.selectAll()
        QTest.keyClicks(field, text)
        field.editingFinished.emit()
    assert screen.editing.range.now == (99.5, 100.5)
    keys(screen, "Return")
    assert np.argwhere(mask())[:, 2].tolist() == [5] * 72


def test_the_lasso_and_the_brush_keep_to_the_range(screen, axial, mask):
    keys(screen, "8", "Shift+I")
    drag_voxels(axial, *AROUND_BLOCK)
    keys(screen, "4")
    screen.commands.set_brush_mm(10)
    drag_voxels(axial, (8, 8, 5))
    assert np.array_equal(mask()[:, :, 5], (BLOCK | OTHER)[:, :, 5])


def test_a_region_grows_on_release_and_the_right_button_takes_it_away(screen, axial, mask):
    keys(screen, "Shift+G")
    position = axial.projection.position_of((27, 27, 5))
    mouse(axial, PRESS, position)
    mouse(axial, MOVE, position + QPointF(80, 0))
    assert (screen.commands.brush.tolerance_of_window, mask().any()) == (0.3, False)
    mouse(axial, RELEASE, position)
    assert np.array_equal(mask(), BLOCK)
    drag(axial, position, button=RIGHT)
    assert not mask().any()


def test_seeds_on_show_are_kept_when_the_case_is_left(qtbot, screen, axial, project):
    keys(screen, "Shift+S")
    drag_voxels(axial, (27, 27, 5), (28, 28, 5))
    drag_voxels(axial, *AROUND_BLOCK, button=RIGHT)
    qtbot.waitUntil(lambda: colour_at(axial, (29, 26, 5)).std() > 10)
    keys(screen, "N")
    screen.store.wait()
    assert stored(project)[26:30, 26:30, 5].all()
    assert 16 < stored(project).sum() <= 64


def test_a_slow_edit_holds_back_approval_and_outlives_leaving_the_case(screen, project):
    may_end = threading.Event()
    edit = Edit((slice(0, 2),) * 3, np.ones((2, 2, 2), bool), 1)
    screen.editing.begin()
    screen.editing.perform_later("Slow", lambda: may_end.wait(10) and edit)
    keys(screen, "Ctrl+Shift+A", "N")
    may_end.set()
    screen.store.wait()
    assert (stored(project).sum(), project.case("a").state) == (8, "edited")


def test_scissors_cut_through_slices_and_what_is_seen_in_3d(qtbot, screen, axial, mask):
    keys(screen, "Shift+T", "Return")
    mask()
    keys(screen, "Shift+X")
    drag_voxels(axial, *AROUND_BLOCK, button=RIGHT)
    assert np.array_equal(mask(), BLOCK)
    keys(screen, "Ctrl+Z")
    view = screen.views.surface
    qtbot.waitUntil(
        lambda: view.surface is not None and not view._outdated and not view._task, timeout=20_000
    )
    # The block lies to the patient's right, which is the left of the view.
    drag(
        view, *(QPointF(x, y) for x, y in ((0, 0), (view.width() / 2, 0), (view.width() / 2, 999), (0, 999)))
    )
    assert np.array_equal(mask(), OTHER)


@pytest.mark.parametrize(
    ("every_label", "locked", "left"), [(0, False, {1: 216}), (1, False, {}), (1, True, {2: 8})]
)
def test_scissors_among_nested_and_locked_labels(qtbot, open_viewer, project, every_label, locked, left):
    voxels = BLOCK.astype(np.uint8)
    voxels[27:29, 27:29, 4:6] = 2
    project.save_mask("a", voxels, "imported", None)
    define_region(project, "Label 1", [2])
    screen = open_viewer(project)
    screen.labels.select(2)
    if locked:
        screen.labels.toggle_locked(2)
    keys(screen, "Shift+X")
    screen.toolbar.options.every_label.setCurrentIndex(every_label)
    screen.toolbar.options.every_label.activated.emit(every_label)
    drag_voxels(screen.views.planes[AXIAL], *AROUND_BLOCK)
    qtbot.waitUntil(lambda: not screen.editing.busy_with)
    assert screen.editing.editor.voxels_by_label == left


def test_measuring_changes_nothing_and_shows_both_fused_channels(qtbot, screen, axial, tmp_path):
    keys(screen, "Shift+R")
    drag_voxels(axial, (2, 2, 5), (8, 10, 5))
    assert [each.text for each in screen.state.tool.measurements] == ["5 mm"]
    keys(screen, "F", "Shift+M")
    drag_voxels(axial, (5.5, 5.5, 5), (9.5, 5.5, 5), (9.5, 9.5, 5), (5.5, 9.5, 5))
    assert screen.state.tool.measurements[0].text.splitlines() == [
        "4 mm²",
        "T1: 100 ± 0, 100 to 100",
        "PET: 100 ± 0, 100 to 100",
    ]
    assert not screen.editing.session.is_claimed
    keys(screen, "Shift+T", "Return")
    qtbot.waitUntil(lambda: not screen.editing.busy_with)
    keys(screen, "Ctrl+Shift+M")
    qtbot.waitUntil(lambda: screen.findChild(StatisticsDialog) is not None)
    screen.findChild(StatisticsDialog).save(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1].startswith("a,Label 1,T1,0.216,ml,100.0,0.0")


def test_the_fused_channel_colours_only_where_it_is_bright_and_stays_for_the_next_case(qtbot, screen, axial):
    keys(screen, "F", "N")
    qtbot.waitUntil(lambda: screen.editing.session is not None and screen.editing.session.case.id == "b")
    screen.state.set_window(1, Window(200, 100))
    red, _, blue = colour_at(axial, (7, 7, 5))
    assert red > blue + 50
    assert colour_at(axial, (27, 27, 5)).std() == 0
