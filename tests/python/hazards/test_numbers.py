"""Values that go wrong quietly: NaN, infinities, long sums, large means and large integers."""

import numpy as np
import pytest

import sporeling as ms
from hazards.cases import SIZES, each, evaluate, floats, results_and_references, table
from optable import In
from optable.checks import assert_close, gradients
from optable.row import SMALL, rounded
from sporeling import Parameter, Tensor, nn, ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sizes_of(row):
    return (SMALL, min(37, row.large), row.large) if row.large else (SMALL,)


def free_inputs(row):
    """The variables whose range in the table stands for any number."""
    specs = {name: row.inputs[name] for name in row.variables}
    return [n for n, s in specs.items() if isinstance(s, In) and s.low <= -2 and s.high >= 2]


def takes_any_float(row):
    return row.dtypes[0] == "float32" and bool(free_inputs(row))


# The references of the `G.` operators are finite differences, which spread NaN everywhere.
@table(
    "activations arithmetic comparison normalization pooling reduction scan",
    takes_any_float,
    but="G. NoNan CheckNumerics",
)
def test_nan_comes_out(row):
    for size in sizes_of(row):
        for source in row.spellings if size == SMALL else row.spellings[:1]:
            arrays = row.arrays("float32", size)
            x = arrays[free_inputs(row)[0]]
            x.flat[[0, x.size // 2, -1]] = np.nan
            for actual, expected in results_and_references(row, "float32", arrays, source):
                assert np.isnan(actual[np.isnan(expected)]).all(), f"{source}, N={size}"


@pytest.mark.parametrize("size", SIZES)
def test_nan_wins_from_either_side_and_sorts_last(size):
    values = np.ones(size, np.float32)
    values[size // 2] = np.nan
    x, other = Tensor(values), ops.ones(size)
    for pick in (ops.maximum, ops.minimum):
        np.testing.assert_array_equal(pick(x, other), values)
        np.testing.assert_array_equal(pick(other, x), values)
    np.testing.assert_array_equal(ops.sort(x)[0], np.sort(values))
    assert ops.topk(x, 1)[1].tolist() == [size // 2]


def test_sampling_keeps_nan_in_its_place():
    image = floats([np.nan, 2], [3, 4])[None, None]
    points = floats([1, 1], [9, 9], [np.nan, 1], [-1, -1])[None, None]
    for mode in ("bilinear", "nearest"):
        samples = ops.grid_sample(image, points, mode, align_corners=True)
        np.testing.assert_array_equal(samples[0, 0, 0], [4, 0, np.nan, np.nan])


@each("""
    nn.MaxPool2d(3, 2, 'same')(x)
    nn.MaxPool1d(3, 2, 'pad', 1, ceil_mode=True)(x[0])
    nn.MaxPool3d(3, 2, 'same')(x[None])
    ops.max_pool2d(x, 3, 2, 1, return_indices=True)[0]
    P.MaxPoolWithArgmax(3, 2, 'same')(x)[0]
    ops.adaptive_max_pool2d(x, 2)
    ops.fractional_max_pool2d(x, 2, 2)
    ops.cummax(x, 1)[0]
    ops.unsorted_segment_max(x, Tensor([0]), 1)
    x.amax(1)
""")
def test_a_maximum_starts_from_nothing(source):
    for value in (-5.0, -np.inf):
        for channels in (3, 37, 3000):
            assert (evaluate(source, x=ops.ones((1, channels, 5, 5)) * value) == value).all()


@each("""
    x.sum(0)
    ms.grad(lambda w: w + x)(x[0])
    ms.grad(lambda b: ops.dense(x, x[:2], b))(x[0])
    ms.grad(lambda w: w[ops.zeros(len(x), ms.int32)])(x[0, :1])
    ops.unsorted_segment_sum(x[:, 0], ops.zeros(len(x), ms.int32), 1)
    x[:, 0].cumsum(0)[-1]
    x[:, 0] @ x[:, 1]
""")
def test_sums_do_not_drift(source):
    assert (evaluate(source, x=ops.ones((20_000_000, 2))) == 2e7).all()


@each("""
    x.mean(), 1
    ops.norm(x), 316.2
    ops.adaptive_avg_pool2d(x.reshape(1, 1, 250, 400), 1), 1
    nn.DiceLoss()(x, x * 0.5), 0.2
    nn.MultiClassDiceLoss(activation=None)(x[None, None], x[None, None] * 0.5), 0.2
    ops.cosine_similarity(x, x, 0), 1
    ops.clip_by_global_norm([x], 1.0)[0][0], 1 / 316.2
    ops.mse_loss(peak, x * 0), 10
    nn.MSELoss()(peak, x * 0), 10
    nn.RMSELoss()(x * 1000, x * 0), 1000
    ops.gaussian_nll_loss(peak, x * 0, x), 5
    ops.lp_pool1d(peak[None, None, :4], 2, 4), 1000
    ops.vecdot(peak[:2] + 1000, x[:2] * 500 - peak[:2] * 0.75), 0
""")
def test_float16_overflows_only_where_the_result_does(source):
    peak = ops.zeros(100_000, ms.float16)
    peak[0] = 1000
    result, expected = evaluate(source, x=ops.ones(100_000, ms.float16), peak=peak)
    assert result.dtype is ms.float16
    assert result.item() == pytest.approx(expected, 2e-3)


@table(
    "normalization layers reduction", takes_any_float, but="G. Quant MinMax prod Softmax logsumexp"
)
def test_a_large_mean_cancels_nothing(row):
    for size in sizes_of(row):
        arrays, name = row.arrays("float32", size), free_inputs(row)[0]
        arrays[name] = rounded(arrays[name] + 1e4, "float32")
        for actual, expected in results_and_references(row, "float32", arrays):
            # A float32 mean is off by up to 5e-4 here. Cancellation would be off by about 8.
            assert_close(actual, expected, 1e-2, f"N={size}")


# The reference of the hinge loss holds for its own range only, and the Poisson loss does overflow.
@table("activations losses layer_losses sequences", takes_any_float, but="hinge Poisson")
def test_logits_of_a_thousand(row):
    for size in sizes_of(row):
        arrays = row.arrays("float32", size)
        arrays |= {name: rounded(arrays[name] * 500, "float32") for name in free_inputs(row)}
        for actual, expected in results_and_references(row, "float32", arrays):
            assert np.isfinite(actual).all()
            # Where the plain formula overflows even in float64, it says nothing.
            known = np.isfinite(expected)
            assert_close(actual[known], expected[known], 1e-3, f"N={size}")
        if row.grad:
            assert all(np.isfinite(g).all() for g in gradients(row, "float32", arrays))


@each("""
    ops.cross_entropy(x, last), 1000, [1, 0, -1]
    ops.cross_entropy(x, floats([0, 0, 1])), 1000, [1, 0, -1]
    ops.cross_entropy(x, last, floats(1, 2, 3)), 1000, [1, 0, -1]
    nn.SoftmaxCrossEntropyWithLogits()(x, floats([0, 0, 1])), 1000, [1, 0, -1]
    nn.SoftmaxCrossEntropyWithLogits(True)(x, last), 1000, [1, 0, -1]
    ops.kl_div(ops.log_softmax(x), floats([0, 0, 1]), 'sum'), 1000, [1, 0, -1]
    nn.FocalLoss()(x, last[None]), 1000, [1, 0, -1]
    nn.FocalLoss(reduction='sum')(x, floats([0, 0, 1])), 1000, [1, 0, -1]
    nn.FocalLoss(gamma=0.5)(x, Tensor([[0]])), 0, [0, 0, 0]
    nn.BCEWithLogitsLoss('sum')(x, floats([0, 0, 0.5])), 1000.6931, [1, 0, 0]
    nn.BCEWithLogitsLoss('sum', None, floats(3))(-x, floats([1, 1, 0])), 3000.6931, [3, 0, -0.5]
    ops.softmax(x)[0, 0], 1, [0, 0, 0]
    ops.logsumexp(x, 1), 1000, [1, 0, 0]
    ops.logsumexp(ops.logsumexp(x, 0), 0), 1000, [1, 0, 0]
    ops.logcumsumexp(x, 1)[0, 2], 1000, [1, 0, 0]
    ops.sigmoid(x).sum(), 1.5, [0, 0, 0.25]
""")
def test_huge_and_masked_logits(source):
    names = {"x": floats([1000, -np.inf, 0]), "last": Tensor([2])}
    result, value, slopes = evaluate(source, **names)
    assert result.item() == pytest.approx(value)
    found = ms.grad(lambda x: evaluate(source, **names | {"x": x})[0])(names["x"])
    assert found[0].tolist() == pytest.approx(slopes)


@each("""
    nn.RMSELoss()(x, x * 0)
    ops.atan2(x, x * 2)
    ops.norm(x)
    ops.std(x)
    ops.hypot(x, x)
    ops.pdist(x)
""")
def test_a_root_of_zero_has_a_gradient_of_zero(source):
    assert ms.grad(lambda x: evaluate(source, x=x))(ops.zeros((2, 2))).tolist() == [[0, 0]] * 2


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_integer_division(dtype, size):
    least = np.iinfo(dtype).min
    x, y = (Tensor(np.resize(np.array(v, dtype), size)) for v in ([-7, 1, least], [2, 0, -1]))
    np.testing.assert_array_equal(x // y, np.resize([-4, 0, least], size))
    np.testing.assert_array_equal(x % y, np.resize([1, 0, 0], size))
    np.testing.assert_array_equal(ops.fmod(x, y), np.resize([-1, 0, 0], size))
    truncated = ops.div(x, y, rounding_mode="trunc")
    np.testing.assert_array_equal(truncated, np.resize([-3, 0, least], size))


# The references of the rows left out are constants or pass through floats, or the input is a size.
@table(
    "arithmetic comparison diagonals indexing products reduction scan shapes slicing",
    lambda row: "int64" in row.dtypes and row.variables,
    but="RealDiv ScatterDiv DivNoNan EqualCount bincount",
)
def test_integers_take_no_trip_through_floats(row):
    for dtype, offset in (("int64", 2**53 + 1), ("int32", 2**24 + 1)):
        for size in sizes_of(row)[:2] if dtype in row.dtypes else ():
            arrays, name = row.arrays(dtype, size), row.variables[0]
            arrays[name] = np.asarray(arrays[name] + offset, dtype)
            for actual, expected in results_and_references(row, dtype, arrays):
                if actual.dtype.kind != "f":
                    np.testing.assert_array_equal(actual, expected.astype(actual.dtype))


@each("""
    ops.clamp(x - 9, odd, odd + 1)
    ops.arange(odd, odd + 1)
    ops.full((1,), odd)
    ops.pad(x, (1, 0), value=odd)
    ops.masked_fill(x * 0, x > 0, odd)
    ops.where(x < 0, 0, odd)
    ops.index_fill(x * 0, 0, Tensor([0]), odd)
    ops.threshold(x * 0, 1, odd)
    ops.leaky_relu(x)
    ops.topk(ops.cat([x - 1, x]), 1)[0]
    ops.randint(odd, odd + 1, (1,))
    x.max(0, True)
    x.copy()
    Tensor([odd, 2**63], ms.uint64)
""")
def test_python_integers_stay_exact(source):
    odd = 2**53 + 1
    for size in SIZES:
        assert evaluate(source, x=ops.full((size,), odd), odd=odd)[0].item() == odd


def test_subnormals_survive_our_kernels():
    x = ops.ones((300, 300))
    ops.conv2d(ops.ones((2, 32, 16, 16)), ops.ones((32, 32, 5, 5)))
    nn.Adam([Parameter(x @ x)])((x,))
    assert np.float32(1e-40) * 2 > 0
    assert (ops.ones(70_001) * 1e-40 * 2).asnumpy().view(np.int32).min() > 0
