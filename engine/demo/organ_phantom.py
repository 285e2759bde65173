"""The default phantom: an organ among smaller look-alikes, in a contrast that differs from scan to scan."""

import numpy as np
from numpy.typing import NDArray

from engine.demo.phantom import PhantomCohort, ellipsoid_radius, positions_mm, smooth_noise, soft_inside
from engine.imaging import Grid, Volume
from engine.studies import StudyRequest

_GRID = Grid.from_spacing((32, 32, 24), (2.0, 2.0, 2.0))


def _make_case(random: np.random.Generator) -> tuple[list[Volume], NDArray[np.uint8]]:
    shape = _GRID.shape_ijk
    bent = positions_mm(_GRID) + [2.0 * smooth_noise(random, shape, (4, 4, 3)) for _ in range(3)]
    image = 0.12 * smooth_noise(random, shape, (8, 8, 6))

    def paint(radius: NDArray[np.float32], value: float) -> None:
        image[:] += soft_inside(radius, edge=0.12) * (value - image)

    def contrast() -> float:
        return random.choice([-1, 1]) * random.uniform(0.6, 1.0)

    for _ in range(random.integers(1, 4)):
        angle = random.uniform(0, 2 * np.pi)
        place = (30 * np.cos(angle), 30 * np.sin(angle), random.uniform(-12, 12))
        paint(ellipsoid_radius(bent, place, random.uniform(4, 8, 3)), contrast())
    # Rim and core are each bright on some scanners and dark on others, which a few cases cannot teach. The
    # edge is always plain, so that enough cases teach it within a short training.
    organ = ellipsoid_radius(bent, random.uniform(-4, 4, 3), random.uniform(15, 21, 3) * (1, 1, 0.8))
    paint(organ, contrast())
    paint(organ / random.uniform(0.65, 0.8), random.uniform(-1, 1))

    image += random.uniform(0.12, 0.24) * random.standard_normal(shape)
    scan = (2 + image) * np.exp(0.06 * smooth_noise(random, shape, (2, 2, 2))) * random.uniform(100, 600)
    return [Volume(scan.clip(1).astype(np.int16), _GRID)], (organ < 1).astype(np.uint8)


ORGAN = PhantomCohort(
    channel_names=("image",),
    label_names=("Organ",),
    make_case=_make_case,
    case_count=112,
    # Small sizes lie far apart, since which cases they draw matters more than one doubling. The pool's 24
    # cases beyond the largest size are what the pilot runs are scored on.
    study=StudyRequest(
        sizes=(1, 4, 16, 32, 64), test_share=24 / 112, target=0.97, minutes_per_case=5, plan_for="cpu"
    ),
    first_pilot_steps=400,
    unlabelled_count=6,
)
