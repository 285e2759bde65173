"""Random changes to how a batch looks, as other scanners and coils would give. They run on its device."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from engine.studies import Plan

_CONTRAST_SHARE = 0.4
_LOG_GAMMA = 0.5
_INVERTED_GAMMA_SHARE = 0.3
_RIPPLE = 0.5
_RIPPLE_FREQUENCIES = (0.7, 2.5)
_BLUR_SHARE = 0.3
# Below zero it sharpens.
_BLURS = (-0.4, 0.7)
_NOISE_SHARE = 0.2
_NOISE = 0.25
_HIDING_SHARE = 0.3
_HIDDEN_BOXES = 2
_HIDDEN_EDGES = (0.15, 0.4)
_LOG_GAIN = 0.2
_OFFSET = 0.2
_FIELD = 0.2
_FIELD_KNOTS = 3
# CT is calibrated, so its values change less.
_CT_AMPLITUDE = 0.3


def augment_intensity(images: Tensor, plan: Plan, random: np.random.Generator, strength: float) -> Tensor:
    """May change `images` in place."""
    amplitudes = np.array([_CT_AMPLITUDE if window else 1 for window in plan.preprocessing.windows_hu])
    fine_axes = [axis for axis in range(3) if plan.rotation_axes_zyx != (axis,)]
    for image in images:
        for channel, amplitude in zip(image, amplitudes, strict=True):
            if random.random() < strength * _CONTRAST_SHARE:
                _apply_gamma(channel, random, amplitude)
            if random.random() < strength * _CONTRAST_SHARE:
                # Some tissues come closer together, and others move apart.
                ripple = channel * random.uniform(*_RIPPLE_FREQUENCIES) + random.uniform(0, 2 * np.pi)
                channel.add_(ripple.sin_(), alpha=amplitude * random.uniform(0, _RIPPLE))
        if random.random() < strength * _BLUR_SHARE:
            _blur(image, fine_axes, random)
        if random.random() < strength * _NOISE_SHARE:
            source = torch.Generator(image.device).manual_seed(int(random.integers(2**63)))
            image += torch.empty_like(image).normal_(0, random.uniform(0, _NOISE), generator=source)
        if random.random() < strength * _HIDING_SHARE:
            _cutout(image, random)
    return _random_bias_field(images, strength * amplitudes, random)


def _apply_gamma(channel: Tensor, random: np.random.Generator, amplitude: float) -> None:
    """Keeps the mean and the spread."""
    sign = -1 if random.random() < _INVERTED_GAMMA_SHARE else 1
    mean, spread = channel.mean(), channel.std(correction=0)
    channel.mul_(sign).sub_(channel.min() - 0.01).log_()
    channel.mul_(np.exp(amplitude * random.uniform(-_LOG_GAMMA, _LOG_GAMMA))).exp_().sub_(channel.mean())
    channel.mul_(sign * spread / (channel.std(correction=0) + 1e-6)).add_(mean)


def _blur(image: Tensor, axes_zyx: list[int], random: np.random.Generator) -> None:
    for axis in axes_zyx:
        along = image.movedim(1 + axis, 0)
        along[1:-1].lerp_((along[:-2] + along[2:]) / 2, random.uniform(*_BLURS))


def _cutout(image: Tensor, random: np.random.Generator) -> None:
    """The network must then tell an outline from what lies around it."""
    shape = np.array(image.shape[1:])
    for _ in range(_HIDDEN_BOXES):
        sizes = (shape * random.uniform(*_HIDDEN_EDGES, 3)).astype(int)
        starts = random.integers(0, shape - sizes)
        image[:, *map(slice, starts, starts + sizes)].fill_(random.normal(0, 0.5))


def _random_bias_field(images: Tensor, amplitudes: ArrayLike, random: np.random.Generator) -> Tensor:
    """A smoothly varying gain and offset."""
    batch, channels, *shape = images.shape
    whole = random.uniform(-1, 1, (2, batch, channels, 1, 1, 1)) * np.reshape(
        [_LOG_GAIN, _OFFSET], (2, 1, 1, 1, 1, 1)
    )
    local = random.normal(0, _FIELD, (1, batch, channels, *[_FIELD_KNOTS] * 3))
    knots = (whole + local) * np.reshape(amplitudes, (-1, 1, 1, 1))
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
