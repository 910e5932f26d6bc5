"""Results that fit their dtype, though a value on the way to them does not."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
import sporeling.numpy as mnp
from sporeling import Tensor, mint, nn, ops
from sporeling.common import initializer
from sporeling.nn.probability import distribution


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def read(x):
    return x.astype(ms.float64).asnumpy()


class Calling(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *inputs):
        return self.function(*inputs)


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


# (function, reference, the values of each input)
COMPOSITIONS = {
    "lerp": (lambda a, b: ops.lerp(a, b, 0.25), lambda a, b: a + (b - a) / 4, [-5e4], [6e4]),
    "addcmul": (lambda a: ops.addcmul(a, a, a, 1e-3), lambda a: a + a * a / 1000, [700]),
    "addcdiv": (
        lambda a, b: ops.addcdiv(a, a, b, 1e-3),
        lambda a, b: a + a / b / 1e3,
        [900],
        [1e-3],
    ),
    "alpha": (lambda a, b: mint.add(a, b, alpha=3), lambda a, b: a + 3 * b, [-6e4], [3e4]),
    "addn": (lambda a: ops.addn([a, a, -a]), lambda a: a, [5e4]),
    "addmm": (lambda a: ops.addmm(a, a, a, alpha=1e-2), lambda a: a + a @ a / 100, [[400]]),
    "einsum": (lambda a, b: ops.einsum("i,i,i", a, a, b), lambda a, b: a @ (a * b), [500], [1e-2]),
    "multi_dot": (lambda a, b: mnp.multi_dot([b, a, a]), lambda a, b: b @ a @ a, [[500]], [[1e-2]]),
    "cross": (ops.cross, np.cross, [300, 301, 302], [303, 305, 304]),
    "tanhshrink": (ops.tanhshrink, lambda a: a - np.tanh(a), [0.1]),
    "softplus": (lambda a: ops.softplus(a, 1e-5), lambda a: np.logaddexp(0, a / 1e5) * 1e5, [-6e4]),
    "l1": (nn.L1Loss(), lambda a, b: abs(a - b).mean(), [6e4, 0, 0], [-6e4, 0, 0]),
    "huber": (ops.huber_loss, lambda a, b: 6e4 - 0.25, [6e4, 0], [-6e4, 0]),
    "regularizer": (nn.L1Regularizer(0.01), lambda a: abs(a).sum() / 100, [6e4, -6e4]),
    "average": (lambda a: mnp.average(a, weights=a), lambda a: a @ a / a.sum(), [900, 700]),
    "std": (ops.std, np.std, [1e-4, 3e-4]),
    "norm": (lambda a: ops.vector_norm(a, 3), lambda a: np.linalg.norm(a, 3), [90, 200]),
    "cosine": (
        ops.cosine_similarity,
        lambda a, b: (unit(a) * unit(b)).sum(1),
        [[3e3, 1e3]],
        [[4e2, 9e2]],
    ),
    "clip": (lambda a: ops.clip_by_global_norm(a, 2), lambda a: 2 * unit(a), [[600, 900]]),
    "polygamma": (lambda a: ops.polygamma(1, a), lambda a: [math.pi**2 / 6], [1]),
    "iou": (ops.iou, lambda a, b: [[0.5]], [[0, 0, 999, 499]], [[0, 0, 999, 999]]),
    "pool": (
        lambda a: ops.avg_pool2d(a, 2, divisor_override=3),
        lambda a: a[..., :1, :1] * 4 / 3,
        [[[[3e4] * 2] * 2]],
    ),
    "atan": (ms.grad(lambda a: ops.atan(a) * 1000), lambda a: 1000 / (1 + a * a), [400]),
}


@pytest.mark.parametrize("by_cell", [False, True])
@pytest.mark.parametrize("case", COMPOSITIONS.values(), ids=COMPOSITIONS)
def test_a_composition_rounds_to_float16_once(case, by_cell):
    function, reference, *values = case
    inputs = [Tensor(v, ms.float16) for v in values]
    result = (Calling(function).to_float(ms.float16) if by_cell else function)(*inputs)
    assert result.dtype == ms.float16
    assert_allclose(read(result), reference(*map(read, inputs)), 2e-3)


NORMS = {
    "norm": (ops.norm, np.linalg.norm, 1),
    "columns": (lambda x: ops.norm(x.T, dim=0), lambda x: np.linalg.norm(x, axis=1), 1),
    "order 30": (lambda x: ops.vector_norm(x, 30, 1), lambda x: np.linalg.norm(x, 30, 1), 1),
    "order -4": (lambda x: ops.vector_norm(x, -4, 1), lambda x: np.linalg.norm(x, -4, 1), 1),
    "std": (lambda x: x.std(1), lambda x: x.std(1), 1),
    "nanstd": (mnp.nanstd, np.std, 1),
    "dist": (lambda x: ops.dist(x[0], x[1]), lambda x: np.linalg.norm(x[0] - x[1]), 1),
    "pdist": (lambda x: ops.pdist(x[:2]), lambda x: [np.linalg.norm(x[0] - x[1])], 1),
    "hypot": (lambda x: ops.hypot(x[0], x[1]), lambda x: np.hypot(x[0], x[1]), 1),
    "rmse": (lambda x: nn.RMSELoss()(x, x * 0), lambda x: np.sqrt((x * x).mean()), 1),
    "normalize": (lambda x: mint.nn.functional.normalize(x, eps=0), unit, 0),
    "cosine": (lambda x: ops.cosine_similarity(x, x[:1], eps=0), lambda x: unit(x) @ unit(x)[0], 0),
    "rms": (lambda x: ops.rms_norm(x, ops.ones_like(x[0]), 0)[0], lambda x: unit(x) * 20**0.5, 0),
}


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(ms.float32, 1e30), (ms.float32, 1e-30), (ms.float64, 1e200), (ms.float64, 1e-200)],
)
@pytest.mark.parametrize("case", NORMS.values(), ids=NORMS)
def test_norms_and_their_gradients_scale_with_their_input(case, dtype, scale):
    function, reference, degree = case
    x = normal(3, 20)
    assert_allclose(read(function(Tensor(x * scale, dtype))) / scale**degree, reference(x), 2e-5)
    slope = ms.grad(lambda x: function(x).sum())
    found = read(slope(Tensor(x * scale, dtype))) * scale ** (1 - degree)
    assert_allclose(found, read(slope(Tensor(x))), 1e-3, 1e-5)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: ops.layer_norm(x, x.shape[1:]),
        lambda x: ops.batch_norm(x, None, None, None, None, True),
        lambda x: ops.group_norm(x, 2),
    ],
)
@pytest.mark.parametrize("length", [3, 300])
def test_normalisation_outlives_its_variance(layer, length):
    x, weights = normal(2, 4, length) * 1e25, Tensor(normal(2, 4, length, seed=1), ms.float32)
    slope = ms.grad(lambda x: (layer(x) * weights).sum())
    narrow = Tensor(x, ms.float32)
    assert_allclose(read(layer(narrow)), read(layer(Tensor(x))), atol=1e-5)
    assert_allclose(read(slope(narrow)), read(slope(Tensor(x))), atol=1e-29)


def test_lines_of_every_size_share_one_norm():
    x = Tensor([[3e30, 4e30], [0, 0], [5, 12], [np.inf, 1], [8e-31, 6e-31], [np.nan, 1]])
    assert_allclose(read(ops.norm(x, dim=1)), [5e30, 0, 13, np.inf, 1e-30, np.nan], 1e-6)


def test_huge_values_are_clipped_and_averaged():
    first, second = ops.clip_by_global_norm([Tensor([6e25]), Tensor([8e25])], 5)
    assert_allclose([first.item(), second.item()], [3, 4], 1e-6)
    assert_allclose(read(ops.renorm(Tensor([[6e25, 8e25]]), 2, 0, 5)), [[3, 4]], 1e-6)
    assert_allclose(read(Tensor([3e38, 3e38, 0]).mean()), 2e38, 1e-6)
    assert_allclose(read(Tensor([1e19, -1e19] * 50).var()), 1e38, 1e-5)


@pytest.mark.parametrize("dtype", [ms.float16, ms.float32, ms.float64])
@pytest.mark.parametrize(
    ("function", "values", "slopes"),
    [
        (ops.mish, [0, np.inf], [0, 1]),
        (ops.fast_gelu, [0, np.inf], [0, 1]),
        (ops.softsign, [-1, 1], [0, 0]),
    ],
)
def test_activations_reach_their_limits(function, values, slopes, dtype):
    x = Tensor([-np.inf, np.inf, np.nan], dtype)
    assert_array_equal(read(function(x)), [*values, np.nan])
    assert_array_equal(read(ms.grad(function)(x))[:2], slopes)


def test_nan_has_no_sign():
    x = Tensor([np.nan, -2, 0, 3])
    assert_array_equal(read(ops.sign(x)), [np.nan, -1, 0, 1])
    assert_array_equal(read(ops.heaviside(x, Tensor(0.5))), [np.nan, 0, 0.5, 1])


def test_float64_rounds_to_16_bits_once():
    ties = 1 + np.arange(1, 80, 2) * 2.0**-11
    x = np.concatenate([ties + 1e-12, -ties + 1e-12, ties, [1e300, 1e-300, np.inf, np.nan]])
    with np.errstate(over="ignore"):
        assert_array_equal(Tensor(x).astype(ms.float16).asnumpy(), x.astype(np.float16))
    assert Tensor(np.array(1 + 2**-8 + 1e-12)).astype(ms.bfloat16).item() == 1 + 2**-7
    assert ops.full((1,), 1 + 2**-11 + 1e-12, dtype=ms.float16).item() == 1 + 2**-10


def test_a_crowded_element_of_a_scatter_does_not_drift():
    ids = np.arange(120_000)
    ids[::3] = 7
    tenths = ops.full(ids.shape, 0.1, dtype=ms.float32)
    assert_allclose(ops.unsorted_segment_sum(tenths, Tensor(ids), len(ids))[7].item(), 4000.1, 1e-6)
    picked = ms.grad(lambda x: (x.gather_elements(1, Tensor(ids[None])) * 0.1).sum())(tenths[None])
    assert_allclose(picked[0, 7].item(), 4000.1, 1e-6)


COUNT = (50_000,)
# Each draws from [4, 4.3), where float32 has to step over a rounded bound too.
DRAWS = {
    "uniform": lambda dtype: ops.uniform(COUNT, 4.0, 4.3, dtype=dtype),
    "tensors": lambda dtype: ops.uniform(COUNT, Tensor([4.0]), Tensor(4.25, dtype), dtype=dtype),
    "in place": lambda dtype: ops.zeros(COUNT, dtype).uniform_(4, 4.3),
    "distribution": lambda dtype: distribution.Uniform(4.0, 4.3, dtype=dtype).sample(COUNT),
    "truncated": lambda dtype: initializer.initializer(
        initializer.TruncatedNormal(1, 4, 4, 4.3), COUNT, dtype
    ),
    "parameterized": lambda dtype: ops.ParameterizedTruncatedNormal()(
        COUNT, Tensor(4, dtype), 1.0, 4.0, 4.3
    ),
}


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_draws_are_not_rounded_past_their_bounds(draw, dtype):
    values = read(draw(dtype))
    assert values.min() == 4
    assert 4.2 < values.max() < 4.3


def test_narrow_ranges_of_other_draws():
    assert read(ops.uniform(COUNT, Tensor(1e7), Tensor(1e7 + 2))).max() == 1e7 + 1
    assert read(ops.zeros(COUNT, ms.float16).random_(4000, 4096)).max() == 4094
    weights = initializer.initializer(initializer.Uniform(0.3), COUNT, ms.bfloat16)
    assert 0.29 < abs(read(weights)).max() <= 0.3
    certain = Calling(lambda p: ops.bernoulli(p, p)).to_float(ms.bfloat16)
    assert certain(ops.ones(COUNT)).all()


@pytest.mark.parametrize("dtype", [ms.uint16, ms.uint32, ms.uint64])
def test_gradients_of_unsigned_integers(dtype):
    def slopes(function):
        x, y = Tensor([2, 8], dtype), Tensor([3, 1], dtype)
        return [g.tolist() for g in ms.grad(function, (0, 1))(x, y)]

    assert slopes(ops.maximum) == [[0, 1], [1, 0]]
    assert slopes(lambda x, y: x.max() + y.min()) == [[0, 1], [0, 1]]
    assert slopes(ops.pow) == [[12, 1], [5, 16]]
    assert slopes(ops.div)[0] == [0, 1]
