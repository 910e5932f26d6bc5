"""The gradients of the norms, and the gradients of those."""

# mypy takes the classes that `_primitive` makes for functions, which cannot be base classes.
# mypy: disable-error-code="valid-type, misc"

from sporeling import _core
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import Format2D
from sporeling.ops.machinery._layer_support import along, pull_back
from sporeling.ops.machinery._numeric import narrowed, wide
from sporeling.ops.normalization import _normalization
from sporeling.ops.primitive import _primitive


def _through_statistics(scaled: Tensor, normal: Tensor, axes: Ints) -> Tensor:
    """Take out of a norm's gradient what its mean and its variance absorb."""
    centred = scaled - _core.mean(scaled, axes, True)
    return centred - normal * _core.mean(scaled * normal, axes, True)


@_primitive
@own_precision
def BatchNormGrad(
    dout: Tensor,
    x: Tensor,
    scale: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    reserve: Tensor | None = None,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: Format2D = "NCHW",
) -> Tensors:
    """Return the gradients of the input, the scale and the bias of `BatchNorm`."""
    axis = 1 if data_format == "NCHW" else x.ndim - 1
    others = [i for i in range(x.ndim) if i != axis]
    gain, mean, variance = (
        along(wide(t), axis, x.ndim) for t in (scale, saved_mean, saved_variance)
    )
    inverse = _core.rsqrt(variance + epsilon)
    g, normal = wide(dout), (x - mean) * inverse
    of_x = (_through_statistics(g, normal, others) if is_training else g) * (gain * inverse)
    of_parameters = (narrowed(_core.sum(t, others, False), scale) for t in (g * normal, g))
    return narrowed(of_x, x), *of_parameters


@_primitive
@own_precision
def LayerNormGrad(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
) -> Tensors:
    """Return the gradients of the input, gamma and beta of `LayerNorm`."""
    first = _core.wrap_axis("LayerNormGrad", begin_norm_axis, x.ndim)
    shape = x.shape[:first] + (1,) * (x.ndim - first)
    inverse = _core.rsqrt(_core.reshape(wide(variance), shape) + 1e-12)
    g, normal = wide(dy), (x - _core.reshape(wide(mean), shape)) * inverse
    of_x = _through_statistics(g * gamma, normal, tuple(range(first, x.ndim))) * inverse
    of_parameters = (narrowed(_core.sum_to_shape(t, gamma.shape), gamma) for t in (g * normal, g))
    return narrowed(of_x, x), *of_parameters


@_primitive
@own_precision
def InstanceNormV2Grad(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor,
    mean: Tensor,
    variance: Tensor,
    save_mean: Tensor,
    save_variance: Tensor,
    *,
    is_training: bool = True,
    epsilon: float = 1e-5,
) -> Tensors:
    """Return the gradients of the input, gamma and beta of `InstanceNormV2`."""
    centre = save_mean if is_training else mean
    inverse = save_variance if is_training else _core.rsqrt(variance + epsilon)
    g, normal = wide(dy), (wide(x) - centre) * inverse
    of_x = (_through_statistics(g, normal, (2, 3)) if is_training else g) * (gamma * inverse)
    return narrowed(of_x, x), _core.sum(g * normal, (2, 3), True), _core.sum(g, (2, 3), True)


@_primitive
@own_precision
def RmsNormGrad(dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> Tensors:
    """Return the gradients of the input and gamma of `RmsNorm`."""
    normal, scaled = wide(x) * rstd, wide(dy) * gamma
    absorbed = normal * _core.mean(scaled * normal, tuple(range(-gamma.ndim, 0)), True)
    return narrowed((scaled - absorbed) * rstd, x), _core.sum_to_shape(dy * normal, gamma.shape)


class LRNGrad(_normalization.LRN):
    """The gradient of `LRN` from its input."""

    def __call__(self, grads: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return pull_back(self._run, grads, x)[0]


def _following(x: Tensor, axes: Ints, mean: Tensor, variance: Tensor) -> Tensors:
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
) -> Tensors:
    """Return the gradients of `x`, `dy` and `scale` of `BatchNormGrad`."""
    channels = 1 if data_format == "NCHW" else x.ndim - 1
    others = [axis for axis in range(x.ndim) if axis != channels]

    def first_order(x: Tensor, dy: Tensor, scale: Tensor) -> Tensors:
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
) -> Tensors:
    """Return the gradients of `x`, `dy` and `gamma` of `LayerNormGrad`."""
    axes = list(range(_core.wrap_axis("LayerNormGradGrad", begin_norm_axis, x.ndim), x.ndim))

    def first_order(x: Tensor, dy: Tensor, gamma: Tensor) -> Tensors:
        centre, spread = _following(x, axes, mean, variance)
        return LayerNormGrad(begin_norm_axis, begin_params_axis)(x, dy, spread, centre, gamma)

    return pull_back(first_order, (d_dx, d_dg, d_db), x, dy, gamma)
