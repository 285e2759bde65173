"""The papers' protocols and training rules, and their way to a model that segments."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
import torch

from engine.assist.assistance import Assistance
from engine.core.progress import no_progress
from engine.imaging.grid import Grid
from engine.imaging.volume import Volume
from engine.preprocessing.pipeline import prepare_image
from engine.project.project import Project
from engine.studies.design import design_study
from engine.studies.preparing import prepare_cases
from engine.studies.recipes import load_recipe
from engine.studies.request import StudyRequest
from engine.studies.split import default_sizes, split_cases
from engine.studies.study import Study
from engine.studies.training_settings import NetworkShape
from engine.training import trainer as trainer_module
from engine.training.sampling import Sampler
from engine.training.schedule import plateau_reduction
from engine.training.weights import load_network
from tests.cohorts import blob_project, write_blob_files

pytestmark = pytest.mark.slow

MS_SIZES = (10, 25, 30, 40, 50, 60, 70, 80, 90, 100, 120, 150, 250, 400, 500, 800)
PROSTATE_SIZES = (8, 16, 24, 32, 40, 80, 120, 160, 200, 240, 280, 320)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return blob_project(tmp_path_factory.mktemp("project"), count=20)


def drafted(project, **request):
    return design_study(project, StudyRequest(**request))


def split_of(recipe, count):
    protocol = load_recipe(recipe).protocol
    split = split_cases({str(case): str(case) for case in range(count)}, protocol)
    return (len(split.pool), len(split.validation), len(split.test)), default_sizes(len(split.pool), protocol)


def test_the_papers_own_cohorts_get_their_splits_and_sizes():
    assert split_of("ms-brain", 1000) == ((800, 100, 100), MS_SIZES)
    assert split_of("prostate", 400) == ((320, 0, 80), PROSTATE_SIZES)


def test_sizes_are_scaled_to_the_cohort():
    assert split_of("ms-brain", 200) == ((160, 20, 20), tuple(size // 5 for size in MS_SIZES))
    assert split_of("prostate", 50) == ((40, 0, 10), tuple(size // 8 for size in PROSTATE_SIZES))


def test_ms_runs_are_repeated_four_times_for_500_epochs(project):
    study = drafted(project, protocol="ms-brain", network="ms-brain", sizes=(2, 16))
    # A case has 12 slices, and a batch 8.
    assert sorted((run.size, run.repeat, run.steps) for run in study.runs) == [
        (size, repeat, 500 * size * 12 // 8) for size in (2, 16) for repeat in (1, 2, 3, 4)
    ]
    training = study.record.plan.training
    assert (training.optimiser, training.learning_rate) == ("nesterov", 0.01)


def test_prostate_runs_are_scored_on_every_remaining_patient(project):
    study = drafted(project, recipe="prostate", sizes=(3, 16))
    small, large = study.runs
    assert (small.steps, large.steps) == (12_000, 96_000)
    # Three cases come from two patients, whose fourth case is on neither side.
    assert (len(small.test_cases), len(large.test_cases)) == (16, 4)
    for run in study.runs:
        trained, scored = (
            {study.groups[case] for case in each} for each in (run.train_cases, run.test_cases)
        )
        assert trained.isdisjoint(scored)
    training = study.record.plan.training
    assert (training.optimiser, training.learning_rate, training.batch_size) == ("adam", 0.001, 32)


def test_independent_subsets_are_drawn_afresh_for_each_size(project):
    def is_nested(**request):
        study = drafted(project, sizes=(2, 4, 6, 8), steps=1, test_share=0.2, **request)
        runs = sorted(study.runs, key=lambda run: run.size)
        assert [len(set(run.train_cases)) for run in runs] == [2, 4, 6, 8]
        return all(
            set(small.train_cases) < set(large.train_cases) for small, large in itertools.pairwise(runs)
        )

    assert is_nested() and not is_nested(independent_subsets=True)


def test_the_prostate_recipe_normalises_over_the_whole_image(project):
    settings = drafted(project, recipe="prostate", sizes=(2,)).record.plan.preprocessing
    scan = np.zeros((256, 256, 4))
    scan[:64] = 80
    image = prepare_image([Volume(scan, Grid.from_spacing(scan.shape, (1, 1, 3)))], settings)
    assert (image.min(), image.max()) == pytest.approx((-(3**-0.5), 3**0.5), abs=0.002)


def test_each_ms_patch_is_a_lesions_slice_in_one_of_eight_poses(project):
    study = drafted(project, network="ms-brain", sizes=(1,))
    prepare_cases(study, study.runs[0].train_cases, no_progress)
    job = study.job(study.runs[0])
    sampler = Sampler(job.train, job.plan, job.label_classes, 0, torch.device("cpu"))
    batches = [sampler.batch(step, 1) for step in range(10)]
    assert all((batch.targets[:, 2].sum(dim=(1, 2, 3)) == 16).all() for batch in batches)
    slices = job.train[0].voxels()[0].astype(np.float32)
    poses = [np.rot90(side, turns, (1, 2)) for side in (slices, slices[..., ::-1]) for turns in range(4)]
    seen = {
        next(index for index, pose in enumerate(poses) if (pose == image.numpy()[0]).all(axis=(1, 2)).any())
        for batch in batches
        for image in batch.images
    }
    assert len(seen) == 8


def test_a_named_test_set_and_steps_override_the_prostate_protocol(project):
    study = drafted(project, recipe="prostate", sizes=(3, 16), test_cases=("case00", "case01"), steps=7)
    assert [(run.test_cases, run.steps) for run in study.runs] == [(("case00", "case01"), 7)] * 2


@pytest.mark.parametrize(
    ("epoch_losses", "factor"),
    [
        ([1] * 15, 1),
        ([1] * 16, 0.4),
        ([1] * 31, 0.16),
        ([1] * 15 + [0.9] * 15, 1),
        (np.linspace(1, 0.5, 60), 1),
    ],
)
def test_the_rate_falls_after_15_epochs_without_a_lower_loss(epoch_losses, factor):
    losses = np.repeat(epoch_losses, 3).astype(np.float32)
    assert plateau_reduction(load_recipe("ms-brain").training, losses, 3) == pytest.approx(factor)


@pytest.fixture
def narrow_ms_job(project, tmp_path):
    """Two thin stages, since only the loop is under test."""
    study = drafted(project, protocol="ms-brain", network="ms-brain", sizes=(2,), steps=60)
    prepare_cases(study, study.record.cases, no_progress)
    job = study.job(study.runs[0])
    plan = job.plan.model_copy(update={"network": NetworkShape(widths=(4, 8), strides_zyx=((1, 2, 2),))})
    return replace(job, plan=plan, run=replace(job.run, folder=tmp_path))


def test_the_loop_lowers_the_rate_on_a_plateau(narrow_ms_job, monkeypatch):
    rates = []

    def stuck(network, optimiser, *_):
        return lambda *batch: rates.append(optimiser.rate.item()) or torch.ones(2)

    monkeypatch.setattr(trainer_module, "make_training_step", stuck)
    trainer_module.Trainer(narrow_ms_job, torch.device("cpu")).train()
    # An epoch is 3 steps, and the first sets the loss to beat.
    assert rates == pytest.approx([0.01] * 48 + [0.004] * 12)


def test_the_weights_that_did_best_on_validation_are_kept(narrow_ms_job, monkeypatch):
    trainer, seen = trainer_module.Trainer(narrow_ms_job, torch.device("cpu")), []

    def best_at_update_21(network, batch):
        seen.append((done := int(trainer._optimiser.state["count"]), network.head.bias.clone()))
        return torch.tensor(abs(done - 21.0)), None

    monkeypatch.setattr(trainer, "_loss", SimpleNamespace(of_batch=best_at_update_21))
    trainer.train()
    kept = load_network(narrow_ms_job.plan, 2, narrow_ms_job.run.weights_path).head.bias
    assert torch.equal(kept, dict(seen)[21])
    assert not torch.equal(kept, dict(seen)[60])


@pytest.mark.parametrize(("network", "steps"), [("ms-brain", 2), ("prostate", 60)])
def test_an_exported_model_predicts_what_its_study_scored(cli, tmp_path, network, steps):
    source, root, model = write_blob_files(tmp_path / "source", 6), tmp_path / "project", tmp_path / "m.onnx"
    assert cli("import", root, source).code == 0
    options = ("--protocol", network, "--network", network, "--sizes", 4, "--repeats", 1, "--steps", steps)
    result = cli("study", root, *options, "--workers", 1, "--json").json
    assert cli("export", root, model).code == 0
    assert cli("segment", model, source / "images", "--out", tmp_path / "out").code == 0
    scored = cli("evaluate", tmp_path / "out", source / "labels", "--json").json["cases"]

    study = Study.open(Project.open(root))
    (run,) = study.runs
    dice = [
        [each["dice"] for each in case["labels"].values()] for case in scored if case["id"] in run.test_cases
    ]
    assert np.mean(dice) == pytest.approx(result["runs"][0]["dice"], abs=0.01)
    assert np.mean(dice) > 0
    for case in run.test_cases:
        written = np.asarray(nib.load(tmp_path / "out" / f"{case}.nii.gz").dataobj)
        assert np.mean(written == Assistance(study.project).scored_prediction(study, run, case).voxels) > 0.99
