"""Hooks that see what each operation of a `map` takes and gives, in the debug mode."""

import abc
from collections.abc import Sequence

import numpy as np

__all__ = ["DebugHook", "PrintDataHook", "PrintMetaDataHook"]


class DebugHook(abc.ABC):
    """The base of hooks for `config.set_debug_mode`. A subclass gives `compute`.

    `prev_op_name` names the operation, and `is_first_op` tells that the values are the input of a
    `map`, not an output.

    >>> class Largest(dataset.debug.DebugHook):
    ...     def compute(self, columns):
    ...         print(columns[0].max())
    >>> dataset.config.set_debug_mode(True, [Largest()])
    >>> _ = list(dataset.NumpySlicesDataset([[2, 3]]).map(np.square))
    [Dataset debugger] Print the [INPUT] of the operation [square].
    3
    [Dataset debugger] Print the [OUTPUT] of the operation [square].
    9
    """

    prev_op_name: str | None = None
    is_first_op = False

    def __init__(self, prev_op_name: str | None = None) -> None:
        self.prev_op_name = prev_op_name

    def __call__(self, *columns: object) -> tuple[object, ...]:
        side = "INPUT" if self.is_first_op else "OUTPUT"
        print(f"[Dataset debugger] Print the [{side}] of the operation [{self.prev_op_name}].")
        self.compute(columns)
        return columns

    @abc.abstractmethod
    def compute(self, columns: Sequence[object], /) -> object:
        """Look at the values of one row. The result is ignored."""

    def set_previous_op_name(self, prev_op_name: str) -> None:
        """Name the operation whose values come next."""
        self.prev_op_name = prev_op_name

    def set_is_first(self, is_first_op: bool) -> None:
        """Say whether the values that come next are the input of a `map`."""
        self.is_first_op = is_first_op


class PrintMetaDataHook(DebugHook):
    """Prints the dtype and the shape of each column. It is the default hook.

    >>> _ = dataset.debug.PrintMetaDataHook("Resize")(np.zeros((2, 3), np.uint8))
    [Dataset debugger] Print the [OUTPUT] of the operation [Resize].
    Column 0. The dtype is [uint8]. The shape is [(2, 3)].
    """

    def compute(self, columns: Sequence[object], /) -> None:
        """Print a line for each column."""
        for index, array in enumerate(map(np.asarray, columns)):
            print(f"Column {index}. The dtype is [{array.dtype}]. The shape is [{array.shape}].")


class PrintDataHook(DebugHook):
    """Prints the value of each column.

    >>> _ = dataset.debug.PrintDataHook("Resize")(np.array(7))
    [Dataset debugger] Print the [OUTPUT] of the operation [Resize].
    Column 0. The data is [7].
    """

    def compute(self, columns: Sequence[object], /) -> None:
        """Print a line for each column."""
        for index, value in enumerate(columns):
            print(f"Column {index}. The data is [{value}].")
