"""Where an aclnn operator means something else, the card must still give the CPU's answer."""

import itertools
import math

import numpy as np
import pytest

import sporeling as ms
from ascend.double import NO_FALLBACK, assert_agree, configure, count, isolated, with_gradients
from sporeling import _core

NAN, INF = np.nan, np.inf
EDGES = np.array(
    [NAN, INF, -INF, 0, -0.0, 1, -1, 0.5, 1.5, 2.5, -2.5, 3, -3, 1e-10, -1e-10, 20, -20, 89, 3e38],
    np.float32,
)
TIED = np.array([[2, 1, 2, 1, 0], [1, NAN, INF, NAN, -INF], [-0.0, 0, -0.0, -1, -1]], np.float32)
RANDOM = np.random.default_rng(0)
native = isolated(**NO_FALLBACK)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def check(source, *arrays, gradients=False, **tolerance):
    """`source` is an expression of x, y and z, in the names of `_core`."""
    names = ", ".join("xyz"[: len(arrays)])
    function = eval(f"lambda {names}: ({source})", {**vars(_core), "ms": ms})
    label = f"{source} on {[a.dtype.name for a in arrays]}"
    assert_agree(label, with_gradients(function) if gradients else function, *arrays, **tolerance)


@native
def test_functions_at_the_edges():
    for name in """
        neg abs sign square reciprocal sqrt rsqrt exp expm1 log log1p sinh cosh atanh erf floor ceil
        trunc round relu sigmoid tanh softplus silu hard_swish logical_not tan asin acos atan
        asinh acosh erfc erfinv
    """.split():
        check(f"{name}(x)", EDGES, atol=2e-38)
    for name in ("silu", "gelu", "gelu_tanh", "hard_swish", "softplus", "relu", "tanh", "sigmoid"):
        check(f"{name}(x), ms.grad({name})(x)", EDGES, atol=1e-6)
    check("sin(x), cos(x)", EDGES[:-1])
    check("leaky_relu(x, 0.1), elu(x, 2), clamp(x, -1, 2), cast(x, ms.bool_)", EDGES)
    for name in """
        add sub mul div trunc_div maximum minimum equal not_equal less less_equal greater
        greater_equal logical_and logical_or logical_xor relu_grad atan2
    """.split():
        check(f"{name}(x[:, None], x)", EDGES, atol=2e-38)
    check("leaky_relu_grad(x[:, None], x, 0.1), clamp_grad(x[:, None], x, -1, 1)", EDGES)
    check("smooth_l1(x[:, None], x, 2), logistic_loss(x[:, None], x)", EDGES, atol=2e-38)
    check("binary_cross_entropy(x[:, None], y)", EDGES, np.array([0, 0.25, 1], np.float32))
    check("masked_scale(x > 1, x, 2), masked_scale(x < 1, x, 0.5)", EDGES)


@native
def test_numbers_keep_their_precision_beside_halves():
    x = np.array([1e-3, 0.1, -0.25], np.float16)
    check("x * 100_000.0, x / 100_000.0, x == 0.1, 0.1 - x", x, rtol=0)


@native
def test_integers_are_exact_and_wrap():
    for dtype in (np.int8, np.uint8, np.int16, np.int32, np.int64):
        limits = np.iinfo(dtype)
        x = np.array([limits.min, limits.max, limits.max - 1, 0, 1, -1, 7, -7]).astype(dtype)
        check("x + 1, x * 3, 5 - x, -x, abs(x), sign(x), x < 300, x == 1.0, relu(x)", x)
        check("sum(x, (), False), cumsum(x, 0), argmax(x, 0, False), prod(x[4:], (), False)", x)
        for name in """
            floor_div trunc_div floor_mod trunc_mod mul less bitwise_and bitwise_or bitwise_xor
            shift_left shift_right
        """.split():
            check(f"{name}(x[:, None], x)", x)
        check(
            "[cast(x, t) for t in (ms.int8, ms.uint8, ms.int16, ms.int32, ms.int64, ms.bool_)]", x
        )
    check("cast(x, ms.int8), cast(x, ms.uint8)", np.array([3000.5, -300.5, 1.9], np.float32))
    check("arange(2**60, 2**60 + 7, 3, ms.int64, None), arange(0, 1, 0.1, ms.float32, None)")
    check("full(2, 2**64 - 1, ms.uint64, None), full(2, 2**60 + 1, ms.int64, None)")


@native
def test_quotients_are_exact_beyond_the_digits_of_float32():
    x = np.array([2**24 + 1, -(2**24) - 1, 2**53 + 1, -(2**62) - 3, 3, -3, 1])
    check("trunc_div(x[:, None], x), trunc_mod(x[:, None], x)", x)
    check("mean(x, 1, False)", np.array([[2**30 + 1] * 3, [-(2**30) - 2, 0, 0]], np.int32))


@native
def test_ties_and_nan_in_reductions_and_sorts():
    for axis in (0, 1):
        check(f"argmax(x, {axis}, False), argmin(x, {axis}, True)", TIED)
        check(f"amax(x, {axis}, False), amin(x, {axis}, False)", TIED)
        check(f"sort(x, {axis}, False), sort(x, {axis}, True), topk(x, 2, {axis}, True)", TIED)
    check("sort(x, 0, True), sort(x, 0, False)", np.array([2**31 - 1, -(2**31), 0, 0], np.int32))
    check("sort(x, 0, True), sort(x, 0, False)", np.array([2**63 - 1, -(2**63), 2**63 - 2, 0, 0]))
    check("sort(x, 1, True), sort(x, 1, False)", TIED.astype(np.float64) * (1 + 1e-12))
    check("nonzero(x), nonzero(x > 1e39)", TIED)


@native
def test_sorts_and_scatters_keep_off_the_slow_processor():
    check("sort(x, 1, True), topk(x, 2, 0, False), nonzero(x[0]), cumsum(x, 1)", TIED)
    check("sort(x, 0, True)", np.array([3, -128, 3, 0], np.int8))
    check("scatter_into(x, [y], x * 2, 0, False, True, 'assign') or x", TIED, np.array([2, 0, 2]))
    assert count("aclnnSort") > 0 == count("ai_cpu")


@native
def test_empty_inputs():
    check("sum(x, 0, False), mean(x, 0, False), prod(x, 0, False), any(x, 0, False)", normal(0, 3))
    check("linear(x, y, z), concat([x, z[:, None]], 1)", normal(3, 0), normal(3, 0), normal(3))
    convolution = "convolution(x, y, z, (1, 0, 1), 1)"
    check(convolution, normal(0, 2, 4, 4), normal(3, 2, 2, 2), normal(3), gradients=True)


@native
def test_the_last_of_repeated_updates_wins():
    indices = np.array([[1, -1, 1], [3, 0, -3]])
    for mode, dtype in itertools.product(("assign", "add"), (np.float32, np.int16, np.bool_)):
        x, updates = ((normal(*shape) * 3).astype(dtype) for shape in ((4, 8), (2, 3, 4)))
        check(
            f"scatter_into(x[:, ::2], [y], z, 0, False, True, '{mode}') or x", x, indices, updates
        )
        check(f"scatter_into(x, [y], z[..., 0], 1, True, True, '{mode}') or x", x, indices, updates)


@native
def test_max_pooling_with_ties_nan_and_infinities():
    x = RANDOM.choice([NAN, INF, -INF, -INF, -INF, -3.4028235e38, 0, 0, 1], (2, 2, 7, 8))
    for sliding, ceil_mode in itertools.product([(2, 0, 1), (1, 1, 1), (2, 1, 2)], [False, True]):
        check(f"max_pool_with_indices(x, (2, 3), {sliding}, {ceil_mode})", x.astype(np.float32))
    check("adaptive_max_pool(x, (3, 5)), adaptive_avg_pool(x, (3, 5))", x.astype(np.float32))


@native
def test_windows_that_aclnn_lacks():
    close = {"gradients": True, "rtol": 1e-4, "atol": 1e-4}
    for sliding in [(2, (0, 1, 2, 1), 1), (2, 1, 1), (3, 0, 1), (1, 1, 2)]:
        for flags in itertools.product([False, True], repeat=2):
            check(f"avg_pool(x, 3, {sliding}, *{flags})", normal(2, 2, 7, 8), **close)
        check(
            f"convolution(x, y, None, {sliding}, 2)",
            normal(1, 2, 7, 8),
            normal(4, 1, 3, 3),
            **close,
        )
    check("convolution(x, y, None, (100, 300, 1), 1)", normal(1, 2, 5), normal(1, 2, 2), **close)


@pytest.mark.parametrize(
    ("x", "weight", "sliding", "on_cpu"),
    [
        ((1, 1, 260), (1, 1, 255), (1, 0, 1), ""),
        ((1, 1, 260), (1, 1, 256), (1, 0, 1), "ConvInputGrad ConvWeightGrad"),
        ((1, 1, 2, 260), (1, 1, 1, 2), (1, 0, 256), "ConvInputGrad ConvWeightGrad"),
        ((1, 1, 1_000_001), (1, 1, 1), (500_000, 0, 1), "Conv"),
        ((1, 1, 70, 1, 1), (1, 1, 1, 1, 1), ((64, 63, 63), 0, 1), ""),
        ((1, 1, 1, 1, 70), (1, 1, 1, 1, 1), (64, 0, 1), "Conv ConvInputGrad ConvWeightGrad"),
        ((1, 1, 1, 1, 513), (1, 1, 1, 1, 512), (1, 0, 1), "Conv ConvInputGrad ConvWeightGrad"),
    ],
)
@isolated(PYTHONWARNINGS="ignore")
def test_convolutions_beyond_the_limits_of_aclnn_run_on_the_cpu(x, weight, sliding, on_cpu):
    source = f"convolution(x, y, None, {sliding}, 1)"
    check(source, normal(*x), normal(*weight), gradients=True, rtol=1e-4, atol=1e-3)
    assert sorted(ms.runtime.cpu_fallback_counts()) == on_cpu.split()


@isolated()
def test_a_convolution_that_cann_refuses_takes_hf32_and_then_the_cpu():
    source, arrays = "convolution(x, y, None, (1, 0, 1), 1)", (normal(1, 2, 5), normal(3, 2, 2))
    configure("FLOAT32_CONVOLUTION", "refused")
    with pytest.warns(RuntimeWarning, match="'Conv' rounds its float32 factors to HF32") as seen:
        check(source, *arrays, gradients=True, rtol=5e-3, atol=5e-3)
    assert len(seen) == 1 and not ms.runtime.cpu_fallback_counts()
    for operator, op in (("Convolution", "Conv"), ("ConvolutionBackward", "Conv.*Grad")):
        configure("FAIL", f"aclnn{operator}GetWorkspaceSize:1:561002")
        with pytest.warns(RuntimeWarning, match=f"'{op}' runs on the CPU"):
            check(source, *(x.astype(np.float16) for x in arrays), gradients=True, atol=5e-2)


@native
def test_resampling_keeps_nan_and_infinity_to_their_neighbours():
    check("ms.ops.interpolate(x[None], 9, mode='linear', align_corners=True)", TIED)


@native
def test_variances_that_aclnn_does_not_give():
    check("layer_norm(x, None, None, -1, 1e-2)[2]", normal(3, 8) * 1e-5)
    for batch in (1, 2):
        check("batch_norm_train(x, None, None, None, None, 0.1, 1e-5)", normal(batch, 3), atol=1e-5)


@native
def test_optimizer_steps_with_numbers_and_tensors():
    state = [normal(3, 4), np.abs(normal(2, 3, 4)), normal(4, 3)]
    for nesterov, r in itertools.product([False, True], ["0.1", "ms.Tensor([0.1])"]):
        for step in (
            f"momentum_step([x], [y[0]], [z.T], {r}, 0.9, 0.8, 0.01, 0.5, {nesterov})",
            f"adam_step([x], [y[0]], [y[1]], [z.T], {r}, {r}, 0.99, 1e-3, 0.9, 0.1, 2, {nesterov})",
        ):
            check(f"{step} or (x, y)", *state, atol=1e-6)
            check(f"{step} or y", state[0].astype(np.float16), *state[1:], atol=1e-6)


@native
def test_adam_keeps_the_digits_of_a_beta_near_1_and_shrinks_at_a_rate_of_0():
    state = normal(4), np.zeros((2, 4), np.float32), normal(4)
    for settings in ("0.1, 0.9, 0.999999, 1e-8, 1", "0, 0.9, 0.99, 1e-8, 0.5"):
        check(f"adam_step([x], [y[0]], [y[1]], [z], {settings}, 0, 1, False) or (x, y)", *state)


@native
def test_random_values_follow_their_distributions():
    def draw(distribution, a, b, dtype=ms.float32, stream=(1, 2)):
        return _core.random(distribution, 20_000, a, b, dtype, stream, "Ascend").asnumpy()

    # Each bound is about five standard errors.
    density = math.exp(-2) / math.sqrt(2 * math.pi)
    cut = draw("truncated_normal", -2, 2)
    assert np.abs(cut).max() < 2
    assert abs(cut.var() - (1 - 4 * density / math.erf(math.sqrt(2)))) < 0.035
    assert abs(draw("normal", 5, 2).mean() - 5) < 0.07
    assert abs(draw("normal", 5, 2).std() - 2) < 0.05
    assert abs(draw("uniform", 1, 3).mean() - 2) < 0.02
    assert draw("uniform", 1, 3, ms.float16).max() < 3
    assert abs(draw("bernoulli", 0.2, 0, ms.bool_).mean() - 0.2) < 0.015
    assert set(draw("integers", 2**60, 2**60 + 3, ms.int64) - 2**60) == {0, 1, 2}
    # Float32 would leave the low bits of all these empty.
    for fine in (
        draw("integers", 0, 2**32, ms.int64),
        draw("uniform", 0, 2**50, ms.float64),
        draw("normal", 0, 2**48, ms.float64),
    ):
        assert np.abs(np.bincount(fine.astype(np.int64) % 16, minlength=16) - 1250).max() < 175
    assert abs(draw("uniform", 1, 3, ms.float64).mean() - 2) < 0.02
    assert abs(draw("normal", 5, 2, ms.float64).mean() - 5) < 0.07
    assert abs(draw("normal", 5, 2, ms.float64).std() - 2) < 0.05
    np.testing.assert_array_equal(draw("normal", 0, 1), draw("normal", 0, 1))
    other = draw("normal", 0, 1, stream=(2, 1))
    assert abs(np.corrcoef(draw("normal", 0, 1), other)[0, 1]) < 0.035
