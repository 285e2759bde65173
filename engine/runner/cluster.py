"""Workers on a Dask cluster: one that is already running, or one that is started through SLURM."""

import itertools
import logging
import math
import re
import secrets
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import dask
from distributed import Client, KilledWorker, Security

from engine.core import Cancelled, Notice, UserError, counted
from engine.runner import remote
from engine.runner.local_workers import MAX_WORKERS, Hardware
from engine.studies import DeviceKind, Job

TLS_FILES = ("ca.pem", "cert.pem", "key.pem")
_ADDRESS = re.compile(r"(?:(tcp|tls)://)?(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})/?")
_CONNECT_S = 10
_POLL_S = 0.2
# NFS may go on saying for a minute that a new file is not there.
_SHARED_STORAGE_DELAY_S = 90


class ClusterPool:
    """A pool of workers on a Dask cluster.

    Dask places the jobs, and gives a lost worker's job to another, which resumes from its checkpoint.
    """

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware.checked()
        self._closed = threading.Event()
        self._threads_by_worker: Counter[str] = Counter()
        self._counted_s = -math.inf
        self._token, self._order = secrets.token_hex(8), itertools.count()
        self._client: Any = None
        self._resources = ExitStack()
        # With SLURM, `workers` counts jobs instead.
        self._most_runs = (hardware.scheduler and hardware.workers) or MAX_WORKERS
        self._threads = ThreadPoolExecutor(self._most_runs)
        # Their messages repeat ours, at length.
        for library in ("distributed", "tornado.application"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
        self._resources.enter_context(
            dask.config.set({"distributed.comm.timeouts.connect": f"{_CONNECT_S}s"})
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Closes the client. That withdraws its jobs, and each worker then kills its own."""
        self._closed.set()
        # The scheduler may have gone already, and Dask asserts that SLURM took every job.
        with suppress(OSError, AssertionError):
            self._resources.close()
        self._threads.shutdown(cancel_futures=True)

    @property
    def slots(self) -> int:
        """How many jobs can run at once."""
        return max(1, min(self._threads_by_worker.total(), self._most_runs))

    @property
    def has_workers(self) -> bool:
        return bool(self._threads_by_worker)

    @property
    def description(self) -> str:
        count = len(self._threads_by_worker)
        return counted(count, "cluster worker") if count else "no cluster worker yet"

    def notices(self) -> list[Notice]:
        return []

    def check_devices(self) -> None:
        """Connects, so that a wrong address or setting is reported before a study is stored."""
        if self._client is None:
            hardware = self._hardware
            if hardware.slurm:
                from engine.runner.slurm import slurm_cluster

                cluster = self._resources.enter_context(slurm_cluster(hardware.slurm))
                self._client = Client(cluster, set_as_default=False)
            else:
                self._client = _connect(hardware.scheduler or "", hardware.tls)
            self._resources.callback(self._client.close, timeout=1)

    def device_kind(self) -> DeviceKind:
        """What to size a new study's plan for. A cluster's workers may not have started, so the smaller."""
        return "cpu"

    def open(self, threads_per_run: int, while_waiting: Callable[[], object] = lambda: None) -> None:
        """Connects, and submits any SLURM jobs. It does not wait: jobs are queued until there are workers."""
        self.check_devices()
        if self._hardware.slurm:
            from engine.runner.slurm import submit_jobs

            submit_jobs(self._client.cluster, self._hardware.workers or 1)
        self._count_workers()

    def submit(self, function: str, *arguments: object) -> Future[Any]:
        """Queues a call of a function of `engine.training.jobs`. Jobs start in the order given."""
        return self._threads.submit(self._call, -next(self._order), function, arguments)

    def _call(self, priority: int, function: str, arguments: tuple[object, ...]) -> Any:
        call = remote.RemoteCall(
            self._token, remote.installed_versions(), self._hardware.devices, function, arguments
        )
        try:
            task = self._client.submit(remote.carry_out, call, pure=False, priority=priority)
            self._wait_until(task.done)
            result, refusal = task.result()
        except KilledWorker as error:
            raise UserError(
                "One run has stopped every cluster worker that tried it, often for lack of memory or time. "
                "Give the workers more, then resume the study."
            ) from error
        except (CancelledError, OSError) as error:
            raise UserError("The connection to the scheduler was lost. Resume the study.") from error
        except (ImportError, RuntimeError) as error:
            raise UserError(
                f"The cluster could not take a job ({' '.join(str(error).split())[:200]}). "
                "Install the same segladder, with its cluster extra, for the scheduler and every worker."
            ) from error
        if refusal:
            raise UserError(refusal)
        if function == "run_job" and isinstance(job := arguments[0], Job):
            self._await_result(job.run.result_path)
        return result

    def _await_result(self, path: Path) -> None:
        deadline_s = time.monotonic() + _SHARED_STORAGE_DELAY_S
        self._wait_until(lambda: path.exists() or time.monotonic() > deadline_s)
        if not path.exists():
            raise UserError(f"a worker wrote it, but it is not here. {remote.SHARING_REMEDY}", path=path)

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if self._closed.wait(_POLL_S):
                raise Cancelled
            self._count_workers()

    def _count_workers(self) -> None:
        if time.monotonic() - self._counted_s > 1:
            self._counted_s = time.monotonic()
            with suppress(OSError):  # a lost scheduler shows in the jobs
                self._threads_by_worker = Counter(self._client.nthreads(callback_timeout=1))


def _connect(address: str, tls_folder: Path | None) -> Any:
    parts = _ADDRESS.fullmatch(address.strip())
    if not parts or int(parts[3]) > 65535:
        raise UserError(f"{address!r} is not a scheduler's address. Write it as tls://HOST:8786.")
    protocol = parts[1] or ("tls" if tls_folder else "tcp")
    if (protocol == "tls") != bool(tls_folder):
        raise UserError(f"{address}: a tls:// address and a folder of certificates (--tls) go together.")
    address = f"{protocol}://{parts[2]}:{parts[3]}"
    try:
        security = _security(tls_folder) if tls_folder else None
        return Client(address, security=security, timeout=_CONNECT_S, set_as_default=False)
    except ssl.SSLError as error:
        raise UserError(
            "its files are not a matching set of PEM certificates and key.", path=tls_folder
        ) from error
    except OSError as error:
        remedy = "Check the address and that it is running"
        if tls_folder:
            remedy += ", with the same authority"
        raise UserError(f"{address}: no Dask scheduler accepted the connection. {remedy}.") from error


def _security(folder: Path) -> Any:
    authority, certificate, key = (folder / name for name in TLS_FILES)
    if not all(path.is_file() for path in (authority, certificate, key)):
        raise UserError(
            f"must hold {', '.join(TLS_FILES)}. Ask whoever runs the cluster for them.", path=folder
        )
    return Security(
        tls_ca_file=str(authority),
        tls_client_cert=str(certificate),
        tls_client_key=str(key),
        require_encryption=True,
    )
