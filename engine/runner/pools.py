"""Chooses where a study's jobs run."""

from typing import TYPE_CHECKING, TypeAlias

from engine.core import UserError
from engine.runner.local_workers import Hardware, LocalPool

if TYPE_CHECKING:
    from engine.runner.cluster import ClusterPool

Pool: TypeAlias = "LocalPool | ClusterPool"


def pool_for(hardware: Hardware) -> Pool:
    """The local or cluster pool that the hardware asks for, not yet opened."""
    if hardware.scheduler and hardware.slurm:
        raise UserError("Give a scheduler's address or SLURM settings, but not both.")
    if hardware.tls and not hardware.scheduler:
        raise UserError("The certificates (--tls) are for a scheduler. Give its address too.")
    if not hardware.is_cluster:
        return LocalPool(hardware)
    try:
        from engine.runner.cluster import ClusterPool
    except ImportError as error:
        raise UserError("A cluster needs Dask. `segladder doctor` says how to install it.") from error
    return ClusterPool(hardware)
