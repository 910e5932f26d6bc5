"""Every radix and every way of reducing a length, along each kind of axis, against NumPy."""

import numpy as np
import pytest

from sporeling import Tensor, grad, ops

# Each radix; a prime beyond them; lengths that are split into two; both at once.
LENGTHS = [1, 2, 3, 8, 30, 49, 121, 194, 1000, 101, 4096, 4100, 6561, 4099]


def assert_near(found, expected, dtype):
    assert found.shape == expected.shape
    error = np.abs(found.asnumpy() - expected).max()
    assert error <= 40 * np.finfo(dtype).eps * np.abs(expected).max()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", LENGTHS)
def test_lengths(length, dtype):
    rng = np.random.default_rng(length)
    for shape in (19, length, 1), (2, length, 3), (2, length, 21):
        x, y = rng.standard_normal((2, *shape)).astype(dtype)
        for name in "fft", "ifft", "rfft", "ihfft", "irfft", "hfft":
            given = x if name in ("rfft", "ihfft") else x + 1j * y
            expected = getattr(np.fft, name)(given.astype(np.result_type(given, float)), length, 1)
            assert_near(getattr(ops, name)(Tensor(given), length, 1), expected, dtype)


@pytest.mark.parametrize("length", [12, 103, 5000])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_short_signals_and_their_gradients(name, length):
    x, direction = np.random.default_rng(0).standard_normal((2, 3, 5))
    assert_near(getattr(ops, name)(Tensor(x), length), getattr(np.fft, name)(x, length), np.float64)
    slopes = grad(lambda x: getattr(ops, name)(x, length).abs().square().sum())(Tensor(x))
    turned, along = (getattr(np.fft, name)(v, length) for v in (x, direction))
    assert np.vdot(slopes.asnumpy(), direction) == pytest.approx(2 * np.vdot(turned, along).real)


def test_a_line_does_not_spoil_its_neighbours():
    x = np.ones((5, 12), np.float32)
    x[2] = np.nan
    spectra = np.delete(ops.rfft(Tensor(x)).asnumpy(), 2, 0)
    np.testing.assert_allclose(spectra, [[12] + [0] * 6] * 4, atol=1e-6)
