"""What each device can do."""

import ctypes
import errno
import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from engine.core import cause_text

# glibc's names for two settings of its allocator.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
# In the words of torch's allocators, of CUDA's libraries, of C++, and of Windows.
_OUT_OF_MEMORY = re.compile(
    r"(?i)out of memory|not enough memory|can(not|'t) allocate memory|ALLOC(ATION)?_FAILED|bad.alloc"
    r"|WinError (8|1450|1455)\]"
)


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
    """The names of every CUDA device that this torch can drive, or else of Apple's GPU, or else of the CPU.

    Nothing is run on a card, since that would take memory on those that the study is not to use.
    """
    usable = [name for name in _cuda_devices() if not _lacking_kernels(name)]
    # Virtual Macs report a GPU, and then fail to use it.
    if not usable and torch.backends.mps.is_available() and not _trial_failure("mps"):
        return ["mps"]
    return usable or ["cpu"]


def device_failures() -> dict[str, str]:
    """Each device that torch sees, and why a training step fails on it: empty where it works."""
    names = [*_cuda_devices(), *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    return {name: _lacking_kernels(name) or _trial_failure(name) for name in names}


@contextmanager
def memory_errors() -> Iterator[None]:
    """Turns a lack of memory on any device into a `MemoryError`. Only CUDA's allocator has a class for it."""
    try:
        yield
    except (RuntimeError, OSError) as error:
        is_known = isinstance(error, torch.OutOfMemoryError) or getattr(error, "errno", 0) == errno.ENOMEM
        if is_known or _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from None
        raise


def describe(device: torch.device) -> str:
    """The device's name, for a run's result."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def _cuda_devices() -> list[str]:
    return (
        [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    )


def _lacking_kernels(name: str) -> str:
    """Why this build of torch holds no code for a card, or nothing. `is_available` does not look."""
    if not name.startswith("cuda") or not torch.version.cuda:  # AMD's cards go by this name too
        return ""
    major, minor = torch.cuda.get_device_capability(name)
    for kind, *built in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list())):
        # Machine code serves later cards of its generation; "compute" code is compiled for any later one.
        if tuple(map(int, built)) <= (major, minor) and (kind == "compute" or int(built[0]) == major):
            return ""
    return f"this torch has no code for compute capability {major}.{minor}"


def _trial_failure(name: str) -> str:
    """Why a small convolution and its gradient fail on a device, or nothing."""
    try:
        kernel = torch.ones(1, 1, 3, 3, 3, device=name, requires_grad=True)
        sums = torch.conv3d(torch.ones(1, 1, 4, 4, 4, device=name), kernel)
        (gradient,) = torch.autograd.grad(sums.sum(), kernel)
        is_right = (sums - 27).abs().max() < 0.01 and (gradient - 8).abs().max() < 0.01
    except RuntimeError as error:
        return cause_text(error)
    return "" if is_right else "it gave wrong numbers"


@cache
def _keep_freed_memory() -> None:
    """Stops glibc from handing large tensors back to the system: every step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
