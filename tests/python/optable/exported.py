"""Rows of the op table as exported files, run on other inputs than they were traced with."""

import copy
import functools
import re

import numpy as np

import sporeling as ms
from optable.checks import RUNTIME, TOLERANCE, assert_close, make_tensors
from optable.row import SMALL, N, is_inexact
from optable.runtime import flat

SUFFIXES = {"MINDIR": ".mindir", "ONNX": ".onnx"}
_IN_NEITHER = "Bitcast AdamStep AdamRowStep MomentumStep ConvWeightGrad AvgPoolGrad Eig Eigh Qr"
_NOT_IN_ONNX = """
    Complex ComplexMap Svd Geqrf Cholesky MatrixSolve Lgamma Digamma Zeta Igamma Igammac Gcd
    NextAfter BesselI0 BesselI1 BesselI0e BesselI1e BesselJ0 BesselJ1 BesselY0 BesselY1 BesselK0
    BesselK1 BesselK0e BesselK1e
"""
# The ops that a format has no form of, in some use
LACKING = {"MINDIR": _IN_NEITHER, "open": _IN_NEITHER, "ONNX": _IN_NEITHER + _NOT_IN_ONNX}
# A part of a message -> the forms, and the rows, that it is expected for
KNOWN = {
    "Python reads the values": (
        "MINDIR open ONNX",
        r"Fractional|matrix_exp|hist(ogram|c)|bincount|sla\.lu|(Beta|Gamma|StudentT).*cdf",
    ),
    "may make 64 paths": ("MINDIR open ONNX", "NMS|NonMaxSuppression"),
    "operators that run depend": ("open", "searchsorted|unwrap|CumulativeLogsumexp|cummin"),
    "in a way that is unknown": ("open", "roll|diagonal"),
    "a result has other axes": ("open", r"ops.squeeze\(x\)"),
    # These files are valid, and ONNX Runtime lacks Det for float64, TopK for uint64, and bfloat16.
    "NOT_IMPLEMENTED": ("ONNX", r"ops\.det|searchsorted"),
    "No corresponding Numpy type": ("ONNX", "bfloat16"),
    # Its Where loses the sign of a zero.
    "inf": ("ONNX", r"1 / ops.copysign\(x, -0.0\)"),
}


def run_mindir(path, inputs):
    return flat(ms.nn.GraphCell(ms.load(path))(*inputs))


def run_onnx(path, inputs):
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    names = [given.name for given in session.get_inputs()]
    feed = {name: x.asnumpy() for name, x in zip(names, inputs, strict=True)}
    return [ms.Tensor(y) for y in session.run(None, feed)]


RUNNERS = {"MINDIR": run_mindir, "ONNX": run_onnx}


def other_arrays(row, dtype, size):
    """The row's inputs from another seed."""
    reseeded = copy.copy(row)
    reseeded.spellings = ["other " + row.spellings[0]]
    return reseeded.arrays(dtype, size)


def export_row(row, dtype, path, form, is_open=False):
    """Inputs that the row fixes stay constants, as sizes and settings must. Returns the others."""
    tensors = make_tensors(row, dtype, row.arrays(dtype))
    names = [name for name, spec in row.inputs.items() if hasattr(spec, "low")]

    class Row(ms.nn.Cell):
        def construct(self, *inputs):
            fixed = {name: x.copy() for name, x in tensors.items() if name not in names}
            return RUNTIME.evaluate(row.spellings[0], fixed | dict(zip(names, inputs, strict=True)))

    net = Row()
    if is_open:
        shapes = [[None if n == N else n for n in row.inputs[name].shape] for name in names]
        like = functools.partial(ms.Tensor, None)
        net.set_inputs(
            *(
                like(tensors[n].dtype, s) if s else tensors[n]
                for n, s in zip(names, shapes, strict=True)
            )
        )
    ms.export(net, *(tensors[name] for name in names), file_name=path, file_format=form)
    return names


def assert_as_expected(row, dtype, arrays, results):
    expected = row.expected(dtype, arrays)
    assert len(results) == len(expected)
    for result, (values, wanted) in zip(results, expected, strict=True):
        actual, found = RUNTIME.read(result)
        assert found == wanted or result.ndim == 0, f"got {found}, expected {wanted}"
        if is_inexact(wanted):
            tolerance = max(TOLERANCE[wanted], TOLERANCE.get(dtype, 0)) * row.condition
            assert_close(
                actual, values.astype(np.promote_types(values.dtype, float)), tolerance, ""
            )
        else:
            assert actual.shape == values.shape
            np.testing.assert_array_equal(actual, values.astype(wanted))


def holds_eagerly(row, dtype, arrays):
    """False at a size that the op refuses, or where the reference is only the rounding of a 0."""
    try:
        results = RUNTIME.evaluate(row.spellings[0], make_tensors(row, dtype, arrays))
    except (ValueError, IndexError):
        return False
    expected = [values for values, _ in row.expected(dtype, arrays)]
    return bool(flat(results)) and not any(
        0 < np.abs(y).max(initial=0) < 1e-14 for y in expected if y.dtype.kind == "f"
    )


def check_row(row, folder, form, is_open=False, dtype=None, run=None):
    dtype = dtype or row.dtypes[0]
    path = f"{folder}/row{SUFFIXES[form]}"
    names = export_row(row, dtype, path, form, is_open)
    for size in (1, 21) if is_open else (SMALL,):
        arrays = other_arrays(row, dtype, size)
        tensors = make_tensors(row, dtype, arrays)
        if is_open and not holds_eagerly(row, dtype, arrays):
            continue
        results = (run or RUNNERS[form])(path, [tensors[name] for name in names])
        assert_as_expected(row, dtype, arrays, results)


def refusal_of(error, row, form):
    """Why a row is known not to survive, or None. The form "open" is MindIR with N left open."""
    lacking = re.search(r"no form of the operator '(\w+)|the write that '(\w+)'", str(error))
    if lacking and (name := lacking[1] or lacking[2]) in LACKING[form].split():
        return name
    spelling = row.spellings[0]
    for reason, (forms, pattern) in KNOWN.items():
        if form in forms.split() and reason in str(error) and re.search(pattern, spelling):
            return reason
    return None
