"""The gradients of resizing and sampling. A class has the attributes of the one it derives from."""

# mypy takes the classes that `_primitive` makes for functions, which cannot be base classes.
# mypy: disable-error-code="valid-type, misc, override"

from sporeling.common._types import Axes, IntList
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import Sizes, spatial
from sporeling.ops.machinery._layer_support import pull_back, transposed
from sporeling.ops.machinery._numeric import narrowed
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.vision import _filtered_resize, _image_sampling, _regions, _resize
from sporeling.ops.vision._resize import Scales


class _FromImage(_Described[Tensor]):
    def __call__(self, grads: Tensor, image: Tensor) -> Tensor:
        return narrowed(transposed(self._run, grads, image.shape, grads.shape[2:]), image)


class ResizeBilinearGrad(_FromImage, _resize.ResizeBilinearV2):
    """The gradient of `ResizeBilinearV2` from its input."""


class ResizeBicubicGrad(_FromImage, _resize.ResizeBicubic):
    """The gradient of `ResizeBicubic` from its input."""


class ResizeLinear1DGrad(_FromImage, _resize.ResizeLinear1D):
    """The gradient of `ResizeLinear1D` from its input."""


class ResizeNearestNeighborV2Grad(_resize.ResizeNearestNeighborV2):
    """The gradient of `ResizeNearestNeighborV2` from its input's height and width."""

    def __call__(self, grads: Tensor, size: IntList) -> Tensor:
        return transposed(self._run, grads, (*grads.shape[:2], *size), grads.shape[2:])


class ResizeNearestNeighborGrad(ResizeNearestNeighborV2Grad):
    """The gradient of `ResizeNearestNeighbor` from its input's height and width."""


class _FromInputSize(_Described[Tensor]):
    def __call__(
        self, dy: Tensor, input_size: IntList, output_size: Axes = None, scales: Scales = None
    ) -> Tensor:
        return transposed(self._run, dy, input_size, output_size, scales)


class UpsampleNearest3DGrad(_FromInputSize, _resize.UpsampleNearest3D):
    """The gradient of `UpsampleNearest3D` from its input's shape."""


class UpsampleTrilinear3DGrad(_FromInputSize, _resize.UpsampleTrilinear3D):
    """The gradient of `UpsampleTrilinear3D` from its input's shape."""


@_primitive
def GridSampler2DGrad(
    grad: Tensor,
    input_x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    output_mask: tuple = (1, 1),
) -> tuple[Tensor, ...]:
    """Return the gradients of both inputs of a grid sampler."""
    options = (interpolation_mode, padding_mode, align_corners)
    return pull_back(
        lambda x, points: _image_sampling.grid_sample(x, points, *options), grad, input_x, grid
    )


GridSampler3DGrad = _primitive(GridSampler2DGrad._function, "GridSampler3DGrad")


class AffineGridGrad(_image_sampling.AffineGrid):
    """The gradient of `AffineGrid`."""

    def __call__(self, y_grad: Tensor, x_size: IntList) -> Tensor:
        rank = y_grad.shape[-1]
        return transposed(self._run, y_grad, (len(y_grad), rank, rank + 1), x_size)


class ROIAlignGrad(_regions.ROIAlign):
    """The gradient of the features of `ROIAlign` from their shape."""

    def __call__(self, dy: Tensor, rois: Tensor, xdiff_shape: IntList) -> Tensor:
        return transposed(self._run, dy, xdiff_shape, rois)


class ResizeV2Grad(_resize.ResizeV2):
    """The gradient of `ResizeV2` from its input's shape."""

    def __call__(
        self, grads: Tensor, roi: object, scales: Scales, original_size: IntList
    ) -> Tensor:
        return transposed(self._run, grads, original_size, roi, scales, grads.shape)


class ScaleAndTranslateGrad(_filtered_resize.ScaleAndTranslate):
    """The gradient of `ScaleAndTranslate` from its input."""

    def __call__(
        self, grads: Tensor, original_image: Tensor, scale: Tensor, translation: Tensor
    ) -> Tensor:
        size = grads.shape[1:3]
        return transposed(self._run, grads, original_image.shape, size, scale, translation)


@_primitive(check=_regions._check_regions)
def PSROIPoolingGrad(
    input_x: Tensor,
    rois: Tensor,
    *,
    input_size: Sizes,
    spatial_scale: float,
    group_size: int,
    output_dim: int,
) -> Tensor:
    """Return the gradient of the features of `PSROIPooling` from their height and width."""
    size = spatial("PSROIPoolingGrad", "input_size", input_size, 2)
    pool = _regions.PSROIPooling(spatial_scale, group_size, output_dim)
    return transposed(pool, input_x, (rois.shape[0], output_dim * group_size**2, *size), rois)


@_primitive
def DeformableOffsetsGrad(
    dout: Tensor,
    x: Tensor,
    offsets: Tensor,
    *,
    strides: tuple,
    pads: tuple,
    kernel_size: tuple,
    dilations: tuple = (1, 1, 1, 1),
    data_format: str = "NCHW",
    deformable_groups: int = 1,
    modulated: bool = True,
) -> tuple[Tensor, ...]:
    """Return the gradients of both inputs of `DeformableOffsets`."""
    options = strides, pads, kernel_size, dilations, data_format, deformable_groups, modulated
    return pull_back(_image_sampling.DeformableOffsets(*options), dout, x, offsets)
