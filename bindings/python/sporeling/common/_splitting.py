"""Where the lower floors hand over to `parallel`, while a model is split among ranks."""

from collections.abc import Callable, Sequence
from typing import Protocol

from sporeling import _core
from sporeling.common.tensor import Tensor

# For each: the axis, in how many runs, and the stride and the count of the rank's digit that picks
# a piece of each run. See programs/sharding/cuts.h.
Cuts = tuple[tuple[int, int, int, int], ...]
Gradients = tuple[Tensor, ...]


class Splitter(Protocol):
    def is_outside(self) -> bool:
        """Return whether a call by this thread would be the outermost one."""

    def call(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        """Make the outermost call."""

    def prepare(self, query: object, targets: Sequence[Tensor]) -> None:
        """Learn of a backward pass that is about to begin."""

    def finish(
        self, outputs: Sequence[Tensor], targets: Sequence[Tensor], found: Gradients, inputs: int
    ) -> Gradients:
        """Return the gradients of a query, of which the first `inputs` are not of weights."""


class _Hook:
    splitter: Splitter | None = None
    # How many `no_init_parameters` blocks are open
    deferrals = 0


hook = _Hook()


def device_of_first_values() -> Tensor | None:
    """Return where an initializer works. The split device makes no value until its cut is known."""
    return _core.on_split_device() if hook.splitter or hook.deferrals else None


def shape_of_slice(shape: Sequence[int], cuts: Cuts) -> tuple[int, ...]:
    """Return the shape that a rank holds."""
    sizes = list(shape)
    for axis, _, _, count in cuts:
        sizes[axis] //= count
    return tuple(sizes)
