"""Starts jobs of several processes on this host."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ascend.double import CANN

MPIRUN = Path(sys.executable).with_name("mpirun")
SPORELING = (sys.executable, "-m", "sporeling")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "SPORELING_NUM_THREADS"}
# Keeps the launcher and MPICH's transports on the loopback interface.
LOOPBACK = {"HYDRA_IFACE": "lo", "UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}


def run(*command, **variables):
    environment = ENVIRONMENT | LOOPBACK | variables
    return subprocess.run(
        command,
        env=environment | {"MPIEXEC_TIMEOUT": "120"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=150,
    )


def launch(ranks, script, *arguments, **variables):
    return run(MPIRUN, "-n", str(ranks), *SPORELING, script, *arguments, **variables)


def on_doubles(layout="classic"):
    """The variables that put a job on the doubles of CANN, where a breach of a rule aborts."""
    return {"ASCEND_HOME_PATH": str(CANN / layout), "ACL_DOUBLE_ON_VIOLATION": "abort"}


def rank_table(folder, ranks):
    devices = [{"device_id": str(rank), "rank_id": str(rank)} for rank in range(ranks)]
    servers = [{"server_id": "first", "device": devices}]
    table = {"status": "completed", "version": "1.0", "server_count": "1", "server_list": servers}
    (path := folder / "rank_table.json").write_text(json.dumps(table))
    return str(path)


def launch_by_table(folder, ranks, script, *arguments, **variables):
    """Start a process for each card, as Ascend's scripts do, and return them as one job."""
    shared = on_doubles() | {"RANK_TABLE_FILE": rank_table(folder, ranks), "RANK_SIZE": str(ranks)}

    def start(rank):
        # The double has two cards, so further ranks see only their own.
        own = {"DEVICE_ID": "0", "ASCEND_RT_VISIBLE_DEVICES": rank}
        card = {"DEVICE_ID": rank} if int(rank) < 2 else own
        return run(*SPORELING, script, *arguments, RANK_ID=rank, **shared | card | variables)

    with ThreadPoolExecutor(ranks) as pool:
        ended = list(pool.map(start, map(str, range(ranks))))
    stdout, stderr = ("".join(getattr(it, name) for it in ended) for name in ("stdout", "stderr"))
    return subprocess.CompletedProcess(
        script, max(abs(it.returncode) for it in ended), stdout, stderr
    )


def assert_passed(job, ranks):
    assert job.returncode == 0, job.stderr
    assert all(f"rank {rank} passed" in job.stdout for rank in range(ranks))
