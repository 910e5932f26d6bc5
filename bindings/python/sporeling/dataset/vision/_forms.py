"""The forms in which image transforms take sizes, ranges and colours."""

from collections.abc import Sequence

import numpy as np

from sporeling import _arguments as check

Size = int | Sequence[int]
Fill = int | Sequence[int]
Range = Sequence[float]
MAX_SIDE = 1 << 24


def pair(owner: object, name: str, value: Size, low: int = 1) -> tuple[int, int]:
    """Accept two integers, or one for both."""
    both = value if isinstance(value, list | tuple) else (value, value)
    if len(both) != 2:
        raise TypeError(check.rule(owner, f"'{name}' must be an int or two, but got {value}"))
    first, second = (check.integer(owner, name, item, low, MAX_SIDE) for item in both)
    return first, second


def span(
    owner: object, name: str, value: Range, low: float = -np.inf, high: float = np.inf
) -> tuple[float, float]:
    """Accept a range (least, most) that lies between `low` and `high`."""
    if len(check.typed(owner, name, value, list, tuple)) != 2:
        raise TypeError(check.rule(owner, f"'{name}' must be (least, most), but got {value}"))
    least = check.number(owner, name, value[0], low, high)
    return least, check.number(owner, name, value[1], least, high)


def span_around(
    owner: object,
    name: str,
    value: float | Range,
    center: float,
    low: float = -np.inf,
    high: float = np.inf,
) -> tuple[float, float]:
    """Accept a range, or one number for that far to each side of `center`."""
    if not isinstance(value, list | tuple):
        reach = check.number(owner, name, value, 0, high - center)
        value = max(center - reach, low), center + reach
    return span(owner, name, value, low, high)


def color(owner: object, value: Fill) -> tuple[int, ...]:
    """Accept a grey level or (red, green, blue)."""
    levels = value if isinstance(value, list | tuple) else (value,) * 3
    if len(levels) != 3:
        raise TypeError(check.rule(owner, f"'fill_value' must be an int or three, not {value}"))
    return tuple(check.integer(owner, "fill_value", level, 0, 255) for level in levels)


def sides_of(owner: object, padding: Size) -> tuple[int, ...]:
    """Accept one width, (horizontal, vertical), or (left, top, right, bottom)."""
    widths = tuple(padding) if isinstance(padding, list | tuple) else (padding,) * 4
    if len(widths) not in (2, 4):
        raise ValueError(check.rule(owner, f"'padding' must hold 2 or 4 widths, but got {padding}"))
    return tuple(check.integer(owner, "padding", width, 0, MAX_SIDE) for width in (widths * 2)[:4])
