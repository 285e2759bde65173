"""Sorts a series' frames into volumes, and works out their grid from the positions alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError
from engine.imaging.grid import Grid
from engine.imaging.io.dicom.headers import Frame, Header
from engine.imaging.io.stored import RAS_FROM_LPS, checked_grid, unknown_sides

SAME_PLACE_MM = 0.01
_COSINE_TOLERANCE = 2e-3
_EVEN_WITHIN_STEPS = 0.2  # positions are often rounded to a tenth of a millimetre
_HOLE_IN_NEIGHBOURING_GAPS = 2.5
_MOST_SLICES_MADE_FROM_ONE = 4


class DicomFrame(NamedTuple):
    """One frame, with the header of its file."""

    header: Header
    frame: Frame


@dataclass(frozen=True, slots=True, eq=False)
class Stack:
    """A series' frames sorted into slices, and the grid that they form."""

    slices: list[list[DicomFrame]]  # by position, then by volume
    grid: Grid
    warnings: tuple[Notice, ...]


def same_plane_shape(first: DicomFrame, second: DicomFrame) -> bool:
    """Whether two frames have the same size, orientation and pixel spacing."""
    one, other = (frame.cosines + frame.row_column_spacing_mm for frame in (first.frame, second.frame))
    if first.header.pixels[1:3] != second.header.pixels[1:3] or len(one) != len(other):
        return False
    return one == other or all(abs(a - b) < _COSINE_TOLERANCE for a, b in zip(one, other, strict=True))


def main_frames(path: Path, headers: Sequence[Header]) -> tuple[list[DicomFrame], tuple[Notice, ...]]:
    """The frames that form a volume, without copies and without the localiser that some series carry."""
    if any({"MOSAIC", "GRID"} & set(header.image_type.split("\\")) for header in headers):
        raise UserError(
            "is a mosaic, with its slices tiled in one picture. Convert it with dcm2niix first.", path=path
        )
    distinct = {(h.instance_uid or h.path, h.instance_number, h.frames): h for h in reversed(headers)}
    images = [DicomFrame(header, frame) for header in reversed(distinct.values()) for frame in header.frames]
    warnings = []
    if copies := len(headers) - len(distinct):
        warnings.append(
            Notice("repeated-files", f"{copies} of the series' files repeat another one, and were left out.")
        )

    groups: list[list[DicomFrame]] = []
    for image in filter(_is_slice, images):
        if (
            group := next((group for group in groups[:20] if same_plane_shape(group[0], image)), None)
        ) is None:
            groups.append(group := [])
        group.append(image)
    if not groups:
        raise UserError(
            "holds only planning images, screenshots or colour pictures. Choose a series of slices.",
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
    if len(largest) > 1 and not is_placed(largest[0].frame):
        raise UserError(
            "its images hold no position, so they cannot be stacked. Export the original series.", path=path
        )
    return largest, tuple(warnings)


def _is_slice(image: DicomFrame) -> bool:
    header = image.header
    is_screenshot = header.class_uid.startswith("1.2.840.10008.5.1.4.1.1.7") and not is_placed(image.frame)
    is_grey = header.photometric in ("MONOCHROME1", "MONOCHROME2", "")
    return is_grey and not is_screenshot and "LOCALIZER" not in header.image_type


def is_placed(frame: Frame) -> bool:
    """Whether the frame has a position, an orientation and a pixel spacing."""
    return (len(frame.position_mm), len(frame.cosines), len(frame.row_column_spacing_mm)) == (3, 6, 2)


def plane_axes_mm(frame: Frame) -> NDArray[np.float64]:
    """Three rows: a step to the next column, a step to the next row, and the unit normal."""
    along_row, down_column = np.reshape(frame.cosines, (2, 3))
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


def stack(path: Path, headers: Sequence[Header]) -> Stack:
    """Sorts a series' frames into slices and works out their grid. Raises if they form no volume."""
    images, warnings = main_frames(path, headers)
    header, frame = images[0]
    size = (header.pixels.columns, header.pixels.rows)
    if not is_placed(frame):
        row_mm, column_mm = (*frame.row_column_spacing_mm, 1, 1)[:2]
        grid = checked_grid(path, (*size, 1), np.diag([-column_mm, -row_mm, 1, 1]), sides_known=False)
        warnings += (unknown_sides("The image holds no position"),)
        if not frame.row_column_spacing_mm:
            warnings += (Notice("no-voxel-size", "The image gives no pixel size, so 1 mm was assumed."),)
        return Stack([images], grid, warnings)

    across, down, normal = plane_axes_mm(frame)
    slices, repeats = _by_position(path, images, normal)
    positions = np.array([images[0].frame.position_mm for images in slices])
    if len(slices) == 1:
        step = normal * (abs(frame.step_mm) or frame.thickness_mm or 1)
        return Stack(slices, grid_of(path, (*size, 1), (across, down, step), positions[0]), warnings)

    # A tilted gantry shows only here: the line through the positions leans away from the normal.
    depths, span = (positions - positions[0]) @ normal, positions[-1] - positions[0]
    sideways = np.linalg.norm(positions - positions[0] - np.outer(depths / depths[-1], span), axis=1)
    if sideways.max() > max(0.15, 0.5 * min(frame.row_column_spacing_mm)):
        raise UserError(
            f"its slices are shifted against each other by up to {sideways.max():.1f} mm, so they "
            "form "
            "no volume. Put each part of the series in a folder of its own.",
            path=path,
        )
    count, unevenness = _even_count(path, depths)
    grid = grid_of(path, (*size, count), (across, down, span / (count - 1)), positions[0])
    if unevenness:
        grid = replace(grid, acquired_k=tuple((depths / depths[-1] * (count - 1)).round(4).tolist()))
    return Stack(slices, grid, (*warnings, *repeats, *unevenness))


def _by_position(
    path: Path, images: list[DicomFrame], normal: NDArray[np.float64]
) -> tuple[list[list[DicomFrame]], tuple[Notice, ...]]:
    images = sorted(images, key=lambda image: (image.header.instance_number, image.frame.number))
    contrasts = {contrast: n for n, contrast in enumerate(dict.fromkeys(p.frame.contrast for p in images))}
    depths = np.array([image.frame.position_mm for image in images]) @ normal
    order = np.argsort(depths)
    slices = [
        sorted(
            (images[n] for n in sorted(here)),
            key=lambda p: (contrasts[p.frame.contrast], p.frame.time_order),
        )
        for here in np.split(order, np.flatnonzero(np.diff(depths[order]) > SAME_PLACE_MM) + 1)
    ]
    counts = Counter(map(len, slices))
    if len(counts) == 1:
        return slices, ()
    repeats = len(images) - len(slices)
    if repeats <= max(1, len(slices) // 10) and len(slices) > 2:
        warning = Notice(
            "repeated-slices",
            f"{repeats} of the series' slices repeat a position. The first at each position was used.",
        )
        return [here[:1] for here in slices], (warning,)
    raise UserError(
        f"has {min(counts)} to {max(counts)} images at each position, so some are missing, or it "
        "mixes "
        "several acquisitions. Export the whole series again, or put each acquisition in a folder of its "
        "own.",
        path=path,
    )


def _even_count(path: Path, depths_mm: NDArray[np.float64]) -> tuple[int, tuple[Notice, ...]]:
    """How many evenly spaced slices stand for these, and a warning unless they are the same ones."""
    gaps = np.diff(depths_mm)
    if abs(depths_mm - gaps.mean() * np.arange(len(depths_mm))).max() <= _EVEN_WITHIN_STEPS * gaps.min():
        return len(depths_mm), ()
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
