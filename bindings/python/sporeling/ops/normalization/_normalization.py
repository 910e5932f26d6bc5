"""Normalisation over the batch, a layer, groups of channels or single vectors."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._modes import own_precision
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import Format2D, in_format
from sporeling.ops.machinery._layer_support import along, pull_back, shaped
from sporeling.ops.machinery._numeric import floating, narrowed, require_rank, wide
from sporeling.ops.primitive import _Described, _primitive


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel. Training uses the batch's statistics and moves the running ones."""
    statistics: tuple[Any, Any] = (running_mean, running_var)  # Only training takes None.
    if training:
        return _core.batch_norm_train(input_x, weight, bias, *statistics, momentum, eps)[0]
    return _core.batch_norm_infer(input_x, weight, bias, *statistics, eps)


def _with_statistics(x: Tensor, axes: Sequence[int], results: Tensors) -> Tensors:
    """Give the mean and the variance over `axes` their gradients, which a kernel's do not have."""
    if not _core.is_recording():
        return results

    def rule(inputs: Tensors, _: Tensors, arriving: Tensors, __: object) -> Tensors:
        def moments(x: Tensor) -> Tensors:
            found = _core.mean(x, axes, False), _core.variance(x, axes, False, 0)
            return tuple(_core.reshape(moment, arriving[0].shape) for moment in found)

        return pull_back(moments, arriving, wide(inputs[0]))

    return results[0], *_core.attach_rule("Moments", [x], results[1:], rule, False)


def _by_batch(x: Tensor, *settings: Any) -> Tensors:
    return _with_statistics(x, (0, *range(2, x.ndim)), _core.batch_norm_train(x, *settings))


def _by_layer(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, axis: int, epsilon: float
) -> Tensors:
    results = _core.layer_norm(x, scale, bias, axis, epsilon)
    return _with_statistics(x, tuple(range(axis % x.ndim, x.ndim)), results)


def _check_rates(op: _Described) -> None:
    check.number(op, "momentum", op.momentum, 0, 1)
    check.number(op, "epsilon", check.positive(op, "epsilon", op.epsilon), high=1)


@_primitive(check=_check_rates)
def BatchNorm(
    input_x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    data_format: Format2D = "NCHW",
) -> Tensors:
    """Normalise each channel. Return the result, then the mean and variance it used, twice."""
    x = input_x if data_format == "NCHW" else _core.move_axis(input_x, -1, 1)
    if is_training:
        y, mean, variance = _by_batch(x, scale, bias, mean, variance, momentum, epsilon)
    else:
        y = _core.batch_norm_infer(x, scale, bias, mean, variance, epsilon)
        mean, variance = _core.clone(mean), _core.clone(variance)
    return in_format(y, data_format), mean, variance, mean, variance


@_primitive(check=_check_rates)
def FusedBatchNorm(
    input_x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    mode: Literal[0, 1] = 0,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
) -> Tensors:
    """Normalise by the batch. Return the result, the running statistics and the batch's."""
    y, *batch = _by_batch(input_x, scale, bias, mean, variance, momentum, epsilon)
    return y, _core.stop_gradient(mean), _core.stop_gradient(variance), *batch


@_primitive(check=_check_rates)
def FusedBatchNormEx(
    input_x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    mode: Literal[0, 1] = 0,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    data_format: Format2D = "NCHW",
) -> Tensors:
    """Return what `FusedBatchNorm` does, and an empty reserve."""
    x = input_x if data_format == "NCHW" else _core.move_axis(input_x, -1, 1)
    y, *rest = FusedBatchNorm(mode, epsilon, momentum)(x, scale, bias, mean, variance)
    return in_format(y, data_format), *rest, _core.empty(0, rest[-1].dtype, x)


def _move_statistics(
    mean: Tensor, variance: Tensor, centre: Tensor, spread: Tensor, count: int, momentum: float
) -> None:
    """Move the running statistics towards those of `count` values, the variance made unbiased."""
    correction = count / max(count - 1, 1)
    _core.move_statistic(mean, _core.reshape(centre, mean.shape), momentum, 1)
    _core.move_statistic(variance, _core.reshape(spread, variance.shape), momentum, correction)


@_primitive(check=_check_rates)
def InstanceNorm(
    input_x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
) -> Tensors:
    """Normalise each channel of each sample. Also return their means and inverse deviations."""
    op = "InstanceNorm"
    x = require_rank(op, "input_x", input_x, 3, 5)
    vectors = (shaped(op, "gamma and beta", values, x.shape[1:2]) for values in (gamma, beta))
    gamma, beta = (along(_core.cast(values, x.dtype), 1, x.ndim) for values in vectors)
    y, means, variances = _by_layer(x, None, None, 2, epsilon)
    if x.size:
        centre, spread = _core.mean(means, 0, False), _core.mean(variances, 0, False)
        _move_statistics(mean, variance, centre, spread, math.prod(x.shape[2:]), momentum)
    inverse = _core.rsqrt(variances + epsilon)
    return y * gamma + beta, means.reshape(-1), inverse.reshape(-1)


@_primitive(check=_check_rates)
@own_precision
def InstanceNormV2(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    is_training: bool = True,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> Tensors:
    """`InstanceNorm` with a gain, a bias and running statistics for each channel of each sample.

    Those are (N, C, 1, 1), or (N, C1, 1, 1, C0) for five axes. Outside training, the running
    statistics normalise, and the last two results are zeros.
    """
    op = "InstanceNormV2"
    values = wide(floating(op, require_rank(op, "x", x, 4, 5)))
    for t in (gamma, beta, mean, variance):
        shaped(op, "the parameters", t, (*x.shape[:2], 1, 1, *x.shape[4:]))
    if not is_training:
        centre, spread = _core.stop_gradient(mean), _core.stop_gradient(variance)
        y = (values - centre) * _core.rsqrt(spread + epsilon) * gamma + beta
        return narrowed(y, x), _core.full_like(mean, 0), _core.full_like(mean, 0)
    centre, spread = _core.mean(values, (2, 3), True), _core.variance(values, (2, 3), True, 0)
    _move_statistics(mean, variance, centre, spread, math.prod(x.shape[2:4]), momentum)
    inverse = _core.rsqrt(spread + epsilon)
    return narrowed((values - centre) * inverse * gamma + beta, x), centre, inverse


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each of a sample's `num_groups` runs of channels."""
    groups = check.integer("group_norm", "num_groups", num_groups, 1)
    return _core.group_norm(input, groups, weight, bias, eps)[0]


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the last axes, which have the sizes `normalized_shape`."""
    sizes = (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
    if floating("layer_norm", input).shape[-len(sizes) :] != sizes:
        rule = f"the input's shape must end in {sizes}, but got {input.shape}"
        raise ValueError(check.rule("layer_norm", rule))
    return _core.layer_norm(input, weight, bias, -len(sizes), eps)[0]


@_primitive
def LayerNorm(
    input_x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> Tensors:
    """Normalise over the axes from `begin_norm_axis` on. Also return the mean and variance."""
    first = _core.wrap_axis("LayerNorm", begin_params_axis, floating("LayerNorm", input_x).ndim)
    sizes = input_x.shape[first:]
    shaped("LayerNorm", "gamma", gamma, sizes)
    shaped("LayerNorm", "beta", beta, sizes)
    return _by_layer(input_x, gamma, beta, begin_norm_axis, epsilon)


def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float = 1e-5,
    additional_output: bool = False,
) -> Tensors:
    """Return the layer norm of `x1 + x2`, its mean, its inverse deviation and the sum."""
    total = _core.add(x1, x2)
    first = -floating("add_layer_norm", gamma).ndim
    y, mean, variance = _by_layer(total, gamma, beta, first, epsilon)
    return y, mean, _core.rsqrt(variance + epsilon), total


def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> Tensors:
    """Divide by the root mean square over the axes of `gamma`. Also return its reciprocal."""
    return _core.rms_norm(x, gamma, epsilon)


def add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> Tensors:
    """Return what `rms_norm` does for `x1 + x2`, and the sum."""
    total = _core.add(x1, x2)
    return *rms_norm(total, gamma, epsilon), total


@own_precision
def lrn(
    x: Tensor,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: Literal["ACROSS_CHANNELS"] = "ACROSS_CHANNELS",
) -> Tensor:
    """Divide by `(bias + alpha * s) ** beta`, where s sums the squares of nearby channels."""
    check.one_of("LRN", "norm_region", norm_region, ["ACROSS_CHANNELS"])
    width = 2 * check.integer("LRN", "depth_radius", depth_radius) + 1
    values = wide(floating("LRN", require_rank("LRN", "x", x, 4)))
    options = (1, (depth_radius, 0, 0), 1)
    means = _core.avg_pool(_core.square(values)[:, None], (width, 1, 1), options, False, True)[:, 0]
    return _core.cast(values * (means * (alpha * width) + bias) ** -beta, x.dtype)


LRN = _primitive(lrn, "LRN", attributes_from="depth_radius")


RmsNorm = _primitive(rms_norm, "RmsNorm", attributes_from="epsilon")
