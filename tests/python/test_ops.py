"""The shared suites over the op table. SPORELING_TEST_FAMILIES="a b" picks files of rows."""

import os

import pytest

from optable import all_rows, batched
from optable.checks import (
    RUNTIME,
    channels_last,
    check_gradients,
    check_gradients_against_float64,
    check_values,
    make_tensors,
    row_major,
    stepped,
)
from optable.row import SMALL

ROWS = all_rows(*os.environ.get("SPORELING_TEST_FAMILIES", "").split())


def rows(wanted=lambda row: True):
    chosen = {name: row for name, row in ROWS.items() if wanted(row)}
    return pytest.mark.parametrize("row", chosen.values(), ids=chosen.keys())


@rows()
def test_values(row):
    for dtype in row.dtypes:
        check_values(row, dtype)
    for source in row.spellings[1:]:
        check_values(row, row.dtypes[0], source)
    check_values(row, row.dtypes[0], layout=stepped)
    if row.empty:
        check_values(row, row.dtypes[0], size=0)
    for source, exception in row.raises.items():
        tensors = make_tensors(row, row.dtypes[0], row.arrays(row.dtypes[0]))
        with pytest.raises(exception):
            RUNTIME.evaluate(source, tensors)


@rows(lambda row: row.grad)
def test_gradients(row):
    check_gradients(row)
    check_gradients_against_float64(row, "float32", SMALL, [stepped])
    if row.empty:
        check_gradients_against_float64(row, "float32", 0, [row_major])


@rows(lambda row: row.large)
def test_threaded_size(row):
    for layout in (row_major, channels_last):
        check_values(row, row.dtypes[0], size=row.large, layout=layout)
    if row.grad:
        check_gradients_against_float64(row, "float32", row.large, [row_major, channels_last])


@rows()
def test_under_vmap(row):
    batched.check_row(row)


def test_vmap_runs_nearly_every_row_at_once():
    # A rule that fails leaves the work to a loop, which gives the right values too. The others read
    # a tensor of settings through NumPy, or have results whose size depends on the values.
    looped = [name for name, row in ROWS.items() if not batched.check_row(row, is_brief=True)]
    assert len(looped) <= 0.035 * len(ROWS), looped


@rows()
def test_replayed(row):
    batched.check_replayed_row(row)
