"""The layer functions that `mint` has at its top level."""

import math

from sporeling import _core
from sporeling.common._modes import own_precision
from sporeling.common._types import MaybeDType, Pair
from sporeling.common.tensor import Tensor
from sporeling.mint.nn.functional._activations import gelu
from sporeling.ops.elementwise import _activations
from sporeling.ops.machinery._numeric import require_rank, wide
from sporeling.ops.machinery._precision import rounded_once


def softmax(input: Tensor, dim: int, *, dtype: MaybeDType = None) -> Tensor:
    """Return the exponentials, scaled to sum to 1 along `dim`."""
    return _activations.softmax(input, dim, dtype=dtype)


def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Convolve (time, batch, channels) over time with `weight`, shaped (width, in, out)."""
    x = _core.move_axis(require_rank("conv_tbc", "input", input, 3), 0, 2)
    y = _core.convolution(x, _core.transpose(weight, 0, 2), bias, (1, pad, 1), 1)
    return _core.move_axis(y, 2, 0)


def npu_gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """The same as `mint.nn.functional.gelu`."""
    return gelu(input, approximate=approximate)


@own_precision
def batch_norm_stats(input: Tensor, eps: float) -> Pair:
    """Return each channel's mean and `1 / sqrt(variance + eps)`."""
    require_rank("batch_norm_stats", "input", input, 2, math.inf)
    x, axes = wide(input), (0, *range(2, input.ndim))
    return _core.mean(x, axes, False), _core.rsqrt(_core.variance(x, axes, False, 0) + eps)


def batch_norm_gather_stats_with_counts(
    input: Tensor,
    mean: Tensor,
    invstd: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    momentum: float = 0.1,
    eps: float = 1e-05,
    counts: Tensor | None = None,
) -> Pair:
    """Join rows of `batch_norm_stats`, each of `counts` values, and update the running ones."""
    require_rank("batch_norm_gather_stats_with_counts", "counts", counts, 1)
    sizes = _core.unsqueeze(_core.tensor_like(counts, mean), 1)
    total = sizes.sum()
    joint = (sizes * mean).sum(0) / total
    squares = (sizes * (invstd**-2 - eps + (mean - joint) ** 2)).sum(0)
    for running, value in ((running_mean, joint), (running_var, squares / (total - 1))):
        if running is not None:
            _core.assign(running, running + momentum * (value - running))
    return joint, _core.rsqrt(squares / total + eps)


@rounded_once
def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    mean: Tensor | None = None,
    invstd: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """Return `(input - mean) * invstd * weight + bias`, with one of each per channel."""
    for name, statistic in (("mean", mean), ("invstd", invstd)):
        require_rank("batch_norm_elemt", name, statistic, 1)
    y = (_core.move_axis(input, 1, -1) - mean) * invstd
    y = y if weight is None else y * weight
    return _core.cast(_core.move_axis(y if bias is None else y + bias, -1, 1), input.dtype)
