"""Cross-validation by patient, with results written by formula instead of trained."""

from collections import Counter

import pytest

from engine.assist.leakage_guard import reserved_for_testing
from engine.core.errors import UserError
from engine.runner.coordinator import run_study
from engine.runner.models import model_run
from engine.studies.design import design_study
from engine.studies.extension import extended
from engine.studies.folds import is_cross_validated
from engine.studies.ladders import StudyScores
from engine.studies.request import StudyRequest
from tests.cohorts import add_blob, blob_project
from tests.instant_training import InstantPool


@pytest.fixture
def project(tmp_path):
    return blob_project(tmp_path / "project", count=20)


def design(project, **request):
    return design_study(project, StudyRequest(**{"steps": 10} | request)).store()


def assert_cross_validated(study):
    """Every case is scored once at each size and repeat, by a run that never saw its patient."""
    patient = {case.id: case.patient for case in study.project.cases()}
    scored = Counter((run.size, run.repeat, case) for run in study.runs for case in run.test_cases)
    repeats = range(1, len(study.record.orders) + 1)
    assert scored == {
        (size, repeat, case): 1 for size in study.record.sizes for repeat in repeats for case in patient
    }
    for run in study.runs:
        assert not {patient[case] for case in run.train_cases} & {patient[case] for case in run.test_cases}
        assert len(set(run.train_cases)) == run.size
    assert len({run.folder for run in study.all_runs}) == len(study.all_runs)


@pytest.mark.parametrize(
    ("patients", "asked", "expected"),
    [
        (99, {}, True),
        (100, {}, False),
        (100, {"folds": 3}, True),
        (20, {"test_share": 0.2}, False),
        (20, {"test_cases": ("0",)}, False),
        (20, {"pool_cases": ("0", "1")}, False),  # the others are its test set
        (2, {"pool_cases": ("0", "1")}, True),
        (20, {"recipe": "prostate"}, False),
        (20, {"protocol": "ms-brain"}, False),
    ],
)
def test_few_patients_are_cross_validated_unless_a_test_set_or_a_paper_is_named(patients, asked, expected):
    groups = {str(number): f"patient{number}" for number in range(patients)}
    assert is_cross_validated(StudyRequest(**asked), groups) == expected


def test_by_default_a_size_takes_only_as_many_runs_as_its_cases_need(project):
    study = design(project, sizes=(2, 8, 12, 16), repeats=2)
    assert_cross_validated(study)
    # Five folds of four cases: holding out three of them leaves 8 cases, two 12, and one 16.
    assert Counter(run.size for run in study.runs if run.repeat == 1) == {2: 2, 8: 2, 12: 3, 16: 5}


def test_folds_that_were_asked_for_are_each_trained_on_their_own_nested_subsets(project):
    study = design(project, sizes=(2, 6), folds=4)
    assert_cross_validated(study)
    subsets = {(run.fold, run.size): frozenset(run.train_cases) for run in study.runs}
    assert len(subsets) == 8
    assert all(subsets[fold, 2] < subsets[fold, 6] for fold in range(1, 5))
    assert len({subsets[fold, 6] for fold in range(1, 5)}) == 4


def test_a_size_too_large_for_five_folds_gets_more_of_them(project):
    assert len(design(project, sizes=(18,)).record.split.folds) == 10
    with pytest.raises(UserError, match="sizes up to 16"):
        design(project, sizes=(19,))


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"folds": 11}, "10 patients .* are too few"),
        ({"folds": 1}, "between 2"),
        ({"folds": 3, "test_share": 0.2}, "either"),
    ],
)
def test_impossible_folds_are_refused(project, asked, cause):
    with pytest.raises(UserError, match=cause):
        design(project, **asked)


def test_the_model_is_trained_on_all_cases_and_is_not_on_the_curve(project):
    study = run_study(design(project, sizes=(4, 16)), InstantPool())
    run, result = model_run(study)
    assert (len(run.train_cases), run.test_cases) == (20, ())
    assert (len(result.overlaps), result.dice()) == (20, pytest.approx(0.85))  # 0.95 - 0.4 / sqrt(16)
    ladder = StudyScores.of(study, study.results()).ladder()
    assert (list(ladder.sizes), ladder.test_patients) == ([4, 16], 10)


def test_a_size_joins_the_curve_only_when_all_its_folds_have_ended(project):
    study = run_study(design(project, sizes=(4, 16)), InstantPool())
    study.runs[-1].result_path.unlink()
    assert list(StudyScores.of(study, study.results()).ladder().sizes) == [4]


def test_new_patients_join_the_folds_and_no_finished_run_is_trained_again(project):
    study = design(project, sizes=(4, 12, 16))
    for number in range(20, 30):
        add_blob(project, number, patient=f"patient{number % 14}")  # six are of patients in the folds
    grown = extended(study, refresh=True)
    assert_cross_validated(grown)
    assert {run.folder for run in study.runs} < {run.folder for run in grown.runs}
    assert grown.final_run.size == 30


def test_one_patient_found_in_two_folds_stops_training_until_a_refresh(project):
    study = design(project, sizes=(4, 12))
    first, second = (project.case(fold[0]) for fold in study.record.split.folds[:2])
    for case in project.cases():
        if case.patient == second.patient:
            project.update_case(case.id, lambda now: now.model_copy(update={"patient": first.patient}))
    with pytest.raises(UserError, match="both sides"):
        extended(study)
    assert_cross_validated(extended(study, refresh=True))


def test_a_case_that_a_model_picked_is_trained_on_last_and_never_scored(project):
    study = design(project, sizes=(4, 16))
    add_blob(project, 20, patient="patient0")
    project.update_case("case20", lambda now: now.model_copy(update={"chosen_by_model": True}))
    grown = extended(study, refresh=True)
    assert "case20" not in grown.record.split.scored
    assert not any("case20" in run.train_cases for run in grown.runs)
    assert "case20" in grown.final_run.train_cases


def test_folds_reserve_nobody_from_drafts(project):
    design(project)
    assert reserved_for_testing(project, project.snapshot()) == set()


def test_pilot_runs_are_never_on_the_curve(project):
    pool = InstantPool()
    study = run_study(design(project, steps=None, sizes=(4, 16)), pool)
    pilots = [run for run in pool.runs if run.repeat == 0]
    assert sorted(run.steps for run in pilots) == [study.runs[0].steps, 2 * study.runs[0].steps]
    assert not {run.folder for run in pilots} & {run.folder for run in study.all_runs}
