"""The CPU time of each classical tool on a 512 x 512 x 1,000 CT phantom, with its undo step.

python -m tests.benchmarks.classical_tools
"""

import math
import time

import numpy as np

from engine.editing.editor import MaskEditor
from engine.editing.edits import slice_box, whole
from engine.editing.region_growing import RegionGrowing
from engine.editing.scissors import cut_along_view, cut_slices
from engine.editing.seeds import grow_from_seeds
from engine.editing.thresholding import IntensityRange, Threshold

SHAPE = (512, 512, 1000)
ORGAN, LESION = (180, 240, 500), (340, 240, 300)


def phantom():
    """A body of soft tissue with a spine, an organ and a lesion, in Hounsfield units."""
    x, y = np.ogrid[:512, :512]
    noise = np.random.default_rng(0).normal(0, 8, (600, 600)).astype(np.int16)
    plane = np.where(np.hypot((x - 256) / 220, (y - 256) / 160) < 1, 30, -1000)
    plane[np.hypot(x - 256, y - 140) < 30] = 700
    scan = np.empty(SHAPE, np.int16, order="F")
    for z in range(SHAPE[2]):
        scan[:, :, z] = plane + noise[z % 83 :, z % 79 :][:512, :512]
        for (i, j, k), radius in ((ORGAN, 80), (LESION, 12)):
            if abs(z - k) < radius:
                scan[:, :, z] += np.int16(100) * ((x - i) ** 2 + (y - j) ** 2 < radius**2 - (z - k) ** 2)
    return scan


def timed(name, work):
    started_s = time.process_time()
    work()
    print(f"{name:50} {time.process_time() - started_s:7.3f} s", flush=True)


def main():
    scan, editor = phantom(), MaskEditor(np.zeros(SHAPE, np.uint8, order="F"), {})
    bone = Threshold(scan, IntensityRange(300, math.inf), 1)
    outside = [np.add(ORGAN, sign * 95 * axis) for axis in np.eye(3, dtype=int) for sign in (1, -1)]
    seeds = {2: np.array([np.add(ORGAN, (step, 0, 0)) for step in range(-50, 50)]), 0: np.array(outside)}
    corners = [(100, 100, 500), (256, 100, 500), (256, 400, 500), (100, 400, 500)]
    side_view, outline = (
        np.array([[0, 0.6, 0.1, 0], [0.1, 0, 0.6, 0]]),
        np.array([(0, 0), (400, 0), (0, 400)]),
    )
    IntensityRange.otsu(scan)  # loads scikit-image
    RegionGrowing([scan], LESION, 2, 40, 3).edit(editor, False)

    timed("Otsu's range", lambda: IntensityRange.otsu(scan))
    for name, axis in (("axial", 2), ("sagittal", 0)):
        timed(
            f"Threshold preview, {name}",
            lambda axis=axis: bone.changes_in(editor, slice_box(SHAPE, axis, 256)),
        )
    timed("Region preview, an organ", lambda: RegionGrowing([scan], ORGAN, 2, 40, 2).edit(editor, False))
    for name, propose, is_kept in (
        ("Threshold, the spine", lambda: bone.edit(editor, whole(SHAPE)), True),
        (
            "Region growing, a lesion",
            lambda: RegionGrowing([scan], LESION, 2, 40, 3).edit(editor, True),
            False,
        ),
        (
            "Region growing, an organ",
            lambda: RegionGrowing([scan], ORGAN, 2, 40, 2).edit(editor, True),
            False,
        ),
        ("Seeds, an organ", lambda: grow_from_seeds(editor, [scan], (1, 1, 1), seeds), True),
        (
            "Scissors through all slices",
            lambda: cut_slices(editor.voxels, [1, 2], 2, corners, False, True),
            False,
        ),
        ("Scissors in 3D", lambda: cut_along_view(editor.voxels, [1, 2], side_view, outline, False), False),
        (
            "Region growing, leaking into the whole body",
            lambda: RegionGrowing([scan], (400, 256, 9), 2, 40, 4).edit(editor, True),
            True,
        ),
    ):
        timed(name, lambda propose=propose: (editor.apply(propose()), editor.finish()))
        if not is_kept:
            editor.undo()
    timed("Undoing that", editor.undo)


if __name__ == "__main__":
    main()
