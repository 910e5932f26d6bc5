"""What the suites check of one row."""

import numpy as np

import sporeling as ms
from optable.row import SMALL, is_inexact
from optable.runtime import Runtime, flat
from sporeling import _core

RUNTIME = Runtime("sporeling")
# Relative to the largest expected magnitude. Each allows a few dozen roundings, the halves fewer.
TOLERANCE = {"float64": 1e-11, "float32": 1e-5, "float16": 6e-3, "bfloat16": 5e-2}
TOLERANCE |= {"complex128": TOLERANCE["float64"], "complex64": TOLERANCE["float32"]}
STEP = 1e-6


def assert_close(actual, expected, tolerance, label):
    assert actual.shape == expected.shape, label
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-30)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=label)


def stepped(x):
    """The same values with the axes reversed in memory and gaps between the elements."""
    order = list(range(x.ndim))[::-1]
    packed = _core.permute(x, order)
    return _core.permute(_core.contiguous(_core.stack([packed, packed], -1))[..., 1], order)


def channels_last(x):
    return _core.move_axis(_core.contiguous(_core.move_axis(x, 1, -1)), -1, 1) if x.ndim > 1 else x


def row_major(x):
    return x


def make_tensors(row, dtype, arrays, layout=row_major):
    return {name: layout(x) for name, x in RUNTIME.tensors(row, dtype, arrays).items()}


def check_values(row, dtype, source=None, size=SMALL, layout=row_major):
    source = source or row.spellings[0]
    label = f"{source} on {dtype}, N={size}, {layout.__name__}"
    arrays = row.arrays(dtype, size)
    results = flat(RUNTIME.evaluate(source, make_tensors(row, dtype, arrays, layout)))
    expected = row.expected(dtype, arrays)
    assert len(results) == len(expected), label
    for result, (values, wanted) in zip(results, expected, strict=True):
        actual, found = RUNTIME.read(result)
        assert found in (wanted, None), f"{label}: got {found}, expected {wanted}"
        if is_inexact(wanted):
            tolerance = max(TOLERANCE[wanted], TOLERANCE.get(dtype, 0)) * row.condition
            assert_close(
                actual, values.astype(np.promote_types(values.dtype, float)), tolerance, label
            )
        else:
            assert actual.shape == values.shape, label
            np.testing.assert_array_equal(actual, values.astype(wanted), err_msg=label)


def weighted_sum(values):
    """A number that depends on every floating element of `values`, each with its own weight."""
    total = 0.0
    for i, value in enumerate(RUNTIME.parts(values)):
        if isinstance(value, ms.Tensor) and value.dtype.is_floating_point:
            weights = np.random.default_rng(i).uniform(0.5, 1.5, value.shape).astype(np.float32)
            total = total + _core.sum(value * ms.Tensor(np.asarray(weights)), None, False)
    return total


def as_function(row, tensors):
    """The row as a scalar function of its variables."""

    def function(*variables):
        # Copies, since the op may write to its input.
        copies = {name: x.copy() for name, x in tensors.items() if name not in row.variables}
        copies.update(zip(row.variables, map(_core.clone, variables), strict=True))
        return weighted_sum(RUNTIME.evaluate(row.spellings[0], copies))

    return function


def gradient_of(function, count):
    return lambda *variables: flat(ms.grad(function, tuple(range(count)))(*variables))


def check_finite_differences(function, variables, label):
    """Compare each variable's gradient, along a random direction, with central differences."""
    random = np.random.default_rng(0)
    for i, gradient in enumerate(gradient_of(function, len(variables))(*variables)):
        x = variables[i]
        assert (gradient.shape, gradient.dtype) == (x.shape, x.dtype), label
        direction = np.asarray(random.normal(size=x.shape))
        ahead, behind = (
            float(
                function(
                    *variables[:i], x + ms.Tensor(np.asarray(direction * step)), *variables[i + 1 :]
                )
            )
            for step in (STEP, -STEP)
        )
        terms = gradient.asnumpy() * direction
        error = abs(terms.sum() - (ahead - behind) / (2 * STEP))
        # The second term is the rounding of the two values, divided by the step.
        assert error <= 1e-6 * np.abs(terms).sum() + 1e-8 * (1 + abs(ahead)), (
            f"{label}, variable {i}"
        )


def check_gradients(row):
    tensors = make_tensors(row, "float64", row.arrays("float64"))
    variables = [tensors[name] for name in row.variables]
    function = as_function(row, tensors)
    check_finite_differences(function, variables, f"{row.spellings[0]}, first order")
    if row.grad > 1:
        # Squared, so that the arriving gradient varies too and a linear op's rule is exercised.
        first = gradient_of(lambda *v: function(*v) ** 2, len(variables))
        check_finite_differences(
            lambda *v: weighted_sum(first(*v)), variables, f"{row.spellings[0]}, second order"
        )


def gradients(row, dtype, arrays, layout=row_major):
    tensors = make_tensors(row, dtype, arrays, layout)
    variables = [tensors[name] for name in row.variables]
    results = gradient_of(as_function(row, tensors), len(variables))(*variables)
    for result, x in zip(results, variables, strict=True):
        assert (result.shape, result.dtype) == (x.shape, x.dtype)
    return [RUNTIME.read(result)[0] for result in results]


def check_gradients_against_float64(row, dtype, size, layouts):
    """Float64 takes other kernels, so finite differences say nothing about those of `dtype`."""
    arrays = row.arrays(dtype, size)
    expected = gradients(row, "float64", arrays)
    for layout in layouts:
        label = f"gradient of {row.spellings[0]} on {dtype}, N={size}, {layout.__name__}"
        for actual, wanted in zip(gradients(row, dtype, arrays, layout), expected, strict=True):
            assert_close(actual, wanted, 10 * TOLERANCE[dtype] * row.condition, label)
