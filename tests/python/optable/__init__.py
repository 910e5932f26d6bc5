"""The table of ops. Each file under `rows/` lists some as ROWS, and `test_ops.py` runs them.

    Op(["x + y", "ops.add(x, y)", "P.Add()(x, y)"], np.add, x=(N, 5), y=(5,), dtypes=NUMBERS)

A row gives its spellings as source text, a reference on NumPy arrays, and the inputs by name.
"""

import functools
import importlib
import pkgutil

from optable.row import ALL, FLOATS, INTEGERS, NUMBERS, In, N, Op, Values
from optable.spellings import everywhere, spelled

__all__ = [
    "ALL",
    "FLOATS",
    "INTEGERS",
    "NUMBERS",
    "In",
    "N",
    "Op",
    "Values",
    "all_rows",
    "everywhere",
    "spelled",
]


@functools.cache
def all_rows(*families):
    """Map an id such as 'arithmetic: x + y' to its row, for these files, 'family/', or all."""
    package = importlib.import_module("optable.rows")
    modules = pkgutil.walk_packages(package.__path__, "optable.rows.")
    paths = [module.name.split(".") for module in modules if not module.ispkg]
    return {
        f"{path[-1]}: {row.spellings[0]} #{number}": row
        for path in paths
        if not families or {path[-1], f"{path[-2]}/"} & set(families)
        for number, row in enumerate(importlib.import_module(".".join(path)).ROWS)
    }
