import numpy as np
import pytest

from engine.assist.active_learning import CaseEmbedding, choose_batch, order_by_need
from engine.assist.assistance import Assistance
from engine.assist.goal import labelling_goal
from engine.assist.leakage_guard import reserved_for_testing
from engine.core.errors import UserError
from engine.studies.design import design_study
from engine.studies.extension import extended
from engine.studies.request import StudyRequest
from engine.studies.results import study_answers
from engine.studies.study import Study
from tests.engine.assist.modelled import UNLABELLED, free_and_reserved, put_mask, truth
from tests.engine.report.made_studies import SIZES, TEST_CASES, write_result


def label(project, cases):
    for case in cases:
        put_mask(project, case, truth(case))


def test_the_order_prefers_doubt_and_avoids_twins():
    def seen(uncertainty, place):
        return CaseEmbedding(uncertainty, np.float32(place))

    candidates = {
        "unsure": seen(0.5, [4, 0]),
        "its twin": seen(0.49, [4, 0.1]),
        "its patient again": seen(0.45, [-4, 0]),
        "unlike": seen(0.2, [0, 4]),
        "known": seen(0.9, [0, 0]),
    }
    groups = {case: case for case in candidates} | {"its patient again": "unsure"}
    order = order_by_need(candidates, [seen(0, [0, 0])], groups, 9)
    assert order == ["unsure", "unlike", "its twin", "known", "its patient again"]


def test_the_default_batch_is_random_sized_by_the_forecast_and_counts_as_progress(cli, project):
    goal = labelling_goal(project, project.snapshot())
    # The harder structure's curve is 0.93 - 0.4 / sqrt(size), which reaches 0.89 at 100 cases.
    assert (goal.labelled, goal.new) == (32, 0)
    assert 100 <= goal.required <= 200
    listed = cli("next", project.root, "--json").json
    assert len(listed["cases"]) == min(12, goal.required - 32)
    assert not any(case.chosen_by_model for case in project.cases())

    label(project, [row["id"] for row in listed["cases"][:3]])
    goal = labelling_goal(project, project.snapshot())
    assert (goal.labelled, goal.new) == (35, 3)
    assert goal.sentence.startswith(f"35 of the {goal.required} training cases")
    assert cli("next", project.root, "--count", 0).code == 2


def test_a_models_picks_never_enter_a_test_set(project):
    free, reserved = free_and_reserved(project)
    assert set(choose_batch(project, "model", 99).cases) == set(UNLABELLED)
    assert [case.id for case in project.cases() if case.chosen_by_model] == free

    label(project, UNLABELLED)
    assert not set(design_study(project, StudyRequest(test_share=0.6)).record.split.test) & set(free)
    assert set(reserved) & set(design_study(project, StudyRequest(test_share=0.2)).record.split.test)
    with pytest.raises(UserError, match="no fair test"):
        design_study(project, StudyRequest(test_cases=(free[0],)))


def test_picks_that_were_never_labelled_are_free_again(project):
    first, *_ = choose_batch(project, "model", 3).cases
    label(project, [first])
    choose_batch(project, "random", 3)
    assert [case.id for case in project.cases() if case.chosen_by_model] == [first]


def test_runs_on_a_models_picks_are_kept_out_of_the_fit(project):
    picks = choose_batch(project, "model", 3).cases
    label(project, picks)
    extended(Study.open(project), refresh=True).store()
    label(project, choose_batch(project, "random", 2).cases)
    study = extended(Study.open(project), repeats=2, refresh=True).store()
    for run in study.runs:
        write_result(run, score=0.5 if set(run.train_cases) & set(picks) else None)

    assert all(set(order[-3:]) == set(picks) for order in study.record.orders)
    answer = study_answers(study, study.results(), 0.89)[0]
    assert sorted(set(answer.ladder.sizes)) == [*SIZES, 34]
    assert sorted({size for size, _ in answer.chosen_runs}) == [35, 37]
    assert any("A model picked 3 cases" in note.text for note in answer.notes)


def test_reserved_cases_are_every_studys_and_the_default_splits(project):
    reserved = reserved_for_testing(project, project.snapshot())
    assert {*TEST_CASES, *design_study(project, StudyRequest(test_share=0.2)).record.split.test} <= reserved
    label(project, UNLABELLED)
    assert set(design_study(project, StudyRequest(test_share=0.2)).record.split.test) <= reserved
    assert len(reserved) < 20


def test_the_report_counts_test_masks_changed_after_a_hint(cli, project, tmp_path):
    for case in TEST_CASES[:2]:
        Assistance(project).record_hint(case)
    for case in TEST_CASES[1:3]:
        put_mask(project, case, np.roll(truth(case), 1, axis=0))
    study = extended(Study.open(project), refresh=True).store()
    for run in study.runs:
        write_result(run)
    assert study.record.assisted_test_cases == [TEST_CASES[1]]
    assert cli("report", project.root, "--out", tmp_path / "report.html").code == 0
    assert "help: 1 of 4" in (tmp_path / "report.html").read_text()
