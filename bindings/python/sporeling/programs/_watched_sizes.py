"""Sizes that note what a program compares them with, so that an export can try the other side."""

import operator
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

from sporeling import _core
from sporeling.common.tensor import _Shape
from sporeling.notebook._watching import _PACKAGE

# For a comparison, whose turn is the difference of its sides
AROUND_EQUAL = -1, 0, 1


class Turn(NamedTuple):
    """A number that depends on sizes, and values of it near which the program may change course."""

    value: float
    near: tuple[float, ...]
    # If so, the values are those around this one. Otherwise they hold only while they stay put.
    repeats: bool = False


class _Thread(threading.local):
    turns: list[Turn] | None = None


thread = _Thread()


def _note(turn: Turn) -> None:
    if thread.turns is not None and not sys._getframe(2).f_code.co_filename.startswith(_PACKAGE):
        thread.turns.append(turn)


def _comparing(relation: Callable[[float, float], bool]) -> Callable[[int, object], bool]:
    def compare(self: int, other: object) -> bool:
        if not isinstance(other, int | float):
            return NotImplemented
        _note(Turn(float(self) - float(other), AROUND_EQUAL))
        return relation(float(self), float(other))

    return compare


def _computing(name: str) -> Callable[[int, object], object]:
    def compute(self: int, other: object) -> object:
        result = getattr(int, name)(self, other)
        if name.startswith(("__mod", "__floordiv", "__truediv")) and result is not NotImplemented:
            size, period = int(self), max(abs(int(other)), 1)  # type: ignore[call-overload]
            below = size // period * period
            above = below + period
            near = above, above + 1, above + period + 2, below, below - 1, below - period - 2
            _note(Turn(size, near, True))
        return _Size(result) if type(result) is int else result

    return compute


class _Size(int):
    __hash__ = int.__hash__

    def __neg__(self) -> "_Size":
        return _Size(-int(self))

    def __reduce__(self) -> tuple[object, ...]:
        return int, (int(self),)


for _name in "lt le eq ne gt ge".split():
    setattr(_Size, f"__{_name}__", _comparing(getattr(operator, _name)))
for _name in "add radd sub rsub mul rmul mod floordiv truediv".split():
    setattr(_Size, f"__{_name}__", _computing(f"__{_name}__"))


def _watched(shape: _Shape) -> _Shape:
    # Our own choices by size give the same results either way.
    if thread.turns is None or sys._getframe(1).f_code.co_filename.startswith(_PACKAGE):
        return shape
    return _Shape(map(_Size, shape))


_core.watch_shapes(_watched)
