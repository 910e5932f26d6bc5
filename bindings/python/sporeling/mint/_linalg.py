"""The linear algebra at the top level of `mint`."""

from typing import Any

from sporeling import ops
from sporeling.common.tensor import Tensor
from sporeling.ops.reduction._reduction import summable


def trace(input: Tensor) -> Tensor:
    """Return the sum of the diagonal of a matrix. Integers and booleans give int64."""
    return ops.trace(summable(input, None))


def norm(
    input: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """Return the `p`-norms of the elements over `dim`, or for 'nuc' the nuclear norms."""
    if p == "nuc":
        return ops.norm(input, p, dim, keepdim, dtype=dtype)
    return ops.vector_norm(input, 2 if p in ("fro", None) else p, dim, keepdim, dtype=dtype)
