"""The last call of a Cell under `set_grad()`, for the gradient call that follows it."""

import inspect
import threading
from collections.abc import Sequence

from sporeling import _core
from sporeling._autograd.cell_state import called_cells, contents
from sporeling._autograd.recording import Call, Recording
from sporeling._autograd.trees import INPUT_KINDS, tensors_in
from sporeling.common.tensor import Tensor


def _holds_list(value: object) -> bool:
    if isinstance(value, INPUT_KINDS):
        return False
    return any(map(_holds_list, value)) if isinstance(value, tuple) else bool(tensors_in(value))


class KeptForward:
    """Makes a call, records it, and knows whether a later call would compute the same."""

    def __init__(self, call: Call, weights: Sequence[Tensor]) -> None:
        args = call.values
        # Following a tensor in a list would take a copy of the caller's list.
        positions = [i for i, arg in enumerate(args) if not _holds_list(arg)]
        thread = threading.get_ident()
        try:
            cells = called_cells[thread] = {}
            self.recording, read = _core.call_noting_reads(
                lambda: Recording(call.by_position, args, positions, weights, writable=True)
            )
        finally:
            called_cells.pop(thread, None)
        # Memory that the call wrote, such as moving statistics, may move on again with another.
        self._memory = [*read, *map(_core.stop_gradient, (*tensors_in(args), *weights))]
        self._arguments = contents((*call.names, *args))
        self._cells = list(cells.values())
        self._versions = [x._version for x in self._memory]
        # A write through NumPy counts no version.
        self._shared = [(x, _core.clone(x)) for x in read if x._exposed]
        self._state = self._current_state()

    def _current_state(self) -> list[object]:
        found: list[object] = []
        for cell in self._cells:
            # In the place of the forward that it keeps, which is no input of any.
            construct = inspect.unwrap(type(cell).construct)  # type: ignore[attr-defined]
            found += contents(vars(cell) | {"_kept_forward": construct})
        return found

    def serves(self, call: Call, positions: Sequence[int], weights: Sequence[Tensor]) -> bool:
        """Return whether this can answer for `call`: nothing that it read has changed."""
        return (
            _core.all_same(contents((*call.names, *call.values)), self._arguments)
            and self.recording.follows(positions, weights)
            and self._versions == [x._version for x in self._memory]
            and not any(_core.any(x != was, None, False) for x, was in self._shared)
            and _core.all_same(self._current_state(), self._state)
        )
