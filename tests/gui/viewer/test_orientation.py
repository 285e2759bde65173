"""Sides, letters and true aspect, checked against the picture on the screen."""

import itertools

import numpy as np
import pytest
from nibabel import orientations
from PySide6.QtCore import QPointF
from scipy import ndimage
from scipy.spatial.transform import Rotation

from engine.imaging.grid import Grid
from engine.imaging.volume import Volume
from engine.project.project import Project
from engine.project.records import Channel, Label
from gui.viewer.preview import ScanPreview
from gui.viewer.views.annotations import OrientationLabels, scale_bar_mm
from gui.viewer.views.geometry import AXIAL, CORONAL, SAGITTAL
from tests.gui.viewer.driver import drag, keys, pixels

RAS_AFFINE = np.array([[1, 0, 0, -10], [0, 1.5, 0, -12], [0, 0, 3, -15], [0, 0, 0, 1.0]])
SHAPE = (21, 17, 11)  # the middle voxel is the world's origin
LETTERS = {AXIAL: tuple("RLAP"), CORONAL: tuple("RLSI"), SAGITTAL: tuple("APSI")}
MARKERS = [
    Label(value=1, name="right", colour="#ff0000"),
    Label(value=2, name="anterior", colour="#00ff00"),
    Label(value=3, name="superior", colour="#0000ff"),
]


def phantom():
    mask = np.zeros(SHAPE, np.uint8)
    mask[16:19, 7:10, 4:7], mask[9:12, 13:15, 4:7], mask[9:12, 7:10, 8:10] = 1, 2, 3
    return np.random.default_rng(0).integers(0, 1000, SHAPE).astype(np.int16), mask


def arrangements():
    for axes in itertools.permutations(range(3)):
        for signs in itertools.product((1, -1), repeat=3):
            yield np.column_stack([axes, signs])


def side_of(view, value):
    """Where on the screen a marker's pure outline colour lies."""
    picture = pixels(view)
    rows, columns = np.nonzero((picture == np.eye(3)[value - 1] * 255).all(axis=2))
    x, y = columns.mean() - view.width() / 2, rows.mean() - view.height() / 2
    return ("left", "right")[int(x > 0)] if abs(x) > abs(y) else ("top", "bottom")[int(y > 0)]


def test_all_48_arrangements_look_the_same_and_paint_the_same_place(tmp_path, open_viewer, qtbot):
    project = Project.open_or_create(tmp_path / "project")
    for number, arrangement in enumerate(arrangements()):
        scan, mask = (orientations.apply_orientation(each, arrangement) for each in phantom())
        grid = Grid.from_affine(scan.shape, RAS_AFFINE @ orientations.inv_ornt_aff(arrangement, SHAPE))
        project.add_case(f"{number:02}", "", [(Channel(name="scan", grid=grid), scan)], mask)
    project.put_labels([*MARKERS, Label(value=4, name="click", colour="#ffffff")])
    assert len({orientations.aff2axcodes(case.grid.affine) for case in project.cases()}) == 48

    screen = open_viewer(project)
    views = screen.views.planes
    screen.commands.set_brush_mm(0.1)
    screen.labels.select(4)
    keys(screen, "4")
    first_pictures = None
    for case in project.cases():
        qtbot.waitUntil(lambda case=case: bool(screen.editing.session) and screen.worklist.case_id == case.id)
        screen.state.move_cursor((10, 8, 5))
        pictures = [pixels(view) for view in views.values()]
        if first_pictures is None:
            first_pictures = pictures
            assert [side_of(views[AXIAL], 1), side_of(views[AXIAL], 2)] == ["left", "top"]
            assert [side_of(views[CORONAL], 1), side_of(views[CORONAL], 3)] == ["left", "top"]
            assert [side_of(views[SAGITTAL], 2), side_of(views[SAGITTAL], 3)] == ["left", "top"]
        assert all(map(np.array_equal, pictures, first_pictures)), case.id
        for plane, view in views.items():
            assert OrientationLabels.of(screen.state.grid, plane).letters == LETTERS[plane]
            # 3 mm to the screen's right of the origin, and 6 mm below it.
            origin = view.projection.position_of((10, 8, 5))
            drag(view, origin + QPointF(3, 6) * view.projection.pixels_per_mm)
        keys(screen, "N")
    screen.shut_down()

    for case in project.cases():
        painted = np.argwhere(project.load_mask(case).voxels == 4)
        world_mm = sorted((case.grid.affine @ (*voxel, 1))[:3].tolist() for voxel in painted)
        assert world_mm == [[-3, -6, 0], [-3, 0, -6], [0, -3, -6]], case.id


def test_a_sphere_on_thick_slices_looks_round(qtbot):
    x, y, z = np.ogrid[:120, :120, :13]
    sphere = (((x - 60) / 2) ** 2 + ((y - 60) / 2) ** 2 + ((z - 6) * 5) ** 2 <= 22.5**2).astype(np.uint8)
    volume = Volume(sphere, Grid.from_spacing(sphere.shape, (0.5, 0.5, 5)))
    preview = ScanPreview()
    qtbot.addWidget(preview)
    preview.resize(900, 600)
    preview.show()
    preview.show_volumes({"T2": volume}, volume, MARKERS)
    view = preview.views.planes[CORONAL]
    ((rows, columns),) = ndimage.find_objects((pixels(view) == (255, 0, 0)).all(axis=2).astype(int))
    assert rows.stop - rows.start == pytest.approx(45 * view.projection.pixels_per_mm, rel=0.03)
    assert columns.stop - columns.start == pytest.approx(rows.stop - rows.start, rel=0.03)


def test_an_oblique_scan_says_so_with_compound_letters():
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("z", 25, degrees=True).as_matrix()  # turns anterior towards the left
    orientation = OrientationLabels.of(Grid.from_affine(SHAPE, affine), AXIAL)
    assert (orientation.title, orientation.letters) == ("Axial (oblique)", ("RA", "LP", "AL", "PR"))


def test_an_unknown_orientation_shows_no_letters():
    orientation = OrientationLabels.of(Grid.from_affine(SHAPE, np.eye(4), sides_known=False), AXIAL)
    assert (orientation.title, orientation.letters) == ("Orientation unknown", None)


def test_the_scale_bar_has_a_round_length():
    assert [scale_bar_mm(longest) for longest in (0.7, 10, 49, 120)] == [0.5, 10, 20, 100]
