"""The op table on the double, by the command that the owner of a card runs."""

import re

import pytest

from ascend.double import python

PARTS = 4


def check_device(*arguments, **variables):
    return python("-m", "optable.on_device", *arguments, SPORELING_DEVICE="Ascend", **variables)


@pytest.mark.parametrize("part", range(1, PARTS + 1))
def test_the_table_agrees_with_the_cpu(part):
    done = check_device("--part", f"{part}/{PARTS}")
    assert done.returncode == 0, done.stdout + done.stderr


def test_kernels_agree_on_every_dtype_whatever_cann_leaves_open():
    done = check_device(
        "--every-dtype",
        "kernels",
        layout="split",
        ACL_DOUBLE_SAVE_INVSTD="inverse",
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_report_names_the_case_that_failed():
    done = check_device("kernels", ACL_DOUBLE_FAULT="aclnnErf:1:507035")
    assert done.returncode == 1
    assert re.search(r"FAILED kernels: core\.erf.*\n  values on float32.*507035", done.stdout)
    agreed, total = map(int, re.search(r"(\d+) of (\d+) cases agree", done.stdout).groups())
    assert agreed == total - 1
