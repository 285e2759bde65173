"""Phantoms to prompt on."""

import numpy as np

from engine.editing.editor import MaskEditor
from engine.editing.prompts.correction import Correction
from engine.editing.prompts.inputs import ShownScan, Stroke
from engine.editing.prompts.outline import LabelOutline
from engine.editing.windowing import Window


def ball(shape, spacing_mm, radius_mm, offset_mm=0):
    x, y, z = (
        (axis - size // 2) * mm for axis, size, mm in zip(np.indices(shape), shape, spacing_mm, strict=True)
    )
    return (x - offset_mm) ** 2 + y**2 + z**2 < radius_mm**2


def shown(scan, spacing_mm=(1, 1, 1)):
    return ShownScan(scan, (scan,), spacing_mm, Window.automatic(scan))


def correction_of(mask, truth, spacing_mm=(1, 1, 1), contrast=100, network=None):
    scan = contrast * truth + np.random.default_rng(0).normal(0, 15, truth.shape)
    mask = mask.astype(np.uint8)
    editor = MaskEditor(mask, dict(enumerate(np.bincount(mask.ravel()).tolist())))
    picture = ShownScan(scan, (scan,), spacing_mm, Window(300, contrast / 2))
    return Correction(LabelOutline(editor, 1), picture, network=network)


def click(correction, *voxels, inside=True):
    correction.add(Stroke(np.array(voxels), inside))


def result(correction):
    editor = correction.start.editor
    editor.apply(correction.outline.edit())
    editor.finish()
    return editor.voxels == 1
