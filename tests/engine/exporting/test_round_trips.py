"""What a project knows about its masks survives an export."""

import json

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from engine.imaging.grid import Grid
from engine.importing.provenance import Provenance, read_provenance
from engine.project.project import Project
from engine.project.records import Channel, Label, ProjectInfo
from engine.project.store import PROJECT_FILE
from tests.cohorts import blob_case, blob_project

IGNORE = 9
WHOLE, CORE = (
    Label(value=1, name="Whole", colour="#ff0000", includes=(5,)),
    Label(value=5, name="Core", colour="#00ff00"),
)


def change(project, case_id, **fields):
    project.update_case(case_id, lambda case: case.model_copy(update=fields))


def set_labels(project, *labels):
    ProjectInfo(labels=labels, ignore_value=IGNORE).write(project.root / PROJECT_FILE)


def provenance(path):
    return (
        read_provenance({path: path.name.removesuffix(".nii.gz")})
        .get(path)
        .model_copy(update={"exported_digest": ""})
    )


@pytest.fixture
def project(tmp_path):
    """case00 is whole, case01 has slices that were not drawn, and in case02 no one looked for the core."""
    project = blob_project(tmp_path / "project", 3)
    set_labels(project, WHOLE, CORE)
    sparse = blob_case(1)[1]
    sparse[:, :, ::2] = IGNORE
    project.save_mask("case01", sparse, "edited", parent=1)
    project.save_mask("case02", np.minimum(blob_case(2)[1], 1), "edited", parent=1)
    change(project, "case02", drawn_labels=(1,))
    return project


def test_masks_say_what_was_not_drawn_and_which_labels_nest(tmp_path, cli, project):
    cli("export-masks", project.root, out := tmp_path / "out")
    assert provenance(out / "case02.nii.gz") == Provenance(
        drawn_structures=("Whole",), regions={"Whole": (1, 5)}
    )
    converted = cli("convert", out / "case01.nii.gz", tmp_path / "copy.nii.gz", "--as", "mask", "--json")
    assert converted.json["labels"] == {"1": "Whole", "5": "Core", "9": "ignore"}


def test_a_draft_stays_one_when_moved_corrected_or_converted(tmp_path, cli):
    project = blob_project(tmp_path / "project", 4)
    for case_id in ("case00", "case01"):
        project.save_mask(
            case_id, np.roll(project.load_mask(project.case(case_id)).voxels, 1), "model", parent=1
        )
    change(project, "case01", state="approved")
    change(project, "case02", state="flagged")
    change(project, "case03", needs_approval=True)
    cli("export-masks", project.root, out := tmp_path / "out")
    draft = Provenance(by_model=True)
    expected = [draft, Provenance(), Provenance(flagged=True), Provenance(needs_approval=True)]
    assert [provenance(out / f"case0{number}.nii.gz") for number in range(4)] == expected

    cli("convert", out / "case00.nii.gz", tmp_path / "for-slicer.seg.nrrd")
    assert provenance(tmp_path / "for-slicer.seg.nrrd") == draft
    assert provenance((out / "case00.nii.gz").rename(tmp_path / "moved.nii.gz")) == draft
    nib.save(nib.Nifti1Image(blob_case(0)[1], np.eye(4)), out / "case00.nii.gz")
    assert provenance(out / "case00.nii.gz") == draft


def test_nnunet_gets_regions_and_its_ignore_label(tmp_path, cli, project):
    outcome = cli("export-nnunet", project.root, out := tmp_path / "out", "--json")
    dataset = json.loads((out / "dataset.json").read_text())
    assert list(dataset["labels"].items()) == [
        ("background", 0),
        ("Whole", [1, 2]),
        ("Core", 2),
        ("ignore", 3),
    ]
    assert dataset["regions_class_order"] == [1, 2]
    whole, sparse = (np.asarray(nib.load(out / f"labelsTr/case0{n}.nii.gz").dataobj) for n in range(2))
    assert np.bincount(whole.ravel()).tolist() == [16 * 16 * 12 - 512, 448, 64]
    assert (sparse[:, :, ::2] == 3).all() and (sparse[:, :, 1::2] < 3).all()
    # Its core may lie anywhere, so nothing of it would be left.
    assert [(each["case_id"], each["code"]) for each in outcome.json["problems"]] == [("case02", "left-out")]


def test_a_structure_beside_an_undrawn_one_is_kept_and_a_union_needs_no_number(tmp_path, cli, project):
    both = Label(value=7, name="Both", colour="#0000ff", includes=(1, 5), is_union=True)
    set_labels(project, WHOLE.model_copy(update={"includes": ()}), CORE, both)
    cli("export-nnunet", project.root, out := tmp_path / "out")
    dataset = json.loads((out / "dataset.json").read_text())
    assert dataset["labels"] == {"background": 0, "Both": [1, 2], "Whole": 1, "Core": 2, "ignore": 3}
    assert dataset["regions_class_order"] == [1, 1, 2]
    assert np.array_equal(nib.load(out / "labelsTr/case02.nii.gz").dataobj, np.where(blob_case(2)[1], 1, 3))


def test_a_second_dataset_drops_what_the_first_left_but_no_one_elses_file(tmp_path, cli, project):
    cli("export-nnunet", project.root, out := tmp_path / "out")
    change(project, "case01", state="excluded")
    assert cli("export-nnunet", project.root, out).code == 0
    assert sorted(path.name for path in out.glob("labelsTr/*")) == ["case00.nii.gz"]
    (out / "labelsTr/theirs.nii.gz").touch()
    assert "theirs.nii.gz" in cli("export-nnunet", project.root, out, "--overwrite").err


def test_another_projects_export_is_not_replaced(tmp_path, cli, project):
    cli("export-masks", project.root, out := tmp_path / "out")
    assert cli("export-masks", project.root, out).code == 0
    assert "another input" in cli("export-masks", blob_project(tmp_path / "second", 1).root, out).err


def test_tilted_slices_reach_nnunet_in_their_true_places(tmp_path, cli):
    project = Project.open_or_create(tmp_path / "project")
    affine = np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 2, 0], [0, 0, 0, 1]])
    scan, mask = blob_case(0)
    project.add_case(
        "a", "a", [(Channel(name="image", grid=Grid.from_affine(scan.shape, affine)), scan)], mask
    )
    cli("export-nnunet", project.root, tmp_path / "out")
    image = sitk.ReadImage(tmp_path / "out/labelsTr/a.nii.gz")
    core_ijk = np.argwhere(sitk.GetArrayFromImage(image).T == 2)
    assert len(core_ijk) == 64
    centre_lps = image.TransformContinuousIndexToPhysicalPoint(core_ijk.mean(axis=0).tolist())
    assert np.multiply(centre_lps, (-1, -1, 1)) == pytest.approx(
        affine[:3, :3] @ np.argwhere(mask == 5).mean(axis=0)
    )


def test_evaluate_scores_regions_whole_and_only_what_was_drawn(tmp_path, cli, project):
    cli("export-masks", project.root, tmp_path / "true")
    (tmp_path / "said").mkdir()
    for number in range(3):
        nib.save(
            nib.Nifti1Image(5 * np.minimum(blob_case(number)[1], 1), np.eye(4)),
            tmp_path / f"said/case0{number}.nii",
        )
    result = cli("evaluate", tmp_path / "said", tmp_path / "true", "--json").json
    scores = [{each["name"]: each["dice"] for each in case["labels"].values()} for case in result["cases"]]
    both = {"Whole": 1, "Core": pytest.approx(2 * 64 / (64 + 512))}
    assert scores == [both, both, {"Whole": 1}]
    assert result["empty_references"] == {}


def test_another_project_learns_the_same_from_the_exported_masks(tmp_path, cli, project):
    cli("export-masks", project.root, tmp_path / "out/labels")
    (tmp_path / "out/images").mkdir()
    for number in range(3):
        nib.save(nib.Nifti1Image(blob_case(number)[0], np.eye(4)), tmp_path / f"out/images/case0{number}.nii")
    assert cli("import", tmp_path / "second", tmp_path / "out").code == 0
    second = Project.open(tmp_path / "second")
    labels = second.info.labels
    assert [(label.name, label.values) for label in labels] == [("Whole", (1, 5)), ("Core", (5,))]
    assert [(case.mask.unknown_voxels, case.unknown_labels(labels)) for case in second.cases()] == [
        (0, ()),
        (16 * 16 * 6, ()),
        (0, (5,)),
    ]
