"""What a computation may depend on in the Cells that it calls, to tell when that has changed."""

import contextlib
import dis
import functools
import threading
import types

from sporeling import _core

# How far into a Cell's attributes a change is seen: a setting of a config in a list is at 3.
DEPTH = 3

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


def contents(value: object) -> list[object]:
    """Return all that `value` holds. Cells, classes and tensors count as themselves."""
    return _core.contents(value, DEPTH, _core.CellBase, _outer_variables, None)
