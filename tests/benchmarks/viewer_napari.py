"""napari's side of the viewer benchmark. It runs in napari's own environment.

napari gets the easier job: one view of one channel, arrays in memory in its preferred order, and
calls on its model in place of mouse events.
"""

import json
import sys
import time

import napari
import numpy as np
from qtpy.QtWidgets import QApplication


def main(scan_path, mask_path, brush_voxels, width_px, height_px):
    viewer = napari.Viewer()
    viewer.window.resize(int(width_px), int(height_px))
    viewer.add_image(np.load(scan_path).T, interpolation2d="linear")
    layer = viewer.add_labels(np.load(mask_path).T)
    layer.brush_size = int(brush_voxels)
    application, frames = QApplication.instance(), []
    viewer.window._qt_viewer.canvas.native.frameSwapped.connect(lambda: frames.append(None))

    def timed(action, *arguments):
        frames.clear()
        start = time.perf_counter()
        action(*arguments)
        while not frames:
            application.processEvents()
            assert time.perf_counter() - start < 20, "napari drew no frame"
        application.sync()
        return (time.perf_counter() - start) * 1000

    for _ in range(30):
        application.processEvents()
        time.sleep(0.01)
    slices, rows, columns = layer.data.shape
    scrolls = [timed(viewer.dims.set_current_step, 0, slices // 2 + step) for step in range(45, -1, -1)]
    path = [
        (slices // 2, rows / 2 + rows / 4 * np.sin(angle), columns / 2 + rows / 4 * np.cos(angle))
        for angle in np.arange(46) / 10
    ]
    with layer.block_history():
        moves = [timed(layer.paint, point, 4) for point in path]
    warm_up = 6
    times_ms = {"axial slice": scrolls[warm_up:], "brush move": moves[warm_up:]}
    print(json.dumps({"version": napari.__version__, "times_ms": times_ms}))
    viewer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
