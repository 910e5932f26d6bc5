"""The bits, distributions and repeatability of random tensors."""

import math

import numpy as np
import pytest

from sporeling import _core

DRAWS = [
    ("uniform", -2, 3, np.float32),
    ("uniform", -2, 3, np.float64),
    ("normal", 1, 2, np.float32),
    ("normal", 1, 2, np.float64),
    ("truncated_normal", -2, 2, np.float32),
    ("bernoulli", 0.3, 0, np.bool_),
    ("integers", -5, 1000, np.int32),
]


def draw(distribution, a, b, dtype, count=100_000, stream=(7, 3)):
    return _core.random(distribution, (count,), a, b, dtype, stream, None).asnumpy()


def philox(counter, key):
    words = [counter >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)]
    low, high = key & 0xFFFFFFFF, key >> 32
    for _ in range(10):
        a, b = divmod(words[0] * 0xD2511F53, 2**32), divmod(words[2] * 0xCD9E8D57, 2**32)
        words = [b[0] ^ words[1] ^ low, b[1], a[0] ^ words[3] ^ high, a[1]]
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return words


def test_the_bits_are_philox():
    assert philox(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]  # As published.
    seed, index = 0x0123456789ABCDEF, 0x1122334455667788
    words = [word for position in range(300) for word in philox(index << 64 | position, seed)]
    result = draw("uniform", 0, 2**24, np.float32, len(words), (seed, index))
    assert result.tolist() == [word >> 8 for word in words]


@pytest.mark.parametrize("arguments", DRAWS)
def test_an_element_depends_on_its_stream_and_position_alone(arguments):
    before = _core.num_threads()
    try:
        _core.set_num_threads(1)
        serial = draw(*arguments)
        _core.set_num_threads(3)
        np.testing.assert_array_equal(draw(*arguments), serial)
    finally:
        _core.set_num_threads(before)
    for count in (1, 17, 1025):
        np.testing.assert_array_equal(draw(*arguments, count), serial[:count])
    others = [draw(*arguments, stream=stream) for stream in [(8, 3), (7, 4)]]
    others += [np.roll(serial, lag) for lag in (1, 16, 1024)]
    assert np.abs(np.corrcoef([serial, *others])[0, 1:]).max() < 0.015


def assert_follows(samples, cumulative):
    """Kolmogorov's test, at a level of 0.001."""
    expected = np.array([cumulative(x) for x in np.sort(samples).tolist()])
    assert np.abs(expected - np.linspace(0, 1, samples.size)).max() < 1.95 / samples.size**0.5


def upper_tail(x):
    return math.erfc(x / math.sqrt(2)) / 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_uniform_and_normal(dtype):
    assert_follows(draw("uniform", -2, 3, dtype), lambda x: (x + 2) / 5)
    normal = draw("normal", 1, 2, dtype)
    assert_follows(normal, lambda x: upper_tail((1 - x) / 2))
    assert 200 < (np.abs(normal - 1) > 6).sum() < 340  # 270 expected.


@pytest.mark.parametrize(("a", "b"), [(-2, 2), (-math.inf, math.inf), (0.5, 0.6), (9, math.inf)])
def test_truncated_normal(a, b):
    for sign in (1, -1):
        samples = sign * draw("truncated_normal", *sorted([sign * a, sign * b]), np.float32)
        assert a <= float(samples.min()) and float(samples.max()) <= b
        mass = upper_tail(a) - upper_tail(b)
        assert_follows(samples, lambda x, mass=mass: (upper_tail(a) - upper_tail(x)) / mass)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform_never_reaches_its_bound(dtype):
    narrow = 4 * float(np.finfo(dtype).eps)
    for a, b in [(0, 1), (-1, 0), (0.1, 0.3), (1, 1 + narrow), (-1 - narrow, -1)]:
        samples = draw("uniform", a, b, dtype).astype(float)
        assert a <= samples.min() < samples.max() < b


@pytest.mark.parametrize("probability", [0, 1e-6, 1e-5, 0.5, 0.9, 1 - 1e-5, 1])
def test_bernoulli(probability):
    count = 2 * 10**7
    hits = np.count_nonzero(draw("bernoulli", probability, 0, np.bool_, count))
    assert abs(hits - count * probability) <= 4 * math.sqrt(count * probability * (1 - probability))


def test_integers_are_even_in_any_range():
    assert np.unique(draw("integers", -3, 4, np.int32)).tolist() == list(range(-3, 4))
    wide = draw("integers", -(2**63), 2**62, np.int64)
    assert_follows(wide, lambda x: (x + 2**63) / (3 * 2**62))
    assert np.abs(np.bincount(wide % 3) / wide.size - 1 / 3).max() < 0.006
