"""Runs tests against the test double of CANN, each in an interpreter of its own."""

import ctypes
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import sporeling as ms
from optable.runtime import flat

ROOT = Path(__file__).parents[3]
CANN = ROOT / "build" / "cann"
NO_FALLBACK = {"SPORELING_CPU_FALLBACK": "error"}
OWN_VARIABLES = ("SPORELING_", "ACL_", "DEVICE_ID")


def python(*arguments, layout="classic", **variables):
    """Run Python where the first breach of ACL's contract, a leak at exit included, aborts."""
    assert (CANN / layout / "lib64").is_dir(), "build the target acl_double first"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(OWN_VARIABLES)}
    settings = {
        "ASCEND_HOME_PATH": str(CANN / layout),
        "ACL_DOUBLE_ON_VIOLATION": "abort",
        "SPORELING_NUM_THREADS": "1",
    }
    return subprocess.run(
        [sys.executable, *arguments],
        env=inherited | settings | variables,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def isolated(**variables):
    """Run the test's body by `python`. It must end cleanly, and print nothing to stderr."""

    def decorate(test):
        @functools.wraps(test)
        def run(**arguments):
            test_in_child = f"m.{test.__name__}.__wrapped__(**{arguments!r})"
            module = Path(test.__code__.co_filename).stem
            done = python("-c", f"import ascend.{module} as m; {test_in_child}", **variables)
            assert (done.returncode, done.stderr) == (0, ""), done.stderr

        return run

    return decorate


@functools.cache
def controls():
    library = ctypes.CDLL(f"{os.environ['ASCEND_HOME_PATH']}/lib64/libacl_double.so")
    library.aclDoubleCount.restype = ctypes.c_int64
    library.aclDoubleSignature.restype = ctypes.c_char_p
    return library


def count(name):
    found = controls().aclDoubleCount(name.encode())
    assert found >= 0, name
    return found


def configure(name, value):
    assert controls().aclDoubleSet(name.encode(), value.encode()) == 0


def on_both(function, *arrays):
    """Yield (on the card, on the CPU) for each result of `function`, as arrays."""
    results = []
    for device in ("Ascend", "CPU"):
        ms.set_device(device)
        tensors = flat(function(*map(ms.Tensor, arrays)))
        assert all(x.device.startswith(device) for x in tensors)
        results.append([x.asnumpy() for x in tensors])
    return zip(*results, strict=True)


def assert_agree(label, function, *arrays, rtol=1e-5, atol=0):
    for found, wanted in on_both(function, *arrays):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), label
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol, atol, err_msg=label)
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=label)


def with_gradients(function):
    """`function`'s results, then the gradients of their sum of squares for each floating input."""

    def run(*inputs):
        def loss(*variables):
            return sum((y * y).sum() for y in flat(function(*(x.copy() for x in variables))))

        floating = tuple(i for i, x in enumerate(inputs) if x.dtype.is_floating_point)
        return function(*(x.copy() for x in inputs)), ms.grad(loss, floating)(*inputs)

    return run
