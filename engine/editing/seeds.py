"""Growing from seeds: labels compete for the voxels between their scribbles, by a compact watershed.

Neubert and Protzel, "Compact watershed and preemptive SLIC", ICPR 2014.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.editing.editor import MaskEditor
from engine.editing.edits import Edit, absolute, box_around, is_among, relative, shape_of, slice_box, whole
from engine.editing.lattice import Lattice, VoxelIndices
from engine.imaging import Box, Region

_MOST_CELLS = 300_000
_MARGIN_SHARE = 0.2  # of the seeds' extent
# What crossing the whole box costs, in standard deviations of the gradient: it stops leaks at weak edges.
_COMPACTNESS = 2.0
_SMOOTHING_CELLS = 0.7


def grow_from_seeds(
    editor: MaskEditor,
    planes: Sequence[NDArray[Any]],
    spacing_mm: Sequence[float],
    seeds: Mapping[int, VoxelIndices],
) -> Edit | None:
    """The edit that gives each label the voxels that its seeds win. Those of 0 lie outside every label.

    It works in a box around the seeds, or in their slice if they all lie in one, and takes only background.
    `planes` are the grey image, or the three colours. None unless there are seeds of two kinds.
    """
    from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude
    from skimage.segmentation import watershed

    if len(seeds) < 2:
        return None
    every = np.concatenate(list(seeds.values()))
    limits = _slice_or_scan(every, editor.voxels.shape)
    corner = [side.start for side in limits]
    margin_mm = _MARGIN_SHARE * max(np.multiply(shape_of(box_around(every)), spacing_mm))
    lattice = Lattice.around(every - corner, margin_mm, shape_of(limits), spacing_mm, _MOST_CELLS)
    markers = _rim(lattice, shape_of(limits)).astype(np.int32)  # a marker is a label's value plus 1
    for value in sorted(seeds):
        markers[lattice.cells(seeds[value] - corner)] = value + 1
    slopes = [gaussian_gradient_magnitude(lattice.smoothed(plane[limits]), 0.5) for plane in planes]
    edges = np.linalg.norm(slopes, axis=0)
    won = watershed(edges / (edges.std() or 1), markers, compactness=_COMPACTNESS / max(lattice.shape))

    box = absolute(lattice.box, limits)
    values = np.zeros(shape_of(box), np.min_scalar_type(max(seeds)), order="F")
    shares = {value: gaussian_filter(np.float32(won == value + 1), _SMOOTHING_CELLS) for value in {0, *seeds}}
    for label in seeds.keys() - {0}:
        rivals = np.max([share for value, share in shares.items() if value != label], axis=0)
        if found := lattice.where_positive(shares[label] - rivals):
            values[relative(found[0], lattice.box)][found[1]] = label
    for value, voxels in seeds.items():  # smoothing must not move an outline across a seed
        values[tuple((voxels - [side.start for side in box]).clip(0, None).T)] = value
    where = np.zeros_like(values, bool)
    for label in seeds.keys() - {0}:
        where |= (values == label) & is_among(editor.voxels[box], editor.open_values(label))
    return Edit(box, where, values)


def _slice_or_scan(voxels: VoxelIndices, shape: Sequence[int]) -> Box:
    """The slice that holds all these voxels, axial if that will do; or else the whole scan."""
    flat = [axis for axis, size in enumerate(shape_of(box_around(voxels))) if size == 1]
    return slice_box(shape, flat[-1], int(voxels[0, flat[-1]])) if flat and min(shape) > 1 else whole(shape)


def _rim(lattice: Lattice, shape: Sequence[int]) -> Region:
    """The lattice's faces, except where the scan ends: a structure may go on beyond that."""
    rim = np.zeros(lattice.shape, bool)
    for axis, (side, stride, size) in enumerate(zip(lattice.box, lattice.strides, shape, strict=True)):
        faces = np.moveaxis(rim, axis, 0)
        faces[0] |= side.start >= stride
        faces[-1] |= side.stop < size
    return rim
