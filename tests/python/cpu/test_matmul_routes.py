"""Each routine that the CPU picks for a product. Small whole numbers make every sum exact."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from sporeling import Tensor, _core, bfloat16

TRANSPOSITIONS = list(itertools.product([False, True], repeat=2))
SIZES = {
    "one element": (1, 1, 1),
    "every tile height": (13, 7, 64),
    "ragged last vector": (29, 17, 83),
    "narrow panel": (50, 9, 40),
    "row by matrix": (1, 300, 130),
    "matrix by column": (130, 300, 1),
    "one dot product": (1, 2111, 1),
    "a row times a number": (1, 1, 70),
    "a column times a number": (70, 1, 1),
    "shallow blocks": (60, 300, 50),
    "few long rows": (11, 4200, 21),
    "few long columns": (70, 500, 3),
    "streamed": (20, 200, 333),
    "packed in several blocks": (40, 1000, 300),
    "more rows than a block": (1300, 20, 70),
    "strips of columns": (140, 500, 790),
    "long sum in parts": (5, 9000, 70),
    "sum over samples, few columns": (40, 2100, 3),
    "rows in shares": (1000, 90, 150),
}


def whole_numbers(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def stored(matrix, transposed):
    return Tensor(np.ascontiguousarray(matrix.T) if transposed else matrix)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_every_route_and_transposition(sizes, dtype, set_threads):
    rows, inner, columns = sizes
    a, b = whole_numbers(rows, inner), whole_numbers(inner, columns, seed=1)
    bias = whole_numbers(columns, dtype=dtype)
    expected = (a @ b).astype(dtype)
    for threads, (flip_a, flip_b) in itertools.product([1, 3], TRANSPOSITIONS):
        set_threads(threads)
        x, y = stored(a.astype(dtype), flip_a), stored(b.astype(dtype), flip_b)
        np.testing.assert_array_equal(_core.matmul(x, y, flip_a, flip_b).asnumpy(), expected)
        x, y = _core.transpose(x, 0, flip_a * 1), _core.transpose(y, 0, 1 - flip_b)
        np.testing.assert_array_equal(_core.linear(x, y, Tensor(bias)).asnumpy(), expected + bias)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_bits_depend_on_neither_threads_nor_packed_weights(sizes, transposed, set_threads):
    rows, inner, columns = sizes
    rng = np.random.default_rng(0)
    x = Tensor(rng.standard_normal((rows, inner), np.float32))
    weight = stored(rng.standard_normal((inner, columns), np.float32), transposed)
    results = []
    for threads in (1, 2, 5):
        set_threads(threads)
        results.append(_core.matmul(x, weight, False, transposed).asnumpy())
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, :, ::2, ::2],
        lambda x: x[::2, 1:, 3:40, 5:42],
        lambda x: x[:, :, :5, :5].swapaxes(1, 2),
        lambda x: x[:1, :, :20, :20],
        lambda x: x[2, 3, :, :],
    ],
    ids=["stepped", "cropped", "heads", "broadcast batch", "one matrix"],
)
def test_views_are_read_in_place(view):
    left, right = whole_numbers(3, 5, 44, 44), whole_numbers(3, 5, 44, 44, seed=1)
    x = view(left)
    y = view(right)
    if x.ndim == 2 or x.shape[0] == 1:
        x = left[:, ::-1, 1:8, : y.shape[-2]].copy()
    views = [_core.share_array(array, np.float32) for array in (x, y)]
    np.testing.assert_array_equal(_core.matmul(*views, False, False).asnumpy(), x @ y)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64])
def test_integers_wrap_exactly(dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    a, b = (rng.integers(limits.min, limits.max, s, dtype) for s in [(9, 70), (70, 37)])
    np.testing.assert_array_equal(_core.matmul(Tensor(a), Tensor(b), False, False).asnumpy(), a @ b)


@pytest.mark.parametrize("rows", [1, 20, 70])
def test_large_float16_weight(rows):
    x, weight, bias = whole_numbers(rows, 300), whole_numbers(500, 300), whole_numbers(500)
    result = _core.linear(*(Tensor(array.astype(np.float16)) for array in (x, weight, bias)))
    np.testing.assert_array_equal(result.asnumpy(), (x @ weight.T + bias).astype(np.float16))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[0, 0],
        lambda x: x[:, :, :301, :333],
        lambda x: x[:1, :, :, ::2],
        lambda x: x.reshape(2, 480, 3, 480).swapaxes(1, 2),
        lambda x: x[:1].reshape(480, 3, 480).swapaxes(0, 1),
        lambda x: _core.as_strided(x, (480, 480), (2, 1), 0),
        lambda x: _core.broadcast_to(x[0, :, :1], (3, 480, 480)),
    ],
    ids=["matrix", "cropped", "stepped", "heads", "heads of one", "overlapping", "broadcast"],
)
def test_large_bfloat16_products_round_once(view):
    x = view(Tensor(whole_numbers(2, 3, 480, 480) + 1, bfloat16))
    values = x.float().asnumpy()
    flipped, weight = values.swapaxes(-1, -2), whole_numbers(390, x.shape[-1]) + 1
    bias = whole_numbers(390)
    for result, exact in [
        (_core.matmul(x, x, False, True), values @ flipped),
        (_core.matmul(x, x, True, False), flipped @ values),
        (
            _core.linear(x, Tensor(weight, bfloat16), Tensor(bias, bfloat16)),
            values @ weight.T + bias,
        ),
    ]:
        np.testing.assert_array_equal(result.asnumpy(), exact.astype(ml_dtypes.bfloat16))


def test_long_sum_does_not_drift():
    row = Tensor(np.full((2, 3_000_000), 0.1, np.float32))
    np.testing.assert_allclose(_core.matmul(row, row, False, True).asnumpy(), 30_000, rtol=1e-5)


def assign(weight, value):
    _core.assign(weight, Tensor(value))


def write_rows(weight, value):
    for i, row in enumerate(value):
        weight[i] = Tensor(row)


def write_through_numpy(weight, value):
    weight.asnumpy()[...] = value


@pytest.mark.parametrize("write", [assign, write_rows, write_through_numpy])
def test_packed_weights_follow_writes(write):
    x, weight = whole_numbers(30, 64), Tensor(whole_numbers(96, 64))
    for seed in range(3):
        value = whole_numbers(96, 64, seed=seed)
        write(weight, value)
        for _ in range(3):
            result = _core.linear(Tensor(x), weight, None)
            np.testing.assert_array_equal(result.asnumpy(), x @ value.T)


def test_nothing_is_packed_while_numpy_shares_the_weight():
    x, weight = whole_numbers(30, 64), Tensor(whole_numbers(96, 64))
    shared = weight.asnumpy()
    for _ in range(4):
        shared += 1
        np.testing.assert_array_equal(_core.linear(Tensor(x), weight, None).asnumpy(), x @ shared.T)


def test_views_of_one_weight_are_packed_apart():
    x, values = whole_numbers(40, 160), whole_numbers(320, 160)
    weight = Tensor(values)
    for _, start, flip in itertools.product(range(3), [0, 160], [False, True]):
        part = values[start : start + 160]
        result = _core.matmul(Tensor(x), weight[start : start + 160], False, flip)
        np.testing.assert_array_equal(result.asnumpy(), x @ (part.T if flip else part))


MOSTLY_ZEROS = [(24, 32, 64), (49, 70, 131), (430, 100, 96), (60, 1000, 600), (30, 45, 250)]


def rectified(rows, inner):
    return np.maximum(np.random.default_rng(1).standard_normal((rows, inner), np.float32), 0)


@pytest.mark.parametrize("sizes", MOSTLY_ZEROS)
def test_skipping_zeros_changes_no_bit(sizes, set_threads):
    rows, inner, columns = sizes
    a = rectified(rows, inner)
    a[3] = 0
    rng = np.random.default_rng(0)
    b, bias = (rng.standard_normal(shape, np.float32) for shape in ((inner, columns), columns))
    # Among full rows, the same ones are multiplied whole.
    diluted = np.ones((rows, 4, inner), np.float32)
    diluted[:, 1] = a
    for threads, weight in itertools.product([1, 3], [Tensor(b).T, stored(b, True)]):
        set_threads(threads)
        whole = _core.linear(Tensor(diluted), weight, Tensor(bias)).asnumpy()[:, 1]
        for _ in range(3):  # The weight comes to be packed.
            skipped = _core.linear(Tensor(a), weight, Tensor(bias)).asnumpy()
            np.testing.assert_array_equal(skipped, whole)
    np.testing.assert_allclose(skipped, a.astype(np.float64) @ b + bias, atol=2e-4)


@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("sizes", MOSTLY_ZEROS)
def test_a_zero_is_not_skipped_where_it_makes_nan(sizes, special):
    rows, inner, columns = sizes
    a, b = np.ceil(rectified(rows, inner)), whole_numbers(inner, columns)
    a[rows // 2, 5] = b[0, 0] = b[inner // 2, columns // 2] = b[-1, -1] = special
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    np.testing.assert_array_equal((Tensor(a) @ Tensor(b)).asnumpy(), expected)


@pytest.mark.parametrize("filler", [0, 1e-30])
def test_a_sum_that_underflows_is_zero_whether_or_not_terms_are_skipped(filler):
    a = np.full((48, 64), filler, np.float32)
    a[:, 0] = 1e-30
    b = np.full((64, 128), -1e-30, np.float32)
    assert (Tensor(a) @ Tensor(b)).asnumpy().tobytes() == bytes(4 * 48 * 128)
