"""The primitives of `ops.auto_generate` whose arguments or results are not those of a function."""

from collections.abc import Callable, Sequence

from sporeling import _arguments as check
from sporeling import _core, mint, ops
from sporeling.common._streams import Stream
from sporeling.common._types import Axes, Ints, MaybeDType, Scalar, Tensors
from sporeling.common.tensor import Tensor
from sporeling.mint.nn import functional as F
from sporeling.nn.machinery._settings import TensorOrPair
from sporeling.ops.machinery._layer_support import overwrite, pull_back
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.updates import _update_rules as rules
from sporeling.ops.vision._resize import Scales, interpolate

__all__ = [
    "AdamW", "AdaptiveMaxPool1D", "AddRmsNorm", "BatchNormExt", "ConstantPadND", "Convolution",
    "ConvolutionStr", "Dropout2dExt", "DropoutExt", "EinsumExt", "EluExt", "Empty",
    "FuncDropoutExt", "GroupNorm", "IndexFillScalar", "IndexFillTensor", "InplaceSiLU",
    "LayerNormExt", "LogSigmoid", "NonZeroExt", "OneHotExt", "ReflectionPad1D", "ReflectionPad2D",
    "ReflectionPad3D", "ReplicationPad1D", "ReplicationPad2D", "ReplicationPad3D", "Scatter",
    "ScatterValue", "SliceExt", "SliceExtView", "StackExt", "SwigluGrad", "TraceV2", "Unique2",
    "UniqueDim", "UpsampleBicubic2D", "UpsampleBilinear2D", "UpsampleLinear1D", "UpsampleNearest1D",
    "UpsampleNearest2D",
]  # fmt: skip

_Maybe = Tensor | None


def stream(seed: object, offset: object) -> Stream:
    """Return the stream that `Generator._step` gave these for."""
    first, second = (
        check.integer("a random primitive", "seed and offset", n, -(2**63)) for n in (seed, offset)
    )
    return first % 2**64, second % 2**64


def like(draw: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return the form of `draw` that takes a tensor first, in place of a shape last."""

    def run(input: Tensor, *bounds: int, dtype: MaybeDType = None, **options: object) -> Tensor:
        return draw(*bounds, input.shape, dtype=dtype or input.dtype, **options)

    return run


@_primitive
def AdamW(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    max_v: Tensor,
    gradient: Tensor,
    step: Tensor,
    lr: Scalar,
    beta1: float,
    beta2: float,
    decay: float,
    eps: float,
    amsgrad: bool = False,
    maximize: bool = False,
) -> Tensors:
    """Take a step of `mint.optim.AdamW` in place. The first `step` is 1."""
    count, sign = float(step), -1.0 if maximize else 1.0
    root = (1 - float(beta2) ** count) ** 0.5
    rate, shrink = lr * root / (1 - float(beta1) ** count), 1 - lr * decay
    options = rate, beta1, beta2, eps * root
    if amsgrad:
        rules.store(var, rules.wide(var) * shrink)
        rules.amsgrad(var, m, v, max_v, gradient * sign, *options)
    else:
        _core.adam_step([var], [m], [v], [gradient], *options, shrink, 0.0, sign, False)
    return var, m, v


@_primitive
def AdaptiveMaxPool1D(input: Tensor, output_size: int) -> TensorOrPair:
    """Return the largest value of each of `output_size` windows, and where it is."""
    return F.adaptive_max_pool1d(input, output_size, True)


@_primitive
def AddRmsNorm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> Tensors:
    """Return both results of `rms_norm` for the sum, and then the sum."""
    total = x1 + x2
    return *ops.rms_norm(total, gamma, epsilon), total


def _moments(x: Tensor, axes: Sequence[int], eps: float, keep_dims: bool) -> Tensors:
    """Return the mean, and the reciprocal of the standard deviation."""
    variance, mean = mint.var_mean(rules.wide(x), tuple(axes), correction=0, keepdim=keep_dims)
    return mean, _core.rsqrt(variance + eps)


@_primitive
def BatchNormExt(
    input: Tensor,
    weight: _Maybe = None,
    bias: _Maybe = None,
    running_mean: _Maybe = None,
    runnning_var: _Maybe = None,
    training: bool = False,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> Tensors:
    """Return `batch_norm`, and the batch's mean and reciprocal deviation in each channel."""
    y = F.batch_norm(input, running_mean, runnning_var, weight, bias, training, momentum, epsilon)
    return y, *_moments(input, [0, *range(2, input.ndim)], epsilon, False)


@_primitive
def GroupNorm(
    input: Tensor, num_groups: int, weight: _Maybe = None, bias: _Maybe = None, eps: float = 1e-5
) -> Tensors:
    """Return `group_norm`, and the mean and the reciprocal deviation of each group."""
    y = F.group_norm(input, num_groups, weight, bias, eps)
    return y, *_moments(input.reshape(len(input), num_groups, -1), [2], eps, False)


@_primitive
def LayerNormExt(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: _Maybe = None,
    bias: _Maybe = None,
    eps: float = 1e-5,
) -> Tensors:
    """Return `layer_norm`, and the mean and the reciprocal deviation of each sample."""
    y = F.layer_norm(input, normalized_shape, weight, bias, eps)
    return y, *_moments(input, range(-len(normalized_shape), 0), eps, True)


@_primitive
def ConstantPadND(input: Tensor, padding: Sequence[int], value: float = 0.0) -> Tensor:
    """Pad the last axes with `value`."""
    return F.pad(input, padding, "constant", value)


@_primitive
def DropoutExt(input: Tensor, p: float, seed: Tensor, offset: Tensor) -> Tensors:
    """Zero each element with probability `p`, and scale the others. Also return which stayed."""
    return _core.dropout(input, p, stream(seed, offset))


def _dropping(name: str, rank: int) -> type[_Described[Tensor]]:
    def run(
        input: Tensor, p: float, training: bool, inplace: bool, seed: Tensor, offset: Tensor
    ) -> Tensor:
        """Zero elements, or whole channels, with probability `p`, and scale the others."""
        if not training:
            return input
        ones = input.new_ones(input.shape[: input.ndim - rank] + (1,) * rank)
        return overwrite(input, input * _core.dropout(ones, p, stream(seed, offset))[0], inplace)

    return _primitive(run, name)


def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: _Maybe = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    transposed: bool = False,
    output_padding: Ints = 0,
    groups: int = 1,
) -> Tensor:
    """Return the convolution of `mint` that suits the weight's rank, or an image's transposed."""
    if transposed:
        options = stride, padding, output_padding, groups, dilation
        return F.conv_transpose2d(input, weight, bias, *options)  # type: ignore[arg-type]
    spatial = require_rank("Convolution", "weight", weight, 3, 5).ndim - 2
    return getattr(F, f"conv{spatial}d")(input, weight, bias, stride, padding, dilation, groups)


@_primitive
def EinsumExt(equation: str, operands: Sequence[Tensor]) -> Tensor:
    """Return `einsum` of a list of operands."""
    return mint.einsum(equation, *operands)


@_primitive
def EluExt(input: Tensor, *, alpha: float = 1.0) -> Tensor:
    """Return the positive elements, and `alpha * expm1` of the others."""
    return F.elu(input, alpha)


@_primitive
def Empty(
    size: Ints, dtype: MaybeDType = None, device: str | None = None, pin_memory: bool = False
) -> Tensor:
    """Return a tensor whose values are not set."""
    return mint.empty(size, dtype=dtype, device=device)


def _index_fill(input: Tensor, dim: int, index: Tensor, value: Scalar) -> Tensor:
    """Return a copy with `value` in the slices `index` along `dim`."""
    return ops.index_fill(input, dim, index, value)


@_primitive
def InplaceSiLU(input: Tensor) -> Tensor:
    """Overwrite `input` with its `silu`."""
    return F.silu(input, inplace=True)


@_primitive
def LogSigmoid(input: Tensor) -> Tensors:
    """Return the logarithm of the sigmoid, and `exp(-abs(input))`, which its gradient can use."""
    return F.logsigmoid(input), _core.exp(-abs(input))


@_primitive
def NonZeroExt(input: Tensor) -> Tensors:
    """Return the coordinates of the elements that are not zero, as a vector for each axis."""
    return tuple(mint.nonzero(input, as_tuple=True))


@_primitive
def OneHotExt(
    tensor: Tensor, num_classes: int, on_value: Scalar, off_value: Scalar, *, axis: int = -1
) -> Tensor:
    """Return `on_value` at each class and `off_value` elsewhere. -1 classes are all that occur."""
    depth = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return ops.one_hot(tensor, depth, on_value, off_value, axis)


def _scatter(input: Tensor, dim: int, index: Tensor, src: Scalar, reduce: str = "none") -> Tensor:
    """Return a copy with `src` put, added or multiplied at `index` along `dim`."""
    return input.clone().scatter_(dim, index, src, reduce=reduce)


def _slice(input: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
    """Return the view `start:end:step` along `dim`."""
    return input.movedim(dim, 0)[start:end:step].movedim(0, dim)


@_primitive
def StackExt(tensors: Sequence[Tensor], *, dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return mint.stack(tensors, dim)


@_primitive
def SwigluGrad(grad_output: Tensor, input: Tensor, dim: int = -1) -> Tensor:
    """Return the gradient of the input of `swiglu`."""
    return pull_back(lambda x: ops.swiglu(x, dim), grad_output, input)[0]


@_primitive
def TraceV2(
    input: Tensor, offset: int = 0, axis1: int = 1, axis2: int = 0, dtype: MaybeDType = None
) -> Tensor:
    """Return the sums along a diagonal of two axes. Integers and booleans give int64."""
    return input.trace(offset, axis1, axis2, dtype)


@_primitive
def UniqueDim(input: Tensor, sorted: bool, return_inverse: bool, dim: int) -> Tensors:
    """Return the distinct slices along `dim`, which of them each slice is, and their counts."""
    return mint.unique(input, sorted, True, True, dim)


@_primitive
def Unique2(
    input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Tensors:
    """Return the distinct elements, which of them each element is, and their counts."""
    return mint.unique(input, sorted, True, True)


def _padding(name: str, mode: str) -> type[_Described[Tensor]]:
    def run(input: Tensor, padding: Sequence[int]) -> Tensor:
        """Pad the last axes with elements from their ends."""
        return F.pad(input, padding, mode)

    return _primitive(run, name)


def _nearest(name: str, rank: int) -> type[_Described[Tensor]]:
    def run(x: Tensor, output_size: Axes = None, scales: Scales = None) -> Tensor:
        """Resize the spatial axes by repeating or dropping elements."""
        return interpolate(require_rank(name, "x", x, rank), output_size, scales)

    return _primitive(run, name)


def _smooth(name: str, mode: str) -> type[_Described[Tensor]]:
    def run(
        x: Tensor, output_size: Axes = None, scales: Scales = None, align_corners: bool = False
    ) -> Tensor:
        """Resize the spatial axes by interpolation along each."""
        return interpolate(x, output_size, scales, mode, align_corners)

    return _primitive(run, name)


Convolution = _primitive(_convolution, "Convolution")
ConvolutionStr = _primitive(_convolution, "ConvolutionStr")
Dropout2dExt = _dropping("Dropout2dExt", 2)
FuncDropoutExt = _dropping("FuncDropoutExt", 0)
IndexFillScalar = _primitive(_index_fill, "IndexFillScalar")
IndexFillTensor = _primitive(_index_fill, "IndexFillTensor")
ReflectionPad1D = _padding("ReflectionPad1D", "reflect")
ReflectionPad2D = _padding("ReflectionPad2D", "reflect")
ReflectionPad3D = _padding("ReflectionPad3D", "reflect")
ReplicationPad1D = _padding("ReplicationPad1D", "replicate")
ReplicationPad2D = _padding("ReplicationPad2D", "replicate")
ReplicationPad3D = _padding("ReplicationPad3D", "replicate")
Scatter = _primitive(_scatter, "Scatter")
ScatterValue = _primitive(_scatter, "ScatterValue")
SliceExt = _primitive(_slice, "SliceExt")
SliceExtView = _primitive(_slice, "SliceExtView")
UpsampleBicubic2D = _smooth("UpsampleBicubic2D", "bicubic")
UpsampleBilinear2D = _smooth("UpsampleBilinear2D", "bilinear")
UpsampleLinear1D = _smooth("UpsampleLinear1D", "linear")
UpsampleNearest1D = _nearest("UpsampleNearest1D", 3)
UpsampleNearest2D = _nearest("UpsampleNearest2D", 4)
