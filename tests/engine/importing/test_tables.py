"""The patient table and the manifest."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import UserError
from engine.importing.discovery import propose
from engine.importing.patient_tables import read_patient_table
from engine.project.project import Project
from tests.engine.importing.cohorts import imported, mask_voxels, save, scan_voxels, write_cohort

MANIFEST = """case,patient,image,mask
a,s1,images/case0.nii.gz,labels/case0.nii.gz
b,s1,images/case1.nii.gz,labels/case1.nii.gz
c,s2,images/case2.nii.gz,
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), 3)


def table(folder, text):
    (folder / "table.csv").write_text(text, encoding="utf-8")
    return folder / "table.csv"


def patients(project):
    return [case.patient for case in project.cases()]


@pytest.mark.parametrize(
    "text",
    [
        "case,patient\ncase0,A\ncase1,A\ncase2,B\n",
        "Our cohort\n\nPatient ID;Case ID;Age\nA;CASE0;1\na ;Case 1;2\n;;\nB;case_002;3\n",
        "file,subject\nD:\\images\\case0.nii.gz,007\nimages/case1_0000.nii,7\ncase2_seg.nii.gz,8\n",
    ],
)
def test_a_patient_table_as_people_type_it(tmp_path, cohort, text):
    project, result = imported(tmp_path / "project", cohort, patient_table=table(tmp_path, text))
    first, second, third = patients(project)
    assert first == second != third
    assert result.problems == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,patient\nscan0,A\nscan1,A\nscan2,B\n", "'scan0' (line 2)"),
        ("case,patient\ncase0,A\nx1,A\nx2,B\n", "only 1 of 3"),
        ("case,patient\ncase0,A\ncaes1,A\ncase2,B\n", "'caes1' (line 3)"),
        ("case,patient\ncase0,A\ncase0,B\n", "line 3"),
        ("case0,A\ncase1,A\n", "header"),
    ],
)
def test_a_table_that_does_not_fit_stops_the_import_before_it_copies(tmp_path, cli, cohort, text, cause):
    outcome = cli("import", tmp_path / "project", cohort, "--patients", table(tmp_path, text))
    assert outcome.code == 2
    assert cause in outcome.err
    assert not list(tmp_path.glob("project/cases/*"))


def test_cases_that_the_table_leaves_out_are_named_and_not_made_one_patient(tmp_path, cohort):
    text = "case,patient\ncase0,A\ncase1,NA\ncase2,NA\n"
    project, result = imported(tmp_path / "project", cohort, patient_table=table(tmp_path, text))
    assert [problem.case for problem in result.problems] == ["case1", "case2"]
    assert len(set(patients(project))) == 3


def test_a_later_table_steps_patients_and_its_names_are_not_stored(tmp_path, cli, cohort):
    project, _ = imported(tmp_path / "project", cohort)
    text = "case,patient\ncase0,Erika Muster\ncase1,ERIKA MUSTER\ncase2,sub-07\n"
    assert cli("import", project.root, "--patients", table(tmp_path, text)).code == 0
    first, second, third = patients(project)
    assert (first, third) == (second, "sub-07")
    assert not any("muster" in path.read_text().casefold() for path in project.root.rglob("*.json"))
    imported(project.root, cohort)
    assert patients(project) == [first, second, third]


def test_a_hospital_number_is_not_taken_for_a_site(tmp_path, cli):
    source = write_cohort(tmp_path / "in")
    (source / "patients.csv").write_text("case,hospital_number\ncase0,H1001\ncase1,H1001\ncase2,H1002\n")
    asked = cli("import", tmp_path / "project", source)
    assert asked.code == 2 and "hospital_number" in asked.err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("patients.csv", "case,patient,site\ncase0,A,North\ncase1,A,North\ncase2,B,South\n"),
        (
            "docs/list.tsv",
            "Pat-Nr.\tBild\tHospital\nA\tcase0.nii.gz\tNorth\nA\tcase1.nii.gz\tNorth\nB\tcase2.nii.gz\tSouth\n",
        ),
        (
            "images/meta.csv",
            "id,person_id,image_name,centre\n1,7,case0,North\n2,7,case1,North\n3,8,case2,South\n",
        ),
    ],
)
@pytest.mark.parametrize("chosen", [[""], ["images", "labels"]])
def test_a_table_among_the_scans_gives_patients_and_sites(tmp_path, name, text, chosen):
    source = write_cohort(tmp_path / "in")
    (source / name).parent.mkdir(exist_ok=True)
    (source / name).write_text(text)
    (source / "results.csv").write_text("case,dice\ncase0,0.9\n")
    extra = [name] if chosen[1:] and name.startswith("docs") else []
    project, result = imported(tmp_path / "project", *(source / each for each in (*chosen, *extra)))
    first, second, third = patients(project)
    assert first == second != third
    assert ([case.site for case in project.cases()], result.problems) == (["North", "North", "South"], [])


def test_a_table_of_sites_alone(tmp_path, cohort):
    text = "case,site\ncase0,North\ncase2,South\n"
    project, result = imported(tmp_path / "project", cohort, patient_table=table(tmp_path, text))
    assert ([case.site for case in project.cases()], result.problems) == (["North", "", "South"], [])


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("case,patient\nscan0,A\nscan1,A\nscan2,B\n", ["patient-table"]),
        ("case,patient\ncase0,A\ncase0,B\ncase1,B\ncase2,C\n", ["patient-table"]),
        ("case,who\ncase0,X1\ncase1,X1\ncase2,X2\n", ["patient-column"]),
        ("id,age,sex\ncase0,60,F\ncase1,60,F\ncase2,71,M\n", []),
    ],
)
def test_a_table_of_patients_that_cannot_be_used_is_never_passed_over(tmp_path, text, asked):
    source = write_cohort(tmp_path / "in")
    (source / "patients.csv").write_text(text)
    proposal = propose([source])
    assert [question.code for question in proposal.questions] == asked
    assert asked or [notice.code for notice in proposal.cautions] == ["table-not-used"]


def test_a_manifests_unknown_column_of_shared_ids_is_asked_about(tmp_path):
    proposal = propose([table(write_cohort(tmp_path), MANIFEST.replace("patient", "owner"))])
    assert [question.code for question in proposal.questions] == ["patient-column"]
    assert [case.patient for case in proposal.cases()[0]] == ["s1", "s1", "s2"]


def test_a_manifest(tmp_path):
    cohort = write_cohort(tmp_path / "in")
    project, result = imported(tmp_path / "project", table(cohort, MANIFEST + "d,s3,images/gone.nii.gz,\n"))
    assert [(case.id, case.patient, bool(case.mask)) for case in project.cases()] == [
        ("a", "s1", True),
        ("b", "s1", True),
        ("c", "s2", False),
    ]
    assert [(problem.case, "line 5" in problem.text) for problem in result.problems] == [("d", True)]


@pytest.mark.parametrize(
    "text",
    [
        "id,T1w,flair_path,liver_mask,spleen mask,age\nx,f\\1.nii,f/2.nii,f/3.nii,f/4.nii,50\n",
        "case,channel,image,structure,mask\nx,t1,f/1.nii,liver,f/3.nii\nx,FLAIR,f/2.nii,spleen,f/4.nii\n",
    ],
)
def test_a_manifest_with_channels_and_structures(tmp_path, text):
    for number, voxels in enumerate([scan_voxels(1), scan_voxels(2), mask_voxels(), mask_voxels(block=0)], 1):
        save(tmp_path / f"f/{number}.nii", voxels)
    project, result = imported(tmp_path / "project", table(tmp_path, text))
    assert [channel.name for channel in project.case("x").channels] == ["FLAIR", "T1"]
    assert [label.name for label in project.info.labels] == ["liver", "spleen"]
    assert result.problems == []


def test_a_patient_table_given_as_a_source_says_where_it_belongs(tmp_path, cli):
    outcome = cli("import", tmp_path / "project", table(tmp_path, "case,patient\na,b\n"))
    assert outcome.code == 2
    assert "--patients" in outcome.err


damage = st.lists(
    st.tuples(st.integers(0, len(MANIFEST)), st.integers(0, 12), st.text('\x00\n\r",;/\\. aé0', max_size=3)),
    min_size=1,
    max_size=4,
)


def damaged(text, cuts):
    for start, length, inserted in cuts:
        text = text[:start] + inserted + text[start + length :]
    return text


@given(damage)
def test_a_damaged_manifest_gives_a_message_or_only_its_own_files(cohort, cuts):
    path = table(cohort, damaged(MANIFEST, cuts))
    try:
        cases, _ = propose([path]).cases()
    except UserError as error:
        assert str(path) in str(error)
    else:
        assert all(case.id for case in cases)
        assert all(entry.source.path.is_file() for case in cases for entry in (*case.scans, *case.masks))


@given(damage)
def test_a_damaged_patient_table_never_leaves_a_case_out_silently(cohort, cuts):
    path = table(cohort, damaged("case,patient\ncase0,first\ncase1,first\ncase2,second\n" * 3, cuts))
    try:
        found = read_patient_table(path, propose([cohort], channels=["image"]))
    except UserError as error:
        assert str(path) in str(error)
    else:
        assert sorted([*found.patients, *(problem.case for problem in found.problems)]) == [
            "case0",
            "case1",
            "case2",
        ]


@pytest.mark.parametrize(
    "content",
    [
        {"case0": "p1", "case1.nii.gz": "p1", "case2": 2},
        {"patients": {"p1": ["case0", "case1"], "p2": ["case2"]}},
        {
            "case0": {"Patient ID": "p1"},
            "case1": {"Patient ID": "p1", "site": "A"},
            "case2": {"Patient ID": "p2"},
        },
        [{"image": f"case{number}", "subject": f"p{number // 2}"} for number in range(3)],
    ],
)
def test_patients_in_json_beside_the_scans_are_used(cli, tmp_path, content):
    source = write_cohort(tmp_path / "cohort", 3)
    (source / "patients.json").write_text(json.dumps(content))
    assert "3 cases of 2 patients" in cli("import", tmp_path / "project", source).out
    first, second, _ = Project.open(tmp_path / "project").cases()
    assert first.patient == second.patient


@pytest.mark.parametrize(
    "text", ["{not json", "[1, 2]", '{"p1": {"age": 40}}', '{"p1": "case0", "p2": "case1"}']
)
def test_json_of_patients_that_cannot_be_used_is_named(cli, tmp_path, text):
    source = write_cohort(tmp_path / "cohort", 3)
    (source / "patients.json").write_text(text)
    assert "patients.json" in cli("import", tmp_path / "project", source).err
