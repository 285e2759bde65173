"""Decides whether two thumbnails show one image: registers them, then compares their fine texture.

Different people share their outline, and phantoms their shapes, but neither share texture.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from engine.project.near_copies.index import AxisMapping
from engine.project.near_copies.thumbnails import Image, Vector, centres, sampled

_LEAST_OVERLAP = 0.4  # of the smaller field of view
_FEWEST_SAMPLES = 150
_TEXTURE_SIDE = 64
# Registration goes from coarse to fine, and gives up early: the lattice's side, and the correlation needed.
_VOLUME_STAGES = ((10, 0.7), (24, 0.8))
_PICTURE_STAGES = ((16, 0.7), (32, 0.7), (64, 0.7))
# A volume's thumbnail is coarser than a picture's, so more of its texture is anatomy that everyone shares.
_VOLUME_AGREEMENT = 0.37
_PICTURE_AGREEMENT = 0.22


def is_near_copy(first: Image, second: Image, alignment: AxisMapping) -> bool:
    """Whether two thumbnails, roughly aligned, show the same image."""
    second = np.ascontiguousarray(second.transpose(alignment.axes))
    if [length == 1 for length in first.shape] != [length == 1 for length in second.shape]:
        return False
    is_picture = min(first.shape) == 1
    scale, shift = alignment.scale.copy(), alignment.shift.copy()
    for side, least_correlation in _PICTURE_STAGES if is_picture else _VOLUME_STAGES:
        for _ in range(5):
            if not (both := _overlap(first, second, scale, shift, side)):
                return False
            correlation, moved = _gauss_newton_step(*both, scale, shift)
            if moved < 0.03:
                break
        if correlation < least_correlation:
            return False
    both = _overlap(first, second, scale, shift, _TEXTURE_SIDE)
    needed = _PICTURE_AGREEMENT if is_picture else _VOLUME_AGREEMENT
    return both is not None and texture_agreement(*both[:2]) > needed


def _overlap(
    first: Image, second: Image, scale: Vector, shift: Vector, most: int
) -> tuple[Image, Image, list[Vector]] | None:
    """Both images where they overlap, equally blurred, at up to `most` of the first's places on each axis."""
    shape, zoom = np.array(first.shape), abs(scale)
    if not ((zoom > 0.1) & (zoom < 10)).all():
        return None
    ends = np.sort([-shift / scale, (second.shape - shift) / scale], axis=0)
    low, high = np.maximum(ends[0], 0), np.minimum(ends[1], shape)
    extent = np.maximum(high - low, 0)
    counts = np.clip(np.rint(extent * np.minimum(zoom, 1)), 1, most).astype(int)
    if extent.prod() < _LEAST_OVERLAP * min(first.size, second.size / zoom.prod()) or np.sort(counts)[1] < 6:
        return None
    places = [centres(*axis) for axis in zip(low, high, counts, strict=True)]
    sigmas = 0.6 * extent / counts
    mapped = [each * by + offset for each, by, offset in zip(places, scale, shift, strict=True)]
    return sampled(first, places, sigmas), sampled(second, mapped, sigmas * zoom), places


def _gauss_newton_step(
    fixed: Image, moving: Image, places: list[Vector], scale: Vector, shift: Vector
) -> tuple[float, float]:
    """Improves `scale` and `shift` in place. Gives the correlation before, and the move in lattice steps."""
    fixed, moving = ((each - each.mean()) / (each.std() + 1e-12) for each in (fixed, moving))
    axes = [axis for axis, length in enumerate(fixed.shape) if length >= 3]
    columns = [fixed, np.ones_like(fixed)]
    for axis in axes:
        slope = np.gradient((fixed + moving) / 2, axis=axis)
        ramp = np.linspace(-1, 1, fixed.shape[axis], dtype=np.float32)
        columns += [slope, slope * ramp.reshape([-1 if each == axis else 1 for each in range(3)])]
    design = np.array(columns).reshape(len(columns), -1)
    normal = (design @ design.T).astype(float) + 1e-4 * fixed.size * np.eye(len(design))
    moves = np.clip(np.linalg.solve(normal, design @ (fixed - moving).ravel())[2:], -1.5, 1.5)
    for axis, (slide, stretch) in zip(axes, moves.reshape(-1, 2), strict=True):
        along = places[axis]
        step, middle = along[1] - along[0], along.mean()
        growth = stretch * step / (along[-1] - middle)
        shift[axis] += scale[axis] * (slide * step - growth * middle)
        scale[axis] *= 1 + growth
    return float((fixed * moving).mean()), float(abs(moves).max(initial=0))


def texture_agreement(first: Image, second: Image) -> float:
    """A lower bound on how far two registered images agree in texture: from 0 for chance, up to 1.

    Texture is the mixed second differences in the flatter half of the image. Each voxel has an equal say,
    so that no edge outweighs the rest.
    """
    from scipy.ndimage import maximum_filter

    votes: list[NDArray[np.floating]] = [np.zeros(0)]
    textured_shares = []
    for plane in itertools.combinations([axis for axis in range(3) if first.shape[axis] > 3], 2):
        own, its = (np.diff(np.diff(each, 2, plane[0]), 2, plane[1]) for each in (first, second))
        counted = (abs(own) > 2e-3 * first.std()) & (abs(its) > 2e-3 * second.std())
        textured_shares.append(counted.mean())
        if counted.any():
            inner = tuple(slice(1, -1) if axis in plane else slice(None) for axis in range(3))
            slope = maximum_filter(np.hypot(*np.gradient(first, axis=plane)), 3, axes=plane)[inner]
            counted &= slope <= np.median(slope[counted])
            own, its = (each[counted] / np.median(abs(each[counted])) for each in (own, its))
            votes.append(2 * own * its / (own**2 + its**2))
    if len(pooled := np.concatenate(votes)) < _FEWEST_SAMPLES:
        return 0
    # What varies in one plane alone is the edge of a cylinder, such as a phantom's body.
    evenness = np.mean(textured_shares) / max(textured_shares)
    return float(evenness * pooled.mean() - 2 / np.sqrt(len(pooled)))
