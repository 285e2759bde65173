"""A ladder out to nnU-Net and back. The summaries are laid out as nnU-Net 2.8 writes them."""

import json

import nibabel as nib
import numpy as np
import pytest

from engine.studies.study import Study
from tests.cohorts import add_blob, blob_case, blob_project

pytestmark = pytest.mark.usefixtures("instant_training")


@pytest.fixture
def project(cli, tmp_path):
    project = blob_project(tmp_path / "project", 20)
    assert (
        cli("study", project.root, "--name", "s", "--sizes", "2,4,8", "--steps", 1, "--target", 0.7).code == 0
    )
    return project


@pytest.fixture
def dataset(cli, project, tmp_path):
    assert cli("export-nnunet", project.root, tmp_path / "Dataset007_Blobs", "--ladder").code == 0
    return tmp_path / "Dataset007_Blobs"


def train(dataset, folds=None):
    """Writes summaries in which label 1 has Dice size / 10, and label 2 is perfect."""
    model = dataset.with_name("results") / dataset.name / "nnUNetTrainer__nnUNetPlans__2d"
    for number, split in enumerate(json.loads((dataset / "splits_final.json").read_text())):
        if folds is None or number in folds:
            size = len(split["train"])
            counts = {
                "1": {"TP": size, "FP": 10 - size, "FN": 10 - size},
                "2": {"TP": 5, "FP": 0, "FN": 0, "IoU": np.nan},
            }
            cases = [{"reference_file": f"C:\\gt\\{stem}.nii.gz", "metrics": counts} for stem in split["val"]]
            (fold := model / f"fold_{number}" / "validation").mkdir(parents=True, exist_ok=True)
            (fold / "summary.json").write_text(json.dumps({"metric_per_case": cases}))
            description = str(json.loads((dataset / "dataset.json").read_text()))
            debug = {"dataset_json": description, "num_epochs": "5", "num_iterations_per_epoch": "250"}
            fold.with_name("debug.json").write_text(json.dumps(debug))
    return model


def test_each_run_is_one_fold_on_the_masks_that_the_study_pinned(cli, project, tmp_path):
    cli("clean", project.root, "grow", "case00")
    cli("export-nnunet", project.root, tmp_path / "out", "--ladder")
    splits = json.loads((tmp_path / "out" / "splits_final.json").read_text())
    runs = Study.open(project).runs
    assert sorted((each["train"], each["val"]) for each in splits) == sorted(
        (list(run.train_cases), list(run.test_cases)) for run in runs
    )
    written = np.asarray(nib.load(tmp_path / "out" / "labelsTr" / "case00.nii.gz").dataobj)
    np.testing.assert_array_equal(written > 0, blob_case(0)[1] > 0)


def test_the_summaries_come_back_as_a_curve_though_the_study_has_moved_on(cli, project, dataset, tmp_path):
    add_blob(project, 50)
    cli("study", project.root, "--name", "s", "--refresh", "--sizes", 3)
    back = cli("import-results", project.root, train(dataset).parents[1], "--json").json
    assert back["labels"]["1"]["curve"] == [
        {"size": size, "score": pytest.approx(size / 10)} for size in (2, 4, 8)
    ]
    assert [each["score"] for each in back["labels"]["5"]["curve"]] == [1, 1, 1]
    assert (back["name"], back["target"], back["runs"][0]["steps"]) == ("s-nnunet-2d", 0.7, 1250)
    compared = cli("compare", project.root, "s", "s-nnunet-2d", "--json").json
    assert [each["size"] for each in compared["sizes"]] == [2, 4, 8]
    assert cli("clear", project.root).code == 0
    assert "holds its models" in cli("export", project.root, tmp_path / "model.onnx").err
    assert "export that ladder again" in cli("study", project.root, "--name", back["name"], "--sizes", 5).err


def test_later_folds_are_added_by_importing_again(cli, project, dataset):
    first = cli("import-results", project.root, train(dataset, range(3)), "--json")
    assert ([each["size"] for each in first.json["curve"]], "3 of 6 folds" in first.err) == ([2], True)
    assert len(cli("import-results", project.root, train(dataset), "--json").json["curve"]) == 3
    assert len(Study.all(project)) == 2


def other_cases(model):
    (model / "fold_1/validation/summary.json").write_bytes(
        (model / "fold_0/validation/summary.json").read_bytes()
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (other_cases, "scores other cases"),
        (lambda model: (model / "fold_1/validation/summary.json").write_text('{"metric_per'), "cut off"),
        (lambda model: (model / "fold_1/debug.json").write_text("{}"), "different exports"),
        (lambda model: (model / "fold_1").rename(model / "fold_9"), "folds 0 to 5"),
    ],
)
def test_results_that_are_not_of_the_ladder_are_refused_and_nothing_is_stored(
    cli, project, dataset, spoil, cause
):
    spoil(model := train(dataset))
    assert cause in cli("import-results", project.root, model).err
    assert len(Study.all(project)) == 1
