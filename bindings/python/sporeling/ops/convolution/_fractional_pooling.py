"""Pooling over windows that lie unevenly, at random."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._modes import own_precision
from sporeling.common._types import Ints, Tensors
from sporeling.common.tensor import Tensor
from sporeling.ops.convolution._sliding import (
    Sizes,
    batched,
    channels_first,
    in_format,
    spatial,
    unbatched,
)
from sporeling.ops.machinery._layer_support import along, of_rank, shaped
from sporeling.ops.machinery._numeric import positions, require_rank, wide
from sporeling.ops.primitive import _Described, _primitive
from sporeling.ops.random._seeds import _fixed_stream


def _uneven_steps(span: int, steps: int, phase: Tensor) -> Tensor:
    """Return `steps + 1` whole numbers from 0 to `span`, for each phase in [0, 1)."""
    counts = positions(steps + 1, phase)
    stride = span / max(steps, 1)
    marks = _core.floor((counts + phase) * stride) - _core.floor(phase * stride)
    return _core.where(counts == steps, span, _core.cast(marks, mstype.int64))


@own_precision
def _fixed_windows(
    op: str, rank: int, x: Tensor, size: Ints, output: Ints, phases: Tensor | None
) -> Tensors:
    batch = batched(op, x, rank)
    size, output = spatial(op, "kernel_size", size, rank), spatial(op, "output_size", output, rank)
    lengths = batch.shape[2:]
    if any(k + o - 1 > n for k, o, n in zip(size, output, lengths, strict=True)):
        rule = f"{output} windows of {size} must fit in the input, but got {x.shape}"
        raise ValueError(check.rule(op, rule))
    shape = (*batch.shape[:2], rank)
    if phases is None:
        phases = _core.random("uniform", shape, 0, 1, mstype.float32, None, x)
    if require_rank(op, "random_samples", phases, 2, 3).ndim == 2:
        phases = phases[None]
    shaped(op, "random_samples", phases, shape)
    # Images give the phase of their width first.
    by_axis = _core.unbind(wide(phases), 2)[:: -1 if rank == 2 else 1]
    indices = _core.max_pool_with_indices(_core.stop_gradient(batch), size, (1, 0, 1), False)[1]
    for i, phase in enumerate(by_axis):
        starts = _uneven_steps(lengths[i] - size[i], output[i] - 1, phase[..., None])
        starts = _core.reshape(starts, (*shape[:2], *[1] * i, output[i], *[1] * (rank - 1 - i)))
        starts = _core.broadcast_to(starts, (*shape[:2], *output[: i + 1], *indices.shape[i + 3 :]))
        indices = _core.take_along_axis(indices, starts, i + 2)
    # Picking the values last makes their gradient one scatter.
    values = _core.take_along_axis(_core.flatten(batch, 2, -1), _core.flatten(indices, 2, -1), 2)
    values = _core.reshape(values, indices.shape)
    return unbatched(values, x), unbatched(_core.cast(indices, mstype.int64), x)


def _fractional_max_pool(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
    *,
    rank: int = 0,
) -> Tensor | Any:
    """Return the maxima of windows of {} that lie at uneven, random steps."""
    op, size, ratio = f"fractional_max_pool{rank}d", output_size, output_ratio
    if size is None and ratio is not None:
        ratios = ratio if isinstance(ratio, Sequence) else [ratio] * rank
        size = [int(n * r) for n, r in zip(batched(op, input, rank).shape[2:], ratios, strict=True)]
    elif size is None or ratio is not None:
        rule = f"give either 'output_size' or 'output_ratio', but got {size} and {ratio}"
        raise ValueError(check.rule(op, rule))
    results = _fixed_windows(op, rank, input, kernel_size, size, _random_samples)
    return results if return_indices else results[0]


fractional_max_pool2d = of_rank(2, _fractional_max_pool)
fractional_max_pool3d = of_rank(3, _fractional_max_pool)


@_primitive
def FractionalMaxPoolWithFixedKsize(
    input_x: Tensor,
    random_samples: Tensor,
    *,
    ksize: Sizes,
    output_shape: Sizes,
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensors:
    """Return the maxima of windows of an image at uneven steps, and their positions."""
    op = "FractionalMaxPoolWithFixedKsize"
    return _fixed_windows(op, 2, input_x, ksize, output_shape, random_samples)


@_primitive
def FractionalMaxPool3DWithFixedKsize(
    x: Tensor,
    random_samples: Tensor,
    *,
    ksize: float | tuple | list,
    output_shape: Sizes,
    data_format: Literal["NCDHW", "NDHWC"] = "NCDHW",
) -> Tensors:
    """Return the maxima of windows of a volume at uneven steps, and their positions."""
    op = "FractionalMaxPool3DWithFixedKsize"
    size = [int(k) for k in ksize] if isinstance(ksize, tuple | list) else int(ksize)
    batch = channels_first(op, batched(op, x, 3), 3, data_format)
    results = _fixed_windows(op, 3, batch, size, output_shape, random_samples)
    return tuple(unbatched(in_format(result, data_format), x) for result in results)


@own_precision
def pool_cells(x: Tensor, bounds: Tensors, overlapping: bool, average: bool) -> Tensor:
    """Pool channels-last images between the bounds of their rows and of their columns."""
    result = wide(x) if average else x
    for axis, marks in enumerate(bounds, 1):
        starts = marks[:-1, None]
        ends = _core.minimum(marks[1:, None] + overlapping, x.shape[axis])
        taps = starts + positions(int(_core.amax(ends - starts, None, False)), x)
        cells = _core.take(result, _core.minimum(taps, ends - 1), axis)
        if average:
            inside = _core.reshape(taps < ends, (*taps.shape, *[1] * (3 - axis)))
            total = _core.sum(_core.where(inside, cells, 0), axis + 1, False)
            result = total / along(ends - starts, axis, 4)
        else:
            best = _core.argmax(cells, axis + 1, True)
            result = _core.squeeze(_core.take_along_axis(cells, best, axis + 1), axis + 1)
    return _core.cast(result, x.dtype)


def _random_bounds(
    op: str, x: Tensor, ratios: Sequence[float], pseudo_random: bool, seed: int
) -> Tensors:
    if len(ratios) != 4 or ratios[0] != 1 or ratios[3] != 1 or min(ratios) < 1:
        rule = f"'pooling_ratio' must be (1, at least 1, at least 1, 1), but got {ratios}"
        raise ValueError(check.rule(op, rule))
    bounds = []
    for axis, length in enumerate(require_rank(op, "x", x, 4).shape[1:3], 1):
        count = check.integer(op, "the output size", math.floor(length / ratios[axis]), 1)
        draws = _core.random("uniform", count, 0, 1, mstype.float32, _fixed_stream(seed, axis), x)
        if pseudo_random:
            bounds.append(_uneven_steps(length, count, draws[0]))
        else:
            widths = (_core.sort(draws, 0, False)[1] < length % count) + length // count
            bounds.append(_core.pad(_core.cumsum(widths, 0), 1, 0, 0))
    return tuple(bounds)


def _cell_pool(name: str, average: bool, kind: str) -> type[_Described[Tensors]]:
    def pool(
        x: Tensor,
        *,
        pooling_ratio: tuple,
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
    ) -> Tensors:
        key = hash((seed, seed2)) % 2**62 + 1 if deterministic else 0
        bounds = _random_bounds(name, x, pooling_ratio, pseudo_random, key)
        return pool_cells(x, bounds, overlapping, average), *bounds

    pool.__doc__ = f"Return the {kind} of random cells of channels-last images, and their bounds."
    return _primitive(pool, name)


FractionalAvgPool = _cell_pool("FractionalAvgPool", True, "means")
FractionalMaxPool = _cell_pool("FractionalMaxPool", False, "maxima")
