"""Starting communication, and asking for ranks and groups."""

from collections.abc import Callable

from sporeling import _arguments as check
from sporeling.communication import _groups
from sporeling.communication._job import announced_size, current_job, join_rank_table

__all__ = [
    "HCCL_WORLD_COMM_GROUP", "MCCL_WORLD_COMM_GROUP", "NCCL_WORLD_COMM_GROUP", "GlobalComm",
    "create_group", "destroy_group", "get_comm_name", "get_group_rank_from_world_rank",
    "get_group_size", "get_local_rank", "get_local_rank_size", "get_process_group_ranks",
    "get_rank", "get_world_rank_from_group_rank", "init", "release",
]  # fmt: skip

HCCL_WORLD_COMM_GROUP, NCCL_WORLD_COMM_GROUP, MCCL_WORLD_COMM_GROUP = _groups.WORLD_NAMES

# Called after `init`, before which the size of a job by rank table is unknown.
_init_listeners: list[Callable[[], None]] = []


class GlobalComm:
    """What `init` was asked for. The backends are alike, and every world's name is one group."""

    BACKEND = "hccl"
    WORLD_COMM_GROUP = HCCL_WORLD_COMM_GROUP
    INITED = False
    CHECK_ENVS = True


def init(backend_name: str | None = None) -> None:
    """Join the processes that `mpirun` started, or those of `RANK_TABLE_FILE`, or be a job of one.

    Every process calls it once, before it exchanges anything. `backend_name` is "hccl", "nccl" or
    "mccl". Whichever it is, tensors on Ascend go through HCCL, and the others through the host.

    >>> ms.communication.init()
    >>> ms.communication.get_rank(), ms.communication.get_group_size()
    (0, 1)
    """
    backend = "hccl" if backend_name is None else backend_name
    if check.typed("init", "backend_name", backend, str) not in ("hccl", "nccl", "mccl"):
        rule = f"'backend_name' must be 'hccl', 'nccl' or 'mccl', but got '{backend}'"
        raise RuntimeError(check.rule("init", rule))
    join_rank_table()
    if current_job() is None and (size := announced_size("RANK_SIZE", "MS_WORKER_NUM")) > 1:
        rule = f"the environment speaks of {size} processes, but MPI did not launch them"
        remedy = f"Start them with 'mpirun -n {size}', or on Ascend set RANK_TABLE_FILE"
        raise RuntimeError(check.rule("init", f"{rule}. {remedy}"))
    GlobalComm.BACKEND, GlobalComm.WORLD_COMM_GROUP = backend, f"{backend}_world_group"
    GlobalComm.INITED = True
    for listener in _init_listeners:
        listener()


def _is_initialized() -> bool:
    return GlobalComm.INITED


def release() -> None:
    """Destroy the groups. The job itself ends with the process, so `init` may be called again."""
    _groups.destroy()
    GlobalComm.INITED = False


def get_rank(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    """Return this process's position in the group.

    It counts from 0, and the default group is the whole job. Pass it to a dataset as `shard_id`.

    >>> ms.communication.init()
    >>> ms.communication.get_rank()
    0
    """
    return _groups.find("get_rank", group).rank


def get_group_size(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    """Return the number of processes in the group.

    The default group is the whole job. Pass its size to a dataset as `num_shards`.

    >>> ms.communication.init()
    >>> ms.communication.get_group_size()
    1
    """
    return _groups.find("get_group_size", group).size


def _on_this_host(owner: str, group: str) -> _groups.Group:
    here = job.ranks_on_host if (job := current_job()) else [0]
    return _groups.Group(group, tuple(r for r in _groups.find(owner, group).ranks if r in here))


def get_local_rank(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    """Return this process's position among those of the group that are on its host."""
    return _on_this_host("get_local_rank", group).rank


def get_local_rank_size(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    """Return how many processes of the group are on this host."""
    return _on_this_host("get_local_rank_size", group).size


def get_process_group_ranks(group: str = HCCL_WORLD_COMM_GROUP) -> list[int]:
    """Return the ranks that the group's members have in the world."""
    return list(_groups.find("get_process_group_ranks", group).ranks)


def get_comm_name(group: str = HCCL_WORLD_COMM_GROUP) -> str:
    """Return the name that the group goes by."""
    return _groups.find("get_comm_name", group).name


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    """Return the rank in the world of the process at a position in the group."""
    owner = "get_world_rank_from_group_rank"
    ranks = _groups.find(owner, group).ranks
    return ranks[check.integer(owner, "group_rank_id", group_rank_id, 0, len(ranks) - 1)]


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    """Return the position in the group of a rank of the world."""
    owner = "get_group_rank_from_world_rank"
    return _groups.find(owner, group).position(owner, world_rank_id)


def create_group(group: str, rank_ids: list[int], options: object = None) -> None:
    """Name a set of ranks. Each of them must call this. `options` only tune HCCL."""
    check.typed("create_group", "group", group, str)
    _groups.create("create_group", group, check.typed("create_group", "rank_ids", rank_ids, list))


def destroy_group(group: str) -> None:
    """Forget a group that `create_group` made."""
    if _groups.find("destroy_group", group).name == _groups.WORLD:
        raise ValueError(check.rule("destroy_group", "the group must not be the world"))
    _groups.destroy(group)
