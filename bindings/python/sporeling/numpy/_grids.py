"""Evenly spaced numbers, grids of coordinates, and windows."""

import math
from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._modes import autocast, own_precision
from sporeling.common._types import DTypeLike, MaybeDType, MaybeOperand, Operand, Outputs, Tensors
from sporeling.common.tensor import Tensor
from sporeling.numpy._creation import tri
from sporeling.numpy._operands import as_dtype, as_indices, as_tensor, as_vector, converted
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.shapes._creation import _count, _spaced


def arange(
    start: Operand, stop: MaybeOperand = None, step: MaybeOperand = None, dtype: MaybeDType = None
) -> Tensor:
    """Return the numbers from `start` up to but without `stop`, `step` apart.

    A lone argument is `stop`. They are int32 if all arguments are integers, and else float32.

    >>> ms.numpy.arange(3).tolist()
    [0, 1, 2]
    >>> ms.numpy.arange(1, 0, -0.25).tolist()
    [1.0, 0.75, 0.5, 0.25]
    """
    given = (*((0, start) if stop is None else (start, stop)), 1 if step is None else step)
    start, stop, step = (x.item() if hasattr(x, "item") else x for x in given)
    is_whole = type(start) is type(stop) is type(step) is int
    dtype = as_dtype(dtype or (int if is_whole else float))
    if is_whole or dtype.is_floating_point:
        return _core.arange(start, stop, step, dtype, None)
    return _core.cast(_core.arange(start, stop, step, mstype.float64, None), dtype)


def _points(op: str, start: Operand, stop: Operand, num: int, endpoint: bool, axis: int) -> Tensor:
    num = _count(op, "num", num)
    points = _spaced(start, stop, num + (not endpoint))
    return _core.move_axis(_core.narrow(points, -1, 0, num), -1, axis)


@autocast(None)
def linspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: MaybeDType = None,
    axis: int = 0,
) -> Outputs:
    """Return `num` evenly spaced numbers from `start` to `stop`, and with `retstep` their gap."""
    points = converted(_points("linspace", start, stop, num, endpoint, axis), dtype or float)
    if not retstep:
        return points
    gaps = num - bool(endpoint)
    return points, (as_tensor(stop, float) - as_tensor(start, float)) / gaps if gaps else math.nan


@autocast(None)
def logspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: MaybeDType = None,
    axis: int = 0,
) -> Tensor:
    """Return `base` to the power of each number that `linspace` gives."""
    return converted(base ** _points("logspace", start, stop, num, endpoint, axis), dtype or float)


@autocast(None)
@own_precision
def geomspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    dtype: MaybeDType = None,
    axis: int = 0,
) -> Tensor:
    """Return `num` numbers from `start` to `stop`, each the same multiple of the one before."""
    first, last = (as_tensor(x, mstype.float64) for x in (start, stop))
    if ((first == 0) | (last == 0)).any():
        raise ValueError(check.rule("geomspace", f"no end may be 0, but got {start} and {stop}"))
    points = first * _core.exp(_points("geomspace", 0, _core.log(last / first), num, endpoint, 0))
    return converted(_core.move_axis(points, 0, axis), dtype or float)


def _grid(vectors: list[Tensor], sparse: bool) -> list[Tensor]:
    """Return each vector along its own axis, repeated along the others unless `sparse`."""
    ones, shape = [1] * len(vectors), [x.size for x in vectors]
    spread = [_core.reshape(x, [*ones[:i], x.size, *ones[i + 1 :]]) for i, x in enumerate(vectors)]
    return spread if sparse else [_core.clone(_core.broadcast_to(x, shape)) for x in spread]


def meshgrid(*xi: Operand, sparse: bool = False, indexing: str = "xy") -> list[Tensor]:
    """Return coordinate grids for the vectors. With 'xy', the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise TypeError(check.rule("meshgrid", f"'indexing' is 'xy' or 'ij', but got {indexing!r}"))
    grids = _grid([as_vector(x) for x in xi], sparse)
    return [_core.transpose(x, 0, 1) for x in grids] if indexing == "xy" and xi[1:] else grids


class _Grid:
    """Gives coordinate grids for the slices in brackets. A step of `5j` asks for five points."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    @staticmethod
    def _vector(key: slice) -> Tensor:
        start = check.typed("mgrid", "key", key, slice).start or 0
        if isinstance(key.step, complex):
            return linspace(start, key.stop, int(abs(key.step)))
        return arange(start, key.stop, key.step)

    def __getitem__(self, keys: slice | tuple[slice, ...]) -> Outputs:
        if not isinstance(keys, tuple):
            return self._vector(keys)
        grids = _grid([self._vector(key) for key in keys], self._sparse)
        return grids if self._sparse else _core.stack(grids, 0)


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)


def indices(
    dimensions: Sequence[int], dtype: DTypeLike = mstype.int32, sparse: bool = False
) -> list[Tensor]:
    """Return, for each axis of a shape, every element's position along it."""
    check.typed("indices", "dimensions", dimensions, tuple, list)
    return _grid([arange(size, dtype=dtype) for size in dimensions], sparse)


def ix_(*args: Operand) -> Tensors:
    """Return subscripts that pick every combination of the listed positions or masks."""
    vectors = [require_rank("ix_", "args", as_tensor(x), 1) for x in args]
    picked = [as_indices(x.argwhere()) if x.dtype is mstype.bool_ else x for x in vectors]
    return tuple(_grid(picked, sparse=True))


def diag_indices(n: int, ndim: int = 2) -> Tensors:
    """Return the subscripts of the main diagonal of `ndim` axes of size `n`."""
    return (arange(check.integer("diag_indices", "n", n)),) * ndim


def _subscripts(mask: Tensor) -> Tensors:
    return _core.unbind(as_indices(_core.nonzero(mask)), 1)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> Tensors:
    """Return the rows and columns on and below diagonal `k` of an `n` by `m` matrix."""
    return _subscripts(tri(n, m, k, bool))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> Tensors:
    """Return the rows and columns on and above diagonal `k` of an `n` by `m` matrix."""
    return _subscripts(~tri(n, m, k - 1, bool))


def tril_indices_from(arr: Tensor, k: int = 0) -> Tensors:
    """Return `tril_indices` for the shape of a matrix."""
    rows, columns = require_rank("tril_indices_from", "arr", arr, 2).shape
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: Tensor, k: int = 0) -> Tensors:
    """Return `triu_indices` for the shape of a matrix."""
    rows, columns = require_rank("triu_indices_from", "arr", arr, 2).shape
    return triu_indices(rows, k, columns)


def _window(op: str, window: Callable[..., Tensor], length: int) -> Tensor:
    return window(max(check.typed(op, "M", length, int), 0), False, dtype=mstype.float32)


def bartlett(M: int) -> Tensor:
    """Return the symmetric triangular window of `M` points."""
    return _window("bartlett", ops.bartlett_window, M)


def blackman(M: int) -> Tensor:
    """Return the symmetric Blackman window of `M` points."""
    return _window("blackman", ops.blackman_window, M)


def hamming(M: int) -> Tensor:
    """Return the symmetric Hamming window of `M` points."""
    return _window("hamming", ops.hamming_window, M)


def hanning(M: int) -> Tensor:
    """Return the symmetric Hann window of `M` points."""
    return _window("hanning", ops.hann_window, M)
