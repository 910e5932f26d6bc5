"""Functions under `vmap` and traces, against plain calls. Checks say if the Python ran once."""

import copy

import numpy as np

import sporeling as ms
from optable.checks import RUNTIME, TOLERANCE, as_function, assert_close, gradient_of, make_tensors
from optable.runtime import flat
from sporeling import _core


def looped(function, in_axes, inputs):
    count = next(len(x) for x, axis in zip(inputs, in_axes, strict=True) if axis == 0)
    rows = [
        flat(function(*(x if a is None else x[i] for x, a in zip(inputs, in_axes, strict=True))))
        for i in range(count)
    ]
    return [_core.stack(list(map(ms.Tensor, column)), 0) for column in zip(*rows, strict=True)]


def assert_same(found, expected, tolerance):
    for actual, wanted in zip(flat(found), expected, strict=True):
        actual, wanted = ms.Tensor(actual), ms.Tensor(wanted)
        assert actual.dtype == wanted.dtype
        actual, wanted = RUNTIME.read(actual)[0], RUNTIME.read(wanted)[0]
        if wanted.dtype.kind in "fc":
            assert_close(actual, wanted, tolerance, "")
        else:
            np.testing.assert_array_equal(actual, wanted, strict=True)


def check_mapped(function, in_axes, inputs, tolerance):
    calls = []
    found = ms.vmap(lambda *x: calls.append(1) or function(*x), in_axes)(*inputs)
    assert_same(found, looped(function, in_axes, inputs), tolerance)
    return len(calls) == 1


def check_mapped_gradients(loss, stacks, tolerance):
    in_axes = (0,) * len(stacks)
    gradients = gradient_of(loss, len(stacks))
    at_once = check_mapped(lambda *x: (loss(*x), *gradients(*x)), in_axes, stacks, tolerance)
    of_total = gradient_of(lambda *x: ms.vmap(loss)(*x).sum(), len(stacks))
    assert_same(of_total(*stacks), looped(gradients, in_axes, stacks), tolerance)
    return at_once


def stacked_inputs(row, dtype, names):
    slices = []
    for seed in "abc":
        reseeded = copy.copy(row)
        reseeded.spellings = [seed + row.spellings[0]]
        slices.append(make_tensors(row, dtype, reseeded.arrays(dtype)))
    return slices[0], [_core.stack([each[name] for each in slices], 0) for name in names]


def as_mapped(row):
    """The row as a function of the inputs that it draws at random, and three values of each."""
    dtype = "float64" if "float64" in row.dtypes else row.dtypes[0]
    names = [name for name, spec in row.inputs.items() if hasattr(spec, "low")]
    fixed, stacks = stacked_inputs(row, dtype, names)

    def function(*inputs):
        given = fixed | dict(zip(names, inputs, strict=True))
        return RUNTIME.evaluate(row.spellings[0], {name: x.copy() for name, x in given.items()})

    return function, dtype, names, fixed, stacks


def replay_of(function, inputs):
    """The runner itself, with no Python to fall back on."""
    inputs = [_core.own_view(x) for x in inputs]
    before, watch = _core.random_state(), _core.Watch(True)
    return watch.replay(flat(watch.call(lambda: function(*inputs))), inputs, before)


def check_replayed(function, stacks, tolerance):
    """The slices as successive calls of one traced function."""
    calls = []
    traced = ms.jit(lambda *x: calls.append(1) or function(*x), capture_mode="trace")
    for inputs in zip(*stacks, strict=True):
        assert_same(traced(*inputs), flat(ms.jit(lambda *x: function(*x))(*inputs)), tolerance)
    return len(calls) == 1


def check_replayed_row(row):
    function, dtype, _, fixed, stacks = as_mapped(row)
    # Resizing and small group norms take another route under an interpreter.
    check_replayed(function, stacks, TOLERANCE["float32"] * row.condition)
    if row.grad and dtype == "float64":
        _, variables = stacked_inputs(row, dtype, row.variables)
        gradients = gradient_of(as_function(row, fixed), len(variables))
        check_replayed(gradients, variables, 10 * TOLERANCE[dtype] * row.condition)


def check_row(row, is_brief=False):
    """Maps all the inputs that the row draws at random, and then each alone."""
    function, dtype, names, fixed, stacks = as_mapped(row)
    if not names:
        return True
    tolerance = TOLERANCE.get(dtype, TOLERANCE["float32"]) * row.condition
    try:
        looped(function, (0,) * len(names), stacks)
    except ValueError as error:
        # The size of the result depends on the values, so there is nothing to stack.
        assert "Stack" in str(error)
        return False
    at_once = check_mapped(function, (0,) * len(names), stacks, tolerance)
    if is_brief:
        return at_once
    for mapped in names if len(names) > 1 else ():
        in_axes = [0 if name == mapped else None for name in names]
        inputs = [x[0] if axis is None else x for x, axis in zip(stacks, in_axes, strict=True)]
        check_mapped(function, in_axes, inputs, tolerance)
    if row.grad and dtype == "float64":
        _, variables = stacked_inputs(row, dtype, row.variables)
        check_mapped_gradients(as_function(row, fixed), variables, 10 * tolerance)
    return at_once
