"""The default phantom: an organ with a nodule, among look-alikes that have none."""

import numpy as np
from numpy.typing import NDArray

from engine.demo.phantom import PhantomCohort, ellipsoid_radius, positions_mm, smooth_noise, soft_inside
from engine.imaging import Grid, Volume
from engine.studies import StudyRequest

_GRID = Grid.from_spacing((32, 32, 24), (2.0, 2.0, 2.0))


def _make_case(random: np.random.Generator) -> tuple[list[Volume], NDArray[np.uint8]]:
    shape = _GRID.shape_ijk
    bent = positions_mm(_GRID) + [2.5 * smooth_noise(random, shape, (4, 4, 3)) for _ in range(3)]
    image = 0.12 * smooth_noise(random, shape, (8, 8, 6))

    def paint(radius: NDArray[np.float32], value: float) -> None:
        image[:] += soft_inside(radius, edge=0.2) * (value - image)

    def contrast() -> float:
        """A random contrast: bright on some scanners and dark on others, which a few cases cannot teach."""
        return random.choice([-1, 1], p=[0.3, 0.7]) * random.uniform(0.45, 1.0)

    for _ in range(random.integers(1, 4)):
        angle = random.uniform(0, 2 * np.pi)
        place = (26 * np.cos(angle), 26 * np.sin(angle), random.uniform(-12, 12))
        paint(ellipsoid_radius(bent, place, random.uniform(5, 10, 3)), contrast())
    centre, radii = random.uniform(-5, 5, 3), random.uniform(11, 20, 3) * (1, 1, 0.8)
    organ, organ_value = ellipsoid_radius(bent, centre, radii), contrast()
    paint(organ, organ_value)
    nodule = ellipsoid_radius(bent, centre + random.uniform(-0.3, 0.3, 3) * radii, random.uniform(5, 8.5, 3))
    paint(nodule, organ_value + 0.8 * contrast())

    image += random.uniform(0.06, 0.2) * random.standard_normal(shape)
    scan = (2 + image) * np.exp(0.06 * smooth_noise(random, shape, (2, 2, 2))) * random.uniform(100, 600)
    mask = np.where(nodule < 1, 2, organ < 1).astype(np.uint8)
    return [Volume(scan.clip(1).astype(np.int16), _GRID)], mask


ORGAN = PhantomCohort(
    channel_names=("image",),
    label_names=("Organ", "Nodule"),
    make_case=_make_case,
    case_count=88,
    study=StudyRequest(
        sizes=(2, 4, 8, 16, 32, 64), steps=600, test_share=24 / 88, target=0.9, minutes_per_case=5
    ),
)
