"""A Dask cluster whose workers are SLURM jobs, from a small file of settings."""

import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

from dask_jobqueue import SLURMCluster
from platformdirs import user_cache_path
from pydantic import ConfigDict, Field, ValidationError

from engine.core import UserError
from engine.storage import Frozen


class SlurmSettings(Frozen):
    """The settings of one SLURM job. docs/clusters.md explains each."""

    model_config = ConfigDict(extra="forbid")

    partition: str | None = None
    account: str | None = None
    walltime: str = "24:00:00"
    gpus: int = Field(default=1, ge=0, le=64)
    runs: int = Field(default=3, ge=1, le=256)
    cores: int = Field(default=4, ge=1, le=4096)
    memory: str = Field(default="16GB", pattern=r"^\d+ ?[MGT]i?B$")
    interface: str | None = None
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()


def slurm_cluster(settings_path: Path) -> Any:
    """Starts the scheduler in this process, behind TLS with keys made for the occasion; submits nothing."""
    settings = _read(settings_path)
    if not shutil.which("sbatch"):
        raise UserError("There is no sbatch here. Start the study on a machine that can submit SLURM jobs.")
    folder = user_cache_path("segladder", ensure_exists=True) / "slurm"
    folder.mkdir(mode=0o700, exist_ok=True)
    gpu_directives = [f"--gres=gpu:{settings.gpus}"] if settings.gpus else []
    try:
        return SLURMCluster(
            job_name="segladder",
            queue=settings.partition,
            account=settings.account,
            walltime=settings.walltime,
            job_cpu=settings.cores,
            memory=settings.memory,
            processes=1,
            cores=settings.runs,  # the worker's threads, each of which takes one run
            interface=settings.interface,
            python=shlex.quote(sys.executable),
            job_extra_directives=[*gpu_directives, *settings.directives],
            job_script_prologue=list(settings.prologue),
            worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
            security=True,
            shared_temp_directory=str(folder),
            log_directory=str(folder),
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"the scheduler could not start ({error}). Mend the settings.", path=settings_path
        ) from error


def submit_jobs(cluster: Any, count: int) -> None:
    """Submits `count` SLURM jobs, each of which becomes one Dask worker."""

    async def scale_and_wait() -> None:
        cluster.scale(count)
        await cluster

    try:
        cluster.sync(scale_and_wait)
    except (RuntimeError, ValueError) as error:
        cause = " ".join(str(error).rpartition("stderr:")[2].split())
        raise UserError(
            f"SLURM refused the job ({cause}). Mend the settings, then resume the study."
        ) from error


def _read(path: Path) -> SlurmSettings:
    try:
        return SlurmSettings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UserError(f"could not be read ({error.strerror}). Check the file's name.", path=path) from error
    except ValidationError as error:
        fault, known = error.errors()[0], ", ".join(SlurmSettings.model_fields)
        raise UserError(f"{fault['loc'][0]}: {fault['msg']}. The settings are {known}.", path=path) from None
    except ValueError as error:
        raise UserError(f'is not TOML ({error}). Write lines such as partition = "gpu".', path=path) from None
