"""NIfTI and Analyze files."""

from pathlib import Path

import nibabel as nib
import numpy as np

from engine.errors import UserError
from engine.imaging.grid import Grid
from engine.imaging.volume import Scan, Volume
from engine.storage.atomic import replacing


def read_nifti(path: Path) -> Scan:
    try:
        image = nib.Nifti1Image.from_filename(path)
        voxels = np.asarray(image.dataobj)
    except Exception as error:
        raise UserError(f"{path}: could not be read ({error}). Copy or export it again.") from error
    voxels = voxels.reshape(*(*voxels.shape, 1)[:3], -1, order="F")
    grid = Grid.from_affine(voxels.shape[:3], image.affine)
    return Scan(tuple(Volume(voxels[..., index], grid) for index in range(voxels.shape[3])))


def write_nifti(volume: Volume, path: Path) -> None:
    """Writes voxels and geometry only, so no text from a source header is passed on."""
    image = nib.Nifti1Image(volume.voxels, volume.grid.affine, dtype=volume.voxels.dtype)
    image.header.set_xyzt_units("mm")
    with replacing(path) as temporary:
        image.to_filename(temporary)
