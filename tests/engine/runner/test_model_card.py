import pytest

from engine.core.progress import no_progress
from engine.runner.models import model_card
from engine.studies.design import design_study
from engine.studies.preparing import prepare_cases
from engine.studies.request import StudyRequest
from engine.studies.runs import RunResult
from tests.cohorts import blob_project


def test_the_card_sums_up_the_pool_and_no_test_case(tmp_path):
    request = StudyRequest(sizes=(4,), steps=1, test_cases=("case00", "case01"))
    study = design_study(blob_project(tmp_path, 8), request).store()
    prepare_cases(study, study.record.cases, no_progress)
    card = model_card(study, study.runs[0], RunResult(overlaps={}, seconds=1, device="cpu"))
    assert card.dice is None
    assert [(each.mask_count, each.sizes) for each in card.usual_masks.structures] == [
        (6, pytest.approx((0.448, 0.448))),
        (6, pytest.approx((0.064, 0.064))),
    ]
