"""Puts questions to the real MindSpore, in a worker that is started again if it dies or hangs.

A question is a function of `questions.py` and its arguments.
"""

import contextlib
import hashlib
import os
import shelve
import socket
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import questions

HERE = Path(__file__).parent
START_SECONDS = 300
ANSWER_SECONDS = 60


class Peer(contextlib.ExitStack):
    """`cache` names a file that keeps the answers for later runs."""

    def __init__(self, python, cache=None):
        super().__init__()
        self.python = python
        self.answers = self.enter_context(shelve.open(cache)) if cache else {}  # noqa: SIM115
        # MindSpore leaves files in its working directory.
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.worker = None
        self.callback(self.stop)

    def start(self):
        ours, theirs = socket.socketpair()
        self.log = Path(self.folder, "worker.log")
        with theirs, self.log.open("w") as log:
            self.worker = subprocess.Popen(
                [self.python, __file__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                cwd=self.folder,
                env={**os.environ, "GLOG_v": "3", "PYTHONPATH": str(HERE.parent / "python")},
                stdout=log,
                stderr=log,
            )
        self.connection = Connection(ours.detach())
        if self.receive(START_SECONDS) != "ready":
            sys.exit(f"MindSpore did not start:\n{self.log.read_text()}")

    def stop(self):
        if self.worker:
            self.worker.kill()
            self.worker.wait()
            self.connection.close()
            self.worker = None

    def receive(self, seconds):
        with contextlib.suppress(EOFError, ConnectionError):
            if self.connection.poll(seconds):
                return self.connection.recv()
        self.stop()
        return questions.CRASH

    def ask_worker(self, question):
        was_fresh = self.worker is None
        if was_fresh:
            self.start()
        self.connection.send(question)
        answer = self.receive(ANSWER_SECONDS)
        # An earlier question may have done the damage.
        return self.ask_worker(question) if answer is questions.CRASH and not was_fresh else answer

    def ask(self, function, *arguments):
        question = function.__name__, arguments
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            key = hashlib.sha256(repr(question).encode()).hexdigest()
        if key not in self.answers:
            self.answers[key] = self.ask_worker(question)
        return self.answers[key]


def serve(connection):
    runtime = questions.Runtime("mindspore")
    # Otherwise a kernel's error arrives with some later question.
    runtime.ms.runtime.launch_blocking()
    connection.send("ready")
    while True:
        name, arguments = connection.recv()
        connection.send(questions.answer(runtime, getattr(questions, name), *arguments))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
