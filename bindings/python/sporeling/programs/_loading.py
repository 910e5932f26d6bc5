"""`load`, and the graph that it returns."""

import contextlib
import os
from typing import TYPE_CHECKING

from sporeling import _arguments as check
from sporeling import _core
from sporeling._extras import require
from sporeling.notebook._drawing import model_source
from sporeling.programs._provided import provide

if TYPE_CHECKING:
    from graphviz import Source


class Graph(_core.Model):
    """A model that `load` has read. `nn.GraphCell` runs it, and a notebook draws it.

    >>> import os, tempfile
    >>> path = os.path.join(tempfile.mkdtemp(), "dense.mindir")
    >>> ms.export(nn.Dense(4, 2), ops.ones((1, 4)), file_name=path)
    >>> ms.load(path)
    <Graph of 2 operators and 2 parameters>
    """

    def __init__(self, path: str) -> None:
        super().__init__(os.fsencode(path), provide)
        self._path = path

    def draw(self, limit: int = 300) -> "Source":
        """Return the first `limit` operators as a `graphviz.Source`."""
        check.integer("draw", "limit", limit, 1)
        return require("graphviz", "notebook").Source(model_source(self, limit))

    def _repr_svg_(self) -> str | None:
        # Without Graphviz, whose error for a missing program is a RuntimeError, it shows as text.
        with contextlib.suppress(ImportError, RuntimeError):
            return self.draw().pipe(format="svg", encoding="utf-8")
        return None

    def __repr__(self) -> str:
        count = sum(len(nodes) for _, _, nodes in self.graphs())
        return f"<Graph of {count:,} operators and {len(self.parameter_names):,} parameters>"

    def __deepcopy__(self, memo: dict[int, object]) -> "Graph":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return Graph, (self._path,)


def load(file_name: str | os.PathLike[str], **kwargs: object) -> Graph:
    """Read a MindIR file that Sporeling or MindSpore wrote. `nn.GraphCell` runs the result.

    A damaged file, or one with an operator that is not provided, raises ValueError.

    >>> import os, tempfile
    >>> path = os.path.join(tempfile.mkdtemp(), "relu.mindir")
    >>> ms.export(nn.ReLU(), ops.ones(2), file_name=path)
    >>> print(nn.GraphCell(ms.load(path))(Tensor([-1.0, 2.0])))
    [0. 2.]
    """
    if not isinstance(file_name, str | os.PathLike) or not str(file_name).endswith(".mindir"):
        rule = f"'file_name' must be a path that ends in '.mindir', but got {file_name!r}"
        raise ValueError(check.rule("load", rule))
    for name, value in kwargs.items():
        if name not in ("dec_key", "dec_mode", "obf_func"):
            raise TypeError(check.rule("load", f"there is no option '{name}'"))
        if value is not None:
            raise NotImplementedError("For 'load', encryption and obfuscation are not provided.")
    if "\0" in (path := os.path.abspath(file_name)):
        raise ValueError(check.rule("load", "a path cannot hold a null character"))
    return Graph(path)
