"""What the ranks tell each other of their progress, and when that shows a wait to be in vain."""

from collections.abc import Hashable
from typing import NamedTuple

# A lane, and the ranks of the world that must come to it
Awaited = tuple[Hashable, tuple[int, ...]]


def described(lane: Hashable) -> str:
    if not isinstance(lane, tuple):
        return f"the group '{lane}'"
    group, sender, receiver, tag = lane
    return f"the messages of tag {tag} from member {sender} to {receiver} of '{group}'"


class Notice(NamedTuple):
    """A rank's state while its program is stuck, or once it has ended."""

    rank: int
    # How many exchanges of each lane it has started
    exchanges: dict[Hashable, int]
    # The lanes on which more may follow without its program
    busy: frozenset[Hashable]
    awaited: Awaited | None
    has_ended: bool

    def is_kept_by(self, other: "Notice") -> bool:
        """Tell whether this rank's exchange needs more of the other's program."""
        if self.awaited is None:
            return False
        lane, ranks = self.awaited
        is_behind = other.exchanges.get(lane, 0) < self.exchanges[lane]
        return is_behind and other.rank in ranks and lane not in other.busy


class Board:
    """The latest notice of each rank that has sent one."""

    def __init__(self) -> None:
        self.notices: dict[int, Notice] = {}

    def count_done(self) -> int:
        """Return how many ranks will make no more exchanges."""
        return sum(each.has_ended and not each.busy for each in list(self.notices.values()))

    def require_hope(self, mine: Notice, is_stuck: bool) -> None:
        """Raise if this rank waits for one that has ended, or in a circle of stuck ones."""
        others = list(self.notices.values())
        for other in others:
            if other.has_ended and mine.is_kept_by(other):
                raise RuntimeError(
                    f"Rank {other.rank} has ended, but rank {mine.rank} is waiting for it. "
                    "All ranks must take the same number of steps."
                )
        paths, unvisited = [[mine]] * is_stuck, [each for each in others if each.awaited]
        for path in paths:
            if path[-1].is_kept_by(mine):
                # They all raise, and so are stuck no longer.
                for each in path:
                    self.notices.pop(each.rank, None)
                waits = [
                    f"rank {it.rank} in {described(it.awaited[0])}" for it in path if it.awaited
                ]
                raise RuntimeError(
                    f"The ranks wait for each other: {', '.join(waits)}. They must make the same "
                    "exchanges in the same order."
                )
            paths += [[*path, each] for each in unvisited if path[-1].is_kept_by(each)]
            unvisited = [each for each in unvisited if not path[-1].is_kept_by(each)]
