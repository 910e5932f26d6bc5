"""Layers that pool, pad, resize, drop and look up."""

from collections.abc import Callable

from sporeling import _core, nn
from sporeling.common.tensor import Tensor
from sporeling.mint.nn import functional as F
from sporeling.nn.cell import Cell
from sporeling.nn.convolution._pooling import _Windowed
from sporeling.nn.machinery._settings import TensorOrPair
from sporeling.nn.vision._images import Scales, _Upsample
from sporeling.ops.convolution._sliding import Sizes

AvgPool1d = nn.AvgPool1dExt
AvgPool2d = nn.AvgPool2dExt
AvgPool3d = nn.AvgPool3dExt
Dropout = nn.DropoutExt
Dropout2d = nn.Dropout2dExt
Embedding = nn.EmbeddingExt
MaxPool2d = nn.MaxPool2dExt


class _Adaptive(Cell):
    _pool: Callable[..., Tensor]

    def __init__(self, output_size: Sizes) -> None:
        super().__init__()
        self.output_size = output_size

    def construct(self, input: Tensor) -> Tensor:
        return self._pool(input, self.output_size)


class AdaptiveAvgPool1d(_Adaptive):
    """Averages (N, C, L) over the windows that give `output_size`."""

    _pool = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_Adaptive):
    """Averages (N, C, H, W) over the windows that give `output_size`."""

    _pool = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveMaxPool1d(_Adaptive):
    """The maxima of (N, C, L) over the windows that give `output_size`."""

    def __init__(self, output_size: Sizes, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices

    def construct(self, input: Tensor) -> TensorOrPair:
        return F.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class MaxUnpool2d(_Windowed):
    """Puts the maxima of MaxPool2d back at their `indices`, among zeros."""

    def construct(self, input: Tensor, indices: Tensor, output_size: tuple | None = None) -> Tensor:
        return F.max_unpool2d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class Flatten(Cell):
    """Merges the axes from `start_dim` to `end_dim`."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = start_dim
        self.end_dim = end_dim

    def construct(self, input: Tensor) -> Tensor:
        return _core.flatten(input, self.start_dim, self.end_dim)


class Unfold(_Windowed):
    """Turns each window of (N, C, H, W) into a column."""

    stride: Sizes

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation = dilation

    def construct(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(_Windowed):
    """Adds the columns of Unfold back into an image of `output_size`."""

    stride: Sizes

    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.output_size = output_size
        self.dilation = dilation

    def construct(self, input: Tensor) -> Tensor:
        sliding = (self.kernel_size, self.dilation, self.padding, self.stride)
        return F.fold(input, self.output_size, *sliding)


class Upsample(_Upsample):
    """Resizes the spatial axes to `size` or by `scale_factor`."""

    def construct(self, input: Tensor) -> Tensor:
        options = (self.mode, self.align_corners, self.recompute_scale_factor)
        return F.interpolate(input, self.size, self.scale_factor, *options)


class UpsamplingBilinear2d(Upsample):
    """Resizes (N, C, H, W) bilinearly, with its corners kept in place."""

    def __init__(self, size: Sizes | None = None, scale_factor: Scales = None) -> None:
        super().__init__(size, scale_factor, "bilinear", True)


class UpsamplingNearest2d(Upsample):
    """Resizes (N, C, H, W) by taking the nearest pixel."""

    def __init__(self, size: Sizes | None = None, scale_factor: Scales = None) -> None:
        super().__init__(size, scale_factor, "nearest")
