import json
import shutil

import numpy as np
import pytest

from engine.core.errors import Cancelled
from engine.core.notices import texts
from engine.importing.labels import parse_label_names
from engine.project.project import Project
from tests.cohorts import is_ground_truth
from tests.engine.importing.cohorts import (
    AFFINE,
    BLOCK,
    imported,
    mask_voxels,
    save,
    scan_voxels,
    write_cohort,
)


def label_names(project):
    return {label.value: label.name for label in project.info.labels}


def voxels_by_name(project, case_id):
    return {label_names(project)[value]: n for value, n in project.case(case_id).mask.voxels_by_label.items()}


def test_one_bad_case_stops_no_other(tmp_path, cli):
    source = write_cohort(tmp_path / "cohort", 5)
    cut = source / "images/case0.nii.gz"
    cut.write_bytes(cut.read_bytes()[:500])
    save(source / "labels/case1.nii.gz", scan_voxels(1))
    far = AFFINE.copy()
    far[0, 3] = 300
    save(source / "labels/case2.nii.gz", mask_voxels(), far)
    (source / "images/case3.nii.gz").unlink()

    result = cli("import", tmp_path / "project", source, "--json").json

    assert (result["cases"], result["labelled"]) == (3, ["case4"])
    messages = {problem["path"]: problem["message"] for problem in result["problems"]}
    assert "cut short" in messages[str(cut)]
    assert "looks like a scan" in messages[str(source / "labels/case1.nii.gz")]
    assert "off its scan" in messages[str(source / "labels/case2.nii.gz")]
    assert "No scan" in messages[str(source / "labels/case3.nii.gz")]


def test_nothing_to_import_exits_2_and_makes_no_project(tmp_path, cli):
    (tmp_path / "empty").mkdir()
    for source in ("empty", "absent"):
        outcome = cli("import", tmp_path / "project", tmp_path / source)
        assert outcome.code == 2
        assert source in outcome.err
    assert not (tmp_path / "project").exists()


def test_a_flipped_mask_is_placed_by_world_position(tmp_path):
    save(tmp_path / "in/a.nii.gz", scan_voxels(0))
    flipped = AFFINE @ np.array([[-1, 0, 0, 11], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    save(tmp_path / "in/a_seg.nii.gz", mask_voxels()[::-1], flipped)
    project, _ = imported(tmp_path / "project", tmp_path / "in")
    assert np.array_equal(project.load_mask(project.case("a")).voxels, mask_voxels())


def test_importing_again_adds_only_what_is_new(tmp_path):
    source = write_cohort(tmp_path / "cohort", 3)
    shutil.move(source / "labels/case2.nii.gz", tmp_path / "case2_seg.nii.gz")
    project, _ = imported(tmp_path / "project", source)
    project.save_mask("case0", mask_voxels(2), "edited", parent=1)
    save(source / "labels/case1.nii.gz", mask_voxels(block=np.s_[:2]))
    save(source / "images/case3.nii.gz", scan_voxels(3))
    before = project.cases()

    _, again = imported(project.root, source)
    assert (again.added, again.labelled, again.unchanged) == (["case3"], [], ["case0", "case1", "case2"])
    assert [(problem.case, "was kept" in problem.text) for problem in again.problems] == [("case1", True)]
    assert project.cases()[:3] == before

    _, later = imported(project.root, tmp_path / "case2_seg.nii.gz")
    assert later.labelled == ["case2"]
    assert is_ground_truth(project.case("case2"))


def test_a_namesake_with_another_scan_gives_no_mask_to_the_first(tmp_path):
    project, _ = imported(tmp_path / "project", write_cohort(tmp_path / "north", 1, masks=False))
    south = write_cohort(tmp_path / "south", 1)
    save(south / "images/case0.nii.gz", scan_voxels("another"))
    _, result = imported(project.root, south)
    assert "another scan" in result.problems[0].text
    assert project.case("case0").mask is None


def test_stopping_leaves_whole_cases_and_importing_again_finishes(tmp_path):
    def stop_at_three(done, total, activity):
        if done == 3:
            raise Cancelled

    source = write_cohort(tmp_path / "cohort", 8)
    with pytest.raises(Cancelled):
        imported(tmp_path / "project", source, progress=stop_at_three)
    assert [is_ground_truth(case) for case in Project.open(tmp_path / "project").cases()] == [True] * 3
    assert len(imported(tmp_path / "project", source)[1].added) == 5


def test_labels_match_by_name_across_imports(tmp_path):
    both = mask_voxels(1) + mask_voxels(2, np.s_[8:10, :2, :2])
    for name in ("a", "b"):
        save(tmp_path / name / f"{name}.nii.gz", scan_voxels(name))
        save(tmp_path / name / f"{name}_seg.nii.gz", both)
    imported(tmp_path / "project", tmp_path / "a", labels={1: "Liver", 2: "Spleen"})
    project, _ = imported(tmp_path / "project", tmp_path / "b", labels={1: "spleen", 2: "Aorta"})
    assert label_names(project) == {1: "Liver", 2: "Spleen", 3: "Aorta"}
    assert voxels_by_name(project, "a") == {"Liver": 48, "Spleen": 8}
    assert voxels_by_name(project, "b") == {"Spleen": 48, "Aorta": 8}


@pytest.mark.parametrize(("named", "bare"), [("a", "b"), ("b", "a")])
def test_a_bare_value_is_not_taken_for_another_files_structure(tmp_path, named, bare):
    for case in (named, bare):
        save(tmp_path / "in" / f"{case}1/ct.nii.gz", scan_voxels(case))
    save(tmp_path / "in" / f"{bare}1/seg.nii.gz", mask_voxels())
    save(tmp_path / "in" / f"{named}1/masks/liver.nii.gz", mask_voxels())
    save(tmp_path / "in" / f"{named}1/masks/ribs.nii.gz", mask_voxels(block=0))
    project, _ = imported(tmp_path / "project", tmp_path / "in")
    assert voxels_by_name(project, f"{bare}1") == {"Label 1": 48}
    assert voxels_by_name(project, f"{named}1") == {"liver": 48, "ribs": 80}
    project, _ = imported(tmp_path / "told", tmp_path / "in", labels={1: "Ribs"})
    assert voxels_by_name(project, f"{bare}1") == {"Ribs": 48}
    assert voxels_by_name(project, f"{named}1") == {"liver": 48, "Ribs": 80}


@pytest.mark.parametrize(
    ("values", "stored"),
    [((255, 1, 1), (1, 1, 1)), ((255, 255, 255), (255, 255, 255)), ((255, 1, 2), (None, 1, 2))],
)
def test_a_mask_of_255(tmp_path, values, stored):
    source = write_cohort(tmp_path / "cohort", 3)
    for number, value in enumerate(values):
        save(source / f"labels/case{number}.nii.gz", mask_voxels(value))
    project, result = imported(tmp_path / "project", source)
    assert tuple(case.mask and next(iter(case.mask.voxels_by_label)) for case in project.cases()) == stored
    assert set(label_names(project)) == set(stored) - {None}
    told = " ".join(texts([*project.case("case0").warnings, *result.problems]))
    assert ("255" in told) == (stored[0] != 255)


def test_overlaps_are_reported_and_can_be_resolved_again_but_not_over_an_edit(tmp_path, cli):
    for case in ("p1", "p2"):
        save(tmp_path / "in" / case / "ct.nii.gz", scan_voxels(case))
        save(tmp_path / "in" / case / "masks/liver.nii.gz", mask_voxels())
        save(tmp_path / "in" / case / "masks/tumour.nii.gz", mask_voxels(block=np.s_[5:7, 3:5, 2:4]))
    project, result = imported(tmp_path / "project", tmp_path / "in")
    assert result.overlaps == {("tumour", "liver"): 2}
    assert voxels_by_name(project, "p1") == {"liver": 44, "tumour": 8}
    project.save_mask("p2", mask_voxels(1, np.s_[:1]), "edited", parent=1)

    assert cli("import", project.root, tmp_path / "in", "--priority", "Liver").code == 0
    assert voxels_by_name(project, "p1") == {"liver": 48, "tumour": 4}
    assert ["went to 'liver'" in warning.text for warning in project.case("p1").warnings] == [True]
    assert voxels_by_name(project, "p2") == {"liver": 80}


def test_the_volumes_of_a_4d_file_take_the_projects_order(tmp_path):
    for name, modality in (("a", {"0": "CT", "1": "PET"}), ("b", {"0": "PET", "1": "CT"})):
        volumes = [scan_voxels(name + channel) for channel in modality.values()]
        save(tmp_path / name / f"imagesTr/{name}1.nii.gz", np.stack(volumes, axis=3))
        (tmp_path / name / "dataset.json").write_text(json.dumps({"modality": modality}))
        project, _ = imported(tmp_path / "project", tmp_path / name)
    case = project.case("b1")
    assert [(channel.name, channel.modality) for channel in case.channels] == [("CT", "CT"), ("PET", "PT")]
    assert np.array_equal(project.load_channel(case, 0).voxels, scan_voxels("bCT"))


def test_masks_stay_on_the_grid_that_they_were_drawn_on(tmp_path):
    save(tmp_path / "p1/flair.nii.gz", scan_voxels(0)[::2], AFFINE @ np.diag([2, 1, 1, 1]))
    save(tmp_path / "p1/t1.nii.gz", scan_voxels(1))
    save(tmp_path / "p1/seg.nii.gz", mask_voxels())
    project, _ = imported(tmp_path / "project", tmp_path / "p1")
    case = project.case("p1")
    assert [channel.name for channel in case.channels] == ["T1", "FLAIR"]
    assert project.load_mask(case).voxels[BLOCK].all()


def test_label_names_as_typed():
    assert parse_label_names(" 0=none; 1 = Lobe, left ,2:Rest,") == {1: "Lobe, left", 2: "Rest"}


@pytest.mark.parametrize("text", ["Anterior", "1=", "1=a,1=b", "70000=a", "1=a 2=b"])
def test_bad_label_names_exit_2(tmp_path, cli, text):
    assert cli("import", tmp_path / "project", write_cohort(tmp_path / "in", 1), "--labels", text).code == 2


def test_labels_that_are_yet_to_be_drawn_keep_their_names(tmp_path, cli):
    cli(
        "import",
        tmp_path / "p",
        write_cohort(tmp_path / "in", 1, masks=False),
        "--labels",
        "1=Gland,4=Urethra",
    )
    assert [(each.value, each.name) for each in Project.open(tmp_path / "p").info.labels] == [
        (1, "Gland"),
        (4, "Urethra"),
    ]


def test_hippocampus_with_its_strays(tmp_path, cli, real_data):
    sources = (real_data / "hippocampus", real_data / "hippocampus-strays")
    table = real_data / "splits/hippocampus-patients.csv"
    result = cli("import", tmp_path, *sources, "--patients", table, "--json").json
    assert (result["cases"], len(result["labelled"])) == (261, 260)
    assert {problem["case_id"][-3:] for problem in result["problems"]} == {"010", "281", "118"}
    assert len({case.patient for case in Project.open(tmp_path).cases() if case.mask}) == 170


def test_bare_values_in_a_later_import_take_only_names_that_were_given_by_value(tmp_path):
    other = mask_voxels(block=0)
    save(tmp_path / "files/a/ct.nii.gz", scan_voxels("a"))
    save(tmp_path / "files/a/masks/liver.nii.gz", mask_voxels())
    save(tmp_path / "files/a/masks/spleen.nii.gz", other)
    for case in "bc":
        save(tmp_path / case / f"{case}.nii.gz", scan_voxels(case))
        save(tmp_path / case / f"{case}_seg.nii.gz", mask_voxels(2) + other)
    imported(tmp_path / "by-file", tmp_path / "files")
    project, result = imported(tmp_path / "by-file", tmp_path / "c")
    assert voxels_by_name(project, "c") == {"Label 1": 80, "Label 2": 48}
    assert [problem.code for problem in result.problems] == ["unnamed-value"] * 2

    imported(tmp_path / "by-value", tmp_path / "b", labels={1: "PSMA+", 2: "PSMA-"})
    project, result = imported(tmp_path / "by-value", tmp_path / "c")
    assert voxels_by_name(project, "c") == {"PSMA+": 80, "PSMA-": 48}
    assert [note.code for note in result.notes] == ["values-assumed"]


def test_a_mask_that_is_not_used_adds_no_label(tmp_path):
    source = write_cohort(tmp_path / "cohort", 1)
    project, _ = imported(tmp_path / "project", source)
    save(source / "labels/case0.nii.gz", mask_voxels(7, np.s_[:1]))
    imported(project.root, source)
    assert label_names(project) == {1: "Label 1"}


@pytest.mark.parametrize("values", [1, 2])
def test_each_drawn_time_frame_is_a_case_of_one_patient(tmp_path, values):
    frames = [scan_voxels(frame) for frame in range(4)]
    drawn = {0: mask_voxels(), 2: mask_voxels(block=np.s_[2:5, 3:7, 2:5]) + mask_voxels(values, np.s_[0])}
    save(tmp_path / "in/heart.nii.gz", np.stack(frames, axis=3))
    save(tmp_path / "in/heart_gt.nii.gz", np.stack([drawn.get(n, mask_voxels(0)) for n in range(4)], axis=3))
    for _ in range(2):
        project, result = imported(tmp_path / "project", tmp_path / "in")
        assert ([note.code for note in result.notes], result.problems) == (["time-frames"], [])
    cases = project.cases()
    assert [(case.id, case.patient) for case in cases] == [
        ("heart_frame01", "heart"),
        ("heart_frame03", "heart"),
    ]
    for case, frame in zip(cases, drawn, strict=True):
        assert np.array_equal([scan.voxels for scan in project.load_scan(case)], [frames[frame]])
        assert np.array_equal(project.load_mask(case).voxels, drawn[frame])


@pytest.mark.parametrize(
    ("values", "labels", "names"),
    [
        ((1, 1), {}, ["lesion"] * 2),
        ((1, 1), {1: "Tumour"}, ["Tumour"] * 2),
        ((1, 1), {1: "Liver", 2: "Lesion"}, ["Lesion"] * 2),
        ((1, 2), {}, ["Label 1", "Label 2"]),
    ],
)
def test_a_word_in_every_masks_name(tmp_path, values, labels, names):
    for case, value in zip("ab", values, strict=True):
        save(tmp_path / f"in/{case}/ct.nii.gz", scan_voxels(case))
        save(tmp_path / f"in/{case}/masks/lesion.nii.gz", mask_voxels(value))
    project, _ = imported(tmp_path / "project", tmp_path / "in", labels=labels)
    assert [voxels_by_name(project, case) for case in "ab"] == [{name: 48} for name in names]
