"""Runs a MindSpore program on Sporeling."""

import argparse
import os
import runpy
import sys

from sporeling import compat
from sporeling.communication._job import current_job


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
    sys.argv = command
    if options.module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        # Python gives a script an absolute `__file__`, on which paths to its data are built.
        runpy.run_path(os.path.abspath(command[0]), run_name="__main__")


if __name__ == "__main__":
    _main()
