"""Normalisation."""

from sporeling import _core
from sporeling.common._modes import own_precision
from sporeling.common._types import Axes
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import floating, narrowed, wide
from sporeling.ops.normalization import _normalization
from sporeling.ops.reduction._vector_norm import lp_norm


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel. Training uses the batch's statistics and moves the running ones."""
    statistics = (running_mean, running_var)
    return _normalization.batch_norm(input, *statistics, weight, bias, training, momentum, eps)


@own_precision
def normalize(input: Tensor, p: float = 2.0, dim: Axes = 1, eps: float = 1e-12) -> Tensor:
    """Divide by the p-norm along `dim`, which counts as at least `eps`."""
    x = wide(floating("normalize", input))
    return narrowed(x / _core.maximum(lp_norm(x, p, dim, True), eps), input)
