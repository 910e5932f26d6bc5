"""Models cross both ways: MindSpore and ONNX Runtime run our files, and we run MindSpore's."""

import tempfile
from pathlib import Path

import questions
import sporeling as ms
from exporting import models
from optable.checks import RUNTIME
from optable.exported import RUNNERS, SUFFIXES
from optable.runtime import flat


def arrays(results):
    return [RUNTIME.read(y)[0] for y in flat(results)]


def ours_in(peer, name, folder):
    """Yield who ran our file, what they found, and the eager results."""
    for form, runner in ("MINDIR", "Sporeling"), ("ONNX", "ONNX Runtime"):
        net, make = models.export(name, path := f"{folder}/ours{SUFFIXES[form]}", form, full=True)
        inputs = list(map(ms.Tensor, make(3)))
        expected = arrays(net(*inputs))
        yield f"ours in {runner}", arrays(RUNNERS[form](path, inputs)), expected
        if form == "MINDIR":
            given = dict(enumerate(map(RUNTIME.read, inputs)))
            found = peer.ask_worker(("run_model", (Path(path).read_bytes(), given)))
            failed = isinstance(found, questions.Failure)
            yield "ours in MindSpore", found if failed else [y for y, _ in found], expected


def theirs_here(peer, name, folder):
    found = peer.ask_worker(("export_model", (name, path := f"{folder}/theirs.mindir")))
    if isinstance(found, questions.Failure):
        return "MindSpore's in Sporeling", found, None
    inputs, expected = found
    results = RUNNERS["MINDIR"](path, [ms.Tensor(x, RUNTIME.dtype(dtype)) for x, dtype in inputs])
    return "MindSpore's in Sporeling", arrays(results), [y for y, _ in expected]


def compare(peer, names=models.MODELS):
    """Print each outcome, and return how many are wrong."""
    wrong = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for label, found, expected in (
                *ours_in(peer, name, folder),
                theirs_here(peer, name, folder),
            ):
                try:
                    assert not isinstance(found, questions.Failure), found.message
                    models.assert_agree(found, expected)
                    print(f"{name}, {label}: agrees")
                except AssertionError as error:
                    print(f"DIFFERENT {name}, {label}: {str(error)[:400]}")
                    wrong += 1
    return wrong
