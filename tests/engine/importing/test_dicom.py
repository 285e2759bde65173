import shutil

import numpy as np
import pydicom
import pytest

from engine.imaging.io.reading import one_source, read_mask, read_scan
from engine.imaging.io.writing import write_mask
from engine.imaging.volume import Mask, Volume
from engine.importing.discovery import propose
from tests.engine.imaging.made_files import SERIES_AFFINE
from tests.engine.importing.cohorts import imported, mask_voxels, save, write_dicom


def draw_on(series_folder, path, format="dicom-seg", name="Liver"):
    series = one_source(series_folder)
    write_mask(
        Mask(Volume(mask_voxels(), read_scan(series).volumes[0].grid), {1: name}), path, format, series
    )


@pytest.fixture
def tree(tmp_path):
    """Two studies of one patient and one of another, in folders named after them."""
    root = tmp_path / "pacs"
    draw_on(write_dicom(root / "Mueller_Erika/first", 1, "1.1"), root / "seg.dcm")
    draw_on(write_dicom(root / "Mueller_Erika/4711", 2, "1.2"), root / "rs.dcm", "rtstruct", "LIVER")
    write_dicom(root / "jsmith/DICOM", 3, "1.3", PatientName="Smith^John", PatientID="900123")
    return root


def test_a_tree_comes_in_by_study_and_nothing_in_the_project_identifies_anyone(tmp_path, tree):
    project, result = imported(tmp_path / "project", tree)
    cases = project.cases()
    assert result.problems == []
    assert len(cases) == 3
    assert len({case.patient for case in cases if case.mask}) == 1
    assert len({case.patient for case in cases}) == 2
    assert [case.mask.voxels_by_label for case in cases if case.mask] == [{1: 48}] * 2
    assert {(channel.name, channel.modality) for case in cases for channel in case.channels} == {("CT", "CT")}
    stored = " ".join(
        f"{path.relative_to(project.root)} {path.read_text()}" for path in project.root.rglob("*.json")
    )
    for secret in ("mueller", "müller", "erika", "smith", "p-4711", '"4711', "900123", "19640812", "1.2.3.1"):
        assert secret not in stored.casefold()


def test_codes_hold_within_a_project_and_differ_between_projects(tmp_path, tree):
    first, _ = imported(tmp_path / "first", tree / "Mueller_Erika/first")
    _, again = imported(first.root, tree)
    assert (len(again.added), len(again.labelled)) == (2, 2)
    assert len({case.patient for case in first.cases()}) == 2
    second, _ = imported(tmp_path / "second", tree)
    assert {case.patient for case in first.cases()}.isdisjoint(case.patient for case in second.cases())


def test_two_series_of_an_anonymised_study_are_one_patients(tmp_path):
    for number, study in ((1, "1.1"), (2, "1.1"), (3, "1.2")):
        write_dicom(tmp_path / f"in/x{number}", number, study, PatientID="", PatientName="Anonymous")
    first, second, third = (
        case.patient for case in imported(tmp_path / "project", tmp_path / "in")[0].cases()
    )
    assert first == second != third


@pytest.mark.parametrize(
    ("folders", "kept"),
    [
        (["Doe_Jane", "Doe_John", "roe2"], []),
        (["LIDC-IDRI-0001", "LIDC-IDRI-0002", "Smith_03"], ["LIDC-IDRI-0001", "LIDC-IDRI-0002"]),
        (["Patient_12"], ["Patient_12"]),
    ],
)
def test_only_folder_names_that_are_codes_become_ids(tmp_path, folders, kept):
    for number, name in enumerate(folders):
        write_dicom(tmp_path / name, number + 1, f"1.{number}", PatientName="ANON", PatientID=f"Z90{number}")
    ids = [case.id for case in propose([tmp_path]).cases()[0]]
    assert (len(ids), [each for each in ids if not each.startswith("case-")]) == (len(folders), kept)


def test_channels_in_two_frames_of_reference_are_pointed_out(tmp_path):
    for number, description in enumerate(["t2_tse_tra", "ep2d_diff_ADC"], 1):
        tags = {"Modality": "MR", "SeriesDescription": description, "FrameOfReferenceUID": f"1.9.{number}"}
        write_dicom(tmp_path / f"in/c1/SE{number}", number, **tags)
    (case,) = imported(tmp_path / "project", tmp_path / "in")[0].cases()
    assert [warning.code for warning in case.warnings] == ["frames-of-reference-differ"]


def test_visits_in_one_folder_are_one_patients_though_their_headers_differ(tmp_path):
    for number, folder in enumerate(("a/baseline", "a/followup", "b/baseline", "b/followup"), 1):
        write_dicom(tmp_path / "in" / folder, number, f"1.{number}", PatientID=f"ANON{number}")
    by_folder = {(case.path.parent.name, case.patient) for case in propose([tmp_path / "in"]).cases()[0]}
    assert len(by_folder) == len({patient for _, patient in by_folder}) == 2


def test_series_become_channels_and_the_rest_are_named(tmp_path):
    descriptions = ["localizer", "t2_tse_sag", "t2_tse_tra", "ep2d_diff_ADC", "something else"]
    for number, description in enumerate(descriptions, 1):
        write_dicom(tmp_path / f"case7/SE{number}", number, Modality="MR", SeriesDescription=description)
    (case,), problems = propose([tmp_path]).cases()
    assert case.id == "case7"
    assert [(e.name, e.source.description) for e in case.scans] == [
        ("T2", "t2_tse_tra"),
        ("ADC", "ep2d_diff_ADC"),
    ]
    assert sorted(problem.path[-3:] for problem in problems) == ["SE1", "SE2", "SE5"]


@pytest.mark.parametrize(
    ("series", "mask"), [("c{}/dicom", "c{}/seg.nii.gz"), ("images/c{}", "labels/c{}.nii.gz")]
)
def test_nifti_masks_find_their_series(tmp_path, series, mask):
    for number in (1, 2):
        write_dicom(tmp_path / "in" / series.format(number), number, f"1.{number}")
        save(tmp_path / "in" / mask.format(number), mask_voxels(number), SERIES_AFFINE)
    project, _ = imported(tmp_path / "project", tmp_path / "in")
    assert {case.id: case.mask.voxels_by_label for case in project.cases()} == {"c1": {1: 48}, "c2": {2: 48}}


@pytest.mark.parametrize("format", ["dicom-seg", "rtstruct"])
def test_export_reads_the_identity_from_the_source_and_asks_when_it_has_moved(tmp_path, cli, tree, format):
    project, _ = imported(tmp_path / "project", tree)
    assert (
        len(cli("export-masks", project.root, tmp_path / "a", "--format", format, "--json").json["cases"])
        == 2
    )
    for path in (tmp_path / "a").glob("*.dcm"):
        assert pydicom.dcmread(path).PatientID == "P-4711"
        assert np.array_equal(
            read_mask(one_source(path), project.cases()[0].grid).volume.voxels, mask_voxels()
        )

    shutil.move(tree, tmp_path / "moved")
    refused = cli("export-masks", project.root, tmp_path / "b", "--format", format)
    assert (refused.code, "--dicom" in refused.err, (tmp_path / "b").exists()) == (2, True, False)
    assert (
        cli(
            "export-masks", project.root, tmp_path / "b", "--format", format, "--dicom", tmp_path / "moved"
        ).code
        == 0
    )
    assert cli("export-masks", project.root, tmp_path / "c", "--format", format).code == 0
    assert len(list((tmp_path / "c").glob("*.dcm"))) == 2


def test_a_series_in_a_zip_is_found_again(tmp_path, cli, tree):
    archive = shutil.make_archive(tmp_path / "export", "zip", tree)
    assert cli("import", tmp_path / "project", archive, "--json").json["cases"] == 3
    exported = cli("export-masks", tmp_path / "project", tmp_path / "out", "--format", "dicom-seg", "--json")
    assert len(exported.json["cases"]) == 2
