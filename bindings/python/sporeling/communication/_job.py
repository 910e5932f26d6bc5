"""Which job this process belongs to. A process that is alone needs neither MPI nor HCCL."""

import functools
import os

from sporeling.communication._peers import Job

WORLD = "hccl_world_group"
# Set by the launchers of MPICH and Open MPI. One that speaks PMIx alone gives only PMIX_RANK.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_by_rank_table: Job | None = None


def announced_size(*variables: str) -> int:
    """Return the most processes that any of these environment variables speaks of."""
    return max(int(os.environ.get(name) or 1) for name in variables)


@functools.cache
def _by_mpi() -> Job | None:
    if (launched := announced_size(*_SIZE_VARIABLES)) == 1 and "PMIX_RANK" not in os.environ:
        return None
    from sporeling.communication._mpi import MpiJob

    return MpiJob(WORLD, launched)


def current_job() -> Job | None:
    """Return this process's job. One that `mpirun` started is joined at the first call."""
    return _by_mpi() or _by_rank_table


def join_rank_table() -> None:
    """Join the job of a rank table, if the environment names one and there is no other job.

    Only `init` does, since launch scripts leave these variables set for programs that run alone.
    """
    global _by_rank_table
    path = os.environ.get("RANK_TABLE_FILE") or os.environ.get("MINDSPORE_HCCL_CONFIG_PATH")
    size = os.environ.get("RANK_SIZE") or (None if "RANK_ID" in os.environ else "1")
    if path and size != "1" and current_job() is None:
        from sporeling.communication._rank_table import TableJob

        _by_rank_table = TableJob(WORLD, path)
