"""Derivatives of any order along one curve through a function's inputs."""

from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.recording import Recording
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common._types import Outputs
from sporeling.common.tensor import Tensor

__all__ = ["derivative", "jet"]

_Function = Callable[..., Outputs]
_Inputs = Tensor | Sequence[Tensor]
# Each order makes the tape two to three times as long.
_HIGHEST_ORDER = 12


def _floats(op: str, name: str, given: _Inputs) -> list[Tensor]:
    listed = given if isinstance(given, Sequence) else [given]
    tensors = [check.typed(op, name, x, Tensor) for x in listed]
    return [x if x.dtype.is_floating_point else _core.cast(x, "float32") for x in tensors]


def _series(
    op: str, fn: _Function, points: list[Tensor], series: list[Tensor], wanted: slice
) -> tuple[Outputs, list[Outputs]]:
    """Return `fn(*points)`, and the `wanted` ones of its derivatives from the first on."""
    count = check.integer(op, "the order", len(series[0]), 1, _HIGHEST_ORDER)
    result = check.function(op, "fn", fn)(*points)

    def on_curve(t: Tensor, point: Tensor, derivatives: Tensor) -> Tensor:
        rest: Tensor | int = 0
        for k in reversed(range(len(derivatives))):
            rest = (derivatives[k] + rest) * (_core.cast(t, point.dtype) / (k + 1))
        return point + rest

    # Weighted and summed, the results are one number that depends on the one number `t`. So each
    # order is one backward pass, and the gradient for the weights tells the results apart again.
    def orders(n: int, t: Tensor, weights: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        if n == 0:
            ys = tensors_in(fn(*(on_curve(t, *pair) for pair in zip(points, series, strict=True))))
            return sum(((y * w).sum() for y, w in zip(ys, weights, strict=True)), t * 0), []
        lower = Recording(lambda t: orders(n - 1, t, weights), [t], [0], (), True)
        (slope,), _ = lower.gradients(None, [0], (), True)
        return slope, [*lower.value[1], slope]

    start = _core.full((), 0, max((x.dtype for x in points), key=lambda d: d.itemsize), points[0])
    weights = [_core.full_like(y, 0) for y in tensors_in(result)]
    sums = Recording(lambda w: _core.stack(orders(count, start, w)[1], 0), [weights], [0], ())
    picks = _core.arange(0, count, 1, "int64", start)
    seeds = [_core.cast(picks == k, sums.outputs.dtype) for k in range(count)[wanted]]
    return result, [with_tensors(result, sums.gradients(x, [0], (), True)[0][0]) for x in seeds]


def jet(fn: _Function, primals: _Inputs, series: _Inputs) -> tuple[Outputs, Outputs]:
    """Return `fn(*primals)` and its derivatives, given those of each input along a first axis.

    `series[k]` is the derivative of order `k + 1`, up to 12. `fn` is called twice.

    >>> y, derivatives = ops.jet(lambda x: x**3, Tensor(2.0), Tensor([1.0, 0.0, 0.0]))
    >>> y.item(), derivatives.tolist()
    (8.0, [12.0, 12.0, 6.0])
    """
    points, given = _floats("jet", "primals", primals), _floats("jet", "series", series)
    shapes, found = [x.shape for x in points], [x.shape for x in given]
    if not found or found != [(*(found[0][:1] or (1,)), *shape) for shape in shapes]:
        rule = f"'series' needs the shapes {shapes} after one first axis, but got {found}"
        raise ValueError(check.rule("jet", rule))
    result, each = _series("jet", fn, points, given, slice(None))
    columns = zip(*map(tensors_in, each), strict=True)
    return result, with_tensors(result, (_core.stack(column, 0) for column in columns))


def derivative(fn: _Function, primals: _Inputs, order: int) -> tuple[Outputs, Outputs]:
    """Return `fn(*primals)`, and its derivative of `order` as all inputs grow at the rate 1.

    >>> ops.derivative(lambda x: x**3, Tensor([1.0, 2.0]), 2)[1].tolist()
    [6.0, 12.0]
    """
    points = _floats("derivative", "primals", primals)
    check.integer("derivative", "the number of inputs", len(points), 1)
    later = check.integer("derivative", "order", order, 1, _HIGHEST_ORDER) - 1

    def steady(x: Tensor) -> Tensor:
        return _core.stack([_core.full_like(x, 1)] + [_core.full_like(x, 0)] * later, 0)

    result, (last,) = _series(
        "derivative", fn, points, map_tensors(steady, points), slice(-1, None)
    )
    return result, last
