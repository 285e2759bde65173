import json

import numpy as np
import pytest

from engine.imaging.drawn_slices import on_drawn_slices
from engine.imaging.grid import Grid
from engine.importing.discovery import propose
from engine.importing.importer import import_cohort
from engine.importing.provenance import Provenance
from engine.project.project import Project
from engine.project.review_state import set_state
from engine.project.snapshot import why_unusable
from tests.engine.importing.cohorts import imported, mask_voxels, save, scan_voxels
from tests.engine.importing.test_importer import label_names, voxels_by_name

INDICES = np.indices((30, 30, 30))
BALL = ((INDICES - 15) ** 2).sum(axis=0) <= 11**2


def write_cases(root, **masks):
    """A case for each mask: an array, or arrays by file name."""
    for case, mask in masks.items():
        save(root / case / "ct.nii.gz", scan_voxels(case))
        for name, voxels in mask.items() if isinstance(mask, dict) else [("seg", mask)]:
            save(root / case / (f"masks/{name}.nii.gz" if isinstance(mask, dict) else "seg.nii.gz"), voxels)
    return root


def unknown_of(project, case_id):
    return project.load_mask(project.case(case_id)).voxels == project.info.ignore_value


def half_ignored(value=2):
    voxels = mask_voxels()
    voxels[:, :, 4:] = value
    return voxels


@pytest.mark.parametrize(
    "looked_at",
    [
        *(INDICES[axis] % 4 == 3 for axis in range(3)),
        INDICES[1] == 15,
        INDICES[0] % 7 < 3,
        (INDICES[0] == 15) | (INDICES[2] == 12),
        INDICES[2] < 15,
    ],
    ids=["sagittal", "coronal", "axial", "one slice", "slabs", "two planes", "lower half"],
)
def test_drawn_slices_are_found_in_any_plane(looked_at):
    known = on_drawn_slices(BALL & looked_at, Grid.from_spacing(BALL.shape, (1, 1, 1)))
    assert not (known & ~looked_at).any()
    within_the_ball = np.s_[5:26, 5:26, 5:26]
    assert np.array_equal(known[within_the_ball], looked_at[within_the_ball])


def test_two_organs_side_by_side_were_drawn_on_the_scans_own_slices():
    pair = np.concatenate([BALL, BALL])
    known = on_drawn_slices(pair, Grid.from_spacing(pair.shape, (1, 3, 1)))
    assert np.flatnonzero(known.all(axis=(0, 2))).tolist() == list(range(4, 27))


@pytest.mark.parametrize("options", [(), ("--ignore-value", 2), ("--labels", "2=Ignore")])
def test_the_ignore_label_is_no_structure(tmp_path, cli, options):
    source = write_cases(tmp_path / "in", a=half_ignored())
    if not options:
        (source / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "ignore": 2}}))
    assert cli("import", tmp_path / "project", source, *options).code == 0
    project = Project.open(tmp_path / "project")
    assert voxels_by_name(project, "a") == {"Label 1": 32}
    assert list(label_names(project)) == [1]
    assert np.array_equal(unknown_of(project, "a"), half_ignored() == 2)


def test_a_label_never_takes_the_ignore_value_nor_gives_it(tmp_path, cli):
    root = tmp_path / "project"
    cli("import", root, write_cases(tmp_path / "1", a=half_ignored()), "--ignore-value", 2)
    cli("import", root, write_cases(tmp_path / "2", b=half_ignored()), "--labels", "2=Cyst")
    cli("import", root, write_cases(tmp_path / "3", c=half_ignored(3)), "--ignore-value", 3)
    bare = cli("import", root, write_cases(tmp_path / "4", d=half_ignored()), "--json").json
    project = Project.open(root)
    assert [case.mask.unknown_voxels for case in project.cases()] == [480, 0, 480, 0]
    assert voxels_by_name(project, "b") == {"Label 1": 32, "Cyst": 480}
    assert voxels_by_name(project, "d") == {"Label 1": 32, "Label 2": 480}
    assert "unnamed-value" in [problem["code"] for problem in bare["problems"]]
    assert cli("import", root, tmp_path / "1", "--ignore-value", 0).code == 2


def test_an_ignore_value_in_a_file_for_each_structure(tmp_path, cli):
    spleen = mask_voxels(block=np.s_[8:10, :2, 3:5])
    source = write_cases(tmp_path / "in", a={"liver": half_ignored(9), "spleen": spleen})
    cli("import", tmp_path / "project", source, "--ignore-value", 9)
    project = Project.open(tmp_path / "project")
    assert voxels_by_name(project, "a") == {"liver": 32, "spleen": 8}
    assert project.case("a").mask.unknown_voxels == 476


def test_empty_slices_are_unknown_and_an_empty_mask_is_listed(tmp_path, cli):
    sparse = mask_voxels(block=np.s_[2:6, 3:7, 1:6:4])
    source = write_cases(tmp_path / "in", a=sparse, b=0 * sparse)
    result = cli("import", tmp_path / "project", source, "--empty-slices", "unknown", "--json").json
    project = Project.open(tmp_path / "project")
    assert np.flatnonzero(unknown_of(project, "a").all(axis=(0, 1))).tolist() == [0, 2, 3, 4, 6, 7]
    assert project.case("a").mask.unknown_voxels == 6 * 120
    assert project.case("b").mask is None
    assert ("b", "nothing-drawn") in [(each["case_id"], each["code"]) for each in result["problems"]]


def test_missing_structures_are_unknown_unless_their_file_is_empty(tmp_path, cli):
    liver, cyst = mask_voxels(), mask_voxels(block=np.s_[8:10, :2, :2])
    masks = {"liver": liver, "cyst": cyst, "node": mask_voxels(block=11)}
    source = write_cases(tmp_path / "in", a=masks, b={"liver": liver, "cyst": 0 * cyst})
    project, _ = imported(tmp_path / "project", source)
    assert project.case("b").drawn_labels is None
    cli("import", project.root, source, "--missing-labels", "unknown")
    unknown = [case.unknown_labels(project.info.labels) for case in project.cases()]
    assert [[label_names(project)[value] for value in each] for each in unknown] == [[], ["node"]]


def test_importing_again_declares_without_undoing_an_edit(tmp_path, cli):
    sparse = mask_voxels(block=np.s_[2:6, 3:7, 1:6:4])
    source = write_cases(tmp_path / "in", a=sparse, b=sparse)
    project, _ = imported(tmp_path / "project", source)
    set_state(project, "a", "approved")
    project.save_mask("b", sparse + mask_voxels(block=np.s_[2:4, 3:5, 3]), "edited", parent=1)
    for _ in range(2):
        cli("import", project.root, source, "--empty-slices", "unknown")
    a, b = project.cases()
    assert (a.state, len(a.versions), a.mask.unknown_voxels) == ("approved", 2, 6 * 120)
    assert (b.mask.voxels_by_label, len(b.versions), b.mask.unknown_voxels) == ({1: 36}, 3, 5 * 120)

    project.save_mask("a", sparse + mask_voxels(block=np.s_[0, 0, 1]), "edited", parent=2)
    cli("import", project.root, source, "--empty-slices", "unknown")
    assert project.case("a").mask.unknown_voxels == 0


def test_a_value_that_is_declared_later_stops_being_a_label(tmp_path, cli):
    project, _ = imported(tmp_path / "project", write_cases(tmp_path / "in", a=half_ignored()))
    cli("import", project.root, tmp_path / "in", "--ignore-value", 2)
    assert label_names(project) == {1: "Label 1"}
    assert np.array_equal(unknown_of(project, "a"), half_ignored() == 2)
    assert np.array_equal(project.load_mask(project.case("a"), 1).voxels, half_ignored())


@pytest.mark.parametrize("earlier", ["nothing", "scans", "masks"])
def test_provenance_and_site_reach_new_and_existing_cases(tmp_path, earlier):
    provenances = {
        "a": Provenance(by_model=True),
        "b": Provenance(needs_approval=True),
        "c": Provenance(flagged=True),
        "d": Provenance(drawn_structures=("Liver", "Cyst")),
    }
    source = write_cases(tmp_path / "in", **dict.fromkeys(provenances, mask_voxels()))
    if earlier != "nothing":
        imported(tmp_path / "project", *source.glob("*/ct*" if earlier == "scans" else "*"))
    project = Project.open_or_create(tmp_path / "project")
    proposal = propose([source], project)
    proposal.label_names = {1: "Liver"}
    for entry in proposal.entries:
        entry.provenance, entry.site = provenances[entry.case_id], "North"
    result = import_cohort(project, proposal)
    assert [bool(why_unusable(case)) for case in project.cases()] == [True, True, True, False]
    assert result.to_approve == ["a", "b"]
    assert [label_names(project)[value] for value in project.case("d").drawn_labels] == ["Liver", "Cyst"]
    assert {case.site for case in project.cases()} == {"North"}
