"""A pelvis on T2 at the prostate paper's geometry: 26 slices of 256 x 256 over 200 mm, 3 mm apart."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.demo.phantom import PhantomCohort, ellipsoid_radius, positions_mm, smooth_noise, soft_inside
from engine.imaging import Grid, Volume
from engine.preprocessing import resize
from engine.studies import StudyRequest

_GRID = Grid.from_spacing((256, 256, 26), (200 / 256, 200 / 256, 3.0))
# Anatomy is smooth, so it is drawn on fewer voxels and enlarged.
_DRAWING_GRID = Grid.from_spacing((128, 128, 26), (200 / 128, 200 / 128, 3.0))
_ENDLESS_MM = 1000


def _make_case(random: np.random.Generator) -> tuple[list[Volume], NDArray[np.uint8]]:
    shape = _DRAWING_GRID.shape_ijk
    bent = positions_mm(_DRAWING_GRID)
    bent += np.array([2.2 * smooth_noise(random, shape, (9, 9, 4)) for _ in range(3)])
    bent[:2] -= random.uniform(-10, 10, (2, 1, 1, 1))
    mirrored = np.array([abs(bent[0]), bent[1], bent[2]])
    image = random.uniform(0.6, 1.0) + 0.2 * smooth_noise(random, shape, (24, 24, 8))

    def paint(radius: NDArray[np.float32], value: ArrayLike, edge: float = 0.12) -> None:
        image[:] += soft_inside(radius, edge) * (np.asarray(value) - image)

    radii = random.uniform(0.7, 1.35) * random.uniform(0.87, 1.15, 3) * (26, 21, 22)
    centre = np.array([0, 0, random.uniform(-8, 4)])
    muscle = random.uniform(0.2, 0.35)
    paint(ellipsoid_radius(mirrored, (radii[0] + 20, 0, -10), (13, 42, 60)), muscle)
    paint(ellipsoid_radius(mirrored, (50, -75, 0), (48, 22, _ENDLESS_MM)), muscle)
    paint(ellipsoid_radius(mirrored, (82, 15, 10), (23, 23, 26)), random.uniform(0.5, 0.9))
    paint(ellipsoid_radius(mirrored, (16, radii[1] + 22, -10), (17, 9, 22)), random.uniform(0.4, 0.8))
    bladder = ellipsoid_radius(bent, centre + np.array([0, 14, radii[2] + 18]), random.uniform(22, 38, 3))
    paint(bladder, muscle)
    paint(bladder * 1.15, random.uniform(1.1, 1.7))
    # The seminal vesicles look like the gland, and touch it.
    vesicles = ellipsoid_radius(mirrored, centre + np.array([14, -radii[1] * 0.8, radii[2] + 2]), (15, 7, 9))
    paint(vesicles, random.uniform(0.7, 1.1))
    rectum_mm = random.uniform(10, 19)
    rectum = ellipsoid_radius(bent, (0, -radii[1] - rectum_mm, 0), (rectum_mm, rectum_mm, _ENDLESS_MM))
    paint(rectum, muscle)
    paint(rectum * 1.3, random.uniform(0.02, 0.6))

    gland = ellipsoid_radius(bent, centre, radii)
    paint(gland / 1.04, random.uniform(0.35, 0.7))
    paint(gland * 1.04, random.uniform(0.6, 1.2))
    inner = ellipsoid_radius(
        bent, centre + np.array([0, 0.2, 0.1]) * radii, random.uniform(0.55, 0.8) * radii
    )
    paint(inner, random.uniform(0.4, 0.7) + 0.2 * smooth_noise(random, shape, (40, 40, 13)))

    image *= np.exp(0.25 * smooth_noise(random, shape, (3, 3, 2)))
    noise = random.uniform(0.05, 0.14) * random.standard_normal(_GRID.shape_ijk, np.float32)
    scan = abs(resize(image, _GRID.shape_ijk) + noise) * random.uniform(200, 700)
    return [Volume(scan.clip(1).astype(np.int16), _GRID)], (resize(gland, _GRID.shape_ijk) < 1).astype(
        np.uint8
    )


PROSTATE = PhantomCohort(
    channel_names=("T2",),
    label_names=("Prostate",),
    make_case=_make_case,
    case_count=44,
    study=StudyRequest(
        sizes=(1, 2, 4, 8, 16, 32), steps=450, test_share=12 / 44, target=0.93, minutes_per_case=5
    ),
)
