"""Designing, extending and judging studies, with results written by hand instead of trained."""

import numpy as np
import pytest

from engine.core.errors import UserError
from engine.metrics.overlap import Overlap
from engine.studies.design import design_study
from engine.studies.extension import extended
from engine.studies.records import TrainingLength
from engine.studies.request import StudyRequest, read_case_list
from engine.studies.results import study_answers
from engine.studies.runs import RunResult
from engine.studies.training_length import length_from_pilots, pilot_cases
from tests.cohorts import add_blob, blob_case, blob_project


@pytest.fixture
def project(tmp_path):
    return blob_project(tmp_path / "project", count=24)


def design(project, **request):
    return design_study(project, StudyRequest(test_share=0.2, **request)).store()


def result_with(cases, *dice_by_label):
    row = tuple(Overlap(1000, 1000, round(1000 * dice)) for dice in dice_by_label)
    return RunResult(overlaps=dict.fromkeys(cases, row), seconds=1, device="CPU")


def correct_mask(project, case_id):
    case = project.case(case_id)
    mask = project.load_mask(case).voxels
    mask[0, 0, 0] = 1
    project.save_mask(case_id, mask, "edited", case.mask.number)


def test_a_study_confined_to_two_of_many_processors_takes_one_thread_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {4, 5}, raising=False)
    project = blob_project(tmp_path, count=6)
    assert design_study(project, StudyRequest(sizes=(2,))).record.threads_per_run == 1


def test_subsets_are_nested_and_never_hold_a_test_patient(project):
    study = design(project, sizes=(2, 5, 11), repeats=2, steps=10)
    test_patients = {project.case(case).patient for case in study.record.split.test}
    subsets = {(run.repeat, run.size): set(run.train_cases) for run in study.runs}
    for (_, size), cases in subsets.items():
        assert len(cases) == size
        assert not {project.case(case).patient for case in cases} & test_patients
    assert subsets[1, 2] < subsets[1, 5] < subsets[1, 11]
    assert subsets[1, 5] != subsets[2, 5]


def test_one_scan_under_two_names_stays_on_one_side(project):
    original = project.case("case00")
    scan, mask = blob_case(0)
    project.add_case("copy", "someone else", [(original.channels[0], scan.astype(np.float32))], mask)
    assert "copy" not in design(project, test_cases=("case00",), sizes=(2,)).record.split.pool


def test_the_pilot_never_sees_the_test_set_or_scores_a_patient_that_it_trained_on(project):
    study = design(project)
    train, held_out = pilot_cases(study.record, study.groups)
    assert {*train, *held_out} <= set(study.record.split.pool)
    assert not {project.case(case).patient for case in train} & {
        project.case(case).patient for case in held_out
    }


@pytest.mark.parametrize(
    ("shorter", "longer", "goes_on"),
    [
        ((0.85, 0.80), (0.852, 0.802), False),
        ((0.85, 0.80), (0.86, 0.81), True),
        ((0.85, 0.80), (0.825, 0.83), True),  # one label is still rising
        ((0.85, 0.0), (0.85, 0.0), True),  # one label has not begun
    ],
)
def test_the_pilot_doubles_until_doubling_gains_nothing(project, shorter, longer, goes_on):
    record = design(project).record
    steps = record.plan.steps
    training_length = length_from_pilots(
        record, {steps: result_with("ab", *shorter), 2 * steps: result_with("ab", *longer)}
    )
    assert (
        training_length is None
        if goes_on
        else (training_length.steps, training_length.converged) == (steps, True)
    )


def test_a_time_limit_ends_the_pilot_unconverged(project):
    record = design(project).record
    steps = record.plan.steps
    results = {steps: result_with("ab", 0.5, 0.5), 2 * steps: result_with("ab", 0.7, 0.7)}
    assert not length_from_pilots(record.model_copy(update={"max_steps": steps + 1}), results).converged


def test_a_flat_curve_is_a_plateau_only_if_training_converged(project):
    study = design(project, sizes=(1, 2, 4, 8, 16), steps=20)
    results = [(run, result_with(run.test_cases, *[0.7 - 0.01 / run.size] * 2)) for run in study.runs]
    hurried = study_answers(study, results, 0.95)[0]
    assert hurried.plateau is None
    assert hurried.required.verdict == "too_early"
    assert "training time" in " ".join((hurried.sentence, *(note.text for note in hurried.notes)))

    training_length = TrainingLength(steps=20, source="probe", converged=True, checked_size=16)
    checked = study_answers(
        study.update(training_length=training_length),
        results,
        0.95,
    )[0]
    assert checked.plateau is not None
    assert checked.required.verdict == "out_of_reach"


def test_new_cases_extend_the_ladder_and_keep_every_run(project):
    study = design(project, sizes=(2, 4), steps=10)
    test_patient = project.case(study.record.split.test[0]).patient
    add_blob(project, 50), add_blob(project, 51), add_blob(project, 52, patient=test_patient)
    grown = extended(study, sizes=(3,), repeats=2, refresh=True)
    assert grown.record.split.test == study.record.split.test
    assert set(grown.record.split.pool) - set(study.record.split.pool) == {"case50", "case51"}
    assert grown.record.sizes == (2, 3, 4, len(study.record.split.pool) + 2)
    assert set(study.runs) < set(grown.runs)


def test_a_corrected_mask_outdates_only_the_runs_that_used_it(project):
    study = design(project, sizes=(2, 4), steps=10)
    third = study.record.orders[0][2]
    correct_mask(project, third)
    assert study.validity(project.snapshot()).changed == {third}
    refreshed = extended(study, refresh=True)
    assert [run.size for run in refreshed.runs if run in study.runs] == [2]
    assert not refreshed.validity(project.snapshot()).outdated_cases


def test_a_corrected_test_mask_needs_scoring_again_but_no_training(project):
    study = design(project, sizes=(2,), steps=10)
    correct_mask(project, study.record.split.test[0])
    (before,), (after,) = study.runs, extended(study, refresh=True).runs
    assert after.weights_path == before.weights_path
    assert after.result_path != before.result_path


def test_a_list_of_cases_is_read_as_people_write_it(tmp_path):
    path = tmp_path / "cases.txt"
    path.write_bytes(b'\xef\xbb\xbfa1\r\n\r\n "B2",\r\nimages\\c3.nii.gz\r\na1\r\n')
    assert read_case_list(path, ["a1", "b2", "c3"]) == ("a1", "b2", "c3")
    with pytest.raises(UserError, match=r"line 4.*c3"):
        read_case_list(path, ["a1", "b2"])
