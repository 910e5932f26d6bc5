"""Runs a MindSpore program on Sporeling."""

import argparse
import math
import os
import runpy
import sys

import numpy as np

from sporeling import compat
from sporeling.communication._job import current_job


def _restore_numpy_aliases() -> None:
    """Give NumPy back the names that it had in the years of MindSpore 1.x."""
    removed = {
        **{kind.__name__: kind for kind in (bool, int, float, complex, object, str)},
        "long": int,
        "unicode": str,
        "float_": np.float64,
        "complex_": np.complex128,
        "unicode_": np.str_,
        "string_": np.bytes_,
        "bool8": np.bool_,
        "int0": np.intp,
        **dict.fromkeys(["Inf", "Infinity", "infty", "PINF"], np.inf),
        "NINF": -np.inf,
        "NaN": np.nan,
        "NAN": np.nan,
        "mat": np.asmatrix,
        "math": math,
        "product": np.prod,
        "cumproduct": np.cumprod,
        "round_": np.round,
        "alltrue": np.all,
        "sometrue": np.any,
        "row_stack": np.vstack,
        "trapz": vars(np).get("trapezoid"),
        "in1d": lambda values, among, **options: np.isin(values, among, **options).ravel(),
        "asscalar": lambda array: array.item(),
        "asfarray": lambda values, dtype=float: np.asarray(values, np.result_type(dtype, 1.0)),
    }
    # Through `__getattr__`, so that they are in no `dir` and no `from numpy import *`.
    present = np.__getattr__
    vars(np)["__getattr__"] = lambda name: removed[name] if name in removed else present(name)


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m sporeling",
        usage="%(prog)s [--device DEVICE] (SCRIPT | -m MODULE) [ARGS ...]",
        description=__doc__,
    )
    parser.add_argument("--device", help="run there, whatever device the program asks for")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="the script and its arguments")
    options = parser.parse_args()
    # argparse hands what follows a "--" to the positional argument.
    command = (options.module or []) + options.script
    if not command:
        parser.error("give a script, or -m and a module")
    if options.module is None and not os.path.exists(command[0]):
        parser.error(f"there is no file '{command[0]}'")
    if options.device:
        os.environ["SPORELING_DEVICE"] = options.device

    # Under mpirun, even a program that fails before `communication.init` ends the whole job.
    current_job()
    compat.install()
    _restore_numpy_aliases()
    sys.argv = command
    if options.module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        # Python gives a script an absolute `__file__`, on which paths to its data are built.
        runpy.run_path(os.path.abspath(command[0]), run_name="__main__")


if __name__ == "__main__":
    _main()
