"""Sequences of edits with every tool, for the property tests."""

import itertools

import numpy as np
from hypothesis import strategies as st

from engine.editing.brush import Brush, similar_part
from engine.editing.cleanups import CLEANUPS
from engine.editing.edits import Edit
from engine.editing.interpolation import interpolate
from engine.editing.islands import relabel_island
from engine.editing.slices import copy_slice, fill, polygon
from engine.editing.thresholding import IntensityRange
from engine.imaging.grid import Grid

GRID = Grid.from_spacing((14, 12, 9), (0.8, 1.0, 2.5))
TOOLS = ("disc", "ball", "smart", "polygon", "fill", "copy", "interpolate", "island", *CLEANUPS)

actions = st.lists(st.tuples(st.sampled_from((*TOOLS, "undo", "redo")), st.integers(0, 10_000)), max_size=12)


def starting_mask():
    mask = np.zeros(GRID.shape_ijk, np.uint8, order="F")
    mask[2:8, 2:8, 1:4] = 1
    mask[4, 4, 2] = 0
    mask[3:6, 3:6, 7] = 1
    mask[8:12, 5:10, 2:7] = 2
    return mask


def act(editor, tool, seed, grid=GRID):
    if tool in ("undo", "redo"):
        getattr(editor, tool)()
        return
    for edit in _edits(editor.voxels, grid, tool, np.random.default_rng(seed)):
        if edit:
            editor.apply(edit)
    editor.finish()


def _edits(mask, grid, tool, random):
    shape, spacing = mask.shape, grid.spacing_ijk_mm
    label, axis = int(random.choice([1, 1, 2, 300])), int(random.integers(3))
    voxel = tuple(random.integers(shape).tolist())
    points = random.uniform(-2, np.add(shape, 1), (4, 3))
    points[:, axis] = voxel[axis]
    if tool in ("disc", "ball", "smart"):
        brush = Brush(random.uniform(0.2, 9), spacing, None if tool == "ball" else axis)
        value, scan = int(random.choice([0, label])), random.normal(size=shape)
        for start, end in itertools.pairwise(points):
            for part in brush.sweep(shape, tuple(start), tuple(end)):
                yield Edit(
                    part.box,
                    similar_part(scan, part, IntensityRange(-1, 1)) if tool == "smart" else part.covered,
                    value,
                )
    elif tool == "polygon":
        yield Edit(*polygon(shape, axis, points), label)
    elif tool == "fill":
        yield fill(mask, axis, voxel, label)
    elif tool == "copy":
        yield copy_slice(mask, axis, voxel[axis] - 1, voxel[axis], label)
    elif tool == "interpolate":
        yield interpolate(mask, label, spacing, axis)
    elif tool == "island":
        yield relabel_island(mask, voxel, int(random.choice([0, label])))
    else:
        yield CLEANUPS[tool].propose(mask, label, grid, random.uniform(0.01, 3))
