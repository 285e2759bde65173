"""What each device can do."""

import ctypes
import platform
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# glibc's names for two settings of its allocator.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def configure(device_name: str, threads: int) -> torch.device:
    """Sets this process up so that the same seed gives the same numbers."""
    device = torch.device(device_name)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    _keep_freed_memory()
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
    return device


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """The type for mixed precision: bfloat16 where it is native, since emulated it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    enabled = fast_dtype(device) == torch.bfloat16
    # Cached casts would be frozen into a CUDA graph.
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


class OneDnnConvolutions(TorchFunctionMode):
    """Sends a CPU's 3D convolutions to oneDNN. For a batch of one, torch picks far slower code."""

    def __torch_function__(self, function: Any, _: object, args: Any = (), kwargs: Any = None) -> Any:
        if (
            function is torch.conv3d
            and not kwargs
            and args[0].is_cpu
            and torch.backends.mkldnn.is_available()
        ):
            image, weight, bias, stride, padding, dilation, groups = args
            return torch.mkldnn_convolution(image, weight, bias, padding, stride, dilation, groups)
        return function(*args, **(kwargs or {}))


def available_devices() -> list[str]:
    """The names of every CUDA device, or else of Apple's GPU, or else of the CPU."""
    if torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else ["cpu"]


def describe(device: torch.device) -> str:
    """The device's name, for a run's result."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


@cache
def _keep_freed_memory() -> None:
    """Stops glibc from handing large tensors back to the system: every step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
