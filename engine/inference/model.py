"""An exported model, run with onnxruntime."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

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

MAX_MODEL_BYTES = 1 << 30
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_REMEDY = "Choose a file made by `segladder export`."


@dataclass(frozen=True, slots=True)
class Model:
    """Safe to use from several threads at once."""

    card: ModelCard
    _session: Any

    @classmethod
    def open(cls, path: Path, threads: int = 0) -> Self:
        """`threads` work on one scan; 0 means one for each core."""
        session = _open_session(path, threads)
        metadata = session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise UserError(f"{path}: is an ONNX model, but not one of segladder's. {_REMEDY}")
        card = ModelCard.parse(metadata[METADATA_KEY], path)
        ends = [*session.get_inputs(), *session.get_outputs()]
        if [end.shape[1:2] for end in ends] != [[len(card.channels)], [len(card.labels) + 1]]:
            raise UserError(f"{path}: its network does not match its description. {_REMEDY}")
        return cls(card, session)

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
        image = prepare_image(channels, self.card.preprocessing)
        return predict_probabilities(self._run, image, self.card.tiling, progress)

    def segment(self, channels: Sequence[Volume], progress: Progress = no_progress) -> Volume:
        """Takes channels in the card's order; the mask is on the first one's grid."""
        probabilities = self.probabilities(channels, progress)
        grid = channels[0].grid
        classes = finish_classes(probabilities, native_shape_zyx(grid), self.card.preprocessing)
        return from_zyx(labels_from_classes(classes, [label.value for label in self.card.labels]), grid)

    def _run(self, window: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._session.run(None, {INPUT_NAME: window})[0]


def _open_session(path: Path, threads: int) -> Any:
    # onnxruntime reports usage unless this is set before its first import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    if not path.is_file():
        raise UserError(f"{path}: no such model file. {_REMEDY}")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise UserError(f"{path}: is over 1 GB, larger than any segladder model. {_REMEDY}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [name for name in (_CUDA, _CPU) if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise UserError(f"{path}: is damaged or not an ONNX model. {_REMEDY}") from error
