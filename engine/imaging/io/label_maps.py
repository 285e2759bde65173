"""Decides whether voxels are labels, and makes whole numbers of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, UserError
from engine.imaging.boxes import bounding_box, label_values
from engine.imaging.io.stored import Stored
from engine.imaging.limits import MAX_LABEL
from engine.imaging.structures import Structure, merge_structures
from engine.imaging.volume import Mask, Volume

_ROUNDING_ERROR = 0.02  # what storing labels as scaled integers leaves
_FEW_LABELS = 16
_VOXELS_COMPARED = 8_000_000


def holds_labels(voxels: NDArray[Any]) -> bool:
    """Whether the values are whole, not negative, and constant over regions as a scan's are not."""
    used = voxels[bounding_box(voxels)]
    if not used.size:
        return True
    if used.min() < -_ROUNDING_ERROR or used.max() > MAX_LABEL or not _is_whole(used):
        return False
    labels = np.rint(used) if used.dtype.kind == "f" else used
    if labels.max() <= _FEW_LABELS:
        return True
    step = 1 + labels.size // _VOXELS_COMPARED
    for axis in np.argsort(np.abs(labels.strides))[::-1]:
        along = np.moveaxis(labels, axis, 0)
        first, second = along[:-1:step], along[1::step]
        both = (first != 0) & (second != 0)
        if both.size and np.count_nonzero(both & (first == second)) >= np.count_nonzero(both) / 2:
            return True
    return len(label_values(labels)) <= _FEW_LABELS


def to_mask(stored: Stored, path: Path, priority: Sequence[str]) -> Mask:
    """A file's voxels as a mask. Fractions are thresholded at half, and one-hot layers are merged."""
    stored = stored.made_finite(fill=0)
    warnings = list(stored.warnings)
    layers = []
    for voxels in np.moveaxis(stored.voxels, 3, 0):
        layers.append(_to_labels(voxels, bool(stored.names), path, warnings))
    if all(np.array_equal(layer, layers[0]) for layer in layers[1:]):
        mask = Mask(Volume(layers[0], stored.grid), stored.names, stored.colours)
    else:
        mask = merge_structures(_one_per_layer(layers, stored, path), stored.grid, priority)
    return replace(mask, warnings=(*dict.fromkeys(warnings), *mask.warnings))


def _to_labels(voxels: NDArray[Any], is_named: bool, path: Path, warnings: list[Notice]) -> NDArray[Any]:
    lowest, highest = float(voxels.min()), float(voxels.max())
    is_whole = _is_whole(voxels)
    full = 255 if highest > 2 else 1
    could_be_soft = not is_whole or (
        highest == 255 and not is_named and len(label_values(voxels)) > _FEW_LABELS
    )
    if could_be_soft and lowest > -0.3 * full and highest < 1.3 * full and _is_soft_edged(voxels, full):
        warnings.append(
            Notice(
                "fractional-mask",
                f"The mask holds fractions between 0 and {full}, as after interpolation. "
                "Voxels of at least half were kept.",
            )
        )
        return (voxels >= full / 2).view(np.uint8)
    if is_whole and lowest > -0.5 and highest <= MAX_LABEL and (is_named or holds_labels(voxels)):
        whole = np.rint(voxels) if voxels.dtype.kind == "f" else voxels
        return whole.astype(np.min_scalar_type(round(highest)), copy=False)
    raise UserError(
        f"looks like a scan or an interpolated image, not a mask: it holds "
        f"{'' if is_whole else 'fractional '}values from {lowest:g} to {highest:g}. "
        "A mask has regions of whole "
        f"numbers from 0 to {MAX_LABEL:,}. Choose the mask's file, or resample it with nearest neighbour.",
        path=path,
    )


def _is_whole(voxels: NDArray[Any]) -> bool:
    if voxels.dtype.kind != "f":
        return True
    if 0 < voxels.max() < 0.5:  # such as a diffusion map in mm²/s
        return False
    parts = np.moveaxis(voxels, int(np.argmax(np.abs(voxels.strides))), 0)
    return all(abs(part - np.rint(part)).max() <= _ROUNDING_ERROR for part in parts)


def _is_soft_edged(voxels: NDArray[Any], full: int) -> bool:
    """Whether this is one structure with a blurred rim. In a scan the middle values fill whole regions."""
    inside = voxels >= 0.9 * full
    middle = (voxels > 0.1 * full) & ~inside
    middle_count = np.count_nonzero(middle)
    deep = middle.copy(order="K")
    for axis in range(3):
        deep &= np.roll(middle, 2, axis) & np.roll(middle, -2, axis)
    return bool(
        np.count_nonzero(inside) > 0.05 * middle_count and np.count_nonzero(deep) <= 0.1 * middle_count
    )


def _one_per_layer(layers: list[NDArray[Any]], stored: Stored, path: Path) -> list[Structure]:
    if any(len(label_values(layer)) > 1 for layer in layers):
        raise UserError(
            f"holds {len(layers)} different label maps along a fourth axis. Save the one that you need.",
            path=path,
        )
    # One-hot files begin with the background: it is all that the others are not, corners included.
    others = np.logical_or.reduce(layers[1:])
    if np.array_equal(layers[0] == 0, others) and layers[0][0, 0, 0] and layers[0][-1, -1, -1]:
        layers = layers[1:]
    return [
        Structure.cropped(
            stored.names.get(value, f"Label {value}"), layer != 0, stored.colours.get(value), value
        )
        for value, layer in enumerate(layers, 1)
    ]
