"""Jobs on the doubles of CANN and HCCL."""

from pathlib import Path

import pytest

from ascend.double import NO_FALLBACK
from parallel.launching import (
    SPORELING,
    assert_passed,
    launch,
    launch_by_table,
    on_doubles,
    rank_table,
    run,
)

HERE = Path(__file__).parent
# The checks of ranks.py that are about exchanges, and small enough for the doubles
EXCHANGES = """
    every_dtype edges integers_at_their_limits long_and_complex_tensors gradients
    that_a_precision_leaves_sums_alone that_calls_which_differ_raise_everywhere groups_and_messages
    the_reducer_of_rows uneven_batch_norm
""".split()


def test_a_start_by_root_info():
    assert_passed(launch(2, HERE / "card_ranks.py", **on_doubles("split"), **NO_FALLBACK), 2)


def test_a_start_by_rank_table(tmp_path):
    assert_passed(launch_by_table(tmp_path, 3, HERE / "card_ranks.py", **NO_FALLBACK), 3)


@pytest.mark.parametrize("device", ["Ascend", "CPU"])
def test_values_gradients_and_disagreements(tmp_path, device):
    job = launch_by_table(tmp_path, 2, HERE / "ranks.py", *EXCHANGES, SPORELING_DEVICE=device)
    assert_passed(job, 2)


def test_exchanges_in_the_background_without_mpi(tmp_path):
    assert_passed(launch_by_table(tmp_path, 3, HERE / "background_ranks.py"), 3)


def test_ranks_that_share_a_card_use_the_host():
    job = launch(2, HERE / "ranks.py", "edges", SPORELING_DEVICE="Ascend:0", **on_doubles())
    assert_passed(job, 2)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("raise KeyError('no such sample')", "Rank 1 failed"),
        ("os.kill(os.getpid(), 9)", "has lost rank 1"),
        ("sys.exit(0)", "Rank 1 has ended"),
    ],
)
def test_a_rank_that_ends_early_ends_the_job(tmp_path, ending, message):
    (script := tmp_path / "train.py").write_text(
        "import os, sys, mindspore as ms\n"
        "ms.communication.init()\n"
        "ms.ops.Barrier()()\n"
        f"if ms.communication.get_rank() == 1: {ending}\n"
        "ms.ops.AllReduce()(ms.Tensor(1.0))\n"
        "print('went on')\n"
    )
    job = launch_by_table(tmp_path, 2, script, SPORELING_DEVICE="Ascend")
    assert job.returncode != 0 and message in job.stderr and not job.stdout


def test_a_launch_that_does_not_fit_its_table(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "import os, mindspore as ms, pytest\n"
        "assert ms.communication.get_group_size() == 1\n"
        "for name, value, text in [\n"
        "    ('RANK_ID', '', 'a number in RANK_ID'),\n"
        "    ('RANK_TABLE_FILE', 'absent.json', 'absent.json. is no file'),\n"
        "    ('DEVICE_ID', '1', 'HcclCommInitClusterInfo failed .* another card'),\n"
        "    ('RANK_SIZE', '8', 'RANK_SIZE must be the 1 ranks'),\n"
        "]:\n"
        "    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match=text):\n"
        "        patch.setenv(name, value)\n"
        "        ms.communication.init()\n"
    )
    variables = {"RANK_TABLE_FILE": rank_table(tmp_path, 1), "RANK_ID": "0", "RANK_SIZE": "2"}
    job = run(*SPORELING, script, **variables, **on_doubles())
    assert (job.returncode, job.stderr) == (0, "")
