"""Runs ONNX networks: on an NVIDIA card that has been seen to work, and otherwise on the CPU."""

import io
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.core import cause_text, unloadable, usable_cores

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# By default each new shape of input is timed with every algorithm, and memory is taken in doubling steps.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}
_TRIAL_NETWORK = """
<ir_version: 8, opset_import: ["": 17]>
trial (float[1, 1, 4, 4, 4] image, float[1, 1, 3, 3, 3] kernel) => (float[1, 1, 2, 2, 2] sums) {
    filtered = Conv(image, kernel)
    sums = Abs(filtered)
}
"""


class OnnxSession:
    """An ONNX network, ready to run from several threads at once.

    If the card fails, as it does when a study has taken its memory, the work goes on on the CPU.
    """

    def __init__(self, content: bytes, spare_cores: int = 0) -> None:
        self._content, self._spare_cores, self._moving = content, spare_cores, threading.Lock()
        self._session = self._on_card() or self._on_cpu()

    @property
    def device(self) -> str:
        return "CUDA" if _CUDA in self._session.get_providers() else "CPU"

    @property
    def shapes(self) -> list[list[int | str]]:
        """The shapes of the inputs, then of the outputs."""
        return [end.shape for end in (*self._session.get_inputs(), *self._session.get_outputs())]

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        session = self._session
        try:
            return session.run(outputs, inputs)
        except Exception:  # onnxruntime's errors share no narrower base
            if _CUDA not in session.get_providers():
                raise
        with self._moving:
            if self._session is session:
                self._session = self._on_cpu()
        return self._session.run(outputs, inputs)

    def _on_cpu(self) -> Any:
        return _open(self._content, on_card=False, spare_cores=self._spare_cores)

    def _on_card(self) -> Any:
        if not has_cuda_build() or inference_failure(on_card=True):
            return None
        try:
            return _open(self._content, on_card=True)
        except Exception:  # a full card; a damaged network fails on the CPU too
            return None


def has_cuda_build() -> bool:
    """Whether this is onnxruntime-gpu. That alone does not say that it can use a card."""
    return _CUDA in _onnxruntime().get_available_providers()


@cache
def inference_failure(on_card: bool) -> str:
    """Why a small convolution cannot be run on the card or on the CPU; empty if it gave the right numbers."""
    from onnx.parser import parse_model

    inputs = {"image": np.ones((1, 1, 4, 4, 4), np.float32), "kernel": -np.ones((1, 1, 3, 3, 3), np.float32)}
    complaints = io.StringIO()
    try:
        if on_card:
            # It finds the CUDA libraries that came with torch only so, and prints what it misses.
            with redirect_stdout(complaints):
                _onnxruntime().preload_dlls()
        session = _open(parse_model(_TRIAL_NETWORK).SerializeToString(), on_card)
        if on_card and _CUDA not in session.get_providers():
            raise OSError(complaints.getvalue().partition("\n")[0] or "its CUDA libraries could not be used")
        return "" if np.allclose(session.run(None, inputs)[0], 27) else "it gave wrong numbers"
    except Exception as error:
        return cause_text(error)


def _open(content: bytes, on_card: bool, spare_cores: int = 0) -> Any:
    onnxruntime = _onnxruntime()
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = max(1, usable_cores() - spare_cores)
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [(_CUDA, _CUDA_OPTIONS), _CPU] if on_card else [_CPU]
    # Its own fallback prints to standard output, among the results.
    return onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)


def _onnxruntime() -> ModuleType:
    # onnxruntime reports usage unless this is set before its first import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise unloadable(error) from error
    return onnxruntime
