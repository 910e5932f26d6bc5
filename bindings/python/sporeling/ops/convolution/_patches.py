"""Copying the sliding windows of an image out, and adding them back up."""

import math
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._methods import TensorMethods
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import padding_of
from sporeling.ops.machinery._numeric import positions, require_rank
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._padding import _pad
from sporeling.ops.shapes._shapes import _ints

_Sizes = Sequence[int]


def _per_axis(op: str, name: str, value: Ints, count: int = 2, low: int = 1) -> list[int]:
    sizes = _ints(value)
    if len(sizes) not in (1, count) or min(sizes) < low:
        found = f"'{name}' must be 1 or {count} ints of at least {low}, but got {value}"
        raise ValueError(check.rule(op, found))
    return sizes * (count // len(sizes))


def _windows(op: str, x: Tensor, kernel: _Sizes, stride: _Sizes, dilation: _Sizes) -> Tensor:
    """View (N, C, *space) as (N, C, *kernel, *positions)."""
    steps = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    axes = list(zip(x.shape[2:], kernel, stride, dilation, steps[2:], strict=True))
    counts = [(length - d * (k - 1) - 1) // s + 1 for length, k, s, d, _ in axes]
    if min(counts) < 1:
        found = f"kernel {kernel} with dilation {dilation} on {x.shape[2:]}"
        raise ValueError(check.rule(op, f"a window must fit the padded image, but got {found}"))
    strides = steps[:2] + [d * step for *_, d, step in axes] + [s * step for *_, s, _, step in axes]
    return _core.as_strided(x, [*x.shape[:2], *kernel, *counts], strides, 0)


def _columns(
    op: str, x: Tensor, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints
) -> Tensor:
    """Return (N, C, cells of a window, windows)."""
    widths = [(width, width) for width in _per_axis(op, "padding", padding, low=0)]
    padded = _pad(op, require_rank(op, "input", x, 4), widths, "constant")
    kernel, stride = _per_axis(op, "kernel_size", kernel), _per_axis(op, "stride", stride)
    windows = _windows(op, padded, kernel, stride, _per_axis(op, "dilation", dilation))
    return _core.flatten(_core.flatten(_core.contiguous(windows), 4, 5), 2, 3)


def unfold(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """Return (N, C * cells, windows): a column for each sliding window of an image."""
    if require_rank("unfold", "input", input, 3, 4).ndim == 3:
        return unfold(input[None], kernel_size, dilation, padding, stride)[0]
    return _core.flatten(_columns("unfold", input, kernel_size, dilation, padding, stride), 1, 2)


def col2im(
    input_x: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints,
    padding_value: Ints,
    stride: Ints,
) -> Tensor:
    """Add the windows in (N, C, cells, windows) up into an image of `output_size`."""
    size = _per_axis("Col2Im", "output_size", output_size)
    # Pixels count from 1, so that the zeros of the padding all name one spare slot.
    pixels = _core.reshape(positions(math.prod(size), input_x) + 1, (1, 1, *size))
    slots = _columns("Col2Im", pixels, kernel_size, dilation, padding_value, stride)[0, 0]
    if require_rank("Col2Im", "input_x", input_x, 4).shape[2:] != slots.shape:
        found = f"(cells, windows) must be {slots.shape}, but got {input_x.shape[2:]}"
        raise ValueError(check.rule("Col2Im", found))
    image = input_x.new_zeros((*input_x.shape[:2], pixels.size + 1))
    _core.scatter_into(image, [slots], input_x, 2, False, False, "add")
    return _core.reshape(image[:, :, 1:], (*input_x.shape[:2], *size))


def fold(
    input: Tensor,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """Add the windows in (N, C * cells, windows) up into an image of `output_size`."""
    if require_rank("fold", "input", input, 2, 3).ndim == 2:
        return fold(input[None], output_size, kernel_size, dilation, padding, stride)[0]
    cells = math.prod(_per_axis("fold", "kernel_size", kernel_size))
    batch, rows, windows = input.shape
    if rows % cells:
        found = f"axis 1 must be a multiple of a window's {cells} cells, but got {input.shape}"
        raise ValueError(check.rule("fold", found))
    columns = _core.reshape(input, (batch, rows // cells, cells, windows))
    return col2im(columns, output_size, kernel_size, dilation, padding, stride)


def _spatial(op: str, name: str, value: Ints, count: int) -> list[int]:
    """Read sizes that may also come with ones for the batch and for the channels, first or last."""
    sizes = _ints(value)
    if len(sizes) == count + 2 and sizes[0] == 1 and 1 in (sizes[1], sizes[-1]):
        sizes = sizes[2:] if sizes[1] == 1 else sizes[1:-1]
    return _per_axis(op, name, sizes, count)


def _patches(
    op: str, x: Tensor, count: int, kernel: Ints, stride: Ints, rate: Ints, mode: str
) -> Tensor:
    """Return (N, cells * C, *positions)."""
    require_rank(op, "input_x", x, count + 2)
    kernel, stride = _spatial(op, "kernel", kernel, count), _spatial(op, "strides", stride, count)
    rate = _spatial(op, "rates", rate, count)
    if check.one_of(op, "padding", mode.upper(), ("VALID", "SAME")) == "SAME":
        x = _core.pad(x, *padding_of(x.shape, kernel, (stride, "same", rate)), 0)
    windows = _core.move_axis(_windows(op, x, kernel, stride, rate), 1, count + 1)
    return _core.flatten(_core.contiguous(windows), 1, count + 1)


@_primitive
def ExtractImagePatches(
    input_x: Tensor, *, ksizes: Ints, strides: Ints, rates: Ints, padding: str = "VALID"
) -> Tensor:
    """Lay each window of an image out along the channels, cell after cell."""
    return _patches("ExtractImagePatches", input_x, 2, ksizes, strides, rates, padding)


@_primitive
def ExtractVolumePatches(
    input_x: Tensor, *, kernel_size: Ints, strides: Ints, padding: str
) -> Tensor:
    """Lay each window of a volume out along the channels, cell after cell."""
    return _patches("ExtractVolumePatches", input_x, 3, kernel_size, strides, 1, padding)


@_primitive
def Im2Col(
    x: Tensor, *, ksizes: Ints, strides: Ints = 1, dilations: Ints = 1, pads: Ints = 0
) -> Tensor:
    """Return (N, C, cells, windows): the sliding windows of an image."""
    return _columns("Im2Col", x, ksizes, dilations, pads, strides)


@_primitive(name="Im2Col")
def _FirstIm2Col(
    x: Tensor,
    *,
    kernel_size: Ints,
    pad_mode: str = "valid",
    pad: int = 0,
    stride: Ints = 1,
    dilation: Ints = 1,
) -> Tensor:
    """Return (C, kernel's rows, its columns, N, output's rows, its columns), as in 1.x."""
    op = "Im2Col"
    mode = check.one_of(op, "pad_mode", pad_mode.lower(), ("valid", "same", "pad"))
    kernel, steps = _spatial(op, "kernel_size", kernel_size, 2), _spatial(op, "stride", stride, 2)
    gaps = _spatial(op, "dilation", dilation, 2)
    require_rank(op, "x", x, 4)
    if mode == "same":
        x = _core.pad(x, *padding_of(x.shape, kernel, (steps, "same", gaps)), 0)
    elif mode == "pad":
        x = _pad(op, x, [(check.integer(op, "pad", pad), pad)] * 2, "constant")
    return _core.contiguous(_core.move_axis(_windows(op, x, kernel, steps, gaps), 0, 3))


def _either_generation(cls: type, *args: object, **kwargs: object) -> object:
    """Tell by its arguments which generation's `Im2Col` a program means."""
    keywords = kwargs.keys() & set(_FirstIm2Col._attribute_names)
    is_first = keywords or any(isinstance(argument, str) for argument in args)
    return _FirstIm2Col(*args, **kwargs) if is_first else object.__new__(cls)


Im2Col.__new__ = _either_generation  # type: ignore[method-assign, assignment]
# Pickles find it by these.
_FirstIm2Col.__module__, _FirstIm2Col.__qualname__ = __name__, "_FirstIm2Col"


@_primitive
def Col2Im(
    x: Tensor,
    output_size: Ints,
    *,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """Add the windows in (N, C, cells, windows) up into an image of `output_size`."""
    return col2im(x, output_size, kernel_size, dilation, padding, stride)


class _Methods(TensorMethods):
    col2im = col2im
    fold = fold
    unfold = unfold
