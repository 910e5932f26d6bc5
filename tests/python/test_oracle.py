"""The parts of `make oracle` that decide what a difference is. They need no MindSpore."""

import inspect

import numpy as np
import pytest

import explanations
import names
import table
from explanations import Difference

PAGE = """
| `ops.div`, `.floor` | values, dtype on int8 | A reason |
| `P.Mod` | gradient | Another |
| `jit` | Runs eagerly | A row of some other table |
"""


def test_an_explanation_covers_only_its_names_aspects_and_dtypes():
    covered = [
        Difference("dtype", "ops.div(x, y)", "int8", ""),
        Difference("values", "mint.floor(x)", "int8", ""),
    ]
    others = [
        Difference("values", "ops.divide(x, y)", "int8", ""),
        Difference("values", "ops.div(x, y)", "int16", ""),
        Difference("gradient", "ops.div(x, y)", "int8", ""),
    ]
    unexplained, stale = explanations.reconcile(covered + others, explanations.read(PAGE))
    assert unexplained == others
    assert [explanation.name for explanation in stale] == ["P.Mod"]


@pytest.mark.parametrize(
    ("values", "dtype", "aspect"),
    [
        ([1 + 1e-6, np.nan], "float32", None),
        ([1 + 1e-4, np.nan], "float32", "values"),
        ([1.0, 0.0], "float32", "values"),
        ([1.0, np.nan], "float64", "dtype"),
        ([[1.0, np.nan]], "float32", "shape"),
    ],
)
def test_results_differ_beyond_rounding(values, dtype, aspect):
    found = table.mismatch([(np.array([1, np.nan]), "float32")], [(np.array(values), dtype)], 0, 1)
    assert (found and found[0]) == aspect


@pytest.mark.parametrize(
    ("ours", "agrees"),
    [
        (lambda x, axis=0, more=1: 0, True),
        (lambda x, dim=0, *, axis=None: 0, True),
        (lambda x, dim=0: 0, False),
        (lambda x, axis=1: 0, False),
        (lambda x, *, axis=0: 0, False),
        (lambda axis, x: 0, False),
    ],
)
def test_a_signature_must_take_every_call_of_the_other(ours, agrees):
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert (not list(names.mismatches(parameters(ours), parameters(lambda x, axis=0: 0)))) == agrees
