"""What the tests of hazards share: expressions as text, and rows of the op table to reuse."""

import numpy as np
import pytest

import sporeling as ms
from optable import all_rows
from optable.checks import RUNTIME, make_tensors
from optable.runtime import flat

# Below one vector, a vector and a tail, and enough for threads.
SIZES = (3, 37, 70_001)


def floats(*values):
    return ms.Tensor(np.array(values, np.float32))


def evaluate(source, **names):
    return RUNTIME.evaluate(source, {"inf": np.inf, "nan": np.nan, "floats": floats} | names)


def each(lines):
    """Run a test with each line of text as `source`."""
    return pytest.mark.parametrize("source", [line.strip() for line in lines.strip().splitlines()])


def table(families, wanted=lambda row: True, but=""):
    """Run a test with each row of these families whose first spelling has no word of `but`."""
    rows = {
        name: row
        for name, row in all_rows(*families.split()).items()
        if wanted(row) and not any(word in row.spellings[0] for word in but.split())
    }
    return pytest.mark.parametrize("row", rows.values(), ids=rows.keys())


def results_and_references(row, dtype, arrays, source=None):
    results = RUNTIME.evaluate(source or row.spellings[0], make_tensors(row, dtype, arrays))
    return [
        (RUNTIME.read(result)[0], expected)
        for result, (expected, _) in zip(flat(results), row.expected(dtype, arrays), strict=True)
    ]
