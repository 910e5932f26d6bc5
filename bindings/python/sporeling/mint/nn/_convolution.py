"""Convolutions."""

import math
from collections.abc import Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.mint.nn import functional as F
from sporeling.nn.cell import Cell
from sporeling.nn.convolution._convolution import weight_channels
from sporeling.nn.machinery._parameters import fan_in_uniform, parameter, parameter_if
from sporeling.nn.machinery._settings import describe, per_axis
from sporeling.ops.convolution._sliding import batched, padding_of


class _Conv(Cell):
    _axes: int
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        self.in_channels = check.integer(self, "in_channels", in_channels, 1)
        self.out_channels = check.integer(self, "out_channels", out_channels, 1)
        self.kernel_size = per_axis(self, "kernel_size", kernel_size, self._axes)
        self.stride = per_axis(self, "stride", stride, self._axes)
        self.dilation = per_axis(self, "dilation", dilation, self._axes)
        if isinstance(padding, str):
            self.padding: Any = check.one_of(self, "padding", padding, ["same", "valid"])
        else:
            self.padding = per_axis(self, "padding", padding, self._axes, 0)
        if padding == "same" and max(self.stride) > 1:
            raise ValueError(check.rule(self, f"'same' needs a stride of 1, but got {stride}"))
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        self.padding_mode = check.one_of(self, "padding_mode", padding_mode, modes)
        self.groups = check.integer(self, "groups", groups, 1)
        channels = weight_channels(self, in_channels, out_channels, groups, self.transposed)
        shape = (*channels, *self.kernel_size)
        init = fan_in_uniform(math.prod(shape[1:]))
        self.weight = parameter(init, shape, dtype)
        self.bias = parameter_if(bias, init, out_channels, dtype)

    def construct(self, input: Tensor) -> Tensor:
        if input.ndim != self._axes + 2:
            return self.construct(batched(self.cls_name, input, self._axes))[0]
        sliding = (self.stride, 0 if self.padding == "valid" else self.padding, self.dilation)
        if self.padding_mode != "zeros":
            before, after = padding_of(input.shape, self.kernel_size, sliding)
            amounts = [
                n for axis in range(input.ndim - 1, 1, -1) for n in (before[axis], after[axis])
            ]
            input = F.pad(input, amounts, self.padding_mode)
            sliding = (self.stride, 0, self.dilation)
        return _core.convolution(input, self.weight, self.bias, sliding, self.groups)

    def extend_repr(self) -> str:
        names = ("kernel_size", "stride", "padding", "dilation", "groups")
        return describe(self, "in_channels", "out_channels", *names)


class Conv1d(_Conv):
    """Convolves (N, C, L), or one sample."""

    _axes = 1


class Conv2d(_Conv):
    """Convolves (N, C, H, W), or one sample."""

    _axes = 2


class Conv3d(_Conv):
    """Convolves (N, C, D, H, W), or one sample."""

    _axes = 3


class ConvTranspose2d(_Conv):
    """The transpose of Conv2d. A call's `output_size` picks among the sizes that fit the stride."""

    _axes = 2
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        dtype: mstype.Type | None = None,
    ) -> None:
        sliding = (kernel_size, stride, per_axis(self, "padding", padding, 2, 0), dilation)
        super().__init__(in_channels, out_channels, *sliding, groups, bias, padding_mode, dtype)
        self.output_padding = per_axis(self, "output_padding", output_padding, 2, 0)

    def construct(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding
        if output_size is not None:
            check.one_of(self, "the length of 'output_size'", len(output_size), [2, input.ndim])
            extra = tuple(output_size[i] - self._least_size(input, i) for i in (-2, -1))
        options = (self.stride, self.padding, extra, self.groups, self.dilation)
        return F.conv_transpose2d(input, self.weight, self.bias, *options)

    def _least_size(self, input: Tensor, axis: int) -> int:
        reach = (self.kernel_size[axis] - 1) * self.dilation[axis] + 1
        return (input.shape[axis] - 1) * self.stride[axis] + reach - 2 * self.padding[axis]
