"""The text, crosshair and scale bar over a slice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from engine.core import number_text
from engine.editing import Voxel, Window
from engine.imaging import Grid
from gui.common import theme
from gui.viewer.views.fusion import Fusion, hot_colours
from gui.viewer.views.geometry import PLANES, EdgeLetters, Plane, Projection, edge_letters, is_oblique
from gui.viewer.views.overlays import argb_image

_CROSSHAIR_GAP_PX = 12
_CROSSHAIR_ALPHA = 130
_INSET_PX = 7
_NARROW_PX = 240
_PLATE = QColor(0, 0, 0, 190)


@dataclass(frozen=True, slots=True)
class OrientationLabels:
    """A view's title and the anatomical letters at its edges; fixed for a scan."""

    title: str
    letters: EdgeLetters | None

    @classmethod
    def of(cls, grid: Grid, plane: Plane) -> "OrientationLabels":
        letters = edge_letters(grid, plane)
        if letters is None:
            return cls("" if grid.is_picture else "Orientation unknown", None)
        return cls(f"{plane.name} (oblique)" if is_oblique(grid, plane) else plane.name, letters)


def paint_crosshair(painter: QPainter, area: QRectF, projection: Projection, cursor: Voxel) -> None:
    """Draws the crosshair. Each line has the colour of the view that shows its slice."""
    x, y = projection.position_of(cursor).toTuple()
    gap = _CROSSHAIR_GAP_PX
    if (
        projection.shape[projection.plane.normal] == 1
    ):  # no other view to point to, so it only marks the place
        area = QRectF(x - 2 * gap, y - 2 * gap, 4 * gap, 4 * gap)
    for axis, lines in (
        (projection.plane.across, [QLineF(x, area.top(), x, y - gap), QLineF(x, y + gap, x, area.bottom())]),
        (projection.plane.down, [QLineF(area.left(), y, x - gap, y), QLineF(x + gap, y, area.right(), y)]),
    ):
        colour = QColor(PLANES[axis].colour)
        colour.setAlpha(_CROSSHAIR_ALPHA)
        painter.setPen(QPen(colour, 1))
        painter.drawLines(lines)


def paint_annotations(
    painter: QPainter,
    area: QRectF,
    projection: Projection,
    orientation: OrientationLabels,
    channel: str,
    window: Window,
    length_unit: str,
) -> None:
    """Draws the orientation labels, the slice number, the window and the scale bar."""
    inner = area.adjusted(_INSET_PX, _INSET_PX - 2, -_INSET_PX, 2 - _INSET_PX)
    plane = projection.plane
    title = f"{orientation.title}\n{projection.index + 1} / {projection.shape[plane.normal]}"
    if orientation.title:
        write(painter, inner, Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop, title, plane.colour)
    # In a narrow view, one line would run into the letter at the bottom.
    gap = "  " if area.width() > _NARROW_PX else "\n"
    levels = f"{channel}\nW {number_text(window.width)}{gap}L {number_text(window.level)}"
    write(painter, inner, Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom, levels, theme.MUTED)
    _paint_scale_bar(painter, inner, projection.pixels_per_mm, length_unit)
    if orientation.letters:
        font = painter.font()
        font.setBold(True)
        painter.setFont(font)
        sides = (
            Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter,
            Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter,
            Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter,
            Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter,
        )
        for side, letters in zip(sides, orientation.letters, strict=True):
            write(painter, inner, side, letters, theme.TEXT)


def paint_colour_scale(painter: QPainter, area: QRectF, fusion: Fusion) -> None:
    """Draws the fused channel's colours, with its name and the limits of its window."""
    font, (width, level) = painter.font(), fusion.window
    font.setBold(False)
    painter.setFont(font)
    limits = f"{number_text(level - width / 2)} to {number_text(level + width / 2)}"
    corner = area.adjusted(0, 30, -_INSET_PX, 0)
    top_right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
    write(
        painter,
        corner.adjusted(0, 8, 0, 0),
        top_right,
        f"{fusion.channel.record.name}\n{limits}",
        theme.MUTED,
    )
    bar = QRectF(corner.right() - 64, corner.top(), 64, 6)
    painter.fillRect(bar, Qt.GlobalColor.black)
    painter.drawImage(bar, argb_image(hot_colours(1)[None]))


def write(painter: QPainter, area: QRectF, alignment: Qt.AlignmentFlag, text: str, colour: str) -> None:
    """Draws text on a dark plate, to be legible over bright tissue."""
    painter.fillRect(painter.boundingRect(area, alignment, text).adjusted(-3, 0, 3, 0), _PLATE)
    painter.setPen(QColor(colour))
    painter.drawText(area, alignment, text)


def draw_line(painter: QPainter, positions: Sequence[QPointF], colour: str, width_px: float) -> None:
    """Draws a line or a dot with a dark edge, to be seen over bright tissue."""
    for shade, width in ((_PLATE, width_px + 2), (QColor(colour), width_px)):
        painter.setPen(QPen(shade, width, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
        painter.drawPoint(positions[0])
        painter.drawPolyline(positions)


def scale_bar_mm(longest_mm: float) -> float:
    """The longest round length that fits."""
    decade = 10.0 ** math.floor(math.log10(longest_mm))
    return max(step * decade for step in (1, 2, 5) if step == 1 or step * decade <= longest_mm)


def _paint_scale_bar(painter: QPainter, area: QRectF, pixels_per_mm: float, unit: str) -> None:
    length_mm = scale_bar_mm(max(area.width(), 1) / 4 / pixels_per_mm)
    right = area.bottomRight() - QPointF(0, 2)
    left, tick = right - QPointF(length_mm * pixels_per_mm, 0), QPointF(0, -4)
    write(
        painter,
        area.adjusted(0, 0, 0, -7),
        Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom,
        f"{length_mm:g} {unit}",
        theme.MUTED,
    )
    painter.fillRect(QRectF(left + tick, right).adjusted(-3, -1, 3, 3), _PLATE)
    painter.drawPolyline([left + tick, left, right, right + tick])
