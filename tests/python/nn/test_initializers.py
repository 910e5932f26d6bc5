import math

import numpy as np
import pytest

import sporeling as ms
from sporeling.common import initializer as init
from sporeling.common.initializer import initializer

# 300 inputs per output, and 600 outputs per input.
SHAPE = (200, 100, 3)
# Of a normal distribution cut at two deviations.
NARROWING = 0.8796


@pytest.fixture(autouse=True)
def _seeded():
    ms.set_seed(1)


@pytest.mark.parametrize(
    ("rule", "deviation", "bound"),
    [
        ("Normal", 0.01, None),
        ("uniform", 0.07 / math.sqrt(3), 0.07),
        (init.TruncatedNormal(0.5), 0.5 * NARROWING, 1),
        (init.TruncatedNormal(0.5, 0, -1, 1), 0.5 * NARROWING, 1),
        ("xavier_normal", math.sqrt(2 / 900), None),
        (init.XavierUniform(2), 2 * math.sqrt(2 / 900), 2 * math.sqrt(6 / 900)),
        (init.HeNormal(mode="fan_out", nonlinearity="tanh"), 5 / 3 / math.sqrt(600), None),
        ("he_uniform", math.sqrt(2 / 300), math.sqrt(6 / 300)),
        (init.HeUniform(math.sqrt(5)), math.sqrt(1 / 900), math.sqrt(1 / 300)),
        (
            init.VarianceScaling(2, "fan_avg"),
            math.sqrt(2 / 450),
            2 * math.sqrt(2 / 450) / NARROWING,
        ),
    ],
)
def test_distributions(rule, deviation, bound):
    values = initializer(rule, SHAPE).asnumpy()
    assert values.std() == pytest.approx(deviation, rel=0.015)
    assert abs(values.mean()) < 0.02 * deviation
    if bound is None:
        assert np.abs(values).max() > 3.5 * deviation
    else:
        assert 0.99 * bound < np.abs(values).max() <= 1.0001 * bound


def test_constants_and_dtypes():
    assert initializer("ones", 2, ms.int32).tolist() == [1, 1]
    assert initializer(init.Zero(), [1, 2]).tolist() == [[0, 0]]
    assert initializer(2.5, (), ms.float16).item() == 2.5
    assert initializer(init.Normal(0.1, 7), (3,), ms.bfloat16).dtype == ms.bfloat16
    assert ms.Tensor(shape=(2,), dtype=ms.float32, init=init.Constant(3)).tolist() == [3, 3]


def test_a_tensor_passes_through():
    x = ms.Tensor([1, 2])
    assert initializer(x, 2) is initializer(x) is x


def test_structured_values():
    assert initializer("identity", (2, 3)).tolist() == [[1, 0, 0], [0, 1, 0]]
    for shape in [(3, 2, 4), (8, 3)]:
        matrix = initializer(init.Orthogonal(2), shape).asnumpy().reshape(shape[0], -1)
        np.testing.assert_allclose(np.linalg.svd(matrix)[1], 2, 1e-5)
    zeros = initializer(init.Sparse(0.25), (10, 6)).asnumpy() == 0
    assert (zeros.sum(0) == 3).all()
    assert (zeros != zeros[:, :1]).any()
    x = ms.Tensor(np.arange(20.0).reshape(1, 4, 5), ms.float32)
    weight = initializer(init.Dirac(2), (4, 2, 3))
    assert ms.nn.Conv1d(4, 4, 3, group=2, weight_init=weight)(x).tolist() == x.tolist()


def test_the_seed_repeats_values_and_calls_differ():
    first, second = (initializer("normal", 4).tolist() for _ in range(2))
    ms.set_seed(1)
    assert initializer("normal", 4).tolist() == first != second


def test_the_random_fill_of_1x():
    output = ms.Tensor(np.zeros(9999, np.float32))
    init.random_normal(output.shape, *init.Initializer().seed, output)
    assert output.asnumpy().std() == pytest.approx(1, rel=0.03)
    init.random_normal(5, 0.1, output.shape, 1, 2, output)
    assert output.asnumpy().mean() == pytest.approx(5, abs=0.01)


def test_a_subclass_fills_an_array(monkeypatch):
    monkeypatch.setattr(init, "_INITIALIZER_ALIAS", {})

    @init._register("fans")
    class FanCounts(init.Initializer):
        def _initialize(self, arr):
            init._assignment(arr, np.array(init._calculate_fan_in_and_fan_out(arr.shape)))

    class Doubled(init.One):
        def _initialize(self, arr):
            super()._initialize(arr)
            arr *= 2

    assert initializer("fans", (1, 3, 2)).tolist() == [[[6, 2]] * 3]
    assert initializer("FanCounts", (1, 2), ms.bfloat16).tolist() == [[2, 1]]
    assert initializer(Doubled(), 2).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("rule", "shape", "error"),
    [
        ("unknown", 2, ValueError),
        (None, 2, TypeError),
        ("ones", None, TypeError),
        ("ones", (-1,), ValueError),
        (ms.Tensor([1.0]), 2, ValueError),
        ("xavier_uniform", 2, ValueError),
        ("identity", (2, 2, 2), ValueError),
        (init.Dirac(2), (3, 1, 1), ValueError),
        (init.HeNormal(mode="fan_avg"), (2, 2), ValueError),
        (init.HeNormal(nonlinearity="gelu"), (2, 2), ValueError),
        (init.Initializer(), 2, NotImplementedError),
    ],
)
def test_misuse(rule, shape, error):
    with pytest.raises(error):
        initializer(rule, shape)
