import pytest

from engine.assist.assistance import Assistance
from engine.assist.quick_model import quick_training_cases, stored_quick_model
from engine.core.progress import no_progress
from engine.project.review_state import set_state
from tests.cohorts import add_blob, blob_project, is_ground_truth
from tests.engine.assist.modelled import dice, stored, truth


@pytest.mark.slow
def test_one_mask_is_enough_for_drafts_which_need_approval(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("engine.assist.quick_model._STEPS", 60)
    project = blob_project(tmp_path, 1)
    add_blob(project, 1, labelled=False)
    assert not Assistance(project).learn_quickly(True, no_progress)  # nothing has been approved
    assert cli("draft", tmp_path, "--accept").code == 0
    assert dice(stored(project, "case01") > 0, truth("case01") > 0) > 0.6
    case = project.case("case01")
    assert case.mask.model_help == "draft" and not is_ground_truth(case)
    assert list(stored_quick_model(project).trained_on.mask_digests) == ["case00"]
    assert not Assistance(project).learn_quickly(False, no_progress)  # nor does it learn from its own draft


def test_without_a_mask_there_is_nothing_to_learn_from(cli, tmp_path):
    add_blob(blob_project(tmp_path, 0), 0, labelled=False)
    assert "no mask to learn from" in cli("draft", tmp_path).err


def test_it_learns_from_no_flagged_or_reserved_case_and_not_for_a_second_reader(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.assist.quick_model.reserved_for_testing", lambda *_: {"case01"})
    project, second = blob_project(tmp_path, 4), blob_project(tmp_path / "second-reader", 2)
    set_state(project, "case00", "flagged")
    set_state(project, "case03", "approved")
    assert [case.id for case in quick_training_cases(project, project.snapshot())] == ["case03", "case02"]
    assert quick_training_cases(second, second.snapshot()) == []
