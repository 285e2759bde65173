"""Random changes of pose and intensity, applied to a whole batch on its device."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from engine.studies.plan import Plan

_WARPED_SHARE = 0.7
_ROTATION_RAD = 0.26
_LOG_STRETCH = 0.08
_BEND = 0.03
_BEND_KNOTS = 4
# With more labels than this, interpolating each one's share costs more than it gains.
_MAX_BLENDED_LABELS = 4
_LOG_GAIN = 0.2
_OFFSET = 0.2
_FIELD = 0.2
_FIELD_KNOTS = 3
_CT_SHARE = 0.3


@dataclass(frozen=True, slots=True)
class Warp:
    """Turns, zooms and bends each patch within one plane; the plane changes from batch to batch.

    A 2D warp of all slices at once costs a CPU a tenth of what a 3D one does.
    """

    patch_zyx: tuple[int, ...]
    source_zyx: tuple[int, ...]  # the box around the patch that it reads
    axis: int = 0
    # [batch, 2, knot, knot]: where a coarse lattice over the patch lands in that box, from -1 to 1.
    lattice: NDArray[np.float32] | None = None
    mirrored: tuple[bool, ...] = ()

    @classmethod
    def identity(cls, patch_zyx: tuple[int, ...]) -> Self:
        return cls(patch_zyx, patch_zyx)

    def apply(self, images: Tensor, classes: Tensor, foreground: Tensor) -> tuple[Tensor, Tensor]:
        """The images, and each foreground class's share of each voxel."""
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
        return self._sample(images, grid, "bilinear"), shares

    def _sample(self, voxels: Tensor, grid: Tensor, mode: str) -> Tensor:
        slices = voxels.movedim(2 + self.axis, 2).to(torch.float32, memory_format=torch.contiguous_format)
        warped = functional.grid_sample(slices.flatten(1, 2), grid, mode, align_corners=False)
        return warped.unflatten(1, slices.shape[1:3]).movedim(2, 2 + self.axis)


def draw_warp(random: np.random.Generator, plan: Plan, patch_zyx: tuple[int, ...], strength: float) -> Warp:
    batch = plan.training.batch_size
    mirrored = tuple(plan.mirror_left_right and random.random() < strength - 0.5 for _ in range(batch))
    if random.random() > strength * _WARPED_SHARE:
        return Warp(patch_zyx, patch_zyx, mirrored=mirrored)
    axis = int(random.choice(plan.rotation_axes_zyx))
    plane = [each for each in range(3) if each != axis]
    size = np.array(patch_zyx)[plane]
    spacing_mm = np.array(plan.preprocessing.spacing_zyx_mm)[plane]
    knots = np.linspace(-0.5, 0.5, _BEND_KNOTS)
    lattice_mm = np.stack(np.meshgrid(*np.outer((size - 1) * spacing_mm, knots), indexing="ij"), axis=-1)
    landings = []
    for _ in range(batch):
        angle = random.uniform(-_ROTATION_RAD, _ROTATION_RAD)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        zoom = np.exp(
            random.uniform(-plan.log_zoom, plan.log_zoom) + random.uniform(-_LOG_STRETCH, _LOG_STRETCH, 2)
        )
        bend = random.normal(0, _BEND, lattice_mm.shape) * size
        landings.append(lattice_mm * zoom @ turn / spacing_mm + bend)
    source = np.ceil(2 * abs(np.array(landings)).max(axis=(0, 1, 2)) + 1).astype(int)
    source_zyx = np.array(patch_zyx)
    source_zyx[plane] = source
    # grid_sample wants each position as (column, row).
    lattice = (2 * np.array(landings) / source)[..., ::-1].transpose(0, 3, 1, 2)
    return Warp(
        patch_zyx, tuple(source_zyx.tolist()), axis, np.ascontiguousarray(lattice, np.float32), mirrored
    )


def vary_intensity(images: Tensor, plan: Plan, random: np.random.Generator, strength: float) -> Tensor:
    """A smoothly varying gain and offset, as coils and scanners give. CT is calibrated, so it gets less."""
    batch, channels, *shape = images.shape
    amplitude = strength * np.array([_CT_SHARE if window else 1 for window in plan.preprocessing.windows_hu])
    whole = random.uniform(-1, 1, (2, batch, channels, 1, 1, 1)) * np.reshape(
        [_LOG_GAIN, _OFFSET], (2, 1, 1, 1, 1, 1)
    )
    local = random.normal(0, _FIELD, (1, batch, channels, *[_FIELD_KNOTS] * 3))
    knots = (whole + local) * amplitude.reshape(-1, 1, 1, 1)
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
