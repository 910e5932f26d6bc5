"""Jobs of several processes on this host."""

import os
import sys
from pathlib import Path

import pytest

from parallel.launching import assert_passed, launch, run


@pytest.mark.parametrize("ranks", [2, 4])
def test_exchanges_and_training(ranks):
    alone = run(sys.executable, "-c", "import sporeling; print(sporeling.get_num_threads())")
    script = Path(__file__).with_name("ranks.py")
    job = launch(ranks, script, THREADS_ALONE=alone.stdout, RANK_ID="0", RANK_SIZE="1")
    assert_passed(job, ranks)


@pytest.mark.parametrize("ranks", [1, 3])
def test_exchanges_with_the_signatures_of_pytorch(ranks):
    job = launch(ranks, Path(__file__).with_name("mint_ranks.py"))
    assert_passed(job, ranks)


def test_exchanges_in_the_background():
    assert_passed(launch(3, Path(__file__).with_name("background_ranks.py")), 3)


def test_exchanges_that_nobody_answers_or_awaits_end_the_job(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "import mindspore as ms\n"
        "ms.mint.distributed.irecv(ms.Tensor(1.0), 1 - ms.communication.get_rank())\n"
    )
    job = launch(2, script)
    assert job.returncode != 0 and "has ended" in job.stderr and "never waited" in job.stderr


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("raise KeyError('no such sample')", "no such sample"),
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("sys.exit(3)", "Rank 1 has ended"),
        ("sys.exit(0)", "Rank 1 has ended"),
    ],
)
def test_a_rank_that_ends_early_ends_the_job(tmp_path, ending, message):
    (script := tmp_path / "train.py").write_text(
        "import os, sys, mindspore as ms\n"
        "ms.ops.Barrier()()\n"
        f"if ms.communication.get_rank() == 1: {ending}\n"
        "ms.ops.AllReduce()(ms.Tensor(1.0))\n"
        "print('went on')\n"
    )
    job = launch(2, script)
    output = job.stdout + job.stderr
    assert job.returncode != 0
    assert message in output and "went on" not in output and "TIMED OUT" not in output


def test_ranks_that_wait_for_each_other_raise(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "import time, mindspore as ms, pytest\n"
        "dist, x = ms.mint.distributed, ms.Tensor(1.0)\n"
        "rank, pair = dist.get_rank(), dist.new_group([0, 1])\n"
        "# Two wait long for one that is only slow.\n"
        "if rank == 2: time.sleep(2.5), dist.send(x, 1)\n"
        "if rank == 1: dist.recv(x, 2)\n"
        "if rank < 2: dist.barrier(pair)\n"
        "with pytest.raises(RuntimeError, match=f'wait for each other: rank {rank} in .*, .*, '):\n"
        "    if rank == 0: dist.barrier(pair)\n"
        "    if rank == 1: dist.irecv(x, 2).wait()\n"
        "    if rank == 2: dist.new_group([0, 2])\n"
        "if rank == 0:\n"
        "    with pytest.raises(RuntimeError, match='gave up an earlier'): dist.barrier(pair)\n"
        "dist.all_reduce(x)\n"
        "print(f'rank {rank} passed' * (x.item() == 3))\n"
    )
    assert_passed(launch(3, script), 3)


def test_a_rank_may_outlive_the_others(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "import time, mindspore as ms\n"
        "ms.ops.Barrier()()\n"
        "if ms.communication.get_rank() == 0: time.sleep(0.3), print('saved')\n"
    )
    job = launch(2, script)
    assert (job.returncode, job.stdout, job.stderr) == (0, "saved\n", "")


def test_copies_never_train_apart(tmp_path):
    (script := tmp_path / "train.py").write_text(
        "import mindspore as ms\nms.communication.init()\nprint('trained')\n"
    )
    (tmp_path / "mpi4py.py").write_text("raise ImportError")
    hidden = f"{tmp_path}{os.pathsep}{os.environ['PYTHONPATH']}"
    alone = (sys.executable, "-m", "sporeling", script)
    assert run(*alone, PYTHONPATH=hidden).stdout == "trained\n"
    for job, remedy in [
        (launch(2, script, PYTHONPATH=hidden), "sporeling[mpi]"),
        (run(*alone, OMPI_COMM_WORLD_SIZE="2"), "Use the mpirun of the MPI library"),
        (run(*alone, RANK_SIZE="8"), "mpirun -n 8"),
    ]:
        assert job.returncode != 0 and remedy in job.stderr and "trained" not in job.stdout
