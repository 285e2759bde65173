"""Each figure here is taken from the papers' text."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from engine.demo.running import COHORTS, add_phantoms
from engine.project.project import Project
from engine.studies.design import design_study
from engine.studies.request import StudyRequest
from engine.training.losses import Loss
from engine.training.networks.segmenter import build_network


def planned(folder, cohort, **request):
    project = Project.open_or_create(folder)
    add_phantoms(project, COHORTS[cohort], 3)
    plan = design_study(project, StudyRequest(sizes=(1,), **request)).record.plan
    torch.manual_seed(0)
    return plan, build_network(plan, len(COHORTS[cohort].label_names)).eval()


def trace(network, image):
    """The output, and each layer with its output's shape, in the order in which they ran."""
    calls = []
    for layer in network.modules():
        if not list(layer.children()):
            layer.register_forward_hook(lambda layer, _, output: calls.append((layer, output.shape[1:])))
    with torch.no_grad():
        return network(image), calls


def test_the_ms_network(tmp_path):
    plan, network = planned(tmp_path, "brain", network="ms-brain")
    assert plan.tiling.patch_zyx == (1, 112, 96)
    output, calls = trace(network, torch.randn(1, 4, 1, 32, 32))
    block = [nn.Conv2d, nn.BatchNorm2d, nn.ReLU] * 2
    expected = [*block, nn.MaxPool2d] * 4 + block + [nn.Upsample, *block] * 4 + [nn.Conv2d]
    assert [type(layer) for layer, _ in calls] == expected
    convolutions = [(layer, shape) for layer, shape in calls if isinstance(layer, nn.Conv2d)]
    stages = [(64, 32), (128, 16), (256, 8), (512, 4), (1024, 2), (512, 4), (256, 8), (128, 16), (64, 32)]
    assert [shape[:2] for _, shape in convolutions[:-1]] == [stage for stage in stages for _ in range(2)]
    # Each decoding block also reads the encoding block of its own resolution.
    assert [layer.in_channels for layer, _ in convolutions[10:-1:2]] == [
        1024 + 512,
        512 + 256,
        256 + 128,
        128 + 64,
    ]
    for layer, _ in convolutions:
        fans = (layer.in_channels + layer.out_channels) * math.prod(layer.kernel_size)
        assert layer.weight.std().item() == pytest.approx(math.sqrt(2 / fans), rel=0.1)  # Xavier
    assert output.shape == (1, 5, 1, 32, 32)
    torch.testing.assert_close(output.sum(dim=1), torch.ones(1, 1, 32, 32))


def test_the_prostate_network(tmp_path):
    plan, network = planned(tmp_path, "prostate", recipe="prostate")
    assert (plan.preprocessing.slice_shape_yx, plan.preprocessing.spacing_zyx_mm[0]) == ((256, 256), 3)
    assert plan.preprocessing.windows_hu == (None,)  # a z-score
    slabs = torch.randn(2, 1, 5, 256, 256)
    output, calls = trace(network, slabs)
    assert output.shape == (2, 2, 1, 256, 256)
    contracting = calls[: 3 * 11]
    for kind, start in ((nn.BatchNorm2d, 0), (nn.Conv2d, 1), (nn.ReLU, 2)):
        assert all(isinstance(layer, kind) for layer, _ in contracting[start::3])
    assert [shape[:2] for _, shape in contracting[1::3]] == [
        *((4, 256), (4, 128), (8, 128), (8, 64), (16, 64), (16, 32), (32, 32), (32, 16), (32, 16), (32, 8)),
        (32, 1),
    ]
    assert [layer.stride for layer, _ in contracting[4:30:6]] == [(2, 2)] * 5
    rising = [shape[:2] for layer, shape in calls if isinstance(layer, nn.ConvTranspose2d)]
    assert rising == [(32, 8), (32, 16), (32, 32), (16, 64), (8, 128), (4, 256)]

    # A slab's result depends on each of its five slices, and on no other slab.
    slabs.requires_grad_()
    network(slabs)[0, 1].sum().backward()
    assert (slabs.grad.abs().sum(dim=(1, 3, 4)) > 0).tolist() == [[True] * 5, [False] * 5]


def test_the_balanced_loss_weighs_a_rare_class_like_a_common_one():
    classes = torch.tensor([0] * 9000 + [1] * 900 + [2] * 100)
    target = nn.functional.one_hot(classes).T[None].float()
    misses_the_rare = nn.functional.one_hot(classes % 2, 3).T[None] * 50.0
    dice = [2 * 9000 / (9000 + 9100), 1, 0]
    balanced = Loss("balanced_dice", [(1,), (2,)], torch.device("cpu"))
    assert balanced(50 * target, target)[0].item() == pytest.approx(0, abs=1e-5)
    loss, _ = balanced(misses_the_rare, target)
    assert loss.item() == pytest.approx(1 - np.mean(dice), abs=0.005)
