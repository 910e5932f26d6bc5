"""Borders, by each of NumPy's rules."""

from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import MaybeOperand, Operand
from sporeling.common.tensor import Tensor
from sporeling.numpy._indexing import apply_along_axis
from sporeling.numpy._operands import as_floats, as_tensor
from sporeling.ops.machinery._numeric import positions, precise, require_room

_Filler = Callable[..., Tensor | None]
_COPYING = ("edge", "wrap", "reflect", "symmetric")
_STATISTICS = {
    "maximum": lambda x: _core.amax(x, -1, True),
    "minimum": lambda x: _core.amin(x, -1, True),
    "mean": lambda x: _core.mean(as_floats(x), -1, True),
    "median": lambda x: _core.unsqueeze(ops.quantile(as_floats(x), 0.5, -1), -1),
}
_MODES = ("constant", "empty", "linear_ramp", *_COPYING, *_STATISTICS)


def _per_side(name: str, value: object, rank: int) -> list[list[Any]]:
    """Spread a value, a pair or a pair per axis to (before, after) for each axis."""

    def spread(items: object, count: int) -> list[Any]:
        items = items if isinstance(items, tuple | list) else [items]
        if len(items) not in (1, count):
            found = f"'{name}' must be one value, a pair or {rank} pairs, but got {value}"
            raise ValueError(check.rule("pad", found))
        return list(items) if len(items) == count else list(items) * count

    value = value.tolist() if hasattr(value, "tolist") else value
    nested = isinstance(value, tuple | list) and any(isinstance(v, tuple | list) for v in value)
    return [spread(sides, 2) for sides in spread(value if nested else [value], rank)]


def _copied(x: Tensor, before: int, after: int, mode: str, odd: bool) -> Tensor:
    """Extend the last axis with its own elements."""
    length = x.shape[-1]
    places = positions(before + length + after, x) - before
    if mode == "edge" or length == 1:
        return _core.take(x, _core.clamp(places, 0, length - 1), -1)
    if mode == "wrap":
        return _core.take(x, places % length, -1)
    repeats_edge = int(mode == "symmetric")
    period = 2 * (length - 1 + repeats_edge)
    phase = places % period
    mirrored = phase >= length
    values = _core.take(x, _core.where(mirrored, period - repeats_edge - phase, phase), -1)
    if not odd:
        return values
    first, last = x[..., :1], x[..., -1:]
    rise = _core.cast(places // period, x.dtype) * 2 * (last - first)
    return _core.where(mirrored, 2 * last - values, values) + rise


def _computed(x: Tensor, widths: list[int], mode: str, options: list[Any]) -> Tensor:
    """Extend the last axis with a constant, a ramp or a statistic on each side."""
    borders = []
    for side, (width, option) in enumerate(zip(widths, options, strict=True)):
        if mode == "constant":
            border = _core.tensor_like(option, x)
        elif mode == "linear_ramp":
            edge = precise(x[..., -1:] if side else x[..., :1])
            ramp = option + (edge - option) / width * precise(positions(width, x))
            border = _core.flip(ramp, -1) if side else ramp
        else:
            n = check.integer("pad", "stat_length", x.shape[-1] if option is None else option, 1)
            border = _STATISTICS[mode](x[..., -n:] if side else x[..., :n])
        if border.dtype.is_floating_point and not x.dtype.is_floating_point:
            border = _core.floor(border) if mode == "linear_ramp" else _core.round(border)
        borders.append(_core.broadcast_to(_core.cast(border, x.dtype), (*x.shape[:-1], width)))
    return _core.concat([borders[0], x, borders[1]], -1)


def _filled_by(
    function: _Filler, x: Tensor, widths: list[list[int]], options: dict[str, object]
) -> Tensor:
    """Have `function(vector, widths, axis, options)` fill or replace each padded vector."""

    def fill(vector: Tensor, axis: int) -> Tensor:
        result = function(vector := _core.clone(vector), tuple(widths[axis]), axis, options)
        return vector if result is None else result

    for axis in range(x.ndim):
        x = apply_along_axis(fill, axis, x, axis)
    return x


def pad(
    arr: Operand,
    pad_width: Operand,
    mode: str | _Filler = "constant",
    stat_length: MaybeOperand = None,
    constant_values: Operand = 0,
    end_values: Operand = 0,
    reflect_type: str = "even",
    **kwargs: object,
) -> Tensor:
    """Add a border: one width, a (before, after) pair, or a pair per axis. Modes are NumPy's."""
    x = as_tensor(arr)
    pairs = _per_side("pad_width", pad_width, x.ndim)
    widths = [[check.integer("pad", "pad_width", n) for n in sides] for sides in pairs]
    before, after = ([sides[i] for sides in widths] for i in (0, 1))
    if callable(mode):
        return _filled_by(mode, _core.pad(x, before, after, 0), widths, kwargs)
    check.one_of("pad", "mode", mode, _MODES)
    odd = check.one_of("pad", "reflect_type", reflect_type, ("even", "odd")) == "odd"
    if mode == "empty" or (mode == "constant" and isinstance(constant_values, int | float)):
        return _core.pad(x, before, after, constant_values if mode == "constant" else 0)
    require_room([n + sum(sides) for n, sides in zip(x.shape, widths, strict=True)], x.dtype, x)
    name, option = {
        "constant": ("constant_values", constant_values),
        "linear_ramp": ("end_values", end_values),
    }.get(mode, ("stat_length", stat_length))
    for axis, options in enumerate(_per_side(name, option, x.ndim)):
        if not any(widths[axis]):
            continue
        if x.shape[axis] == 0 and mode != "constant":
            found = f"mode '{mode}' needs elements to extend, but got shape {x.shape}"
            raise ValueError(check.rule("pad", found))
        x = _core.move_axis(x, axis, -1)
        if mode in _COPYING:
            x = _copied(x, before[axis], after[axis], mode, odd)
        else:
            x = _computed(x, widths[axis], mode, options)
        x = _core.move_axis(x, -1, axis)
    return _core.clone(x) if x is arr else x
