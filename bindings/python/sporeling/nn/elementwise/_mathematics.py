"""Mathematical functions that MindSpore 1.x offered as layers."""

import math

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Axes, Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._settings import PlainCell
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.reduction._vector_norm import lp_norm


class ClipByNorm(Cell):
    """Scales `x` down so that its L2 norm over `axis`, by default all, is at most `clip_norm`.

    >>> nn.ClipByNorm()(Tensor([0.0, 8.0]), Tensor(2.0)).tolist()
    [0.0, 2.0]
    """

    def __init__(self, axis: Axes = None) -> None:
        super().__init__()
        self.axis = check.typed(self, "axis", axis, int, tuple, list, type(None))
        self.clip_by_norm = ops.ClipByNorm(axis)

    def construct(self, x: Tensor, clip_norm: Tensor) -> Tensor:
        return self.clip_by_norm(x, clip_norm)


class Norm(Cell):
    """The L2 norm over `axis`, by default over all axes."""

    def __init__(self, axis: Axes = (), keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = axis
        self.keep_dims = check.typed(self, "keep_dims", keep_dims, bool)

    def construct(self, x: Tensor) -> Tensor:
        return lp_norm(x, 2, self.axis, self.keep_dims)


class Moments(Cell):
    """The mean and the biased variance over `axis`, by default over all axes."""

    def __init__(self, axis: Axes = None, keep_dims: bool | None = None) -> None:
        super().__init__()
        self.axis = check.typed(self, "axis", axis, int, tuple, list, type(None))
        self.keep_dims = bool(check.typed(self, "keep_dims", keep_dims, bool, type(None)))

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean = _core.mean(x, self.axis, self.keep_dims)
        return mean, _core.variance(x, self.axis, self.keep_dims, 0)


class ReduceLogSumExp(Cell):
    """`log(sum(exp(x)))` over `axis`."""

    def __init__(self, axis: Ints, keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = check.typed(self, "axis", axis, int, tuple, list)
        self.keep_dims = check.typed(self, "keep_dims", keep_dims, bool)

    def construct(self, x: Tensor) -> Tensor:
        return ops.logsumexp(x, self.axis, self.keep_dims)


class L1Regularizer(Cell):
    """`scale * sum(abs(weights))`."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        if not math.isfinite(check.number(self, "scale", scale)):
            raise ValueError(check.rule(self, f"'scale' must be finite, but got {scale}"))
        self.scale = check.positive(self, "scale", scale)

    @rounded_once
    def construct(self, weights: Tensor) -> Tensor:
        return _core.sum(_core.abs(weights), None, False) * self.scale


class MatMul(Cell):
    """The matrix product, with batch axes that broadcast."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1 = check.typed(self, "transpose_x1", transpose_x1, bool)
        self.transpose_x2 = check.typed(self, "transpose_x2", transpose_x2, bool)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return _core.matmul(
            x1, x2, self.transpose_x1 and x1.ndim > 1, self.transpose_x2 and x2.ndim > 1
        )


class MatInverse(PlainCell):
    """The inverse of each matrix."""

    def construct(self, a: Tensor) -> Tensor:
        return ops.inverse(a)


class MatDet(PlainCell):
    """The determinant of each matrix."""

    def construct(self, a: Tensor) -> Tensor:
        return ops.det(a)


class Tril(PlainCell):
    """Zeroes what lies above diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return ops.tril(x, k)


class Triu(PlainCell):
    """Zeroes what lies below diagonal `k`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return ops.triu(x, k)


class MatrixDiag(PlainCell):
    """Matrices with the last axis of the input as their diagonal."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.diag_embed(input_x)


class MatrixDiagPart(PlainCell):
    """The diagonal of each matrix."""

    def construct(self, input_x: Tensor) -> Tensor:
        return _core.diagonal(input_x, 0, -2, -1)


class MatrixSetDiag(PlainCell):
    """Each matrix with its diagonal replaced."""

    def construct(self, input_x: Tensor, diagonal: Tensor) -> Tensor:
        result = _core.clone(input_x)
        _core.copy_into(_core.diagonal(result, 0, -2, -1), diagonal)
        return result


class OneHot(Cell):
    """A new `axis` of size `depth`, with `on_value` at each index and `off_value` elsewhere."""

    def __init__(
        self,
        axis: int = -1,
        depth: int = 1,
        on_value: float = 1.0,
        off_value: float = 0.0,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.axis = check.integer(self, "axis", axis, -1)
        self.depth = check.integer(self, "depth", depth)
        self.on_value = on_value
        self.off_value = off_value
        self.dtype = dtype

    def construct(self, indices: Tensor) -> Tensor:
        on, off = (
            Tensor(v, self.dtype, device=indices.device) for v in (self.on_value, self.off_value)
        )
        return ops.one_hot(indices, self.depth, on, off, self.axis)


class Range(Cell):
    """Counts from `start` towards `limit` by `delta`, or from 0 to `start` without a limit."""

    def __init__(self, start: float, limit: float | None = None, delta: float = 1) -> None:
        super().__init__()
        if delta == 0:
            raise ValueError(check.rule(self, "'delta' must not be 0"))
        self.start = start
        self.limit = limit
        self.delta = delta

    def construct(self) -> Tensor:
        start, stop = (0, self.start) if self.limit is None else (self.start, self.limit)
        whole = all(isinstance(n, int) for n in (start, stop, self.delta))
        return _core.arange(
            start, stop, self.delta, mstype.int32 if whole else mstype.float32, None
        )


class LGamma(PlainCell):
    """The logarithm of the absolute value of the gamma function."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.lgamma(x)


class DiGamma(PlainCell):
    """The derivative of LGamma."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.digamma(x)


class IGamma(PlainCell):
    """The regularised lower incomplete gamma function."""

    def construct(self, a: Tensor, x: Tensor) -> Tensor:
        return ops.igamma(a, x)


class LBeta(PlainCell):
    """The logarithm of the beta function."""

    @own_precision
    def construct(self, x: Tensor, y: Tensor) -> Tensor:
        # The three terms nearly cancel when one argument is large.
        a, b = _core.cast(x, mstype.float64), _core.cast(y, mstype.float64)
        return _core.cast(
            ops.lgamma(a) + ops.lgamma(b) - ops.lgamma(a + b), _core.result_type(x, y)
        )
