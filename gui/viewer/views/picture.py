"""One view's scan and overlays, kept in device pixels and redrawn only where they changed."""

import numpy as np
from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter

from engine.editing import Window
from engine.imaging import Box
from gui.viewer.views.channels import ShownChannel
from gui.viewer.views.fusion import Fusion, hot_colours
from gui.viewer.views.geometry import Projection
from gui.viewer.views.overlays import Overlay, argb_image, paint_overlay


class SlicePicture:
    def __init__(self) -> None:
        self._scan = QImage()
        self._picture = QImage()
        self._scan_key: object = None
        self._overlays: tuple[Overlay, ...] = ()
        self._stale: list[Box] = []

    def mark_stale(self, box: Box) -> None:
        self._stale.append(box)

    def current(
        self,
        size: QSize,
        pixel_ratio: float,
        projection: Projection,
        channel: ShownChannel,
        window: Window,
        overlays: tuple[Overlay, ...],
        fusion: Fusion | None = None,
    ) -> QImage:
        """The image of the slice and its overlays, brought up to date."""
        size, projection = size * pixel_ratio, projection.scaled(pixel_ratio)
        line_px = max(round(pixel_ratio), 1)
        area = QRect()
        for box in self._stale:
            area |= projection.rect_of(box).toAlignedRect().adjusted(-line_px, -line_px, line_px, line_px)
        scan_key = (size, projection, channel, window, fusion)
        if scan_key != self._scan_key:
            self._draw_scan(size, projection, channel, window, fusion)
        if scan_key != self._scan_key or overlays != self._overlays:
            area = self._scan.rect()
        self._scan_key, self._overlays, self._stale = scan_key, overlays, []
        area &= self._scan.rect()
        if not area.isEmpty():
            with QPainter(self._picture) as painter:
                painter.drawImage(area, self._scan, area)
                for overlay in overlays:
                    paint_overlay(
                        painter, overlay, projection, area, line_px, edged=bool(channel.colours or fusion)
                    )
        return self._picture

    def _draw_scan(
        self,
        size: QSize,
        projection: Projection,
        channel: ShownChannel,
        window: Window,
        fusion: Fusion | None,
    ) -> None:
        if self._scan.size() != size:
            self._scan = QImage(size, QImage.Format.Format_RGB32)
            self._picture = QImage(size, QImage.Format.Format_RGB32)
        self._scan.fill(Qt.GlobalColor.black)
        if (box := projection.box_in(QRectF(self._scan.rect()))) is None:
            return
        inverted = channel.record.shown_inverted
        # A large picture has many pixels to each of the screen's.
        step = max(1, int(1 / max(projection.voxel_width, projection.voxel_height)))
        shown = (projection.plane.flatten(each[box])[::step, ::step] for each in channel.planes)
        levels = np.dstack([window.grey(each, inverted) for each in shown])
        rows, columns, depth = levels.shape
        format = QImage.Format.Format_RGB888 if channel.colours else QImage.Format.Format_Grayscale8
        image = QImage(levels.data, columns, rows, columns * depth, format)
        with QPainter(self._scan) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            # Qt has a fast path for scaling 32-bit images, and none for grey ones.
            painter.drawImage(projection.rect_of(box), image.convertToFormat(QImage.Format.Format_RGB32))
            if fusion:
                fused = projection.plane.flatten(fusion.channel.voxels[box])[::step, ::step]
                colours = hot_colours(fusion.opacity).take(fusion.window.grey(fused))
                painter.drawImage(projection.rect_of(box), argb_image(colours))
