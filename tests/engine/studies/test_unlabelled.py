"""Which scans a run may learn from without their masks."""

import pytest

from engine.core.errors import UserError
from engine.project.review_state import set_state
from engine.runner.coordinator import run_study
from engine.studies.design import design_study
from engine.studies.extension import extended
from engine.studies.request import StudyRequest
from tests.cohorts import add_blob, blob_case, blob_project
from tests.instant_training import InstantPool


@pytest.fixture
def project(tmp_path):
    """Ten labelled patients. Each has one more scan without a mask, as have two new patients."""
    project = blob_project(tmp_path / "project", 20)
    for number in range(20, 32):
        add_blob(project, number, patient=f"patient{number - 20}", labelled=False)
    return project


def design(project, **request):
    return design_study(
        project, StudyRequest(**{"steps": 10, "sizes": (2, 8), "unlabelled": "yes"} | request)
    ).store()


def assert_apart(study):
    patient = {case.id: case.patient for case in study.project.cases()}
    for run in study.all_runs:
        assert not {patient[case] for case in run.unlabelled_cases} & {
            patient[case] for case in run.test_cases
        }
        assert not set(run.unlabelled_cases) & set(run.train_cases)


@pytest.mark.parametrize("split", [{}, {"test_share": 0.2}])
def test_a_run_takes_every_other_scan_but_those_of_its_test_patients(project, split):
    study = run_study(design(project, **split), InstantPool())
    assert_apart(study)
    for run in study.runs:
        # Three scans for each test patient, who has two labelled ones.
        available = 32 - run.size - 3 * len(run.test_cases) // 2
        assert len(run.unlabelled_cases) == (available if available >= run.size else 0)
    assert not study.prepared("case31").truth()[0].any()
    assert len(study.job(study.runs[0]).unlabelled) == len(study.runs[0].unlabelled_cases)


def test_scratch_uses_none_unless_asked_and_pilot_runs_never_do(project):
    assert not any(run.unlabelled_cases for run in design(project, unlabelled="auto").runs)
    run_study(design(project, steps=None), pool := InstantPool())
    assert [run.unlabelled_cases for run in pool.runs if not run.repeat] == [(), ()]


def test_labelling_a_scan_keeps_the_runs_unless_they_must_now_score_it(project):
    held, folded = design(project, test_share=0.2), design(project)
    project.save_mask("case31", blob_case(31)[1], "edited", None)
    assert {run.folder for run in held.runs} < {run.folder for run in extended(held, refresh=True).runs}
    grown = extended(folded, refresh=True)
    assert "case31" in grown.record.split.scored
    assert_apart(grown)


def test_an_unlabelled_scan_that_is_excluded_or_of_a_test_patient_after_all_stops_the_study(project):
    study = design(project, test_share=0.2)
    tested = project.case(study.record.split.test[0]).patient
    project.update_case("case30", lambda now: now.model_copy(update={"patient": tested}))
    set_state(project, "case31", "excluded")
    with pytest.raises(UserError, match=r"both sides.*excluded"):
        extended(study)
    refreshed = extended(study, refresh=True)
    assert not {"case30", "case31"} & {case for run in refreshed.runs for case in run.unlabelled_cases}


def test_a_run_without_a_site_sees_none_of_its_scans(project):
    for case in project.cases():
        site = "North" if int(case.patient[7:]) % 2 else "South"
        project.update_case(case.id, lambda now, site=site: now.model_copy(update={"site": site}))
    runs = design(project).site_runs
    assert [{project.case(case).site for case in run.unlabelled_cases} for run in runs] == [
        {"South"},
        {"North"},
    ]
