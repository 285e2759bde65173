"""The ways in which a scan turns up a second time."""

import numpy as np
from scipy import ndimage

from engine.imaging.grid import Grid
from engine.imaging.volume import Volume
from engine.project.records import Channel

ALTERATIONS = (
    "rounded",
    "cropped by 10%",
    "cropped by 30%",
    "padded",
    "resampled",
    "resized",
    "flipped",
    "cropped by 20%, headerless",
    "rounded, cropped by 20%, resampled, flipped",
)


def altered(scan, steps, random):
    """`resized` leaves the header's voxel size as it was; `headerless` sets it to 1."""
    voxels, spacing_mm = np.asarray(scan.voxels, np.float32), np.array(scan.grid.spacing_ijk_mm)
    is_picture = voxels.shape[2] == 1
    for step in steps.split(", "):
        shape = np.array(voxels.shape)
        if step == "rounded":
            voxels = np.rint((voxels - voxels.min()) / np.ptp(voxels) * 255)
        elif step.startswith("cropped"):
            lost = np.rint(shape * int(step[-3:-1]) / 100).astype(int)
            starts = random.integers(0, lost + 1)
            voxels = voxels[tuple(map(slice, starts, starts + shape - lost))]
        elif step == "padded":
            margins = [(random.integers(length // 8 + 1), length // 8) for length in shape]
            voxels = np.pad(voxels, margins, constant_values=voxels.min())
        elif step in ("resampled", "resized"):
            in_plane = random.choice([0.7, 1.5])
            voxels = ndimage.zoom(voxels, (in_plane, in_plane, 1 if is_picture else 1.3), order=1)
            if step == "resampled" and not is_picture:
                spacing_mm = spacing_mm * shape / voxels.shape
        elif step == "flipped":
            order = [1, 0, 2] if is_picture else random.permutation(3)
            voxels, spacing_mm = np.flip(voxels, random.integers(2)).transpose(order), spacing_mm[order]
        else:
            assert step == "headerless"
            spacing_mm = np.ones(3)
    return volume(voxels, spacing_mm)


def volume(voxels, spacing_mm=(1, 1, 1)):
    return Volume(voxels, Grid.from_spacing(voxels.shape, tuple(spacing_mm)))


def person(seed, shape=(32, 32, 24)):
    """Everyone has the same bright organ, and a texture of their own."""
    random = np.random.default_rng(seed)
    offsets = np.moveaxis(np.indices(shape), 0, -1) / shape - (0.45, 0.55, 0.5 * (shape[2] > 1))
    texture = ndimage.gaussian_filter(random.normal(size=shape), 2)
    organ = np.linalg.norm(offsets, axis=-1) < 0.3
    voxels = 500 + 300 * organ + 60 * texture / texture.std() + random.normal(0, 10, shape)
    return volume(voxels.astype(np.float32), (1, 1, 1 if shape[2] == 1 else 2))


def add_scan(project, name, scan):
    project.add_case(name, name, [(Channel(name="image", grid=scan.grid), scan.voxels)])
