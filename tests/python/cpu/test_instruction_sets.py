"""The narrower instruction sets give the same answers, and use no wider instruction."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sporeling

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has several sets")

# Touches each file of loops, and prints a digest of random numbers.
PROGRAM = """
import hashlib
import numpy as np
from sporeling import _core as c

digest = hashlib.sha256()
for dtype in (np.float16, np.float32, np.float64):
    for distribution in ("uniform", "normal", "truncated_normal"):
        x = c.random(distribution, (37, 41), -1.1, 2.3, dtype, (1, 2), None)
        digest.update(x.asnumpy().tobytes())
    y = c.contiguous(c.transpose(c.gelu(x) + c.sin(x) * c.dropout(x, 0.5, None)[0], 0, 1))
    assert np.isfinite(c.sum(c.softmax(c.matmul(x, y, False, False), 1), None, False).asnumpy())
    c.adam_step([c.clone(x)], [x * 0], [x * x], [x], 0.1, 0.9, 0.99, 1e-3, 1, 0, 1, False)
print(digest.hexdigest())
"""


def run_python(*arguments, isa="", emulator=()):
    path = os.pathsep.join([str(Path(sporeling.__file__).parents[1]), *sys.path])
    environment = {**os.environ, "SPORELING_ISA": isa, "PYTHONPATH": path}
    if emulator:
        # NumPy's BLAS must detect the emulated processor for itself.
        environment.pop("OPENBLAS_CORETYPE", None)
    done = subprocess.run(
        [*emulator, sys.executable, *arguments],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def native_digest():
    return run_python("-c", PROGRAM)


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_kernels(isa):
    files = [
        Path(__file__).with_name(f"test_{name}.py")
        for name in (
            "accuracy",
            "strides",
            "matmul_routes",
            "special_functions",
            "fourier_routes",
            "blocked_factors",
            "pairs_and_points",
        )
    ]
    files.append(Path(__file__).parents[1] / "nn" / "test_narrow_weights.py")
    run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", *files, isa=isa)


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_random_numbers_are_the_same(isa, native_digest):
    assert run_python("-c", PROGRAM, isa=isa) == native_digest


@pytest.mark.skipif(shutil.which("qemu-x86_64") is None, reason="needs qemu-x86_64")
@pytest.mark.parametrize("processor", ["Nehalem", "Haswell"])
def test_older_processors(processor, native_digest):
    assert run_python("-c", PROGRAM, emulator=["qemu-x86_64", "-cpu", processor]) == native_digest
