import numpy as np
import pytest
from scipy import ndimage

from engine.assist import out_of_fold
from engine.assist.review_queue import ReviewQueue
from engine.project.project import Project
from tests.cohorts import add_blob
from tests.engine.assist.modelled import put_mask, put_model, truth
from tests.engine.report.made_studies import TEST_CASES, write_result


@pytest.fixture
def trained_runs(monkeypatch):
    """Each quick fold gets the threshold model in place of training."""
    trained = []

    def train(study, runs, pool, activity, progress):
        for run in runs:
            write_result(run)
            put_model(study, run)
            trained.append(run)
            yield run, run.result()

    monkeypatch.setattr(out_of_fold, "trained", train)
    return trained


def skipped(mask):
    mask[:, :, 5:7] = 0
    return mask


def with_island(mask):
    mask[14:, 14:, 9:] = 5
    return mask


def with_patch(mask):
    x, y, z = np.argwhere(mask).min(axis=0)
    mask[x : x + 2, y : y + 5, z : z + 5] = 0
    return mask


FAULTS = {
    "case00": (lambda mask: np.roll(mask, 2, axis=1), "shifted by 2 mm"),
    "case03": (lambda mask: np.array([0, 5, 0, 0, 0, 1], np.uint8)[mask], "seem swapped"),
    "case06": (skipped, "skips axial slices 6 to 7"),
    "case09": (lambda mask: np.where(mask, mask, ndimage.binary_dilation(mask)), "larger than the model"),
    "case12": (lambda mask: mask * (mask != 5), "Core is missing"),
    "case15": (with_island, "Core has a stray island of 0.012 ml"),
    "case33": (with_patch, "sure that a patch of"),
}


def test_each_kind_of_fault_comes_first_with_its_reason_and_place(cli, project, trained_runs):
    for case, (spoil, _) in FAULTS.items():
        put_mask(project, case, spoil(truth(case)).astype(np.uint8))
    rows = cli("review", project.root, "--json").json["cases"]

    assert len(rows) == 36
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    assert {row["id"] for row in rows[: len(FAULTS)]} == FAULTS.keys()
    for row in rows[: len(FAULTS)]:
        spoil, words = FAULTS[row["id"]]
        voxel = tuple(number - 1 for number in row["slices"])
        assert words in row["reason"]
        assert ndimage.binary_dilation(spoil(truth(row["id"])) != truth(row["id"]))[voxel], row
    assert not any(row["suspect"] for row in rows[len(FAULTS) + 1 :])


def test_no_case_is_modeld_by_a_model_that_saw_its_patient(project, trained_runs):

    from engine.assist.out_of_fold import assign_out_of_fold_models
    from engine.core.progress import no_progress
    from engine.runner.local_workers import Hardware
    from engine.studies.study import Study

    snapshot = project.snapshot()
    models = assign_out_of_fold_models(
        project, snapshot, ("image",), project.info.labels, Hardware(1), None, no_progress
    )

    groups, largest = project.snapshot().groups, Study.open(project).results()[-1][0]
    seen_by = {model: fold.mask_digests for model, fold in out_of_fold.stored_folds(project).items()}
    for model, case_ids in models.items():
        seen = seen_by.get(model, largest.train_cases)
        assert not {groups[case] for case in seen} & {groups[case] for case in case_ids}
    assert sorted(case for case_ids in models.values() for case in case_ids) == sorted(snapshot.labelled())
    assert [case_ids for model, case_ids in models.items() if model.parent == largest.folder] == [
        list(TEST_CASES)
    ]


def test_a_second_review_trains_nothing_and_forgets_a_mended_fault(cli, project, trained_runs):
    put_mask(project, "case06", skipped(truth("case06")))
    assert "case06" in cli("review", project.root).out.splitlines()[1]
    first_entry, trained = ReviewQueue.load(project).entries[0], len(trained_runs)

    assert not first_entry.is_about(put_mask(project, "case06", truth("case06")))
    rows = cli("review", project.root, "--json").json["cases"]
    assert len(trained_runs) == trained == 4
    assert not next(row for row in rows if row["id"] == "case06")["suspect"]

    cli("review", project.root, "--steps", 7)
    assert [run.steps for run in trained_runs[trained:]] == [7] * 4
    assert len(out_of_fold.stored_folds(project)) == 4


def test_a_mask_changed_at_the_reviews_prompting_is_marked(cli, project, trained_runs):
    put_mask(project, "case33", skipped(truth("case33")))
    rows = cli("review", project.root, "--json").json["cases"]
    last = rows[-1]["id"]
    assert put_mask(project, "case33", with_patch(truth("case33"))).mask.model_help == "hint"
    assert put_mask(project, last, with_patch(truth(last))).mask.model_help == "none"


def test_too_few_masks_are_refused_in_words(cli, tmp_path):
    project = Project.open_or_create(tmp_path)
    add_blob(project, 0, labelled=False)
    assert "no case has a mask" in cli("review", tmp_path).err
    add_blob(project, 1)
    outcome = cli("review", tmp_path)
    assert (outcome.code, "at least two patients" in outcome.err) == (2, True)
