"""Running several transforms of an 8-bit image in one pass, through a table of its 256 levels."""

import functools
from typing import TypeVar

import numpy as np

from sporeling import _core
from sporeling.dataset._blocks import Column, Deferred
from sporeling.dataset.transforms._base import Operation, StackTransform, takes_stacks

T = TypeVar("T")

_MOST_CHANNELS = 4
# Smaller images are quicker to copy once more than to handle one by one.
_DEFERRED_BYTES = 1 << 14


class LevelTransform(StackTransform):
    """A transform in which each value of the result follows from one value and its channel."""

    def _channels_after(self, axis: int) -> int | None:
        """Tell where channels on `axis` (-1 or -3) end up, or None if the above does not hold."""
        return axis


def _write(stack: np.ndarray, table: np.ndarray, axis: int, result: np.ndarray) -> None:
    _core.look_up_levels(stack, table, result if axis == -1 else result.transpose(0, 2, 3, 1))


class Tabulated(LevelTransform):
    """A run of such transforms, which makes its table by applying them to every level."""

    def __init__(self, steps: list[LevelTransform], axis: int) -> None:
        self.steps, self.axis = steps, axis
        self._tables: dict[int, np.ndarray | None] = {}

    def _in_turn(self, stack: np.ndarray) -> np.ndarray:
        return functools.reduce(lambda values, step: step._apply_stack(values), self.steps, stack)

    def _table(self, stack: np.ndarray) -> np.ndarray | None:
        if stack.dtype != np.uint8 or stack.ndim != 4 or not stack.size:
            return None
        if (channels := stack.shape[-1]) not in self._tables and channels <= _MOST_CHANNELS:
            self._in_turn(stack[:1])  # so that an error speaks of the image
            levels = np.arange(256, dtype=np.uint8).repeat(channels).reshape(1, 1, 256, channels)
            with np.errstate(all="ignore"):  # The image may not have the levels that overflow.
                table = np.moveaxis(self._in_turn(levels), self.axis, 0).copy()
            self._tables[channels] = table if table.dtype.kind in "biuf" else None
        return self._tables.get(channels)

    def _shape(self, stack: np.ndarray) -> tuple[int, ...]:
        return (stack if self.axis == -1 else stack.transpose(0, 3, 1, 2)).shape[1:]

    def _apply_stack(self, stack: np.ndarray) -> np.ndarray:
        if (table := self._table(stack)) is None:
            return self._in_turn(stack)
        result = np.empty((len(stack), *self._shape(stack)), table.dtype)
        _write(stack, table, self.axis, result)
        return result

    def deferred(self, stack: np.ndarray) -> Column:
        """Do as `_apply_stack`, but leave it to `batch` to write large images, in their place."""
        if stack[:1].nbytes < _DEFERRED_BYTES or (table := self._table(stack)) is None:
            return self._apply_stack(stack)
        writers = (functools.partial(_write, image, table, self.axis) for image in stack[:, None])
        return [Deferred(self._shape(stack), table.dtype, stack[0].nbytes, x) for x in writers]


def tabulated(steps: list[tuple[Operation, T]]) -> list[tuple[Operation, T]]:
    """Join each run of transforms that one table can stand for. The run keeps its last tag."""
    result: list[tuple[Operation, T]] = []
    for operation, tag in steps:
        if isinstance(operation, LevelTransform) and takes_stacks(operation):
            last = result[-1][0] if result else None
            if isinstance(last, Tabulated) and (axis := operation._channels_after(last.axis)):
                result[-1] = Tabulated([*last.steps, operation], axis), tag
                continue
            if axis := operation._channels_after(-1):
                operation = Tabulated([operation], axis)
        result.append((operation, tag))
    return result
