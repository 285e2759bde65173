"""A picture opens upright, in colour and alone, and is measured in pixels."""

import re

import numpy as np
import pytest
from PySide6.QtWidgets import QAbstractSpinBox, QLabel

from engine.editing.windowing import Window
from engine.imaging.grid import Grid
from engine.imaging.volume import COLOUR_CHANNELS
from engine.project.project import Project
from engine.project.records import Channel
from gui.viewer.panels.label_panel import VOLUME
from gui.viewer.views.geometry import AXIAL
from tests.engine.editing.projects import stored
from tests.gui.viewer.driver import drag_voxels, keys, pixels

COLUMNS, ROWS = 60, 40
SQUARE = np.s_[5:25, 4:14]  # columns and rows, near the top left
# They are about equally bright.
ORANGE, TEAL = (220, 90, 30), (20, 170, 150)


def picture_project(folder, spacing_mm=None):
    colours = np.full((COLUMNS, ROWS, 3), TEAL, np.uint8)
    colours[SQUARE] = ORANGE
    grid, project = Grid.of_picture((COLUMNS, ROWS, 1), spacing_mm), Project.open_or_create(folder)
    images = [(Channel(name=name, grid=grid), colours[:, :, [at]]) for at, name in enumerate(COLOUR_CHANNELS)]
    project.add_case("a", "a", images)
    return project


def at(column, row):
    return COLUMNS - 1 - column, ROWS - 1 - row, 0


@pytest.fixture
def project(tmp_path):
    return picture_project(tmp_path)


def test_it_shows_upright_in_its_own_colours_with_no_millimetre_anywhere(project, open_viewer):
    screen = open_viewer(project)
    (view,) = screen.views.slice_views
    assert view.plane == AXIAL
    assert not screen.views.surface.isVisible()
    left, top = view.projection.position_of(at(0, 0)).toTuple()
    x, y = view.projection.position_of(at(10, 8)).toTuple()
    assert left < x < view.width() / 2
    assert top < y < view.height() / 2
    assert tuple(pixels(view)[int(y), int(x)]) == ORANGE
    screen.state.set_window(0, Window(127.5, 63.75))
    assert tuple(pixels(view)[int(y), int(x)]) == (255, 180, 60)
    screen.state.move_cursor(at(10, 8))
    assert screen.status.readout.text() == "x 11  y 9   ·   Colour: 220, 90, 30"
    shown = [each.text() for kind in (QLabel, QAbstractSpinBox) for each in screen.findChildren(kind)]
    assert not re.search(r"\b(mm|ml)\b", " ".join(shown))


@pytest.mark.parametrize(("spacing_mm", "size"), [(None, "200 px"), ((0.5, 0.5, 1), "50.00 mm²")])
def test_the_intensity_aware_brush_tells_colours_apart(tmp_path, open_viewer, spacing_mm, size):
    screen = open_viewer(project := picture_project(tmp_path, spacing_mm))
    keys(screen, "7")
    screen.commands.set_brush_mm(60)
    drag_voxels(screen.views.planes[AXIAL], at(10, 8))
    assert screen.sidebar.labels.topLevelItem(0).text(VOLUME) == size
    screen.worklist.save_now()
    assert stored(project)[SQUARE].all()


def test_outlines_islands_and_clean_ups_work_in_pixels(qtbot, project, open_viewer):
    screen = open_viewer(project)
    view, editor = screen.views.planes[AXIAL], screen.editing.session.editor
    keys(screen, "8")
    drag_voxels(view, *(at(*corner) for corner in ((9.5, 9.5), (19.5, 9.5), (19.5, 19.5), (9.5, 19.5))))
    screen.commands.set_brush_mm(1)
    keys(screen, "4")
    drag_voxels(view, at(40, 30), at(43, 30))
    assert editor.voxels_by_label == {1: 104}
    for name, amount, left in (("remove-islands", 5, 100), ("shrink", 2, 36), ("grow", 1, 60)):
        screen.commands.clean_up(name, amount)
        qtbot.waitUntil(lambda: not screen.editing.busy_with)
        assert editor.voxels_by_label == {1: left}
    assert screen.status.notice.text() == "Grow: +24 pixels"


def test_the_command_line_clicks_by_column_and_row_and_reports_pixels(tmp_path, cli):
    grid, project = Grid.of_picture((COLUMNS, ROWS, 1)), Project.open_or_create(tmp_path)
    grey = np.random.default_rng(0).integers(40, 50, grid.shape_ijk, np.uint8)
    grey[SQUARE] += 150
    project.add_case("a", "a", [(Channel(name="image", grid=grid), grey)])
    result = cli("click", project.root, "a", "--inside", "12,8", "--json").json
    assert stored(project)[SQUARE].mean() > 0.9
    assert (result["volumes_ml"], result["size_unit"]) == ({}, "pixels")
    assert result["sizes"] == pytest.approx({"1": 200}, rel=0.1)
    assert "label=pixels" in cli("cases", project.root).out
    assert "from 1,1 to 60,40" in cli("click", project.root, "a", "--inside", "61,8").err


def test_an_outline_has_a_dark_edge(project, open_viewer):
    mask = np.zeros((COLUMNS, ROWS, 1), np.uint8)
    mask[SQUARE] = 1
    project.save_mask("a", mask, "imported", None)
    (view,) = open_viewer(project).views.slice_views
    (start, y), (stop, _) = (view.projection.position_of(at(column, 8)).toTuple() for column in (23, 26))
    row = pixels(view)[int(y), int(start) : int(stop)].tolist()
    outline = row.index([0xFF, 0x5C, 0x5C])
    assert max(row[outline + 1]) < 40 < max(row[outline + 2])
