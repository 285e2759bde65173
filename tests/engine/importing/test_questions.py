"""Layouts that can be read in two ways, and the manifest that settles them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from engine.importing.discovery import propose
from engine.importing.layouts.manifest_writing import write_manifest
from engine.project.project import Project
from tests.engine.importing.cohorts import (
    AFFINE,
    imported,
    mask_voxels,
    save,
    scan_voxels,
    write_cohort,
    write_dicom,
)
from tests.engine.importing.test_dicom import draw_on
from tests.engine.importing.test_layouts import pairing, touch

CORNER = np.s_[8:10, :2, :2]


def write(root, files):
    for number in range(3):
        for name, voxels in files.items():
            save(
                root / f"{name.format(number)}.nii.gz",
                scan_voxels(f"{name}{number}") if voxels is None else voxels,
            )
    return root


def codes(proposal):
    return [question.code for question in proposal.questions]


@pytest.mark.parametrize(
    "files",
    [
        {"c{}_ct": None, "c{}_seg": mask_voxels(), "c{}_pred": mask_voxels()},
        {"c{}/t2": None, "c{}/mask": mask_voxels(), "c{}/body": mask_voxels(255)},
        {"images/c{}": None, "labels/c{}": mask_voxels(), "unet/c{}": mask_voxels(2)},
        {"images/c{}": None, "labels/c{}": mask_voxels(), "labels/c{}_pred": mask_voxels()},
        {
            "sub-{0}/sub-{0}_T1w": None,
            "sub-{0}/sub-{0}_dseg": mask_voxels(),
            "sub-{0}/sub-{0}_pred": mask_voxels(),
        },
        {"c{}": None, "c{}_prob": np.float32(mask_voxels() * 0.97 + 0.01)},
        {"imagesTr/c{}_0000": None, "imagesTr/c{}_0001": mask_voxels(), "labelsTr/c{}": mask_voxels()},
    ],
)
def test_a_file_like_a_mask_is_asked_about_and_is_no_channel_meanwhile(tmp_path, files):
    proposal = propose([write(tmp_path / "in", files)])
    assert codes(proposal) == ["unmarked-mask"]
    assert [len(case.scans) for case in proposal.cases()[0]] == [1] * 3
    assert [entry.role for entry in proposal.entries].count("ignore") == 3


@pytest.mark.parametrize(
    ("files", "first"),
    [
        ({"c{}_ct": None, "c{}_liver": mask_voxels()}, "c0: CT + liver"),
        (
            {"c{}/ct": None, "c{}/liver": mask_voxels(), "c{}/spleen": mask_voxels(0)},
            "c0: CT + liver + spleen",
        ),
        (
            {"scans/c{}": None, "rater1/c{}": mask_voxels(), "rater2/c{}": mask_voxels()},
            "c0: image + c0 + c0",
        ),
        (
            {
                "a/case{}": mask_voxels(),
                "b/case{}": mask_voxels(),
                "native/case{}": None,
                "z/case{}": mask_voxels(),
            },
            "case0: image + a + b + z",
        ),
        ({"c{}/body": mask_voxels(), "c{}/late": None, "c{}/t2": None}, "c0: T2 late + body"),
        ({"c{}_early": None, "c{}_late": None, "c{}_seg": mask_voxels()}, "c0: early late + c0_seg"),
    ],
)
def test_what_has_one_reading_is_not_asked_about(tmp_path, files, first):
    proposal = propose([write(tmp_path / "in", files)])
    assert (pairing(proposal)[0], codes(proposal)) == (first, [])


def test_a_model_passes_over_what_an_import_asks_about(tmp_path):
    source = write(tmp_path / "in", {"c{}": None, "c{}_seg": mask_voxels(), "c{}_pred": mask_voxels()})
    proposal = propose([source], channels=["image"])
    assert ([len(case.scans) for case in proposal.cases()[0]], codes(proposal)) == ([1] * 3, [])


@pytest.mark.parametrize(
    ("names", "code", "readings"),
    [
        ("ct_1 mr_1", "ct-beside-mr", [["CT_1: CT", "MR_1: MR"], ["1: CT MR"]]),
        (
            "a a_mask_1 a_mask_2 b b_mask_1",
            "numbered-masks",
            [["a: image + a_mask_1 + a_mask_2", "b: image + b_mask_1"], ["a: image + 1 + 2", "b: image + 1"]],
        ),
    ],
)
def test_each_answer_gives_its_own_pairing(tmp_path, names, code, readings):
    proposal = propose([touch(tmp_path / "in", names)])
    assert (codes(proposal), pairing(proposal)) == ([code], readings[0])
    proposal.questions[0].answers[1].apply()
    assert pairing(proposal) == readings[1]


def test_the_command_imports_nothing_and_writes_a_manifest_that_it_never_takes_from_a_person(tmp_path, cli):
    files = {"c{}_ct": None, "c{}_seg": mask_voxels(), "c{}_cyst": mask_voxels(block=CORNER)}
    project, source = tmp_path / "project", write(tmp_path / "in", files)
    manifest = tmp_path / "project-manifest.csv"
    for _ in range(2):
        asked = cli("import", project, source, "--json")
        assert (asked.code, Path(json.loads(asked.out)["manifest"]), project.exists()) == (2, manifest, False)
    assert "structure 'cyst'" in asked.err

    edited = manifest.read_text().replace("skip", "mask")
    manifest.write_text(edited)
    assert "project-manifest-2.csv" in cli("import", project, source).err
    assert manifest.read_text() == edited
    assert cli("import", project, manifest, "--labels", "1=Liver").code == 0
    opened = Project.open(project)
    names = {label.value: label.name for label in opened.info.labels}
    assert {names[value]: n for value, n in opened.case("c2").mask.voxels_by_label.items()} == {
        "Liver": 48,
        "cyst": 8,
    }


def test_a_manifest_holds_the_whole_proposal_and_no_patient_of_a_header(tmp_path):
    source = write(
        tmp_path / "in", {"imagesTr/k{}_0000": None, "imagesTr/k{}_0001": None, "labelsTr/k{}": mask_voxels()}
    )
    (source / "dataset.json").write_text('{"channel_names": {"0": "ADC", "1": "T2"}, "labels": {"gland": 1}}')
    for number, description in enumerate(("t2_tse_tra", "ep2d_ADC"), 1):
        folder = write_dicom(
            tmp_path / f"series{number}", number, Modality="MR", SeriesDescription=description
        )
        (source / "d1").mkdir(exist_ok=True)
        for file in folder.iterdir():
            file.rename(source / f"d1/{number}-{file.name}")
    draw_on(next((source / "d1").glob("1-*")), source / "d1/seg.dcm")
    proposal = propose([source])
    by_name = {entry.source.name: entry for entry in proposal.entries}
    by_name["k0"].name, by_name["k0"].reader, by_name["k2"].role = "=PSMA-", "Dr Ä, the second", "ignore"
    for entry in (entry for entry in proposal.entries if entry.case_id == "k1"):
        entry.case_id, entry.patient, entry.site = "-k 1", "007", "North"

    def summary(each):
        entries = {(e.source, e.role, e.case_id, e.name, e.reader) for e in each.entries}
        return entries, [(c.patient, c.site) for c in each.cases()[0]], each.channels, each.label_names

    manifest = write_manifest(proposal, tmp_path / "manifest.csv")
    assert summary(propose([manifest])) == summary(proposal)
    with manifest.open(encoding="utf-8-sig") as stream:
        assert {row["patient"] for row in csv.DictReader(stream)} == {"", "007"}


@pytest.mark.parametrize(("order", "asked"), [((0, 1), []), ((1, 0), ["channel-order"])])
def test_numbered_files_take_a_projects_channels_by_their_intensities(tmp_path, order, asked):
    contrasts = [scan_voxels(1), 20_000 - 9 * scan_voxels(2)]
    project, _ = imported(
        tmp_path / "project", write(tmp_path / "in", dict(zip(("c{}_T2", "c{}_ADC"), contrasts, strict=True)))
    )
    later = write(
        tmp_path / "later", {f"n{{}}_000{place}": contrasts[own] for place, own in enumerate(order)}
    )
    proposal = propose([later], project)
    assert codes(proposal) == asked
    assert [scan.source.name for scan in proposal.cases()[0][0].scans] == [f"n0_000{n}" for n in order]
    assert asked or "_0000 is T2 and _0001 is ADC" in proposal.cautions[0].text


def test_a_channel_far_from_the_others_keeps_only_its_case_out_of_studies(tmp_path):
    source = write(tmp_path / "in", {"c{}_T2": None, "c{}_ADC": None, "c{}_seg": mask_voxels()})
    far = AFFINE.copy()
    far[:3, 3] = (0, 30, 40)
    save(source / "c1_ADC.nii.gz", scan_voxels(5), far)
    project, _ = imported(tmp_path / "project", source)
    assert [case.state == "flagged" for case in project.cases()] == [False, True, False]
    assert "50 mm apart" in project.case("c1").warnings[0].text


@pytest.mark.parametrize(
    ("files", "first"),
    [
        ({"c{}_T1": None, "c{}_seg_MNI": np.pad(mask_voxels(), 1)}, "c0: T1"),
        ({"c{}_T1": None, "c{}_seg_MNI": mask_voxels()}, "c0: T1 + c0_seg_MNI"),
        ({"c{}_T1": None, "c{}_seg_MNI": mask_voxels(), "c{}_seg": mask_voxels()}, "c0: T1 + c0_seg"),
        (
            {
                "sub-{0}/anat/sub-{0}_FLAIR": None,
                "derivatives/sub-{0}/sub-{0}_space-MNI152_T1w": None,
                "derivatives/sub-{0}/sub-{0}_space-MNI152_label-L_mask": mask_voxels(),
            },
            "sub-0: T1 + L",
        ),
    ],
)
def test_a_mask_in_template_space_goes_only_with_a_scan_that_is_too(tmp_path, files, first):
    assert pairing(propose([write(tmp_path / "in", files)]))[0] == first


def test_an_id_in_another_letter_case_is_the_projects_case(tmp_path):
    save(tmp_path / "first/P01.nii.gz", scan_voxels(0))
    save(tmp_path / "later/p01.nii.gz", scan_voxels(0))
    save(tmp_path / "later/p01_seg.nii.gz", mask_voxels())
    imported(tmp_path / "project", tmp_path / "first")
    project, result = imported(tmp_path / "project", tmp_path / "later")
    assert ([case.id for case in project.cases()], result.labelled) == (["P01"], ["P01"])


def test_files_that_nothing_reads_are_named_and_documents_are_not(tmp_path):
    source = write_cohort(tmp_path / "in", 2)
    for name in ("labels/a.h5", "labels/b.h5", "README.md", "notes.txt", "LICENSE", "images/case0.json"):
        (source / name).write_text("x")
    problems = propose([source]).cases()[1]
    assert {Path(problem.path).suffix for problem in problems} == {".h5"}


def test_cases_named_for_different_organs_do_not_silently_share_a_label(cli, tmp_path):
    for name in ("s1_liver", "s2_liver", "s3_spleen"):
        save(tmp_path / f"cohort/{name}.nii.gz", scan_voxels(name))
        save(tmp_path / f"cohort/{name}_seg.nii.gz", mask_voxels())
    asked = cli("import", tmp_path / "project", tmp_path / "cohort")
    assert (asked.code, "named for the liver and spleen" in asked.err) == (2, True)
    assert cli("import", tmp_path / "project", tmp_path / "project-manifest.csv").code == 0
    labels = cli("labels", tmp_path / "project", "--json").json["labels"]
    assert [(label["name"], label["cases"]) for label in labels] == [("liver", 2), ("spleen", 1)]
