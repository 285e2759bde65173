"""Which devices are offered. The cards are stood in for."""

import errno
import os

import pytest
import torch

from engine.training import hardware

CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"
CUDA_12 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"


def have_cards(monkeypatch, architectures, capabilities):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_arch_list", architectures.split)
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda name: capabilities[torch.device(name).index]
    )


@pytest.mark.parametrize(
    ("architectures", "capabilities", "expected"),
    [
        (CUDA_13, [(6, 1)], ["cpu"]),
        (CUDA_13, [(7, 0), (8, 9), (7, 5)], ["cuda:1", "cuda:2"]),
        (CUDA_13, [(13, 0)], ["cuda:0"]),
        (CUDA_12, [(6, 1), (12, 0), (3, 7)], ["cuda:0"]),
    ],
)
def test_a_card_that_the_build_has_no_code_for_is_not_offered(
    monkeypatch, architectures, capabilities, expected
):
    have_cards(monkeypatch, architectures, capabilities)
    assert hardware.available_devices() == expected


def test_each_device_says_why_it_failed(monkeypatch):
    have_cards(monkeypatch, CUDA_13, [(6, 1)])
    assert hardware.device_failures() == {
        "cuda:0": "this torch has no code for compute capability 6.1",
        "cpu": "",
    }


@pytest.mark.skipif(torch.backends.mps.is_built() or torch.cuda.is_available(), reason="needs no GPU")
def test_an_apple_gpu_that_is_reported_but_fails_is_not_offered(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.available_devices() == ["cpu"]
    assert hardware.device_failures()["mps"]


def test_a_failed_allocation_on_the_cpu_is_a_memory_error():
    with pytest.raises(MemoryError), hardware.memory_errors():
        torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (torch.OutOfMemoryError("tried 2 GiB"), MemoryError),
        (RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), MemoryError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"), MemoryError),
        (OSError(errno.ENOMEM, os.strerror(errno.ENOMEM)), MemoryError),
        (RuntimeError("shapes cannot be multiplied"), RuntimeError),
    ],
)
def test_only_a_lack_of_memory_is_called_one(error, expected):
    with pytest.raises(expected), hardware.memory_errors():
        raise error
