"""Resamples a mask to its scan's grid, or says why it does not belong there."""

from dataclasses import replace

import numpy as np

from engine.core import Notice, UserError
from engine.imaging.boxes import bounding_box, label_values
from engine.imaging.grid import Grid
from engine.imaging.picture_pairing import lay_on_picture
from engine.imaging.resampling import resample_mask, shares_voxel_centres
from engine.imaging.volume import Mask, Volume

_MOST_OUTSIDE_SHARE = 0.5
_UNIT_RATIOS = (1e-3, 0.1, 1e3, 1e6)  # metres, centimetres, microns and nanometres in a millimetre
_REMEDY = "Choose the scan that it was drawn on, or export the mask again on this scan's grid."


def resample_to_reference(mask: Mask, scan: Grid, origin: object) -> Mask:
    """The mask on the scan's grid, placed by world position. `origin` names the mask in errors."""
    own = mask.volume.grid
    is_same_grid = own.to_ras().matches(scan.to_ras())
    if own.is_picture and scan.is_picture and (own.orientation == scan.orientation or not is_same_grid):
        return lay_on_picture(mask, scan, origin)
    if is_same_grid:
        return replace(mask, volume=resample_mask(mask.volume, scan))

    if scan.acquired_k:
        # Most converters space an uneven series' slices evenly, so a mask drawn on their output has as many.
        count = len(scan.acquired_k)
        stretch = np.diag([1, 1, (scan.shape_ijk[2] - 1) / (count - 1), 1])
        converted = scan.regridded((*scan.shape_ijk[:2], count), scan.affine @ stretch)
        if own.to_ras().matches(converted.to_ras()):
            return _spread(mask, resample_mask(mask.volume, converted).voxels, scan)

    if (_is_squared_up(own, scan) or _is_squared_up(scan, own)) and not shares_voxel_centres(own, scan):
        warning = Notice(
            "tilt-dropped",
            "The mask or its scan was saved without the gantry's tilt, so they were paired slice by slice.",
        )
        voxels = scan.orientation.from_ras(mask.volume.to_ras().voxels)
        return replace(mask, volume=Volume(voxels, scan), warnings=(*mask.warnings, warning))

    same_shape = own.shape_ijk == scan.shape_ijk
    if same_shape and (cause := _why_only_the_headers_differ(own, scan)):
        warning = Notice(
            "paired-by-voxel", f"{cause}, so they were paired voxel by voxel. Check that they line up."
        )
        return replace(mask, volume=Volume(mask.volume.voxels, scan), warnings=(*mask.warnings, warning))
    # Slicer crops what was drawn on a picture, on the picture's own pixels.
    if own.sides_known != scan.sides_known and not (scan.is_picture and shares_voxel_centres(own, scan)):
        raise UserError(
            f"the mask and its scan differ in size, and one holds no position. {_REMEDY}", path=origin
        )
    if same_shape and np.array_equal(abs(own.affine), np.eye(4)):
        raise UserError(
            f"the mask was saved without its scan's position and voxel size. {_REMEDY}", path=origin
        )

    warnings = list(outside_warning(_share_outside(mask.volume, scan), origin))
    placed = resample_mask(mask.volume, scan)
    is_on_centres = shares_voxel_centres(own, scan)
    apart_mm = np.linalg.norm(_centre_mm(own) - _centre_mm(scan))
    if same_shape and not (is_on_centres and apart_mm < min(scan.spacing_ijk_mm) / 2):
        warnings.append(
            Notice(
                "mask-displaced",
                f"The mask has its scan's size but not its position (their centres are {apart_mm:.1f} mm "
                f"apart). It was placed where its header says. Check that they line up.",
            )
        )
    elif not is_on_centres:
        warnings.append(
            Notice(
                "mask-resampled",
                "The mask was drawn on another grid than its scan's, and was resampled onto it.",
            )
        )
    for value in sorted(set(label_values(mask.volume.voxels)) - set(label_values(placed.voxels))):
        name = mask.names.get(value, f"Label {value}")
        warnings.append(
            Notice(
                "structure-vanished",
                f"'{name}' covers no voxel of the scan: it is too small, or lies outside.",
            )
        )
    return replace(mask, volume=placed, warnings=(*mask.warnings, *warnings))


def _is_squared_up(grid: Grid, sheared: Grid) -> bool:
    """Whether `grid` is what a program that cannot hold a shear makes of `sheared`."""
    if not sheared.is_sheared:
        return False
    for tilted in (sheared, sheared.to_ras()):
        square = tilted.squared_up()
        # ITK's series reader keeps the slanting distance between the slices.
        stretched = square.affine * (*np.divide(tilted.spacing_ijk_mm, square.spacing_ijk_mm), 1)
        for form in (square, square.regridded(square.shape_ijk, stretched)):
            if form.orientation == tilted.orientation and form.to_ras().matches(grid.to_ras()):
                return True
    return False


def _why_only_the_headers_differ(mask: Grid, scan: Grid) -> str:
    """For grids of one shape: the known way in which one lost part of the other's geometry, if any."""
    if not (mask.sides_known and scan.sides_known):
        return "The mask or its scan holds no position"
    unscaled = scan.affine / (*scan.spacing_ijk_mm, 1)
    in_other_units = (np.diag([scale, scale, scale, 1]) @ scan.affine for scale in _UNIT_RATIOS)
    if not np.array_equal(mask.affine, np.eye(4)) and any(
        mask.matches(scan.regridded(scan.shape_ijk, affine)) for affine in (unscaled, *in_other_units)
    ):
        return "The mask has its scan's axes, but was saved without their voxel size or unit"
    return ""


def fill_between_acquired_slices(mask: Mask) -> Mask:
    """Gives each slice of an uneven series the labels of the nearest acquired slice.

    A SEG or RTSTRUCT has nothing on the slices that were interpolated into an uneven series.
    """
    grid = mask.volume.grid
    if not grid.acquired_k:
        return mask
    return _spread(mask, mask.volume.voxels[:, :, np.rint(grid.acquired_k).astype(int)], grid)


def _spread(mask: Mask, acquired_slices: np.ndarray, scan: Grid) -> Mask:
    nearest = np.rint(scan.acquired_slice_at_k).astype(int)
    return replace(mask, volume=Volume(acquired_slices[:, :, nearest], scan))


def outside_warning(share: float, origin: object) -> tuple[Notice, ...]:
    """The warning for a mask of which `share` lies outside its scan. Raises if that is most of it."""
    amount = f"{share:.0%}" if share >= 0.01 else "Under 1%"
    if share > _MOST_OUTSIDE_SHARE:
        raise UserError(f"the mask is off its scan: {amount} of it lies outside. {_REMEDY}", path=origin)
    return (
        (Notice("mask-cut-off", f"{amount} of the mask lies outside its scan, and was cut off."),)
        if share
        else ()
    )


def _centre_mm(grid: Grid) -> np.ndarray:
    return grid.affine[:3] @ (*((side - 1) / 2 for side in grid.shape_ijk), 1)


def _share_outside(volume: Volume, scan: Grid) -> float:
    box = bounding_box(volume.voxels)
    used = volume.voxels[box]
    if not used.size:
        return 0
    scan_from_mask = np.linalg.inv(scan.affine) @ volume.grid.affine

    def outside(indices_ijk: np.ndarray) -> np.ndarray:
        at = (indices_ijk + [side.start for side in box]) @ scan_from_mask[:3, :3].T + scan_from_mask[:3, 3]
        return ((at < -0.501) | (at > np.subtract(scan.shape_ijk, 0.499))).any(axis=1)

    if not outside(np.argwhere(np.ones((2, 2, 2))) * np.subtract(used.shape, 1)).any():
        return 0
    slices = (np.argwhere(used[:, :, k : k + 1]) + np.array([0, 0, k]) for k in range(used.shape[2]))
    return sum(int(outside(indices).sum()) for indices in slices) / np.count_nonzero(used)
