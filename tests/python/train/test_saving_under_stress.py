"""Saves and loads that meet little memory, a full disk, a kill, or another writer."""

import os
import signal
import subprocess
import sys

import pytest

import sporeling as ms
from sporeling._atomic import replacing

formats = pytest.mark.parametrize("format", ["ckpt", "safetensors"])


def run(folder, program):
    head = "import atexit, os, signal\nfrom resource import *\nimport sporeling as ms\n"
    command = [sys.executable, "-Bc", head + "save = ms.save_checkpoint\n" + program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@formats
def test_a_save_needs_no_copy_and_a_load_says_when_memory_is_short(tmp_path, format):
    program = f"""
save({{"w": ms.ops.ones(1)}}, "a.{format}"), ms.load_checkpoint("a.{format}")
table = ms.ops.ones(20_000_000)
mapped = int(open("/proc/self/statm").read().split()[0]) * getpagesize()
setrlimit(RLIMIT_AS, (mapped + table.nbytes // 2, RLIM_INFINITY))
save({{"w": table}}, "a.{format}", crc_check=True)
try:
    ms.load_checkpoint("a.{format}")
except MemoryError:
    setrlimit(RLIMIT_AS, (mapped + table.nbytes * 3 // 2, RLIM_INFINITY))
    print(ms.load_checkpoint("a.{format}")["w"][-1].item())
"""
    done = run(tmp_path, program)
    assert done.stdout == "1.0\n", done.stderr


def test_a_failed_last_save_in_the_background_fails_the_process_after_its_handlers(tmp_path):
    program = """
atexit.register(print, "tidied up")
save({"w": ms.ops.ones(9)}, "absent/a.ckpt", async_save=True)
"""
    done = run(tmp_path, program)
    assert (done.returncode, done.stdout) == (1, "tidied up\n")
    assert "was not saved" in done.stderr


@formats
def test_a_killed_save_leaves_a_private_draft_until_the_next_one(tmp_path, format):
    (tmp_path / f"secret.{format}").touch(0o600)
    program = f"""
os.umask(0)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
setrlimit(RLIMIT_CORE, (0, 0)), setrlimit(RLIMIT_FSIZE, (999, 999))
save({{"w": ms.ops.ones(9999)}}, "secret.{format}")
"""
    assert run(tmp_path, program).returncode == -signal.SIGXFSZ
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600, 0o600]
    ms.save_checkpoint({"w": ms.Tensor(1)}, tmp_path / "next.ckpt")
    assert sorted(os.listdir(tmp_path)) == ["next.ckpt", f"secret.{format}"]


def test_a_draft_that_is_being_written_is_left_alone(tmp_path):
    with replacing(str(tmp_path / "slow")) as file:
        file.write(b"whole")
        ms.save_checkpoint({"w": ms.Tensor(1)}, tmp_path / "quick.ckpt")
    assert (tmp_path / "slow").read_bytes() == b"whole"


@formats
def test_a_new_file_follows_its_link_and_the_umask(tmp_path, format):
    (link := tmp_path / f"latest.{format}").symlink_to("real")
    before = os.umask(0o027)
    try:
        ms.save_checkpoint({"w": ms.Tensor(1)}, link)
    finally:
        os.umask(before)
    assert link.is_symlink() and (tmp_path / "real").stat().st_mode & 0o777 == 0o640


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "a.ckpt")
    with pytest.raises(OSError, match="not a regular file"):
        ms.save_checkpoint({"w": ms.Tensor(1)}, tmp_path / "a.ckpt")
