import json

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from engine.exporting.nnunet import export_nnunet
from engine.studies.design import design_study
from engine.studies.request import StudyRequest
from tests.engine.importing.cohorts import AFFINE, imported, mask_voxels, save, scan_voxels, write_cohort


@pytest.fixture
def project(tmp_path):
    source = write_cohort(tmp_path / "cohort", 8)
    for number in range(8):
        save(source / f"labels/case{number}.nii.gz", mask_voxels(5))
    save(source / "images/case7.nii.gz", scan_voxels(1))
    (tmp_path / "patients.csv").write_text("case,patient\ncase0,a\ncase1,a\ncase2,b\ncase3,b\n")
    return imported(
        tmp_path / "project", source, labels={5: "Block"}, patient_table=tmp_path / "patients.csv"
    )[0]


def test_the_latest_masks_go_out_and_overwrite_nothing(tmp_path, cli, project):
    project.save_mask("case0", mask_voxels(5, np.s_[:3]), "edited", parent=1)
    project.update_case("case1", lambda case: case.model_copy(update={"state": "excluded"}))
    assert len(cli("export-masks", project.root, tmp_path / "out", "--json").json["cases"]) == 7
    written = nib.load(tmp_path / "out/case0.nii.gz")
    assert np.array_equal(written.dataobj, mask_voxels(5, np.s_[:3]))
    assert np.allclose(written.affine, AFFINE)
    assert cli("export-masks", project.root, tmp_path / "cohort/labels").code == 2
    assert np.array_equal(nib.load(tmp_path / "cohort/labels/case0.nii.gz").dataobj, mask_voxels(5))


def test_slicer_gets_the_names(tmp_path, cli, project):
    cli("export-masks", project.root, tmp_path / "out", "--format", "seg.nrrd", "--case", "case2")
    (path,) = (tmp_path / "out").glob("[!.]*")
    assert sitk.ReadImage(path).GetMetaData("Segment0_Name") == "Block"


def test_dicom_formats_need_dicom_sources(tmp_path, cli, project):
    outcome = cli("export-masks", project.root, tmp_path / "out", "--format", "rtstruct")
    assert outcome.code == 2
    assert "came from DICOM" in outcome.err


def test_the_command_takes_the_split_from_the_study(tmp_path, cli, project):
    design_study(project, StudyRequest(name="first", sizes=(2,), test_cases=("case4",))).store()
    assert len(cli("export-nnunet", project.root, tmp_path / "out", "--json").json["cases"]) == 8
    assert [path.name for path in (tmp_path / "out/labelsTs").iterdir()] == ["case4.nii.gz"]
    assert cli("export-nnunet", project.root, tmp_path / "other", "--name", "second").code == 2


def test_an_nnunet_dataset_keeps_patients_and_duplicates_on_one_side(tmp_path, project):
    out = tmp_path / "Dataset501"
    result = export_nnunet(project, out, test_ids={"case0"})
    assert [path.name for path in (out / "imagesTs").iterdir()] == ["case0_0000.nii.gz"]
    # case1 is the test patient's, and case7 is a copy of case1.
    assert [problem.case for problem in result.problems] == ["case1", "case7"]
    assert json.loads((out / "dataset.json").read_text()) == {
        "channel_names": {"0": "image"},
        "labels": {"background": 0, "Block": 1},
        "numTraining": 5,
        "file_ending": ".nii.gz",
    }
    assert np.array_equal(nib.load(out / "labelsTr/case2.nii.gz").dataobj, mask_voxels(1))
    assert np.array_equal(nib.load(out / "imagesTr/case2_0000.nii.gz").dataobj, scan_voxels(2))
    folds = json.loads((out / "splits_final.json").read_text())
    assert sorted(fold["val"] for fold in folds) == [["case2", "case3"], ["case4"], ["case5"], ["case6"]]
    assert all(len({*fold["train"], *fold["val"]}) == len(fold["train"] + fold["val"]) == 5 for fold in folds)

    again, result = imported(tmp_path / "again", out, patient_table=out / "patients.csv")
    assert (len(result.labelled), result.problems) == (6, [])
    assert again.case("case2").patient == again.case("case3").patient
