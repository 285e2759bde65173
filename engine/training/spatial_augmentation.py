"""Spatial augmentation: cuts a patch from a case, mirrored, rotated, zoomed and elastically deformed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from engine.inference import Sizes, overlap
from engine.studies import Augmentation, Plan

_ELASTIC_KNOTS = 4
_LATTICE = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, _ELASTIC_KNOTS)] * 2, indexing="ij"), axis=-1)
# With more labels than this, interpolating each one's share costs more than it gains.
_MAX_BLENDED_LABELS = 4


@dataclass(frozen=True, slots=True)
class SpatialTransform:
    """Rotates, zooms and deforms a patch in one plane, and zooms it across that plane.

    The plane changes between patches. A 2D warp of all slices at once costs a CPU a tenth of a 3D one.
    """

    patch_zyx: tuple[int, ...]  # before any turn
    mirrored: bool = False
    quarter_turns: int = 0  # in the axial plane
    axis: int = 0
    # [knot, knot, (row, column)]: where a coarse lattice over the patch lands, in voxels from its centre.
    lattice: NDArray[np.float64] | None = None
    slice_zoom: float = 1

    @classmethod
    def random(
        cls,
        random: np.random.Generator,
        plan: Plan,
        settings: Augmentation,
        patch_zyx: tuple[int, ...],
        strength: float,
        need: float = 1,
    ) -> Self:
        mirrored = (plan.mirror_left_right or settings.quarter_turns) and random.random() < strength - 0.5
        turns = int(random.integers(4)) if settings.quarter_turns else 0
        if turns % 2:
            patch_zyx = (patch_zyx[0], patch_zyx[2], patch_zyx[1])
        if random.random() >= strength * need * settings.spatial_share:
            return cls(patch_zyx, mirrored, turns)
        axis = plan.rotation_axes_zyx[random.integers(len(plan.rotation_axes_zyx))]
        size, spacing_mm = np.delete(patch_zyx, axis), np.delete(plan.preprocessing.spacing_zyx_mm, axis)
        log_zoom = _draw_log_zoom(random, plan, settings)
        angle = random.uniform(-1, 1) * settings.rotation_rad
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        zoom = np.exp(log_zoom + random.uniform(-settings.log_stretch, settings.log_stretch, 2))
        elastic = random.normal(0, settings.elastic_sd, _LATTICE.shape) * size
        lattice = _LATTICE * ((size - 1) * spacing_mm * zoom) @ rotation / spacing_mm + elastic
        slice_zoom = 1
        if patch_zyx[axis] > 1 and random.random() < settings.through_plane_zoom_share:
            slice_zoom = np.exp((log_zoom + _draw_log_zoom(random, plan, settings)) / 2)
        return cls(patch_zyx, mirrored, turns, axis, lattice, slice_zoom)

    def cut(self, voxels: Tensor, centre_zyx: NDArray[np.float64], classes: Tensor) -> Tensor:
        """A prepared case's patch [channel, z, y, x], with a channel for the share of each of `classes`.

        Only the part that it needs is read, and moved to the device of `classes`. Beyond the scan all is 0.
        """
        patch = (self._cropped if self.lattice is None else self._warped)(
            voxels, self._starts(centre_zyx), classes
        )
        if self.quarter_turns:
            patch = patch.rot90(self.quarter_turns, (-2, -1))
        return patch.flip(-1) if self.mirrored else patch

    def sources_zyx(self, centre_zyx: NDArray[np.float64], stride_zyx: Sizes) -> NDArray[np.float64]:
        """The scan's voxel that the centre of each block of the patch comes from: [z, y, x, (z, y, x)]."""
        patch = np.array(self.patch_zyx)
        offsets = [
            np.arange((step - 1) / 2, size, step) - (size - 1) / 2
            for size, step in zip(patch, stride_zyx, strict=True)
        ]
        sources = np.stack(np.meshgrid(*offsets, indexing="ij"), axis=-1)
        if self.lattice is not None:
            plane = np.delete(range(3), self.axis)
            knots = ((offsets[axis] / max(1, patch[axis] - 1) + 0.5) * (_ELASTIC_KNOTS - 1) for axis in plane)
            rows, columns = (_linear_weights(each, np.arange(_ELASTIC_KNOTS)) for each in knots)
            sources[..., plane] = np.expand_dims(columns @ np.tensordot(rows, self.lattice, 1), self.axis)
            sources[..., self.axis] *= self.slice_zoom
        sources = np.rot90(sources + self._starts(centre_zyx) + (patch - 1) / 2, self.quarter_turns, (1, 2))
        return sources[:, :, ::-1] if self.mirrored else sources

    def _starts(self, centre_zyx: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.floor(centre_zyx - np.array(self.patch_zyx) / 2 + 0.5).astype(int)

    def _cropped(self, voxels: Tensor, starts: NDArray[np.intp], classes: Tensor) -> Tensor:
        inside, source = overlap(voxels.shape[1:], tuple(starts), self.patch_zyx)
        crop = torch.zeros((len(voxels), *self.patch_zyx), device=classes.device)
        crop[:, *inside] = voxels[:, *source].to(classes.device, non_blocking=True)
        return _with_shares(crop, classes)

    def _warped(self, voxels: Tensor, starts: NDArray[np.intp], classes: Tensor) -> Tensor:
        assert self.lattice is not None
        device, voxels = classes.device, voxels.movedim(1 + self.axis, 1)
        order = [self.axis, *np.delete(range(3), self.axis)]
        depth, *plane = patch = np.array(self.patch_zyx)[order].tolist()
        middle = starts[order] + (np.array(patch) - 1) / 2
        slices = middle[0] + self.slice_zoom * (np.arange(depth) - (depth - 1) / 2)
        landings = middle[1:] + self.lattice
        # The box of the scan that the patch reads.
        last = np.array(voxels.shape[1:]) - 1
        low = np.clip(np.floor([slices[0], *landings.min(axis=(0, 1))]), 0, last).astype(int)
        high = np.clip(np.ceil([slices[-1], *landings.max(axis=(0, 1))]), 0, last).astype(int) + 1
        box = voxels[:, *map(slice, low, high)].to(
            device, torch.float32, memory_format=torch.contiguous_format
        )
        # grid_sample wants each position as (column, row), from -1 to 1.
        lattice = ((2 * (landings - low[1:]) + 1) / (high - low)[1:] - 1)[..., ::-1].transpose(2, 0, 1)
        grid = functional.interpolate(
            _tensor(lattice, device)[None], plane, mode="bilinear", align_corners=True
        )

        def sample(channels: Tensor, mode: str) -> Tensor:
            stack = channels.flatten(0, 1)[None]
            warped = functional.grid_sample(stack, grid.permute(0, 2, 3, 1), mode, align_corners=False)
            return warped[0].unflatten(0, channels.shape[:2])

        if len(classes) <= _MAX_BLENDED_LABELS:
            warped = sample(_with_shares(box, classes), "bilinear")
        else:
            warped = _with_shares(
                torch.cat([sample(box[:-1], "bilinear"), sample(box[-1:], "nearest")]), classes
            )
        if not np.array_equal(slices, sources := np.arange(low[0], high[0])):
            weights = _tensor(_linear_weights(slices, sources), device)
            warped = (weights @ warped.flatten(2)).unflatten(2, plane)
        return warped.movedim(1, 1 + self.axis)


def _with_shares(voxels: Tensor, classes: Tensor) -> Tensor:
    """The voxels with their last channel, the class, spread out into one channel for each of `classes`."""
    channels = len(voxels) - 1
    spread = voxels.new_empty((channels + len(classes), *voxels.shape[1:]))
    spread[:channels] = voxels[:-1]
    torch.eq(voxels[-1:], classes.view(-1, 1, 1, 1), out=spread[channels:])
    return spread


def _linear_weights(wanted: NDArray[np.float64], known: NDArray[np.intp]) -> NDArray[np.float64]:
    """The matrix that interpolates values at whole-numbered places to the wanted places."""
    return np.maximum(0, 1 - abs(wanted[:, None] - known))


def _tensor(values: NDArray[np.float64], device: torch.device) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(device, non_blocking=True)


def _draw_log_zoom(random: np.random.Generator, plan: Plan, settings: Augmentation) -> float:
    reach = plan.log_zoom * (2 if random.random() < settings.far_zoom_share else 1)
    return random.uniform(-reach, reach)
