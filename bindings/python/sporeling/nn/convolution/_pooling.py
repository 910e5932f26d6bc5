"""Pooling over sliding windows. The stride defaults to 1, but to the window in the Ext layers."""

from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._settings import TensorOrPair, check_rank, describe, keyword, per_axis
from sporeling.ops.convolution._pooling import avg_pool, max_pool
from sporeling.ops.convolution._sliding import Sizes, sides


class _PoolNd(Cell):
    """Pools inputs with or without a batch axis. A subclass defines `_pool` for those with one."""

    _axes = 2
    _pool: Callable[..., TensorOrPair]

    def __init__(
        self, kernel_size: Ints, stride: Ints, pad_mode: str, data_format: str = "NCHW"
    ) -> None:
        super().__init__()
        self.pad_mode = keyword(self, "pad_mode", pad_mode, ["VALID", "SAME", "PAD"])
        self.format = check.one_of(self, "data_format", data_format, ["NCHW", "NHWC"])
        self.kernel_size = kernel_size
        self.stride = stride
        self._size = per_axis(self, "kernel_size", kernel_size, self._axes)
        self._strides = per_axis(self, "stride", stride, self._axes)

    def _slide(self, padding: Ints, dilation: Ints, ceil_mode: bool, /, **options: bool) -> None:
        """Settle the window's path. Padding, dilation and `options` need `pad_mode='pad'`."""
        self.padding = padding
        self.ceil_mode = check.typed(self, "ceil_mode", ceil_mode, bool)
        pads = sides(self, padding, self._axes)
        gaps = per_axis(self, "dilation", dilation, self._axes)
        for name, used in {"padding": any(pads), "dilation": max(gaps) > 1, **options}.items():
            if used and self.pad_mode != "PAD":
                rule = f"'{name}' needs 'pad_mode' to be 'pad', but got {self.pad_mode.lower()!r}"
                raise ValueError(check.rule(self, rule))
        self._sliding = (self._strides, "same" if self.pad_mode == "SAME" else pads, gaps)

    def construct(self, x: Tensor) -> TensorOrPair:
        if x.ndim == self._axes + 2 and self.format == "NCHW":
            return self._pool(x)
        check_rank(self, x, self._axes + 1, self._axes + 2)
        batch = x if x.ndim == self._axes + 2 else _core.unsqueeze(x, 0)
        channels = -1 if self.format == "NHWC" else 1

        def restore(y: Tensor) -> Tensor:
            y = _core.move_axis(y, 1, channels)
            return y if batch is x else _core.squeeze(y, 0)

        result = self._pool(_core.move_axis(batch, channels, 1))
        return tuple(map(restore, result)) if isinstance(result, tuple) else restore(result)

    def extend_repr(self) -> str:
        return describe(self, "kernel_size", "stride", "pad_mode")


class _MaxPool(_PoolNd):
    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode)
        self.dilation = dilation
        self.return_indices = check.typed(self, "return_indices", return_indices, bool)
        self._slide(
            padding, dilation, ceil_mode, return_indices=return_indices, ceil_mode=ceil_mode
        )

    def _pool(self, x: Tensor) -> TensorOrPair:
        if not self.return_indices and x.dtype.is_floating_point:
            return _core.max_pool(x, self._size, self._sliding, self.ceil_mode)
        floats = x if x.dtype.is_floating_point else _core.cast(x, mstype.float64)
        y, positions = _core.max_pool_with_indices(
            floats, self._size, self._sliding, self.ceil_mode
        )
        y = y if floats is x else _core.cast(y, x.dtype)
        return (y, _core.cast(positions, mstype.int64)) if self.return_indices else y


class MaxPool1d(_MaxPool):
    """The largest value in each window of (N, C, L)."""

    _axes = 1


class MaxPool2d(_MaxPool):
    """The largest value in each window of (N, C, H, W) or (C, H, W).

    `kernel_size` and `stride` are one integer or a pair, and the stride is 1 by default. `pad_mode`
    is 'valid', 'same' or 'pad'. Only 'pad' allows `padding`, `dilation`, `ceil_mode` and
    `return_indices`, which makes the result (values, positions within each flattened image).

    >>> x = ops.arange(16.0).reshape(1, 1, 4, 4)
    >>> nn.MaxPool2d(2, stride=2)(x).tolist()
    [[[[5.0, 7.0], [13.0, 15.0]]]]
    """

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            kernel_size, stride, pad_mode, padding, dilation, return_indices, ceil_mode
        )
        self.format = check.one_of(self, "data_format", data_format, ["NCHW", "NHWC"])


class MaxPool3d(_MaxPool):
    """The largest value in each window of (N, C, D, H, W)."""

    _axes = 3


class _AvgPool(_PoolNd):
    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode)
        self.count_include_pad = check.typed(self, "count_include_pad", count_include_pad, bool)
        if divisor_override is not None:
            check.integer(self, "divisor_override", divisor_override, 1)
        self.divisor_override = divisor_override
        self._slide(padding, 1, ceil_mode)
        self._counts_padding = count_include_pad and (self.pad_mode == "PAD" or self._axes == 3)

    def _pool(self, x: Tensor) -> Tensor:
        if self.divisor_override:
            options = (self.padding, self.ceil_mode, True, self.divisor_override, self.pad_mode)
            return avg_pool(self._axes, x, self._size, self._strides, *options)
        return _core.avg_pool(x, self._size, self._sliding, self.ceil_mode, self._counts_padding)


class AvgPool1d(_AvgPool):
    """The mean of each window of (N, C, L). The padding of 'same' is not counted."""

    _axes = 1

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode, count_include_pad)


class AvgPool2d(_AvgPool):
    """The mean of each window of (N, C, H, W) or (C, H, W).

    `kernel_size` and `stride` are one integer or a pair, and the stride is 1 by default. `pad_mode`
    is 'valid', 'same' or 'pad'. The padding of 'same' is not counted, and the `padding` of 'pad' is
    if `count_include_pad`. `divisor_override` replaces the count.

    >>> x = ops.arange(16.0).reshape(1, 1, 4, 4)
    >>> nn.AvgPool2d(2, stride=2)(x).tolist()
    [[[[2.5, 4.5], [10.5, 12.5]]]]
    """

    def __init__(
        self,
        kernel_size: Ints = 1,
        stride: Ints = 1,
        pad_mode: str = "valid",
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        options = (ceil_mode, count_include_pad, divisor_override)
        super().__init__(kernel_size, stride, pad_mode, padding, *options)
        self.format = check.one_of(self, "data_format", data_format, ["NCHW", "NHWC"])


class AvgPool3d(_AvgPool):
    """The mean of each window of (N, C, D, H, W). Here the padding of 'same' is counted too."""

    _axes = 3


class _Windowed(Cell):
    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding


class _AvgPoolExt(_Windowed):
    _axes: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def construct(self, input: Tensor) -> Tensor:
        options = (self.padding, self.ceil_mode, self.count_include_pad, self.divisor_override)
        return avg_pool(self._axes, input, self.kernel_size, self.stride, *options)


class AvgPool1dExt(_AvgPoolExt):
    """The mean of each window of (N, C, L). By default the windows do not overlap."""

    _axes = 1

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)


class AvgPool2dExt(_AvgPoolExt):
    """The mean of each window of (N, C, H, W). By default the windows do not overlap."""

    _axes = 2


class AvgPool3dExt(_AvgPoolExt):
    """The mean of each window of (N, C, D, H, W). By default the windows do not overlap."""

    _axes = 3


class MaxPool2dExt(_Windowed):
    """The largest value in each window of (N, C, H, W). By default the windows do not overlap."""

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode

    def construct(self, input: Tensor) -> TensorOrPair:
        options = (self.stride, self.padding, self.dilation, self.ceil_mode)
        index_type = mstype.int64 if self.return_indices else None
        return max_pool(2, input, self.kernel_size, *options, index_type)
