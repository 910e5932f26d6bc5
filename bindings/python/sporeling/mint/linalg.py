"""Linear algebra, with the signatures of PyTorch."""

from collections.abc import Sequence

from sporeling import _arguments as _check
from sporeling import _core, ops
from sporeling.common._types import Axes, MaybeDType, Pair
from sporeling.common.tensor import Tensor
from sporeling.ops.linalg._linear_systems import inverse as inv
from sporeling.ops.linalg._matrix_functions import norm

__all__ = ["inv", "matrix_norm", "norm", "qr", "vector_norm"]


def vector_norm(
    x: Tensor, ord: float = 2, dim: Axes = None, keepdim: bool = False, *, dtype: MaybeDType = None
) -> Tensor:
    """Return the norms of order `ord` over `dim`."""
    return ops.vector_norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: MaybeDType = None,
) -> Tensor:
    """Return a norm of the matrices in two axes: 'fro', 'nuc', ±1, ±2 or ±inf."""
    return ops.matrix_norm(A, ord, dim, keepdim, dtype=dtype)


def qr(A: Tensor, mode: str = "reduced") -> Pair:
    """Return Q and R. Q is square in the mode 'complete', and empty in the mode 'r'."""
    _check.one_of("qr", "mode", mode, ("reduced", "complete", "r"))
    q, r = _core.qr(A, mode == "complete")
    return _core.empty(0, A.dtype, A) if mode == "r" else q, r
