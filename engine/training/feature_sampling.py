"""Cuts the pretrained features that go with each training patch."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from engine.inference import encoder_frame
from engine.studies import Plan, PreparedCase
from engine.training.features import VIEWS, FeatureStore, View
from engine.training.intensity_augmentation import gaussian_noise
from engine.training.networks.feature_branch import FeatureBranch
from engine.training.spatial_augmentation import SpatialTransform

_MOST_MEASURED_CASES = 64
_MEASURED_TOKENS = 8000  # on the structures, and as many off them
# Between none (0) and full whitening (0.5): weak components count, but their noise does not take over.
_WHITENING = 0.25
# Where patches are never turned, only this share take their own view, so that the turned views are used too.
_MATCHING_VIEW_SHARE = 0.5
_RESIDENT_BYTES = 2 << 30


class FeatureSampler:
    """The features of a run's training cases, moved with each patch as if they were its channels.

    A frozen encoder never sees the augmented patch. Mirrored and turned views, dropout and noise vary its
    features instead.
    """

    def __init__(
        self, cases: Sequence[PreparedCase], plan: Plan, branch: FeatureBranch, device: torch.device
    ) -> None:
        self._cases, self._plan, self._branch, self._device = cases, plan, branch, device
        self._store = FeatureStore(plan, device)
        self._encoder = self._store.encoder
        # Labelled cases come first, and keep the views that they would have alone.
        counts = self._encoder.view_counts(sum(case.pseudo_labelled_from is None for case in cases))
        counts += self._encoder.view_counts(len(cases))[len(counts) :]
        self._views = [VIEWS[:count] for count in counts]
        self._store.encode_missing(
            (case, view) for case, views in zip(cases, self._views, strict=True) for view in views
        )
        augmentation = plan.training.augmentation
        self._matching_share = 1 if augmentation and augmentation.quarter_turns else _MATCHING_VIEW_SHARE
        self._kept: dict[tuple[int, View], Tensor] = {}
        self._room_bytes = _RESIDENT_BYTES

    def fit_projection(self, seed: int) -> None:
        """Sets the branch's principal components, from as many tokens on the structures as off them."""
        random, cases = np.random.default_rng(seed), self._cases[:_MOST_MEASURED_CASES]
        samples = []
        for case in cases:
            features = self._store.features(case, View()).float()
            classes = self._store.slices(case, View(), classes=True)
            on_structure = functional.adaptive_max_pool2d(classes, features.shape[1:3]).flatten().numpy() > 0
            for tokens in filter(len, map(np.flatnonzero, (on_structure, ~on_structure))):
                samples.append(features.flatten(0, 2)[random.choice(tokens, _MEASURED_TOKENS // len(cases))])
        sample = torch.cat(samples)
        sample -= (mean := sample.mean(dim=0))
        variances, axes = (
            each[..., -self._encoder.components :]
            for each in torch.linalg.eigh(sample.T @ sample / len(sample))
        )
        scales = variances.clamp_(min=1e-4) ** -_WHITENING
        self._branch.mean.copy_(mean)
        self._branch.projection.copy_(axes * scales / (variances * scales**2).mean().sqrt())

    def cut(
        self,
        case: int,
        shape_zyx: tuple[int, ...],
        transform: SpatialTransform,
        centre_zyx: NDArray[np.float64],
        random: np.random.Generator,
    ) -> Tensor:
        """The components [z, y, x, component] of the patch that `transform` cuts at this centre."""
        view, views = View(transform.quarter_turns, transform.mirrored), self._views[case]
        if view not in views or random.random() >= self._matching_share:
            view = views[random.integers(len(views))]
        tokens = self._components(case, view)
        sources = transform.sources_zyx(centre_zyx, self._encoder.stride_zyx)
        start, size = encoder_frame(shape_zyx, self._plan.tiling)
        places = (sources.reshape(-1, 3) - start + 0.5) / size
        indices, weights = _bilinear_taps(places, np.array(tokens.shape[:3]))
        cut = functional.embedding_bag(
            torch.from_numpy(indices).to(tokens.device),
            tokens.flatten(0, 2),
            mode="sum",
            per_sample_weights=torch.from_numpy(weights).to(tokens),
        )
        return cut.unflatten(0, sources.shape[:3])

    def joined(self, patches: list[Tensor], random: np.random.Generator, augmented: bool) -> Tensor:
        """A batch's components [patch, component, z, y, x], with dropout and noise if it is augmented."""
        batch = torch.stack(patches).float()
        if augmented:
            dropout = self._encoder.dropout
            kept = random.random((len(batch), 1, 1, 1, batch.shape[-1])) >= dropout
            batch *= torch.from_numpy(kept / (1 - dropout)).to(batch)
            batch.add_(gaussian_noise(batch, random), alpha=self._encoder.noise_sd)
        return batch.movedim(-1, 1)

    def _components(self, case: int, view: View) -> Tensor:
        """A view's components [slice, row, column, component], turned back onto the scan."""
        if (kept := self._kept.get((case, view))) is not None:
            return kept
        components = self._branch.components(
            self._store.features(self._cases[case], view).float().to(self._device)
        )
        components = view.undone(components.movedim(-1, 1)).movedim(1, -1).contiguous().half()
        if components.nbytes <= self._room_bytes:
            self._room_bytes -= components.nbytes
            self._kept[case, view] = components
        return components


def _bilinear_taps(
    places: NDArray[np.float64], shape: NDArray[np.intp]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The four tokens around each place [place, zyx], in its nearest slice, and their weights.

    Places run from 0 to 1 over the tokens. Beyond them the weights are 0.
    """
    positions = np.clip(places * shape - 0.5, 0, shape - 1)
    first = np.minimum(positions[:, 1:].astype(np.int64), shape[1:] - 2)
    down, across = (positions[:, 1:] - first).T
    corner = (positions[:, 0].round().astype(np.int64) * shape[1] + first[:, 0]) * shape[2] + first[:, 1]
    weights = np.stack(
        [(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across], 1
    )
    is_inside = ((places >= 0) & (places <= 1)).all(axis=1, keepdims=True)
    return corner[:, None] + [0, 1, shape[2], shape[2] + 1], weights * is_inside
