"""Models cross both ways: MindSpore and ONNX Runtime run our files, and we run MindSpore's."""

import tempfile
import unittest.mock

import questions
import sporeling as ms
from exporting import models
from optable.checks import RUNTIME
from optable.exported import RUNNERS, SUFFIXES
from optable.runtime import flat
from sporeling.programs import _writer


def arrays(results):
    return [RUNTIME.read(y)[0] for y in flat(results)]


def run_in(peer, path, inputs):
    found = peer.ask_worker(("run_model", (path, dict(enumerate(map(RUNTIME.read, inputs))))))
    return found if isinstance(found, questions.Failure) else [y for y, _ in found]


def ours_in(peer, name, folder):
    """Yield who ran our file, what they found, and the eager results."""
    for form, runner in ("MINDIR", "Sporeling"), ("ONNX", "ONNX Runtime"):
        net, make = models.export(name, path := f"{folder}/ours{SUFFIXES[form]}", form, full=True)
        inputs = list(map(ms.Tensor, make(3)))
        expected = arrays(net(*inputs))
        yield f"ours in {runner}", arrays(RUNNERS[form](path, inputs)), expected
        if form == "MINDIR":
            yield "ours in MindSpore", run_in(peer, path, inputs), expected


def theirs_here(peer, name, folder):
    found = peer.ask_worker(("export_model", (name, path := f"{folder}/theirs.mindir")))
    if isinstance(found, questions.Failure):
        return "MindSpore's in Sporeling", found, None
    inputs, expected = found
    results = RUNNERS["MINDIR"](path, [ms.Tensor(x, RUNTIME.dtype(dtype)) for x, dtype in inputs])
    return "MindSpore's in Sporeling", arrays(results), [y for y, _ in expected]


def programs_in(peer, folder):
    """Yield the same for files with branches, writes, draws, checks and external data."""
    dense, total = ms.nn.Dense(3, 3), ms.Parameter(ms.ops.ones(3), "total")

    def branches(x):
        if x.sum() > 0:
            return dense(x) if x[0, 0] > 1 else x.reshape(len(x), 3, 1).sum(2) / len(x)
        return ms.ops.zeros(x.shape)

    def writes(x):
        before = total * 1
        ms.ops.assign_add(total, x.sum(0))
        return before, total * 1, x[x > 0]

    def draws(x):
        if x.max() > 100:
            raise ValueError("too large")
        ones = ms.ops.ones((len(x), 2000))
        return (ms.ops.dropout(ones, 0.5) != ms.ops.dropout(ones, 0.5)).any()

    for net in branches, writes, draws, dense:
        with unittest.mock.patch.object(_writer, "MOST_INLINE_BYTES", 0 if net is dense else 999):
            ms.export(net, ms.Tensor(None, ms.float32, (None, 3)), file_name=f"{folder}/program")
        path = f"{folder}/program{'_graph' * (net is dense)}.mindir"
        for value in -1.0, 0.5, 2.0:
            x = ms.ops.full((4, 3), value, dtype=ms.float32)
            found = run_in(peer, path, [x])
            total.set_data(ms.ops.ones(3))
            yield f"{getattr(net, '__name__', 'external data')} at {value}", found, arrays(net(x))
            total.set_data(ms.ops.ones(3))


def report(title, outcomes):
    """Print each outcome, and return how many are wrong."""
    wrong = 0
    for label, found, expected in outcomes:
        try:
            assert not isinstance(found, questions.Failure), found.message
            models.assert_agree(found, expected)
            print(f"{title}, {label}: agrees")
        except AssertionError as error:
            print(f"DIFFERENT {title}, {label}: {str(error)[:400]}")
            wrong += 1
    return wrong


def compare(peer, names=models.MODELS):
    """Return how many outcomes are wrong."""
    with tempfile.TemporaryDirectory() as folder:
        wrong = report("A program in MindSpore", programs_in(peer, folder))
        for name in names:
            wrong += report(name, [*ours_in(peer, name, folder), theirs_here(peer, name, folder)])
    return wrong
