"""Naming, in an error, the layer that it came from."""

import weakref

from sporeling.nn.machinery._cell_tree import CellTree


class _Place:
    """The innermost Cell that an error has left and whose path is known, and that path's text."""

    def __init__(self, cell: CellTree) -> None:
        self.cell, self.kind, self.path, self.text = weakref.ref(cell), type(cell).__name__, "", ""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # An error that goes to another process has no more Cells to leave.
        return tuple, ()


def has_place(error: Exception) -> bool:
    """Return whether `error` has left a Cell's call before."""
    return isinstance(vars(error).get("_place"), _Place)


def note_place(error: Exception, cell: CellTree) -> None:
    """Note that `error` leaves the call of `cell`. Its path grows with each Cell around that."""
    if not has_place(error):
        vars(error)["_place"] = _Place(cell)
        return
    place = vars(error)["_place"]
    inner = place.cell()
    step = next((path for path, below in cell._paths_below(set(), "") if below is inner), "")
    if not step:
        return
    place.cell, place.path = weakref.ref(cell), f"{step}.{place.path}".rstrip(".")
    earlier, place.text = place.text, f"In the layer {place.path} ({place.kind})."
    # Our own messages take it in. Any other error keeps its arguments, which programs may read.
    if len(error.args) == 1 and str(error).startswith("For '"):
        error.args = (f"{str(error).removesuffix(earlier).rstrip()} {place.text}",)
    else:
        notes = [note for note in getattr(error, "__notes__", ()) if note != earlier]
        vars(error)["__notes__"] = [*notes, place.text]
