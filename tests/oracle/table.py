"""Runs the rows of the op and layer table in both runtimes, and yields where they differ."""

import collections
import re

import numpy as np

import questions
from explanations import Difference
from optable import all_rows, thin_layers
from optable.checks import RUNTIME, TOLERANCE
from optable.row import is_float
from questions import Failure

# Why MindSpore gave no answer, from its exception and message. The first match counts.
OBSTACLES = {
    "MindSpore crashes or hangs": r"^a crash",
    "MindSpore has no such name": r"^(AttributeError|ModuleNotFoundError)",
    "MindSpore has no CPU kernel or gradient": (
        r"unregistered|Unsupported op|[Nn]ot support.* CPU|only support.*Ascend|bprop not defined"
        r"|^NotImplementedError|[Nn]ot implement|Not found op|Create kernelmod|should not come here"
        r"|only support(ed)? in GPU|not supported on this device"
    ),
}
REFUSES = "MindSpore refuses the dtype or the arguments"
# Tried on every row, so that a dtype which only MindSpore takes is noticed.
MAIN_DTYPES = ("float32", "float64", "float16", "int32", "int64", "bool")


def obstacle(failure):
    text = f"{failure.classes[0]}: {failure.message}"
    return next((name for name, pattern in OBSTACLES.items() if re.search(pattern, text)), REFUSES)


def mismatch(ours, theirs, slack, condition):
    """The first aspect in which two lists of (values, dtype) differ and a description, or None."""
    shapes = [[x.shape for x, _ in results] for results in (ours, theirs)]
    dtypes = [[dtype for _, dtype in results] for results in (ours, theirs)]
    for aspect, (found, wanted) in {"shape": shapes, "dtype": dtypes}.items():
        if found != wanted:
            return aspect, f"{found} here, {wanted} in MindSpore"
    for i, ((found, dtype), (wanted, _)) in enumerate(zip(ours, theirs, strict=True)):
        if found.dtype.kind in "fc":
            # Twice what the table allows each of them against exact arithmetic.
            tolerance = 2 * max(TOLERANCE[dtype or "float64"], slack) * condition
            scale = np.abs(found[np.isfinite(found)]).max(initial=0)
            wrong = ~np.isclose(found, wanted, tolerance, tolerance * scale, equal_nan=True)
        else:
            wrong = np.asarray(found != wanted)
        if wrong.any():
            where = f"{wrong.sum()} of {wrong.size} in result {i}"
            return "values", f"{where}: {found[wrong][:3]} here, {wanted[wrong][:3]} in MindSpore"
    return None


class Table:
    def __init__(self, peer, verbose):
        self.peer = peer
        self.verbose = verbose
        self.counts = collections.Counter()

    def inputs(self, row, dtype):
        return {name: (x, row.dtype_of(name, dtype)) for name, x in row.arrays(dtype).items()}

    def skip(self, source, dtype, failure):
        self.counts[f"not compared: {obstacle(failure)}"] += 1
        if self.verbose:
            print(f"{obstacle(failure)}: {source} on {dtype}: {failure.classes[0]}", end=": ")
            print(failure.message[:300])

    def compare(self, question, row, source, dtype, *more):
        """Return (aspect, description), None if the two agree, or MindSpore's failure."""
        arguments = source, self.inputs(row, dtype), *more
        theirs = self.peer.ask(question, *arguments)
        if isinstance(theirs, Failure):
            self.skip(source, dtype, theirs)
            return theirs
        self.counts[f"compared: {question.__name__}"] += 1
        ours = questions.answer(RUNTIME, question, *arguments)
        if isinstance(ours, Failure):
            return "refusal", f"{ours.classes[0]} here only: {ours.message}"
        # MindSpore's float64 kernels often hold their constants and attributes in float32.
        slack = max(TOLERANCE.get(dtype, 0), TOLERANCE["float32"]) * (10 if more else 1)
        return mismatch(ours, theirs, slack, row.condition)

    def spelling(self, row, source):
        for dtype in dict.fromkeys(
            (*row.dtypes, *MAIN_DTYPES) if row.variables else row.dtypes[:1]
        ):
            outcome = self.compare(questions.values, row, source, dtype)
            if outcome is None and row.grad and dtype == next(filter(is_float, row.dtypes)):
                outcome = self.compare(questions.gradients, row, source, dtype, row.variables)
                if outcome and not isinstance(outcome, Failure):
                    outcome = "gradient", outcome[1]
            elif isinstance(outcome, Failure) and outcome == questions.CRASH:
                # Each crash costs a start of MindSpore.
                return
            if outcome and not isinstance(outcome, Failure):
                yield Difference(outcome[0], source, dtype, outcome[1])

    def exception(self, row, source):
        dtype = row.dtypes[0]
        arguments = questions.values, source, self.inputs(row, dtype)
        ours, theirs = questions.answer(RUNTIME, *arguments), self.peer.ask(*arguments)
        if isinstance(theirs, Failure) and obstacle(theirs) != REFUSES:
            return self.skip(source, dtype, theirs)
        self.counts["compared: exceptions"] += 1
        if not isinstance(theirs, Failure):
            yield Difference("exception", source, dtype, f"{ours.classes[0]} here only")
        elif theirs.classes[0] not in ours.classes:
            text = f"{ours.classes[0]} here, {theirs.classes[0]} in MindSpore: {theirs.message}"
            yield Difference("exception", source, dtype, text)


def differences(peer, families=(), verbose=False):
    table, rows = Table(peer, verbose), [*all_rows(*families).values()]
    rows += [] if families else thin_layers.ROWS
    for row in rows:
        # `core` is Sporeling's native module.
        for source in (source for source in row.spellings if "core." not in source):
            yield from table.spelling(row, source)
        for source in (source for source in row.raises if "core." not in source):
            yield from table.exception(row, source)
    print(f"\nCases from {len(rows)} rows")
    for name, count in sorted(table.counts.items()):
        print(f"{count:7} {name}")
