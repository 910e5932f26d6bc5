"""What `async_op` returns, and how a result finds its way into the tensors that wait for it."""

import itertools
from collections.abc import Callable, Hashable, Sequence

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.communication import _lanes
from sporeling.communication._groups import Group

Exchange = Callable[..., Sequence[Tensor]]
Write = Callable[[Tensor, Tensor], None]


class Handle:
    """An exchange that has been started. This one has nothing left to wait for."""

    def wait(self) -> None:
        """Return once the results are there, or raise the exchange's error."""

    def is_completed(self) -> bool:
        """Tell whether `wait` would return at once."""
        return True


_undelivered: dict["Running", None] = {}


class Running(Handle):
    """Has `lane` call `exchange` on copies of `sources`, and `write` each result to its target.

    The write happens at `wait`, or when anything first touches the memory of a target.
    """

    def __init__(
        self,
        lane: Hashable,
        sources: Sequence[Tensor],
        targets: Sequence[Tensor],
        exchange: Exchange,
        write: Write = _core.assign,
    ) -> None:
        # A program need never wait, and its results must not pile up.
        for earlier in list(itertools.takewhile(Running._has_succeeded, _undelivered)):
            earlier.wait()
        copies = [_core.to_device(_core.clone(_core.stop_gradient(x)), "CPU") for x in sources]
        self._targets, self._write = [_core.stop_gradient(x) for x in targets], write
        self._error: Exception | None = None
        self._arrived: list[Sequence[Tensor]] = []
        self._promise = _core.promise(sources, self._targets, self._deliver)
        self._task = _lanes.Task(lane, lambda: self._arrived.append(exchange(*copies)))
        _undelivered[self] = None

    def _has_succeeded(self) -> bool:
        return self._task.has_ended() and self._task.error is None

    def _deliver(self) -> None:
        self._task.join()
        if self not in _undelivered:
            return
        try:
            self._task.result()
            for target, values in zip(self._targets, self._arrived[0], strict=True):
                self._write(target, values)
        except Exception as error:
            self._error = error
        _undelivered.pop(self, None)
        self._targets, self._arrived = [], []
        if self._error is not None:
            raise self._error

    def wait(self) -> None:
        _core.keep_promise(self._promise)
        if self._error is not None:
            raise self._error

    def is_completed(self) -> bool:
        return self._task.has_ended()


def can_run_behind(group: Group, *tensors: Tensor) -> bool:
    """A tape follows one thread, and a card's stream runs behind the program by itself."""
    return group.size > 1 and all(x.device == "CPU" and not _core.is_tracked(x) for x in tensors)
