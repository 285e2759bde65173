"""Volumes as SimpleITK images. They stay in RAS: no filter here cares which way the axes point."""

import numpy as np
import SimpleITK as sitk

from engine.imaging import Volume

# ITK's sums depend on how the work is split between threads. Cases run side by side instead.
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def to_itk(volume: Volume) -> sitk.Image:
    grid = volume.grid
    image = sitk.GetImageFromArray(volume.voxels.T.astype(np.uint8 if volume.voxels.dtype == bool else "f4"))
    image.SetSpacing(grid.spacing_ijk_mm)
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing_ijk_mm).ravel().tolist())
    return image
