"""Masks out to another editor and back."""

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from engine.imaging.grid import Grid
from engine.project.project import Project
from engine.project.records import Channel, Label
from engine.project.session import EditSession
from tests.cohorts import blob_case, blob_project
from tests.engine.editing.projects import dot, stored

MASK = blob_case(0)[1]


@pytest.fixture
def project(tmp_path):
    project = blob_project(tmp_path / "project", 2)
    project.put_labels(
        Label(value=value, name=name, colour="#ff0000") for value, name in ((1, "Liver"), (5, "Tumour"))
    )
    project.update_info(lambda info: info.model_copy(update={"file_named_values": (1, 5)}))
    return project


@pytest.fixture
def folder(cli, project, tmp_path):
    assert cli("export-masks", project.root, tmp_path / "out").code == 0
    return tmp_path / "out"


def edit_elsewhere(path, changes, target=None):
    """As an editor does that keeps no names and no notes."""
    image = nib.load(path)
    nib.save(nib.Nifti1Image(changed(np.asarray(image.dataobj), changes), image.affine), target or path)


def changed(mask, changes):
    mask = mask.copy()
    for voxel, value in changes.items():
        mask[voxel] = value
    return mask


def draw_here(project, changes):
    """Strokes that are still in the journal."""
    with EditSession(project, "case00") as session:
        for voxel, value in changes.items():
            dot(session, voxel, value)


def update(cli, project, folder):
    return cli("import", project.root, folder, "--update-masks", "--json").json


def codes(result):
    return [problem["code"] for problem in result["problems"] if problem["code"].startswith("mask")]


@pytest.mark.parametrize("format", ["nifti", "seg.nrrd"])
def test_masks_that_come_back_unchanged_stay_as_they_are(cli, project, tmp_path, format):
    cli("mark", project.root, "--all", "--state", "approved")
    assert cli("export-masks", project.root, tmp_path / "out", "--format", format).code == 0
    before = project.cases()
    result = update(cli, project, tmp_path / "out")
    assert (result["unchanged"], codes(result), project.cases()) == (["case00", "case01"], [], before)


def test_a_changed_mask_becomes_a_version_only_when_asked_and_only_once(cli, project, folder):
    cli("mark", project.root, "--all", "--state", "approved")
    edit_elsewhere(folder / "case00.nii.gz", {(15, 15, 11): 5})
    assert "--update-masks" in cli("import", project.root, folder).err
    assert np.array_equal(stored(project, "case00"), MASK)
    project = Project(project.root)
    assert update(cli, project, folder)["labelled"] == ["case00"]
    assert update(cli, project, folder)["labelled"] == []
    assert np.array_equal(stored(project, "case00"), changed(MASK, {(15, 15, 11): 5}))
    assert [(len(case.versions), case.state) for case in project.cases()] == [(2, "edited"), (1, "approved")]
    assert [label.name for label in project.info.labels] == ["Liver", "Tumour"]


@pytest.mark.parametrize("is_moved", [False, True], ids=["in place", "without any record"])
def test_edits_made_meanwhile_are_merged_and_win_a_clash(cli, project, folder, tmp_path, is_moved):
    here, there = {(0, 0, 0): 1, (0, 0, 1): 1, (0, 15, 0): 1}, {(15, 15, 11): 5, (0, 15, 0): 5}
    draw_here(project, here)
    returned = tmp_path / "from a colleague" if is_moved else folder
    returned.mkdir(exist_ok=True)
    edit_elsewhere(folder / "case00.nii.gz", there, returned / "case00.nii.gz")
    result = update(cli, project, returned)
    assert codes(result) == ["masks-merged"]
    assert np.array_equal(stored(project, "case00"), changed(MASK, there | here))
    case = project.case("case00")
    assert np.array_equal(project.load_mask(case, 3).voxels, changed(MASK, there))
    assert "case00" not in project.snapshot().labelled()

    edit_elsewhere(returned / "case00.nii.gz", {(15, 15, 10): 1})
    update(cli, project, returned)
    assert np.array_equal(stored(project, "case00"), changed(MASK, there | here | {(15, 15, 10): 1}))


def test_a_stale_file_does_not_undo_an_edit(cli, project, folder):
    draw_here(project, {(0, 0, 0): 1})
    assert codes(update(cli, project, folder)) == ["mask-behind"]
    assert np.array_equal(stored(project, "case00"), changed(MASK, {(0, 0, 0): 1}))


def test_a_case_that_a_window_is_drawing_on_is_left_alone(cli, project, folder):
    edit_elsewhere(folder / "case00.nii.gz", {(15, 15, 11): 5})
    with EditSession(project, "case00") as session:
        dot(session, (0, 0, 0), 1)
        assert "being edited" in str(update(cli, project, folder)["problems"])
        session.save()
    assert np.array_equal(stored(project, "case00"), changed(MASK, {(0, 0, 0): 1}))


@pytest.mark.parametrize(
    ("change", "heir"), [(("--rename", "5=Lesion"), 5), (("--merge", "5=1"), 1), (("--delete", "5"), 0)]
)
def test_labels_that_changed_meanwhile_do_not_come_back(cli, project, folder, change, heir):
    edit_elsewhere(folder / "case00.nii.gz", {(15, 15, 11): 1})
    cli("labels", project.root, *change)
    labels = project.info.labels
    result = update(cli, project, folder)
    assert (result["labelled"], codes(result), project.info.labels) == (["case00"], [], labels)
    assert np.array_equal(
        stored(project, "case00"), changed(np.where(MASK == 5, heir, MASK), {(15, 15, 11): 1})
    )


def test_a_file_of_one_structure_leaves_the_others(cli, project, tmp_path):
    (tmp_path / "masks").mkdir()
    tumour = changed(MASK == 5, {(15, 15, 11): 1}).astype(np.uint8)
    nib.save(nib.Nifti1Image(tumour, np.eye(4)), tmp_path / "masks/case00_tumour.nii.gz")
    update(cli, project, tmp_path / "masks")
    assert np.array_equal(stored(project, "case00"), changed(MASK, {(15, 15, 11): 5}))


def test_what_was_not_drawn_stays_unknown(cli, project, tmp_path):
    cli("mark", project.root, "case00", "--undrawn-slices", 12)
    cli("export-masks", project.root, tmp_path / "out")
    before = stored(project, "case00")
    edit_elsewhere(tmp_path / "out/case00.nii.gz", {(15, 15, 11): 1})
    update(cli, project, tmp_path / "out")
    assert np.array_equal(stored(project, "case00"), changed(before, {(15, 15, 11): 1}))


def test_a_pictures_mask_comes_back_from_a_picture_editor(cli, tmp_path):
    project, mask = Project.open_or_create(tmp_path / "project"), MASK[:, :, 5:6] % 5
    project.add_case("a", "a", [(Channel(name="image", grid=Grid.of_picture(mask.shape)), mask * 9)], mask)
    cli("export-masks", project.root, tmp_path / "out")
    pixels = np.array(Image.open(tmp_path / "out/a.png")) > 0
    Image.fromarray(changed(pixels, {(0, 15): 1}).astype(np.uint8) * 255).save(tmp_path / "out/a.png")
    update(cli, project, tmp_path / "out")
    assert np.array_equal(stored(project), changed(mask, {(15, 0, 0): 1}))
