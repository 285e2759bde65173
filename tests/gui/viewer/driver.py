"""Works the viewer through real mouse and key events."""

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

LEFT, RIGHT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier
PRESS, MOVE, RELEASE = QEvent.Type.MouseButtonPress, QEvent.Type.MouseMove, QEvent.Type.MouseButtonRelease


def mouse(view, kind, position, button=LEFT, modifiers=PLAIN):
    changed, held = NO_BUTTON if kind == MOVE else button, NO_BUTTON if kind == RELEASE else button
    QApplication.sendEvent(
        view, QMouseEvent(kind, position, view.mapToGlobal(position), changed, held, modifiers)
    )


def drag(view, *positions, button=LEFT):
    mouse(view, PRESS, positions[0], button)
    for position in positions[1:]:
        mouse(view, MOVE, position, button)
    mouse(view, RELEASE, positions[-1], button)


def drag_voxels(view, *points, button=LEFT):
    drag(view, *map(view.projection.position_of, points), button=button)


def wheel(view, angle, modifiers=PLAIN, position=None):
    position = position or QPointF(view.rect().center())
    phase = Qt.ScrollPhase.NoScrollPhase
    turn = QPoint(0, angle)
    QApplication.sendEvent(
        view, QWheelEvent(position, position, QPoint(), turn, NO_BUTTON, modifiers, phase, False)
    )


def keys(widget, *sequences):
    for sequence in sequences:
        QTest.keySequence(QApplication.focusWidget() or widget, QKeySequence(sequence))


def pixels(widget):
    """Rows, columns, and red, green, blue."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[:, :, :3].astype(int)
