"""Where a slice's voxels fall on the screen. Pixels, clicks and edge letters all come from here.

Volumes are shown with their axes running right, anterior and superior. In the radiological
convention every one of those runs against the screen: leftwards, or upwards.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF

from engine.editing import Point, acquired_axis
from engine.imaging import Box, Grid

_SECOND_LETTER_COSINE = math.sin(math.radians(10))
_OBLIQUE_COSINE = math.sin(math.radians(1))


class Plane(NamedTuple):
    """An anatomical plane: the voxel axes that run across the screen, down it, and through the slices."""

    name: str
    across: int
    down: int
    normal: int
    colour: str

    def flatten(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """A box that is one slice thick, as the screen's rows and columns."""
        return voxels.transpose(self.normal, self.down, self.across)[0, ::-1, ::-1]


AXIAL = Plane("Axial", 0, 1, 2, "#6cb6ff")
CORONAL = Plane("Coronal", 0, 2, 1, "#7ee2a8")
SAGITTAL = Plane("Sagittal", 1, 2, 0, "#f2cc60")
PLANES = (SAGITTAL, CORONAL, AXIAL)  # by normal axis


class EdgeLetters(NamedTuple):
    """The anatomical direction at each edge of a view, such as "R", or "RA" if it is oblique."""

    left: str
    right: str
    top: str
    bottom: str


def edge_letters(grid: Grid, plane: Plane) -> EdgeLetters | None:
    """The letters for a view of this plane; None if the scan's orientation is unknown."""
    if not grid.sides_known:
        return None
    leftwards, upwards = _directions(grid)[[plane.across, plane.down]]
    return EdgeLetters(*map(_letters, (leftwards, -leftwards, upwards, -upwards)))


def is_oblique(grid: Grid, plane: Plane) -> bool:
    off_axis = _directions(grid) * (1 - np.eye(3))
    return bool(abs(off_axis[[plane.across, plane.down]]).max() > _OBLIQUE_COSINE)


def acquired_plane(grid: Grid) -> Plane:
    return PLANES[acquired_axis(grid.shape_ijk, grid.spacing_ijk_mm)]


def _directions(grid: Grid) -> NDArray[np.float64]:
    return (grid.affine[:3, :3] / grid.spacing_ijk_mm).T


def _letters(direction: NDArray[np.float64]) -> str:
    axes = (axis for axis in np.argsort(-abs(direction)) if abs(direction[axis]) > _SECOND_LETTER_COSINE)
    return "".join(("RAS" if direction[axis] > 0 else "LPI")[axis] for axis in axes)


class Camera(NamedTuple):
    """A view's zoom and pan."""

    zoom: float = 1  # 1 fits the slice in its view
    pan_x_mm: float = 0
    pan_y_mm: float = 0

    def panned(self, shift_mm: QPointF) -> "Camera":
        return Camera(self.zoom, self.pan_x_mm + shift_mm.x(), self.pan_y_mm + shift_mm.y())


@dataclass(frozen=True, slots=True)
class Projection:
    """The mapping between one slice's voxels and one view's pixels."""

    plane: Plane
    shape: Sequence[int]
    index: int
    origin_x: float  # the centre of voxel 0, which lies at the bottom right
    origin_y: float
    voxel_width: float
    voxel_height: float
    pixels_per_mm: float

    @classmethod
    def fit(cls, grid: Grid, plane: Plane, index: int, area: QRectF, camera: Camera) -> "Projection":
        """The projection that fits slice `index` into `area`, then zooms and pans by `camera`."""
        columns, rows = grid.shape_ijk[plane.across], grid.shape_ijk[plane.down]
        spacing_mm = grid.spacing_ijk_mm
        column_mm, row_mm = spacing_mm[plane.across], spacing_mm[plane.down]
        fitting = min(max(area.width(), 1) / (columns * column_mm), max(area.height(), 1) / (rows * row_mm))
        scale = camera.zoom * fitting
        origin_x = area.center().x() + scale * (camera.pan_x_mm + (columns - 1) / 2 * column_mm)
        origin_y = area.center().y() + scale * (camera.pan_y_mm + (rows - 1) / 2 * row_mm)
        return cls(plane, grid.shape_ijk, index, origin_x, origin_y, scale * column_mm, scale * row_mm, scale)

    def scaled(self, ratio: float) -> "Projection":
        """The same projection in device pixels."""
        lengths = ("origin_x", "origin_y", "voxel_width", "voxel_height", "pixels_per_mm")
        return replace(self, **{name: getattr(self, name) * ratio for name in lengths})

    def across_at(self, x: Any) -> Any:
        """The voxel coordinate on the plane's `across` axis at a screen x."""
        return (self.origin_x - x) / self.voxel_width

    def down_at(self, y: Any) -> Any:
        """The voxel coordinate on the plane's `down` axis at a screen y."""
        return (self.origin_y - y) / self.voxel_height

    def point_at(self, position: QPointF) -> Point:
        return self._by_axis(self.across_at(position.x()), self.down_at(position.y()), self.index)

    def position_of(self, point: Point) -> QPointF:
        return QPointF(
            self.origin_x - point[self.plane.across] * self.voxel_width,
            self.origin_y - point[self.plane.down] * self.voxel_height,
        )

    def rect_of(self, box: Box) -> QRectF:
        top_left = self.position_of(tuple(side.stop - 0.5 for side in box))
        return QRectF(top_left, self.position_of(tuple(side.start - 0.5 for side in box)))

    def box_in(self, rect: QRectF) -> Box | None:
        """The slice's voxels that touch `rect`, and one more on each side."""
        sides = [
            slice(max(math.floor(low) - 1, 0), min(math.ceil(high) + 2, self.shape[axis]))
            for axis, low, high in (
                (self.plane.across, self.across_at(rect.right()), self.across_at(rect.left())),
                (self.plane.down, self.down_at(rect.bottom()), self.down_at(rect.top())),
            )
        ]
        if any(side.start >= side.stop for side in sides):
            return None
        return self._by_axis(sides[0], sides[1], slice(self.index, self.index + 1))

    def cuts(self, box: Box) -> bool:
        """Whether this slice passes through the box."""
        side = box[self.plane.normal]
        return side.start <= self.index < side.stop

    def _by_axis(self, across: Any, down: Any, normal: Any) -> tuple[Any, ...]:
        values = {self.plane.across: across, self.plane.down: down, self.plane.normal: normal}
        return values[0], values[1], values[2]
