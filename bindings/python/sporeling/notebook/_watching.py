"""What the tools share: taking over a thread's observer, and finding where an op came from."""

import dataclasses
import inspect
import linecache
import os
import sys
import threading
from types import FrameType

from sporeling import _core
from sporeling.nn.cell import Cell

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_thread = threading.local()


def watch(observer: object) -> None:
    """Show this thread's ops to `observer`. An earlier one sees nothing until this one leaves."""
    vars(_thread).setdefault("observers", []).append(observer)
    _core.swap_observer(observer)


def unwatch(observer: object) -> None:
    """Undo `watch`, in any order."""
    _thread.observers = [each for each in getattr(_thread, "observers", []) if each is not observer]
    _core.swap_observer(_thread.observers[-1] if _thread.observers else None)


@dataclasses.dataclass(frozen=True)
class Origin:
    """The innermost line outside Sporeling, and the running Cells from the outermost inwards."""

    file: str
    line: int
    cells: tuple[str, ...]
    cell_types: tuple[str, ...]

    def notebook_cell(self) -> str | None:
        """Return a name such as "In[3]" if IPython made up the file."""
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        named = shell and shell.compile.format_code_name(self.file)
        return named[1] if named else None

    def __str__(self) -> str:
        within = f", in {'.'.join(self.cells)}" if self.cells else ""
        source = linecache.getline(self.file, self.line).strip()
        place = f"Cell {name}" if (name := self.notebook_cell()) else f'File "{self.file}"'
        return f"  {place}, line {self.line}{within}\n    {source}".rstrip()


class Locator:
    """Reads the Python stack, so that a Cell's call need not announce itself."""

    def __init__(self) -> None:
        # By id. Each entry holds its Cell, which keeps the id from being reused.
        self._members: dict[int, tuple[Cell, dict[int, str]]] = {}

    def origin(self) -> Origin:
        """Return the origin of the op that is running."""
        frame: FrameType | None = inspect.currentframe()
        place = None
        cells: list[Cell] = []
        while frame is not None:
            code = frame.f_code
            if code.co_argcount and code.co_name.startswith(("construct", "_call_")):
                cell = frame.f_locals.get(code.co_varnames[0])
                if isinstance(cell, Cell) and not (cells and cells[0] is cell):
                    cells.insert(0, cell)
            if place is None and not frame.f_code.co_filename.startswith(_PACKAGE):
                place = frame.f_code.co_filename, frame.f_lineno
            frame = frame.f_back
        names = tuple(map(self._name, [None, *cells], cells))
        return Origin(*place or ("?", 0), names, tuple(cell.cls_name for cell in cells))

    def _name(self, caller: Cell | None, cell: Cell) -> str:
        if caller is None:
            return cell.cls_name
        if id(caller) not in self._members:
            self._members[id(caller)] = caller, {id(c): n for n, c in caller.cells_and_names()}
        return self._members[id(caller)][1].get(id(cell)) or cell.cls_name
