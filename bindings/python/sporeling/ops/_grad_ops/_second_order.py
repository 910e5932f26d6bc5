"""The gradients of the norms' gradient operators."""

from typing import Any

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops._convolution import Format2D
from sporeling.ops._grad_ops._layers import BatchNormGrad, LayerNormGrad
from sporeling.ops._layer_support import pull_back
from sporeling.ops._numeric import wide
from sporeling.ops.primitive import _primitive

__all__ = ["BatchNormGradGrad", "LayerNormGradGrad"]

_Tensors = tuple[Tensor, ...]


def _following(x: Tensor, axes: Any, mean: Tensor, variance: Tensor) -> _Tensors:
    """Return the saved statistics, with the gradients that they have as functions of `x`."""
    centre = _core.mean(wide(x), axes, True)
    centred = x - _core.reshape(mean, centre.shape)
    spread = _core.mean(centred * centred, axes, True)
    return tuple(
        saved + _core.reshape(live - _core.stop_gradient(live), saved.shape)
        for saved, live in ((mean, centre), (variance, spread))
    )


@_primitive
def BatchNormGradGrad(
    x: Tensor,
    dy: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    dout_dx: Tensor,
    dout_dscale: Tensor,
    dout_dbias: Tensor,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: Format2D = "NCHW",
) -> _Tensors:
    """Return the gradients of `x`, `dy` and `scale` of `BatchNormGrad`."""
    channels = 1 if data_format == "NCHW" else x.ndim - 1
    others = [axis for axis in range(x.ndim) if axis != channels]

    def first_order(x: Tensor, dy: Tensor, scale: Tensor) -> _Tensors:
        statistics = _following(x, others, mean, variance) if is_training else (mean, variance)
        return BatchNormGrad(is_training, epsilon, data_format)(dy, x, scale, *statistics)

    return pull_back(first_order, (dout_dx, dout_dscale, dout_dbias), x, dy, scale)


@_primitive
def LayerNormGradGrad(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    d_dx: Tensor,
    d_dg: Tensor,
    d_db: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
) -> _Tensors:
    """Return the gradients of `x`, `dy` and `gamma` of `LayerNormGrad`."""
    axes = list(range(_core.wrap_axis("LayerNormGradGrad", begin_norm_axis, x.ndim), x.ndim))

    def first_order(x: Tensor, dy: Tensor, gamma: Tensor) -> _Tensors:
        centre, spread = _following(x, axes, mean, variance)
        return LayerNormGrad(begin_norm_axis, begin_params_axis)(x, dy, spread, centre, gamma)

    return pull_back(first_order, (d_dx, d_dg, d_db), x, dy, gamma)
