"""What keeps the ranks' copies of a model equal: one start, and the same gradients."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import _no_grad
from sporeling.common.parameter import Parameter
from sporeling.common.seed import get_seed
from sporeling.common.sparse_tensor import RowTensor, held
from sporeling.common.tensor import Tensor
from sporeling.communication import _groups, _transport
from sporeling.communication._collectives import joined
from sporeling.context import get_auto_parallel_context
from sporeling.nn.cell import Cell

__all__ = ["DistributedGradReducer"]

_REPLICATING_MODES = ("data_parallel", "hybrid_parallel")
# Large enough to hide a network's latency, and small enough to be summed while still in cache.
_BUCKET_ELEMENTS = 1 << 20


def _buckets(grads: Sequence[Tensor], positions: Iterable[int]) -> Iterator[list[int]]:
    """Group the positions of the gradients that travel together."""
    bucket: list[int] = []
    kinds, elements = {i: str(_transport.reducible(grads[i].dtype)) for i in positions}, 0
    for i in sorted(kinds, key=kinds.__getitem__):
        if bucket and (elements + grads[i].size > _BUCKET_ELEMENTS or kinds[i] != kinds[bucket[0]]):
            yield bucket
            bucket, elements = [], 0
        bucket.append(i)
        elements += grads[i].size
    if bucket:
        yield bucket


def _packed(grads: Sequence[Tensor]) -> Tensor:
    sizes = [grad.size for grad in grads]
    packed = _core.empty(sum(sizes), _transport.reducible(grads[0].dtype), grads[0].device)
    for part, grad in zip(_core.split(packed, sizes, 0), grads, strict=True):
        _core.copy_into(_core.reshape(part, grad.shape), _core.to_device(grad, packed))
    return packed


def _summed(
    packed: Tensor, like: Sequence[Tensor], divisor: int, group: _groups.Group
) -> list[Tensor]:
    """Sum a bucket over the ranks, and cut it into tensors like those that were packed."""
    total = _transport.sum_bucket(packed, like, group) if group.size > 1 else packed
    parts = _core.split(total if divisor == 1 else total / divisor, [x.size for x in like], 0)
    return [
        _core.to_device(_core.cast(_core.reshape(part, x.shape), x.dtype), x.device)
        for part, x in zip(parts, like, strict=True)
    ]


def _summed_rows(
    grad: RowTensor, counts: Sequence[int], divisor: int, group: _groups.Group
) -> Tensor:
    """Sum gradients of which the ranks hold `counts` rows."""
    rows, values = grad._merged()._rows()
    parts = [_core.cast(rows, mstype.int64), _core.cast(values, _transport.reducible(grad.dtype))]
    for i, x in enumerate(parts if group.size > 1 and max(counts) else ()):
        spare = _core.full((max(counts) - len(x), *x.shape[1:]), 0, x.dtype, x)
        everyones = _transport.gather(_core.concat([x, spare], 0), group)
        parts[i] = _core.concat([y[:n] for y, n in zip(everyones, counts, strict=True)], 0)
    total = RowTensor(_core.cast(parts[0], rows.dtype), parts[1], grad.shape)
    return (total / divisor).astype(grad.dtype, False)


class DistributedGradReducer(Cell):
    """Sums a tuple of gradients over the ranks. With `mean`, divides them by `degree`.

    `mean` defaults to the context's `gradients_mean`, and `degree` to the size of the group. The
    gradient of a `layerwise_parallel` parameter belongs to its rank, and passes unchanged. Where
    every rank has a `RowTensor`, only the rows travel, and the sum is a RowTensor.

    Call `communication.init()` first. Each rank then calls the Cell with a gradient for each of
    `parameters`, and gets the same tuple back, in the same shapes and dtypes. `fusion_type` has no
    effect. Here the job has one rank:

    >>> ms.communication.init()
    >>> reducer = nn.DistributedGradReducer([Parameter([0.0, 0.0], "w")], mean=True, degree=2)
    >>> reducer((Tensor([2.0, 6.0]),))[0].tolist()
    [1.0, 3.0]
    """

    # The ranks agree on this at the first call, which spares a dense model an exchange per step.
    _expects_rows: bool | None = None
    # The positions of the gradients that may leave during a backward pass, in the order in which
    # they are ready. The ranks agree on it in a training step's first call.
    _early_order: list[int] | None = None

    def __init__(
        self,
        parameters: Iterable[Parameter],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = _groups.WORLD,
    ) -> None:
        super().__init__(auto_prefix=False)
        size = joined("DistributedGradReducer", group).size
        self.group = group
        self.mean = get_auto_parallel_context("gradients_mean") if mean is None else mean
        self.degree = size if degree is None else check.integer(self, "degree", degree, 1)
        self.allreduce_filter = tuple(not weight.layerwise_parallel for weight in parameters)

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return self._completed(grads, {})

    # The `construct` that is known to sum each gradient by itself
    _plain_sum = construct

    def _completed(self, grads: Sequence[Tensor], done: Mapping[int, Tensor]) -> tuple[Tensor, ...]:
        """Reduce the gradients at the positions that are not `done` yet."""
        if len(grads) != (count := len(self.allreduce_filter)):
            rule = f"there must be {count} gradients, but got {len(grads)}"
            raise ValueError(check.rule(self, rule))
        group, divisor = _groups.find(self, self.group), self.degree if self.mean else 1
        if group.size == 1 and divisor == 1:
            return tuple(grads)
        reduced = [done.get(i, grad) for i, grad in enumerate(grads)]
        with _no_grad():
            shared = [i for i in range(count) if self.allreduce_filter[i] and i not in done]
            for i, counts in self._row_counts(grads, group).items():
                if i in shared and isinstance(grad := grads[i], RowTensor):
                    reduced[i] = _summed_rows(grad, counts, divisor, group)
                    shared.remove(i)
            for bucket in _buckets(grads, shared):
                parts = [grads[i] for i in bucket]
                sums = _summed(_packed(parts), parts, divisor, group)
                for i, total in zip(bucket, sums, strict=True):
                    reduced[i] = total
        return tuple(reduced)

    def _row_counts(self, grads: Sequence[Tensor], group: _groups.Group) -> dict[int, list[int]]:
        """Return how many rows each rank holds, at the positions where all have a RowTensor."""
        if self._expects_rows is False:
            return {}
        own = [len(held(g)) if isinstance(g, RowTensor) else -1 for g in grads]
        mine = Tensor([own], mstype.int64, device="CPU")
        counts = (_transport.gather(mine[0], group) if group.size > 1 else mine).T.tolist()
        self._expects_rows = self._expects_rows or any(max(each) >= 0 for each in counts)
        return {i: each for i, each in enumerate(counts) if min(each) >= 0}


def broadcast_once(step: Cell, inputs: object) -> None:
    """Give a training step rank 0's state, as a forward pre-hook. Only the first call does."""
    if vars(step).pop("_awaits_broadcast", False):
        world = _groups.find(step)
        for holding in step._holdings():
            x = holding.tensor
            if x is not None and not (isinstance(x, Parameter) and x.layerwise_parallel):
                holding.write(_transport.broadcast(x, 0, world))


# Pickles of db3eda7 have this name.
_broadcast_once = broadcast_once


def _start_alike(step: Cell) -> None:
    """Have the first call of a training step take rank 0's state, if the context asks.

    Not now, since a checkpoint may be loaded between making the step and calling it.
    """
    mode = get_auto_parallel_context("parallel_mode")
    if mode not in _REPLICATING_MODES or _groups.find(step).size == 1:
        return
    if get_auto_parallel_context("parameter_broadcast"):
        step._awaits_broadcast = True
        step.register_forward_pre_hook(broadcast_once)
    elif get_seed() is None:
        warnings.warn(
            "The ranks may start from different weights. Call set_seed(), or pass "
            "parameter_broadcast=True to set_auto_parallel_context().",
            stacklevel=1,
        )
