"""What a phantom cohort is, and the shapes and textures that all of them are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.imaging import Grid, Shape, Volume
from engine.preprocessing import resize
from engine.studies import StudyRequest

CASE_PREFIX = "phantom_"


@dataclass(frozen=True, slots=True)
class PhantomCohort:
    """One kind of synthetic case, how many to make, and the study that the demo runs on them."""

    channel_names: tuple[str, ...]
    label_names: tuple[str, ...]  # for the values 1, 2, ...
    # Gives one case: its channels, and its mask on the first one's grid.
    make_case: Callable[[np.random.Generator], tuple[Sequence[Volume], NDArray[np.uint8]]]
    case_count: int
    study: StudyRequest
    # The length that the pilot runs check first, where the plan's would be far more than phantoms need.
    first_pilot_steps: int | None = None
    unlabelled_count: int = 0  # further phantoms without a mask, to draft and to prompt on

    @property
    def unlabelled_numbers(self) -> range:
        return range(self.case_count + 1, self.case_count + self.unlabelled_count + 1)

    def phantom(self, number: int) -> tuple[Sequence[Volume], NDArray[np.uint8]]:
        """The channels and true mask of a case. The same number always gives the same phantom."""
        return self.make_case(np.random.default_rng(number))


def phantom_id(number: int) -> str:
    return f"{CASE_PREFIX}{number:03}"


def positions_mm(grid: Grid) -> NDArray[np.float32]:
    """Each voxel's offset from the middle of the grid, as [axis, i, j, k]."""
    axes = [
        (np.arange(size) - (size - 1) / 2) * mm
        for size, mm in zip(grid.shape_ijk, grid.spacing_ijk_mm, strict=True)
    ]
    return np.array(np.meshgrid(*axes, indexing="ij"), np.float32)


def smooth_noise(random: np.random.Generator, shape: Shape, knots: Shape) -> NDArray[np.float32]:
    """Gaussian noise on a coarse lattice, interpolated."""
    return resize(random.standard_normal(knots), shape)


def ellipsoid_radius(
    positions: NDArray[np.float32], centre_mm: ArrayLike, radii_mm: ArrayLike
) -> NDArray[np.float32]:
    """Each position's distance from an ellipsoid's centre, scaled to be 1 on its surface."""
    centre, radii = (np.asarray(each, np.float32).reshape(-1, 1, 1, 1) for each in (centre_mm, radii_mm))
    return np.sqrt((((positions - centre) / radii) ** 2).sum(axis=0))


def soft_inside(radius: NDArray[np.float32], edge: float) -> NDArray[np.float32]:
    """A shape's share of each voxel: 1 inside and 0 outside, with a partial-volume edge."""
    return np.clip(0.5 + (1 - radius) / edge, 0, 1)
