"""The last call of a Cell under `set_grad()`, for the gradient call that follows it."""

import contextlib
import dis
import functools
import inspect
import operator
import threading
import types
from collections.abc import Sequence

from sporeling import _core
from sporeling._autograd.recording import Call, Recording
from sporeling._autograd.trees import INPUT_KINDS, tensors_in
from sporeling.common.tensor import Tensor

# How far into a Cell's attributes a change is seen: a setting of a config in a list is at 3.
_DEPTH = 3
_ATOMS = (int, float, str, type(None))
_LEAVES = (*_ATOMS, Tensor, types.ModuleType)

# By thread, the Cells that the forward being kept has called. Empty at all other times.
called_cells: dict[int, dict[int, object]] = {}


def note_call(cell: object) -> None:
    """Make the forward that this thread is keeping, if any, depend on the attributes of `cell`."""
    if (cells := called_cells.get(threading.get_ident())) is not None:
        cells[id(cell)] = cell


@functools.lru_cache(1024)
def _global_names(code: types.CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def _outer_variables(function: types.FunctionType) -> list[object]:
    found = list(map(function.__globals__.get, _global_names(function.__code__)))
    for variable in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It has no value yet.
            found.append(variable.cell_contents)
    return found


def _contents(value: object, depth: int, found: list[object]) -> list[object]:
    """Add to `found` all that `value` holds. Cells, classes and tensors count as themselves."""
    if isinstance(value, dict):
        members = [*value, *value.values()]
    elif isinstance(value, tuple | list | set):
        members = list(value)
    else:
        found.append(value)
        if isinstance(value, types.FunctionType):
            members = _outer_variables(value)
        else:
            is_whole = isinstance(value, type | _core.CellBase)
            members = [] if is_whole else list(getattr(value, "__dict__", {}).values())
    found.append(len(members))
    for member in members:
        if depth == 1 or isinstance(member, _LEAVES):
            found.append(member)
        else:
            _contents(member, depth - 1, found)
    return found


def _same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, _ATOMS) and a == b)


def _all_same(a: list[object], b: list[object]) -> bool:
    return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_same, a, b)))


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
        self._arguments = _contents((*call.names, *args), _DEPTH, [])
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
            _contents(vars(cell) | {"_kept_forward": construct}, _DEPTH, found)
        return found

    def serves(self, call: Call, positions: Sequence[int], weights: Sequence[Tensor]) -> bool:
        """Return whether this can answer for `call`: nothing that it read has changed."""
        return (
            _all_same(_contents((*call.names, *call.values), _DEPTH, []), self._arguments)
            and self.recording.follows(positions, weights)
            and self._versions == [x._version for x in self._memory]
            and not any(_core.any(x != was, None, False) for x, was in self._shared)
            and _all_same(self._current_state(), self._state)
        )
