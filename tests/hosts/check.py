"""Runs a job across two network namespaces, as on two hosts, and cuts the link between them.

It needs root and `ip`. The namespaces and their veth pair touch no other network, and are removed.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ADDRESSES = "10.213.0.1", "10.213.0.2"
NEAR, FAR = HOSTS = [f"sporeling-{os.getpid()}-{side}" for side in ("near", "far")]
LINK = "link0"
SECONDS_TO_END = 15
# Like ssh, it passes no signal on, and learns nothing of the far side while the link is down.
REMOTE_SHELL = f"""#!/bin/sh
while [ "$1" != {ADDRESSES[1]} ]; do shift; done
shift
setsid ip netns exec {FAR} sh -c "$*" < /dev/null > "$0.log" 2>&1
status=$?
while [ -e "$0.cut" ]; do sleep 1; done
exit $status
"""


def ip(*arguments):
    return subprocess.check_output(["ip", *arguments], text=True)


def processes(host):
    return [int(pid) for pid in ip("netns", "pids", host).split()]


@contextlib.contextmanager
def two_hosts():
    with contextlib.ExitStack() as made:
        for host in HOSTS:
            ip("netns", "add", host)
            made.callback(remove, host)
        ip("link", "add", LINK, "netns", NEAR, "type", "veth", "peer", LINK, "netns", FAR)
        for host, address in zip(HOSTS, ADDRESSES, strict=True):
            ip("-n", host, "address", "add", f"{address}/24", "dev", LINK)
            for interface in "lo", LINK:
                ip("-n", host, "link", "set", interface, "up")
        # The kernel takes up to a second to see the carrier, and until then MPI ignores the link.
        comes_true(lambda: all("state UP" in ip("-n", it, "link", "show", LINK) for it in HOSTS), 9)
        yield Path(made.enter_context(tempfile.TemporaryDirectory()))


def remove(host):
    for pid in processes(host):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    ip("netns", "delete", host)


def start(folder, ranks, busy_seconds):
    (shell := folder / "shell").write_text(REMOTE_SHELL)
    shell.chmod(0o700)
    mpirun = [Path(sys.executable).with_name("mpirun"), "-launcher", "ssh", "-launcher-exec", shell]
    places = ["-iface", LINK, "-hosts", ",".join(ADDRESSES), "-ppn", str(ranks // 2)]
    program = [sys.executable, "-m", "sporeling", Path(__file__).with_name("train.py")]
    # The namespaces share their memory, which two hosts would not.
    tcp = {
        "UCX_TLS": "self,tcp",
        "UCX_NET_DEVICES": LINK,
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": LINK,
    }
    with open(folder / "output", "w") as output:
        return subprocess.Popen(
            ["ip", "netns", "exec", NEAR, *mpirun, *places, *program, folder, str(busy_seconds)],
            env=os.environ | tcp,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )


def require(condition, problem, folder):
    if not condition:
        sys.exit(f"{(folder / 'output').read_text()}\nFAILED: {problem}")


def comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def check_a_busy_rank(ranks, seconds):
    with two_hosts() as folder:
        job = start(folder, ranks, seconds)
        require(comes_true(lambda: job.poll() is not None, seconds + 120), "it hangs", folder)
        passed = len(list(folder.glob("*.passed")))
        require((job.returncode, passed) == (0, ranks), "the job did not finish", folder)
        sent = int(ip("netns", "exec", FAR, "cat", f"/sys/class/net/{LINK}/statistics/tx_bytes"))
        require(sent > 5 * 3 * 600_000 * 4, "the gradients went round the link", folder)
    print(f"{ranks} ranks trained to the right weights, though one was busy for {seconds} s.")


def check_a_cut(ranks):
    with two_hosts() as folder:
        job = start(folder, ranks, -1)
        marks = [folder / f"{rank}.training" for rank in range(ranks)]
        has_begun = comes_true(lambda: all(it.exists() and it.read_text() for it in marks), 120)
        require(has_begun and job.poll() is None, "the job did not start", folder)
        pids = [int(mark.read_text()) for mark in marks]
        (folder / "shell.cut").touch()
        ip("-n", FAR, "link", "set", LINK, "down")
        cut_at = time.monotonic()
        comes_true(
            lambda: job.poll() is not None and not any(map(is_running, pids)), SECONDS_TO_END
        )
        seconds = time.monotonic() - cut_at
        left = [rank for rank, pid in enumerate(pids) if is_running(pid)]
        require(not left, f"the ranks {left} outlived the cut", folder)
        require(job.poll() not in (None, 0), f"mpirun's status is {job.poll()}", folder)
        require("has lost rank" in (folder / "output").read_text(), "no cause is named", folder)
    print(f"mpirun and the {ranks} ranks of both hosts ended {seconds:.1f} s after the cut.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, choices=(2, 4, 6, 8), default=4)
    parser.add_argument("--busy", type=int, default=20, help="seconds for which a rank is busy")
    options = parser.parse_args()
    check_a_busy_rank(options.ranks, options.busy)
    check_a_cut(options.ranks)


if __name__ == "__main__":
    main()
