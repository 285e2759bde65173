import numpy as np
import pytest

from engine.assist.model_choice import drafting_model
from engine.assist.predictions import Prediction
from engine.project.review_state import set_state
from engine.project.session import EditSession
from engine.runner.models import study_model
from engine.studies.study import Study
from tests.cohorts import blob_project, is_ground_truth
from tests.engine.assist.modelled import dice, free_and_reserved, stored, truth
from tests.engine.editing.projects import dot


def test_drafts_stay_apart_until_accepted_and_count_only_once_approved(cli, project):
    free, reserved = free_and_reserved(project)
    listed = cli("draft", project.root, "--json").json
    assert [row["id"] for row in listed["cases"]] == free
    assert [row["id"] for row in listed["problems"]] == reserved != []
    assert all(project.case(case).mask is None for case in free)

    assert cli("draft", project.root, free[0], "--accept").code == 0
    assert dice(stored(project, free[0]) == 5, truth(free[0]) == 5) > 0.9
    with EditSession(project, free[0]) as session:
        dot(session, (0, 0, 0))
        session.save()
    versions = cli("versions", project.root, free[0], "--json").json["versions"]
    assert [version["model_help"] for version in versions] == ["draft", "draft"]
    assert not is_ground_truth(project.case(free[0]))
    assert is_ground_truth(set_state(project, free[0], "approved"))


def test_a_draft_can_be_accepted_by_label_and_slice(cli, project):
    case = free_and_reserved(project)[0][0]
    cli("draft", project.root, case, "--accept", "--labels", "1", "--slices", "5,6")
    mask = stored(project, case)
    assert np.unique(mask).tolist() == [0, 1]
    assert np.flatnonzero(mask.any(axis=(0, 1))).tolist() == [4, 5]


def test_a_test_case_is_drafted_only_on_request_and_can_be_taken_back(cli, project):
    refused = cli("draft", project.root, "case33", "--accept")
    assert (refused.code, "reserved for testing" in refused.err) == (2, True)
    assert len(project.case("case33").versions) == 1

    cli("draft", project.root, "case33", "--accept", "--include-test")
    assert project.case("case33").mask.model_help == "draft"
    cli("versions", project.root, "case33", "--restore", 1)
    assert project.case("case33").mask.model_help == "none"
    assert is_ground_truth(project.case("case33"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--accept", "--labels", "2"], "has no label 2"),
        (["--accept", "--slices", "13"], "slices 1 to 12"),
        (["--labels", "1"], "Add --accept"),
        (["--model", "nothing.onnx"], "no such model"),
    ],
)
def test_bad_options_are_refused(cli, project, options, words):
    outcome = cli("draft", project.root, *options)
    assert (outcome.code, words in outcome.err) == (2, True)


def test_a_model_of_other_structures_is_refused(cli, project):
    model = study_model(Study.open(project))
    project.put_labels([project.info.labels[0].model_copy(update={"name": "Liver"})])
    assert "the project calls it 'Liver'" in cli("draft", project.root, "--model", model).err


def test_a_damaged_stored_draft_is_made_again(project):
    predictor, case = drafting_model(project), project.case("case40")
    first = predictor.predict(case, "draft")
    (project.case_folder(case.id) / "prediction-draft.npz").write_bytes(b"PK broken")
    assert np.array_equal(predictor.predict(case, "draft").labels, first.labels)


def test_probabilities_at_a_coarser_spacing_land_on_the_right_voxels():
    ramp = np.broadcast_to(np.uint8([0, 100, 200, 200])[:, None, None], (4, 1, 1))
    prediction = Prediction(np.zeros((8, 2, 2), np.uint8), [7], np.stack([255 - ramp, ramp]))
    # Fine voxels 1 to 4 lie a quarter, three quarters, five and seven quarters of a coarse voxel along.
    sampled = prediction.probability(7, (slice(1, 5), slice(0, 1), slice(1, 2)))
    assert 255 * sampled.ravel() == pytest.approx([25, 75, 125, 175])


def test_clicks_work_before_any_model_exists(cli, tmp_path):
    project = blob_project(tmp_path, 2)
    project.save_mask("case00", np.zeros((16, 16, 12), np.uint8), "edited", 1)
    middle = np.argwhere(truth("case00") == 5).mean(axis=0).astype(int) + 1
    assert cli("click", tmp_path, "case00", "--inside", ",".join(map(str, middle))).code == 0
    assert dice(stored(project, "case00") == 1, truth("case00") > 0) > 0.7
    assert project.case("case00").mask.model_help == "none"
    assert "from 1,1,1 to 16,16,12" in cli("click", tmp_path, "case00", "--inside", "0,1,1").err


def test_clicks_use_the_model_except_on_a_test_case(cli, project):
    free, reserved = free_and_reserved(project)
    for case, expected in ((free[0], "draft"), (reserved[0], "none")):
        middle = np.argwhere(truth(case) == 5).mean(axis=0).astype(int) + 1
        cli("click", project.root, case, "--label", 5, "--inside", ",".join(map(str, middle)))
        assert project.case(case).mask.model_help == expected
