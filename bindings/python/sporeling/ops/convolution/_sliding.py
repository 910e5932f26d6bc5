"""MindSpore's ways to describe a sliding window."""

from collections.abc import Sequence
from typing import Any, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import require_rank

_MODES = ("valid", "same", "pad")
Format2D = Literal["NCHW", "NHWC"]
# One size for all spatial axes, or one for each.
Sizes = int | tuple | list | Tensor
# The strides, the padding or "same", and the dilations.
Sliding = tuple[Sequence[int], Any, Sequence[int]]


def spatial(op: object, name: str, value: Ints, rank: int, low: int = 1) -> tuple[int, ...]:
    """Return one size per spatial axis, from one for all or with the batch's and channels' too."""
    if type(value) is int and value >= low:
        return (value,) * rank
    if isinstance(value, Tensor):
        value = value.tolist()
    values = tuple(value) if isinstance(value, tuple | list) else (value,)
    if len(values) not in (1, rank, rank + 2):
        raise ValueError(check.rule(op, f"'{name}' needs 1 or {rank} values, but got {value}"))
    values = values * rank if len(values) == 1 else values[-rank:]
    for size in values:
        if type(size) is not int or size < low:
            return tuple(check.integer(op, name, size, low) for size in values)
    return values


def sides(op: object, padding: Ints, rank: int) -> tuple[int, ...]:
    """Return the padding before and after each axis in turn."""
    if isinstance(padding, tuple | list) and len(padding) == 2 * rank:
        return spatial(op, "padding", padding, 2 * rank, 0)
    return tuple(size for size in spatial(op, "padding", padding, rank, 0) for _ in range(2))


def sliding(
    op: object, rank: int, pad_mode: str, padding: Ints, stride: Ints, dilation: Ints = 1
) -> Sliding:
    """Check a window's options, and return them as `_core` takes them."""
    mode = pad_mode if pad_mode in _MODES else check.typed(op, "pad_mode", pad_mode, str).lower()
    if mode == "pad":
        padding = padding if type(padding) is int and padding >= 0 else sides(op, padding, rank)
    elif mode not in _MODES:
        check.one_of(op, "pad_mode", mode, _MODES)
    elif not (type(padding) is int and padding == 0) and any(sides(op, padding, rank)):
        rule = f"the padding must be 0 unless 'pad_mode' is 'pad', but got {padding}"
        raise ValueError(check.rule(op, rule))
    margins = padding if mode == "pad" else "same" if mode == "same" else 0
    return spatial(op, "stride", stride, rank), margins, spatial(op, "dilation", dilation, rank)


def channels_first(op: str, x: Tensor, rank: int, data_format: str = "NC") -> Tensor:
    """Check that `x` is a batch with `rank` spatial axes, and view its channels on axis 1."""
    require_rank(op, "x", x, rank + 2)
    return x if data_format[1] == "C" else _core.move_axis(x, -1, 1)


def in_format(x: Tensor, data_format: str) -> Tensor:
    """Undo `channels_first`."""
    return x if data_format[1] == "C" else _core.move_axis(x, 1, -1)


def batched(op: str, x: Tensor, rank: int) -> Tensor:
    """Give a single sample with `rank` spatial axes a batch axis."""
    return x if require_rank(op, "input", x, rank + 1, rank + 2).ndim > rank + 1 else x[None]


def unbatched(result: Tensor, x: Tensor) -> Tensor:
    """Undo `batched(x)` on a result of the same rank."""
    return result if result.ndim == x.ndim else result[0]


def padding_of(
    shape: Sequence[int], size: Sequence[int], options: Sliding
) -> tuple[list[int], list[int]]:
    """Return the padding before and the padding after each axis of a batch."""
    stride, padding, dilation = options
    if padding != "same":
        pairs = sides("Pad", padding, len(size))
        return [0, 0, *pairs[::2]], [0, 0, *pairs[1::2]]
    totals = [
        max((n - 1) // s * s + (k - 1) * d + 1 - n, 0)
        for n, k, s, d in zip(shape[2:], size, stride, dilation, strict=True)
    ]
    return [0, 0, *(t // 2 for t in totals)], [0, 0, *(t - t // 2 for t in totals)]
