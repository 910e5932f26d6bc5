"""The `repr` of a tensor, in MindSpore's format."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sporeling import _core
from sporeling.common import dtype as mstype

if TYPE_CHECKING:
    from sporeling._core import Tensor

# A long axis shows this many entries at each end.
_EDGE = 3
# Beyond this, even a vector is shortened.
_LONGEST_VECTOR = 1000


def _edges(x: "Tensor") -> "Tensor":
    """Cut each long axis down to its ends, with one entry between them to stand for the rest."""
    for axis, size in enumerate(x.shape):
        if size > 2 * _EDGE:
            ends = [_core.narrow(x, axis, 0, _EDGE + 1), _core.narrow(x, axis, -_EDGE, _EDGE)]
            x = _core.concat(ends, axis)
    return x


def _nested(rows: list[Any], cell: Callable[[Any], str], depth: int) -> str:
    cut = len(rows) > 2 * _EDGE
    if not isinstance(rows[0], list):
        cells = [cell(value) for value in rows]
        if cut:
            return f"[{', '.join(cells[:_EDGE])} ... {', '.join(cells[-_EDGE:])}]"
        return f"[{', '.join(cells)}]"
    parts = [_nested(row, cell, depth + 1) + "," for row in rows]
    if cut:
        parts[_EDGE] = "..."
    return "[" + ("\n" + " " * depth).join(parts)[:-1] + "]"


def _values(x: "Tensor") -> str:
    if x.ndim == 0:
        value = _core.item(x)
        return f" {value:g}" if isinstance(value, float | complex) else f" {value}"
    if x.size == 0:
        return " " if x.ndim == 1 else "\n"
    whole = x.ndim == 1 and x.size <= _LONGEST_VECTOR
    shown = x if whole else _edges(x)
    flat = shown.reshape(-1).tolist()
    if x.dtype.is_floating_point:
        pattern = "{:11.4e}" if x.dtype.itemsize == 2 else "{:15.8e}"
    elif x.dtype.is_complex:
        pattern = "{:g}"
    else:
        width = 5 if x.dtype is mstype.bool_ else max(len(str(value)) for value in flat)
        pattern = f"{{!s:>{width}}}"
    if not whole:
        return (" " if x.ndim == 1 else "\n") + _nested(shown.tolist(), pattern.format, 1)
    per_line = 24 if isinstance(x.dtype, mstype.Int | mstype.UInt) else 12
    lines = (flat[i : i + per_line] for i in range(0, len(flat), per_line))
    return " [" + ", \n ".join(", ".join(map(pattern.format, line)) for line in lines) + "]"


def describe(x: "Tensor") -> str:
    """Return the shape, the dtype and the values, shortened if they are many."""
    values = _values(_core.stop_gradient(x))
    return f"Tensor(shape={list(x.shape)}, dtype={x.dtype}, value={values})"
