"""An exported model, run with onnxruntime."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.core import Notice, Progress, UserError, no_progress, unused_card_notices
from engine.imaging import Volume
from engine.inference.agreement import agreements, disagreement
from engine.inference.card import INPUT_NAME, MODEL_REMEDY, ModelCard
from engine.inference.mean_image import CoarseImage, thumbnail
from engine.inference.model_file import read_model_file
from engine.inference.out_of_distribution import distribution_shifts
from engine.inference.plausibility import MaskGeometry
from engine.inference.sessions import OnnxSession
from engine.inference.tiling import predict_probabilities
from engine.preprocessing import (
    finish_classes,
    from_zyx,
    labels_from_classes,
    native_shape_zyx,
    prepare_image,
)


@dataclass(frozen=True, slots=True)
class Model:
    """An exported model, ready to segment scans. It is safe to use from several threads at once."""

    card: ModelCard
    digest: str  # of its file
    _session: OnnxSession
    _name: str = "The model"

    @classmethod
    def open(cls, path: Path) -> Self:
        card, content = read_model_file(path)
        session = open_session(content, path)
        if [shape[1:2] for shape in session.shapes] != [[len(card.channels)], [len(card.labels) + 1]]:
            raise UserError(f"its network does not match its description. {MODEL_REMEDY}", path=path)
        return cls(card, hashlib.sha256(content).hexdigest(), session, path.name)

    @property
    def device(self) -> str:
        """What the model runs on now: "CUDA" or "CPU"."""
        return self._session.device

    def device_notices(self) -> list[Notice]:
        """A warning if the model runs on the CPU although this machine has a card."""
        return unused_card_notices("Segmenting") if self.device == "CPU" else []

    def out_of_distribution(self, channels: Sequence[Volume], modality: str | None = None) -> list[Notice]:
        """A warning for each way in which the scan is unlike the training scans."""
        card, takes_pictures = self.card, bool(self.card.preprocessing.picture_side_px)
        return distribution_shifts(card.training_range, channels, modality, card.calibrated, takes_pictures)

    def probabilities(
        self, channels: Sequence[Volume], progress: Progress = no_progress
    ) -> NDArray[np.uint8]:
        """Class probabilities [class, z, y, x] from 0 to 255, at the model's spacing.

        Class 0 is the background.
        """
        return predict_probabilities(
            self._run, self._prepared(channels, progress), self.card.tiling, progress
        )

    def segment(self, channels: Sequence[Volume], progress: Progress = no_progress) -> Volume:
        """The predicted mask, on the first channel's grid. It takes the channels in the card's order."""
        return self.segment_with_flags(channels, progress)[0]

    def segment_with_flags(
        self, channels: Sequence[Volume], progress: Progress = no_progress, order_is_assumed: bool = False
    ) -> tuple[Volume, list[Notice]]:
        """What `segment` gives, and the reasons to doubt it that `out_of_distribution` cannot see."""
        card, grid, image = self.card, channels[0].grid, self._prepared(channels, progress)
        flags = self._appearance_flags(thumbnail(image), grid.sides_known, order_is_assumed)
        probabilities = predict_probabilities(self._run, image, card.tiling, progress)
        del image
        classes = finish_classes(probabilities, native_shape_zyx(grid), card.preprocessing)
        names, geometry = (
            [label.name for label in card.labels],
            MaskGeometry.of(classes, card.label_classes, grid),
        )
        if geometry.voxel_counts.any():
            flags += disagreement(
                agreements(probabilities, dict(zip(names, card.label_classes, strict=True)))
            )
            flags += card.usual_masks.implausibilities(geometry, names) if card.usual_masks else []
        else:
            flags.append(Notice("empty-prediction", "The model found nothing in it."))
        return from_zyx(labels_from_classes(classes, [label.value for label in card.labels]), grid), flags

    def _appearance_flags(self, own: CoarseImage, sides_known: bool, order_is_assumed: bool) -> list[Notice]:
        """How the scan differs from the mean image. An assumed channel order is doubted unless it fits."""
        mean, channels = self.card.mean_image, self.card.channels
        flags = mean.differences(own, channels, sides_known) if mean else []
        looks_swapped = any(flag.code == "swapped-channels" for flag in flags)
        if order_is_assumed and not looks_swapped and not (mean and mean.confirms_channel_order(own)):
            text = (
                f"Nothing names its channels, and the images do not confirm the order {', '.join(channels)}. "
                "Name the files by channel, or list the channels in a dataset.json."
            )
            flags.append(Notice("unconfirmed-channel-order", text))
        return flags

    def _prepared(self, channels: Sequence[Volume], progress: Progress) -> NDArray[np.float16]:
        if len(channels) != len(self.card.channels):
            raise UserError(
                f"the scan has {len(channels)} channels but the model needs {len(self.card.channels)} "
                f"({', '.join(self.card.channels)}). Give it exactly those."
            )
        return prepare_image(channels, self.card.preprocessing, lambda _, __, step: progress(0, 1, step))

    def _run(self, window: NDArray[np.float32]) -> NDArray[np.float32]:
        try:
            scores = self._session.run(None, {INPUT_NAME: window})[0]
        except Exception as error:
            cause = " ".join(str(error).split())[-200:]
            raise UserError(
                f"its network failed when run ({cause}). {MODEL_REMEDY}", path=self._name
            ) from error
        _, _, z, y, x = window.shape
        expected = (1, len(self.card.labels) + 1, z - 2 * self.card.tiling.context_slices, y, x)
        # Written so that it also refuses what is not a number.
        if (
            np.shape(scores) != expected
            or scores.dtype.kind != "f"
            or not 0 <= scores.min() <= scores.max() < 1.01
        ):
            raise UserError(
                f"its network does not give probabilities for this scan. {MODEL_REMEDY}", path=self._name
            )
        return scores


def open_session(content: bytes, path: Path) -> OnnxSession:
    """The network in an ONNX file's content. `path` names the file in errors."""
    try:
        return OnnxSession(content)
    except UserError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise UserError(f"is damaged or not an ONNX model. {MODEL_REMEDY}", path=path) from error
