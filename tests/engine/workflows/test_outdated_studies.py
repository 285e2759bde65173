"""A study answers for the project as it is now, or says that it does not."""

import shutil

import pytest

from engine.project.project import Project
from engine.studies.study import Study
from tests.cohorts import blob_project
from tests.releases.stored import one, unpack

pytestmark = pytest.mark.usefixtures("instant_training")


@pytest.fixture
def project(tmp_path):
    return blob_project(tmp_path / "project", 16)


@pytest.fixture
def study(cli, project):
    return lambda *options: cli("study", project.root, "--name", "s", "--test-share", 0.2, "--json", *options)


@pytest.fixture
def first(study):
    """The one run of a finished study."""
    return study("--sizes", 4, "--steps", 1).json["runs"][0]


def give_one_patient(cli, project, *case_ids):
    table = project.root.with_name("patients.csv")
    patients = {case.id: case.patient for case in project.cases()} | dict.fromkeys(case_ids, "patient99")
    table.write_text("\n".join(["case,patient", *map(",".join, patients.items())]))
    assert cli("import", project.root, "--patients", table).code == 0


def report_text(cli, root):
    path = root.with_name("report.html")
    assert cli("report", root, "--out", path).code == 0
    return path.read_text()


def test_a_leak_that_a_patient_table_reveals_is_reported_and_not_repeated(cli, project, study, first):
    trained, tested = first["train_cases"][0], next(iter(first["cases"]))
    assert "No patient is in two sets" in report_text(cli, project.root)
    give_one_patient(cli, project, trained, tested)

    page = report_text(cli, project.root)
    assert "both sides" in page and "No patient is in two sets" not in page
    assert "both sides" in study().json["notes"][0]
    assert "both sides" in cli("export", project.root, project.root.with_name("model.onnx")).err
    refused = study("--sizes", 8)
    assert (refused.code, "--refresh" in refused.err) == (2, True)
    assert Study.open(project).record.sizes == (4,)

    runs = study("--sizes", 8, "--refresh").json["runs"]
    assert [(trained in run["train_cases"], tested in run["cases"]) for run in runs] == [(False, True)] * 2
    assert "No patient is in two sets" in report_text(cli, project.root)


def test_a_leak_within_the_pool_counts_where_runs_are_scored_on_it(cli, project, study):
    run = study("--protocol", "prostate", "--sizes", 4, "--steps", 1).json["runs"][0]
    scored_in_pool = sorted(run["cases"].keys() & set(Study.open(project).record.split.pool))
    give_one_patient(cli, project, run["train_cases"][0], scored_in_pool[0])
    assert "both sides" in study().json["notes"][0]


def test_patients_regrouped_on_one_side_date_a_study_without_stopping_it(cli, project, study, first):
    give_one_patient(cli, project, first["train_cases"][0], first["train_cases"][-1])
    assert [each["code"] for each in study("--sizes", 8).json["outdated"]] == ["regrouped"]
    assert study("--refresh").json["outdated"] == []


def test_a_listed_pool_does_not_take_in_a_left_out_case_because_its_mask_was_restored(cli, project, study):
    (listed := project.root.with_name("pool.txt")).write_text("case00\ncase01\ncase02\ncase03")
    tested = study("--cases", listed, "--sizes", 4, "--steps", 1).json["test_cases"]
    left_out = max({case.id for case in project.cases()} - set(tested))
    cli("clean", project.root, "grow", left_out)
    cli("versions", project.root, left_out, "--restore", 1)
    assert [run["size"] for run in study("--refresh").json["runs"]] == [4]


def test_excluded_cases_are_neither_trained_on_nor_scored(cli, project, study, first):
    excluded = {first["train_cases"][0], next(iter(first["cases"]))}
    cli("mark", project.root, *excluded, "--state", "excluded")
    refused = study("--sizes", 8)
    assert (refused.code, "excluded" in refused.err) == (2, True)
    assert "excluded" in cli("export", project.root, project.root.with_name("model.onnx")).err
    for run in study("--sizes", 8, "--refresh").json["runs"]:
        assert excluded.isdisjoint([*run["train_cases"], *run["cases"]])


def test_a_test_patient_who_was_excluded_comes_back_as_a_test_patient(cli, project, study, first):
    patient = project.case(next(iter(first["cases"]))).patient
    theirs = [case.id for case in project.cases() if case.patient == patient]
    cli("mark", project.root, *theirs, "--state", "excluded")
    assert set(study("--refresh").json["test_cases"]).isdisjoint(theirs)
    cli("mark", project.root, *theirs, "--state", "approved")
    assert study("--refresh").json["runs"] == [first]


def test_a_mask_that_lost_its_approval_is_not_trained_on_again(cli, project, study):
    cli("mark", project.root, *(case.id for case in project.cases()), "--state", "approved")
    doubted = study("--approved-only", "--sizes", 4, "--steps", 1).json["runs"][0]["train_cases"][0]
    cli("mark", project.root, doubted, "--state", "flagged")
    refused = study("--sizes", 8)
    assert (refused.code, "approval" in refused.err) == (2, True)
    assert all(doubted not in run["train_cases"] for run in study("--sizes", 8, "--refresh").json["runs"])


def test_a_running_study_stops_once_one_of_its_cases_is_excluded(cli, project, study, instant_training):
    instant_training.after_run = lambda run: cli(
        "mark", project.root, *run.train_cases, "--state", "excluded"
    )
    instant_training.most_runs = 1
    stopped = study("--sizes", "2,4,8", "--steps", 1)
    assert (stopped.code, "excluded" in stopped.err) == (2, True)
    assert Study.open(project).progress().state == "failed"


def test_the_report_shows_no_excluded_scan(cli, tmp_path):
    root = unpack(tmp_path)
    assert "One slice at each size" in report_text(cli, root)
    cli("mark", root, *Study.open(Project.open(root)).record.split.test, "--state", "excluded")
    assert "One slice at each size" not in report_text(cli, root)
    assert not list(tmp_path.glob("report-figures/example*"))


def test_a_refresh_follows_a_restored_mask_version(cli, project, study, first, instant_training):
    cases = first["train_cases"][0], next(iter(first["cases"]))
    cli("clean", project.root, "grow", *cases)
    assert study("--refresh").code == 0
    for case in cases:
        cli("versions", project.root, case, "--restore", 1)
    assert study("--refresh").json["runs"] == [first]
    assert len(instant_training.runs) == 2


def test_a_refresh_drops_a_test_case_that_a_restore_set_aside(cli, project, study, first):
    lost, *kept = first["cases"]
    for record in project.case_folder(lost).glob("case.json*"):
        record.write_text("damaged")
    cli("check", project.root, "--restore")
    assert study("--refresh").json["test_cases"] == kept


def test_extending_a_prostate_study_keeps_its_runs(study, instant_training):
    before = study("--recipe", "prostate", "--sizes", "4,8").json["runs"]
    after = study("--sizes", "2,6,10").json["runs"]
    assert [run for run in after if run["size"] in (4, 8)] == before
    assert [run["steps"] for run in after] == [12_000, 12_000, 54_000, 96_000, 96_000]
    assert len(instant_training.runs) == 5


def test_a_time_limit_on_resume_shortens_a_study_that_has_no_finished_run(project, study):
    assert study("--sizes", "4,8").json["budget"]["source"] == "probe"
    shutil.rmtree(one(project.root, "studies/*/runs"))
    training_length = study("--minutes", 0.25).json["budget"]
    # Ten seconds are left after the start, for two runs of 0.05 s a step.
    assert (training_length["source"], 90 <= training_length["steps"] <= 100) == ("time_limit", True)


def test_a_time_limit_on_resume_never_mixes_two_training_lengths(study):
    study("--sizes", "4,8")
    refused = study("--repeats", 2, "--minutes", 0.25)
    assert (refused.code, "time limit" in refused.err) == (2, True)
    assert len(study("--repeats", 2, "--minutes", 60).json["runs"]) == 4


def test_nor_does_it_throw_away_runs_that_need_only_scoring(cli, project, study):
    before = study("--sizes", "4,8").json
    cli("clean", project.root, "grow", before["test_cases"][0])
    study("--refresh", "--minutes", 0.25)
    assert {run.steps for run in Study.open(project).runs} == {before["budget"]["steps"]}


def test_runs_of_older_training_code_are_trained_again_only_on_request(cli, tmp_path, instant_training):
    root = unpack(tmp_path)
    refused = cli("study", root, "--name", "First", "--sizes", 3)
    assert (refused.code, "--retrain" in refused.err, instant_training.runs) == (2, True, [])
    before = cli("study", root, "--name", "First", "--json").json
    after = cli("study", root, "--name", "First", "--sizes", 3, "--retrain", "--json").json
    assert sorted(run.size for run in instant_training.runs) == [2, 3, 4, 8]
    assert after["test_cases"] == before["test_cases"]
    assert [run["train_cases"] for run in after["runs"] if run["size"] != 3] == [
        run["train_cases"] for run in before["runs"]
    ]
    assert cli("study", root, "--name", "First", "--sizes", 5).code == 0
