"""Named sets of ranks."""

import dataclasses
import functools
from collections.abc import Iterable

from sporeling import _arguments as check
from sporeling.communication import _lanes
from sporeling.communication._job import WORLD as WORLD
from sporeling.communication._job import current_job
from sporeling.communication._peers import Job, Wire

WORLD_NAMES: tuple[str, str, str] = (WORLD, "nccl_world_group", "mccl_world_group")


@dataclasses.dataclass(frozen=True)
class Group:
    """Ranks of the world, in order. `wire` is None if this process is alone or not among them."""

    name: str
    ranks: tuple[int, ...]
    wire: Wire | None = None

    @property
    def size(self) -> int:
        return len(self.ranks)

    @property
    def rank(self) -> int:
        """This process's position in the group."""
        return self.wire.rank if self.wire else self.position("get_rank", world_rank())

    def position(self, owner: object, rank: int) -> int:
        """Return the position of a rank of the world."""
        if check.integer(owner, "rank", rank) not in self.ranks:
            rule = f"the group '{self.name}' has the ranks {list(self.ranks)}, but got rank {rank}"
            raise ValueError(check.rule(owner, rule))
        return self.ranks.index(rank)


_groups: dict[str, Group] = {}


def world_rank() -> int:
    job = current_job()
    return job.rank if job else 0


@functools.cache
def _world(job: Job | None) -> Group:
    return Group(WORLD, job.world.ranks, job.world) if job else Group(WORLD, (0,))


def find(owner: object, name: str | None = WORLD) -> Group:
    """Return the group of that name. None is the world."""
    if name is None or check.typed(owner, "group", name, str) in WORLD_NAMES:
        return _world(current_job())
    if name not in _groups:
        raise ValueError(check.rule(owner, f"there is no group '{name}'. Call 'create_group'"))
    return _groups[name]


def create(owner: object, name: str, ranks: Iterable[int]) -> Group:
    """Make a group. Its members wait for each other, and no other rank need call."""
    world = find(owner)
    ranks = tuple(check.integer(owner, "rank_ids", rank, 0, world.size - 1) for rank in ranks)
    if not ranks or len(set(ranks)) < len(ranks):
        raise ValueError(check.rule(owner, f"the ranks must be distinct, but got {list(ranks)}"))
    if name in _groups or name in WORLD_NAMES:
        if find(owner, name).ranks != ranks:
            raise ValueError(check.rule(owner, f"the group '{name}' exists with other ranks"))
    elif world.wire is not None and len(ranks) > 1 and world.rank in ranks:
        _groups[name] = Group(name, ranks, world.wire.subset(name, ranks))
    else:
        _groups[name] = Group(name, ranks)
    return find(owner, name)


def destroy(name: str | None = None) -> None:
    """Forget one group, or all but the world."""
    for each in list(_groups) if name is None else [name]:
        if (wire := _groups.pop(each).wire) is not None:
            for lane in filter(wire.has_lane, _lanes.busy()):
                _lanes.finish(lane)
            wire.close()
