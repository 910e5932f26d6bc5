"""Layers that move elements without changing them."""

from collections.abc import Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core, ops
from sporeling.common._types import Ints
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell


class Identity(Cell):
    """Returns its input, and ignores the arguments that it is made with.

    >>> x = Tensor([1.0, 2.0])
    >>> nn.Identity()(x) is x
    True
    """

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def construct(self, input: object) -> Any:
        return input


class Flatten(Cell):
    """Merges the axes from `start_dim` to `end_dim`, by default all but the batch's.

    With those defaults, a vector becomes a column.

    >>> nn.Flatten()(ops.ones((2, 3, 4))).shape
    (2, 12)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = check.typed(self, "start_dim", start_dim, int)
        self.end_dim = check.typed(self, "end_dim", end_dim, int)

    def construct(self, x: Tensor) -> Tensor:
        check.typed(self, "x", x, Tensor)
        if x.ndim == 1 and (self.start_dim, self.end_dim) == (1, -1):
            return _core.unsqueeze(x, 1)
        return _core.flatten(x, self.start_dim, self.end_dim)


class Unflatten(Cell):
    """Splits `axis` into axes of the sizes `unflattened_size`."""

    def __init__(self, axis: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.axis = check.typed(self, "axis", axis, int)
        self.unflattened_size = check.typed(self, "unflattened_size", unflattened_size, list, tuple)

    def construct(self, input_x: Tensor) -> Tensor:
        axis = _core.wrap_axis("Unflatten", self.axis, input_x.ndim)
        shape = input_x.shape
        return _core.reshape(input_x, (*shape[:axis], *self.unflattened_size, *shape[axis + 1 :]))


class ChannelShuffle(Cell):
    """Deals the channels of `groups` groups out in turn."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = check.integer(self, "groups", groups, 1)

    def construct(self, x: Tensor) -> Tensor:
        check.integer(self, "the rank of the input", check.typed(self, "x", x, Tensor).ndim, 3)
        batch, channels, *rest = x.shape
        grouped = _core.reshape(x, (batch, self.groups, channels // self.groups, *rest))
        return _core.flatten(_core.transpose(grouped, 1, 2), 1, 2)


class PixelShuffle(Cell):
    """Turns channels into rows and columns, `upscale_factor` times as many of each."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def construct(self, input: Tensor) -> Tensor:
        return ops.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Cell):
    """The inverse of PixelShuffle."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def construct(self, input: Tensor) -> Tensor:
        return ops.pixel_unshuffle(input, self.downscale_factor)


class Roll(Cell):
    """Shifts elements along `axis`, and brings those that fall off back at the other end."""

    def __init__(self, shift: Ints, axis: Ints) -> None:
        super().__init__()
        self.shift = check.typed(self, "shift", shift, int, tuple, list)
        self.axis = check.typed(self, "axis", axis, int, tuple, list)

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.roll(input_x, self.shift, self.axis)


class TimeDistributed(Cell):
    """Applies `layer` to each step along `time_axis`.

    With `reshape_with_axis`, the steps are merged into that axis and `layer` runs once. The result
    then has its time axis next to that one.
    """

    def __init__(
        self, layer: Cell | ops.Primitive, time_axis: int, reshape_with_axis: int | None = None
    ) -> None:
        super().__init__()
        self.layer = check.typed(self, "layer", layer, Cell, ops.Primitive)
        self.time_axis = check.typed(self, "time_axis", time_axis, int)
        self.reshape_with_axis = check.typed(
            self, "reshape_with_axis", reshape_with_axis, int, type(None)
        )

    def construct(self, inputs: Tensor) -> Tensor:
        check.typed(self, "inputs", inputs, Tensor)
        check.integer(self, "the rank of the input", inputs.ndim, 3)
        time = _core.wrap_axis(self.cls_name, self.time_axis, inputs.ndim)
        if self.reshape_with_axis is None:
            return _core.stack([self.layer(step) for step in _core.unbind(inputs, time)], time)
        partner = _core.wrap_axis(self.cls_name, self.reshape_with_axis, inputs.ndim)
        if partner == time:
            raise ValueError(check.rule(self, f"the two axes must differ, but got {time} twice"))
        merged = partner - (partner > time)
        beside = _core.move_axis(inputs, time, merged + (partner < time))
        outputs = self.layer(_core.flatten(beside, merged, merged + 1))
        before, after = outputs.shape[:merged], outputs.shape[merged + 1 :]
        return _core.reshape(outputs, (*before, *beside.shape[merged : merged + 2], *after))
