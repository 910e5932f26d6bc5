"""Convolutions and their transposes."""

import functools
import math

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._splitting import hook
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._parameters import Init, default_inits, parameter, parameter_if
from sporeling.nn.machinery._settings import (
    check_rank,
    describe,
    has_strategy,
    keyword,
    offered,
    per_axis,
)  # fmt: skip


def _deconv_output_length(
    is_valid: bool,
    is_same: bool,
    is_pad: bool,
    input_length: int,
    filter_size: int,
    stride_size: int,
    dilation_size: int,
    padding: int,
) -> int:
    """Return a transposed convolution's output size, for layers that users write."""
    overhang = (filter_size - 1) * dilation_size + 1 - stride_size
    extra = max(overhang, 0) if is_valid else 0 if is_same else overhang - padding
    return input_length * stride_size + extra


class _Conv(Cell):
    """The settings and parameters of a convolution with two or three spatial axes."""

    bias_add = offered("BiasAdd")
    _has_fixed_axes = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints,
        pad_mode: str,
        padding: Ints,
        dilation: Ints,
        group: int,
        has_bias: bool,
        weight_init: Init | None,
        bias_init: Init | None,
        data_format: str = "NCHW",
        transposed: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        formats = ["NCHW", "NHWC", "NCDHW"]
        self.data_format = self.format = check.one_of(self, "data_format", data_format, formats)
        axes = len(data_format) - 2
        self.in_channels = check.integer(self, "in_channels", in_channels, 1)
        self.out_channels = check.integer(self, "out_channels", out_channels, 1)
        self.kernel_size = per_axis(self, "kernel_size", kernel_size, axes)
        self.stride = per_axis(self, "stride", stride, axes)
        self.dilation = per_axis(self, "dilation", dilation, axes)
        self.pad_mode = keyword(self, "pad_mode", pad_mode, ["same", "valid", "pad"])
        self.padding = padding
        self._pads = per_axis(self, "padding", padding, 2 * axes, 0)
        if self.pad_mode != "pad" and any(self._pads):
            rule = f"'padding' must be 0 unless 'pad_mode' is 'pad', but got {padding}"
            raise ValueError(check.rule(self, rule))
        self._sliding = (
            self.stride,
            "same" if self.pad_mode == "same" else self._pads,
            self.dilation,
        )
        self.group = check.integer(self, "group", group, 1)
        self.has_bias = check.typed(self, "has_bias", has_bias, bool)

        channels = weight_channels(self, in_channels, out_channels, group, transposed)
        # A subclass that runs the convolution itself may ask for one spatial axis.
        is_1d = kernel_size == self.kernel_size[:1] and not self._has_fixed_axes
        shape = (*channels, *(self.kernel_size[:1] if is_1d else self.kernel_size))
        if data_format == "NHWC":
            shape = (shape[0], *shape[2:], shape[1])
        self.weight_init, self.bias_init = default_inits(
            weight_init, bias_init, math.prod(shape[1:])
        )
        self.weight = parameter(self.weight_init, shape, dtype)
        self.bias = parameter_if(has_bias, self.bias_init, out_channels, dtype)

    @functools.cached_property
    def conv2d(self) -> ops.Primitive:
        """The primitive with these settings, for subclasses that change the weight first."""
        names = ("pad_mode", "stride", "dilation", "group", "data_format")
        settings = {name: getattr(self, name) for name in names}
        return ops.Conv2D(self.out_channels, self.kernel_size, pad=self.padding, **settings)

    def construct(self, x: Tensor) -> Tensor:
        bias = self.bias if self.has_bias else None
        if hook.splitter and has_strategy(self):
            y = getattr(self, "conv2d" if x.ndim == 4 else "conv3d")(x, self.weight)
            return y if bias is None else self.bias_add(y, bias)
        if self.data_format != "NHWC":
            return _core.convolution(x, self.weight, bias, self._sliding, self.group)
        x, weight = _core.move_axis(x, -1, 1), _core.move_axis(self.weight, -1, 1)
        return _core.move_axis(_core.convolution(x, weight, bias, self._sliding, self.group), 1, -1)

    def extend_repr(self) -> str:
        names = ("kernel_size", "stride", "pad_mode", "padding", "dilation", "group", "has_bias")
        channels = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        return f"{channels}, {describe(self, *names)}"


class _ConvTranspose(_Conv):
    _has_fixed_axes = True

    def _set_output_padding(self, output_padding: tuple[int, ...]) -> None:
        """Turn the mode into amounts to trim and to add, which hold for every input size."""
        if self.pad_mode != "pad":
            if any(output_padding):
                rule = f"'output_padding' needs 'pad_mode' to be 'pad', but got {self.pad_mode!r}"
                raise ValueError(check.rule(self, rule))
            axes = zip(self.kernel_size, self.dilation, self.stride, strict=True)
            overlaps = [(size - 1) * dilation + 1 - stride for size, dilation, stride in axes]
            output_padding = tuple(max(-overlap, 0) for overlap in overlaps)
            if self.pad_mode == "same":
                trims = [max(overlap, 0) for overlap in overlaps]
                self._pads = tuple(n for trim in trims for n in (trim // 2, trim - trim // 2))
        self._sliding = (self.stride, self._pads, self.dilation)
        self._extra = output_padding

    def construct(self, x: Tensor) -> Tensor:
        bias = self.bias if self.has_bias else None
        return _core.conv_transpose(x, self.weight, bias, self._sliding, self.group, self._extra)


def weight_channels(
    owner: object, in_channels: int, out_channels: int, groups: int, transposed: bool
) -> tuple[int, int]:
    """Return the first two sizes of a convolution's weight."""
    if in_channels % groups or out_channels % groups:
        found = f"{groups} groups for {in_channels} and {out_channels}"
        raise ValueError(check.rule(owner, f"the groups must divide the channels, but got {found}"))
    if transposed:
        return in_channels, out_channels // groups
    return out_channels, in_channels // groups


class _OneRow(_Conv):
    """Treats a sequence as an image of one row, which is how checkpoints store its weight."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        pad_mode: str = "same",
        padding: int = 0,
        dilation: int = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        sizes = {"kernel_size": kernel_size, "stride": stride, "dilation": dilation}
        window, step, gap = ((1, check.integer(self, name, n, 1)) for name, n in sizes.items())
        if isinstance(weight_init, Tensor):
            check_rank(self, weight_init, 3)
            weight_init = _core.unsqueeze(weight_init, 2)
        sliding = (window, step, pad_mode, (0, 0, padding, padding), gap)
        weights = (group, has_bias, weight_init, bias_init)
        transposed = isinstance(self, _ConvTranspose)
        super().__init__(in_channels, out_channels, *sliding, *weights, "NCHW", transposed, dtype)
        if isinstance(self, _ConvTranspose):
            self._set_output_padding((0, 0))

    def construct(self, x: Tensor) -> Tensor:
        check_rank(self, x, 3)
        return _core.squeeze(super().construct(_core.unsqueeze(x, 2)), 2)


class Conv1d(_OneRow):
    """Convolves (N, in_channels, L) into (N, out_channels, L').

    The settings are Conv2d's, each one integer. The weight has shape
    (out_channels, in_channels / group, 1, kernel_size), but a Tensor given as `weight_init` lacks
    the axis of size 1.

    >>> conv = nn.Conv1d(1, 1, 2, pad_mode="valid", weight_init="ones")
    >>> conv(Tensor([[[1.0, 2.0, 4.0]]])).tolist()
    [[[3.0, 6.0]]]
    """


class Conv2d(_Conv):
    """Convolves (N, in_channels, H, W) into (N, out_channels, H', W').

    `kernel_size`, `stride` and `dilation` are one integer or a pair. With `pad_mode` 'same', the
    default, H' is `ceil(H / stride)`. 'valid' pads nothing, and 'pad' adds `padding` zeros: one
    amount, or (top, bottom, left, right). There is no bias unless `has_bias`.

    The weight has shape (out_channels, in_channels / group, *kernel_size). `weight_init` and
    `bias_init` are each an Initializer, its name, a number or a Tensor. With `data_format='NHWC'`,
    the channels come last in the input, the weight and the result.

    >>> x = ops.ones((1, 3, 8, 8))
    >>> nn.Conv2d(3, 16, 3, stride=2)(x).shape
    (1, 16, 4, 4)
    >>> nn.Conv2d(3, 16, 5, pad_mode="pad", padding=1)(x).shape
    (1, 16, 6, 6)
    """

    _has_fixed_axes = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        check.one_of(self, "data_format", data_format, ["NCHW", "NHWC"])
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init)
        super().__init__(in_channels, out_channels, *sliding, *weights, data_format, dtype=dtype)


class Conv3d(_Conv):
    """Convolves (N, in_channels, D, H, W) into (N, out_channels, D', H', W').

    The settings are Conv2d's, with three sizes for two. Six values of `padding` are the amounts
    before and after D, H and W in turn.

    >>> conv = nn.Conv3d(2, 4, (1, 3, 3), pad_mode="valid")
    >>> conv(ops.ones((1, 2, 5, 8, 8))).shape
    (1, 4, 5, 6, 6)
    """

    _has_fixed_axes = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCDHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        check.one_of(self, "data_format", data_format, ["NCDHW"])
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init)
        super().__init__(in_channels, out_channels, *sliding, *weights, data_format, dtype=dtype)


class Conv1dTranspose(_OneRow, _ConvTranspose):
    """The transpose of Conv1d. The weight has shape (in, out / group, 1, kernel_size)."""


class Conv2dTranspose(_ConvTranspose):
    """The transpose of Conv2d, which enlarges (N, in_channels, H, W).

    With `pad_mode` 'same', the default, each size grows by the factor `stride`. With 'pad', H
    becomes `(H - 1) * stride + dilation * (kernel_size - 1) + 1`, less the `padding` of both sides.
    `output_padding` then appends rows and columns of zeros, unlike that of
    `mint.nn.ConvTranspose2d`. The weight has shape
    (in_channels, out_channels / group, *kernel_size).

    >>> up = nn.Conv2dTranspose(8, 3, 4, stride=2, pad_mode="pad", padding=1)
    >>> up(ops.ones((1, 8, 5, 5))).shape
    (1, 3, 10, 10)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        output_padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init)
        super().__init__(in_channels, out_channels, *sliding, *weights, "NCHW", True, dtype)
        self.output_padding = output_padding
        self._zeros = per_axis(self, "output_padding", output_padding, 2, 0)
        self._set_output_padding((0, 0) if self.pad_mode == "pad" else self._zeros)

    def construct(self, x: Tensor) -> Tensor:
        y = super().construct(x)
        return _core.pad(y, (0, 0, 0, 0), (0, 0, *self._zeros), 0) if any(self._zeros) else y


class Conv3dTranspose(_ConvTranspose):
    """The transpose of Conv3d."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        output_padding: Ints = 0,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCDHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        check.one_of(self, "data_format", data_format, ["NCDHW"])
        sliding = (kernel_size, stride, pad_mode, padding, dilation)
        weights = (group, has_bias, weight_init, bias_init)
        super().__init__(in_channels, out_channels, *sliding, *weights, data_format, True, dtype)
        self.output_padding = per_axis(self, "output_padding", output_padding, 3, 0)
        self._set_output_padding(self.output_padding)
