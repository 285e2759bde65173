"""An exported model, run with onnxruntime."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from engine.cores import usable_cores
from engine.errors import UserError
from engine.imaging.volume import Volume
from engine.inference.card import INPUT_NAME, METADATA_KEY, ModelCard
from engine.inference.familiarity import differences
from engine.inference.tiling import predict_probabilities
from engine.preprocessing.pipeline import (
    finish_classes,
    from_zyx,
    labels_from_classes,
    native_shape_zyx,
    prepare_image,
)
from engine.progress import Progress, no_progress
from engine.storage.seals import is_intact

MAX_MODEL_BYTES = 1 << 30
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_REMEDY = ModelCard.remedy


@dataclass(frozen=True, slots=True)
class Model:
    """Safe to use from several threads at once."""

    card: ModelCard
    _session: Any
    _name: str = "The model"

    @classmethod
    def open(cls, path: Path) -> Self:
        session = _open_session(path)
        metadata = session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise UserError(f"{path}: is an ONNX model, but not one of segladder's. {_REMEDY}")
        card = ModelCard.parse(metadata[METADATA_KEY], path)
        ends = [*session.get_inputs(), *session.get_outputs()]
        if [end.shape[1:2] for end in ends] != [[len(card.channels)], [len(card.labels) + 1]]:
            raise UserError(f"{path}: its network does not match its description. {_REMEDY}")
        return cls(card, session, path.name)

    @property
    def device(self) -> str:
        """What the model really runs on: onnxruntime falls back to the CPU without a word."""
        return "CUDA" if _CUDA in self._session.get_providers() else "CPU"

    def unlike_training(self, channels: Sequence[Volume], modality: str | None = None) -> list[str]:
        return differences(self.card.training_range, channels, modality)

    def probabilities(
        self, channels: Sequence[Volume], progress: Progress = no_progress
    ) -> NDArray[np.uint8]:
        """[class, z, y, x] from 0 to 255, at the model's spacing. Class 0 is the background."""
        if len(channels) != len(self.card.channels):
            raise UserError(
                f"the scan has {len(channels)} channels but the model needs {len(self.card.channels)} "
                f"({', '.join(self.card.channels)}). Give it exactly those."
            )
        image = prepare_image(channels, self.card.preprocessing, lambda _, __, step: progress(0, 1, step))
        return predict_probabilities(self._run, image, self.card.tiling, progress)

    def segment(self, channels: Sequence[Volume], progress: Progress = no_progress) -> Volume:
        """Takes channels in the card's order; the mask is on the first one's grid."""
        probabilities = self.probabilities(channels, progress)
        grid = channels[0].grid
        classes = finish_classes(probabilities, native_shape_zyx(grid), self.card.preprocessing)
        return from_zyx(labels_from_classes(classes, [label.value for label in self.card.labels]), grid)

    def _run(self, window: NDArray[np.float32]) -> NDArray[np.float32]:
        try:
            scores = self._session.run(None, {INPUT_NAME: window})[0]
        except Exception as error:
            cause = " ".join(str(error).split())[-200:]
            raise UserError(f"{self._name}: its network failed when run ({cause}). {_REMEDY}") from error
        _, _, z, y, x = window.shape
        expected = (1, len(self.card.labels) + 1, z - 2 * self.card.tiling.context_slices, y, x)
        # Written so that it also refuses what is not a number.
        if (
            np.shape(scores) != expected
            or scores.dtype.kind != "f"
            or not 0 <= scores.min() <= scores.max() < 1.01
        ):
            raise UserError(f"{self._name}: its network does not give probabilities for this scan. {_REMEDY}")
        return scores


def _is_self_contained(content: bytes) -> bool:
    # Only a file in which one of these words occurs needs the ONNX library, which is slow to load.
    if not any(word in content for word in (b"location", b"body")):
        return True
    from google.protobuf.message import DecodeError
    from onnx import load_from_string

    try:
        return not _reaches_out(load_from_string(content))
    except DecodeError:
        return True  # onnxruntime says that it is damaged


def _reaches_out(message: Any) -> bool:
    """Whether any part keeps its data in another file, or is a loop, which might never end."""
    for field, value in message.ListFields():
        if field.name == "external_data" or (field.name == "g" and message.name == "body"):
            return True
        if field.message_type and any(map(_reaches_out, [value] if hasattr(value, "ListFields") else value)):
            return True
    return False


def _open_session(path: Path) -> Any:
    # onnxruntime reports usage unless this is set before its first import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    if not path.is_file():
        raise UserError(f"{path}: no such model file. {_REMEDY}")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise UserError(f"{path}: is over 1 GB, larger than any segladder model. {_REMEDY}")
    content = path.read_bytes()
    if not is_intact(content):
        raise UserError(f"{path}: is damaged: it has changed since it was exported. Copy or export it again.")
    if not _is_self_contained(content):
        raise UserError(
            f"{path}: refers to other files or holds loops, as no segladder model does. {_REMEDY}"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [name for name in (_CUDA, _CPU) if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(content, options, providers)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise UserError(f"{path}: is damaged or not an ONNX model. {_REMEDY}") from error
