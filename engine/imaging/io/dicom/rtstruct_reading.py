"""Reads an RTSTRUCT's contours as the voxels of a scan whose centres they enclose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from engine.core import Notice, UserError
from engine.imaging.colours import hex_colour
from engine.imaging.contours import Polygon, fill_outlines, fill_polygons, pixels_on_edges
from engine.imaging.grid import Grid
from engine.imaging.io.dicom.headers import referenced_series
from engine.imaging.io.dicom.planes import THICKEST_SLICE_MM, distinct_planes, filled_slices, fits_step
from engine.imaging.io.dicom.tags import code, first_item, items, number, numbers, read_dataset, text
from engine.imaging.io.files import COPY_AGAIN, cut_short
from engine.imaging.io.stored import RAS_FROM_LPS
from engine.imaging.limits import checked_bytes
from engine.imaging.reference_grid import outside_warning
from engine.imaging.structures import Structure, joined, merge_structures
from engine.imaging.volume import Mask

_FARTHEST_MM = 1e5
_FLAT_WITHIN_SLICES = 0.3


@dataclass(slots=True)
class _Roi:
    """One region of interest: its closed contours, and a count of the open ones."""

    name: str
    number: int
    colour: str | None = None
    contours_ras_mm: list[NDArray[np.float64]] = field(default_factory=list)
    open_count: int = 0
    is_exclusive_or: bool = False  # CLOSEDPLANAR_XOR: where its contours overlap, they cancel


def read_rtstruct(path: Path, like: Grid | None, priority: Sequence[str]) -> Mask:
    """The mask on `like`'s voxels in some axis order, or on a finer grid if it was drawn in other planes."""
    if like is None:
        raise UserError(
            "an RTSTRUCT holds contours but no grid. Give the scan that it was drawn on.", path=path
        )
    dataset = read_dataset(path)
    rois = _read_rois(path, dataset)
    warnings = [
        Notice(
            "open-contours",
            f"'{roi.name}' holds points or open lines, which enclose nothing and were left out.",
        )
        for roi in rois
        if roi.open_count
    ]
    rois = [roi for roi in rois if roi.contours_ras_mm or not roi.open_count]
    contours = [contour for roi in rois for contour in roi.contours_ras_mm]
    grid = _drawing_grid(path, contours, like)
    ijk_from_ras = np.linalg.inv(grid.affine)
    # Rounded, so that arithmetic noise does not decide about a centre that lies exactly on a contour.
    indices = [(contour @ ijk_from_ras[:3, :3].T + ijk_from_ras[:3, 3]).round(8) for contour in contours]
    slice_mm = 1 / float(np.linalg.norm(ijk_from_ras[2, :3]))

    slabs: list[slice] = []
    if contours:
        planes, plane_of_contour = distinct_planes(
            np.array([points[:, 2].mean() for points in indices]) * slice_mm
        )
        step_mm = _step_mm(planes, slice_mm, _source_image_count(dataset) == grid.shape_ijk[2])
        by_plane = filled_slices(planes, step_mm, slice_mm * np.arange(grid.shape_ijk[2], dtype=float))
        slabs = [by_plane[plane] for plane in plane_of_contour]
        warnings += outside_warning(_share_outside(indices, grid), path)
        if abs(step_mm / slice_mm - 1) > 0.25:
            warnings.append(
                Notice(
                    "contour-spacing",
                    f"The contours are {step_mm:.2f} mm apart and the scan's slices {slice_mm:.2f} mm. "
                    "Each slice took the nearest contour.",
                )
            )

    # Programs that trace a mask with OpenCV draw through the centres of its outermost voxels.
    is_traced = all(_on_voxel_centres(points[:, :2], grid) for points in indices)
    structures, placed = [], zip(indices, slabs, strict=True)
    for roi in rois:
        region, cross = _filled(
            [next(placed) for _ in roi.contours_ras_mm], grid, is_traced, roi.is_exclusive_or
        )
        if cross:
            warnings.append(
                Notice(
                    "contours-cross", f"Contours of '{roi.name}' overlap within a slice. They were joined."
                )
            )
        skipped = np.diff(region.used_slices)
        if len(skipped) > 1 and skipped.min() > 1 and not like.acquired_k:
            warnings.append(
                Notice(
                    "skipped-slices",
                    f"'{roi.name}' skips slices between all its contours. Those were left empty.",
                )
            )
        if roi.contours_ras_mm and not region.inside.size:
            warnings.append(
                Notice(
                    "structure-vanished",
                    f"'{roi.name}' covers no voxel of the scan: it is too small, or lies outside.",
                )
            )
        structures.append(replace(region, name=roi.name, colour=roi.colour, value=roi.number))
    mask = merge_structures(structures, grid, priority)
    return replace(mask, warnings=(*warnings, *mask.warnings))


def _read_rois(path: Path, dataset: Dataset) -> list[_Roi]:
    rois = {}
    for item in items(dataset, "StructureSetROISequence"):
        roi_number = int(number(item, "ROINumber"))
        rois[roi_number] = _Roi(text(item, "ROIName") or f"ROI {roi_number}", roi_number)
    drawn = items(dataset, "ROIContourSequence")
    if not drawn:
        raise UserError(f"holds no contours, or is cut short. {COPY_AGAIN}", path=path)
    for item in drawn:
        roi_number = int(number(item, "ReferencedROINumber"))
        roi = rois.setdefault(roi_number, _Roi(f"ROI {roi_number}", roi_number))
        if len(rgb := numbers(item, "ROIDisplayColor")) == 3:
            roi.colour = hex_colour(rgb)
        for contour in items(item, "ContourSequence"):
            values = np.array(numbers(contour, "ContourData"))
            if len(values) % 3 or len(values) < 3 * number(contour, "NumberOfContourPoints"):
                raise cut_short(path)
            if (abs(values) > _FARTHEST_MM).any():
                raise UserError(f"'{roi.name}' has points over 100 m away. Export the file again.", path=path)
            kind = code(contour, "ContourGeometricType").upper()
            roi.is_exclusive_or |= kind.endswith("XOR")
            if not kind.startswith("CLOSED"):
                roi.open_count += 1
            elif len(values) >= 9:
                roi.contours_ras_mm.append(values.reshape(-1, 3) @ RAS_FROM_LPS[:3, :3])

    return list(rois.values())


def _drawing_grid(path: Path, contours: list[NDArray[np.float64]], scan: Grid) -> Grid:
    """A grid whose slices are parallel to the contours: the scan's own voxels, where they allow it."""
    ras = scan.to_ras()
    if not contours:
        return ras
    offsets = np.concatenate([contour - contour.mean(axis=0) for contour in contours])
    bends = abs(offsets @ np.linalg.inv(ras.affine[:3, :3]).T).max(axis=0)
    if bends.min() < _FLAT_WITHIN_SLICES:
        order = np.argsort(np.arange(3) == bends.argmin(), kind="stable")
        return scan.regridded(tuple(np.take(ras.shape_ijk, order)), ras.affine[:, [*order, 3]])

    axes = np.linalg.eigh(offsets.T @ offsets).eigenvectors[:, ::-1]
    if abs(offsets @ axes[:, 2]).max() > 0.5:
        raise UserError(
            "its contours do not lie in parallel planes. Export the mask as NIfTI or SEG.", path=path
        )
    points = np.concatenate(contours) @ axes
    voxel_mm = max(min(scan.spacing_ijk_mm) / 2, float(np.ptp(points, axis=0).max()) / 600)
    margin_mm = np.array([0, 0, THICKEST_SLICE_MM])
    shape = tuple(int(side) + 2 for side in (np.ptp(points, axis=0) + 2 * margin_mm) / voxel_mm)
    checked_bytes(path, shape, 1)
    affine = np.column_stack([axes * voxel_mm, axes @ (points.min(axis=0) - margin_mm)])
    return scan.regridded(shape, affine)


def _source_image_count(dataset: Dataset) -> int:
    frame_of_reference = first_item(dataset, "ReferencedFrameOfReferenceSequence")
    return len(items(referenced_series(frame_of_reference, "RTSTRUCT"), "ContourImageSequence"))


def _step_mm(planes_mm: NDArray[np.float64], slice_mm: float, has_as_many_slices: bool) -> float:
    """The slice spacing of the series that was drawn on, which need not be this scan."""
    gaps = np.diff(planes_mm)
    usual_mm = float(np.quantile(gaps, 0.5, method="lower")) if gaps.size else slice_mm
    if not fits_step(planes_mm, slice_mm):
        return usual_mm if usual_mm <= THICKEST_SLICE_MM else slice_mm
    is_thicker = (
        len(gaps) > 1 and 1.5 * slice_mm < usual_mm <= THICKEST_SLICE_MM and fits_step(planes_mm, usual_mm)
    )
    return usual_mm if is_thicker and not has_as_many_slices else slice_mm


def _share_outside(indices: list[NDArray[np.float64]], grid: Grid) -> float:
    points = np.concatenate(indices)
    return float(((points < -0.75) | (points > np.subtract(grid.shape_ijk, 0.25))).any(axis=1).mean())


def _on_voxel_centres(polygon: Polygon, grid: Grid) -> bool:
    nearest = np.rint(polygon)
    return bool(((abs(polygon - nearest) < 0.02) & (nearest >= 0) & (nearest < grid.shape_ijk[:2])).all())


def _filled(
    contours: list[tuple[NDArray[np.float64], slice]], grid: Grid, with_border: bool, is_exclusive_or: bool
) -> tuple[Structure, bool]:
    """One structure's voxels, and whether contours that cross each other were joined."""
    # Keyed by their corners, because a contour stored twice would be a hole in itself.
    by_slab: dict[tuple[int, int], dict[frozenset[tuple[float, ...]], Polygon]] = defaultdict(dict)
    for points, slab in contours:
        polygon = np.rint(points[:, :2]) if with_border else points[:, :2]
        by_slab[slab.start, slab.stop][frozenset(map(tuple, polygon.tolist()))] = polygon
    parts, any_cross = [], False
    for (start, stop), distinct in by_slab.items():
        points = np.concatenate(list(distinct.values()))
        low, high = (
            np.ceil([points.min(axis=0), points.max(axis=0) + 1]).clip(0, grid.shape_ijk[:2]).astype(int)
        )
        if start >= stop or (high <= low).any():
            continue
        polygons, shape = [polygon - low for polygon in distinct.values()], tuple(high - low)
        if is_exclusive_or or len(polygons) == 1:
            inside = fill_polygons(polygons, shape)
        else:
            inside, cross = fill_outlines(polygons, shape)
            any_cross |= cross
        if with_border:
            inside |= pixels_on_edges(polygons, shape)
        part = Structure.cropped("", inside[:, :, np.newaxis])
        parts.append(part.moved([*low.tolist(), 0]).across(slice(start, stop)))
    return joined(parts), any_cross
