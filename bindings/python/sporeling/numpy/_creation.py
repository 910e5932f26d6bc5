"""New tensors from data, constants and noise, and the dtypes that they get."""

import functools

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._types import DTypeLike, MaybeDType, Operand, ShapeLike
from sporeling.common.tensor import Tensor
from sporeling.numpy._operands import as_dtype, as_floats, as_tensor, as_vector, promote
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.shapes._shapes import _ints, _sizes

_Shape = ShapeLike | None


def array(obj: Operand, dtype: MaybeDType = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """Return a tensor of the data, with at least `ndmin` axes."""
    result = as_tensor(obj, dtype)
    if copy and isinstance(obj, Tensor) and result.dtype is obj.dtype:
        result = _core.clone(result)
    missing = check.typed("array", "ndmin", ndmin, int) - result.ndim
    return _core.reshape(result, (1,) * missing + result.shape) if missing > 0 else result


def asarray(a: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor of the data, without copying one that already fits."""
    return as_tensor(a, dtype)


def asfarray(a: Operand, dtype: MaybeDType = mstype.float32) -> Tensor:
    """Return a tensor of floats. A `dtype` that is not floating stands for float32."""
    if dtype is None:
        return as_floats(a)
    return as_tensor(a, dtype if as_dtype(dtype).is_floating_point else mstype.float32)


def copy(a: Operand) -> Tensor:
    """Return the values in new memory."""
    return array(a)


def array_str(a: Tensor) -> str:
    """Return the values as text."""
    return str(check.typed("array_str", "a", a, Tensor))


def promote_types(type1: DTypeLike, type2: DTypeLike) -> mstype.Type:
    """Return the dtype of arithmetic between tensors of two dtypes."""
    return promote(as_dtype(type1), as_dtype(type2))


def result_type(*arrays_and_dtypes: Operand | mstype.Type | type) -> mstype.Type:
    """Return the dtype of arithmetic among tensors, numbers and dtypes."""
    dtypes = [
        as_dtype(x) if isinstance(x, mstype.Type | str | type) else as_tensor(x).dtype
        for x in arrays_and_dtypes
    ]
    return functools.reduce(promote, dtypes)


def empty(shape: ShapeLike, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return a tensor to be filled later. It holds zeros."""
    return zeros(shape, dtype)


def zeros(shape: ShapeLike, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return a tensor of zeros. `shape` is one size or several.

    As a `dtype`, Python's `int` and `float` mean int32 and float32.

    >>> ms.numpy.zeros((2, 3), int).tolist()
    [[0, 0, 0], [0, 0, 0]]
    """
    return _core.full(shape, 0, as_dtype(dtype), None)


def ones(shape: ShapeLike, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return a tensor of ones. The arguments are those of `zeros`.

    >>> ms.numpy.ones(3).tolist()
    [1.0, 1.0, 1.0]
    """
    return _core.full(shape, 1, as_dtype(dtype), None)


def _filled(shape: ShapeLike, value: Operand, dtype: MaybeDType, device: Tensor | None) -> Tensor:
    if isinstance(value, int | float):
        return _core.full(shape, value, as_dtype(dtype or as_tensor(value).dtype), device)
    return _core.clone(_core.broadcast_to(as_tensor(value, dtype), shape))


def full(shape: ShapeLike, fill_value: Operand, dtype: MaybeDType = None) -> Tensor:
    """Return a tensor filled with a number, or with copies of an array."""
    return _filled(shape, fill_value, dtype, None)


def full_like(
    a: Operand, fill_value: Operand, dtype: MaybeDType = None, shape: _Shape = None
) -> Tensor:
    """Return what `full` does, by default with the dtype and shape of `a`."""
    a = as_tensor(a)
    return _filled(a.shape if shape is None else shape, fill_value, dtype or a.dtype, a)


def empty_like(prototype: Operand, dtype: MaybeDType = None, shape: _Shape = None) -> Tensor:
    """Return what `empty` does, by default with the dtype and shape of `prototype`."""
    return full_like(prototype, 0, dtype, shape)


def zeros_like(a: Operand, dtype: MaybeDType = None, shape: _Shape = None) -> Tensor:
    """Return zeros, by default with the dtype and shape of `a`."""
    return full_like(a, 0, dtype, shape)


def ones_like(a: Operand, dtype: MaybeDType = None, shape: _Shape = None) -> Tensor:
    """Return ones, by default with the dtype and shape of `a`."""
    return full_like(a, 1, dtype, shape)


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return an `N` by `M` matrix with ones on diagonal `k` and zeros elsewhere."""
    result = zeros((N, N if M is None else M), dtype)
    _core.copy_into(_core.diagonal(result, k, 0, 1), 1)
    return result


def identity(n: int, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return the identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return an `N` by `M` matrix with ones on and below diagonal `k`, and zeros elsewhere."""
    return ops.tril(ones((N, N if M is None else M), dtype), k)


def _as_matrices(m: Operand) -> Tensor:
    m = as_tensor(m)
    return _core.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


def tril(m: Operand, k: int = 0) -> Tensor:
    """Return the matrices with zeros above diagonal `k`. A vector stands for every row."""
    return ops.tril(_as_matrices(m), k)


def triu(m: Operand, k: int = 0) -> Tensor:
    """Return the matrices with zeros below diagonal `k`. A vector stands for every row."""
    return ops.triu(_as_matrices(m), k)


def diag(v: Operand, k: int = 0) -> Tensor:
    """Return diagonal `k` of a matrix, or the square matrix that has a vector there.

    A positive `k` is above the main diagonal. The result is never a view.

    >>> ms.numpy.diag([[1, 2], [3, 4]]).tolist()
    [1, 4]
    >>> ms.numpy.diag([5, 6], k=1).tolist()
    [[0, 5, 0], [0, 0, 6], [0, 0, 0]]
    """
    require_rank("diag", "v", v := as_tensor(v), 1, 2)
    return ops.diag_embed(v, k) if v.ndim == 1 else _core.clone(_core.diagonal(v, k, 0, 1))


def diagflat(v: Operand, k: int = 0) -> Tensor:
    """Return the matrix that has all the elements on diagonal `k`."""
    return diag(as_vector(v), k)


def rand(*shape: ShapeLike, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return floats that are uniform in [0, 1). Without a shape, a vector of one."""
    return ops.rand(_ints(_sizes(shape or (1,))), dtype=as_dtype(dtype))


def randn(*shape: ShapeLike, dtype: DTypeLike = mstype.float32) -> Tensor:
    """Return standard normal floats. Without a shape, a vector of one."""
    return ops.randn(_ints(_sizes(shape or (1,))), dtype=as_dtype(dtype))


def randint(
    minval: int, maxval: int | None = None, shape: _Shape = None, dtype: DTypeLike = mstype.int32
) -> Tensor:
    """Return integers that are uniform in [minval, maxval), or in [0, minval)."""
    low, high = (0, minval) if maxval is None else (minval, maxval)
    dtype = check.one_of("randint", "dtype", as_dtype(dtype), mstype.int_type)
    return ops.randint(low, high, tuple(_ints(1 if shape is None else shape)), dtype=dtype)
