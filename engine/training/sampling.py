"""Draws training batches. A batch depends only on the seed and the step, so a resumed run repeats itself."""

import warnings
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.studies import Plan, PreparedCase
from engine.training.cutmix import cutmix
from engine.training.feature_sampling import FeatureSampler
from engine.training.intensity_augmentation import augment_intensity
from engine.training.losses import TrainingBatch
from engine.training.spatial_augmentation import SpatialTransform

# The share of a GPU's free memory that one run's cases may take; others may be packed beside it.
_RESIDENT_SHARE = 0.15
# Each memory map holds a file open, and some systems allow only 256.
_MAX_OPEN_MAPS = 128
_RESIDENT_HOST_BYTES = 1 << 30

warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # the maps are only read


class Sampler:
    """Draws augmented patches and their targets from prepared cases."""

    def __init__(
        self,
        cases: Sequence[PreparedCase],
        plan: Plan,
        label_classes: Sequence[Sequence[int]],
        seed: int,
        device: torch.device,
        features: FeatureSampler | None = None,
    ) -> None:
        self._features, self._lap = features, _lap(cases, plan)
        self._cases, self._plan, self._seed, self._device = cases, plan, seed, device
        self._label_classes = label_classes
        # The undrawn voxels are sampled as one more class.
        last_class = len(label_classes) + any(case.has_unknown_voxels for case in cases)
        self._classes = torch.arange(1, last_class + 1, device=device, dtype=torch.float32)
        self._has_undrawn_classes = any(case.undrawn_classes for case in cases)
        self._points: dict[int, np.ndarray] = {}
        self._kept: dict[int, Tensor] = {}
        on_gpu = device.type == "cuda"
        self._room_bytes = (
            _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if on_gpu else _RESIDENT_HOST_BYTES
        )
        self._open_maps = 0
        z, y, x = plan.tiling.patch_zyx
        self._patch_zyx = (z + 2 * plan.tiling.context_slices, y, x)

    def batch(self, step: int, strength: float, need: float = 1) -> TrainingBatch:
        """The batch of this step, with augmentation of this strength. `need` scales all but mirroring."""
        random = np.random.default_rng([self._seed, step])
        size, label_count = self._plan.training.batch_size, len(self._label_classes)
        settings = self._plan.training.augmentation if strength > 0 else None
        channels, context = len(self._plan.preprocessing.windows_hu), self._plan.tiling.context_slices
        cases = [self._case_at(step * size + index) for index in range(size)]
        images = torch.empty((size, channels, *self._patch_zyx), device=self._device)
        targets = torch.empty((size, label_count + 1, *self._plan.tiling.patch_zyx), device=self._device)
        features = []
        for case, image, target in zip(cases, images, targets, strict=True):
            transform = (
                SpatialTransform.random(random, self._plan, settings, self._patch_zyx, strength, need)
                if settings
                else SpatialTransform(self._patch_zyx)
            )
            voxels = self._voxels(case)
            centre = self._centre(case, np.array(voxels.shape[1:]), random)
            patch = transform.cut(voxels, centre, self._classes)
            if self._features:
                features.append(self._features.cut(case, voxels.shape[1:], transform, centre, random))
            shares = patch[channels:, context : patch.shape[1] - context]
            image[:], target[0], target[1:] = patch[:channels], 1 - shares.sum(dim=0), shares[:label_count]
        if settings:
            images = augment_intensity(images, self._plan, settings, random, strength * need)
        components = self._features.joined(features, random, bool(settings)) if self._features else None
        batch = TrainingBatch(images, targets, None, components)
        if self._has_undrawn_classes:  # one patch cannot then hold two cases, which say different things
            shown_as = torch.stack([self._shown_as(self._cases[case].undrawn_classes) for case in cases])
            return batch._replace(shown_as=shown_as.to(self._device, non_blocking=True))
        if settings and settings.cutmix_share:
            cutmix(batch, settings, random, strength)
        return batch

    def _shown_as(self, undrawn: Collection[int]) -> Tensor:
        """One case's `TrainingBatch.shown_as`."""
        shown_as = torch.eye(len(self._label_classes) + 1)
        drawn = [members for members in self._label_classes if members[0] not in undrawn]
        for each in undrawn:
            around = min((members for members in drawn if each in members), key=len, default=[0])
            shown_as[around[0], each] = 1
        return shown_as

    def _case_at(self, position: int) -> int:
        """The case at this position. Each pass over the cases has a fresh order, so none is left out."""
        lap, place = divmod(position, len(self._lap))
        return int(self._lap[_order(self._seed, lap, len(self._lap))[place]])

    def _centre(self, case: int, shape: np.ndarray, random: np.random.Generator) -> np.ndarray:
        patch = np.array(self._plan.tiling.patch_zyx)
        centre = random.random(3) * shape
        if (settings := self._plan.training.augmentation) is None:
            return np.where(shape > patch, np.clip(centre, patch / 2, shape - patch / 2), shape / 2)
        if case not in self._points:
            self._points[case] = self._cases[case].foreground_points()
        points = self._points[case]
        if len(points) and random.random() < settings.foreground_share:
            structure = 0 if settings.smallest_structure_only else random.integers(len(points))
            point = points[structure, random.integers(points.shape[1])]
            centre = point + 0.5 + random.uniform(-0.4, 0.4, 3) * patch
        slack = np.maximum(0, shape - patch) / 2
        return (
            np.clip(centre, shape / 2 - slack, shape / 2 + slack)
            + random.uniform(-1, 1, 3) * settings.overhang * patch
        )

    def _voxels(self, case: int) -> Tensor:
        """A case's voxels. Cases stay on the device while there is room; the rest are read patch by patch."""
        if case in self._kept:
            return self._kept[case]
        voxels = torch.from_numpy(self._cases[case].voxels())
        if voxels.nbytes <= self._room_bytes:
            self._room_bytes -= voxels.nbytes
            self._kept[case] = voxels = voxels.to(self._device, copy=True)
        elif self._open_maps < _MAX_OPEN_MAPS:
            self._open_maps += 1
            self._kept[case] = voxels
        return voxels


def _lap(cases: Sequence[PreparedCase], plan: Plan) -> NDArray[np.intp]:
    """The cases of one pass. Labelled ones come several times among many that a teacher labelled."""
    is_pseudo = np.array([case.pseudo_labelled_from is not None for case in cases])
    share = plan.self_training.labelled_share if plan.self_training else 0
    repeats = max(1, round(share / (1 - share) * is_pseudo.sum() / (~is_pseudo).sum()))
    return np.repeat(np.arange(len(cases)), np.where(is_pseudo, 1, repeats))


@lru_cache(maxsize=4)
def _order(seed: int, lap: int, count: int) -> NDArray[np.intp]:
    return np.random.default_rng([seed, lap, 2]).permutation(count)
