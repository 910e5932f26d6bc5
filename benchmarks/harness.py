"""Runs workloads in turns, one worker process per runtime, and compares their results."""

import contextlib
import math
import os
import pickle
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workload import Workload

HERE = Path(__file__).resolve().parent
PEERS_PYTHON = HERE.parent / ".peers" / "bin" / "python"
PYTORCHES = ("pytorch", "pytorch-tuned")
ENGINES = ("onnxruntime", "openvino")
COMPILING = ("sporeling-traced", "pytorch-compiled", *ENGINES)
RUNTIMES = ("sporeling", *PYTORCHES, "mindspore", "numpy", "llama_cpp", *COMPILING)
START_SECONDS = 120
COMPILE_SECONDS = 900
# Shorter turns shorten the cap in proportion.
TURN_SECONDS = 0.1

Outputs = list[tuple[tuple[int, ...], np.ndarray]]


class RuntimeFailure(Exception):
    """A runtime raised, died or did not answer."""


@dataclass
class Measurement:
    seconds: float | None = None
    peak_bytes: int | None = None
    error: str | None = None
    difference: float | None = None  # From the reference result; None where there was none.


def interpreter(runtime: str, threads: int) -> tuple[str, dict[str, str]]:
    """The Python that holds a runtime, and its environment."""
    environment = os.environ | {
        "OMP_NUM_THREADS": str(threads),
        "MKL_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": "1",
    }
    if runtime.startswith(("sporeling", "numpy")):
        return sys.executable, environment
    environment.pop("PYTHONPATH", None)
    return str(PEERS_PYTHON), environment


class Worker:
    """A runtime in its own process, which is suspended between requests so that it cannot spin."""

    def __init__(self, runtime: str, threads: int, patience: float) -> None:
        self.runtime, self.threads, self.patience = runtime, threads, patience
        self.process: subprocess.Popen[bytes] | None = None
        self.version: str | None = None

    def start(self) -> None:
        """Start the process, unless it is running. One that died is replaced."""
        if self.process:
            return
        python, environment = interpreter(self.runtime, self.threads)
        self.process = subprocess.Popen(
            [python, HERE / "worker.py", self.runtime, str(self.threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            # MindSpore leaves a report in its working directory when a call fails.
            cwd=PEERS_PYTHON.parents[1] if self.runtime == "mindspore" else None,
            # The kernel hangs up on a suspended group whose parent is gone.
            process_group=0,
        )
        try:
            self.version = self.ask("start")
        except RuntimeFailure:
            self.close()
            raise

    def ask(self, request: str, *arguments: Any) -> Any:
        if not self.process:
            raise RuntimeFailure("the process has ended")
        patience = START_SECONDS if request == "start" else self.patience
        if request == "result" and self.runtime in COMPILING:
            patience = COMPILE_SECONDS
        self.process.send_signal(signal.SIGCONT)
        try:
            pickle.dump((request, arguments), self.process.stdin)
            self.process.stdin.flush()
            if not select.select([self.process.stdout], [], [], patience)[0]:
                self.close()
                raise RuntimeFailure(f"no answer in {patience} s")
            error, value = pickle.load(self.process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise RuntimeFailure(f"the process ended with status {self.close()}") from None
        self.process.send_signal(signal.SIGSTOP)
        if error:
            raise RuntimeFailure(error)
        return value

    def close(self) -> int | None:
        process, self.process = self.process, None
        if not process:
            return None
        process.kill()
        process.communicate()
        return process.returncode


def difference(outputs: Outputs, reference: Outputs, workload: Workload) -> float:
    """The worst error of an output relative to its norm; infinite for other shapes or NaN."""
    outputs, reference = (each[: workload.outputs_compared] for each in (outputs, reference))
    if [shape for shape, _ in outputs] != [shape for shape, _ in reference]:
        return math.inf
    errors = []
    for (_, got), (_, expected) in zip(outputs, reference, strict=True):
        if workload.random:
            got, expected = np.sort(got), np.sort(expected)
        errors.append(np.linalg.norm(got - expected) / (np.linalg.norm(expected) or 1))
    worst = float(np.max(errors))
    return math.inf if math.isnan(worst) else worst


class Entrant:
    """One workload in one runtime, during a race."""

    def __init__(self, worker: Worker, workload: Workload) -> None:
        self.worker, self.workload = worker, workload
        self.measurement = Measurement()
        self.outputs: Outputs | None = None
        self.calls = 1
        self.spent = 0.0

    def load(self) -> None:
        self.worker.start()
        self.worker.ask("load", self.workload)
        self.outputs = self.worker.ask("result")

    def take_turn(self, turn_seconds: float) -> None:
        """Time one loop, lengthening it until it fills at least half a turn."""
        start = time.perf_counter()
        while True:
            seconds = self.worker.ask("time", self.calls)
            if seconds * self.calls >= turn_seconds / 2:
                break
            self.calls = math.ceil(turn_seconds / seconds)
        self.measurement.seconds = min(seconds, self.measurement.seconds or math.inf)
        self.spent += time.perf_counter() - start

    def attempt(self, action: Callable[..., None], *arguments: Any) -> None:
        if self.measurement.error:
            return
        try:
            action(*arguments)
        except RuntimeFailure as failure:
            self.measurement = Measurement(error=str(failure))
            self.worker.close()  # A failure can leave state behind that spoils later workloads.

    def check_against(self, reference: Outputs) -> None:
        error = difference(self.outputs, reference, self.workload)
        self.measurement.difference = error
        if error > self.workload.tolerance:
            self.measurement.error = f"result differs by {error:.2g}"


class Harness:
    """The workers of one run, started at first use."""

    def __init__(self, runtimes: list[str], threads: int, rounds: int, cap_seconds: float) -> None:
        self.runtimes, self.threads = runtimes, threads
        self.rounds, self.cap_seconds = rounds, cap_seconds
        self.workers = [self.new_worker(runtime) for runtime in runtimes]

    def new_worker(self, runtime: str) -> Worker:
        return Worker(runtime, self.threads, patience=4 * self.cap_seconds)

    def enrol(self, entries: list[tuple[str, Workload]]) -> list[Entrant]:
        """Give each entry a worker to itself."""
        free, entrants = list(self.workers), []
        for runtime, workload in entries:
            worker = next((each for each in free if each.runtime == runtime), None)
            if worker:
                free.remove(worker)
            else:
                worker = self.new_worker(runtime)
                self.workers.append(worker)
            entrants.append(Entrant(worker, workload))
        return entrants

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    def race(
        self,
        entries: list[tuple[str, Workload]],
        turn_seconds: float = TURN_SECONDS,
        check: bool = True,
    ) -> list[Measurement]:
        """The best time of each (runtime, workload), taken in turns.

        With `check`, results must agree with PyTorch's, or else with the first that there is.
        """
        entrants = self.enrol(entries)
        for entrant in entrants:
            entrant.attempt(entrant.load)
        for _ in range(self.rounds):
            for entrant in entrants:
                if entrant.spent < self.cap_seconds * turn_seconds / TURN_SECONDS:
                    entrant.attempt(entrant.take_turn, turn_seconds)
        for entrant in entrants:
            entrant.attempt(entrant.worker.ask, "unload")
        finished = [entrant for entrant in entrants if not entrant.measurement.error]
        finished.sort(key=lambda entrant: entrant.worker.runtime not in PYTORCHES)
        for entrant in finished[1:] if check else ():
            entrant.check_against(finished[0].outputs)
        return [entrant.measurement for entrant in entrants]

    def compare(
        self, workload: Workload, turn_seconds: float = TURN_SECONDS
    ) -> dict[str, Measurement]:
        """Race one workload in every runtime that has a program for it."""
        runtimes = [name for name in self.runtimes if getattr(workload, name, True)]
        measured = self.race([(name, workload) for name in runtimes], turn_seconds)
        return dict(zip(runtimes, measured, strict=True))

    def public_names(self) -> list[set[str]]:
        for worker in self.workers:
            worker.start()
        return [worker.ask("public_names") for worker in self.workers]

    def peak_memory(self, runtime: str, workload: Workload) -> Measurement:
        """How far three calls raise a fresh process's peak above that of its imports."""
        with contextlib.closing(self.new_worker(runtime)) as worker:
            try:
                worker.start()
                imported = worker.ask("peak_bytes")
                worker.ask("load", workload)
                for _ in range(3):
                    worker.ask("time", 1)
                return Measurement(peak_bytes=worker.ask("peak_bytes") - imported)
            except RuntimeFailure as failure:
                return Measurement(error=str(failure))
