"""Intensity augmentation: changes a batch, on its device, as other scanners and coils would."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from engine.studies import Augmentation, Plan

_FIELD_KNOTS = 3


def augment_intensity(
    images: Tensor, plan: Plan, settings: Augmentation, random: np.random.Generator, strength: float
) -> Tensor:
    """Applies random gamma, contrast, blur, noise, cutout and a bias field. May change `images` in place."""
    amplitudes = np.array(
        [settings.ct_amplitude if window else 1 for window in plan.preprocessing.windows_hu]
    )
    fine_axes = [axis for axis in range(3) if plan.rotation_axes_zyx != (axis,)]
    for image in images:
        for channel, amplitude in zip([image] if plan.is_colour else image, amplitudes, strict=False):
            if random.random() < strength * settings.contrast_share:
                _random_gamma(channel, settings, random, amplitude)
            if random.random() < strength * settings.contrast_share:
                # Some tissues come closer together, and others move apart.
                ripple = channel * random.uniform(*settings.ripple_frequencies) + random.uniform(0, 2 * np.pi)
                channel.add_(ripple.sin_(), alpha=amplitude * random.uniform(0, settings.ripple))
        if random.random() < strength * settings.blur_share:
            _random_blur(image, fine_axes, settings, random)
        if random.random() < strength * settings.noise_share:
            image.add_(gaussian_noise(image, random), alpha=random.uniform(0, settings.noise_sd))
        if random.random() < strength * settings.cutout_share:
            _cutout(image, settings, random)
    return _random_bias_field(images, strength * amplitudes, plan.is_colour, settings, random)


def gaussian_noise(like: Tensor, random: np.random.Generator) -> Tensor:
    """Standard normal numbers in the shape of a tensor."""
    count = like.numel()
    return _noise(count, like.device)[random.integers(count) :][:count].view(like.shape)


@lru_cache(maxsize=2)
def _noise(count: int, device: torch.device) -> Tensor:
    """Twice `count` Gaussian numbers. A stretch of them serves as well as new ones, at far less cost."""
    return torch.from_numpy(np.random.default_rng(0).standard_normal(2 * count, np.float32)).to(device)


def _random_gamma(
    channel: Tensor, settings: Augmentation, random: np.random.Generator, amplitude: float
) -> None:
    """A random gamma curve that keeps the channel's mean and standard deviation."""
    sign = -1 if random.random() < settings.inverted_gamma_share else 1
    mean, spread = channel.mean(), channel.std(correction=0)
    channel.mul_(sign).sub_(channel.min() - 0.01).log_()
    channel.mul_(np.exp(amplitude * random.uniform(-settings.log_gamma, settings.log_gamma))).exp_().sub_(
        channel.mean()
    )
    channel.mul_(sign * spread / (channel.std(correction=0) + 1e-6)).add_(mean)


def _random_blur(
    image: Tensor, axes_zyx: list[int], settings: Augmentation, random: np.random.Generator
) -> None:
    for axis in axes_zyx:
        along = image.movedim(1 + axis, 0)
        along[1:-1].lerp_((along[:-2] + along[2:]) / 2, random.uniform(*settings.blurs))


def _cutout(image: Tensor, settings: Augmentation, random: np.random.Generator) -> None:
    """Fills random boxes with a constant, so that the network must infer an outline from its surroundings."""
    shape = np.array(image.shape[1:])
    for _ in range(settings.cutout_boxes):
        sizes = np.maximum(1, shape * random.uniform(*settings.cutout_edges, 3)).astype(int)
        starts = random.integers(0, shape - sizes + 1)
        image[:, *map(slice, starts, starts + sizes)].fill_(random.normal(0, 0.5))


def _random_bias_field(
    images: Tensor,
    amplitudes: ArrayLike,
    is_colour: bool,
    settings: Augmentation,
    random: np.random.Generator,
) -> Tensor:
    """A smoothly varying gain and offset."""
    batch, channels, *shape = images.shape
    whole = random.uniform(-1, 1, (2, batch, channels, 1, 1, 1)) * np.reshape(
        [settings.log_gain, settings.offset], (2, 1, 1, 1, 1, 1)
    )
    local = random.normal(0, settings.bias_field_sd, (1, batch, channels, *[_FIELD_KNOTS] * 3))
    knots = (whole + local) * np.reshape(amplitudes, (-1, 1, 1, 1))
    if is_colour:
        knots = knots[:, :, :1] + settings.colour_amplitude * (knots - knots.mean(axis=2, keepdims=True))
    knots[0] = np.exp(knots[0])
    fields = torch.from_numpy(knots.astype(np.float32)).to(images.device, non_blocking=True)
    for length in shape:
        # Each product swaps the first remaining knot axis for a voxel axis at the end.
        positions = torch.linspace(0, _FIELD_KNOTS - 1, length, device=images.device)
        tents = (1 - (positions - torch.arange(_FIELD_KNOTS, device=images.device)[:, None]).abs()).clamp_(
            min=0
        )
        fields = torch.tensordot(fields, tents, dims=([3], [0]))
    return torch.addcmul(fields[1], fields[0], images)
