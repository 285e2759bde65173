"""nnU-Net's hippocampus network, loss and optimiser, fed batches that cost it no time.

The network comes from nnU-Net's own `dynamic-network-architectures` package.
"""

import time
from dataclasses import replace

import numpy as np
import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet
from torch import nn

from engine.inference.tiling import Tiling
from engine.training.hardware import configure, mixed_precision
from engine.training.jobs import run_job
from engine.training.losses import Loss
from engine.training.sampling import Sampler
from engine.training.scoring import score_case

# What nnU-Net plans for the hippocampus set.
TILING = Tiling(patch_zyx=(40, 56, 40), multiple_zyx=(8, 8, 8))
BATCH_SIZE = 9
WIDTHS = (32, 64, 128, 256)
SUPERVISION_WEIGHTS = (2 / 3, 1 / 3)


def time_to_equal_dice(job, device_name, scratch, updates):
    theirs_s, dice = train_nnunet(job, configure(device_name, 1), updates)
    print(f"nnU-Net: Dice {dice:.4f} after {updates} steps in {theirs_s:.1f} s, not counting its batches")
    for steps in (20, 40, 60, 80, 120, 160, 240, 400, 800):
        ours = replace(job, run=replace(job.run, steps=steps, folder=scratch / str(steps)))
        run_job(device_name, ours)
        result = ours.run.result()
        print(f"Ours: Dice {result.dice():.4f} after {steps} steps, {result.seconds:.2f} s with scoring")
        if result.dice() >= dice:
            print(f"Ratio {theirs_s / result.seconds:.1f}")
            return


def train_nnunet(job, device, updates):
    torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = True, False
    plan = job.plan.model_copy(
        update={"tiling": TILING, "training": job.plan.training.model_copy(update={"batch_size": BATCH_SIZE})}
    )
    layers = {"norm_op": nn.InstanceNorm3d, "norm_op_kwargs": {"affine": True}, "nonlin": nn.LeakyReLU}
    network = PlainConvUNet(
        1,
        4,
        WIDTHS,
        nn.Conv3d,
        3,
        (1, 2, 2, 2),
        2,
        job.label_count + 1,
        2,
        True,
        deep_supervision=True,
        **layers,
    )
    network.apply(network.initialize).to(device)
    optimiser = torch.optim.SGD(network.parameters(), 0.01, momentum=0.99, nesterov=True, weight_decay=3e-5)
    sampler = Sampler(job.train, plan, job.label_classes, 0, device)
    loss_and_dice = Loss("cross_entropy_and_dice", job.label_classes, device)
    spent_s = 0
    for step in range(updates):
        images, targets, _ = sampler.batch(step, 1)
        images.sum().item()
        started_s = time.perf_counter()
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / updates) ** 0.9
        with mixed_precision(device):
            outputs = network(images)
        loss = sum(
            weight * loss_and_dice(logits, targets[..., :: 2**level, :: 2**level, :: 2**level])[0]
            for level, (weight, logits) in enumerate(zip(SUPERVISION_WEIGHTS, outputs, strict=False))
        )
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 12)
        optimiser.step()
        loss.item()
        spent_s += time.perf_counter() - started_s
    network.decoder.deep_supervision = False
    scored = nn.Sequential(network, nn.Softmax(dim=1)).eval()
    rows = [score_case(scored, case, replace(job, plan=plan))[1] for case in job.test]
    return spent_s, np.mean([[each.dice for each in row] for row in rows])
