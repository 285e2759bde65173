"""When a network runs on the card. onnxruntime-gpu is stood in for, by the CPU's build under its name."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx.parser import parse_model

from engine.inference import sessions
from engine.inference.sessions import OnnxSession, inference_failure

CUDA = "CUDAExecutionProvider"
NEGATE = parse_model('<ir_version: 8, opset_import: ["": 17]> n (float[1] x) => (float[1] y) { y = Neg(x) }')


@pytest.fixture
def card(monkeypatch):
    onnxruntime = sessions._onnxruntime()
    state = SimpleNamespace(has_libraries=True, is_loaded=False, failure="")

    class Session(onnxruntime.InferenceSession):
        def __init__(self, content, options, providers, **more):
            super().__init__(content, options, providers[-1:], **more)
            self.is_on_card = len(providers) > 1 and state.is_loaded

        def get_providers(self):
            return [CUDA] if self.is_on_card else super().get_providers()

        def run(self, *arguments):
            if self.is_on_card and state.failure:
                raise RuntimeError(state.failure)
            return super().run(*arguments)

    def preload_dlls():
        print("Failed to load cufft")
        state.is_loaded = state.has_libraries

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload_dlls)
    monkeypatch.setattr(sessions, "has_cuda_build", lambda: True)
    inference_failure.cache_clear()
    yield state
    inference_failure.cache_clear()


def device_that_ran(session):
    assert session.run(None, {"x": np.array([3], np.float32)})[0] == -3
    return session.device


def test_the_card_is_used_once_its_libraries_are_loaded(card, capsys):
    assert device_that_ran(OnnxSession(NEGATE.SerializeToString())) == "CUDA"
    assert capsys.readouterr().out == ""  # where --json goes


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"has_libraries": False}, "cufft"), ({"failure": "no kernel"}, "no kernel")],
)
def test_a_card_that_fails_its_trial_is_not_claimed(card, fault, cause):
    vars(card).update(fault)
    assert OnnxSession(NEGATE.SerializeToString()).device == "CPU"
    assert cause in inference_failure(on_card=True)


def test_work_goes_on_on_the_cpu_when_the_card_fills(card):
    session = OnnxSession(NEGATE.SerializeToString())
    card.failure = "out of memory"
    assert device_that_ran(session) == "CPU"
