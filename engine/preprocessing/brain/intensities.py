"""The steps that change a brain's values: bias correction, normalisation and diffusion."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from engine.imaging import Grid, Volume, bounding_box
from engine.preprocessing.brain.geometry import coarsened
from engine.preprocessing.brain.itk import to_itk

FloatVoxels = NDArray[np.float32]

_BIAS_SPACING_MM = 5.0
# Each level doubles the field's detail. With more, it begins to follow the anatomy.
_BIAS_ITERATIONS_BY_LEVEL = (40, 40)
_MIN_BIAS_POINTS = 100
_MIN_POSITIVE_SHARE = 0.9

_DIFFUSION_ITERATIONS = 3
_DIFFUSION_CONDUCTANCE = 1.0
# The largest stable step in three dimensions, for voxels of size 1.
_DIFFUSION_TIME_STEP = 1 / 16


def log_bias_field(scan: Volume, region: Volume) -> Volume:
    """N4's estimate on a coarse grid, averaging 0 in the region. Takes both on one grid."""
    coarse = coarsened(scan, _BIAS_SPACING_MM)
    # Voxels at the rim are darkened by what lies outside.
    whole = coarsened(region, _BIAS_SPACING_MM).voxels > 0.95
    usable = whole & (coarse.voxels > 0)
    # A field multiplies, so there is none to find in scans that were already centred on zero.
    is_measurable = usable.sum() >= max(_MIN_BIAS_POINTS, _MIN_POSITIVE_SHARE * whole.sum())
    if is_measurable:
        # The more even half of the cells: those that mix two tissues blur the peaks that N4 sharpens.
        squares = coarsened(Volume(np.square(scan.voxels, dtype=np.float32), scan.grid), _BIAS_SPACING_MM)
        unevenness = squares.voxels[usable] / coarse.voxels[usable] ** 2
        usable[usable.nonzero()] = unevenness <= np.median(unevenness)
    # Fitted over the region's box, so that the amount of air around it does not set the field's detail.
    box = bounding_box(whole)
    if not is_measurable or min(usable[box].shape) < 2 or not np.ptp(coarse.voxels[usable]):
        return Volume(np.zeros_like(coarse.voxels), coarse.grid)
    crop = Grid.from_spacing(usable[box].shape, coarse.grid.spacing_ijk_mm)
    image = to_itk(Volume(coarse.voxels[box], crop))
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(_BIAS_ITERATIONS_BY_LEVEL)
    n4.Execute(image, to_itk(Volume(usable[box], crop)))
    field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image)).T
    margins = [(side.start, size - side.stop) for side, size in zip(box, usable.shape, strict=True)]
    return Volume(np.pad(field - field[whole[box]].mean(), margins, mode="edge"), coarse.grid)


def without_bias(scan: Volume, log_field: Volume) -> FloatVoxels:
    """The scan's voxels divided by the bias field."""
    field = ndimage.affine_transform(
        log_field.voxels,
        np.linalg.inv(log_field.grid.affine) @ scan.grid.affine,
        output_shape=scan.grid.shape_ijk,
        order=1,
        mode="nearest",
    )
    return scan.voxels * np.exp(-field)


def normalised(voxels: FloatVoxels, region: NDArray[np.bool_]) -> FloatVoxels:
    """The voxels scaled so that the region's median is 1.

    Unlike the mean, it hardly moves with lesion load.
    """
    values = abs(voxels[region & (voxels != 0)])
    return voxels / np.median(values) if values.size else voxels


def diffused(scan: Volume) -> FloatVoxels:
    """Perona and Malik's anisotropic diffusion. It smooths less across thick slices than within them."""
    result = scan.voxels.copy()
    box = bounding_box(result)
    if result[box].size and np.ptp(result[box]):
        i, j, k = np.divide(scan.grid.spacing_ijk_mm, min(scan.grid.spacing_ijk_mm))
        smooth = sitk.GradientAnisotropicDiffusion(
            to_itk(Volume(result[box], Grid.from_spacing(result[box].shape, (i, j, k)))),
            timeStep=_DIFFUSION_TIME_STEP,
            conductanceParameter=_DIFFUSION_CONDUCTANCE,
            numberOfIterations=_DIFFUSION_ITERATIONS,
        )
        result[box] = sitk.GetArrayViewFromImage(smooth).T
    return np.where(scan.voxels == 0, 0, result)
