"""Phantom cohorts at clinical sizes, as files. Each writer returns its (scan, mask) paths."""

import numpy as np
from PIL import Image

from engine.demo.phantom import smooth_noise
from engine.demo.running import COHORTS
from engine.imaging.grid import Grid
from engine.imaging.io.nifti import write_nifti
from engine.imaging.volume import Volume

CT_GRID = Grid.from_spacing((512, 512, 300), (0.8, 0.8, 1.5))


def ct_case(random, organ_radius_mm=40, grid=CT_GRID):
    """A body of soft tissue in air, with one organ the size of a spleen."""
    x, y, z = (
        ((axis - size / 2) * mm).astype(np.float32)
        for axis, size, mm in zip(
            np.indices(grid.shape_ijk, sparse=True), grid.shape_ijk, grid.spacing_ijk_mm, strict=True
        )
    )
    centre = random.uniform(-10, 10, 3).astype(np.float32) + np.float32([-80, -20, 60])
    mask = (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2 < organ_radius_mm**2
    scan = random.integers(-25, 25, grid.shape_ijk, np.int16)
    scan += np.where((x / 170) ** 2 + (y / 120) ** 2 < 1, np.int16(20), np.int16(-1000))
    scan[mask] += 80
    return [Volume(scan, grid)], mask.astype(np.uint8)


def lesion_ct_case(random, grid=CT_GRID):
    """The same body with a larger organ, in which only a dozen dark lesions of 4 to 12 mm are labelled."""
    (scan,), organ = ct_case(random, organ_radius_mm=70, grid=grid)
    mask, spacing_mm = np.zeros_like(organ), np.array(grid.spacing_ijk_mm)
    offsets = np.mgrid[-8:9, -8:9, -8:9].reshape(3, -1).T
    for centre in random.choice(np.argwhere(organ), 12):
        inside = np.linalg.norm(offsets * spacing_mm, axis=1) < random.uniform(2, 6)
        mask[*(centre + offsets[inside]).T] = 1
    scan.voxels[mask > 0] -= 45
    return [scan], mask


def write_cohort(folder, make_case, count):
    pairs = []
    for number in range(count):
        (scan,), mask = make_case(np.random.default_rng(number))
        pairs.append([folder / kind / f"phantom{number}.nii.gz" for kind in ("images", "labels")])
        write_nifti(scan, pairs[-1][0])
        write_nifti(Volume(mask, scan.grid), pairs[-1][1])
    return pairs


def write_pictures(folder, count):
    """Colour JPEGs of about 320 x 240 pixels, each with one lighter disc, and their masks as PNGs."""
    pairs = []
    for number in range(count):
        random = np.random.default_rng(number)
        shape = random.integers([220, 290], [260, 350])
        rows, columns = np.indices(shape, sparse=True)
        row, column = shape * random.uniform(0.4, 0.6, 2)
        mask = np.hypot(rows - row, columns - column) < random.uniform(40, 70)
        colours = smooth_noise(random, (*shape, 3), (30, 40, 3)) * 15 + 100 + 50 * mask[..., None]
        pairs.append([folder / "images" / f"phantom{number}.jpg", folder / "labels" / f"phantom{number}.png"])
        for path, pixels in zip(pairs[-1], (colours, 255 * mask), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    return pairs


def write_ct_cohort(folder):
    return write_cohort(folder, ct_case, 2)


def write_prostate_cohort(folder):
    return write_cohort(folder, COHORTS["prostate"].make_case, 5)
