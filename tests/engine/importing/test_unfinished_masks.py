import numpy as np
import pytest
from scipy import ndimage

from engine.imaging.grid import Grid
from engine.importing.cohort_checks import check_cohort
from engine.importing.unfinished.finding import find_unfinished_masks
from engine.project.project import Project
from engine.project.records import Channel
from engine.project.review_state import set_state
from engine.project.store import ProjectStore
from tests.engine.importing.cohorts import imported

SHAPE = (30, 28, 22)


def ball(centre, radius):
    return np.linalg.norm(np.moveaxis(np.indices(SHAPE), 0, -1) - centre, axis=-1) <= radius


def anatomy(number, with_lesion=True, roams=1):
    """A bright organ (1) and a dark lesion (2)."""
    random = np.random.default_rng(number)
    organ = ball(random.uniform(-1, 1, 3) + np.array([9, 9, 11]), random.uniform(5, 7))
    lesion = ball(random.uniform(-roams, roams, 3) + np.array([21, 19, 11]), random.uniform(3, 4.5))
    return np.select([organ, lesion & with_lesion], [1, 2]).astype(np.uint8)


def add(project, number, shown, drawn=None, **details):
    noise = np.random.default_rng(100 + number).normal(0, 1, SHAPE)
    scan = (
        300 + 120 * (shown == 1) - 120 * (shown == 2) + 150 * ndimage.gaussian_filter(noise, 2) + 10 * noise
    )
    channel = Channel(name="image", grid=Grid.from_spacing(SHAPE, (1, 1, 1.5)))
    name = f"c{number}"
    project.add_case(name, name, [(channel, scan)], shown if drawn is None else drawn, **details)


def found(project):
    return [(notice.case, notice.code) for notice in find_unfinished_masks(project.snapshot())]


@pytest.fixture
def project(tmp_path):
    return Project.open_or_create(tmp_path / "project")


@pytest.mark.parametrize(("axis", "plane"), list(enumerate(["sagittal", "coronal", "axial"])))
def test_skipped_slices_are_counted_unless_declared_or_approved(project, axis, plane):
    whole = ball((12, 12, 12), 6.5).astype(np.uint8)
    for number, filling in enumerate((0, project.reserve_ignore_value(), 0)):
        drawn = whole.copy()
        np.moveaxis(drawn, axis, 0)[[10, 11, 13]] = filling
        add(project, number, whole, drawn)
    set_state(project, "c2", "approved")
    (notice,) = find_unfinished_masks(project.snapshot())
    assert notice.case == "c0"
    assert f"skips 3 {plane} slices" in notice.text


def test_one_outline_of_a_whole_organ_is_unfinished(project):
    whole = anatomy(0, with_lesion=False)
    add(project, 0, whole, whole * (np.arange(SHAPE[2]) == 11))
    assert found(project) == [("c0", "skipped-slices")]


def test_gaps_that_the_scan_shows_too_are_anatomy(project):
    discs = np.zeros(SHAPE, np.uint8)
    discs[8:20, 8:20, 2::4] = 1
    add(project, 0, discs)
    assert found(project) == []


@pytest.mark.parametrize("roams", [1, 4])
def test_a_structure_is_missed_only_where_the_scan_shows_it(project, roams):
    for number in range(14):
        shown = anatomy(number, with_lesion=number < 10, roams=roams)
        drawn = shown if number < 6 else shown * (shown == 1)
        add(project, number, shown, drawn, drawn_labels=(1,) if number == 8 else None)
    set_state(project, "c9", "approved")
    assert found(project) == [("c6", "undrawn-structure"), ("c7", "undrawn-structure")]
    assert [notice.case for notice in check_cohort(project)] == ["c6", "c7"]


def test_only_changed_masks_are_read_again(project, monkeypatch):
    for number in range(5):
        shown = anatomy(number)
        add(project, number, shown, shown * (shown == 1) if number == 4 else shown)
    assert found(project) == [("c4", "undrawn-structure")]
    read, load_mask = [], ProjectStore.load_mask
    monkeypatch.setattr(
        ProjectStore, "load_mask", lambda store, case: read.append(case.id) or load_mask(store, case)
    )
    assert (found(project), read) == ([("c4", "undrawn-structure")], [])
    project.save_mask("c4", anatomy(4), "edited", 1)
    assert (found(project), read) == ([], ["c4"])
    (project.root / "cache/unfinished-masks.json").write_text("{")
    assert found(project) == []


@pytest.mark.parametrize("cohort", ["infarct", "ms-lesions"])
def test_real_masks_look_finished(tmp_path, real_data, cohort):
    assert found(imported(tmp_path, real_data / cohort)[0]) == []
