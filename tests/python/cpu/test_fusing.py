"""What the passes of a replay make of a program, and that its results stay those of plain calls."""

import functools
import itertools
import math

import numpy as np
import pytest

import sporeling as ms
from optable.batched import replay_of
from sporeling import Tensor, _core, mint, nn, ops

F = mint.nn.functional


def sample(*shape, seed=0, dtype=ms.float32):
    return Tensor(np.random.default_rng(seed).normal(size=shape), dtype)


def replayed_calls(function, *inputs):
    """The name and the count of outputs of each call with a kernel, once the results agree."""
    replay, seen = replay_of(function, inputs), []

    def note(call):
        outputs = call.proceed()
        seen.append((call.name, len(outputs)))
        return outputs

    _core.call_interpreted(note, lambda: replay.run(inputs), None)
    for actual, wanted in zip(replay.run(inputs), function(*inputs), strict=True):
        np.testing.assert_array_equal(actual.double().asnumpy(), wanted.double().asnumpy())
    return [call for call in seen if call[0] in _core.op_names()]


PRODUCTS = {
    "in blocks of rows, columns and terms": (ops.matmul, (70, 900), (900, 200)),
    "in strips": (ops.matmul, (300, 256), (256, 600)),
    "in parts": (ops.matmul, (20, 9000), (9000, 30)),
    "in place, ragged": (ops.matmul, (100, 30), (30, 75)),
    "streamed": (ops.matmul, (8, 200), (200, 300)),
    "by dots": (F.linear, (3, 400), (50, 400)),
    "one row": (F.linear, (1, 400), (300, 400)),
    "one column": (ops.matmul, (500, 20), (20, 1)),
    "small members": (ops.matmul, (9, 5, 6), (9, 6, 7)),
    "large members": (ops.matmul, (5, 70, 30), (5, 30, 90)),
    "pointwise": (F.conv2d, (2, 24, 20, 21), (100, 24, 1, 1)),
    "few channels": (F.conv2d, (2, 3, 30, 31), (20, 3, 3, 3)),
    "tiny groups": (lambda x, w: F.conv2d(x, w, groups=2), (2, 4, 6, 7), (6, 2, 3, 3)),
    "small tiles": (F.conv2d, (3, 40, 11, 13), (70, 40, 3, 3)),
    "large tiles": (F.conv2d, (3, 40, 24, 21), (70, 40, 3, 3)),
    "onednn": (F.conv2d, (2, 16, 20, 20), (24, 16, 3, 2)),
    "depthwise": (lambda x, w: F.conv2d(x, w, None, 2, 1, 1, 40), (2, 40, 9, 300), (40, 1, 3, 3)),
    "transposed": (lambda x, w: F.conv_transpose2d(x, w, None, 2), (2, 8, 9, 9), (8, 4, 3, 3)),
}


@pytest.mark.parametrize("dtype", [ms.float32, ms.float64, ms.bfloat16])
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_chain_follows_each_route_of_a_product(name, dtype, set_threads):
    product, *shapes = PRODUCTS[name]
    x, weight = (sample(*shape, dtype=dtype) for shape in shapes)
    residual = product(x, weight).sin()

    def function(x, weight, residual):
        return [ops.relu(product(x, weight) + residual) * 3]

    for threads in (1, 3):
        set_threads(threads)
        assert replayed_calls(function, x, weight, residual) == [("Followed", 1)]
        # Winograd's method then starts over.
        x[(0,) * x.ndim] = math.nan
        assert function(x, weight, residual)[0].isnan().any()
        replayed_calls(function, x, weight, residual)
        x[(0,) * x.ndim] = 1


ENDINGS = [
    lambda y, other: y + other,
    lambda y, other: ops.relu(other + y),
    lambda y, other: ops.relu6(y),
    lambda y, other: (y + other).clamp(-0.1, 0.3),
    # These only look like those that the loops of a product apply themselves.
    lambda y, other: y.clamp(math.nan, 1),
    lambda y, other: y.clamp(other, other + 1),
    lambda y, other: ops.relu(y) + other,
    lambda y, other: ops.relu(y + y),
    lambda y, other: ops.relu(y + 2),
    lambda y, other: ops.relu(y + other[..., :1]),
    lambda y, other: ops.relu(y + other.half()),
    lambda y, other: ops.relu6(y).clamp(1, 2),
]


@pytest.mark.parametrize("dtype", [ms.float32, ms.float64])
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_sum_and_a_limit_end_each_route_of_a_product(name, dtype):
    product, *shapes = PRODUCTS[name]
    x, weight = (sample(*shape, dtype=dtype) for shape in shapes)
    other = product(x, weight).sin()
    x[(0,) * x.ndim] = math.nan
    for ending, given in itertools.product(ENDINGS, (x, ops.relu(x))):

        def function(x, weight, other, ending=ending):
            return [ending(product(x, weight), other)]

        assert ("Followed", 1) in replayed_calls(function, given, weight, other)


def test_a_sum_that_is_needed_again_is_kept_before_its_limit():
    def function(x, other):
        total = x @ x + other
        return [total, ops.relu(total)]

    assert replayed_calls(function, sample(90, 90), sample(90, 90, seed=1)) == [("Followed", 2)]


def test_a_product_that_is_needed_again_is_kept():
    def function(x):
        y = x @ x
        return [y.tanh() + 1, y]

    assert replayed_calls(function, sample(90, 90)) == [("Followed", 2)]


def test_a_product_does_not_wait_past_a_write_to_its_input():
    def function(x):
        copy = x * 1
        y = copy @ copy
        copy[0] = 7
        return [y.tanh(), copy]

    assert ("MatMul", 1) in replayed_calls(function, sample(90, 90))


def test_a_cheap_value_is_computed_again_unless_its_source_is_written():
    def function(x, write=False):
        source = x.sin()
        double = source * 2
        y = double.tanh().cumsum(0)
        if write:
            source[0] = 7
        return [y * double + source]

    x = sample(200, 200)
    assert replayed_calls(function, x) == [("Chain", 2), ("CumSum", 1), ("Chain", 1)]
    assert replayed_calls(lambda x: function(x, True), x)[0] == ("Chain", 3)


def test_a_value_is_not_computed_again_from_an_argument_that_another_may_alias():
    def function(a, b):
        double = a * 2
        y = double.tanh().cumsum(0)
        b.add_(1)
        return [y * double + a]

    replay = replay_of(function, [sample(200, 200), sample(200, 200)])
    x, same = sample(200, 200), sample(200, 200)
    np.testing.assert_array_equal(replay.run([x, x])[0], function(same, same)[0])


REDUCTIONS = [
    ((2_100_001,), None),
    ((130_001, 17), 1),
    ((130_001, 17), 0),
    ((9, 240_000), 1),
    ((2100, 1025), 0),
    ((27, 300, 260), 1),
    ((200, 150, 70), (0, 2)),
    ((2400, 1, 900), 1),
]
ENDS = [(ops.sum, ms.float32), (ops.mean, ms.bfloat16), (ops.amax, ms.float64), (ops.amin, ms.half)]


@pytest.mark.parametrize(("reduce", "dtype"), ENDS)
@pytest.mark.parametrize(("shape", "axes"), REDUCTIONS)
def test_a_chain_ends_in_a_reduction(shape, axes, reduce, dtype, set_threads):
    def function(x, y):
        return [reduce((x.cumsum(0) - y).tanh() * x, axes)]

    x, y = sample(*shape, dtype=dtype), sample(shape[-1], seed=1, dtype=dtype)
    transposed = x.swapaxes(0, -1).contiguous().swapaxes(0, -1)
    for threads, given in ((1, x), (1, transposed), (2, x), (40, x)):
        set_threads(threads)
        assert replayed_calls(function, given, y)[-1] == ("Reduced", 1)


@pytest.mark.parametrize("threads", [1, 40])
def test_the_mean_of_a_chain_survives_a_sum_that_overflows(threads, set_threads):
    set_threads(threads)
    x = ops.ones((20, 110_000)) * 1e38
    mean = replay_of(lambda x: [(x.flip((0,)) * 2).mean(1)], [x]).run([x])[0]
    np.testing.assert_allclose(mean, [2e38] * 20, 1e-5)


def test_a_reduced_value_that_is_needed_again_is_stored():
    def function(x, is_inner):
        inner = x.sin()
        outer = inner * 2
        return [outer.sum(), inner if is_inner else outer]

    for is_inner in (False, True):
        calls = replayed_calls(functools.partial(function, is_inner=is_inner), sample(1500, 1500))
        assert [name for name, _ in calls] == ["Chain", "ReduceSum"]


def test_dead_steps_are_dropped():
    assert replayed_calls(lambda x: [(x @ x).tanh().T, x + 1][1:], sample(9, 9)) == [("Add", 1)]


def test_a_batch_norm_and_its_activation_store_one_image():
    layers = nn.Conv2d(8, 32, 1), nn.BatchNorm2d(32), nn.ReLU6(), nn.Conv2d(32, 8, 1)
    gradient = ms.grad(nn.SequentialCell(*layers).set_train())
    calls = replayed_calls(lambda x: [gradient(x)], sample(4, 8, 20, 20))
    assert ("BatchStatistics", 5) in calls and ("Followed", 1) in calls
    assert {count for name, count in calls if name == "Chain"} == {1}


def test_a_split_batch_norm_takes_values_whose_variance_overflows():
    def function(x):
        return [ops.relu(F.batch_norm(x, None, None, training=True) + 2)]

    x = Tensor([[3e38, 1], [3e38, 2], [3e38, 3], [-3e38, 4]])
    wide = x.asnumpy().astype(np.float64)
    expected = (wide - wide.mean(0)) / np.sqrt(wide.var(0) + 1e-5) + 2
    np.testing.assert_allclose(replay_of(function, [x]).run([x])[0].asnumpy(), expected, 1e-5)
