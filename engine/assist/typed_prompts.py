"""Prompts as they are typed on the command line, and the picture that they are taken to be made on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.core import UserError
from engine.editing import (
    CT_PRESETS,
    PLANE_NAMES,
    BoxPrompt,
    Prompt,
    ShownScan,
    Stroke,
    Window,
    acquired_axis,
    box_around,
    even_sample,
    shape_of,
    typed_voxel,
)
from engine.imaging import ChannelProfile, Grid, Volume, measure_intensities
from engine.project import Case, Project, load_image

_AS_STORED = Window(255, 127.5)
_SOFT_TISSUE_HU = (-200, 200)


class TypedPrompts(NamedTuple):
    """Boxes and points as slice numbers, or as a picture's columns and rows, from 1."""

    boxes: Sequence[Sequence[int]] = ()
    inside: Sequence[Sequence[int]] = ()
    outside: Sequence[Sequence[int]] = ()
    label: int | None = None
    plane: str | None = None
    slice_only: bool = False
    channel: str = ""
    window: Window | None = None

    def on(self, grid: Grid) -> list[Prompt]:
        """The prompts on a RAS grid: the boxes, then the points inside, then those outside."""
        axis = acquired_axis(grid.shape_ijk, grid.spacing_ijk_mm)
        if self.plane and min(grid.shape_ijk) > 1:
            axis = PLANE_NAMES.index(self.plane)
        boxes = [_box_prompt(numbers, grid, axis) for numbers in self.boxes]
        if not self.plane:
            axis = next((box.axis for box in boxes if box.axis is not None), axis)
        return boxes + [
            Stroke(np.array([typed_voxel(numbers, grid)]), inside, axis)
            for points, inside in ((self.inside, True), (self.outside, False))
            for numbers in points
        ]


def typed_window(text: str) -> Window:
    try:
        width, level = map(float, text.split(","))
    except ValueError:
        width = level = math.nan
    if not (width > 0 and math.isfinite(width + level)):
        raise UserError(f"--window {text} is not a width above 0 and a level, such as 350,40.")
    return Window(width, level)


def scan_for_prompt(
    project: Project, case: Case, prompt: Prompt, channel: str = "", window: Window | None = None
) -> ShownScan:
    """A case's image under the given window, or else under one that a reader would choose for the prompt."""
    grey, planes = load_image(project, case, channel)
    grid = case.grid.to_ras()
    if window is None:
        record = case.channels[case.channel_index(channel)]
        if grid.is_picture and grey.dtype == np.uint8:
            window = _AS_STORED
        elif ChannelProfile.of([record.modality], [measure_intensities(Volume(grey, grid))]).is_ct:
            window = _ct_window(float(np.median(even_sample(grey[prompt.box]))))
        else:
            window = Window.automatic(grey)
    return ShownScan(grey, planes, grid.spacing_ijk_mm, window)


def _ct_window(typical_hu: float) -> Window:
    low, high = _SOFT_TISSUE_HU
    return CT_PRESETS["Lung" if typical_hu < low else "Bone" if typical_hu > high else "Abdomen"]


def _box_prompt(numbers: Sequence[int], grid: Grid, usual_axis: int) -> BoxPrompt:
    text, half = ",".join(map(str, numbers)), len(numbers) // 2
    if len(numbers) not in ((4, 6) if grid.is_picture else (6,)):
        example = "10,20,40,60" if grid.is_picture else "10,20,5,40,60,18"
        raise UserError(f"The box {text} is not two opposite corners, such as {example}.")
    box = box_around(np.array([typed_voxel(corner, grid) for corner in (numbers[:half], numbers[half:])]))
    flat = [axis for axis, size in enumerate(shape_of(box)) if size == 1]
    return BoxPrompt(box, usual_axis if usual_axis in flat else next(iter(flat), None))
