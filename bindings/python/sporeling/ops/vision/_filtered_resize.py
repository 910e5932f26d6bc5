"""Moving and scaling images through a choice of filters, as one matrix product per axis."""

import functools
from collections.abc import Callable
from typing import Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import spatial
from sporeling.ops.elementwise._composed_math import sinc
from sporeling.ops.machinery._layer_support import shaped
from sporeling.ops.machinery._numeric import require_rank
from sporeling.ops.primitive import _primitive

_FilterName = Literal[
    "lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"
]


def _lanczos(lobes: int, d: Tensor) -> Tensor:
    return _core.where(d < lobes, sinc(d) * sinc(d / lobes), 0)


def _cubic(b: float, c: float, d: Tensor) -> Tensor:
    """Mitchell and Netravali's family, six times too high."""
    near = (12 - 9 * b - 6 * c) * d**3 + (12 * b + 6 * c - 18) * d**2 + 6 - 2 * b
    far = (2 - d) ** 2 * (b * (2 - d) + 6 * c * (1 - d))
    return _core.where(d < 1, near, _core.where(d < 2, far, 0))


# The weight of a pixel at the distance d, up to a factor.
_FILTERS: dict[str, Callable[[Tensor], Tensor]] = {
    **{f"lanczos{lobes}": functools.partial(_lanczos, lobes) for lobes in (1, 3, 5)},
    "gaussian": lambda d: _core.where(d < 1.5, _core.exp(-2 * d * d), 0),
    "box": lambda d: _core.sign(0.5 - d) + 1,
    "triangle": lambda d: _core.relu(1 - d),
    "keyscubic": functools.partial(_cubic, 0, 1 / 2),
    "mitchellcubic": functools.partial(_cubic, 1 / 3, 1 / 3),
}


def _weights(
    length: int, size: int, scale: Tensor, shift: Tensor, filter: str, antialias: bool
) -> Tensor:
    """Return a row per output pixel. It sums to 1, or to 0 if its centre is outside the input."""
    pixels, outputs = (_core.arange(0, n, 1, scale.dtype, scale) + 0.5 for n in (length, size))
    centres = ((outputs - shift) / scale)[:, None]
    distances = _core.abs(pixels - centres) * (_core.minimum(scale, 1) if antialias else 1)
    weights = _core.where((centres >= 0) & (centres <= length), _FILTERS[filter](distances), 0)
    totals = _core.sum(weights, 1, True)
    return weights / _core.where(totals == 0, 1, totals)


@_primitive
def ScaleAndTranslate(
    images: Tensor,
    size: Ints,
    scale: Tensor,
    translation: Tensor,
    *,
    kernel_type: _FilterName = "lanczos3",
    antialias: bool = True,
) -> Tensor:
    """Scale channels-last images, then shift them, onto float32 zeros of (height, width) `size`.

    With `antialias`, the filter widens as the image shrinks. Only `images` gets a gradient.
    """
    op = "ScaleAndTranslate"
    x = _core.move_axis(_core.cast(require_rank(op, "images", images, 4), mstype.float32), -1, 1)
    scales, shifts = (
        _core.cast(_core.stop_gradient(shaped(op, name, pair, (2,))), mstype.float32)
        for name, pair in (("scale", scale), ("translation", translation))
    )
    if not _core.all(scales > 0, None, False):
        raise ValueError(check.rule(op, f"'scale' must be positive, but got {scale}"))
    axes = zip(x.shape[2:], spatial(op, "size", size, 2), scales, shifts, strict=True)
    rows, columns = (_weights(*axis, kernel_type, antialias) for axis in axes)
    return _core.move_axis(rows @ _core.matmul(x, columns, False, True), 1, -1)
