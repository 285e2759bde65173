"""Rigid registration by mutual information, and a check of its result that does not use it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from engine.imaging import Volume, resample_scan
from engine.preprocessing.brain.anatomy import head_region
from engine.preprocessing.brain.geometry import Transform, coarsened, moved, positions_mm
from engine.preprocessing.brain.itk import to_itk

# Voxel size, the optimiser's first and last step (all in mm), and the number of points compared.
_LEVELS = ((6.0, 4.0, 0.1, 10_000), (3.0, 2.0, 0.05, 20_000), (1.5, 1.0, 0.02, 40_000))
_MAX_ITERATIONS = 80
_MAX_ROUNDS = 5
# Three angles in radians, at a brain's radius, and three shifts.
_MM_PER_PARAMETER = (60, 60, 60, 1, 1, 1)
_HISTOGRAM_BINS = 32
_MIN_SLICES = 4
# A smaller move is within the method's error, and interpolating would only blur an aligned channel.
_NEGLIGIBLE_MM = 0.3

_DETAIL_MM = (1.0, 2.5)
_OUTER_DEPTH_SHARE = 0.3
_MIN_COMPARED_SHARE = 0.2
MIN_EDGE_AGREEMENT = 0.25


class Registration(NamedTuple):
    """A rigid transform to the reference, how far it moves the head, and how well the edges then agree."""

    reference_from_scan: Transform
    shift_mm: float  # mean over the head
    edge_agreement: float

    @property
    def succeeded(self) -> bool:
        return self.edge_agreement >= MIN_EDGE_AGREEMENT


def register(scan: Volume, reference: Volume) -> Registration:
    """Registers a scan rigidly to the reference.

    Starts from where the headers put the two; if that fails, with their centres on each other.
    """
    levels = [(_softened(scan, level[0]), _softened(reference, level[0])) for level in _LEVELS]
    middling = levels[1][1]
    head_mm = positions_mm(head_region(middling.voxels), middling.grid)
    best = Registration(np.eye(4), 0, 0)
    if min(*scan.grid.shape_ijk, *reference.grid.shape_ijk) < _MIN_SLICES:
        return best
    for start in _starts(levels[1][0], head_mm):
        try:
            scan_from_reference = _optimised(levels, start, head_mm[:3].mean(axis=1))
        except RuntimeError:  # what ITK raises for too little overlap, or too few voxels
            continue
        shift_mm = float(np.linalg.norm(scan_from_reference @ head_mm - head_mm, axis=0).mean())
        if shift_mm <= _NEGLIGIBLE_MM:
            scan_from_reference, shift_mm = np.eye(4), 0
        transform = np.linalg.inv(scan_from_reference).astype(np.float64)
        finest_scan, finest_reference = levels[-1]
        agreement = edge_agreement(moved(finest_scan, transform), finest_reference)
        if agreement > best.edge_agreement:
            best = Registration(transform, shift_mm, agreement)
        if best.succeeded:
            break
    return best


def edge_agreement(scan: Volume, reference: Volume) -> float:
    """How parallel the two scans' edges run: 1 if exactly, about 0 if by chance.

    Only fine detail well inside the head counts, since any two heads agree in their outlines.
    """
    spacing_mm = np.array(reference.grid.spacing_ijk_mm)
    depth_mm = ndimage.distance_transform_edt(np.pad(head_region(reference.voxels), 1), spacing_mm)
    inner = depth_mm[1:-1, 1:-1, 1:-1] > _OUTER_DEPTH_SHARE * depth_mm.max()
    placed = resample_scan(scan, reference.grid).voxels
    compared = inner & head_region(placed)
    if compared.sum() <= _MIN_COMPARED_SHARE * inner.sum():
        return 0

    def slopes(voxels: NDArray[np.float32]) -> NDArray[np.float32]:
        fine, broad = (ndimage.gaussian_filter(voxels, sigma_mm / spacing_mm) for sigma_mm in _DETAIL_MM)
        return np.array([slope[compared] for slope in np.gradient(fine - broad, *spacing_mm)])

    first, second = slopes(reference.voxels), slopes(placed)
    strength = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    if not strength.any():
        return 0
    squared_cosine = ((first * second).sum(axis=0) / np.maximum(strength, 1e-20)) ** 2
    # Random directions give a third.
    return float(1.5 * np.average(squared_cosine, weights=np.sqrt(strength)) - 0.5)


def _softened(volume: Volume, spacing_mm: float) -> Volume:
    """A coarse copy from 0 to 1, without the few brightest voxels, which would dominate the histogram."""
    coarse = coarsened(volume, spacing_mm)
    low, high = np.quantile(coarse.voxels, [0.001, 0.999])
    return Volume(((coarse.voxels - low) / (high - low or 1)).clip(0, 1).astype(np.float32), coarse.grid)


def _starts(scan: Volume, head_mm: NDArray[np.float64]) -> Iterator[Transform]:
    own_mm = positions_mm(head_region(scan.voxels), scan.grid)
    if own_mm.size and head_mm.size:
        yield np.eye(4)
        centred = np.eye(4)
        centred[:3, 3] = (own_mm.mean(axis=1) - head_mm.mean(axis=1))[:3]
        yield centred


def _optimised(
    levels: list[tuple[Volume, Volume]], start: Transform, centre_mm: NDArray[np.float64]
) -> Transform:
    rigid = sitk.Euler3DTransform(centre_mm.tolist(), 0, 0, 0, start[:3, 3].tolist())
    for (scan, reference), (_, first_step_mm, last_step_mm, points) in zip(levels, _LEVELS, strict=True):
        # With a margin of air, so that the head's outline counts.
        region = ndimage.binary_dilation(head_region(reference.voxels), iterations=2)
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation(_HISTOGRAM_BINS)
        method.SetMetricFixedMask(to_itk(Volume(region, reference.grid)))
        # Points off the lattice: on it, the metric would favour whole-voxel shifts.
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(min(1, points / max(1, int(region.sum()))), seed=1)
        method.MetricUseFixedImageGradientFilterOff()
        method.MetricUseMovingImageGradientFilterOff()
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(
            first_step_mm, last_step_mm, _MAX_ITERATIONS, 0.6, gradientMagnitudeTolerance=1e-10
        )
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetInitialTransform(rigid, inPlace=True)
        method.SetNumberOfWorkUnits(1)
        images = to_itk(reference), to_itk(scan)
        # Its steps shrink in a narrow valley before it is at the bottom, so it starts again until it stays.
        for _ in range(_MAX_ROUNDS):
            before = np.array(rigid.GetParameters())
            method.Execute(*images)
            if np.linalg.norm((rigid.GetParameters() - before) * _MM_PER_PARAMETER) < first_step_mm / 4:
                break
    transform = np.eye(4)
    transform[:3, :3] = np.reshape(rigid.GetMatrix(), (3, 3))
    transform[:3, 3] = rigid.TransformPoint((0.0, 0.0, 0.0))
    return transform
