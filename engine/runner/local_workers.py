"""Workers on this machine's CPUs and GPUs, reused from run to run."""

import queue
import re
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import psutil

from engine.core import Cancelled, Notice, UserError, counted, unused_card_notices, usable_cores
from engine.runner.worker import Worker, WorkerLost, WorkerOutOfMemory

if TYPE_CHECKING:
    from engine.studies import DeviceKind

MAX_WORKERS = 256
_ATTEMPTS = 3
_MEMORY_PER_WORKER_BYTES = 2 << 30
# One small run leaves most of a GPU idle.
_RUNS_PER_GPU = 3


@dataclass(frozen=True, slots=True)
class Hardware:
    """The workers, devices or cluster that the user allows. None means all that this machine has."""

    workers: int | None = None
    devices: str | None = None  # such as "cpu", "cuda" or "cuda:0,cuda:2"
    scheduler: str | None = None  # a running Dask scheduler's address
    tls: Path | None = None  # the folder of certificates for it
    slurm: Path | None = None  # a file of settings for SLURM jobs

    @property
    def is_cluster(self) -> bool:
        return bool(self.scheduler or self.slurm)

    def checked(self) -> Self:
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise UserError(f"The number of workers is {self.workers}; it must be 1 to {MAX_WORKERS}.")
        return self


class LocalPool:
    """A pool of worker processes on this machine. A job whose worker dies is tried again."""

    has_workers = True  # a cluster may have none for a while

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware.checked()
        self._guard, self._opening = threading.Lock(), threading.Lock()
        self._closed = False
        self._started = [Worker()]
        self._idle: queue.SimpleQueue[tuple[str, Worker | None]] = queue.SimpleQueue()
        self._devices: list[str] = []
        self._threads: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._guard:
            self._closed = True
            for worker in self._started:
                worker.kill()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)

    @property
    def slots(self) -> int:
        """How many jobs can run at once; 0 until the pool is open."""
        return len(self._devices)

    @property
    def description(self) -> str:
        counts = Counter(self._devices).items()
        return ", ".join(f"{counted(count, 'worker')} on {device.upper()}" for device, count in counts)

    def check_devices(self) -> None:
        """Raises if the user named a device that torch cannot use here."""
        if self._hardware.devices:
            self._find_devices()

    def notices(self) -> list[Notice]:
        """Warnings about a card that training cannot use."""
        only_cpu = not self._hardware.devices and self._find_devices() == ["cpu"]
        return unused_card_notices("Training") if only_cpu else []

    def device_kind(self) -> "DeviceKind":
        """What to size a new study's plan for: a GPU only if every run will have a CUDA device."""
        return "gpu" if all(device.startswith("cuda") for device in self._find_devices()) else "cpu"

    def open(self, threads_per_run: int, while_waiting: Callable[[], object] = lambda: None) -> None:
        """Shares the devices out among the workers. `while_waiting` may raise, to stop waiting for torch."""
        with self._opening:
            if not self._threads:
                self._open(threads_per_run, while_waiting)

    def _open(self, threads_per_run: int, while_waiting: Callable[[], object]) -> None:
        first, devices = self._started[0], self._find_devices(while_waiting)
        count = self._hardware.workers or _default_workers(devices, threads_per_run)
        self._devices = [devices[slot % len(devices)] for slot in range(count)]
        for slot, device in enumerate(self._devices):
            self._idle.put((device, None if slot else first))
        self._threads = ThreadPoolExecutor(count)

    def submit(self, function: str, *arguments: object) -> Future[Any]:
        """Queues a call of a function of `engine.training.jobs`. Jobs start in the order given."""
        assert self._threads is not None
        return self._threads.submit(self._call, function, arguments)

    def _find_devices(self, while_waiting: Callable[[], object] = lambda: None) -> list[str]:
        """The devices to use. Only a worker can list them, so this waits for the first to have started."""
        try:
            available = self._started[0].call("list_devices", "cpu", while_waiting=while_waiting)
            return _chosen(self._hardware.devices, available)
        except WorkerLost as error:
            raise UserError(f"A training worker could not start: {error}. Free some memory.") from error

    def _call(self, function: str, arguments: tuple[object, ...]) -> Any:
        for attempt in range(1, _ATTEMPTS + 1):
            device, worker = self._idle.get()
            keep_slot = True
            try:
                worker = worker or self._start_worker()
                return worker.call(function, device, *arguments)
            except WorkerLost as error:
                assert worker is not None
                worker.kill()
                worker = None
                if attempt == _ATTEMPTS:
                    raise UserError(
                        f"A training worker stopped {_ATTEMPTS} times: {error}. Close other programs or use "
                        "fewer workers, then resume the study."
                    ) from error
                keep_slot = not (isinstance(error, WorkerOutOfMemory) and self._give_up_slot(device))
            finally:
                if keep_slot:
                    self._idle.put((device, worker))
        raise AssertionError

    def _give_up_slot(self, device: str) -> bool:
        """Packs one run fewer on a device that ran out of memory, unless it was the last."""
        with self._guard:
            shared = self._devices.count(device) > 1
            if shared:
                self._devices.remove(device)
        return shared

    def _start_worker(self) -> Worker:
        with self._guard:
            if self._closed:
                raise Cancelled
            self._started.append(Worker())
            return self._started[-1]


def _chosen(wanted: str | None, available: list[str]) -> list[str]:
    devices = []
    for name in re.split(r"[,\s]+", (wanted or "auto").strip().lower()):
        name = f"cuda:{name}" if name.isdigit() else name
        matches = [each for each in available if name in ("auto", each, each.partition(":")[0])]
        if not matches and name != "cpu":
            choices = ", ".join(dict.fromkeys([*available, "cpu"]))
            raise UserError(
                f"There is no device {name!r} here that torch can use. Choose from: {choices}. `segladder "
                f"doctor` says why."
            )
        devices += matches or ["cpu"]
    return devices


def _default_workers(devices: list[str], threads_per_run: int) -> int:
    cores = usable_cores()
    wanted = sum({"cpu": cores // threads_per_run, "mps": 1}.get(device, _RUNS_PER_GPU) for device in devices)
    affordable = psutil.virtual_memory().available // _MEMORY_PER_WORKER_BYTES
    return max(len(devices), min(wanted, cores, affordable))
