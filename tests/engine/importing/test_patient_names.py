"""Patients in the names of files and folders. A line holds one patient's cases."""

from collections import defaultdict

import pytest

from engine.importing.discovery import propose
from tests.engine.importing.cohorts import imported, save, scan_voxels
from tests.engine.importing.test_layouts import touch


def visits(form, patients, parts):
    return [[form.format(patient, part) for part in parts] for patient in patients]


def apart(form, heads, numbers):
    return [[name] for line in visits(form, heads, numbers) for name in line]


def groups(root, lines):
    proposal = propose([touch(root, " ".join(name for line in lines for name in line))])
    by_patient = defaultdict(list)
    for case in proposal.cases()[0]:
        by_patient[case.patient or case.id].append(
            case.path.relative_to(root).as_posix().removesuffix(".nii.gz")
        )
    return sorted(map(sorted, by_patient.values())), [question.code for question in proposal.questions]


NUMBERS, NAMES = (3, 12, 20), ("anna", "ben", "carl")
COHORTS = {
    "BraTS time points": visits("BraTS-GLI-{:05}-{}", NUMBERS, ("000", "001")),
    "BraTS after treatment": visits("BraTS-GLI-{:05}-{}", (5, 9), range(100, 104)),
    "visits": visits("{:03}_visit{}", NUMBERS, (1, 2)),
    "visits first": visits("visit{1}_{0:03}", NUMBERS, (1, 2)),
    "visits in folders": visits("visit{1}/{0:03}", NUMBERS, (1, 2)),
    "one patient's visits": visits("MS07_tp{1}", [0], (1, 2, 3)),
    "time points": visits("MS{}_t{}", NUMBERS, (0, 1, 2)),
    "months": visits("ADNI_{:04}_m{:02}", NUMBERS, (0, 6, 24)),
    "months with a unit": visits("ID{}_{}mo", NUMBERS, (0, 6, 24)),
    "years of visits": visits("A{:03}_{}", NUMBERS, (2019, 2021)),
    "weeks": visits("Rat{}-week-{:03}", NUMBERS, (0, 44)),
    "words": visits("{}_{}", NAMES, ("baseline", "followup")),
    "any few words": visits("k{:02}_{}", NUMBERS, ("initial", "relapse")),
    "years after codes": visits("{}_{}", ("AB12", "CD34"), (2019, 2020)),
    "short visits first": visits("{1}_{0:03}", NUMBERS, ("BL", "FU", "v3")),
    "a first visit without a word": visits("{:03}{}", NUMBERS, ("", "_followup")),
    "before and after": visits("HN{}_{}", NUMBERS, ("preRT", "midRT")),
    "letters": visits("L{:02}{}", NUMBERS, "ab"),
    "dates": visits("K{}_{}", NUMBERS, ("20190301", "2020-11-30")),
    "sides": visits("Image_{:02}{}", NUMBERS, "LR"),
    "sessions of OASIS": visits("OAS2_{:04}_MR{}", NUMBERS, (1, 2)),
    "two numbers": visits("training{:02}_{:02}", (1, 2, 3), range(1, 5)),
    "patient and study numbers": [["10001_1000001", "10001_1000417"], ["10002_1000002"]],
    "slices": visits("vol{}_slice{:03}", NUMBERS, range(20)),
    "slices of cases": visits("case{}_{:03}", (1, 2), range(20)),
    "folders that lead the names": visits("TCGA_{0}/TCGA_{0}_{1}", (4941, 4942), range(20)),
    "numbered folders": [["b2/z9", "b2/w8"], ["c3/k4", "c3/j5"]],
    "folders of scans": visits("{}/scan{}", NAMES, (1, 2)),
    "folders of dated studies": visits("PETCT_{}/{}-NA/ct", ("0a1", "b72"), ("03-23-2003", "11-30-2004")),
    "folders of weeks": visits("{}/week{}/t2", NAMES, (0, 6)),
    "folders of dates": visits("{}/{}/t2", NAMES, ("2019-03-01", "2020-11-30")),
    "one number": apart("{}_{:03}", ["liver"], range(1, 9)),
    "a trial's number": apart("NCT0123_{1:02}", [0], range(1, 9)),
    "dates alone": [["scan_20190301"], ["scan_20190412"]],
    "dated folders": [["20190301_x/t2"], ["20190412_y/t2"]],
    "numbered studies": apart("study{1}", [0], range(20)),
    "a few studies with long numbers": apart("study_{1:04}", [0], (255, 256, 257)),
    "names after a batch's number": [["b1_anna"], ["b1_ben"], ["b2_carl"]],
    "classes of numbered scans": apart("{}/scan{}", ("benign", "malignant"), (1, 2, 3)),
    "sites": apart("site{}_{:02}", (1, 2, 3), (1, 2)),
    "short batches": apart("d{}_{:03}", (1, 2), (1, 2)),
    "years": apart("{}_{:02}", (2018, 2019, 2020), (1, 2)),
    "a number in the cohort's name": apart("{}_{:03}", ["COVID19", "FLARE22", "BraTS2021"], (1, 2, 3)),
    "sites of TCGA": [["TCGA-02-0003"], ["TCGA-02-0046"], ["TCGA-06-0119"]],
    "folders of sites": [["north/x1"], ["north/x2"], ["south/x3"], ["south/x4"]],
    "folders of folds": [[f"fold{n // 2}/x{n}"] for n in range(6)],
}


@pytest.mark.parametrize("lines", COHORTS.values(), ids=COHORTS)
def test_names_group_cases_into_patients(tmp_path, lines):
    assert groups(tmp_path / "cohort", lines) == (sorted(map(sorted, lines)), [])


@pytest.mark.parametrize(
    "lines",
    [
        visits("{}-{:02}", (101, 102, 103), range(1, 21)),
        [[f"{name}/x{2 * n}", f"{name}/x{2 * n + 1}"] for n, name in enumerate((*NAMES, "dora"))],
    ],
)
def test_what_may_be_patients_or_sites_is_asked(tmp_path, lines):
    assert groups(tmp_path / "cohort", lines) == (sorted(map(sorted, lines)), ["patients-in-names"])


def test_a_later_visit_joins_the_patient_of_an_earlier_import(tmp_path):
    for batch, names in enumerate((["017", "018"], ["017_followup"], ["017_week9", "019_week9"])):
        for name in names:
            save(tmp_path / f"batch{batch}/{name}.nii.gz", scan_voxels(name))
        project, _ = imported(tmp_path / "project", tmp_path / f"batch{batch}")
    patients = {case.id: case.patient for case in project.cases()}
    assert patients["017"] == patients["017_followup"] == patients["017_week9"]
    assert len(set(patients.values())) == 3
