"""`nn.probability.distribution` against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import sporeling as ms
from sporeling import Parameter, Tensor, nn
from sporeling.nn.probability import distribution as msd


def categorical(probs):
    return stats.rv_discrete(values=(range(len(probs)), probs))


# kind -> (SciPy's distribution, the parameters of a batch of two, of another one, some values)
CASES = {
    "Normal": (stats.norm, ([0.5, -1], [2, 0.25]), (1, 3), [-3, 0.2, 4]),
    "Uniform": (
        lambda low, high: stats.uniform(low, high - low),
        ([0, -1], [1, 3]),
        (-2, 4),
        [-0.5, 0, 0.3, 3, 5],
    ),
    "Bernoulli": (stats.bernoulli, ([0.2, 0.7],), (0.4,), [0, 1]),
    "Categorical": (
        categorical,
        ([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]],),
        ([0.1, 0.1, 0.8],),
        [2, 0, 1],
    ),
}
KINDS = pytest.mark.parametrize("kind", CASES)


def doubles(values):
    return [Tensor(value, ms.float64) for value in values]


def both(kind):
    law, parameters = CASES[kind][:2]
    return getattr(msd, kind)(*doubles(parameters)), list(map(law, *parameters))


@KINDS
def test_functions_of_a_value(kind):
    ours, theirs = both(kind)
    density = "pdf" if kind in ("Normal", "Uniform") else "pmf"
    names = {"prob": density, "log_prob": f"log{density}", "cdf": "cdf", "log_cdf": "logcdf"}
    names |= {"survival_function": "sf"}
    values = np.array(CASES[kind][3], float)
    for name, their_name in names.items():
        points = values if "prob" in name else np.append(values, [-1.5, 0.5, 7])
        expected = np.transpose([getattr(law, their_name)(points) for law in theirs])
        assert_allclose(
            ours(name, Tensor(points[:, None])).asnumpy(), expected, 1e-9, 1e-15, err_msg=name
        )


def test_the_normal_keeps_its_tails():
    found = msd.Normal(0.0, 1.0).log_survival(Tensor([-1.0, 10.0]))
    assert_allclose(found.asnumpy(), stats.norm.logsf([-1, 10]), 1e-5)


@KINDS
def test_moments_and_entropy(kind):
    ours, theirs = both(kind)
    for name, their_name in {
        "mean": "mean",
        "var": "var",
        "sd": "std",
        "entropy": "entropy",
    }.items():
        expected = [getattr(law, their_name)() for law in theirs]
        assert_allclose(ours(name).asnumpy().ravel(), expected, 1e-9, 1e-15, err_msg=name)


def test_modes_and_the_shapes_of_mindspore():
    assert msd.Normal(1.0, [1.0, 2.0]).mode().tolist() == [1, 1]
    assert both("Bernoulli")[0].mode().tolist() == [0, 1]
    classes = both("Categorical")[0]
    assert (classes.mode().tolist(), classes.mode().dtype) == ([2, 0], ms.int32)
    assert classes.mean().shape == classes.sd().shape == (2, 1)
    assert classes.log_prob(Tensor([-1, 3])).isnan().all()


@KINDS
def test_divergence_from_another(kind):
    (ours, theirs), other = both(kind), CASES[kind][2]
    q = CASES[kind][0](*other)

    def cross_entropy(p):
        if kind in ("Bernoulli", "Categorical"):
            return -sum(p.pmf(k) * q.logpmf(k) for k in CASES[kind][3])
        return -integrate.quad(lambda x: p.pdf(x) * q.logpdf(x), *p.interval(1 - 1e-13))[0]

    expected = np.array([cross_entropy(p) for p in theirs])
    assert_allclose(ours.cross_entropy(kind, *doubles(other)).asnumpy(), expected, 1e-7)
    expected -= [p.entropy() for p in theirs]
    assert_allclose(ours.kl_loss(kind, *doubles(other)).asnumpy(), expected, 1e-7)


def test_a_uniform_is_infinitely_far_from_a_narrower_one():
    assert msd.Uniform(0, 2).kl_loss("Uniform", 0, 1).item() == np.inf


@KINDS
def test_samples_follow_the_distribution(kind):
    ms.set_seed(1)
    ours, theirs = both(kind)
    drawn = ours.sample((50, 200))
    assert (drawn.shape, drawn.dtype, ours.sample().shape) == ((50, 200, 2), ours.dtype, (2,))
    for column, law in zip(drawn.asnumpy().reshape(-1, 2).T, theirs, strict=True):
        points = np.linspace(column.min(), column.max(), 41)
        # By the Dvoretzky-Kiefer-Wolfowitz bound, chance exceeds this once in 1,400 times.
        assert_allclose((column[:, None] <= points).mean(0), law.cdf(points), atol=0.02)


@KINDS
def test_a_seed_has_a_sequence_of_its_own(kind):
    def draws(seed, other_draws):
        ms.set_seed(1)
        for _ in range(other_draws):
            ms.ops.rand(1)
        law = getattr(msd, kind)(*CASES[kind][1], seed=seed)
        return [law.sample((20,)).tolist() for _ in range(2)]

    first, second = draws(3, 1)
    assert first != second
    assert draws(3, 9) == [first, second] != draws(4, 1)


def test_parameters_may_come_with_the_call():
    x = Tensor([1.0, 2.0])
    assert msd.Normal().sample((3,), x, sd=x).shape == (3, 2)
    assert msd.Normal(5.0, 1.0).mean(x).tolist() == [1, 2]
    assert msd.Normal(sd=1.0).kl_loss("Normal", sd_b=1.0, mean_b=x, mean=1.0).tolist() == [0, 0.5]
    assert msd.Bernoulli().prob(x - 1, probs1=0.0).tolist() == [1, 0]
    assert msd.Categorical().sample((2,), Tensor([0.0, 1.0, 0.0])).tolist() == [1, 1]


def test_gradients_reach_the_parameters():
    net = nn.Cell()
    net.law = msd.Normal(Parameter([0.0, 1.0]), 2.0)
    (mean,) = net.trainable_params()
    assert ms.grad(lambda: net.law.sample((3,)), None, mean)().tolist() == [3, 3]
    assert ms.grad(net.law.log_prob, None, mean)(Tensor(2.0)).tolist() == [0.5, 0.25]
    policy = ms.grad(lambda probs: msd.Categorical().log_prob(Tensor([1]), probs))
    assert policy(Tensor([[0.0, 0.25, 0.75]])).tolist() == [[0, 4, 0]]


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("Normal(0.0, 0.0)", ValueError),
        ("Uniform(1.0, [2.0, 1.0])", ValueError),
        ("Bernoulli(1.0)", ValueError),
        ("Categorical(0.3)", ValueError),
        ("Categorical([0.3, 0.3])", ValueError),
        ("Normal(0, 1).kl_loss('Uniform', 0, 1)", ValueError),
        ("Normal(True, 1.0)", TypeError),
        ("Normal(0, 1, dtype=ms.int32)", TypeError),
        ("Normal().mean()", TypeError),
        ("Normal(0, 1).mean(low=1)", TypeError),
        ("Normal(0, 1).mean(1, mean=1)", TypeError),
        ("Normal(0, 1).sample(3)", TypeError),
        ("Normal(0, 1).prob(1.0)", TypeError),
        ("Uniform(0, 1).mode()", NotImplementedError),
    ],
)
def test_misuse(source, error):
    with pytest.raises(error, match="For '"):
        eval(source, {**vars(msd), "ms": ms})
