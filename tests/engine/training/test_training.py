import copy
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from onnx.reference import ReferenceEvaluator

from engine.core.progress import no_progress
from engine.inference.card import ModelCard
from engine.studies.design import design_study
from engine.studies.preparing import prepare_cases
from engine.studies.recipes import load_recipe
from engine.studies.request import StudyRequest
from engine.training import trainer as trainer_module
from engine.training.intensity_augmentation import augment_intensity
from engine.training.jobs import run_job
from engine.training.losses import Loss
from engine.training.networks.segmenter import build_network
from engine.training.onnx_export import write_model
from engine.training.optimisers import Optimiser
from engine.training.sampling import Sampler
from engine.training.schedule import augmentation_need
from engine.training.scoring import score_case, scoring_seconds
from engine.training.spatial_augmentation import SpatialTransform
from engine.training.weights import load_network
from tests.cohorts import blob_project

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    project = blob_project(tmp_path_factory.mktemp("project"), count=6)
    study = design_study(project, StudyRequest(sizes=(4,), steps=12))
    prepare_cases(study, study.record.cases, no_progress)
    return study.job(study.runs[0])


def in_folder(job, folder):
    return replace(job, run=replace(job.run, folder=folder))


@pytest.mark.parametrize(
    ("recipe", "reference"),
    [
        ("prostate", lambda weights: torch.optim.Adam(weights, 0.01)),
        ("ms-brain", lambda weights: torch.optim.SGD(weights, 0.01, momentum=0.9, nesterov=True)),
    ],
)
def test_optimisers_agree_with_torchs(recipe, reference):
    torch.manual_seed(0)
    ours = torch.nn.Linear(4, 3)
    theirs = copy.deepcopy(ours)
    optimisers = Optimiser(ours, load_recipe(recipe).training), reference(theirs.parameters())
    optimisers[0].rate.fill_(0.01)
    for batch in torch.randn(20, 5, 4):
        for network, optimiser in zip((ours, theirs), optimisers, strict=True):
            network.zero_grad()
            network(batch).square().mean().backward()
            optimiser.step()
    torch.testing.assert_close(ours.weight, theirs.weight, atol=1e-5, rtol=1e-4)


def test_cross_entropy_agrees_with_torchs():
    logits, classes = torch.randn(2, 3, 4, 5, 6), torch.randint(3, (2, 4, 5, 6))
    target = torch.nn.functional.one_hot(classes, 3).movedim(-1, 1).float()
    expected = torch.nn.functional.cross_entropy(logits, classes)
    loss, dice = Loss("cross_entropy_and_dice", [(1,), (2,)], CPU)(logits, target)
    torch.testing.assert_close(loss - (1 - dice), expected)


def test_few_cases_get_full_augmentation_however_large_their_scans(job):
    large = job.plan.model_copy(update={"patches_per_scan": 1000})
    assert augmentation_need(large, size=2, steps=2000) == 1
    assert augmentation_need(large, size=2000, steps=2000) == 0.3


def test_training_and_inference_order_the_voxels_alike(job):
    network = build_network(job.plan, job.label_count).eval()
    image = torch.randn(1, 1, *job.plan.tiling.patch_zyx)
    torch.testing.assert_close(network.arrange(network(image)), network.logits(image).softmax(dim=1))


def random_transforms(job):
    random, plan = np.random.default_rng(0), job.plan
    return [
        SpatialTransform.random(random, plan, plan.training.augmentation, plan.tiling.patch_zyx, 1)
        for _ in range(30)
    ]


def test_a_warp_moves_scan_and_mask_together(job):
    for transform in random_transforms(job):
        classes = torch.randint(2, (1, 14, 20, 18)).half()
        patch = transform.cut(torch.cat([classes, classes]), np.array([5, 9, 12]), torch.ones(1))
        assert patch.shape == (2, *job.plan.tiling.patch_zyx) and patch.any()
        torch.testing.assert_close(patch[0], patch[1])


def test_a_warp_keeps_the_middle_of_the_patch_near_the_middle(job):
    centre = np.array([30, 32, 34])
    offsets = np.moveaxis(np.indices((64, 64, 64)), 0, -1) + 0.5 - centre
    ramps = torch.from_numpy(offsets / job.plan.tiling.patch_zyx).movedim(-1, 0)
    for transform in random_transforms(job):
        patch = transform.cut(torch.cat([ramps, 0 * ramps[:1]]), centre, torch.ones(1))
        assert patch.mean(dim=(1, 2, 3)).abs().max() < 0.05


@pytest.mark.parametrize("axis", range(3))
def test_a_warp_that_moves_nothing_is_a_crop_even_past_the_scans_edge(axis):
    patch_zyx, voxels = (4, 7, 10), torch.randint(3, (2, 6, 6, 6)).half()
    sides = [np.linspace(-0.5, 0.5, 4) * (size - 1) for size in np.delete(patch_zyx, axis)]
    still = SpatialTransform(patch_zyx, axis=axis, lattice=np.stack(np.meshgrid(*sides, indexing="ij"), -1))
    padded = np.pad(voxels[0].float(), 5)[4:8, 6:13, 3:13]
    patch = still.cut(voxels, np.array([1, 4.5, 3]), torch.tensor([1.0, 2]))
    np.testing.assert_allclose(patch[0], padded, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 9, 2), (8, 8, 8)])
def test_blank_and_tiny_patches_stay_numbers_when_their_intensity_changes(job, shape):
    random = np.random.default_rng(0)
    for _ in range(30):
        assert (
            augment_intensity(
                torch.full((2, 1, *shape), -2.0), job.plan, job.plan.training.augmentation, random, 1
            )
            .isfinite()
            .all()
        )


def test_levelling_shows_a_dim_scan_like_a_bright_one(job):
    network, seen = build_network(job.plan, job.label_count), []
    network.stem.register_forward_pre_hook(lambda _, cells: seen.append(cells[0]))
    image = 3 * torch.randn(1, 1, *job.plan.tiling.patch_zyx)
    for each in (image, 2 * image + 5):
        network.eval().logits(each)
    (dim, bright), (mean, spread) = (cells[:, :-2] for cells in seen), seen[1][0, -2:]
    torch.testing.assert_close(dim, bright, atol=0.02, rtol=0)
    assert (float(mean.mean()), float(spread.mean())) == pytest.approx((5, 6), abs=0.4)


def test_an_exported_network_levels_a_window_of_another_size_alike(job, tmp_path):
    run = in_folder(job, tmp_path).run
    run_job("cpu", replace(job, run=run))
    card = ModelCard.model_construct(channels=("image",), labels=(None,) * job.label_count)
    with warnings.catch_warnings(action="ignore"):
        write_model(job.plan, card, run.weights_path, tmp_path / "model.onnx")
    window = torch.randn(1, 1, *np.add(job.plan.tiling.patch_zyx, job.plan.tiling.multiple_zyx))
    exported = ReferenceEvaluator(str(tmp_path / "model.onnx")).run(None, {"image": window.numpy()})[0]
    with torch.no_grad():
        expected = load_network(job.plan, job.label_count, run.weights_path)(window)
    np.testing.assert_allclose(exported, expected, atol=1e-3)


def test_timing_a_large_scan_runs_the_network_on_only_a_few_windows(job):
    tiling = job.plan.tiling.model_copy(update={"patch_zyx": job.plan.tiling.multiple_zyx})
    tiled = replace(job, plan=job.plan.model_copy(update={"tiling": tiling}))
    network, windows = build_network(job.plan, job.label_count).eval(), []
    network.register_forward_pre_hook(lambda _, window: windows.append(window))
    score_case(network, job.test[0], tiled)
    assert len(windows) > 20
    windows.clear()
    assert scoring_seconds(network, job.test[0], tiled) > 0
    assert len(windows) == 3


def test_cases_streamed_from_disk_give_the_same_batches(job, monkeypatch):
    resident = Sampler(job.train, job.plan, job.label_classes, 0, CPU)
    monkeypatch.setattr("engine.training.sampling._RESIDENT_HOST_BYTES", 0)
    monkeypatch.setattr("engine.training.sampling._MAX_OPEN_MAPS", 1)
    streamed = Sampler(job.train, job.plan, job.label_classes, 0, CPU)
    for step in range(5):
        torch.testing.assert_close(streamed.batch(step, 1), resident.batch(step, 1), rtol=0, atol=0)


def test_an_interrupted_run_resumes_to_the_same_weights(job, tmp_path, monkeypatch):
    whole, interrupted = in_folder(job, tmp_path / "whole"), in_folder(job, tmp_path / "interrupted")
    run_job("cpu", whole)
    monkeypatch.setattr(trainer_module, "CHECKPOINT_INTERVAL_S", -1)
    monkeypatch.setattr(trainer_module, "_REPORT_INTERVAL_S", -1)
    step, taken = trainer_module.Trainer.step, []

    def step_but_fail_once(trainer, index):
        taken.append(index)
        if len(taken) == 8:
            raise KeyboardInterrupt
        step(trainer, index)

    monkeypatch.setattr(trainer_module.Trainer, "step", step_but_fail_once)
    with pytest.raises(KeyboardInterrupt):
        run_job("cpu", interrupted)
    run_job("cpu", interrupted)
    assert taken == [*range(8), *range(7, 12)]
    assert interrupted.run.weights_path.read_bytes() == whole.run.weights_path.read_bytes()


def test_a_diverged_run_records_its_cause(job, tmp_path):
    training = job.plan.training.model_copy(update={"learning_rate": 1e38})
    doomed = replace(in_folder(job, tmp_path), plan=job.plan.model_copy(update={"training": training}))
    run_job("cpu", doomed)
    assert "diverged" in doomed.run.result().failure
    assert doomed.run.result().dice() is None
