"""Tells whether a scan shows a structure, from where it lies and how it looks in the cases that hold it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from engine.imaging import Labels, Region, Volume, connected_components

Features = NDArray[np.float32]  # [voxel, feature]

_MOST_VOXELS = 120_000
_MOST_CHANNELS = 4
_FEWEST_VOXELS = 5
_SAMPLED_VOXELS = 600  # of each class in each case
# Voxels further than this many standard deviations from the structure's own are never taken for it.
_REACH = 4.0
_LEAST_DICE = 0.4
FEWEST_EXAMPLES = 3


class CoarseCase(NamedTuple):
    """A scan and its mask on a coarse RAS grid. Intensities are standardised, and smoothed at two scales."""

    intensities: NDArray[np.float32]  # [channel and scale, i, j, k]
    mask: Labels
    known: Region  # not declared as undrawn
    spacing_mm: NDArray[np.float64]

    @classmethod
    def of(cls, channels: Sequence[Volume], mask: Volume, ignore_value: int | None) -> Self:
        from scipy.ndimage import gaussian_filter

        mask = mask.to_ras()
        spacing_mm, steps = np.array(mask.grid.spacing_ijk_mm), np.ones(3, int)
        while math.prod(mask.voxels.shape / steps) > _MOST_VOXELS:
            steps[np.argmin(np.where(steps < mask.voxels.shape, steps * spacing_mm, np.inf))] += 1
        lattice = tuple(slice(None, None, step) for step in steps)
        spacing_mm *= steps
        intensities = []
        for channel in channels[:_MOST_CHANNELS]:
            values = channel.to_ras().voxels[lattice].astype(np.float32)
            # Padding and air would make the scale depend on the field of view.
            body = values[values > values.min()] if values.max() > values.min() else values
            values = (values - np.float32(np.median(body))) / np.float32(body.std() or 1)
            finest_mm = spacing_mm[np.array(values.shape) > 1].min(initial=spacing_mm.max())
            intensities += [gaussian_filter(values, sigma * finest_mm / spacing_mm) for sigma in (0.7, 2)]
        labels = mask.voxels[lattice].copy()
        return cls(np.array(intensities, np.float32), labels, labels != (ignore_value or -1), spacing_mm)

    def features(self, landmarks: Sequence[int]) -> Features:
        """Each voxel's intensities and its place: from the middle of the landmarks, or else of the scan."""
        indices = np.indices(self.mask.shape, np.float32).reshape(3, -1).T
        if landmarks:
            found = [indices[self.mask.ravel() == each] for each in landmarks]
            centres = [each.mean(axis=0) if len(each) else indices.mean(axis=0) for each in found]
            place = (indices - np.mean(centres, axis=0)) * self.spacing_mm
        else:
            place = (indices + 0.5) / self.mask.shape - 0.5
        radius = np.hypot(place[:, 0], place[:, 1])  # for rings and arches
        return np.column_stack([*self.intensities.reshape(-1, self.mask.size), place, radius]).astype("f4")

    def contrast(self, region: Region) -> NDArray[np.float32]:
        """How much brighter a region is than its rim, in each channel."""
        from scipy.ndimage import binary_dilation

        rim = binary_dilation(region, iterations=3) & ~region
        sharp = self.intensities[::2]
        return sharp[:, region].mean(axis=1) - sharp[:, rim if rim.any() else region].mean(axis=1)


@dataclass(frozen=True, slots=True)
class _VoxelClassifier:
    """Logistic regression with quadratic terms, on features that are whitened by the structure's own."""

    mean: Features
    whitening: Features
    weights: NDArray[np.float64]

    @classmethod
    def fit(cls, features: Sequence[Features], targets: Sequence[Region]) -> Self:
        from scipy.special import expit

        random = np.random.default_rng(0)

        def sample(rows: Features) -> Features:
            return rows[random.permutation(len(rows))[:_SAMPLED_VOXELS]]

        own = np.concatenate([sample(each[target]) for each, target in zip(features, targets, strict=True)])
        spread = own.std(axis=0) + 1e-3 * features[0].std(axis=0) + 1e-9
        scaled = (own - own.mean(axis=0)) / spread
        variances, directions = np.linalg.eigh(scaled.T @ scaled / len(own))
        whitening = (directions / np.sqrt(variances + 0.02) / spread[:, None]).astype(np.float32)
        untrained = cls(own.mean(axis=0), whitening, np.zeros(0))
        rows, truth, shares = [], [], []
        for each, target in zip(features, targets, strict=True):
            near, whitened = untrained._candidates(each)
            for kind in (True, False):
                members = whitened[target[near] == kind]
                rows.append(taken := sample(members))
                truth += [kind] * len(taken)
                shares += [len(members) / max(1, len(taken)) / target.sum()] * len(taken)
        terms, share = _quadratic(np.concatenate(rows)).astype(float), np.array(shares) / len(features)
        weights, ridge = np.zeros(terms.shape[1]), 1e-3 * np.eye(terms.shape[1])
        for _ in range(12):  # Newton's method
            chance = expit(terms @ weights)
            curvature = (terms.T * (share * chance * (1 - chance))) @ terms + ridge
            weights -= np.linalg.solve(curvature, terms.T @ (share * (chance - truth)) + ridge @ weights)
        return cls(untrained.mean, whitening, weights)

    def predict(self, features: Features) -> Region:
        near, whitened = self._candidates(features)
        near[near] = _quadratic(whitened) @ self.weights > -0.5
        return near

    def _candidates(self, features: Features) -> tuple[Region, Features]:
        whitened = (features - self.mean) @ self.whitening
        near = np.einsum("ij,ij->i", whitened, whitened) < _REACH**2 + whitened.shape[1]
        return near, whitened[near]


def _quadratic(features: Features) -> Features:
    extended = np.column_stack([np.ones(len(features), np.float32), features])
    first, second = np.triu_indices(extended.shape[1])
    return extended[:, first] * extended[:, second]


@dataclass(frozen=True, slots=True)
class StructureDetector:
    """Finds one structure in a scan. The examples' own false findings set how much must be found."""

    classifier: _VoxelClassifier
    landmarks: tuple[int, ...]
    least_mm3: float
    least_contrast: NDArray[np.float32]  # signed, by channel; 0 where the structure need not stand out

    @classmethod
    def learn(
        cls, examples: Sequence[CoarseCase], values: Sequence[int], landmarks: tuple[int, ...]
    ) -> Self | None:
        """A detector for the structure with these label values; None if it misses it in the examples."""
        examples = [each for each in examples if np.isin(each.mask, values).sum() >= _FEWEST_VOXELS]
        if len(examples) < FEWEST_EXAMPLES:
            return None
        features = [each.features(landmarks) for each in examples]
        targets = [np.isin(each.mask, values) for each in examples]
        classifier = _VoxelClassifier.fit(
            [rows[each.known.ravel()] for each, rows in zip(examples, features, strict=True)],
            [target[each.known] for each, target in zip(examples, targets, strict=True)],
        )
        dice, true_mm3, false_mm3, contrasts = [], [], [], []
        for example, rows, target in zip(examples, features, targets, strict=True):
            found = classifier.predict(rows).reshape(target.shape)
            dice.append(2 * (found & target).sum() / ((found & example.known).sum() + target.sum()))
            components, sizes = connected_components(found)
            is_true = np.isin(np.arange(1, len(sizes) + 1), components[target])
            true_mm3.append(sizes[is_true].max(initial=0) * example.spacing_mm.prod())
            false_mm3.append(sizes[~is_true].max(initial=0) * example.spacing_mm.prod())
            if is_true.any():
                contrasts.append(example.contrast(components == 1 + np.argmax(sizes * is_true)))
        if np.median(dice) < _LEAST_DICE:
            return None
        least_mm3 = max(0.4 * np.quantile(true_mm3, 0.25), 1.5 * np.quantile(false_mm3, 0.9))
        low, high = np.quantile(contrasts, (0.1, 0.9), axis=0)
        stands_out = np.minimum(abs(low), abs(high)) > (high - low) / 2
        return cls(classifier, landmarks, least_mm3, np.where(low > 0, low, high) / 2 * stands_out)

    def finds_it_in(self, case: CoarseCase) -> bool:
        """Whether the scan shows the structure, outside what its mask declares as not drawn."""
        found = self.classifier.predict(case.features(self.landmarks)).reshape(case.mask.shape)
        components, sizes = connected_components(found)
        if not len(sizes) or sizes.max() * case.spacing_mm.prod() < self.least_mm3:
            return False
        largest = components == 1 + np.argmax(sizes)
        if case.known[largest].mean() < 0.2:
            return False
        return bool((case.contrast(largest) * self.least_contrast >= self.least_contrast**2).all())
