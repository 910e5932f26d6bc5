"""Products and traces of vectors and matrices, and distances between rows."""

from sporeling import _core, ops
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._layer_support import overwrite
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.reduction._reduction import summable


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Return the dot product of two vectors."""
    require_rank("dot", "input", input, 1)
    require_rank("dot", "other", other, 1)
    return _core.matmul(input, other, False, False)


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return the dot product of two vectors, with the first conjugated."""
    return dot(_core.conj(input), other)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    return ops.mv(input, vec)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the products of two batches of matrices."""
    return ops.bmm(input, mat2)


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`."""
    return ops.baddbmm(input, batch1, batch2, beta, alpha)


def addr_(input: Tensor, vec1: Tensor, vec2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    """Overwrite `input` with `beta * input + alpha * outer(vec1, vec2)`, and return it."""
    return overwrite(input, ops.addr(input, vec1, vec2, beta=beta, alpha=alpha))


def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """Return the `p`-norm distance from each row of `x1` to each of `x2`, alike in every mode."""
    return ops.cdist(x1, x2, p)


def trace(input: Tensor) -> Tensor:
    """Return the sum of the diagonal of a matrix. Integers and booleans give int64."""
    return ops.trace(summable(input, None))
