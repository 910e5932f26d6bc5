"""Installs each wheel or URL into a plain virtual environment, and trains a model there."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def plain_environment():
    """Return the variables of a user who has neither the checkout nor its environment."""
    ours = (CHECKOUT, Path(sys.prefix).resolve())
    folders = [Path(folder).resolve() for folder in os.environ["PATH"].split(os.pathsep)]
    path = [str(folder) for folder in folders if not any(map(folder.is_relative_to, ours))]
    dropped = {"PYTHONPATH", "LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH", "CONDA_PREFIX", "CXX"}
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {"PATH": os.pathsep.join(path)}


def check(source, python, beside, core_tests):
    source = str(Path(source).resolve()) if Path(source).exists() else source
    with tempfile.TemporaryDirectory() as folder:

        def run(*command):
            subprocess.run(command, cwd=folder, env=plain_environment(), check=True)

        run(python, "-m", "venv", "env")
        run("env/bin/pip", "install", "--quiet", source, *beside)
        script = shutil.copy(Path(__file__).with_name("installed.py"), folder)
        run("env/bin/python", script, "sporeling", *beside)
        if beside:
            run("env/bin/python", script, *beside, "sporeling")
        if core_tests:
            needed = "pytest", "scipy", f"{source}[bfloat16,checkpoint]"
            run("env/bin/pip", "install", "--quiet", *needed)
            tests = CHECKOUT / "tests/python"
            suites = tests / "core", tests / "autograd"
            # The checkout's settings would put its own package ahead of the installed one.
            installed = ["--noconftest", "-o", f"pythonpath={tests}", "-p", "no:cacheprovider"]
            run("env/bin/python", "-m", "pytest", "-q", *installed, *suites)
    print(f"{source}: passed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--python", default="python3")
    parser.add_argument(
        "--beside", action="append", default=[], help="a package to import before and after ours"
    )
    parser.add_argument("--core-tests", action="store_true", help="also run those of the checkout")
    arguments = parser.parse_args()
    for source in arguments.sources:
        check(source, arguments.python, arguments.beside, arguments.core_tests)
