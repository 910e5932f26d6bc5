"""Random ops: their distributions against the textbook, and what seeds and generators do."""

import copy
import math
import random

import numpy as np
import pytest

import sporeling as ms
from sporeling import Tensor, mint, ops
from sporeling.common import _streams

COUNT = 20_000
SHAPE = (COUNT,)
TRUNCATED_VARIANCE = 1 - 4 * math.exp(-2) / math.sqrt(math.tau) / math.erf(math.sqrt(2))


@pytest.fixture(autouse=True)
def seeded():
    ms.set_seed(7)


def blank(dtype=ms.float32):
    return ops.zeros(SHAPE, dtype)


def evaluate(source):
    return eval(source, globals())


# (mean, variance, dtype) -> expressions
MOMENTS = {
    (0.5, 1 / 12, ms.float32): [
        "ops.rand(COUNT)",
        "ops.rand_like(blank())",
        "ops.UniformReal()(SHAPE)",
        "mint.rand(SHAPE)",
        "mint.rand_like(blank())",
        "blank().uniform()",
    ],
    (2, 4 / 3, ms.float32): [
        "ops.uniform(SHAPE, Tensor(0.0), Tensor(4.0))",
        "blank().uniform_(0, 4)",
        "ops.Uniform(0.0, 4.0)(blank())",
    ],
    (0, 1, ms.float32): [
        "ops.randn(COUNT)",
        "ops.randn_like(blank())",
        "ops.standard_normal(SHAPE)",
        "ops.StandardNormal(3)(SHAPE)",
        "mint.randn(COUNT)",
        "mint.randn_like(blank())",
    ],
    (3, 4, ms.float32): [
        "ops.normal(SHAPE, 3, 2)",
        "blank().normal_(3, 2)",
        "mint.normal(3, 2, SHAPE)",
        "mint.normal(blank() + 3, 2)",
        "blank().log_normal(3, 2).log()",
        "ops.LogNormalReverse(3.0, 2.0)(blank()).log()",
    ],
    (3.5, 1.25, ms.int64): [
        "ops.randint(2, 6, SHAPE)",
        "mint.randint(2, 6, SHAPE)",
        "ops.randint_like(blank(ms.int64), 2, 6)",
    ],
    (1.5, 1.25, ms.int32): [
        "ops.UniformInt()(SHAPE, Tensor(0), Tensor(4))",
        "ops.uniform(SHAPE, 0, 4, dtype=ms.int32)",
        "blank(ms.int32).random_(0, 4)",
        "mint.randint_like(blank(ms.int32), 4)",
        "ops.NonDeterministicInts(ms.int32)(SHAPE) % 4",
    ],
    (0.25, 3 / 16, ms.float32): [
        "ops.bernoulli(blank(), 0.25)",
        "ops.Bernoulli()(blank(), Tensor([0.25]))",
        "blank().bernoulli_(0.25)",
        "mint.bernoulli(blank() + 0.25)",
        "(blank() + 0.25).bernoulli()",
        "(ops.Cauchy(SHAPE, 1.0, 2.0)() > 3).float()",
        "(blank().cauchy() < -1).float()",
    ],
    (0, TRUNCATED_VARIANCE, ms.float32): [
        "ops.TruncatedNormal()(Tensor(SHAPE))",
        "(ops.ParameterizedTruncatedNormal()((2, COUNT), Tensor([0.0, 5]), Tensor(2.0),"
        " Tensor([-1.0, 1]), Tensor(9.0))[1] - 5) / 2",
    ],
    (0.5, 0.25, ms.float32): ["blank().exponential_(2)"],
    (0, 2, ms.float32): [
        "ops.standard_laplace(SHAPE)",
        "ops.StandardLaplace()(SHAPE)",
        "(ops.laplace(SHAPE, 1, 3) - 1) / 3",
    ],
    (6, 12, ms.float32): [
        "ops.gamma(SHAPE, Tensor(3.0), Tensor(2.0))",
        "ops.Gamma(1)(SHAPE, 3, 2)",
    ],
    (0.5, 0.5, ms.float32): [
        "ops.random_gamma(Tensor(SHAPE), Tensor([9, 0.5]))[:, 1]",
        "ops.RandomGamma()(SHAPE, Tensor(0.5))",
        "ops.random_poisson(Tensor(SHAPE), Tensor([50, 0.5]))[:, 1]",
    ],
    (9, 9, ms.int32): ["ops.poisson(SHAPE, Tensor(9.0))", "ops.Poisson(2)(SHAPE, 9)"],
    (1e6, 1e6, ms.int64): ["ops.RandomPoisson()(SHAPE, Tensor(1e6))"],
    (2.5, 0.75, ms.int32): [
        "ops.multinomial(Tensor([0.0, 1, 0, 3]), COUNT)",
        "ops.Multinomial()(Tensor([[0.0, 1, 0, 3]]), COUNT)[0]",
        "Tensor([0.0, 1, 0, 3]).tile((COUNT, 1)).multinomial(1, False)[:, 0]",
    ],
    (2.5, 0.75, ms.int64): [
        "mint.multinomial(Tensor([0.0, 1, 0, 3]), COUNT, True)",
        "ops.multinomial_with_replacement(Tensor([0.0, 1, 0, 3]), 1, 0, COUNT, True)",
        "ops.MultinomialWithReplacement(COUNT, True)(Tensor([0.0, 1, 0, 3]), 1, 0)",
        "(Tensor([[0.0, 1, 0, 3]]).log() + 500).random_categorical(COUNT)[0]",
        "ops.RandomCategorical()(Tensor([[0.0, 1, 0, 3]]).log(), COUNT, 0)[0]",
    ],
}


@pytest.mark.parametrize(
    ("source", "facts"),
    [(source, facts) for facts, sources in MOMENTS.items() for source in sources],
)
def test_mean_and_variance(source, facts):
    mean, variance, dtype = facts
    result = evaluate(source)
    assert (result.shape, result.dtype) == (SHAPE, dtype)
    offsets = result.asnumpy().astype(np.float64) - mean
    # Each within five of its standard errors.
    assert abs(offsets.mean()) < 5 * math.sqrt(variance / COUNT)
    assert abs((offsets**2).mean() - variance) < 5 * (offsets**2).std() / math.sqrt(COUNT)


@pytest.mark.parametrize("rate", [3.0, 10.0, 40.0])
def test_poisson_frequencies(rate):
    seen = np.bincount(ops.poisson(SHAPE, rate).asnumpy(), minlength=120)
    expected = COUNT * np.exp([k * math.log(rate) - rate - math.lgamma(k + 1) for k in range(120)])
    assert (np.abs(seen - expected) < 5 * np.sqrt(expected) + 2).all()


@pytest.mark.parametrize(
    "source",
    [
        "ops.randperm(50)",
        "mint.randperm(50)",
        "ops.RandpermV2()(50)",
        "ops.Randperm(52)(Tensor([50]))[:50]",
        "ops.shuffle(ops.arange(50))",
        "ops.RandomShuffle()(ops.arange(50))",
        "ops.multinomial(ops.ones(50), 50, False)",
    ],
)
def test_a_fresh_permutation_on_each_call(source):
    first, second = evaluate(source).tolist(), evaluate(source).tolist()
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second


def test_choice_with_mask_pads_what_it_cannot_find():
    mask = Tensor([[False, True], [True, True]])
    places, real = ops.RandomChoiceWithMask(4)(mask)
    assert (places.dtype, real.tolist()) == (ms.int32, [True, True, True, False])
    assert sorted(places.tolist()) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    chosen = {tuple(ops.choice_with_mask(mask, 1)[0].tolist()[0]) for _ in range(60)}
    assert chosen == {(0, 1), (1, 0), (1, 1)}


def test_uniform_candidates():
    true = Tensor([[1], [3]])
    sampled, of_true, of_sampled = ops.uniform_candidate_sampler(true, 1, 40, False, 5)
    assert set(sampled.tolist()) == set(range(5))
    assert (of_true.tolist(), of_sampled.tolist()) == ([[8], [8]], [8] * 40)
    sampled = ops.UniformCandidateSampler(1, 3, True, 5, remove_accidental_hits=True)(true)[0]
    assert sorted(sampled.tolist()) == [0, 2, 4]
    hits = ops.ComputeAccidentalHits()(true, Tensor([3, 0, 1]))
    assert [part.tolist() for part in hits] == [[0, 1], [2, 0], [np.finfo(np.float32).min] * 2]


def test_log_uniform_candidates():
    true = Tensor([[0, 1, 2]])
    sampled, of_true, _ = ops.log_uniform_candidate_sampler(true, 3, COUNT, False, 3)
    expected = COUNT * np.log([2, 3 / 2, 4 / 3]) / math.log(4)
    np.testing.assert_allclose(of_true.asnumpy()[0], expected, 1e-6)
    assert (np.abs(np.bincount(sampled.asnumpy()) - expected) < 5 * np.sqrt(expected)).all()
    assert sorted(ops.LogUniformCandidateSampler(3)(true)[0].tolist()) == list(range(5))


def test_a_seeded_operator_has_a_sequence_of_its_own():
    first, second = ops.StandardNormal(5, 1), ops.StandardNormal(5, 1)
    drawn = [first((4,)).tolist() for _ in range(2)]
    assert drawn[0] != drawn[1]
    assert second((4,)).tolist() == drawn[0]
    assert copy.deepcopy(second)((4,)).tolist() == drawn[1]
    assert ops.StandardNormal(5, 2)((4,)).tolist() != drawn[0]


def test_a_seeded_function_moves_on_until_set_seed():
    drawn = [ops.rand(4, seed=5).tolist() for _ in range(2)]
    assert drawn[0] != drawn[1]
    ms.set_seed(7)
    ops.rand(4)
    assert [ops.rand(4, seed=5).tolist() for _ in range(2)] == drawn


def test_the_seed_of_randperm_fixes_it():
    assert ops.randperm(20, 3).tolist() == ops.randperm(20, 3).tolist()
    assert ops.randperm(20, 3).tolist() != ops.randperm(20, 3, 1).tolist()


def test_a_generator_leaves_the_default_one_alone():
    state = ms.get_rng_state().tolist()
    first, second = (mint.randn(4, generator=ms.Generator().manual_seed(1)) for _ in range(2))
    assert first.tolist() == second.tolist()
    assert ms.get_rng_state().tolist() == state


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("ops.StandardNormal(-1)", ValueError),
        ("ops.StandardNormal()(2)", TypeError),
        ("blank().normal_(generator=1)", TypeError),
        ("ops.Uniform(2.0, 1.0)", ValueError),
        ("ops.Uniform()(blank(ms.int32))", TypeError),
        ("ops.rand(2, dtype=ms.int32)", ValueError),
        ("ops.randint(0, 300, (2,), dtype=ms.int8)", ValueError),
        ("ops.bernoulli(blank(), Tensor(2.0))", ValueError),
        ("ops.multinomial(Tensor([1.0, -1]), 1)", ValueError),
        ("ops.multinomial(Tensor([0.0, 0]), 1)", ValueError),
        ("ops.multinomial(Tensor([1.0, 1]), 3, False)", ValueError),
        ("ops.poisson((2,), math.nan)", ValueError),
        ("ops.uniform_candidate_sampler(Tensor([[0]]), 1, 6, True, 5)", ValueError),
    ],
)
def test_bad_arguments(source, error):
    with pytest.raises(error):
        evaluate(source)


@pytest.mark.parametrize(
    "source",
    [
        "ops.linspace(0, 1e6, 7)",
        "ops.hann_window(7)",
        "ops.randperm(3000)",
        "ops.multinomial(ops.arange(3000.0), 9)",
        "ops.poisson((9,), 1e6)",
        "ops.gamma((9,), 2, 1e5)",
    ],
)
def test_a_half_precision_cell_does_not_round_what_is_worked_out_in_float64(source):
    class Net(ms.nn.Cell):
        def construct(self):
            ms.set_seed(7)
            return evaluate(source)

    assert Net().to_float(ms.float16)().tolist() == Net()().tolist()


def draw_from_everything(generator, operator):
    tensors = ops.rand(2), ops.rand(2, seed=3), mint.rand(2, generator=generator), operator((2,))
    return [x.tolist() for x in tensors]


def test_one_state_holds_every_stream_for_a_later_run():
    def start():
        ms.set_seed(2)
        return ms.Generator().manual_seed(9), ops.UniformReal(seed2=4)

    earlier = start()
    draw_from_everything(*earlier), np.random.randn(), random.random()
    state = _streams.save_streams()
    expected = draw_from_everything(*earlier), np.random.randn(), random.random()
    later = start()
    ms.set_rng_state(state)
    assert (draw_from_everything(*later), np.random.randn(), random.random()) == expected


def test_a_row_of_data_draws_by_its_key_and_moves_no_shared_counter():
    sources = ms.Generator(), ops.UniformReal(seed=4)

    def row(key):
        _streams.enter_row(key)
        try:
            return draw_from_everything(*sources)
        finally:
            _streams.enter_row(None)

    state = _streams.save_streams()
    first, other, again = row(1), row(1 << 64 | 1), row(1)
    assert first == again and all(a != b for a, b in zip(first, other, strict=True))
    after = draw_from_everything(*sources)
    ms.set_rng_state(state)
    assert draw_from_everything(*sources) == after


@pytest.mark.parametrize(
    "draw", [lambda: ops.StandardNormal(seed=1)((9,)), lambda: ops.randperm(9, seed=1)]
)
def test_each_slice_of_vmap_draws_its_own_numbers(draw):
    rows = ms.vmap(ms.vmap(lambda x: draw()))(ops.ones((2, 2))).reshape(4, 9).tolist()
    assert len(set(map(tuple, rows))) == 4


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("ops.random_poisson((2,), Tensor([300.0]), dtype=ms.uint8)", TypeError),
        ("ops.RandomPoisson(dtype=ms.bool_)", TypeError),
        ("ops.Multinomial(dtype=ms.bool_)", TypeError),
        ("ops.Multinomial(dtype=ms.int8)(ops.ones((1, 200)), 2)", ValueError),
        ("ops.random_categorical(ops.ones((1, 3)), 2, 0, ms.bool_)", TypeError),
        ("ops.randperm(3, dtype=ms.bool_)", TypeError),
        ("ops.randperm(129, dtype=ms.int8)", ValueError),
        ("mint.randperm(2050, dtype=ms.float16)", ValueError),
        ("ops.operations.random_ops.NonDeterministicInts(ms.bool_)", TypeError),
    ],
)
def test_a_dtype_must_hold_the_draws(source, error):
    with pytest.raises(error, match="dtype"):
        evaluate(source)


def test_only_randn_like_of_ops_ignores_the_dtype_of_its_input():
    x = blank(ms.float64)
    found = [f(x).dtype for f in (ops.randn_like, ops.rand_like, mint.randn_like)]
    assert found == [ms.float32, ms.float64, ms.float64]


@pytest.mark.parametrize(
    "source",
    [
        "ops.standard_normal((8,), 3, {})",
        "ops.standard_laplace((8,), seed=0, seed2={})",
        "ops.random_gamma((8,), Tensor([2.0]), 3, {})",
        "ops.choice_with_mask(blank() == 0, 8, 3, {})[0]",
    ],
)
def test_the_second_seed_of_the_first_generation(source):
    def draw(seed2):
        ms.set_seed(7)
        return evaluate(source.format(seed2)).tolist()

    assert draw(4) == draw(4) != draw(5)
