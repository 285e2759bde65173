import numpy as np
import pytest

from engine.core.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.volume import Volume
from engine.importing.cohort_checks import check_cohort
from engine.project.project import Project
from engine.project.store import ProjectStore
from tests.altered_copies import ALTERATIONS, add_scan, altered, person, volume
from tests.benchmarks.large_scans import ct_case
from tests.cohorts import blob_case
from tests.engine.importing.cohorts import imported, scan_voxels


@pytest.fixture
def project(tmp_path):
    return Project.open_or_create(tmp_path / "project")


def joined(project):
    return {case: group for case, group in project.saved_snapshot().groups.items() if case != group}


@pytest.mark.parametrize("shape", [(32, 32, 24), (150, 120, 1)], ids=["volumes", "pictures"])
def test_each_altered_copy_joins_its_original_and_no_one_else(project, shape):
    random = np.random.default_rng(0)
    for number, steps in enumerate(ALTERATIONS):
        add_scan(project, f"a{number}", person(number, shape))
        add_scan(project, f"z{number}", altered(person(number, shape), steps, random))
    assert joined(project) == {f"z{number}": f"a{number}" for number in range(len(ALTERATIONS))}


def test_phantoms_that_differ_only_in_noise_or_have_none_stay_apart(project):
    for number in range(12):
        add_scan(project, f"blob{number}", volume(blob_case(number)[0]))
        add_scan(project, f"block{number}", volume(scan_voxels(number)))
        add_scan(project, f"plain{number}", volume(np.pad(np.ones((8 + number,) * 3), 6)))
    add_scan(project, "voxel", volume(np.ones((1, 1, 1))))
    assert joined(project) == {}


def test_ct_phantoms_that_share_only_their_body_stay_apart(project):
    grid = Grid.from_spacing((128, 128, 120), (3.2, 3.2, 3.75))
    for number in range(4):
        add_scan(project, f"ct{number}", ct_case(np.random.default_rng(number), grid=grid)[0][0])
    assert joined(project) == {}


def test_a_later_copy_is_found_and_named_without_reading_the_others_again(project, monkeypatch):
    for number in range(4):
        add_scan(project, f"a{number}", person(number))
    assert joined(project) == {}
    add_scan(project, "z", Volume(person(2).voxels, Grid.from_affine((32, 32, 24), np.diag([-1, 1, -2, 1]))))
    read, load = [], ProjectStore.load_channel
    monkeypatch.setattr(
        ProjectStore,
        "load_channel",
        lambda store, case, index: read.append(case.id) or load(store, case, index),
    )
    assert (joined(project), read) == ({"z": "a2"}, ["z"])
    (notice,) = check_cohort(project)
    assert (notice.case, notice.code, "of a2" in notice.text) == ("z", "near-copy", True)


def test_damaged_caches_are_made_again_and_a_damaged_scan_stops_nothing(project):
    for name, scan in {"a": person(0), "b": person(1), "z": volume(person(0).voxels[3:])}.items():
        add_scan(project, name, scan)
    assert joined(project) == {"z": "a"}
    for path in (project.root / "cache/near-copies.json", *project.root.glob("cases/*/fingerprint.npz")):
        path.write_bytes(path.read_bytes()[:100])
    project.scan_path("b", 0).unlink()
    assert joined(project) == {"z": "a"}


def test_a_read_only_project_is_searched_once(project, monkeypatch):
    add_scan(project, "a", person(0))
    add_scan(project, "z", volume(person(0).voxels[3:]))

    def refuse(*arguments, **options):
        raise UserError("could not be written")

    monkeypatch.setattr("engine.storage.atomic.temporary_prefix", refuse)
    assert joined(project) == {"z": "a"}
    assert not (project.root / "cache").exists()
    monkeypatch.setattr(ProjectStore, "load_channel", None)
    assert joined(project) == {"z": "a"}


def test_the_one_heart_that_emidec_holds_twice_is_found(tmp_path, real_data):
    """P059 and P072 show the same slices of one heart, as anyone can see."""
    assert joined(imported(tmp_path, real_data / "infarct")[0]) == {"P072": "P059"}
