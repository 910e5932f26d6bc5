"""Layers that pad."""

import math
from collections.abc import Sequence

from sporeling import _arguments as check
from sporeling import ops
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._settings import describe


class Pad(Cell):
    """Pads with zeros or by mirroring. `paddings` is a tuple of (before, after) for each axis.

    `mode` is 'CONSTANT' for zeros, 'REFLECT' to mirror about the edge, or 'SYMMETRIC' to mirror the
    edge too.

    >>> x = Tensor([[1.0, 2.0, 3.0]])
    >>> nn.Pad(((0, 0), (2, 1)))(x).tolist()
    [[0.0, 0.0, 1.0, 2.0, 3.0, 0.0]]
    >>> nn.Pad(((0, 0), (2, 1)), "REFLECT")(x).tolist()
    [[3.0, 2.0, 1.0, 2.0, 3.0, 2.0]]
    """

    def __init__(self, paddings: tuple[Sequence[int], ...], mode: str = "CONSTANT") -> None:
        super().__init__()
        self.mode = check.one_of(self, "mode", mode, ["CONSTANT", "REFLECT", "SYMMETRIC"])
        self.paddings = check.typed(self, "paddings", paddings, tuple)
        if any(len(pair) != 2 for pair in paddings):
            raise ValueError(check.rule(self, f"'paddings' must hold pairs, but got {paddings}"))
        self.pad = ops.Pad(paddings) if mode == "CONSTANT" else ops.MirrorPad(mode)

    def construct(self, x: Tensor) -> Tensor:
        return self.pad(x) if self.mode == "CONSTANT" else self.pad(x, self.paddings)


class _PadNd(Cell):
    """Pads the last axes. `padding` is one amount, or (before, after) for each, last axis first."""

    _axes: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        check.typed(self, "padding", padding, int, tuple, list)
        amounts = (padding,) * 2 * self._axes if isinstance(padding, int) else padding
        self.padding = tuple(check.integer(self, "padding", n, -math.inf) for n in amounts)
        pairs, odd = divmod(len(self.padding), 2)
        if odd or not (1 if self._mode == "constant" else self._axes) <= pairs <= self._axes:
            rule = f"'padding' must hold {2 * self._axes} amounts, but got {padding}"
            raise ValueError(check.rule(self, rule))

    def construct(self, x: Tensor) -> Tensor:
        return ops.pad(x, self.padding, self._mode, self.value)

    def extend_repr(self) -> str:
        return describe(self, "padding")


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = check.typed(self, "value", value, int, float)


class ConstantPad1d(_ConstantPadNd):
    """Pads the last axis with `value`."""

    _axes = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads the last two axes with `value`."""

    _axes = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads the last three axes with `value`."""

    _axes = 3


class ZeroPad1d(_PadNd):
    """Pads the last axis with zeros."""

    _axes = 1


class ZeroPad2d(_PadNd):
    """Pads the last two axes with zeros."""

    _axes = 2


class ZeroPad3d(_PadNd):
    """Pads the last three axes with zeros."""

    _axes = 3


class ReflectionPad1d(_PadNd):
    """Pads the last axis by mirroring about the edge."""

    _axes = 1
    _mode = "reflect"


class ReflectionPad2d(_PadNd):
    """Pads the last two axes by mirroring about the edge."""

    _axes = 2
    _mode = "reflect"


class ReflectionPad3d(_PadNd):
    """Pads the last three axes by mirroring about the edge."""

    _axes = 3
    _mode = "reflect"


class ReplicationPad1d(_PadNd):
    """Pads the last axis by repeating the edge."""

    _axes = 1
    _mode = "replicate"


class ReplicationPad2d(_PadNd):
    """Pads the last two axes by repeating the edge."""

    _axes = 2
    _mode = "replicate"


class ReplicationPad3d(_PadNd):
    """Pads the last three axes by repeating the edge."""

    _axes = 3
    _mode = "replicate"
