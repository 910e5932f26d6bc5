"""What a computation may depend on in the Cells that it calls, to tell when that has changed."""

import contextlib
import dis
import functools
import operator
import threading
import types
from collections.abc import Iterable

from sporeling import _core
from sporeling.common.tensor import Tensor

# How far into a Cell's attributes a change is seen: a setting of a config in a list is at 3.
DEPTH = 3
_ATOMS = (int, float, str, type(None))
_LEAVES = (*_ATOMS, Tensor, types.ModuleType)

# By thread, the Cells that a kept forward or a trace has called so far. Empty at all other times.
called_cells: dict[int, dict[int, object]] = {}


def note_call(cell: object) -> None:
    """Make what this thread is keeping or tracing, if anything, depend on `cell`."""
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


def contents(
    value: object, depth: int, found: list[object], views: list[Iterable[object]] | None = None
) -> list[object]:
    """Add to `found` all that `value` holds. Cells, classes and tensors count as themselves.

    `views` gets the lists, the sets and the values of dicts among that, which follow any change.
    """
    view: Iterable[object] = ()
    if isinstance(value, dict):
        members = [*value, *(view := value.values())]
    elif isinstance(value, tuple | list | set):
        members = list(view := value)
    else:
        found.append(value)
        if isinstance(value, types.FunctionType):
            members = _outer_variables(value)
        else:
            is_whole = isinstance(value, type | _core.CellBase)
            members = [] if is_whole else list(view := getattr(value, "__dict__", {}).values())
    if views is not None and not isinstance(view, tuple):
        views.append(view)
    found.append(len(members))
    for member in members:
        if depth == 1 or isinstance(member, _LEAVES):
            found.append(member)
        else:
            contents(member, depth - 1, found, views)
    return found


def _same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, _ATOMS) and a == b)


def all_same(a: list[object], b: list[object]) -> bool:
    return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_same, a, b)))
