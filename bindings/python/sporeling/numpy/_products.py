"""Products of tensors, and polynomials, whose coefficients start at the highest power."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints, MaybeDType, MaybeOperand, Operand, Operands
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import as_floats, as_tensor, as_vector, converted, pair, unified
from sporeling.ops.linalg._matmul import _contract
from sporeling.ops.machinery._numeric import positions, precise, require_rank, wide
from sporeling.ops.machinery._precision import rounded_once


def matmul(x1: Operand, x2: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return `x1 @ x2`: batch axes broadcast, and a vector stands for a row or a column."""
    return converted(operator.matmul(*pair(x1, x2)), dtype)


def dot(a: Operand, b: Operand) -> Tensor:
    """Sum the products over the last axis of `a` and the last but one, or only one, of `b`."""
    a, b = unified(a, b)
    return _contract("dot", a, b, -1, -min(b.ndim, 2)) if a.ndim and b.ndim else a * b


def inner(a: Operand, b: Operand) -> Tensor:
    """Sum the products over the last axis of each."""
    return ops.inner(*unified(a, b))


def outer(a: Operand, b: Operand) -> Tensor:
    """Return the matrix of the products of each element of `a` with each of `b`."""
    return ops.outer(as_vector(a), as_vector(b))


def tensordot(a: Operand, b: Operand, axes: int | Sequence[Ints] = 2) -> Tensor:
    """Sum the products over pairs of axes. An int n pairs the last n of `a` with the first n."""
    a, b = unified(a, b)
    return ops.tensor_dot(a, b, axes)


def kron(a: Operand, b: Operand) -> Tensor:
    """Return the Kronecker product: a block `element * b` for each element of `a`."""
    return ops.kron(*unified(a, b))


def cross(
    a: Operand,
    b: Operand,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    """Return cross products of vectors of 2 or 3 elements; for two of 2, just the third element."""
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    a, b = _core.move_axis(as_tensor(a), axisa, -1), _core.move_axis(as_tensor(b), axisb, -1)
    sizes = [check.one_of("cross", "the vectors' size", x.shape[-1], (2, 3)) for x in (a, b)]
    a, b = (ops.pad(x, (0, 3 - x.shape[-1])) for x in (a, b))
    result = ops.cross(a, b, -1)
    return result[..., 2] if sizes == [2, 2] else _core.move_axis(result, -1, axisc)


def matrix_power(a: Operand, n: int) -> Tensor:
    """Return the `n`-th powers of square matrices, or of their inverses if `n` is negative."""
    return ops.matrix_power(as_tensor(a), n)


def multi_dot(arrays: Operands) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. The first and last may be vectors."""
    check.integer("multi_dot", "len(arrays)", len(arrays), 2)
    chain = unified(*arrays)
    if len(chain) == 2:
        return dot(*chain)
    for i, x in enumerate(chain):
        require_rank("multi_dot", "arrays", x, 1 if i in (0, len(chain) - 1) else 2, 2)
    return _chain_product(*chain)


@rounded_once
def _chain_product(*chain: Tensor) -> Tensor:
    sizes = [math.prod(chain[0].shape[:-1]), *map(len, chain[1:]), math.prod(chain[-1].shape[1:])]

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """Return the cost of a part of the chain, and where its last product cuts it."""
        costs = []
        for cut in range(start + 1, stop):
            of_parts = cheapest(start, cut)[0] + cheapest(cut, stop)[0]
            costs.append((of_parts + sizes[start] * sizes[cut] * sizes[stop], cut))
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Tensor:
        cut = cheapest(start, stop)[1]
        return chain[start] if cut == start else product(start, cut) @ product(cut, stop)

    return product(0, len(chain))


def _vector(op: str, x: Operand) -> Tensor:
    return as_vector(require_rank(op, "input", as_tensor(x), 0, 1))


@own_precision
def _convolved(op: str, a: Tensor, v: Tensor, mode: str, late: bool) -> Tensor:
    """Where 'same' cannot be centred, it starts early unless `late`."""
    long, short = sorted(unified(a, v), key=len, reverse=True)
    gap = check.integer(op, "the shorter length", len(short), 1) - 1
    borders = {"full": (gap, gap), "valid": (0, 0), "same": (gap - gap // 2, gap // 2)}
    border = borders[check.one_of(op, "mode", mode, borders)]
    x, weight = ops.pad(long, border[::-1] if late else border), _core.flip(short, 0)
    if not x.dtype.is_floating_point:
        x, weight = precise(x), precise(weight)
    result = _core.convolution(x[None, None], weight[None, None], None, (1, 0, 1), 1)
    return _core.cast(result[0, 0], long.dtype)


def convolve(a: Operand, v: Operand, mode: str = "full") -> Tensor:
    """Return the convolution of two vectors: 'full', 'valid', or the 'same' size as the longer."""
    return _convolved("convolve", _vector("convolve", a), _vector("convolve", v), mode, False)


def correlate(a: Operand, v: Operand, mode: str = "valid") -> Tensor:
    """Return the dot products of `a` with `v` at each shift. `mode` is that of `convolve`."""
    a, v = (as_floats(_vector("correlate", x)) for x in (a, v))
    return _convolved("correlate", a, _core.flip(v, 0), mode, len(a) < len(v))


def _aligned(op: str, *polynomials: Operand) -> list[Tensor]:
    vectors = [_vector(op, p) for p in polynomials]
    return [_core.pad(p, max(map(len, vectors)) - len(p), 0, 0) for p in vectors]


def polyadd(a1: Operand, a2: Operand) -> Tensor:
    """Return the sum of two polynomials."""
    return _core.add(*_aligned("polyadd", a1, a2))


def polysub(a1: Operand, a2: Operand) -> Tensor:
    """Return the difference of two polynomials."""
    return _core.sub(*_aligned("polysub", a1, a2))


def polymul(a1: Operand, a2: Operand) -> Tensor:
    """Return the product of two polynomials."""
    return convolve(a1, a2)


@own_precision
def polyval(p: Operand, x: Operand) -> Tensor:
    """Return the values of a polynomial at `x`, as floats."""
    p, x = map(wide, unified(_vector("polyval", p), x))
    result = _core.full_like(x, 0)
    for coefficient in p:
        result = result * x + coefficient
    return result


def _powers(p: Tensor) -> Tensor:
    """Return n, ..., 2, 1 for `p` of length n."""
    return _core.cast(len(p) - positions(len(p), p), p.dtype)


def polyder(p: Operand, m: int = 1) -> Tensor:
    """Return the `m`-th derivative of a polynomial."""
    p = unified(_vector("polyder", p), 1)[0]
    for _ in range(min(check.integer("polyder", "m", m), len(p))):
        p = p[:-1] * _powers(p[:-1])
    return p


def polyint(p: Operand, m: int = 1, k: MaybeOperand = None) -> Tensor:
    """Return the `m`-th integral of a polynomial. `k` has one constant, or one for each step."""
    p = as_floats(_vector("polyint", p))
    constants = _vector("polyint", as_tensor(0 if k is None else k, p.dtype))
    check.integer("polyint", "m", m, 0, check.MOST_REPEATS)
    if len(constants) != 1 and len(constants) < m:
        raise ValueError(check.rule("polyint", f"1 or {m} constants are needed, but got {k}"))
    for constant in itertools.islice(itertools.cycle(constants), m):
        p = _core.concat([p / _powers(p), constant[None]], 0)
    return p


def vander(x: Operand, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return a column for each of the first `N` powers of a vector, by default falling."""
    require_rank("vander", "x", x := as_tensor(x), 1)
    count = len(x) if N is None else check.integer("vander", "N", N)
    factors = _core.where(positions(count, x) == 0, 1, x[:, None])
    powers = _core.cumprod(factors, 1)
    return powers if increasing else _core.flip(powers, 1)
