"""Seeded samples of bad calls and damaged files. `make fuzz` runs them in full."""

import re

import pytest

from ascend.double import python

PLANTED = """
import sys
from fuzz.guarded import outcomes_of
print([outcome.partition(":")[0] for outcome in outcomes_of(exec, sys.argv[1:])])
"""
# Each of these once looped over a huge argument.
ONCE_HUNG = [
    "ops.unbind(ops.zeros((0, 2**40)), 1)",
    "ops.gather_nd(ops.ones(2), ops.zeros((0, 2**40), ms.int32))",
    "ops.ROIAlign(2, 2, 1.0, 2**40)(ops.ones((1, 1, 4, 4)), ops.zeros((1, 5)))",
    "ops.ROIAlign(2, 2, 1e9, 0)(ops.ones((1, 1, 4, 4)), ops.zeros((1, 5)))",
    "nn.warmup_lr(0.5, 2**40, 2, 2)",
    "nn.piecewise_constant_lr([2**31], [0.5])",
    "nn.TransformerEncoder(nn.ReLU(), 2**40)",
    "nn.LSTM(1, 1, 2**40)",
    "ms.numpy.polyint([1.0], 2**40)",
]


def endings(*statements, **variables):
    done = python("-c", PLANTED, *statements, **variables)
    assert done.returncode == 0, done.stderr
    return eval(done.stdout)


def tally(*arguments):
    done = python("-m", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return {name: int(count) for count, name in re.findall(r"(\d+) (\w+)", done.stdout)}


def test_bad_calls_return_or_raise():
    counts = tally("fuzz.bad_calls", "--sample=100")
    assert min(counts["returned"], counts["TypeError"], counts["ValueError"]) > 1000


def test_damaged_files_are_read_or_refused():
    counts = tally("fuzz.damaged_files")
    assert min(counts["returned"], counts["RuntimeError"], counts["ValueError"]) > 100


def test_huge_counts_are_refused_or_cost_nothing():
    start = "import sporeling as ms, sporeling.numpy; from sporeling import nn, ops; "
    assert endings(*(start + call for call in ONCE_HUNG)) == ["ValueError"] * len(ONCE_HUNG)
    assert endings(start + "ms.numpy.pad(ops.ones((1,) * 9), 8, 'edge')") == ["RuntimeError"]
    free = [
        "assert ms.numpy.polyder([1.0, 2.0], 2**40).shape == (0,)",
        "assert ops.cdist(ops.ones((0, 2**40, 2)), ops.ones((3, 2))).shape == (0, 2**40, 3)",
    ]
    assert endings(*(start + call for call in free)) == ["returned"] * len(free)


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        ("import ctypes; ctypes.string_at(8)", "FAULT it ended with -11"),
        ("while True: pass", "FAULT it ran out of time"),
        ("b'x' * (400 << 20)", "FAULT it filled over 300 MiB, and then"),
        ("raise ValueError('std::vector')", "FAULT ValueError('std"),
    ],
)
def test_a_planted_fault_is_found_and_the_run_goes_on(fault, ending):
    # Only the endless loop may meet the clock, however slow the machine is.
    seconds = "1" if "while" in fault else "60"
    found = endings("pass", fault, "int('x')", SPORELING_FUZZ_SECONDS=seconds)
    assert found == ["returned", ending, "ValueError"]
