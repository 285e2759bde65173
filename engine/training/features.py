"""A prepared case's pretrained features: encoded once, kept beside it, and shared by a study's runs."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.core import UserError
from engine.inference import cut_window, encoder_frame
from engine.studies import Job, Plan, PreparedCase
from engine.training.hardware import mixed_precision
from engine.training.networks.encoder import SliceEncoder, encoded_slices
from engine.training.weights import load_tensors, save_tensors

_SLICES_AT_ONCE = {"cpu": 4}
_SLICES_AT_ONCE_ON_A_GPU = 64
# A byte for each number keeps a scan's features to a few times its own size, and costs no Dice.
_STORED_TYPE = torch.float8_e4m3fn


class View(NamedTuple):
    """A way to show slices to the encoder: turned in their plane, and then perhaps mirrored."""

    quarter_turns: int = 0
    mirrored: bool = False

    def of(self, slices: Tensor) -> Tensor:
        turned = slices.rot90(self.quarter_turns, (-2, -1))
        return turned.flip(-1) if self.mirrored else turned

    def undone(self, slices: Tensor) -> Tensor:
        return (slices.flip(-1) if self.mirrored else slices).rot90(-self.quarter_turns, (-2, -1))


VIEWS = tuple(View(turns, mirrored) for turns in (0, 2, 1, 3) for mirrored in (False, True))


class FeatureStore:
    """Reads a view of a case from its file, and encodes it first if that is missing or damaged."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        assert plan.network.encoder
        self.encoder, self._tiling, self._device = plan.network.encoder, plan.tiling, device

    def encode_missing(self, wanted: Iterable[tuple[PreparedCase, View]]) -> None:
        """Encodes views in an order of its own, so that workers which start together share the work."""
        wanted = list(wanted)
        for index in np.random.default_rng().permutation(len(wanted)):
            case, view = wanted[index]
            if not case.features_path(VIEWS.index(view)).exists():
                self.features(case, view)

    def features(self, case: PreparedCase, view: View) -> Tensor:
        """The features [slice, row, column, feature], as they lie in the view."""
        path = case.features_path(VIEWS.index(view))
        with suppress(UserError):
            return load_tensors(path)["features"]
        features = self.encode(self.slices(case, view), view).to(_STORED_TYPE)
        save_tensors({"features": features}, path)
        return features

    def slices(self, case: PreparedCase, view: View, classes: bool = False) -> Tensor:
        """What the encoder reads of a case, or the classes there: [slice, channel, y, x]."""
        image = case.voxels()[-1:] if classes else case.voxels()[:-1]
        window = cut_window(image, *encoder_frame(image.shape[1:], self._tiling))
        return view.of(encoded_slices(torch.from_numpy(window), self.encoder.stride_zyx[0]))

    @torch.no_grad()
    def encode(self, slices: Tensor, view: View) -> Tensor:
        network = SliceEncoder(self.encoder).to(self._device)
        at_once = _SLICES_AT_ONCE.get(self._device.type, _SLICES_AT_ONCE_ON_A_GPU)
        with mixed_precision(self._device):
            parts = [
                network(each.to(self._device), view.quarter_turns).cpu() for each in slices.split(at_once)
            ]
        return torch.cat(parts)


class KnownSlices:
    """Stands in for the encoder while a case is scored, with the stored features of its slices."""

    def __init__(
        self, store: FeatureStore, case: PreparedCase, views: Sequence[View], as_seen_in: View | None = None
    ) -> None:
        """With `as_seen_in`, every slice gets the features that it has in that view, moved into place."""
        self._features: dict[bytes, Tensor] = {}
        for view in views:
            source = as_seen_in or view
            stored = store.features(case, source).float().movedim(-1, 1)
            features = view.of(source.undone(stored)).movedim(1, -1)
            self._features.update(zip(map(_content, store.slices(case, view)), features, strict=True))
        self._blank = torch.zeros_like(features[0])

    def __call__(self, slices: Tensor) -> Tensor:
        return torch.stack(
            [self._features[_content(each)] if each.any() else self._blank for each in slices.cpu()]
        )


def scored_views(job: Job) -> tuple[View, ...]:
    """The views of a case that scoring it needs."""
    test_time = job.plan.tiling_after(job.run.steps).test_time_augmentation
    return VIEWS[: 2 if test_time and test_time.mirrored else 1]


def encoding_cost(case: PreparedCase, plan: Plan, device: torch.device) -> tuple[float, int]:
    """The seconds and the bytes on disk that one view of a case takes, from a trial on a few slices."""
    store = FeatureStore(plan, device)
    slices = store.slices(case, View())
    few = slices[[len(slices) // 2] * min(len(slices), _SLICES_AT_ONCE["cpu"])]
    store.encode(few, View())  # the first call loads the weights
    started_s = time.monotonic()
    features = store.encode(few, View())
    return (time.monotonic() - started_s) * len(slices) / len(few), len(slices) * features[0].numel()


def _content(image: Tensor) -> bytes:
    return image.numpy().tobytes()
