"""Sends buckets of gradients to the other ranks while the backward pass computes the rest."""

import collections
import contextlib
from collections.abc import Callable, Sequence
from typing import TypeGuard

from sporeling import _core
from sporeling._autograd.recording import Recording
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.communication import _groups, _transport
from sporeling.communication._lanes import Task
from sporeling.nn.wrap import grad_reducer
from sporeling.nn.wrap.grad_reducer import DistributedGradReducer, _buckets, _packed, _summed

_OWNER = "DistributedGradReducer"
Prepare = Callable[[Tensor], Tensor]


def can_overlap(reducer: object, weights: Sequence[Tensor]) -> TypeGuard[DistributedGradReducer]:
    """Tell whether there are several buckets to send, and nothing of the program's to see them."""
    return (
        type(reducer) is DistributedGradReducer
        and reducer.construct == reducer._plain_sum
        and not reducer._has_hooks()
        and len(reducer.allreduce_filter) == len(weights)
        and _groups.find(reducer, reducer.group).size > 1
        and sum(weight.size for weight in weights) > grad_reducer._BUCKET_ELEMENTS
    )


class _Departures:
    """The buckets of one backward pass, which every rank starts in the same order.

    The pass may make exchanges of its own, before a bucket on one rank and after it on another. So
    the buckets have a group to themselves, which stays silent unless all ranks are in this step.
    """

    def __init__(
        self,
        buckets: list[list[int]],
        weights: Sequence[Tensor],
        reducer: DistributedGradReducer,
        prepare: Prepare,
    ) -> None:
        self._waiting, self._weights, self._prepare = collections.deque(buckets), weights, prepare
        self._wanted = {i for bucket in buckets for i in bucket}
        self._ready: dict[int, Tensor] = {}
        self._sums: dict[int, Tensor] = {}
        self._divisor = reducer.degree if reducer.mean else 1
        group = _groups.find(reducer, reducer.group)
        self._group = _own_group(group)
        self._last = Task(group.name, lambda: _transport.agree(_OWNER, [], group, "(backward)"))

    def _then(self, work: Callable[[], None]) -> None:
        """All ranks stop at the same exchange, which is the first that fails."""

        def run(previous: Task[None] = self._last) -> None:
            previous.result()
            work()

        self._last = Task(self._group.name, run)

    def _start(self, bucket: list[int]) -> None:
        packed = _packed([self._prepare(self._ready.pop(i)) for i in bucket])
        like = [self._weights[i] for i in bucket]

        def send() -> None:
            sums = _summed(_core.to_device(packed, "CPU"), like, self._divisor, self._group)
            self._sums.update(zip(bucket, sums, strict=True))

        self._then(send)

    def take(self, position: int, grad: Tensor) -> None:
        """Accept a finished gradient, and start the buckets whose turn has come."""
        if position in self._wanted:
            self._wanted.remove(position)
            self._ready[position] = grad
            while self._waiting and self._wanted.isdisjoint(self._waiting[0]):
                self._start(self._waiting[0])
                self._waiting.popleft()

    def finish(self, grads: Sequence[Tensor]) -> dict[int, Tensor]:
        """Take the gradients that the pass did not announce, and return all sums by position."""
        for position in sorted(self._wanted):
            self.take(position, grads[position])
        self._last.result()
        return self._sums

    def abandon(self) -> None:
        """Leave no bucket for a later step to mistake for its own."""
        if self._waiting:
            self._then(lambda: _transport.agree(_OWNER, [], self._group, "(after an error)"))
        Task(self._group.name, self._forget_error)

    def _forget_error(self) -> None:
        with contextlib.suppress(ValueError, RuntimeError):
            self._last.result()


def _own_group(group: _groups.Group) -> _groups.Group:
    return _groups.create(_OWNER, f"buckets{list(group.ranks)}", group.ranks)


def _common_order(seen: Sequence[int], reducer: DistributedGradReducer) -> list[int]:
    """Order the positions that every rank has `seen`, by when the last of them did."""
    turns = [-1] * len(reducer.allreduce_filter)
    for turn, position in enumerate(seen):
        turns[position] = turn if reducer.allreduce_filter[position] else -1
    group = _groups.find(reducer, reducer.group)
    everyones = _transport.gather(Tensor(turns, mstype.int64, device="CPU"), group).asnumpy()
    common = [i for i in range(len(turns)) if everyones[:, i].min() >= 0]
    if common:
        # Now, while all ranks are known to be here.
        _own_group(group)
    return sorted(common, key=lambda i: everyones[:, i].max())


def reduced_gradients(
    forward: Callable[[], object],
    weights: Sequence[Tensor],
    reducer: DistributedGradReducer,
    prepare: Prepare,
) -> tuple[Tensor, ...]:
    """Return what `reducer` makes of the gradients of `forward`, after `prepare` on each."""
    recording = Recording(forward, (), (), weights)
    if reducer._early_order is None:
        seen: list[int] = []
        # A card's exchanges queue up behind its kernels, so nothing is gained by starting early.
        grads = recording.announced_gradients(
            weights, lambda i, grad: seen.append(i) if grad.device == "CPU" else None
        )
        reduced = reducer(tuple(map(prepare, grads)))
        reducer._early_order = _common_order(seen, reducer)
        return reduced
    sums: dict[int, Tensor] = {}
    # The last is ready only when the pass ends.
    if buckets := list(_buckets(weights, reducer._early_order))[:-1]:
        departures = _Departures(buckets, weights, reducer, prepare)
        try:
            grads = recording.announced_gradients(weights, departures.take)
            sums = departures.finish(grads)
        except BaseException:
            departures.abandon()
            raise
    else:
        grads = recording.gradients(None, (), weights)[1]
    return reducer._completed([g if i in sums else prepare(g) for i, g in enumerate(grads)], sums)
