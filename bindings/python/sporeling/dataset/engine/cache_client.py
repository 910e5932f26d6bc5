"""`DatasetCache`, which programs may pass and which changes nothing."""

from sporeling import _arguments as check

__all__ = ["DatasetCache"]


class DatasetCache:
    """Stands for a session of MindSpore's cache server, wherever `cache` is an argument.

    There is no server here. Rows are made anew in each epoch, and the operating system keeps the
    files that they come from in memory.

    >>> cache = dataset.DatasetCache(session_id=1)
    >>> [x.item() for (x,) in dataset.NumpySlicesDataset([3]).map(np.square, cache=cache)]
    [9]
    """

    def __init__(
        self,
        session_id: int,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
    ) -> None:
        self.session_id = check.integer(self, "session_id", session_id, 0, 2**32 - 1)
        self.size = check.integer(self, "size", size)
        self.spilling = check.typed(self, "spilling", spilling, bool)
        self.hostname, self.port = hostname, port
        self.num_connections, self.prefetch_size = num_connections, prefetch_size

    def get_stat(self) -> None:
        """Raise, as there is nothing to count."""
        raise RuntimeError(check.rule(self, "no rows are kept, so there are no statistics"))


def accept_cache(owner: object, cache: DatasetCache | None) -> None:
    """Check a `cache` argument."""
    if cache is not None:
        check.typed(owner, "cache", cache, DatasetCache)
