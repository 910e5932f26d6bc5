"""Runs libraries that were written for MindSpore, unpatched, through `python -m sporeling`.

    make libraries [ARGS="mindone vision"]
    make libraries ARGS=speed

Each part installs its environment of `environments.toml` on first use. The language models are
downloaded, and what they generate is compared with `transformers` on PyTorch in `.peers/`.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import tomllib
from huggingface_hub import constants, snapshot_download

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
PROGRAMS = HERE / "programs"
PEER = ROOT / ".peers/bin/python"
ENVIRONMENTS = tomllib.loads((HERE / "environments.toml").read_text())
MODELS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilgpt2": "distilbert/distilgpt2",
    "whisper": "openai/whisper-tiny",
}
# part -> the models that it generates with
GENERATES = {"mindone": ["smollm2"], "mindnlp": ["distilgpt2", "whisper"], "vision": []}
TURNS = 3


def python_of(name):
    """Return the interpreter of an environment, which is made if its table has changed."""
    folder, wanted = ROOT / ".libraries" / name, ENVIRONMENTS[name]
    python, stamp = folder / "bin/python", folder / "installed.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != wanted:
        venv.create(folder, clear=True, symlinks=True)
        install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"]
        subprocess.run([*install, *wanted["needs"]], check=True)
        subprocess.run([*install, "--no-deps", *wanted["libraries"]], check=True)
        stamp.write_text(json.dumps(wanted))
    return python


@functools.cache
def folder_of(model):
    return snapshot_download(MODELS[model], allow_patterns=["*.json", "*.txt", "model.safetensors"])


def run(command, settings, **options):
    """Run a program in an empty folder, offline, with `settings` for `checks.SETTINGS`."""
    variables = {
        "PYTHONPATH": str(ROOT / "bindings/python"),
        "LIBRARY_SETTINGS": json.dumps(settings),
        "HF_HUB_OFFLINE": "1",
        # Otherwise mindnlp would turn to a mirror of its own choice.
        "HF_ENDPOINT": constants.ENDPOINT,
    }
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(command, cwd=folder, env=os.environ | variables, text=True, **options)


def answer(command, settings):
    """Return what a program prints last, as JSON."""
    output = run(command, settings, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


def on_sporeling(part, *arguments):
    return [python_of(part), "-m", "sporeling", PROGRAMS / f"with_{part}.py", *arguments]


def check(part, names):
    folders = {model: folder_of(model) for model in GENERATES[part]}
    reference = [PEER, PROGRAMS / "with_pytorch.py", "tokens"]
    expected = answer(reference, {"folders": folders}) if folders else {}
    print(f"{part}: {', '.join(ENVIRONMENTS[part]['libraries'])}", flush=True)
    settings = {"folders": folders, "expected": expected}
    return run(on_sporeling(part, *names), settings).returncode == 0


def compare_speed():
    settings = {"folders": {"smollm2": folder_of("smollm2")}}
    commands = {
        "mindone on Sporeling": on_sporeling("mindone", "speed"),
        "transformers on PyTorch": [PEER, PROGRAMS / "with_pytorch.py", "speed"],
    }
    turns = [[answer(command, settings) for command in commands.values()] for _ in range(TURNS)]
    for name, rates in zip(commands, zip(*turns, strict=True), strict=True):
        each = ", ".join(f"{rate:.1f}" for rate in rates)
        print(f"SmolLM2, {name}: {statistics.median(rates):.1f} tokens a second ({each})")


def main():
    parts = [*ENVIRONMENTS, "speed"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--only", nargs="+", default=(), help="the checks to run, by name")
    options = parser.parse_args()
    chosen = options.parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    passed = [check(part, options.only) for part in chosen if part != "speed"]
    if "speed" in chosen:
        compare_speed()
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
