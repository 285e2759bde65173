"""CutMix (Yun et al. 2019): patches swap boxes, so that a network cannot know a case by its surroundings."""

import numpy as np

from engine.studies import Augmentation
from engine.training.losses import TrainingBatch


def cutmix(
    batch: TrainingBatch, settings: Augmentation, random: np.random.Generator, strength: float
) -> None:
    """Gives some patches a box of the patch before them, in place. Boxes lie on the coarsest input's grid."""
    tensors = [*batch.inputs, batch.targets]
    donors = [each.roll(1, 0) for each in tensors]
    grid = np.array(batch.inputs[-1].shape[2:])
    for index in np.flatnonzero(random.random(len(batch.images)) < strength * settings.cutmix_share):
        sizes = np.maximum(1, np.round(grid * random.uniform(*settings.cutmix_edges, 3))).astype(int)
        starts = random.integers(0, grid - sizes + 1)
        for tensor, donor in zip(tensors, donors, strict=True):
            scale = tensor.shape[2:] // grid
            z, y, x = map(slice, starts * scale, (starts + sizes) * scale)
            tensor[index, :, z, y, x] = donor[index, :, z, y, x]
