"""Layers that resize, cut and compare images."""

import math
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._settings import PlainCell, check_rank

Scales = float | Sequence[float] | None
_Four = Sequence[int]


class _Upsample(Cell):
    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: Scales = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size = size
        self.scale_factor = scale_factor
        self.mode = mode
        self.align_corners = align_corners
        self.recompute_scale_factor = recompute_scale_factor


class Upsample(_Upsample):
    """Resizes the spatial axes to `size` or by `scale_factor`."""

    def construct(self, x: Tensor) -> Tensor:
        options = (self.mode, self.align_corners, self.recompute_scale_factor)
        return ops.interpolate(x, self.size, self.scale_factor, *options)


class ResizeBilinear(Cell):
    """Resizes (N, C, H, W) bilinearly, to the `size` or by the `scale_factor` of each call.

    `size` is (rows, columns), and `scale_factor` an integer. A call's `align_corners` keeps the
    corner pixels in place. `half_pixel_centers` samples at the centres of pixels instead.

    >>> x = Tensor([[[[0.0, 4.0]]]])
    >>> nn.ResizeBilinear()(x, size=(1, 3), align_corners=True).tolist()
    [[[[0.0, 2.0, 4.0]]]]
    """

    def __init__(self, half_pixel_centers: bool = False) -> None:
        super().__init__()
        self.half_pixel_centers = half_pixel_centers

    def construct(
        self,
        x: Tensor,
        size: Sequence[int] | None = None,
        scale_factor: int | None = None,
        align_corners: bool = False,
    ) -> Tensor:
        if (size is None) == (scale_factor is None):
            raise ValueError(check.rule(self, "give one of 'size' and 'scale_factor'"))
        if size is None:
            size = [n * check.integer(self, "scale_factor", scale_factor, 1) for n in x.shape[2:]]
        return ops.ResizeBilinearV2(align_corners, self.half_pixel_centers)(x, tuple(size))


class Unfold(Cell):
    """Turns each window of (N, C, H, W) into channels. Each setting is [1, rows, columns, 1]."""

    def __init__(self, ksizes: _Four, strides: _Four, rates: _Four, padding: str = "valid") -> None:
        super().__init__()
        settings = []
        for name, value in {"ksizes": ksizes, "strides": strides, "rates": rates}.items():
            check.typed(self, name, value, tuple, list)
            if len(value) != 4 or (value[0], value[3]) != (1, 1):
                rule = f"'{name}' must be [1, rows, columns, 1], but got {value}"
                raise ValueError(check.rule(self, rule))
            settings.append((1, 1, *value[1:3]))
        self.extract_image_patches = ops.ExtractImagePatches(*settings, padding)

    def construct(self, input_x: Tensor) -> Tensor:
        return self.extract_image_patches(input_x)


class CentralCrop(Cell):
    """Keeps the middle `central_fraction` of the rows and of the columns."""

    def __init__(self, central_fraction: float) -> None:
        super().__init__()
        check.typed(self, "central_fraction", central_fraction, float)
        check.positive(self, "central_fraction", central_fraction)
        self.central_fraction = check.number(self, "central_fraction", central_fraction, 0, 1)

    def construct(self, image: Tensor) -> Tensor:
        check_rank(self, image, 3, 4)
        top, left = (int((n - n * self.central_fraction) / 2) for n in image.shape[-2:])
        return image[..., top : -top or None, left : -left or None]


class ImageGradients(PlainCell):
    """The differences (dy, dx) to the next row and column of (N, C, H, W), 0 at the last."""

    def construct(self, images: Tensor) -> tuple[Tensor, Tensor]:
        check_rank(self, images, 4)
        dy = _core.pad(images[:, :, 1:] - images[:, :, :-1], (0, 0, 0, 0), (0, 0, 1, 0), 0)
        dx = _core.pad(images[..., 1:] - images[..., :-1], (0, 0, 0, 0), (0, 0, 0, 1), 0)
        return dy, dx


class _Comparison(Cell):
    """Compares two batches of images, whose values span `max_val`."""

    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self.max_val = check.positive(self, "max_val", max_val)

    def _scaled(self, img1: Tensor, img2: Tensor) -> list[Tensor]:
        check_rank(self, img1, 4)
        if img1.dtype is not check.typed(self, "img2", img2, Tensor).dtype:
            rule = f"the images must have one dtype, but got {img1.dtype} and {img2.dtype}"
            raise TypeError(check.rule(self, rule))
        if img1.shape != img2.shape:
            rule = f"the images must have one shape, but got {img1.shape} and {img2.shape}"
            raise ValueError(check.rule(self, rule))
        dtype = mstype.float64 if img1.dtype is mstype.float64 else mstype.float32
        return [_core.cast(image, dtype) / self.max_val for image in (img1, img2)]


class PSNR(_Comparison):
    """The peak signal-to-noise ratio of each pair of images, in decibels."""

    @own_precision
    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        x, y = self._scaled(img1, img2)
        return _core.log(_core.mean(_core.square(x - y), (1, 2, 3), False)) * (-10 / math.log(10))


class SSIM(_Comparison):
    """The structural similarity of each pair of images, under a Gaussian window."""

    def __init__(
        self,
        max_val: float = 1.0,
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val)
        self.filter_size = check.integer(self, "filter_size", filter_size, 1)
        self.filter_sigma = check.positive(self, "filter_sigma", filter_sigma)
        self.k1 = check.typed(self, "k1", k1, float)
        self.k2 = check.typed(self, "k2", k2, float)

    def _blur(self, x: Tensor) -> Tensor:
        offsets = _core.arange(0, self.filter_size, 1, x.dtype, x) - (self.filter_size - 1) // 2
        window = _core.softmax(_core.square(offsets / self.filter_sigma) / -2, 0)
        channels = x.shape[1]
        for shape in ((-1, 1), (1, -1)):
            weight = _core.tile(_core.reshape(window, (1, 1, *shape)), (channels, 1, 1, 1))
            x = _core.convolution(x, weight, None, (1, 0, 1), channels)
        return x

    def _similarities(self, x: Tensor, y: Tensor) -> list[Tensor]:
        """Return the similarity, and its contrast and structure factor, for each channel."""
        mean_x, mean_y = self._blur(x), self._blur(y)
        product, squares = 2 * mean_x * mean_y, _core.square(mean_x) + _core.square(mean_y)
        luminance = (product + self.k1**2) / (squares + self.k1**2)
        covariance = 2 * self._blur(x * y) - product
        variances = self._blur(x * x + y * y) - squares
        structure = (covariance + self.k2**2) / (variances + self.k2**2)
        return [_core.mean(part, (2, 3), False) for part in (luminance * structure, structure)]

    @own_precision
    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return _core.mean(self._similarities(*self._scaled(img1, img2))[0], 1, False)


class MSSSIM(SSIM):
    """SSIM over several scales, each half the last and weighted by one of `power_factors`."""

    def __init__(
        self,
        max_val: float = 1.0,
        power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.power_factors = check.typed(self, "power_factors", power_factors, tuple, list)

    @own_precision
    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        images = self._scaled(img1, img2)
        product: Tensor | int = 1
        for power in self.power_factors[:-1]:
            product = product * _core.relu(self._similarities(*images)[1]) ** power
            images = [_core.avg_pool(image, 2, (2, 0, 1), False, False) for image in images]
        coarsest = _core.relu(self._similarities(*images)[0]) ** self.power_factors[-1]
        return _core.mean(product * coarsest, 1, False)
