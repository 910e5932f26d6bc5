"""Pooling to a given size, pooling by norms, and unpooling."""

from collections.abc import Callable

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.convolution._pooling import _Windowed
from sporeling.nn.machinery._settings import TensorOrPair
from sporeling.ops.convolution._sliding import Sizes


class _ToLength(Cell):
    def __init__(self, output_size: int) -> None:
        super().__init__()
        self.output_size = check.integer(self, "output_size", output_size, 1)


class _AdaptiveAvgPool(Cell):
    def __init__(self, output_size: Sizes) -> None:
        super().__init__()
        self.output_size = check.typed(self, "output_size", output_size, int, tuple, list)


class _AdaptiveMaxPool(Cell):
    def __init__(self, output_size: Sizes, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = check.typed(self, "return_indices", return_indices, bool)


class AdaptiveAvgPool1d(_ToLength):
    """Averages (N, C, L) over the windows that give `output_size`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveMaxPool1d(_ToLength):
    """The maxima of (N, C, L) over the windows that give `output_size`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.adaptive_max_pool1d(x, self.output_size)


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Averages (N, C, H, W) over the windows that give `output_size`.

    That is one integer or (rows, columns), where None keeps the input's size.

    >>> x = ops.arange(8.0).reshape(1, 2, 2, 2)
    >>> nn.AdaptiveAvgPool2d(1)(x).tolist()
    [[[[1.5]], [[5.5]]]]
    """

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """The maxima of (N, C, H, W) over the windows that give `output_size`."""

    def construct(self, input: Tensor) -> TensorOrPair:
        return ops.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Averages (N, C, D, H, W) over the windows that give `output_size`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_avg_pool3d(input, self.output_size)


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """The maxima of (N, C, D, H, W) over the windows that give `output_size`."""

    def construct(self, input: Tensor) -> TensorOrPair:
        return ops.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class _FractionalMaxPool(Cell):
    """Pools with windows at pseudo-random steps, which `_random_samples` fixes."""

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | tuple[float, ...] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self._settings = (kernel_size, output_size, output_ratio, return_indices, _random_samples)


class FractionalMaxPool2d(_FractionalMaxPool):
    """2-D max pooling with uneven steps, to `output_size` or by `output_ratio`."""

    def construct(self, input: Tensor) -> TensorOrPair:
        return ops.fractional_max_pool2d(input, *self._settings)


class FractionalMaxPool3d(_FractionalMaxPool):
    """3-D max pooling with uneven steps, to `output_size` or by `output_ratio`."""

    def construct(self, input: Tensor) -> TensorOrPair:
        return ops.fractional_max_pool3d(input, *self._settings)


class _LPPool(Cell):
    _pool: Callable[..., Tensor]

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type = norm_type
        self.kernel_size = kernel_size
        self.stride = stride
        self.ceil_mode = ceil_mode

    def construct(self, x: Tensor) -> Tensor:
        return self._pool(x, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class LPPool1d(_LPPool):
    """The norm of order `norm_type` of each 1-D window."""

    _pool = staticmethod(ops.lp_pool1d)


class LPPool2d(_LPPool):
    """The norm of order `norm_type` of each 2-D window."""

    _pool = staticmethod(ops.lp_pool2d)


class _MaxUnpool(_Windowed):
    _unpool: Callable[..., Tensor]

    def construct(self, x: Tensor, indices: Tensor, output_size: Sizes | None = None) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding)
        return self._unpool(x, indices, *window, output_size or None)


class MaxUnpool1d(_MaxUnpool):
    """Puts the maxima of MaxPool1d back at their `indices`, among zeros."""

    _unpool = staticmethod(ops.max_unpool1d)


class MaxUnpool2d(_MaxUnpool):
    """Puts the maxima of MaxPool2d back at their `indices`, among zeros."""

    _unpool = staticmethod(ops.max_unpool2d)


class MaxUnpool3d(_MaxUnpool):
    """Puts the maxima of MaxPool3d back at their `indices`, among zeros."""

    _unpool = staticmethod(ops.max_unpool3d)
