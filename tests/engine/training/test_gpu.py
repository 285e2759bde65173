"""The CUDA path, and as much of it as a CPU can check. Needs only what a training worker needs."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from engine.imaging.grid import Grid
from engine.imaging.modality import ChannelProfile
from engine.imaging.volume import Volume
from engine.inference.out_of_distribution import TrainingRange
from engine.preprocessing.pipeline import prepare_image
from engine.project.records import Label
from engine.studies.fingerprint import Fingerprint, StructureMeasures
from engine.studies.planning import make_plan
from engine.studies.prepared import PreparedCase
from engine.studies.recipes import load_recipe
from engine.studies.runs import Job, Run
from engine.studies.training_settings import TRAINING_REVISION
from engine.training import hardware, optimisers, steps
from engine.training.jobs import run_job
from engine.training.trainer import Trainer

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
EDGE = 32


def box_job(folder, recipe="fast", steps=60):
    ones, extent = np.ones((1, 3)), (EDGE,) * 3
    channel = ChannelProfile(modality=None, is_hounsfield=False, zero_share=(0, 0))
    seen = TrainingRange(spacing_zyx_mm=((1, 1, 1),) * 2, extent_zyx_mm=(extent,) * 2, channels=(channel,))
    box, label = (
        StructureMeasures(6, 6, 1, 12**3, np.zeros((2, 3)), np.zeros(3), (0, 0), []),
        Label(value=1, name="Box", colour="#ff0000"),
    )
    pool = Fingerprint(EDGE * ones, ones, 12 * ones, None, ("image",), [label], [[box]], seen)
    plan = make_plan(pool, load_recipe("fast", network=recipe), 4)
    cases = tuple(PreparedCase(folder / str(number)) for number in range(6))
    for number, case in enumerate(cases):
        random = np.random.default_rng(number)
        truth = np.zeros(extent, np.uint8)
        truth[tuple(slice(start, start + 12) for start in random.integers(2, 18, 3))] = 1
        scan = Volume((truth + random.normal(5, 0.3, extent)).T, Grid.from_spacing(extent, (1, 1, 1)))
        case.write(prepare_image([scan], plan.preprocessing), truth, np.ones(3), unknown_class=2)
    run = Run(4, 1, steps, 0, tuple("0123"), tuple("45"), folder / "run", "boxes")
    return Job(run, plan, TRAINING_REVISION, ((1,),), 1, cases[:4], (), cases[4:])


def trained(job, device, name):
    job = replace(job, run=replace(job.run, folder=job.run.folder / name))
    run_job(device, job)
    return job.run


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_cuda)])
def test_a_run_learns_a_box(tmp_path, device):
    assert trained(box_job(tmp_path), device, "run").result().dice() > 0.9


@pytest.mark.parametrize("recipe", ["fast", "ms-brain", "prostate"])
def test_a_run_in_bfloat16_goes_as_in_float32(tmp_path, monkeypatch, recipe):
    """Narrow and short, since a processor without bfloat16 emulates it slowly."""
    job = box_job(tmp_path, recipe, steps=3)
    narrow = job.plan.network.model_copy(update={"widths": (4,) * len(job.plan.network.widths)})
    job = replace(job, plan=job.plan.model_copy(update={"network": narrow}), validation=job.test)
    histories = []
    for dtype in (torch.float32, torch.bfloat16):
        for module in (hardware, optimisers):
            monkeypatch.setattr(module, "fast_dtype", lambda device, dtype=dtype: dtype)
        run = trained(job, "cpu", str(dtype))
        assert len(run.result().overlaps) == len(job.test)
        histories.append(np.load(run.history_path))
    np.testing.assert_allclose(*histories, atol=0.05)


@pytest.mark.parametrize("recipe", ["fast", "ms-brain", "prostate"])
def test_a_step_stays_on_its_device_and_never_waits_for_it(tmp_path, monkeypatch, recipe):
    """A tensor on the meta device holds no values, so reading one or mixing it with the host's fails."""
    trainer = Trainer(box_job(tmp_path, recipe, steps=1000), torch.device("meta"))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    for index in range(8 if recipe == "fast" else 1):
        trainer.step(index)
    assert all(weight.grad.is_meta for weight in trainer.network.parameters())


@needs_cuda
def test_the_same_seed_gives_the_same_weights(tmp_path):
    first, second = (trained(box_job(tmp_path), "cuda:0", name) for name in ("first", "second"))
    assert first.weights_path.read_bytes() == second.weights_path.read_bytes()


@needs_cuda
@pytest.mark.parametrize("recipe", ["fast", "ms-brain", "prostate"])
def test_a_graph_trains_as_plain_calls_do(tmp_path, monkeypatch, recipe):
    job = box_job(tmp_path, recipe, steps=12)
    graphed = trained(job, "cuda:0", "graphed")
    monkeypatch.setattr(steps, "_EAGER_STEPS", job.run.steps)
    plain = trained(job, "cuda:0", "plain")
    np.testing.assert_allclose(np.load(graphed.history_path), np.load(plain.history_path), atol=0.02)
