"""Traces, powers and norms of matrices."""

import math

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._conversion import to_tensor
from sporeling.common._methods import TensorMethods
from sporeling.common._modes import own_precision
from sporeling.common._types import Axes, Ints, MaybeDType
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import (
    INEXACT,
    converted,
    identity,
    inexact,
    narrowed,
    positions,
    precise,
    require_rank,
    require_square,
    swapped,
    tensor,
    wide,
)
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive
from sporeling.ops.reduction._reduction import summable
from sporeling.ops.reduction._vector_norm import lp_norm

_Order = float | str | None
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
# With a norm of at most 1, the next term of the exponential series is below 1e-17.
_SERIES_TERMS = 20


def trace(input: Tensor) -> Tensor:
    """Return the sum of the diagonal of a matrix, in its dtype."""
    require_rank("Trace", "input", input, 2)
    return _core.sum(_core.diagonal(input, 0, 0, 1), None, False)


def vander(x: Tensor, N: int | None = None) -> Tensor:
    """Return a row of the powers N - 1 down to 0 for each element of a vector."""
    require_rank("vander", "x", x, 1)
    count = len(x) if N is None else check.integer("vander", "N", N, 1)
    x = x if x.dtype in INEXACT else _core.cast(x, mstype.int64)
    return x[:, None] ** _core.cast(count - 1 - positions(count, x), x.dtype)


@rounded_once
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Return the `n`-th powers of square matrices, or of their inverses if `n` is negative."""
    require_square("MatrixPower", input)
    base = _core.inverse(input) if check.integer("MatrixPower", "n", n, -math.inf) < 0 else input
    if n == 0:
        return _core.clone(_core.broadcast_to(identity(input), input.shape))
    result = _core.clone(base)
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


@_primitive
def MatrixPower(x: Tensor, *, n: int) -> Tensor:
    """Return the `n`-th powers of square matrices, or of their inverses if `n` is negative."""
    return matrix_power(x, n)


@own_precision
def matrix_exp(input: Tensor) -> Tensor:
    """Return the exponentials of square matrices."""
    require_square("MatrixExp", inexact("MatrixExp", input))
    x = _core.cast(input, mstype.complex128) if input.dtype.is_complex else precise(input)
    # exp(x) = exp(x / 2 ** halvings) ** (2 ** halvings), with the count chosen per matrix.
    size = lp_norm(lp_norm(_core.stop_gradient(x), 1, -1, True), math.inf, -2, True)
    halvings = _core.where((size > 1) & (size < math.inf), _core.ceil(size.log2()), 0)
    x = x * 0.5**halvings
    # The series is a polynomial in x ** 4, whose coefficients are cubics in x.
    square = x @ x
    fourth = square @ square
    powers = _core.stack([_core.broadcast_to(identity(x), x.shape), x, square, square @ x], 0)
    weights = to_tensor([1 / math.factorial(k) for k in range(_SERIES_TERMS)], mstype.float64, x)
    cubics = _core.cast(weights, x.dtype).reshape(-1, 4) @ _core.flatten(powers, 1, -1)
    *lower, result = (_core.reshape(cubic, x.shape) for cubic in _core.unbind(cubics, 0))
    for cubic in reversed(lower):
        result = cubic + fourth @ result
    for step in range(int(lp_norm(halvings, math.inf))):
        result = _core.where(halvings > step, result @ result, result)
    return _core.cast(result, input.dtype)


@_primitive
@rounded_once
def TridiagonalMatMul(superdiag: Tensor, maindiag: Tensor, subdiag: Tensor, rhs: Tensor) -> Tensor:
    """Multiply `rhs` by the matrix that has these three diagonals, each given as a row."""
    require_rank("TridiagonalMatMul", "rhs", rhs, 2, math.inf)
    batch = (0,) * (rhs.ndim - 2)
    up, down = (*batch, -1, 0), (*batch, 1, 0)
    above, below = _core.pad(rhs, down, up, 0), _core.pad(rhs, up, down, 0)
    return swapped(subdiag) * above + swapped(maindiag) * rhs + swapped(superdiag) * below


@own_precision
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    axis: Ints = (-2, -1),
    keepdims: bool = False,
    *,
    dtype: MaybeDType = None,
) -> Tensor:
    """Return a norm of the matrices in two axes: 'fro', 'nuc', ±1, ±2 or ±inf."""
    A = converted(tensor("matrix_norm", A), dtype)
    axes = _core.wrap_axes("matrix_norm", axis, A.ndim)
    if len(axes) != 2:
        raise ValueError(check.rule("matrix_norm", f"two axes are needed, but got {axis}"))
    if check.one_of("matrix_norm", "ord", ord, _MATRIX_ORDERS) == "fro":
        return lp_norm(A, 2, axes, bool(keepdims))
    others = [i for i in range(A.ndim) if i not in axes]
    x = _core.permute(A if A.dtype.is_complex else wide(A), [*others, *axes])
    if ord in ("nuc", 2, -2):
        lengths = _core.singular_values(x)
    else:
        lengths = lp_norm(x, 1, -2 if ord in (1, -1) else -1)
    result = lp_norm(lengths, 1 if ord == "nuc" else math.copysign(math.inf, float(ord)), -1)
    if keepdims:
        result = _core.reshape(result, [1 if i in axes else n for i, n in enumerate(A.shape)])
    return narrowed(result, _core.real(A))


@_primitive
def NuclearNorm(x: Tensor, *, dim: tuple[int, ...] | None = None, keepdim: bool = False) -> Tensor:
    """Return the sums of the singular values of the matrices in the axes `dim`."""
    return matrix_norm(x, "nuc", (0, 1) if dim is None else dim, keepdim)


def _vector_norm_of_1x(
    input_x: Tensor, axis: Ints, p: int = 2, keep_dims: bool = False, epsilon: float = 1e-12
) -> Tensor:
    return _core.maximum(lp_norm(input_x, p, axis, keep_dims), epsilon)


@check.formerly(_vector_norm_of_1x, "axis p keep_dims epsilon")
def norm(
    A: Tensor,
    ord: _Order = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: MaybeDType = None,
) -> Tensor:
    """Return a vector norm over one axis or a matrix norm over two. By default, that of all.

    Without `ord`, it is the root of the sum of the squares over `dim`. For one axis, `ord` is the
    power, where 0 counts what is not zero and ±inf picks the largest or smallest magnitude. For
    two, it is 'fro', 'nuc', ±1 (column sums), ±2 (singular values) or ±inf (row sums). With `ord`
    but no `dim`, `A` must be a vector or a matrix. `dtype` converts `A` first.

    >>> x = Tensor([[3.0, -4.0], [6.0, 8.0]])
    >>> ops.norm(x, dim=1).tolist()
    [5.0, 10.0]
    >>> ops.norm(x, 1).item()
    12.0
    """
    A = converted(tensor("norm", A), dtype)
    if ord is None:
        return lp_norm(A, 2, dim, bool(keepdim) if dim is None else keepdim)
    axes = _core.wrap_axes("norm", dim, max(A.ndim, 1)) or tuple(range(A.ndim))
    if len(axes) < 2:
        return lp_norm(A, check.number("norm", "ord", ord), axes, keepdim)
    return matrix_norm(A, ord, axes, keepdim)


@rounded_once
def cond(A: Tensor, p: _Order = None) -> Tensor:
    """Return the condition numbers in the matrix norm `p`, by default 2."""
    if p not in (None, 2, -2):
        return matrix_norm(A, p) * matrix_norm(_core.inverse(A), p)
    values = _core.singular_values(A)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


Trace = _primitive(trace, "Trace")
MatrixExp = _primitive(matrix_exp, "MatrixExp")


class _Methods(TensorMethods):
    matrix_power = matrix_power
    norm = norm

    def trace(
        self: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: MaybeDType = None
    ) -> Tensor:
        """Return the sums along a diagonal of two axes. Integers and booleans give int64."""
        return _core.sum(summable(_core.diagonal(self, offset, axis1, axis2), dtype), -1, False)
