"""Runs cases in forked workers under limits of memory and time, and says how each one ended."""

import collections
import contextlib
import faulthandler
import json
import os
import re
import resource
import signal
import tempfile
import traceback
import warnings
from pathlib import Path

# Of processor time outside the system, so that neither a busy machine nor one that is slow to hand
# out fresh memory changes anything.
SECONDS = float(os.environ.get("SPORELING_FUZZ_SECONDS", 3))
MEMORY = 1 << 30
# A case that is refused must be refused before it has filled this much.
GROWTH = 300 << 20
INTERNALS = re.compile(
    r"std::|sporeling::|pybind11|incompatible function|\.cpp\b|\w::\w|dnnl|could not create|Eigen"
    r"|basic_string|bad_|json\.exception"
)
# These mean a slip of ours, whatever the arguments were.
SLIPS = (SystemError, SyntaxError, NameError, AssertionError, RecursionError, StopIteration)


def _writable_bytes():
    return int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def _outcome(run, case, ordinary):
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        run(case)
    except Exception as error:
        if (
            isinstance(error, SLIPS)
            or not isinstance(error, ordinary)
            or INTERNALS.search(str(error))
        ):
            place = traceback.extract_tb(error.__traceback__)[-1]
            return f"FAULT {error!r:.300} at {Path(place.filename).name}:{place.lineno}"
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return "returned"


def _work(run, cases, ordinary, outcomes, errors):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(errors.fileno(), 2)
    faulthandler.enable(2)
    faulthandler.register(signal.SIGVTALRM, 2, chain=True)
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # AddressSanitizer needs its terabytes of addresses, and has limits of its own.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_DATA, (_writable_bytes() + MEMORY,) * 2)
    limit = _peak() + GROWTH
    for case in cases:
        outcome = _outcome(run, case, ordinary)
        if overgrown := _peak() > limit:
            outcome = f"FAULT it filled over {GROWTH >> 20} MiB, and then: {outcome}"
        os.write(outcomes.fileno(), json.dumps(outcome).encode() + b"\n")
        if overgrown:
            return


def outcomes_of(run, cases, ordinary=Exception):
    """For each case: "returned", the name of an `ordinary` exception, or "FAULT" and a reason."""
    found = []
    while len(found) < len(cases):
        with contextlib.ExitStack() as stack:
            outcomes, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            if (worker := os.fork()) == 0:
                status = 1
                try:
                    os.chdir(folder)
                    _work(run, cases[len(found) :], ordinary, outcomes, errors)
                    status = 0
                finally:
                    os._exit(status)
            status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
            outcomes.seek(0)
            errors.seek(0)
            found += map(json.loads, outcomes)
            if status != 0:
                ending = (
                    "ran out of time" if status == -signal.SIGVTALRM else f"ended with {status}"
                )
                found.append(f"FAULT it {ending}:\n{errors.read(1500).decode(errors='replace')}")
    return found


class Tally:
    """Counts outcomes, and prints the faults as they come."""

    def __init__(self):
        self.counts = collections.Counter()

    def run(self, run, cases, ordinary=Exception):
        for case, outcome in zip(cases, outcomes_of(run, cases, ordinary), strict=True):
            self.counts[outcome.split()[0]] += 1
            if outcome.startswith("FAULT"):
                print(f"{case}\n  {outcome}", flush=True)

    def finish(self, noun):
        counts = ", ".join(f"{count} {outcome}" for outcome, count in self.counts.most_common())
        print(f"{self.counts.total()} {noun}: {counts}")
        # If nothing returned, the set-up is broken and nothing was tried.
        raise SystemExit("FAULT" in self.counts or "returned" not in self.counts)
