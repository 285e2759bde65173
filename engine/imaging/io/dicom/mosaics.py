"""Mosaics: the files in which Siemens and UIH scanners tile a volume's slices side by side."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from engine.core import UserError
from engine.imaging.io.dicom.tags import binary_numbers, code, hint, numbers, unsigned

_SIEMENS_SLICE_COUNT, _UIH_SLICE_COUNT, _UIH_SLICES = 0x0019100A, 0x00651050, 0x00651051
_MOST_INTERPOLATION = 2  # Siemens enlarges a slice no further than this


class Mosaic(NamedTuple):
    """How a file's slices are tiled, row by row, and where each lies. With no positions it cannot be read."""

    tiles_a_side: int
    positions_mm: tuple[tuple[float, ...], ...]

    def slices_of(self, tiled: NDArray[Any]) -> NDArray[Any]:
        """The tiles of one picture, indexed [slice, row, column]."""
        rows, columns = (side // self.tiles_a_side for side in tiled.shape[-2:])
        tiles = tiled.reshape(self.tiles_a_side, rows, self.tiles_a_side, columns)
        return tiles.swapaxes(1, 2).reshape(-1, rows, columns)


def mosaic_of(dataset: Dataset) -> Mosaic | None:
    """The file's tiling; None for an ordinary image."""
    if not _is_mosaic(dataset):
        return None
    count, normal = _siemens_layout(dataset)
    side = math.ceil(math.sqrt(count)) or 1
    size = np.array([unsigned(dataset, "Columns"), unsigned(dataset, "Rows")])
    corner, cosines = numbers(dataset, "ImagePositionPatient"), numbers(dataset, "ImageOrientationPatient")
    spacing_mm, step_mm = numbers(dataset, "PixelSpacing"), abs(hint(dataset, "SpacingBetweenSlices"))
    is_placed = (len(corner), len(cosines), len(spacing_mm), len(normal)) == (3, 6, 2, 3)
    if not (count and step_mm and is_placed) or (size % side).any():
        return Mosaic(1, ())
    # The position is that of the whole picture, were it one slice with the first tile's centre.
    first = corner + ((size - size // side) / 2 * spacing_mm[::-1]) @ np.reshape(cosines, (2, 3))
    positions = first + np.outer(np.arange(count) * step_mm, normal)
    return Mosaic(side, tuple(map(tuple, positions.tolist())))


def packed_mosaic(path: Path) -> UserError:
    """The error for a mosaic that cannot be taken apart."""
    return UserError(
        "is a mosaic, with its slices tiled in one picture, of a kind that is not unpacked. "
        "Convert it with dcm2niix first, or export one file for each slice.",
        path=path,
    )


def _is_mosaic(dataset: Dataset) -> bool:
    if {"MOSAIC", "GRID", "VFRAME"} & set(code(dataset, "ImageType").upper().replace("\\", " ").split()):
        return True
    # Anonymisers and archives rewrite the image type.
    maker = code(dataset, "Manufacturer").upper()
    if not maker.startswith("SIEMENS"):
        return maker.startswith("UIH") and (_UIH_SLICES in dataset or hint(dataset, _UIH_SLICE_COUNT) > 1)
    acquired = max(binary_numbers(dataset, "AcquisitionMatrix", "u2"), default=0)
    shorter_side = min(unsigned(dataset, "Rows"), unsigned(dataset, "Columns"))
    is_echo_planar = "EP" in code(dataset, "ScanningSequence")
    return code(dataset, "Modality") == "MR" and (
        max(binary_numbers(dataset, _SIEMENS_SLICE_COUNT, "u2"), default=0) > 1
        or (is_echo_planar and 0 < _MOST_INTERPOLATION * acquired < shorter_side)
    )


def _siemens_layout(dataset: Dataset) -> tuple[int, list[float]]:
    """The number of slices and the direction in which they follow, from Siemens' private CSA header."""
    from nibabel.nicom import csareader

    try:
        header = csareader.get_csa_header(dataset, "image")
        return int(csareader.get_n_mosaic(header)), csareader.get_slice_normal(header).tolist()
    except Exception:  # missing, or scrambled by an anonymiser
        return 0, []
