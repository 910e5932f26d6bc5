"""Elementwise kernels over the whole range of each float, against wider arithmetic."""

import itertools
import math

import numpy as np
import pytest

from sporeling import Tensor, _core, grad

FLOATS = [np.float32, np.float64]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def edges(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1, 2, 3, 7, 2**24 - 1, info.max]
    sizes = np.array([*sizes, 1 - info.epsneg, 1 + info.eps, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


def sweep(dtype):
    rng = np.random.default_rng(0)
    any_bits = np.frombuffer(rng.bytes(4001 * np.dtype(dtype).itemsize), dtype)
    overflow = math.log(np.finfo(dtype).max)
    spans = [rng.uniform(-span, span, 3000) for span in (1, 4, 20, 1.2 * overflow, 2e6)]
    near_one = 1 - np.geomspace(1e-16, 1, 300)
    near_zeros_of_sines = np.arange(1, 4000) * (np.pi / 2)
    parts = [edges(dtype), any_bits, *spans, near_one, near_zeros_of_sines]
    return np.concatenate(parts).astype(dtype)


def assert_within(result, exact, ulps, floor=0):
    """Errors count in last places of the exact value, or of `floor` where that is larger."""
    result = result.asnumpy()
    rounded = exact.astype(result.dtype)
    special = ~np.isfinite(rounded)
    np.testing.assert_array_equal(result[special], rounded[special])
    if np.all(floor == 0):
        zero = exact == 0
        np.testing.assert_array_equal(np.signbit(result[zero]), np.signbit(exact[zero]))
    size = np.maximum(np.abs(rounded), floor).astype(result.dtype)
    errors = (np.abs(result - exact) / np.spacing(np.nextafter(size, 0)))[~special]
    assert errors.max() <= ulps, f"{errors.max()} ulps near {exact[~special][errors.argmax()]}"


def through_math(function):
    return lambda x: np.array([function(value) for value in x.astype(float)], np.longdouble)


erf, erfc = through_math(math.erf), through_math(math.erfc)


def erfinv(x):
    """By bisection of the logarithm, on whichever of erf and erfc has no cancellation."""
    size = np.abs(x)
    low, high = size / 2, np.full_like(x, 7)
    for _ in range(70):
        middle = np.sqrt(low * high)
        short = np.where(size < 0.5, erf(middle) < size, erfc(middle) > 1 - size)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.where(size < 1, np.copysign(low, x), np.where(size == 1, x * np.inf, np.nan))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gated(x, gate):
    return np.maximum(x, -1e300) * gate


def normal_cumulative(x):
    return erfc(-x / np.sqrt(np.longdouble(2))) / 2


def tanh_gate(x, cubic=0.044715):
    return 2 * np.sqrt(2 / np.longdouble(np.pi)) * (x + cubic * x**3)


def gated_slope(u, x_times_u_slope):
    return sigmoid(u) + np.nan_to_num(x_times_u_slope * sigmoid(u) * sigmoid(-u))


FUNCTIONS = {
    "exp": (np.exp, 2),
    "expm1": (np.expm1, 2),
    "log": (np.log, 2),
    "log1p": (np.log1p, 2),
    "tanh": (np.tanh, 3),
    "sigmoid": (sigmoid, 3),
    "softplus": (lambda x: np.logaddexp(x, 0), 3),
    "sin": (np.sin, 1),
    "cos": (np.cos, 1),
    "tan": (np.tan, 1),
    "asin": (np.arcsin, 3),
    "acos": (np.arccos, 3),
    "atan": (np.arctan, 3),
    "sinh": (np.sinh, 3),
    "cosh": (np.cosh, 3),
    "asinh": (np.arcsinh, 3),
    "acosh": (np.arccosh, 3),
    "atanh": (np.arctanh, 3),
    "exp2": (np.exp2, 2),
    "log2": (np.log2, 1),
    "log10": (np.log10, 2),
    "softsign": (lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))), 2),
    "erf": (erf, 2),
    "erfc": (erfc, 6),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "round": (np.rint, 0),
    "floor": (np.floor, 0),
    "ceil": (np.ceil, 0),
    "trunc": (np.trunc, 0),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name, dtype):
    reference, ulps = FUNCTIONS[name]
    x = sweep(dtype)
    assert_within(getattr(_core, name)(Tensor(x)), reference(x.astype(np.longdouble)), ulps)


@pytest.mark.parametrize("dtype", FLOATS)
def test_erfinv(dtype):
    x = np.concatenate([edges(dtype), np.linspace(-1, 1, 499), 1 - np.geomspace(1e-16, 1, 200)])
    x = x.astype(dtype)
    assert_within(_core.erfinv(Tensor(x)), erfinv(x.astype(np.longdouble)), 2)


# The gate, the slope, and the ulps by which rounding the gate's argument may move the result.
ACTIVATIONS = {
    "silu": (sigmoid, lambda x: gated_slope(x, x), lambda x: 0),
    "gelu": (
        normal_cumulative,
        lambda x: (
            normal_cumulative(x) + np.nan_to_num(x * np.exp(-x * x / 2)) / math.sqrt(2 * math.pi)
        ),
        lambda x: 0 if x.dtype == np.float32 else 2 * x * x,
    ),
    "gelu_tanh": (
        lambda x: sigmoid(tanh_gate(x)),
        lambda x: gated_slope(tanh_gate(x), tanh_gate(x, 3 * 0.044715)),
        lambda x: 4 * np.abs(tanh_gate(x)),
    ),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_gated_activations(name, dtype):
    gate, slope, conditioning = ACTIVATIONS[name]
    function = getattr(_core, name)
    x = sweep(dtype)
    wide = x.astype(np.longdouble)
    exact = gated(wide, gate(wide))
    # A subnormal gate has lost bits before it is multiplied by x.
    floor = np.fmin(np.abs(wide), 1000) * np.finfo(dtype).tiny
    floor = np.fmax(floor, np.abs(exact) * conditioning(np.clip(x, -40, 0)) / 4)
    assert_within(function(Tensor(x)), exact, 7, floor)
    assert_within(grad(function)(Tensor(x)), slope(wide), 6, 0.5)


def pairs(values):
    return np.array(list(itertools.product(values, values)), values.dtype).T.copy()


@pytest.mark.parametrize("dtype", FLOATS)
def test_pow(dtype):
    rng = np.random.default_rng(0)
    x = np.abs(sweep(dtype))
    reaching_every_size = rng.uniform(-110, 110, x.size) / np.log(x)
    for a, b in (pairs(edges(dtype)), (x, reaching_every_size.astype(dtype))):
        assert_within(_core.pow(Tensor(a), Tensor(b)), a.astype(np.longdouble) ** b, 1)


def test_float64_powers_are_nearly_always_the_nearest():
    rng = np.random.default_rng(0)
    for x in rng.uniform(0.5, 2, 100_000), np.exp(rng.uniform(-700, 700, 100_000)):
        y = rng.uniform(-120, 120, x.size) / np.log(x)
        for a, b in (x, y), (-x, np.round(y)):
            assert_within(_core.pow(Tensor(a), Tensor(b)), a.astype(np.longdouble) ** b, 0.6)
    a, b = np.mgrid[-39:40, :11]
    found = _core.pow(Tensor(a.astype(float)), Tensor(b.astype(float)))
    np.testing.assert_array_equal(found.asnumpy(), a**b)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("name", "reference"),
    [("floor_div", np.floor_divide), ("floor_mod", np.mod), ("trunc_mod", np.fmod)],
)
def test_float_division_has_pythons_signs(name, reference, dtype):
    rng = np.random.default_rng(0)
    divisors = rng.uniform(-9, 9, 5000).astype(dtype)
    # A vector takes another way if one of its quotients is huge, so these are kept apart.
    near_multiples = divisors * rng.integers(-9999, 9999, 5000).astype(dtype)
    for a, b in (pairs(edges(dtype)), (near_multiples, divisors), (divisors[::-1], divisors)):
        assert_within(getattr(_core, name)(Tensor(a.copy()), Tensor(b)), reference(a, b), 0)


# The reference, the ulps, and the size below which errors count as absolute.
OF_PAIRS = {
    "atan2": (np.arctan2, 3, 0),
    "hypot": (np.hypot, 1, 0),
    "copy_sign": (np.copysign, 0, 0),
    "log_add_exp": (np.logaddexp, 3, 1),
    "log_add_exp2": (np.logaddexp2, 3, 1),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", OF_PAIRS)
def test_functions_of_pairs(name, dtype):
    reference, ulps, floor = OF_PAIRS[name]
    x = sweep(dtype)
    for a, b in (pairs(edges(dtype)), (x, np.roll(x, 1))):
        exact = reference(a.astype(np.longdouble), b.astype(np.longdouble))
        assert_within(getattr(_core, name)(Tensor(a), Tensor(b)), exact, ulps, floor)


@pytest.mark.parametrize("dtype", [np.float16, *FLOATS])
def test_next_after(dtype):
    a, b = pairs(edges(dtype))
    result = _core.next_after(Tensor(a), Tensor(b)).asnumpy()
    np.testing.assert_array_equal(result, np.nextafter(a, b), strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_whole_powers_are_exact(dtype):
    info = np.finfo(dtype)
    whole = np.arange(info.minexp - info.nmant, info.maxexp).astype(dtype)
    powers = np.ldexp(dtype(1), whole.astype(int))
    np.testing.assert_array_equal(_core.exp2(Tensor(whole)).asnumpy(), powers)
    np.testing.assert_array_equal(_core.log2(Tensor(powers)).asnumpy(), whole)
    tens = np.array([10**k for k in range(11)], dtype)
    np.testing.assert_array_equal(_core.log10(Tensor(tens)).asnumpy(), np.arange(11))


@pytest.mark.parametrize("dtype", FLOATS)
def test_bounds_keep_nan(dtype):
    x, low, high = np.meshgrid(*[np.array([-np.inf, -1, 2, np.inf, np.nan], dtype)] * 3)
    check = np.testing.assert_array_equal
    check(_core.maximum(Tensor(x), Tensor(low)).asnumpy(), np.maximum(x, low))
    check(_core.minimum(Tensor(x), Tensor(low)).asnumpy(), np.minimum(x, low))
    check(_core.relu(Tensor(x)).asnumpy(), np.maximum(x, 0))
    clamped = _core.clamp(Tensor(x), Tensor(low), Tensor(high))
    check(clamped.asnumpy(), np.minimum(np.maximum(x, low), high))


def toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


INTEGER_OPS = {
    "mul": lambda a, b: a * b,
    "floor_div": lambda a, b: a // b if b else 0,
    "floor_mod": lambda a, b: a % b if b else 0,
    "trunc_div": toward_zero,
    "trunc_mod": lambda a, b: a - b * toward_zero(a, b) if b else 0,
    "pow": lambda a, b: pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0,
    "shift_left": lambda a, b: a << (b if 0 <= b < 64 else 64),
    "shift_right": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "maximum": max,
    "gcd": math.gcd,
}


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", INTEGER_OPS)
def test_integers_wrap_and_never_trap(name, dtype):
    info = np.iinfo(dtype)
    values = [info.min, -7, -2, -1, 0, 1, 2, 7, info.bits - 1, info.bits, info.max - 1, info.max]
    a, b = pairs(np.array([value for value in values if value >= info.min], dtype))
    exact = [INTEGER_OPS[name](*pair) % 2**64 for pair in zip(a.tolist(), b.tolist(), strict=True)]
    result = getattr(_core, name)(Tensor(a), Tensor(b)).asnumpy()
    np.testing.assert_array_equal(result, np.array(exact, np.uint64).astype(dtype), strict=True)


def test_every_float16_and_every_tie_between_two():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    wide = halves.astype(np.float32)
    assert_within(_core.cast(Tensor(halves), np.float32), wide, 0)
    ties = (wide[1:] + wide[:-1]) / 2
    x = np.concatenate([ties, np.nextafter(ties, np.float32(np.inf)), sweep(np.float32)])
    assert_within(_core.cast(Tensor(x), np.float16), x.astype(np.float16), 0)


@pytest.mark.parametrize("source", [np.bool_, *INTEGERS, np.float16, *FLOATS])
def test_casts(source):
    rng = np.random.default_rng(0)
    if np.issubdtype(source, np.floating):
        x = rng.uniform(0, 127, 1111).astype(source)
    else:
        x = (rng.integers(-(2**63), 2**63, 1111) >> rng.integers(0, 64, 1111)).astype(source)
    for target in [np.bool_, *INTEGERS, np.float16, *FLOATS]:
        result = _core.cast(Tensor(x), target).asnumpy()
        np.testing.assert_array_equal(result, x.astype(target), strict=True)
