"""Every row of the op table on inputs that are cut at random, against the call on whole ones."""

import math
import os
import random
import sys

import mindspore as ms

from optable import all_rows
from optable.batched import assert_same
from optable.checks import RUNTIME, TOLERANCE, as_function, gradient_of, make_tensors
from optable.runtime import flat

ms.communication.init()
RANK, N = ms.communication.get_rank(), ms.communication.get_group_size()


def cut(x, rng):
    counts, left = [1] * x.ndim, N
    for axis in rng.sample(range(x.ndim), x.ndim):
        counts[axis] = math.gcd(x.shape[axis], rng.choice([left, left, 2]), left)
        left //= counts[axis]
    return ms.reshard(x, tuple(counts))


def whole(y):
    """A Cell that trains would return its slice."""
    return ms.reshard(y, (1,) * y.ndim) if isinstance(y, ms.Tensor) else y


def check(function, inputs, rng, tolerance):
    def cut_copy(x):
        return cut(x.copy(), rng)

    expected = flat(ms.jit(lambda: function(*(x.copy() for x in inputs)))())
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)
    try:
        found = ms.jit(lambda: list(map(whole, flat(function(*map(cut_copy, inputs))))))()
    finally:
        ms.reset_auto_parallel_context()
    assert_same(found, expected, tolerance)


def check_row(row, rng):
    dtype = "float64" if "float64" in row.dtypes else row.dtypes[0]
    tensors = make_tensors(row, dtype, row.arrays(dtype, 2 * N))
    tolerance = 10 * TOLERANCE.get(dtype, TOLERANCE["float32"]) * row.condition

    def function(*inputs):
        return RUNTIME.evaluate(row.spellings[0], dict(zip(tensors, inputs, strict=True)))

    check(function, tensors.values(), rng, tolerance)
    if row.grad and dtype == "float64":
        gradients = gradient_of(as_function(row, tensors), len(row.variables))
        check(gradients, [tensors[name] for name in row.variables], rng, tolerance)


failures = 0
for name, row in all_rows().items():
    try:
        check_row(row, random.Random(name + "".join(sys.argv[1:])))
    except Exception as error:
        failures += 1
        print(f"{row.spellings[0]}: {type(error).__name__} {' '.join(str(error).split())[:200]}")
assert not failures
os.write(1, f"rank {RANK} passed\n".encode())
