"""Ops that a format may lack, in terms of simpler ones. They run on tensors while a trace is made.

An op with a composition in C++ needs nothing here.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from sporeling import _core
from sporeling._core import Call
from sporeling.common import dtype as mstype
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.programs._dataflow import Attributes

FILTERS = "nearest", "linear", "cubic", "tabled_cubic", "tabled_spline", "area"
_SCATTERS = "assign", "add", "mul", "max", "min"
_HALVES = mstype.float16, mstype.bfloat16


def _expm1(x: Tensor) -> Tensor:
    half = _core.tanh(x / 2)
    return _core.where(abs(x) < 1, 2 * half / (1 - half), _core.exp(x) - 1)


def _log1p(x: Tensor) -> Tensor:
    # The quotient undoes the rounding of the sum.
    total = x + 1
    return _core.where(total == 1, x, _core.log(total) * _core.where(x > 1, 1, x / (total - 1)))


def _erfinv(x: Tensor) -> Tensor:
    # A first guess with the right ends, and then Newton's steps.
    spread = _core.log((1 - x) * (1 + x))
    middle = 2 / (math.pi * 0.147) + spread / 2
    y = guess = _core.sign(x) * _core.sqrt(abs(_core.sqrt(middle**2 - spread / 0.147) - middle))
    for _ in range(3):
        y = y - (_core.erf(y) - x) * _core.exp(y * y) * (math.sqrt(math.pi) / 2)
    return _core.where(abs(x) < 1, y, guess)


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    turn = _core.where(y < 0, _core.tensor_like(-math.pi, x), math.pi)
    angle = _core.where((x == 0) & (y == 0), 0, _core.atan(y / _core.where(x == 0, 0, x)))
    return _core.where(x < 0, angle + turn, angle)


def _atan(x: Tensor) -> Tensor:
    # From float32, one of Newton's steps for sin(y) = x cos(y) reaches float64.
    y = _core.cast(_core.atan(_core.cast(x, mstype.float32)), x.dtype)
    sine, cosine, slope = _core.sin(y), _core.cos(y), _core.clamp(x, -1e100, 1e100)
    return y - (sine - slope * cosine) / (cosine + slope * sine)


def _smooth_l1(x: Tensor, y: Tensor, beta: Tensor) -> Tensor:
    gap = abs(x - y)
    return _core.where(gap < beta, gap * gap / (2 * beta), gap - beta / 2)


def _logistic_loss(x: Tensor, y: Tensor) -> Tensor:
    error = _core.where(x > 0, 1 - y, -y)
    return _core.where(error == 0, 0, x * error) + _core.log1p(_core.exp(-abs(x)))


def _floor_mod(x: Tensor, y: Tensor) -> Tensor:
    rest = _core.trunc_mod(x, y)
    return _core.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


def _floor_div(x: Tensor, y: Tensor) -> Tensor:
    return _core.floor(x / y) if x.dtype.is_floating_point else _core.trunc_div(x - x % y, y)


def _formulas() -> dict[str, Callable[..., Tensor]]:
    return {
        "Square": lambda x: x * x,
        "Rsqrt": lambda x: 1 / _core.sqrt(x),
        "NotEqual": lambda x, y: ~(x == y),
        "Trunc": lambda x: _core.where(x < 0, _core.ceil(x), _core.floor(x)),
        "TruncDiv": lambda x, y: _core.trunc(x / y),
        "FloorDiv": _floor_div,
        "FloorMod": _floor_mod,
        # In two steps, since one power may not fit.
        "ShiftLeft": lambda x, n: x * 2 ** (n // 2) * 2 ** (n - n // 2),
        "ShiftRight": lambda x, n: x // 2 ** (n // 2) // 2 ** (n - n // 2),
        "Expm1": _expm1,
        "Log1p": _log1p,
        "Erfc": lambda x: 1 - _core.erf(x),
        "Erfinv": _erfinv,
        "Atan2": _atan2,
        "Atan": _atan,
        "Cos": lambda x: _core.sin(x + math.pi / 2),
        "Tan": lambda x: _core.sin(x) / _core.cos(x),
        "HardSwish": lambda x: x * _core.clamp(x + 3, 0, 6) / 6,
        "SmoothL1": _smooth_l1,
        "LogisticLoss": _logistic_loss,
        "BinaryCrossEntropy": lambda x, y: (
            (y - 1) * _core.log(1 - x + 1e-12) - y * _core.log(x + 1e-12)
        ),
        "Silu": lambda x: x * _core.sigmoid(x),
        "Gelu": lambda x: x * (_core.erf(x * math.sqrt(0.5)) + 1) * 0.5,
        "Clamp": lambda x, low, high: _core.minimum(_core.maximum(x, low), high),
        "LeakyRelu": lambda x, slope: _core.where(x < 0, x * slope, x),
        "Elu": lambda x, alpha: _core.where(x > 0, x, _core.expm1(x) * alpha),
        "MaskedScale": lambda mask, x, scale: _core.where(mask, x * scale, 0),
        "ReluGrad": lambda g, y: _core.where(y > 0, g, 0),
        "LeakyReluGrad": lambda g, x, slope: _core.where(x > 0, g, g * slope),
        "ClampGrad": lambda g, x, low, high: _core.where((x >= low) & (x <= high), g, 0),
        "SigmoidGrad": lambda g, y: g * y * (1 - y),
        "TanhGrad": lambda g, y: g * (1 - y * y),
    }


def _widened(x: Tensor) -> Tensor:
    return _core.cast(x, mstype.float32) if x.dtype in _HALVES else x


def _elementwise(call: Call) -> Tensors:
    compute, result = call.attributes.values()
    dtype = mstype.float32 if compute in _HALVES and call.name != "NotEqual" else compute
    masks = call.inputs[: call.name == "MaskedScale"]
    operands = [
        _core.cast(x, dtype) if isinstance(x, Tensor) else _core.full((), x, dtype, None)
        for x in call.inputs[len(masks) :]
    ]
    return (_core.cast(_formulas()[call.name](*masks, *operands), result),)


def _complex_exp(call: Call) -> Tensors | None:
    if call.attributes["function"] != "Exp":
        return None
    real, imag = _core.unbind(call.inputs[0], -1)
    return (_core.stack([_core.cos(imag), _core.sin(imag)], -1) * _core.exp(real)[..., None],)


def _fourier(call: Call) -> Tensors | None:
    """Leave the whole forward transform of complex lines along the last axis."""
    (x,), (axis, length, count, parts, inverse) = call.inputs, call.attributes.values()
    if (axis + 2, x.shape[-2:], count, parts, inverse) == (x.ndim, (length, 2), length, 2, False):
        return None
    missing = [*[0] * (x.ndim - 2), length - x.shape[axis], 2 - x.shape[-1]]
    pairs = _core.pad(_core.move_axis(x, axis, -2), [0] * x.ndim, missing, 0)
    # With the parts swapped before and after, a transform is the inverse.
    z = _core.make_complex(*_core.unbind(pairs, -1)[:: -1 if inverse else 1])
    pairs = _core.view_as_real(_core.fourier(z, -1, False, length))
    pairs = _core.flip(pairs, -1) if inverse else pairs
    return (_core.clone(_core.move_axis(pairs[..., :count, :parts], -2, axis)),)


def _random(call: Call) -> Tensors | None:
    (target,), (kind, a, b, *_) = call.inputs, call.attributes.values()
    if kind <= 1 and (a, b, target.dtype) == (0, 1, mstype.float32):
        return None
    name: Literal["normal", "uniform"] = "normal" if kind == 1 else "uniform"
    draws = _core.random(name, target.shape, 0, 1, mstype.float32, None, target)
    if kind == 0:
        draws = draws * (b - a) + a
    elif kind == 1:
        draws = draws * b + a
    elif kind == 2:
        low, high = (math.erf(bound * math.sqrt(0.5)) for bound in (a, b))
        draws = _core.clamp(_core.erfinv(draws * (high - low) + low) * math.sqrt(2), a, b)
    elif kind == 3:
        draws = draws < a
    else:
        # A second draw fills in below the 24 bits of the first.
        fine = _core.random(name, target.shape, 0, 1, mstype.float32, None, target)
        share = _core.cast(draws, mstype.float64) + fine * 2**-24
        draws = _core.minimum(_core.cast(share * (b - a), mstype.int64), b - a - 1) + a
    _core.copy_into(target, draws)
    return ()


def _positions(count: int, like: Tensor) -> Tensor:
    return _core.arange(0, count, 1, mstype.int64, like)


def _one_index(indices: Sequence[Tensor], sizes: Sequence[int], wrap: bool) -> Tensor:
    """Return the row-major position that indices into adjacent axes stand for."""
    parts = [
        _core.where(i < 0, i + n, i) if wrap else i for i, n in zip(indices, sizes, strict=True)
    ]
    total = parts[0]
    for part, size in zip(parts[1:], sizes[1:], strict=True):
        total = _core.cast(total, mstype.int64) * size + part
    return total


def _gather(call: Call) -> Tensors | None:
    """Leave one tensor of indices, none of which counts from the end."""
    (x, *indices), (axis, along, wrap) = call.inputs, call.attributes.values()
    if len(indices) == 1 and not wrap:
        return None
    last = axis + len(indices) - 1
    index = _one_index(indices, x.shape[axis : last + 1], wrap)
    lines = _core.flatten(x, axis, last) if last > axis else x
    return (_core.gather(lines, [index], axis, along, False),)


def _scatter(call: Call) -> Tensors | None:
    """Leave a vector of positions on axis 0."""
    (target, updates, *indices), (axis, along, wrap, mode) = call.inputs, call.attributes.values()
    if (axis, along, wrap, len(indices), indices[0].ndim) == (0, False, False, 1, 1):
        return None
    if along:
        grids = [
            _positions(n, target).reshape(n, *[1] * (target.ndim - 1 - a))
            for a, n in enumerate(updates.shape)
        ]
        grids[axis] = _one_index(indices, [target.shape[axis]], wrap)
        index, outer, inner = _one_index(grids, target.shape, False), 1, 1
        rows = target.size
    else:
        end = axis + len(indices)
        index = _one_index(indices, target.shape[axis:end], wrap)
        outer, rows, inner = map(
            math.prod, (target.shape[:axis], target.shape[axis:end], target.shape[end:])
        )
    table = _core.clone(target.reshape(outer, rows, inner).swapaxes(0, 1))
    values = updates.reshape(outer, index.size, inner).swapaxes(0, 1)
    _core.scatter_into(table, [index.reshape(-1)], values, 0, False, False, _SCATTERS[mode])
    _core.copy_into(target, table.swapaxes(0, 1).reshape(target.shape))
    return ()


def _cumprod(call: Call) -> Tensors:
    x, axis = call.inputs[0], call.attributes["axis"]
    for run in (2**n for n in range(max(x.shape[axis] - 1, 0).bit_length())):
        widths = [run * (a == axis) for a in range(x.ndim)]
        x = x * _core.pad(x, widths, [-n for n in widths], 1)
    return (_core.clone(x),)


def _normalised(x: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    return (_widened(x) - mean) * _core.rsqrt(variance + epsilon)


def _batch_norm(call: Call) -> Tensors:
    x, *given = call.inputs
    scale, shift, *statistics = (each.reshape(-1, *[1] * (x.ndim - 2)) for each in given)
    axes = (0, *range(2, x.ndim))
    mean, variance = statistics or (
        _core.mean(_widened(x), axes, True),
        _core.variance(_widened(x), axes, True, 0),
    )
    y = _normalised(x, mean, variance, call.attributes["epsilon"]) * scale + shift
    return _core.cast(y, x.dtype), *([] if statistics else [mean.reshape(-1), variance.reshape(-1)])


def _layer_norm(call: Call) -> Tensors:
    (x, scale, shift), (axis, epsilon) = call.inputs, call.attributes.values()
    axes = range(axis, x.ndim)
    mean, variance = _core.mean(_widened(x), axes, True), _core.variance(_widened(x), axes, True, 0)
    return (
        _core.cast(_normalised(x, mean, variance, epsilon) * scale + shift, x.dtype),
        mean,
        variance,
    )


def _in_two_axes(call: Call) -> Tensors | None:
    """A convolution over one axis as one over two."""
    w, (x, weight, *bias) = call.attributes, call.inputs
    if x.ndim != 3:
        return None
    padding = "same" if w["same"] else (0, 0, *w["before"], *w["after"])
    sliding = (1, *w["stride"]), padding, (1, *w["dilation"])
    x, weight = x[:, :, None], weight[:, :, None]
    if call.name == "Conv":
        return (
            _core.convolution(x, weight, next(iter(bias), None), sliding, w["groups"])[:, :, 0],
        )
    shape = len(x), weight.shape[1] * w["groups"], 1, *w["input"]
    return (_core.conv_input_grad(x, weight, shape, sliding, w["groups"])[:, :, 0],)


def _spans(w: Attributes) -> list[int]:
    return [(size - 1) * gap + 1 for size, gap in zip(w["size"], w["dilation"], strict=True)]


def _padded(x: Tensor, w: Attributes, fill: float) -> Tensor:
    """Return `x` with the padding under which whole windows alone give the same outputs."""
    after = w["after"]
    if w["rounds_up"]:
        after = [
            min(n + s - 1, span - 1)
            for n, s, span in zip(after, w["stride"], _spans(w), strict=True)
        ]
    return _core.pad(x, (0, 0, *w["before"]), (0, 0, *after), fill)


def _taps(x: Tensor, w: Attributes) -> Tensor:
    """Return what each window of a padded tensor covers, along a new last axis."""
    per_axis = [
        [slice(k, k + 1 - span or None, stride) for k in range(0, span, gap)]
        for span, stride, gap in zip(_spans(w), w["stride"], w["dilation"], strict=True)
    ]
    return _core.stack([x[(..., *cuts)] for cuts in itertools.product(*per_axis)], -1)


def _adaptive_pool(call: Call) -> Tensors:
    (x,), w = call.inputs, call.attributes
    y = _widened(x)
    places = _core.broadcast_to(_positions(math.prod(w["input"]), x).reshape(w["input"]), x.shape)
    for length, count in reversed(list(zip(w["input"], w["output"], strict=True))):
        outputs, inputs = _positions(count, x)[:, None], _positions(length, x)
        covered = ((inputs + 1) * count > outputs * length) & (
            inputs * count < (outputs + 1) * length
        )
        if call.name == "AvgPool":
            cells = _core.sum(_core.cast(covered, y.dtype), -1, False)
            y = _core.sum(_core.where(covered, y[..., None, :], 0), -1, False) / cells
        else:
            best = _core.argmax(_core.where(covered, y[..., None, :], -math.inf), -1, False)
            y, places = (_core.take_along_axis(each, best, -1) for each in (y, places))
            places = _core.move_axis(places, -1, 2)
        y = _core.move_axis(y, -1, 2)
    return (_core.cast(y, x.dtype), _core.cast(places, mstype.int32))[
        : 1 + w.get("with_indices", 0)
    ]


def _pool(call: Call) -> Tensors:
    (x,), w = call.inputs, call.attributes
    is_max = call.name == "MaxPool"
    if w["adaptive"]:
        return _adaptive_pool(call)
    if w.get("with_indices"):
        taps = _taps(_padded(x, w, -math.inf), w)
        best = _core.argmax(taps, -1, True)
        places = _padded(_positions(math.prod(w["input"]), x).reshape(1, 1, *w["input"]), w, 0)
        places = _core.take_along_axis(_core.broadcast_to(_taps(places, w), taps.shape), best, -1)
        return _core.amax(taps, -1, False), _core.cast(places[..., 0], mstype.int32)

    def pooled(
        x: Tensor, size: Sequence[int], stride: Sequence[int], gaps: Sequence[int]
    ) -> Tensor:
        sliding = stride, 0, gaps
        if is_max:
            return _core.max_pool(x, size, sliding, False)
        return _core.avg_pool(x, size, sliding, False, False)

    window = w["size"], w["stride"], w["dilation"]
    if w["same"] or w["rounds_up"] or any(w["before"] + w["after"]):
        y = pooled(_padded(x, w, -math.inf if is_max else 0), *window)
        if is_max:
            return (y,)
        counted = _core.full((1, 1, *w["input"]), 1, x.dtype, x)
        if w["count_padding"]:
            counted = _core.pad(counted, (0, 0, *w["before"]), (0, 0, *w["after"]), 1)
            extra = np.subtract(_padded(x, w, 0).shape, counted.shape).tolist()
            counted = _core.pad(counted, [0] * x.ndim, (0, 0, *extra[2:]), 0)
        return (y / pooled(counted if w["count_padding"] else _padded(counted, w, 0), *window),)
    if x.ndim == 3 and w["dilation"] == (1,):
        return (pooled(x[:, :, None], *((1, *each) for each in window))[:, :, 0],)
    return ((_core.amax if is_max else _core.mean)(_taps(x, w), -1, False),)


def _resample(call: Call) -> Tensors:
    (x,), (axis, start, step, filter, transposed, size) = call.inputs, call.attributes.values()
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if not transposed and (x.ndim != 4 or axis < 2):
        lines = x.reshape(1, math.prod(before), length, math.prod(after))
        resized = _core.resample(lines, 2, size, start, step, FILTERS[filter])
        return (resized.reshape(*before, size, *after),)

    def matrix() -> np.ndarray:
        inputs, outputs = (size, length) if transposed else (length, size)
        found = _core.resample(Tensor(np.eye(inputs)), 0, outputs, start, step, FILTERS[filter])
        return found.asnumpy().T if transposed else found.asnumpy()

    weights = _core.call_uninterpreted(matrix)
    sources = np.argsort(weights == 0, 1, kind="stable")[:, : max((weights != 0).sum(1).max(), 1)]
    shares = np.take_along_axis(weights, sources, 1).reshape(size, -1, *[1] * len(after))
    taps, factors = (
        _core.take(_widened(x), Tensor(sources), axis),
        Tensor(shares, _widened(x).dtype),
    )
    return (
        _core.cast(
            _core.sum(_core.where(factors == 0, 0, taps * factors), axis + 1, False), x.dtype
        ),
    )


# Each may return None, for a call that is as simple as it can make it.
EXPANSIONS: dict[str, Callable[[Call], Tensors | None]] = {
    **dict.fromkeys(_formulas(), _elementwise),
    "ComplexMap": _complex_exp,
    "FFT": _fourier,
    "Random": _random,
    "Gather": _gather,
    "Scatter": _scatter,
    "CumProd": _cumprod,
    "BatchNormTrain": _batch_norm,
    "BatchNormInfer": _batch_norm,
    "LayerNorm": _layer_norm,
    "Conv": _in_two_axes,
    "ConvInputGrad": _in_two_axes,
    "MaxPool": _pool,
    "AvgPool": _pool,
    "Resample": _resample,
}
