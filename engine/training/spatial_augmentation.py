"""Spatial augmentation: mirroring, rotation, zoom and elastic deformation of a batch, on its device."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from engine.studies import Augmentation, Plan

_ELASTIC_KNOTS = 4
# With more labels than this, interpolating each one's share costs more than it gains.
_MAX_BLENDED_LABELS = 4


@dataclass(frozen=True, slots=True)
class SpatialTransform:
    """Rotates, zooms and deforms each patch in a plane, and zooms it across that plane.

    The plane changes between batches. A 2D warp of all slices at once costs a CPU a tenth of a 3D one.
    """

    patch_zyx: tuple[int, ...]
    source_zyx: tuple[int, ...]  # the box around the patch that it reads
    axis: int = 0
    # [batch, 2, knot, knot]: where a coarse lattice over the patch lands in that box, from -1 to 1.
    lattice: NDArray[np.float32] | None = None
    mirrored: tuple[bool, ...] = ()
    slice_weights: NDArray[np.float32] | None = None

    @classmethod
    def identity(cls, patch_zyx: tuple[int, ...]) -> Self:
        return cls(patch_zyx, patch_zyx)

    def apply(self, images: Tensor, classes: Tensor, foreground: Tensor) -> tuple[Tensor, Tensor]:
        """The transformed images, and each foreground class's share of each voxel."""
        if any(self.mirrored):
            images, classes = (
                torch.stack(
                    [each.flip(-1) if flip else each for each, flip in zip(batch, self.mirrored, strict=True)]
                )
                for batch in (images, classes)
            )
        if self.lattice is None:
            return images.float(), (classes == foreground).float()
        plane = [size for axis, size in enumerate(self.patch_zyx) if axis != self.axis]
        lattice = torch.from_numpy(self.lattice).to(images.device, non_blocking=True)
        grid = functional.interpolate(lattice, plane, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
        if foreground.numel() <= _MAX_BLENDED_LABELS:
            shares = self._sample(classes == foreground, grid, "bilinear")
        else:
            shares = (self._sample(classes, grid, "nearest") == foreground).float()
        return self._zoom_through_plane(self._sample(images, grid, "bilinear")), self._zoom_through_plane(
            shares
        )

    def _zoom_through_plane(self, voxels: Tensor) -> Tensor:
        if self.slice_weights is None:
            return voxels
        weights = torch.from_numpy(self.slice_weights).to(voxels.device, non_blocking=True)
        slices = voxels.movedim(2 + self.axis, 2)
        return (weights[:, None] @ slices.flatten(3)).unflatten(3, slices.shape[3:]).movedim(2, 2 + self.axis)

    def _sample(self, voxels: Tensor, grid: Tensor, mode: str) -> Tensor:
        slices = voxels.movedim(2 + self.axis, 2).to(torch.float32, memory_format=torch.contiguous_format)
        warped = functional.grid_sample(slices.flatten(1, 2), grid, mode, align_corners=False)
        return warped.unflatten(1, slices.shape[1:3]).movedim(2, 2 + self.axis)


def random_spatial_transform(
    random: np.random.Generator,
    plan: Plan,
    settings: Augmentation,
    patch_zyx: tuple[int, ...],
    strength: float,
) -> SpatialTransform:
    batch = plan.training.batch_size
    mirrored = tuple(plan.mirror_left_right and random.random() < strength - 0.5 for _ in range(batch))
    if random.random() > strength * settings.spatial_share:
        return SpatialTransform(patch_zyx, patch_zyx, mirrored=mirrored)
    axis = int(random.choice(plan.rotation_axes_zyx))
    plane = [each for each in range(3) if each != axis]
    size = np.array(patch_zyx)[plane]
    spacing_mm = np.array(plan.preprocessing.spacing_zyx_mm)[plane]
    knots = np.linspace(-0.5, 0.5, _ELASTIC_KNOTS)
    lattice_mm = np.stack(np.meshgrid(*np.outer((size - 1) * spacing_mm, knots), indexing="ij"), axis=-1)
    landings, log_zooms = [], np.array([_draw_log_zoom(random, plan, settings) for _ in range(batch)])
    for log_zoom in log_zooms:
        angle = random.uniform(-settings.rotation_rad, settings.rotation_rad)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        zoom = np.exp(log_zoom + random.uniform(-settings.log_stretch, settings.log_stretch, 2))
        elastic = random.normal(0, settings.elastic_sd, lattice_mm.shape) * size
        landings.append(lattice_mm * zoom @ rotation / spacing_mm + elastic)
    source = np.ceil(2 * abs(np.array(landings)).max(axis=(0, 1, 2)) + 1).astype(int)
    source_zyx = np.array(patch_zyx)
    source_zyx[plane] = source
    # grid_sample wants each position as (column, row).
    lattice = (2 * np.array(landings) / source)[..., ::-1].transpose(0, 3, 1, 2)
    weights = None
    if random.random() < settings.through_plane_zoom_share:
        own = [_draw_log_zoom(random, plan, settings) for _ in range(batch)]
        weights = _slice_weights(patch_zyx[axis], np.exp((log_zooms + own) / 2))
        source_zyx[axis] = weights.shape[2]
    return SpatialTransform(
        patch_zyx,
        tuple(source_zyx.tolist()),
        axis,
        np.ascontiguousarray(lattice, np.float32),
        mirrored,
        weights,
    )


def _draw_log_zoom(random: np.random.Generator, plan: Plan, settings: Augmentation) -> float:
    reach = plan.log_zoom * (2 if random.random() < settings.far_zoom_share else 1)
    return random.uniform(-reach, reach)


def _slice_weights(length: int, zooms: NDArray[np.float64]) -> NDArray[np.float32]:
    """Weights for linear interpolation: [batch, slice of the patch, slice of the source]."""
    source = length + 2 * int(np.ceil(max(0, zooms.max() - 1) * (length - 1) / 2))
    positions = np.outer(zooms, np.arange(length) - (length - 1) / 2) + (source - 1) / 2
    return np.maximum(0, 1 - abs(positions[..., None] - np.arange(source))).astype(np.float32)
