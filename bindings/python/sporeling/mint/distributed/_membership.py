"""Joining the job, and asking for ranks and groups."""

from collections.abc import Iterable
from datetime import timedelta

from sporeling import _arguments as check
from sporeling.communication import _groups, management
from sporeling.communication._job import join_rank_table


def is_available() -> bool:
    """Return True: without MPI, this process is a job of one."""
    return True


def is_initialized() -> bool:
    """Return whether `init_process_group` or `communication.init` has been called."""
    return management.GlobalComm.INITED


def init_process_group(
    backend: str = "hccl",
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: object = None,
    group_name: str = "",
    pg_options: object = None,
    device_id: int | None = None,
) -> None:
    """Join the processes that were launched. `world_size` and `rank` must be the job's."""
    join_rank_table()
    world = _groups.find("init_process_group")
    if world_size not in (-1, world.size) or rank not in (-1, world.rank):
        rule = f"this is rank {world.rank} of {world.size}, but got {rank} of {world_size}"
        raise ValueError(check.rule("init_process_group", f"{rule}. Start the job with 'mpirun'"))
    management.init(backend)


def destroy_process_group(group: str | None = None) -> None:
    """Forget one group. For the world, forget them all."""
    if _groups.find("destroy_process_group", group).name == _groups.WORLD:
        management.release()
    else:
        _groups.destroy(group)


def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: object = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
) -> str:
    """Return the group of `ranks`, in rising order. Each of them must call this; others may."""
    if ranks is None:
        return management.GlobalComm.WORLD_COMM_GROUP
    members = sorted(check.integer("new_group", "ranks", rank) for rank in ranks)
    return _groups.create("new_group", f"group{members}", members).name


def get_backend(group: str | None = None) -> str:
    """Return the name of the backend that was asked for. They are all alike."""
    _groups.find("get_backend", group)
    return management.GlobalComm.BACKEND


def get_rank(group: str | None = None) -> int:
    """Return this process's position in the group."""
    return _groups.find("get_rank", group).rank


def get_world_size(group: str | None = None) -> int:
    """Return the number of processes in the group."""
    return _groups.find("get_world_size", group).size


def get_process_group_ranks(group: str | None = None) -> list[int]:
    """Return the ranks that the group's members have in the world."""
    return list(_groups.find("get_process_group_ranks", group).ranks)


def get_global_rank(group: str | None, group_rank: int) -> int:
    """Return the rank in the world of the process at a position in the group."""
    return management.get_world_rank_from_group_rank(group or _groups.WORLD, group_rank)


def get_group_rank(group: str | None, global_rank: int) -> int:
    """Return the position in the group of a rank of the world."""
    return _groups.find("get_group_rank", group).position("get_group_rank", global_rank)
