"""Borders: constant, mirrored, repeated or wrapped around."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._types import Ints, MaybeOperand
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._numeric import require_rank, tensor
from sporeling.ops.primitive import _primitive
from sporeling.ops.shapes._shapes import _ints

# (before, after) for each of the last axes, in the order of the axes.
_Widths = Sequence[Sequence[int]]
Paddings = Sequence[Ints] | np.ndarray | Tensor


def _cropped(x: Tensor, before: list[int], after: list[int]) -> Tensor:
    """Apply the negative widths."""
    for axis, (left, right) in enumerate(zip(before, after, strict=True)):
        if min(left, right) < 0:
            x = _core.narrow(x, axis, max(-left, 0), x.shape[axis] + min(left, 0) + min(right, 0))
    return x


def _pad(op: str, x: Tensor, widths: _Widths, mode: str, value: MaybeOperand = None) -> Tensor:
    """Pad the last axes. A negative width crops."""
    first = require_rank(op, "input_x", x, len(widths), math.inf).ndim - len(widths)
    before, after = [0] * first, [0] * first
    for start, end in widths:
        before.append(start)
        after.append(end)
    if mode == "constant":
        if isinstance(value, Tensor):
            value = _core.reshape(value, ())
        return _core.pad(x, before, after, 0 if value is None else value)
    if min(before + after, default=0) >= 0:
        return _core.pad_with_borders(x, before, after, mode)
    left, right = ([max(width, 0) for width in side] for side in (before, after))
    if mode == "circular":
        return _core.pad_with_borders(_cropped(x, before, after), left, right, mode)
    return _cropped(_core.pad_with_borders(x, left, right, mode), before, after)


def _pairs(op: str, paddings: Paddings, count: int | None = None, crops: bool = False) -> _Widths:
    """Read `count` rows of two widths, which may be negative only if the operator `crops`."""
    rows = paddings.tolist() if hasattr(paddings, "tolist") else paddings
    pairs = [_ints(row) for row in check.typed(op, "paddings", rows, tuple, list)]
    if count not in (None, len(pairs)) or any(len(pair) != 2 for pair in pairs):
        raise ValueError(check.rule(op, f"each axis needs two widths, but got {rows}"))
    if not crops and any(min(pair) < 0 for pair in pairs):
        raise ValueError(check.rule(op, f"no width may be negative, but got {rows}"))
    return pairs


def _pair_per_axis(op: str, x: Tensor, paddings: Paddings, crops: bool = False) -> _Widths:
    return _pairs(op, paddings, tensor(op, x).ndim, crops)


def _flat_pairs(op: str, paddings: Paddings, interleaved: bool = True) -> _Widths:
    """Read a flat list that starts at the last axis: in pairs, or all starts and then all ends."""
    flat = _ints(paddings)
    half, odd = divmod(len(flat), 2)
    if odd:
        raise ValueError(check.rule(op, f"the widths must come in pairs, but got {flat}"))
    sides = (flat[::2], flat[1::2]) if interleaved else (flat[:half], flat[half:])
    return list(zip(*sides, strict=True))[::-1]


def _pad_of_1x(input_x: Tensor, paddings: Paddings) -> Tensor:
    return _pad("pad", input_x, _pair_per_axis("pad", input_x, paddings, True), "constant")


@check.formerly(_pad_of_1x, "paddings")
def pad(
    input_x: Tensor, padding: Paddings, mode: str = "constant", value: MaybeOperand = None
) -> Tensor:
    """Pad with flat (before, after) widths from the last axis on, or with a pair per axis."""
    check.one_of("pad", "mode", mode, ("constant", "reflect", "replicate", "circular"))
    if mode != "constant" and value not in (None, 0):
        raise ValueError(check.rule("pad", f"mode '{mode}' takes no value, but got {value}"))
    check.typed("pad", "padding", padding, tuple, list, Tensor)
    padding = padding.tolist() if isinstance(padding, Tensor) else padding
    if len(padding) > 0 and isinstance(padding[0], tuple | list):
        widths = _pair_per_axis("pad", input_x, padding, True)
    else:
        widths = _flat_pairs("pad", padding)
    return _pad("pad", input_x, widths, "edge" if mode == "replicate" else mode, value)


def mirror_pad(input_x: Tensor, paddings: Paddings, mode: str) -> Tensor:
    """Pad with a mirror image, which repeats the edge if 'SYMMETRIC' and not if 'REFLECT'."""
    check.one_of("MirrorPad", "mode", mode, ("REFLECT", "SYMMETRIC"))
    return _pad("MirrorPad", input_x, _pair_per_axis("MirrorPad", input_x, paddings), mode.lower())


def padding(x: Tensor, pad_dim_size: int = 8) -> Tensor:
    """Extend a last axis of size 1 to `pad_dim_size` with zeros."""
    require_rank("Padding", "x", x, 2, math.inf)
    check.one_of("Padding", "x.shape[-1]", x.shape[-1], [1])
    extra = check.integer("Padding", "pad_dim_size", pad_dim_size, 1) - 1
    return _pad("Padding", x, [(0, extra)], "constant")


@_primitive(check=lambda op: _pairs("Pad", op.paddings))
def Pad(input_x: Tensor, *, paddings: tuple[Sequence[int], ...]) -> Tensor:
    """Pad with zeros, given a (before, after) pair per axis.

    No width may be negative. For other values, or for borders that mirror or repeat, see `ops.pad`.

    >>> pad = ops.Pad(((1, 0), (0, 2)))
    >>> pad(Tensor([[1, 2]])).tolist()
    [[0, 0, 0, 0], [1, 2, 0, 0]]
    """
    require_rank("Pad", "input_x", input_x, 0, len(paddings))
    return _pad("Pad", input_x, paddings, "constant")


@_primitive
def PadV3(
    x: Tensor,
    paddings: Paddings,
    constant_value: MaybeOperand = None,
    *,
    mode: Literal["constant", "reflect", "edge", "circular"] = "constant",
    paddings_contiguous: bool = True,
) -> Tensor:
    """Pad with flat widths from the last axis on: in pairs, or all starts and then all ends."""
    widths = _flat_pairs("PadV3", paddings, paddings_contiguous)
    return _pad("PadV3", x, widths, mode, constant_value)


@_primitive
def MirrorPad(
    input_x: Tensor, paddings: Paddings, *, mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT"
) -> Tensor:
    """Pad with a mirror image, which repeats the edge if 'SYMMETRIC' and not if 'REFLECT'."""
    return mirror_pad(input_x, paddings, mode)


Padding = _primitive(padding, "Padding", attributes_from="pad_dim_size")
