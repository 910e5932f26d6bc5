"""Runs the op table on a device and on the CPU, and prints a report fit for a bug ticket.

make check-device [ARGS="--device Ascend:1 kernels arithmetic"]
"""

import argparse
import functools
import os
import platform
import sys
import warnings

import numpy as np

import sporeling as ms
from optable import all_rows
from optable.checks import (
    RUNTIME,
    TOLERANCE,
    assert_close,
    gradients,
    make_tensors,
    row_major,
    stepped,
)
from optable.row import SMALL
from optable.runtime import flat
from sporeling import _core

# Tried besides a row's first dtype, unless all are asked for.
MAIN_DTYPES = ("float32", "float16", "int32", "int64", "bool")


def values(row, dtype, size, layout):
    tensors = make_tensors(row, dtype, row.arrays(dtype, size), layout)
    return [RUNTIME.read(x) for x in flat(RUNTIME.evaluate(row.spellings[0], tensors))]


def first_gradients(row, dtype):
    return [(gradient, dtype) for gradient in gradients(row, dtype, row.arrays(dtype))]


def cases(row, every_dtype):
    """Yield a label, a function that gives (values, dtype) for each result, and its least slack."""
    first = row.dtypes[0]
    variants = [
        (dtype, SMALL, row_major)
        for dtype in row.dtypes
        if every_dtype or dtype in (first, *MAIN_DTYPES)
    ]
    variants += [(first, SMALL, stepped)] + [(first, 0, row_major)] * row.empty
    for dtype, size, layout in variants:
        label = f"values on {dtype}, N={size}, {layout.__name__}"
        yield label, functools.partial(values, row, dtype, size, layout), TOLERANCE.get(dtype, 0)
    if row.grad:
        run = functools.partial(first_gradients, row, "float32")
        yield "gradients on float32", run, 10 * TOLERANCE["float32"]


def compare(run, device, slack, condition):
    _core.set_default_device("CPU")
    expected = run()
    _core.set_default_device(device)
    try:
        actual = run()
    finally:
        # So that a late fault counts against the case that caused it.
        _core.synchronize(device)
    assert [dtype for _, dtype in actual] == [dtype for _, dtype in expected], "the dtypes differ"
    for i, ((found, dtype), (wanted, _)) in enumerate(zip(actual, expected, strict=True)):
        if found.dtype.kind in "fc":
            tolerance = max(TOLERANCE[dtype or "float32"], slack) * condition
            assert_close(found, wanted, tolerance, f"result {i}")
        else:
            np.testing.assert_array_equal(found, wanted, f"result {i}", strict=True)


def describe_setup(device):
    root = os.environ.get("ASCEND_HOME_PATH")
    print(f"Sporeling {ms.__version__}: the op table on {device} against the CPU")
    print(f"{platform.platform()}, Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"CANN: {os.path.realpath(root) if root else 'the default folder'}")
    print("Please add the output of 'npu-smi info' to a ticket.\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", help="files of optable/rows; all by default")
    # Taken out of the environment, where it would keep the CPU from having its turn.
    parser.add_argument("--device", default=os.environ.pop("SPORELING_DEVICE", None) or "Ascend")
    parser.add_argument("--every-dtype", action="store_true")
    parser.add_argument("--part", default="1/1", help="2/4 runs the second row of every four")
    options = parser.parse_args()
    part, parts = map(int, options.part.split("/"))
    warnings.filterwarnings("ignore", ".* runs on the CPU")

    device = _core.device_name(options.device)
    describe_setup(device)
    rows = list(all_rows(*options.families).items())[part - 1 :: parts]
    total = failed = 0
    for name, row in rows:
        for label, run, slack in cases(row, options.every_dtype):
            total += 1
            try:
                compare(run, device, slack, row.condition)
            except Exception as error:
                failed += 1
                detail = str(error).strip().replace("\n", "\n    ")
                print(f"FAILED {name}\n  {label}: {type(error).__name__}: {detail}\n", flush=True)

    counts = ms.runtime.cpu_fallback_counts()
    print(
        "Calls that ran on the CPU:", ", ".join(f"{op} {n}" for op, n in counts.items()) or "none"
    )
    print(f"{total - failed} of {total} cases agree, from {len(rows)} rows.")
    return 1 if failed or not total else 0


if __name__ == "__main__":
    sys.exit(main())
