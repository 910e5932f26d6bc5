"""Products of vectors, matrices and tensors."""

import math
from collections.abc import Sequence
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._types import OMITTED, Ints
from sporeling.common.tensor import Tensor, _in_place
from sporeling.ops.linalg._einsum import dots
from sporeling.ops.machinery._numeric import FLOATS, promoted, require_rank, scaled, tensor
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive

_NO_AXIS = -65530
# A number, or the axes of each of two inputs.
_Paired = int | Sequence[Ints]


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """Return `input @ other`: batch axes broadcast, and a vector stands for a row or a column.

    (..., n, k) times (..., k, m) gives (..., n, m). A vector's added axis is dropped from the
    result, so two vectors give their dot product.

    >>> ops.matmul(Tensor([[1, 2], [3, 4]]), Tensor([1, 10])).tolist()
    [21, 43]
    >>> ops.matmul(ops.ones((5, 2, 3)), ops.ones((3, 4))).shape
    (5, 2, 4)
    """
    return _core.matmul(input, other, False, False)


@_primitive
def MatMul(
    input: Tensor, mat2: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Return the product of two matrices, either of which may be transposed first.

    (n, k) times (k, m) gives (n, m). Both need exactly two axes: `BatchMatMul` takes more.

    >>> product = ops.MatMul(transpose_b=True)
    >>> product(Tensor([[1.0, 2.0]]), Tensor([[3.0, 4.0], [5.0, 6.0]])).tolist()
    [[11.0, 17.0]]
    """
    result = _core.matmul(input, mat2, transpose_a, transpose_b)
    if input.ndim != 2 or mat2.ndim != 2:
        found = f"{input.shape} and {mat2.shape}"
        raise ValueError(check.rule("MatMul", f"both inputs must have 2 axes, but got {found}"))
    return result


@_primitive
def BatchMatMul(
    x: Tensor, y: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Return the products of the matrices in the last two axes. The other axes broadcast.

    (..., n, k) times (..., k, m) gives (..., n, m). `transpose_a` and `transpose_b` first swap the
    last two axes of their input.

    >>> queries, keys = ops.ones((8, 5, 16)), ops.ones((8, 7, 16))
    >>> ops.BatchMatMul(transpose_b=True)(queries, keys).shape
    (8, 5, 7)
    """
    result = _core.matmul(x, y, transpose_a, transpose_b)
    if x.ndim < 2 or y.ndim < 2:
        found = f"{x.shape} and {y.shape}"
        raise ValueError(check.rule("BatchMatMul", f"2 axes or more are needed, but got {found}"))
    return result


def bmm(input_x: Tensor, mat2: Tensor) -> Tensor:
    """Return the products of the matrices in the last two axes. The other axes broadcast."""
    return BatchMatMul._function(input_x, mat2)


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the product of two matrices."""
    return MatMul._function(input, mat2)


def mv(mat: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    require_rank("mv", "mat", mat, 2)
    require_rank("mv", "vec", vec, 1)
    return mat @ vec


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the matrix of all products of the elements of two vectors."""
    require_rank("outer", "input", input, 1)
    require_rank("outer", "vec2", vec2, 1)
    return _core.unsqueeze(input, 1) * vec2


def _blend(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    """Return `beta * input + alpha * product`. With `beta` 0, NaN in `input` is ignored."""
    input = _core.full_like(input, 0) if beta == 0 else tensor("addmm", input)
    return scaled(input, beta) + scaled(product, alpha)


@rounded_once
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return `beta * input + alpha * mm(mat1, mat2)`."""
    return _blend(input, mm(mat1, mat2), beta, alpha)


@rounded_once
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * input + alpha * mv(mat, vec)`."""
    return _blend(input, mv(mat, vec), beta, alpha)


@rounded_once
def addr(x: Tensor, vec1: Tensor, vec2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * x + alpha * outer(vec1, vec2)`."""
    if beta != 1 or not require_rank("addr", "vec1", vec1, 1).dtype.is_floating_point:
        return _blend(x, outer(vec1, vec2), beta, alpha)
    return _core.addcmul(x, vec1[:, None], require_rank("addr", "vec2", vec2, 1), alpha)


@rounded_once
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`."""
    require_rank("baddbmm", "batch1", batch1, 2, math.inf)
    require_rank("baddbmm", "batch2", batch2, 2, math.inf)
    return _blend(input, batch1 @ batch2, beta, alpha)


@rounded_once
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    require_rank("addbmm", "batch1", batch1, 3)
    require_rank("addbmm", "batch2", batch2, 3)
    return _blend(input, _contract("addbmm", batch1, batch2, (0, 2), (0, 1)), beta, alpha)


def _contract(op: str, a: Tensor, b: Tensor, a_axes: Ints, b_axes: Ints, batch: int = 0) -> Tensor:
    """Sum the products over pairs of axes. The first `batch` axes are shared."""
    a_axes = _core.wrap_axes(op, a_axes, tensor(op, a).ndim)
    b_axes = _core.wrap_axes(op, b_axes, tensor(op, b).ndim)
    shared = list(range(batch))
    if [a.shape[i] for i in (*shared, *a_axes)] != [b.shape[i] for i in (*shared, *b_axes)]:
        found = f"axes {a_axes} of {a.shape} and axes {b_axes} of {b.shape}"
        raise ValueError(check.rule(op, f"the paired sizes must agree, but got {found}"))

    def as_matrices(x: Tensor, summed: Sequence[int]) -> tuple[Tensor, list[int]]:
        kept = [i for i in range(batch, x.ndim) if i not in summed]
        sizes = [x.shape[i] for i in kept]
        shape = (*x.shape[:batch], math.prod(sizes), math.prod(x.shape[i] for i in summed))
        return _core.reshape(_core.permute(x, [*shared, *kept, *summed]), shape), sizes

    (left, rows), (right, columns) = as_matrices(a, a_axes), as_matrices(b, b_axes)
    product = _core.matmul(left, right, False, True)
    return _core.reshape(product, (*a.shape[:batch], *rows, *columns))


def _axis_pair(op: str, axes: Sequence[Ints]) -> tuple[Ints, Ints]:
    if len(check.typed(op, "axes", axes, int, tuple, list)) != 2:
        raise ValueError(check.rule(op, f"'axes' must have one entry per input, but got {axes}"))
    return axes[0], axes[1]


def tensor_dot(x1: Tensor, x2: Tensor, axes: _Paired) -> Tensor:
    """Sum the products over pairs of axes. An int n pairs the last n of `x1` with the first n."""
    if isinstance(axes, int):
        axes = range(-check.integer("tensor_dot", "axes", axes), 0), range(axes)
    return _contract("tensor_dot", x1, x2, *_axis_pair("tensor_dot", axes))


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Sum the products over the last axis of `input` and the last but one of `other`."""
    require_rank("dot", "input", input, 2, math.inf)
    require_rank("dot", "other", other, 2, math.inf)
    return _contract("dot", input, other, -1, -2)


def batch_dot(x1: Tensor, x2: Tensor, axes: _Paired | None = None) -> Tensor:
    """For each item along the first axis, sum the products over one axis of each input."""
    require_rank("batch_dot", "x1", x1, 2, math.inf)
    require_rank("batch_dot", "x2", x2, 2, math.inf)
    if axes is None:
        axes = -1, -1 if x2.ndim == 2 else -2
    first, second = (axes, axes) if isinstance(axes, int) else _axis_pair("batch_dot", axes)
    if first in (0, -x1.ndim) or second in (0, -x2.ndim):
        raise ValueError(check.rule("batch_dot", f"axis 0 is the batch, but got 'axes' {axes}"))
    result = _contract("batch_dot", x1, x2, first, second, batch=1)
    return _core.unsqueeze(result, 1) if result.ndim == 1 else result


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum the products over the last axis of each. A 0-d operand just multiplies."""
    if tensor("inner", input).ndim == 0 or tensor("inner", other).ndim == 0:
        return input * other
    return _contract("inner", input, other, -1, -1)


@rounded_once
def vecdot(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
    """Return the dot products of the vectors along `axis`, with those of `x` conjugated."""
    x, y = promoted(_core.conj(tensor("vecdot", x)), tensor("vecdot", y))
    if x.dtype not in FLOATS or x.shape == y.shape:
        return (x * y).sum(axis)
    rank = max(x.ndim, y.ndim)
    return dots(*(_core.move_axis(t[(None,) * (rank - t.ndim)], axis, -1) for t in (x, y)))


def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product: a block `element * other` for each element of `input`."""
    rank = max(tensor("kron", input).ndim, tensor("kron", other).ndim)
    blocks, sizes = ((1,) * (rank - x.ndim) + x.shape for x in (input, other))
    left = _core.reshape(input, [n for count in blocks for n in (count, 1)])
    right = _core.reshape(other, [n for size in sizes for n in (1, size)])
    if input.size > 1024 and blocks[-1] < input.size and 1 < sizes[-1] < min(other.size, 32):
        # Loops over so short a last axis are slow, so each factor is spread over whole rows first.
        left, right = (
            _core.contiguous(_core.broadcast_to(x, (*x.shape[:-2], blocks[-1], sizes[-1])))
            for x in (left, right)
        )
    return _core.reshape(left * right, [m * n for m, n in zip(blocks, sizes, strict=True)])


@rounded_once
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross products of the vectors along `dim`, by default the first of size 3."""
    shape = _core.broadcast_shapes("Cross", *(tensor("Cross", x).shape for x in (input, other)))
    if dim is None and 3 in shape:
        dim = shape.index(3)
    if dim is None or shape[_core.wrap_axis("Cross", dim, len(shape))] != 3:
        raise ValueError(check.rule("Cross", f"the axis must have size 3, but got shape {shape}"))
    planes = (_core.move_axis(_core.broadcast_to(x, shape), dim, 0) for x in promoted(input, other))
    a, b = (_core.unbind(_core.contiguous(x), 0) for x in planes)
    parts = [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return _core.contiguous(_core.move_axis(_core.stack(parts, 0), 0, dim))


@_primitive
def Cross(input: Tensor, other: Tensor, *, dim: int = _NO_AXIS) -> Tensor:
    """Return the cross products of the vectors along `dim`, by default the first of size 3."""
    return cross(input, other, None if dim == _NO_AXIS else dim)


@_primitive
def BiasAdd(
    input_x: Tensor, bias: Tensor, *, data_format: Literal["NCHW", "NHWC", "NCDHW"] = "NCHW"
) -> Tensor:
    """Add one bias to each channel.

    `input_x` has two to five axes, with its channels on axis 1, or last for "NHWC". `bias` is a
    vector with an element per channel.

    >>> ops.BiasAdd()(ops.zeros((1, 2, 3)), Tensor([1.0, 2.0])).tolist()
    [[[1.0, 1.0, 1.0], [2.0, 2.0, 2.0]]]
    """
    require_rank("BiasAdd", "input_x", input_x, 2, 5)
    axis = input_x.ndim - 1 if data_format == "NHWC" else 1
    if tensor("BiasAdd", bias).shape != (input_x.shape[axis],):
        found = f"{bias.shape} for an input of {input_x.shape}"
        raise ValueError(check.rule("BiasAdd", f"one bias per channel is needed, but got {found}"))
    if axis + 1 < input_x.ndim:
        bias = _core.reshape(bias, bias.shape + (1,) * (input_x.ndim - 2))
    return input_x + bias


def bias_add(input_x: Tensor, bias: Tensor) -> Tensor:
    """Add one bias to each channel of axis 1."""
    return BiasAdd._function(input_x, bias)


ger = outer
Ger = _primitive(outer, "Ger")


class _Methods(TensorMethods):
    mm = mm
    bmm = bmm
    outer = ger = outer
    inner = inner
    cross = cross
    addmm = addmm
    addbmm = addbmm
    baddbmm = baddbmm

    def matmul(self: Tensor, tensor2: Tensor = OMITTED, *, other: Tensor = OMITTED) -> Tensor:
        """Return `self @ tensor2`, which may also be named `other`."""
        return _core.matmul(self, tensor2 if other is None else other, False, False)

    def dot(self: Tensor, other: Tensor) -> Tensor:
        """Return the dot product of two vectors, or what `ops.dot` does for more axes."""
        return self @ other if self.ndim == tensor("dot", other).ndim == 1 else dot(self, other)

    def addmv(self: Tensor, mat: Tensor, vec: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
        """Return `beta * self + alpha * mv(mat, vec)`."""
        return addmv(self, mat, vec, beta=beta, alpha=alpha)

    def addr(self: Tensor, vec1: Tensor, vec2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
        """Return `beta * self + alpha * outer(vec1, vec2)`."""
        return addr(self, vec1, vec2, beta=beta, alpha=alpha)

    addmm_ = _in_place(addmm)
