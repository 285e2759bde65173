"""Sorts a series' frames into volumes, and works out their grid from the positions alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError
from engine.imaging.grid import Grid, rounding_mm
from engine.imaging.io.dicom.acquisitions import acquisitions, by_position, is_even
from engine.imaging.io.dicom.frames import Frame
from engine.imaging.io.dicom.headers import DicomFrame, Header
from engine.imaging.io.dicom.mosaics import packed_mosaic
from engine.imaging.io.dicom.pictures import picture_grid
from engine.imaging.io.stored import RAS_FROM_LPS, checked_grid

_COSINE_TOLERANCE = 2e-3
_HOLE_IN_NEIGHBOURING_GAPS = 2.5
_MOST_SLICES_MADE_FROM_ONE = 4


@dataclass(frozen=True, slots=True, eq=False)
class Stack:
    """A series' frames sorted into slices, and the grid that they form."""

    slices: list[list[DicomFrame]]  # by position, then by volume
    grid: Grid
    warnings: tuple[Notice, ...]


def same_plane_shape(first: DicomFrame, second: DicomFrame) -> bool:
    """Whether two frames have the same size, orientation and pixel spacing."""
    one, other = (frame.cosines + frame.row_column_spacing_mm for frame in (first.frame, second.frame))
    if first.header.columns_rows != second.header.columns_rows or len(one) != len(other):
        return False
    return one == other or all(abs(a - b) < _COSINE_TOLERANCE for a, b in zip(one, other, strict=True))


def main_frames(path: Path, headers: Sequence[Header]) -> tuple[list[DicomFrame], tuple[Notice, ...]]:
    """The frames that form a volume, without copies and without the localiser that some series carry."""
    if any(header.mosaic and not header.mosaic.positions_mm for header in headers):
        raise packed_mosaic(path)
    distinct = {(h.instance_uid or h.path, h.instance_number, h.frames): h for h in reversed(headers)}
    images = [DicomFrame(header, frame) for header in reversed(distinct.values()) for frame in header.frames]
    warnings = []
    if copies := len(headers) - len(distinct):
        warnings.append(
            Notice("repeated-files", f"{copies} of the series' files repeat another one, and were left out.")
        )

    if len(images) == 1 and images[0].header.is_picture:
        return images, tuple(warnings)
    groups: list[list[DicomFrame]] = []
    for image in filter(_is_slice, images):
        if (
            group := next((group for group in groups[:20] if same_plane_shape(group[0], image)), None)
        ) is None:
            groups.append(group := [])
        group.append(image)
    if not groups:
        raise UserError(
            "holds only planning images, a video or colour slices. Choose a series of grey slices, or one "
            "picture.",
            path=path,
        )
    largest = max(groups, key=len)
    if len(groups) > 1 and (
        len(largest) < 4 or sum(map(len, groups)) - len(largest) > min(3, len(largest) // 4)
    ):
        raise UserError(
            "its images differ in orientation or size, so they form no volume. "
            "Put the slices that you need in a folder of their own.",
            path=path,
        )
    if strays := len(images) - len(largest):
        warnings.append(
            Notice(
                "stray-images",
                f"{strays} of the series' images differ in orientation, size or kind, and were left out.",
            )
        )
    if len(largest) > 1 and not largest[0].frame.is_placed:
        raise UserError(
            "its images hold no position, so they cannot be stacked. Export the original series or, from a "
            "video, single frames.",
            path=path,
        )
    return largest, tuple(warnings)


def _is_slice(image: DicomFrame) -> bool:
    header = image.header
    is_screenshot = header.class_uid.startswith("1.2.840.10008.5.1.4.1.1.7") and not image.frame.is_placed
    return header.is_grey and not is_screenshot and "LOCALIZER" not in header.image_type


def plane_axes_mm(frame: Frame) -> NDArray[np.float64]:
    """Three rows: a step to the next column, a step to the next row, and the unit normal."""
    along_row, down_column = np.reshape(frame.cosines, (2, 3))
    if abs(slant := along_row @ down_column) < _COSINE_TOLERANCE:  # the cosines are rounded
        down_column = down_column - slant * along_row
    normal = np.cross(along_row, down_column)
    row_mm, column_mm = frame.row_column_spacing_mm
    return np.array([along_row * column_mm, down_column * row_mm, normal / (np.linalg.norm(normal) or 1)])


def grid_of(
    path: Path, shape: tuple[int, ...], axes_mm: Sequence[NDArray[np.float64]], origin_mm: NDArray[np.float64]
) -> Grid:
    """The checked RAS grid for these LPS axes and origin."""
    lps = np.eye(4)
    lps[:3] = np.transpose([*axes_mm, origin_mm])
    return checked_grid(path, shape, RAS_FROM_LPS @ lps)


def stacks(path: Path, headers: Sequence[Header]) -> list[Stack]:
    """A series' frames as one stack, or one for each acquisition. Raises if they form no volume."""
    images, warnings = main_frames(path, headers)
    header, frame = images[0]
    if header.is_picture:
        grid, notices = picture_grid(header)
        return [Stack([images], grid, (*warnings, *notices))]
    groups, notices = acquisitions(images, plane_axes_mm(frame)[2])
    return [_stack(path, group, (*warnings, *notices)) for group in groups]


def _stack(path: Path, images: list[DicomFrame], warnings: tuple[Notice, ...]) -> Stack:
    header, frame = images[0]
    size, pixel_mm = header.columns_rows, min(frame.row_column_spacing_mm)
    across, down, normal = plane_axes_mm(frame)
    slices, repeats = by_position(path, images, normal)
    positions = np.array([images[0].frame.position_mm for images in slices])
    if len(slices) == 1:
        step = normal * (abs(frame.step_mm) or frame.thickness_mm or 1)
        return Stack(slices, grid_of(path, (*size, 1), (across, down, step), positions[0]), warnings)

    # A tilted gantry shows only here: the line through the positions leans away from the normal.
    depths, span = (positions - positions[0]) @ normal, positions[-1] - positions[0]
    on_line = positions[0] + np.outer(depths / depths[-1], span)
    every = np.array([[image.frame.position_mm for image in here] for here in slices])
    sideways = np.linalg.norm(every - on_line[:, np.newaxis], axis=2)
    if sideways.max() > max(0.15, 0.5 * pixel_mm):
        raise UserError(
            f"its slices are shifted against each other by up to {sideways.max():.1f} mm, so they form "
            "no volume. Put each part of the series in a folder of its own.",
            path=path,
        )
    if np.linalg.norm(span - depths[-1] * normal) < rounding_mm(pixel_mm):
        span = depths[-1] * normal
    count, unevenness = _even_count(path, depths)
    grid = grid_of(path, (*size, count), (across, down, span / (count - 1)), positions[0])
    if unevenness:
        grid = replace(grid, acquired_k=tuple((depths / depths[-1] * (count - 1)).round(4).tolist()))
    return Stack(slices, grid, (*warnings, *repeats, *unevenness))


def _even_count(path: Path, depths_mm: NDArray[np.float64]) -> tuple[int, tuple[Notice, ...]]:
    """How many evenly spaced slices stand for these, and a warning unless they are the same ones."""
    if is_even(depths_mm):
        return len(depths_mm), ()
    gaps = np.diff(depths_mm)
    beside = np.pad(gaps, 1)
    # Where thin slices give way to thick ones, a gap is like one of its neighbours. A hole is like neither.
    holes = (gaps > _HOLE_IN_NEIGHBOURING_GAPS * np.maximum(beside[:-2], beside[2:])) | (
        gaps > 8 * np.median(gaps)
    )
    if holes.any():
        raise UserError(
            f"slices are missing: there is a gap of {gaps[holes].max():.1f} mm among slices "
            f"{np.median(gaps[~holes]):.2f} mm apart. Export the whole series again.",
            path=path,
        )
    step = max(np.quantile(gaps, 0.25, method="nearest"), gaps.mean() / _MOST_SLICES_MADE_FROM_ONE)
    count = round(depths_mm[-1] / step) + 1
    return count, (
        Notice(
            "uneven-slices",
            f"The slices are {gaps.min():.2f} to {gaps.max():.2f} mm apart: some are missing, or the spacing "
            "changes. "
            f"They were interpolated to an even {depths_mm[-1] / (count - 1):.2f} mm.",
        ),
    )
