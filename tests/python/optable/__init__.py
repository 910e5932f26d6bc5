"""The table of ops. Each file in `rows/` lists one family as ROWS, and `test_ops.py` runs them.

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
    """Map an id such as 'arithmetic: x + y' to its row, for these families or for all."""
    package = importlib.import_module("optable.rows")
    return {
        f"{family}: {row.spellings[0]} #{number}": row
        for family in families or [m.name for m in pkgutil.iter_modules(package.__path__)]
        for number, row in enumerate(importlib.import_module(f"optable.rows.{family}").ROWS)
    }
