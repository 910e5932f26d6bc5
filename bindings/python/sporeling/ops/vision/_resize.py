"""Resizing sequences, images and volumes."""

from collections.abc import Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Axes, Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import spatial
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.primitive import _Described, _primitive

# Which points of the input and the output coincide: the centres of the first and last elements,
# their outer edges, or only the first elements.
Alignment = Literal["align_corners", "half_pixel", "asymmetric"]
Scales = float | Sequence[float] | Tensor | None


def _sizes_and_scales(
    op: str, x: Tensor, size: Axes, scale: Scales
) -> tuple[Sequence[int], Sequence[float]]:
    rank = x.ndim - 2
    if size is not None and scale is None:
        return _sizes(op, size, rank), ()
    if size is not None or scale is None:
        raise ValueError(
            check.rule(op, f"give either a size or a scale, but got {size} and {scale}")
        )
    scale = scale.tolist() if isinstance(scale, Tensor) else scale
    given = list(scale) if isinstance(scale, tuple | list) else [scale] * rank
    if len(given) != rank:
        raise ValueError(check.rule(op, f"the scale needs {rank} values, but got {scale}"))
    scales = [check.positive(op, "scale_factor", factor) for factor in given]
    return _sizes(op, [int(n * s) for n, s in zip(x.shape[2:], scales, strict=True)], rank), scales


def _sizes(op: str, size: Ints, rank: int) -> tuple[int, ...]:
    size = size.tolist() if isinstance(size, Tensor) else size
    if isinstance(size, tuple | list):
        if len(size) != rank:
            raise ValueError(check.rule(op, f"the size needs {rank} values, but got {size}"))
        size = [n.item() if isinstance(n, Tensor) else n for n in check.whole(size)]
    return spatial(op, "size", size, rank)


def interpolated(
    x: Tensor, size: Axes, scale: Scales, mode: str, corners: object, recompute: object, exact: bool
) -> Tensor:
    """`interpolate`. If `exact`, the mode "bicubic" has PyTorch's filter."""
    op = "interpolate"
    sizes, scales = _sizes_and_scales(op, require_rank(op, "input", x, 3, 5), size, scale)
    flags = None if corners is None else bool(corners), bool(recompute), exact
    return _core.interpolate(x, () if scales else sizes, scales, mode, *flags)


def _interpolate_1x(
    x: Tensor,
    roi: object = None,
    scales: Sequence[float] | None = None,
    sizes: Axes = None,
    coordinate_transformation_mode: str = "align_corners",
    mode: str = "linear",
) -> Tensor:
    op = "interpolate"
    ranks = {"linear": 3, "bilinear": 4}
    require_rank(op, "x", x, ranks[check.one_of(op, "mode", mode, ranks)])
    alignments = ("align_corners", "half_pixel", "asymmetric")
    check.one_of(op, "coordinate_transformation_mode", coordinate_transformation_mode, alignments)
    sizes, _ = _sizes_and_scales(op, x, sizes, scales and scales[2:])
    return _core.resize(x, sizes, "linear", coordinate_transformation_mode)


def interpolate(
    input: Tensor,
    size: Axes = None,
    scale_factor: Scales = None,
    mode: str | Axes = "nearest",
    align_corners: bool | str | None = None,
    recompute_scale_factor: bool | str | None = None,
    **keywords_1x: Any,
) -> Tensor:
    """Resize the spatial axes to `size`, or by `scale_factor`.

    `input` is (batch, channels, ...), with one to three spatial axes. Give one of the two, as a
    number for all those axes or one for each. The modes "nearest", "nearest-exact" and "area" take
    any such input, "linear" one axis, "bilinear" and "bicubic" two, and "trilinear" three. For the
    last four, `align_corners` makes the centres of the corner pixels coincide, not their outer
    edges.

    The form of MindSpore 1.x works too: (x, roi, scales, sizes, coordinate_transformation_mode,
    mode).

    >>> x = Tensor([[[0.0, 4.0]]])
    >>> ops.interpolate(x, size=4).tolist()
    [[[0.0, 0.0, 4.0, 4.0]]]
    >>> ops.interpolate(x, scale_factor=2.0, mode="linear").tolist()
    [[[0.0, 1.0, 3.0, 4.0]]]
    """
    if not isinstance(mode, str):
        later = [value for value in (align_corners, recompute_scale_factor) if value is not None]
        arguments: list[Any] = [size, scale_factor, mode, *later]
        return _interpolate_1x(input, *arguments, **keywords_1x)
    if keywords_1x:
        return _interpolate_1x(input, mode="linear" if mode == "nearest" else mode, **keywords_1x)
    return interpolated(
        input, size, scale_factor, mode, align_corners, recompute_scale_factor, False
    )


upsample = interpolate


def _resize_images(
    op: str, x: Tensor, size: Ints, filter: str, corners: bool, half: bool
) -> Tensor:
    if corners and half:
        rule = "'align_corners' and 'half_pixel_centers' must not both be True"
        raise ValueError(check.rule(op, rule))
    alignment = "align_corners" if corners else "half_pixel" if half else "asymmetric"
    return _core.resize(require_rank(op, "x", x, 4), _sizes(op, size, 2), filter, alignment)


def _check_size(op: _Described) -> None:
    op.size = _sizes(op.name, op.size, 2)


@_primitive(check=_check_size)
def ResizeBilinear(
    x: Tensor, *, size: tuple, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Resize a batch of images by bilinear interpolation.

    (N, C, H, W) becomes (N, C, *size). By default only the first pixels coincide. With
    `align_corners` the last ones do too, and with `half_pixel_centers` the images' outer edges.

    >>> ops.ResizeBilinear((1, 3), align_corners=True)(Tensor([[[[0.0, 4.0]]]])).tolist()
    [[[[0.0, 2.0, 4.0]]]]
    """
    return _resize_images("ResizeBilinear", x, size, "linear", align_corners, half_pixel_centers)


def _resizing(op: str, plain: str, centred: str, how: str) -> type[_Described[Tensor]]:
    def run(
        image: Tensor, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
    ) -> Tensor:
        filter = centred if half_pixel_centers else plain
        return _resize_images(op, image, size, filter, align_corners, half_pixel_centers)

    run.__doc__ = f"Resize a batch of images by {how} interpolation."
    return _primitive(run, op)


ResizeBilinearV2 = _resizing("ResizeBilinearV2", "linear", "linear", "bilinear")
ResizeBicubic = _resizing("ResizeBicubic", "tabled_cubic", "tabled_spline", "bicubic")
ResizeNearestNeighborV2 = _resizing("ResizeNearestNeighborV2", "nearest", "nearest", "nearest")


@_primitive(check=_check_size)
def ResizeNearestNeighbor(
    input_x: Tensor, *, size: tuple, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Resize a batch of images by repeating or dropping pixels.

    (N, C, H, W) becomes (N, C, *size). Integers work too, as for masks of classes. The two flags
    are those of `ResizeBilinear`.

    >>> ops.ResizeNearestNeighbor((2, 4))(Tensor([[[[1, 2]]]])).tolist()
    [[[[1, 1, 2, 2], [1, 1, 2, 2]]]]
    """
    flags = (align_corners, half_pixel_centers)
    return _resize_images("ResizeNearestNeighbor", input_x, size, "nearest", *flags)


@_primitive
def ResizeArea(images: Tensor, size: Ints, *, align_corners: bool = False) -> Tensor:
    """Resize channels-last images to float32 ones, each pixel the mean of the area it covers."""
    x = _core.move_axis(_core.cast(images, mstype.float32), -1, 1)
    resized = _resize_images("ResizeArea", x, size, "area", align_corners, False)
    return _core.move_axis(resized, 1, -1)


@_primitive
def ResizeLinear1D(
    x: Tensor, size: Ints, *, coordinate_transformation_mode: Alignment = "align_corners"
) -> Tensor:
    """Resize a batch of sequences by linear interpolation. A single output is the first input."""
    sizes = _sizes("ResizeLinear1D", size, 1)
    alignment = coordinate_transformation_mode if sizes[0] > 1 else "asymmetric"
    return _core.resize(require_rank("ResizeLinear1D", "x", x, 3), sizes, "linear", alignment)


@_primitive
def ResizeV2(
    x: Tensor,
    roi: object,
    scales: Scales,
    sizes: Sequence[int] | Tensor,
    *,
    coordinate_transformation_mode: Alignment = "half_pixel",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
) -> Tensor:
    """Resize a batch of images to the shape `sizes`. `roi` and `scales` are not used."""
    sizes = _sizes("ResizeV2", sizes[2:], 2)
    return _core.resize(
        require_rank("ResizeV2", "x", x, 4), sizes, mode, coordinate_transformation_mode
    )


@_primitive
def UpsampleNearest3D(x: Tensor, output_size: Axes = None, scales: Scales = None) -> Tensor:
    """Resize a batch of volumes by repeating or dropping voxels."""
    return interpolate(require_rank("UpsampleNearest3D", "x", x, 5), output_size, scales)


@_primitive
def UpsampleTrilinear3D(
    x: Tensor, output_size: Axes = None, scales: Scales = None, *, align_corners: bool = False
) -> Tensor:
    """Resize a batch of volumes by trilinear interpolation."""
    return interpolate(x, output_size, scales, "trilinear", align_corners)
