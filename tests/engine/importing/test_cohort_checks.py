import numpy as np

from engine.importing.cohort_checks import check_cohort
from tests.engine.importing.cohorts import AFFINE, imported, mask_voxels, save, scan_voxels, write_cohort


def test_each_fault_is_found_and_no_sound_case_is_flagged(tmp_path, cli):
    source = write_cohort(tmp_path / "cohort", 20)
    save(source / "images/case1.nii.gz", scan_voxels(0).astype(np.float32))
    save(source / "labels/case2.nii.gz", mask_voxels(0))
    save(source / "labels/case3.nii.gz", mask_voxels() + mask_voxels(7, np.s_[0, 0, 0]))
    save(source / "images/case4.nii.gz", scan_voxels(4) / 1200)
    save(source / "labels/case5.nii.gz", mask_voxels(block=np.s_[:10]))
    for folder, voxels in (("images", scan_voxels(6)), ("labels", mask_voxels())):
        save(source / folder / "case6.nii.gz", voxels, AFFINE @ np.diag([0.5, 0.5, 4, 1]))
    (source / "labels/case7.nii.gz").unlink()
    save(source / "images/case8.nii.gz", mask_voxels())
    project, _ = imported(tmp_path / "project", source)
    (project.case_folder("case9") / "scan-0.npy").write_bytes(b"")

    messages = {}
    for problem in cli("check-cohort", project.root, "--json").json["problems"]:
        messages[problem["case_id"]] = messages.get(problem["case_id"], "") + problem["message"]

    expected = {
        "case1": "same image as case0",
        "case2": "empty",
        "case3": "value 7",
        "case4": "values of its image",
        "case5": "1.6 ml",
        "case6": "0.5 × 0.5 × 8 mm",
        "case7": "no mask",
        "case8": "as a mask does",
        "case9": "damaged",
    }
    assert messages.keys() == expected.keys()
    assert all(expected[case_id] in messages[case_id] for case_id in expected)


def test_a_missing_channel_is_named_until_the_case_is_excluded(tmp_path):
    for name in ("a_T1", "a_T2", "b_T1", "b_T2", "c_T1"):
        save(tmp_path / "in" / f"{name}.nii.gz", scan_voxels(name))
    project, _ = imported(tmp_path / "project", tmp_path / "in")
    assert [(p.case, "no T2" in p.text) for p in check_cohort(project)] == [("c", True)]
    project.update_case("c", lambda case: case.model_copy(update={"state": "excluded"}))
    assert check_cohort(project) == []


def test_two_kinds_of_scanner_raise_no_alarm(tmp_path):
    for number in range(12):
        scale = 100 if number < 3 else 1
        save(tmp_path / f"in/c{number}.nii.gz", scan_voxels(number) * np.float32(scale))
    assert check_cohort(imported(tmp_path / "project", tmp_path / "in")[0]) == []


def test_the_real_prostate_set_raises_few_alarms(tmp_path, real_data):
    assert len(check_cohort(imported(tmp_path, real_data / "prostate")[0])) <= 2
