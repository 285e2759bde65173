"""Label maps drawn over the scan. To add a layer, give `ViewState.set_overlay` an `Overlay`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QColor, QImage, QPainter, qRgba

from engine.editing import bounds
from engine.imaging import Box, Labels
from gui.viewer.views.geometry import Projection

COMPARISON_COLOUR = "#ffffff"
DIFFERENCE_COLOUR = "#ff2bd6"
GAIN_COLOUR = "#2ee6d6"
_DIFFERENCE_OPACITY, _PREVIEW_OPACITY = 0.55, 0.45
_HATCH_COLOUR, _HATCH_OPACITY, _HATCH_PITCH_PX = "#a9c7f5", 0.7, 14
_EDGE_ARGB = 0xD0000000
_LABEL_VALUES = 2**16


@dataclass(frozen=True, slots=True, eq=False)
class Overlay:
    """A label map, with the fill and outline colour of each value."""

    labels_in: Callable[[Box], Labels]  # boxes are in the shown grid's RAS order; 0 is never drawn
    fills: NDArray[np.uint32]  # premultiplied ARGB, by label value
    outlines: NDArray[np.uint32]
    hatched_value: int | None = None  # its fill is drawn as thin lines, which leave the scan visible

    @classmethod
    def coloured(
        cls,
        labels_in: Callable[[Box], Labels],
        colours: Mapping[int, str],
        opacity: float,
        outlined: bool = True,
        ignore_value: int | None = None,
    ) -> "Overlay":
        """An overlay in these colours, by label value. Others are hidden, and the unknown is hatched."""
        fills = _palette(colours, opacity)
        if ignore_value:
            fills |= _palette({ignore_value: _HATCH_COLOUR}, _HATCH_OPACITY)
        return cls(labels_in, fills, _palette(colours, float(outlined)), ignore_value)


def comparison_overlays(
    mask_in: Callable[[Box], Labels], other: Labels, ignore_value: int | None
) -> list[Overlay]:
    """Tints the voxels where the two masks are drawn and disagree, and outlines the other one."""
    unknown = ignore_value or -1

    def differing_in(box: Box) -> Labels:
        own = mask_in(box)
        return ((own != other[box]) & (own != unknown) & (other[box] != unknown)).view(np.uint8)

    differing = Overlay.coloured(
        differing_in,
        {1: DIFFERENCE_COLOUR},
        _DIFFERENCE_OPACITY,
        outlined=False,
    )
    return [differing, outline_overlay(lambda box: other[box] * (other[box] != unknown))]


def outline_overlay(labels_in: Callable[[Box], Labels]) -> Overlay:
    """An overlay that outlines every label in one colour, for a mask that is not the case's own."""
    outlines = np.full(_LABEL_VALUES, QColor(COMPARISON_COLOUR).rgba(), np.uint32)
    outlines[0] = 0
    return Overlay(labels_in, np.zeros_like(outlines), outlines)


def preview_overlay(changes_in: Callable[[Box], NDArray[Any]], erasing: bool) -> Overlay:
    """An overlay of the voxels that a tool is about to add to a label, or to erase from it."""
    colours = {1: DIFFERENCE_COLOUR if erasing else GAIN_COLOUR}
    return Overlay.coloured(
        lambda box: changes_in(box).astype(np.uint8), colours, _PREVIEW_OPACITY, outlined=False
    )


def paint_overlay(
    painter: QPainter, overlay: Overlay, projection: Projection, area: QRect, line_px: int, edged: bool
) -> None:
    """Draws an overlay in `area`. Each pixel shows the one voxel under it, so a mask is never blurred.

    An `edged` outline has a dark line around it, which sets it off from a bright picture.
    """
    margins = (-line_px, -line_px, line_px, line_px)
    if (box := projection.box_in(QRectF(area.adjusted(*margins)))) is None:
        return
    plane = projection.plane
    labels = np.ascontiguousarray(plane.flatten(overlay.labels_in(box)))
    if (used := bounds(labels)) is None:
        return
    seen = projection.rect_of(box)
    width, height = projection.voxel_width, projection.voxel_height
    labels = np.pad(labels[used], 1)
    left, top = seen.left() + used[1].start * width, seen.top() + used[0].start * height
    labelled = QRectF(left, top, (labels.shape[1] - 2) * width, (labels.shape[0] - 2) * height)
    area = area.intersected(labelled.toAlignedRect().adjusted(*margins))
    if area.isEmpty():
        return
    wider = area.adjusted(*margins)
    columns = _voxel_under(wider.left() - left, wider.width(), width, labels.shape[1])
    rows = _voxel_under(wider.top() - top, wider.height(), height, labels.shape[0])

    inner, before, after = slice(line_px, -line_px), slice(None, -2 * line_px), slice(2 * line_px, None)
    pixels = overlay.fills.take(labels).take(columns[inner], axis=1).take(rows[inner], axis=0)
    on_screen = labels.take(columns, axis=1).take(rows, axis=0)
    centre = on_screen[inner, inner]
    if overlay.hatched_value and overlay.hatched_value in labels:
        pixels *= (centre != overlay.hatched_value) | _hatching(area, line_px)
    neighbours = [on_screen[at] for side in (before, after) for at in ((side, inner), (inner, side))]
    edge = centre != neighbours[0]
    for neighbour in neighbours[1:]:
        edge |= centre != neighbour
    edge_at = np.flatnonzero(edge)
    places = np.divmod(edge_at, area.width())
    outline = overlay.outlines.take(centre[places])
    if edged:
        beside = [overlay.outlines.take(neighbour[places]) for neighbour in neighbours]
        outline[(outline == 0) & np.any(beside, axis=0)] = _EDGE_ARGB
        # Between two outlines, only one side gives way.
        for neighbour, colour in zip(neighbours, beside, strict=True):
            outline[(colour > 0) & (neighbour[places] > centre[places])] = _EDGE_ARGB
    pixels.ravel()[edge_at[outline > 0]] = outline[outline > 0]
    painter.drawImage(area.topLeft(), argb_image(pixels))


def argb_image(pixels: NDArray[np.uint32]) -> QImage:
    """An image of premultiplied ARGB pixels, which shares the array's memory."""
    height, width = pixels.shape
    return QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_ARGB32_Premultiplied)


def _hatching(area: QRect, line_px: int) -> NDArray[np.bool_]:
    """Diagonal lines that are fixed to the view, so that areas which are redrawn apart still join up."""
    diagonals = np.arange(area.width() + area.height() - 1) + area.left() + area.top()
    on_line = diagonals % (_HATCH_PITCH_PX * line_px) < line_px
    return np.lib.stride_tricks.sliding_window_view(on_line, area.width())


def _voxel_under(offset_px: float, pixel_count: int, voxel_px: float, voxel_count: int) -> NDArray[Any]:
    """The voxel index under each pixel, counted from the ring of background that pads the labels."""
    voxels = np.floor((np.arange(pixel_count) + offset_px + 0.5) / voxel_px).astype(np.intp) + 1
    return voxels.clip(0, voxel_count - 1)


def _palette(colours: Mapping[int, str], opacity: float) -> NDArray[np.uint32]:
    palette = np.zeros(_LABEL_VALUES, np.uint32)
    for value, name in colours.items():
        colour = QColor(name)
        parts = (colour.red(), colour.green(), colour.blue(), 255)
        palette[value] = qRgba(*(round(part * opacity) for part in parts))
    return palette
