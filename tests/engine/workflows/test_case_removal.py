import nibabel as nib
import numpy as np
import pytest

from engine.assist.batch import Batch
from engine.assist.out_of_fold import Fold
from engine.assist.review_queue import ReviewEntry, ReviewQueue
from engine.assist.second_reader import draw_sample
from engine.project.review_state import set_state
from engine.project.session import EditSession
from engine.studies.study import Study
from tests.cohorts import add_blob, blob_project
from tests.engine.editing.projects import dot


@pytest.fixture
def project(tmp_path):
    return blob_project(tmp_path / "project", 16)


def ids(project):
    return [case.id for case in project.cases()]


def test_removing_says_what_is_lost_and_keeps_the_last_stroke(cli, project):
    with EditSession(project, "case03") as session:
        dot(session, (0, 0, 0))
    assert (
        "loses 2 scans and 3 mask versions"
        in cli("remove", project.root, "case03", "case04", "--dry-run").err
    )
    assert len(ids(project)) == 16
    assert cli("remove", project.root, "case03", "case04", "case03", "--json").json["removed"] == [
        "case03",
        "case04",
    ]
    assert len(ids(project)) == len(list(project.root.rglob("scan-*"))) == 14
    (kept,) = project.root.glob("removed/*/*")
    assert (kept.name, np.asarray(nib.load(kept).dataobj)[0, 0, 0]) == ("case03.nii.gz", 5)
    assert cli("check", project.root).code == 0
    assert len(add_blob(project, 3).versions) == 1


def test_one_bad_case_stops_the_whole_removal(cli, project):
    assert "has no case 'nobody'" in cli("remove", project.root, "case00", "nobody").err
    with EditSession(project, "case01"):
        assert "being edited" in cli("remove", project.root, "case00", "case01").err
    assert len(ids(project)) == 16


def test_the_second_readers_copy_goes_too(cli, project):
    second = draw_sample(project, 5)
    first, *others = ids(second)
    assert "second reader" in cli("remove", project.root, first).err
    assert ids(second) == others


@pytest.mark.usefixtures("instant_training")
def test_a_study_is_named_before_and_says_so_after(cli, project):
    run = cli("study", project.root, "--name", "s", "--sizes", 4, "--steps", 1, "--json").json["runs"][0]
    trained, study = run["train_cases"][0], Study.open(project)
    with study.stopped("test"):
        assert "is running" in cli("remove", project.root, trained).err
    cli("export-nnunet", project.root, project.root.with_name("Dataset501_S"), "--ladder")
    said = cli("remove", project.root, trained).err
    assert all(words in said for words in ("Study 's' uses 1 case", "predicted masks", "nnU-Net"))
    assert not study.prepared(trained).exists()
    assert "no longer holds" in cli("study", project.root, "--name", "s", "--json").json["notes"][0]
    assert cli("report", project.root, "--out", project.root.with_name("report.html")).code == 0
    assert study.record.cases[trained].mask_digest in project.info.removed_masks


@pytest.mark.usefixtures("instant_training")
def test_no_copy_of_a_scan_stays_in_a_study_that_had_dropped_it(cli, project):
    cli("study", project.root, "--name", "s", "--sizes", 4, "--steps", 1)
    before = Study.open(project)
    pseudo_labelled = before.runs[0].folder.with_name("size4-of-old") / "teachers" / "0" / "0.npy"
    pseudo_labelled.parent.mkdir(parents=True)
    pseudo_labelled.touch()
    set_state(project, "case03", "excluded")
    cli("study", project.root, "--name", "s", "--refresh")
    assert before.prepared("case03").exists()
    assert "stay in study 's'" in cli("remove", project.root, "case03").err
    assert not any(path.exists() for path in (*before.prepared("case03").paths, pseudo_labelled))
    assert before.prepared("case04").exists()


def test_no_labelling_aid_keeps_a_removed_case(cli, project):
    learned_from = {
        "cache/quick-model/quick-1": "case03",
        "labelling/review/fold-1": "case03",
        "labelling/review/fold-2": "case04",
    }
    for name, case in learned_from.items():
        Fold(channels=("T1",), label_values=(1,), mask_digests={case: ""}).write(
            project.root / f"{name}.json"
        )
        (project.root / f"{name}.onnx").touch()
    Batch(cases=("case03", "case04")).save(project)
    entry = ReviewEntry(id="case03", score=4, is_suspect=True, reason="", voxel=(0, 0, 0), mask_digest="")
    ReviewQueue(entries=(entry,)).save(project)
    cli("remove", project.root, "case03")
    files = [path for path in project.root.rglob("*") if path.is_file()]
    assert [path for path in files if b"case03" in path.read_bytes()] == []
    assert [path.stem for path in files if path.suffix == ".onnx"] == ["fold-2"]
    assert Batch.load(project).cases == ("case04",)
