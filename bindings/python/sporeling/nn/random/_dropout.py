"""Layers that drop values at random while training."""

import functools

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._settings import describe
from sporeling.ops.machinery._layer_support import overwrite


class Dropout(Cell):
    """While training, zeroes elements at random and scales up the rest, so that the mean stays.

    The first argument is the share to keep. `p`, the share to drop, overrides it, so write
    `Dropout(p=0.1)`. Until `set_train()`, the input passes unchanged.

    >>> dropout = nn.Dropout(p=0.75).set_train()
    >>> sorted(set(dropout(ops.ones(1000)).tolist()))
    [0.0, 4.0]
    """

    def __init__(
        self, keep_prob: float = 0.5, p: float | None = None, dtype: mstype.Type = mstype.float32
    ) -> None:
        super().__init__()
        self.keep_prob = keep_prob
        # MindSpore 1.x had `dtype` in second place.
        self.p = p = None if isinstance(p, mstype.Type) else p
        check.number(self, *(("keep_prob", keep_prob) if p is None else ("p", p)), 0, 1)
        if self._drop == 1:
            found = f"keep_prob={keep_prob}" if p is None else f"p={p}"
            raise ValueError(check.rule(self, f"some elements must be kept, but got {found}"))

    @property
    def _drop(self) -> float:
        # Read at each call, since programs change either attribute of a finished model.
        return 1 - self.keep_prob if self.p is None else self.p

    @functools.cached_property
    def dropout(self) -> ops.Primitive:
        """The primitive that subclasses expect to inherit."""
        return ops.Dropout(1.0 - self._drop)

    def construct(self, x: Tensor) -> Tensor:
        return _core.dropout(x, self._drop, None)[0] if self.training and self._drop else x

    def extend_repr(self) -> str:
        return describe(self, "keep_prob" if self.p is None else "p")


class _RandomDrop(Cell):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = check.number(self, "p", p, 0, 1)

    def extend_repr(self) -> str:
        return describe(self, "p")


class Dropout1d(_RandomDrop):
    """While training, zeroes whole channels of (N, C, L) with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.dropout1d(x, self.p) if self.training and self.p else x


class Dropout2d(_RandomDrop):
    """While training, zeroes whole channels of (N, C, H, W) with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.dropout2d(x, self.p) if self.training and self.p else x


class Dropout3d(_RandomDrop):
    """While training, zeroes whole channels of (N, C, D, H, W) with probability `p`."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.dropout3d(x, self.p) if self.training and self.p else x


class _DropInPlace(_RandomDrop):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(p)
        self.inplace = inplace


class DropoutExt(_DropInPlace):
    """While training, zeroes elements with probability `p` and scales up the rest."""

    def construct(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        return overwrite(input, _core.dropout(input, self.p, None)[0], self.inplace)


class Dropout2dExt(_DropInPlace):
    """While training, zeroes whole channels with probability `p` and scales up the rest."""

    def construct(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        return overwrite(input, ops.dropout2d(input, self.p), self.inplace)
