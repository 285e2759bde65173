"""Region growing: the connected voxels whose intensity is near a seed's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.editing.brush import typical_intensity
from engine.editing.editor import MaskEditor
from engine.editing.edits import (
    Edit,
    Voxel,
    absolute,
    bounds,
    intersection,
    is_among,
    padded,
    slice_box,
    union,
    whole,
)
from engine.editing.thresholding import IntensityRange
from engine.editing.windowing import Window
from engine.imaging import Box, Region

_FIRST_MARGIN_VOXELS = 32


class RegionGrowing(NamedTuple):
    """Grows `label` from a seed, through voxels that share a face and lie within `tolerance` of it.

    Other labels hold it in. If it is `erasing`, it runs through the label itself and takes that away.
    """

    planes: Sequence[NDArray[Any]]  # the grey image, or the three colours, which must all be near
    seed: Voxel
    slice_axis: int  # the seed's intensity is the median around it in this plane
    tolerance: float
    label: int
    erasing: bool = False
    window: Window | None = None  # under which the reader saw the seed

    def edit(self, editor: MaskEditor, in_3d: bool) -> Edit | None:
        """The edit, in the seed's slice or in 3D. None if the seed lies on a label that holds it in."""
        from skimage.segmentation import flood

        shape, axis = editor.voxels.shape, self.slice_axis
        changed = {self.label} if self.erasing else editor.open_values(self.label)
        passable = {*changed, self.label, *editor.nesting.get(self.label, ())}
        if editor.voxels[self.seed] not in passable:
            return None
        limits = whole(shape) if in_3d else slice_box(shape, axis, self.seed[axis])
        found: Box = tuple(slice(at, at + 1) for at in self.seed)
        margin = _FIRST_MARGIN_VOXELS
        # The search widens only as far as the region does, so a small one is quick in a large scan.
        while True:
            box = intersection(padded(found, [margin] * 3, shape), limits)
            seed = tuple(at - side.start for at, side in zip(self.seed, box, strict=True))
            allowed = self._similar(box) & is_among(editor.voxels[box], passable)
            allowed[seed] = True
            region = flood(allowed.T, seed[::-1], connectivity=1).T
            used = bounds(region)
            assert used
            found, margin = absolute(used, box), margin * 3
            if union([box, intersection(padded(found, (1, 1, 1), shape), limits)]) == box:
                where = region[used] & is_among(editor.voxels[found], changed)
                return Edit(found, where, 0 if self.erasing else self.label)

    def _similar(self, box: Box) -> Region:
        similar = np.ones(self.planes[0][box].shape, bool, order="F")
        for plane in self.planes:
            centre = typical_intensity(plane, self.seed, self.slice_axis)
            similar &= IntensityRange.near(centre, self.tolerance, self.window).holds(plane[box])
        return similar
