"""Whole models, and the rows of the op table, run from their files on other inputs."""

import os

import pytest

import sporeling as ms
from exporting import models
from optable import all_rows
from optable.exported import RUNNERS, SUFFIXES, check_row, refusal_of
from optable.row import N
from optable.runtime import flat

ROWS = all_rows(*os.environ.get("SPORELING_TEST_FAMILIES", "").split())
SIZED = {name: row for name, row in ROWS.items() if any(N in x.shape for x in row.inputs.values())}


@pytest.mark.parametrize("name", models.MODELS)
def test_a_model_runs_at_other_sizes(name, form, tmp_path):
    net, make = models.export(name, path := f"{tmp_path}/model{SUFFIXES[form]}", form)
    for size in 1, 6:
        inputs = list(map(ms.Tensor, make(size)))
        found, wanted = RUNNERS[form](path, inputs), flat(net(*inputs))
        models.assert_agree([y.asnumpy() for y in found], [y.asnumpy() for y in wanted])


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS.keys())
def test_a_row_survives_or_is_refused_for_a_known_reason(row, form, tmp_path):
    try:
        check_row(row, tmp_path, form)
    except Exception as error:
        if refusal_of(error, row, form) is None:
            raise


@pytest.mark.parametrize("row", SIZED.values(), ids=SIZED.keys())
def test_a_row_is_right_at_other_sizes_or_refused(row, tmp_path):
    try:
        check_row(row, tmp_path, "MINDIR", is_open=True)
    except Exception as error:
        if refusal_of(error, row, "open") is None:
            raise
