"""A start from pretrained features: they stay on their anatomy, and the exported model needs nothing else."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn import functional

from engine.core.errors import UserError
from engine.inference.card import ModelCard
from engine.inference.tiling import predict_probabilities
from engine.studies.prepared import PreparedCase
from engine.studies.pretrained_plan import pretrained_plan, suits_encoder
from engine.training import scoring
from engine.training.cutmix import cutmix
from engine.training.features import VIEWS, FeatureStore, KnownSlices, View
from engine.training.jobs import run_job
from engine.training.losses import TrainingBatch
from engine.training.networks import encoder
from engine.training.onnx_export import write_model
from engine.training.spatial_augmentation import SpatialTransform
from engine.training.trainer import Trainer
from engine.training.weights import load_network
from tests.engine.training.test_gpu import EDGE, box_job, needs_cuda

CPU = torch.device("cpu")


def changed(settings, **fields):
    return settings.model_copy(update=fields)


def pretrained_job(folder, steps=40, view_budget=0):
    job = box_job(folder, steps=steps)
    plan = pretrained_plan(job.plan, np.array([EDGE] * 3), has_only_lesions=True)
    small = changed(plan.network.encoder, view_budget=view_budget, tokens_yx=(4, 6))
    return replace(job, plan=changed(plan, network=changed(plan.network, encoder=small)))


@pytest.fixture
def brightness_as_features(monkeypatch):
    """Stands in for the encoder: each of a token's features is its mean brightness."""
    encoded = []

    def encode(self, slices, view):
        encoded.append(view)
        means = functional.adaptive_avg_pool2d(
            slices, self.encoder.tokens_yx[:: -1 if view.quarter_turns % 2 else 1]
        )
        return means.movedim(1, -1).repeat(1, 1, 1, encoder.feature_count(1, self.encoder))

    monkeypatch.setattr(FeatureStore, "encode", encode)
    return encoded


@pytest.mark.parametrize("seed", range(12))
def test_a_blocks_source_is_where_its_voxels_come_from(tmp_path, seed):
    plan, patch, stride = box_job(tmp_path).plan, (8, 16, 24), (2, 4, 4)
    settings = changed(plan.training.augmentation, quarter_turns=True, elastic_sd=0.01)
    transform = SpatialTransform.random(np.random.default_rng(seed), plan, settings, patch, 1)
    places = torch.from_numpy(np.concatenate([np.indices((80,) * 3), np.zeros((1, 80, 80, 80))])).float()
    centre = np.array([40.3, 38, 41])
    cut = functional.avg_pool3d(transform.cut(places, centre, torch.ones(1))[:3], stride)
    np.testing.assert_allclose(transform.sources_zyx(centre, stride), cut.movedim(0, -1), atol=0.2)


def test_features_lie_on_their_anatomy_in_every_view(tmp_path, brightness_as_features):
    job = pretrained_job(tmp_path, view_budget=100)
    plain = changed(job.plan.network.encoder, noise_sd=0, dropout=0, tokens_yx=(12, 16))
    augmentation = changed(job.plan.training.augmentation, quarter_turns=True)
    training = changed(job.plan.training, augmentation=augmentation)
    job = replace(
        job, plan=changed(job.plan, network=changed(job.plan.network, encoder=plain), training=training)
    )
    sampler = Trainer(job, CPU)._sampler
    assert len(set(brightness_as_features)) == 8
    for step in range(10):
        batch = sampler.batch(step, 1)
        box = functional.avg_pool3d(batch.targets[:, 1:], plain.stride_zyx)
        brightness = batch.components[:, -1:]
        in_scan = brightness != 0
        assert abs(np.corrcoef(box[in_scan], brightness[in_scan])[0, 1]) > 0.75


def test_a_view_is_encoded_once_and_again_if_its_file_is_damaged(tmp_path, brightness_as_features):
    job = pretrained_job(tmp_path)
    store, case = FeatureStore(job.plan, CPU), job.train[0]
    first = store.features(case, View()).float()
    store.features(case, View())
    assert len(brightness_as_features) == 1
    case.features_path(0).write_bytes(case.features_path(0).read_bytes()[:-4] + b"oops")
    assert torch.equal(store.features(case, View()).float(), first)
    assert len(brightness_as_features) == 2


@pytest.mark.parametrize("size", [(56, 84), (28, 14)])
def test_slices_are_resized_for_the_encoder_as_torch_does_it(size):
    slices = torch.randn(3, 2, 33, 20, generator=torch.Generator().manual_seed(0))
    expected = functional.interpolate(slices, size, mode="bicubic")
    torch.testing.assert_close(encoder._resized(slices, *size), expected, atol=1e-5, rtol=0)


def test_few_cases_get_every_view_and_many_get_one(tmp_path):
    settings = pretrained_job(tmp_path, view_budget=20).plan.network.encoder
    assert settings.view_counts(2) == [8, 8]
    assert settings.view_counts(8) == [4, 4, 4, 4, 3, 3, 3, 3]
    assert settings.view_counts(25) == [2] * 20 + [1] * 5


def test_cutmix_moves_image_labels_and_features_together(tmp_path):
    settings = changed(box_job(tmp_path).plan.training.augmentation, cutmix_share=1)
    numbers = torch.arange(4.0).view(4, 1, 1, 1, 1)
    batch = TrainingBatch(
        *(numbers.repeat(1, 1, 4, 16, 16) for _ in range(2)), None, numbers.repeat(1, 1, 4, 4, 4)
    )
    cutmix(batch, settings, np.random.default_rng(0), 1)
    assert [each.unique().tolist() for each in batch.images] == [[0, 3], [0, 1], [1, 2], [2, 3]]
    assert torch.equal(batch.images, batch.targets)
    assert torch.equal(functional.avg_pool3d(batch.images, (1, 4, 4)), batch.components)


def test_only_the_default_network_on_real_axial_slices_takes_features(tmp_path):
    plan = box_job(tmp_path).plan
    assert suits_encoder(np.array([1, 200, 100]), plan)
    assert not suits_encoder(np.array([200, 200, 1]), plan)
    assert not suits_encoder(np.array([32, 32, 32]), box_job(tmp_path, "prostate").plan)


def test_a_worker_without_the_weights_says_how_to_get_them(tmp_path):
    encoder._transformer.cache_clear()
    with pytest.raises(UserError, match="weights fetch"):
        run_job("cpu", pretrained_job(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_cuda)])
def test_a_run_learns_a_box_and_its_exported_model_predicts_what_was_scored(tmp_path, real_weights, device):
    job = pretrained_job(tmp_path)
    run_job(device, job)
    assert job.run.result().dice() > 0.85
    card = ModelCard.model_construct(channels=("image",), labels=(None,))
    write_model(job.plan, card, job.run.weights_path, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    # Wider than any training scan, and so deep that it takes two windows, whose last slices are padding.
    image = np.pad(job.test[0].voxels()[:-1], [(0, 0), (10, 9), (0, 0), (0, 21)], "reflect")
    case = PreparedCase(tmp_path / "large")
    case.write(image, np.zeros(image.shape[1:], np.uint8), np.ones(3), unknown_class=2)
    network = load_network(job.plan, 1, job.run.weights_path)
    scored = predict_probabilities(scoring._on_arrays(network, case, job), image, job.plan.tiling)
    exported = predict_probabilities(
        lambda window: session.run(None, {"image": window})[0], image, job.plan.tiling
    )
    assert (scored[1] > 127).sum() > 1000
    assert abs(exported.astype(int) - scored).mean() < 0.1
    assert ((exported[1] > 127) != (scored[1] > 127)).sum() < 0.005 * (scored[1] > 127).sum()


def test_a_slice_can_take_its_features_from_any_view(tmp_path, brightness_as_features):
    job = pretrained_job(tmp_path)
    store, case = FeatureStore(job.plan, CPU), job.train[0]
    slices = store.slices(case, View())
    own = KnownSlices(store, case, [View()])(slices)
    for view in VIEWS:
        torch.testing.assert_close(
            KnownSlices(store, case, [View()], view)(slices), own, atol=0.01, rtol=0.15
        )
