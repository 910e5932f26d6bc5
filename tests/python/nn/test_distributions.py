"""`nn.probability.distribution` against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import sporeling as ms
from sporeling import Parameter, Tensor, nn
from sporeling.nn.probability import bijector as msb
from sporeling.nn.probability import distribution as msd


def categorical(probs):
    return stats.rv_discrete(values=(range(len(probs)), probs))


SHIFTED = ([0.5, -1], [2, 0.25]), (1, 3), [-3, 0.2, 4]
# kind -> (SciPy's distribution, the parameters of a batch of two, of another one, some values)
CASES = {
    "Normal": (stats.norm, *SHIFTED),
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
    "Beta": (stats.beta, ([2, 1.5], [3, 1.2]), (1.5, 2), [-0.5, 0.1, 0.7, 2]),
    "Cauchy": (stats.cauchy, *SHIFTED),
    "Exponential": (lambda rate: stats.expon(0, 1 / rate), ([0.5, 3],), (2,), [-1, 0, 0.3, 9]),
    "Gamma": (
        lambda a, rate: stats.gamma(a, 0, 1 / rate),
        ([0.8, 4], [2, 0.5]),
        (2, 3),
        [-1, 0.3, 9],
    ),
    "Geometric": (lambda p: stats.geom(p, -1), ([0.2, 0.7],), (0.4,), [-1, 0, 3]),
    "Gumbel": (stats.gumbel_r, ([0.5, -1], [2, 1.5]), (1, 3), [-3, 0.2, 4]),
    "HalfNormal": (stats.halfnorm, *SHIFTED),
    "Laplace": (stats.laplace, *SHIFTED),
    "Logistic": (stats.logistic, *SHIFTED),
    "LogNormal": (
        lambda m, s: stats.lognorm(s, 0, np.exp(m)),
        ([0.5, -1], [0.5, 0.25]),
        (1, 3),
        [-3, 0.2, 4],
    ),
    "Poisson": (stats.poisson, ([0.5, 30],), (2,), [-1, 0, 3, 40]),
    "StudentT": (stats.t, ([2.5, 30], [0.5, -1], [2, 0.25]), (3, 1, 3), [-3, 0.2, 4]),
}
DISCRETE = "Bernoulli", "Categorical", "Geometric", "Poisson"
# kind -> the methods that it has no formula for
LACKING = {
    "Cauchy": "mean var sd",
    "Poisson": "entropy kl_loss",
    **dict.fromkeys(["HalfNormal", "Logistic", "StudentT"], "kl_loss"),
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
    density = "pmf" if kind in DISCRETE else "pdf"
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
        if name in LACKING.get(kind, ""):
            with pytest.raises(ValueError if kind == "Cauchy" else NotImplementedError):
                ours(name)
            continue
        expected = [getattr(law, their_name)() for law in theirs]
        assert_allclose(ours(name).asnumpy().ravel(), expected, 1e-9, 1e-15, err_msg=name)


def test_modes_and_the_shapes_of_mindspore():
    assert msd.Normal(1.0, [1.0, 2.0]).mode().tolist() == [1, 1]
    assert both("Bernoulli")[0].mode().tolist() == [0, 1]
    classes = both("Categorical")[0]
    assert (classes.mode().tolist(), classes.mode().dtype) == ([2, 0], ms.int32)
    assert classes.mean().shape == classes.sd().shape == (2, 1)
    assert classes.log_prob(Tensor([-1, 3])).isnan().all()


@pytest.mark.parametrize("kind", [k for k in CASES if "kl_loss" not in LACKING.get(k, "")])
def test_divergence_from_another(kind):
    (ours, theirs), other = both(kind), CASES[kind][2]
    q = CASES[kind][0](*other)

    def cross_entropy(p):
        if kind in DISCRETE:
            return -sum(p.pmf(k) * q.logpmf(k) for k in range(200) if p.pmf(k))
        # Over the cdf's values, which are as many in a long tail as anywhere.
        exact = {"points": (0.5, p.cdf(q.median())), "epsabs": 0, "epsrel": 1e-9, "limit": 200}
        return -integrate.quad(lambda u: q.logpdf(p.ppf(u)), 1e-13, 1 - 1e-13, **exact)[0]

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
        points = np.quantile(column, np.linspace(0, 1, 41))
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


def test_the_mean_of_many_draws_has_the_gradient_of_the_mean():
    ms.set_seed(0)
    mean = ms.grad(lambda a, rate: msd.Gamma().sample((20000,), a, rate).mean(), (0, 1))
    assert_allclose([g.item() for g in mean(Tensor(3.0), Tensor(2.0))], [1 / 2, -3 / 4], 0.02)


@pytest.mark.parametrize("kind", ["Beta", "Gamma", "Gumbel", "LogNormal", "StudentT"])
def test_the_mode_has_the_highest_density(kind):
    ours, (_, law) = both(kind)
    mode = ours.mode()[1].item()
    assert law.pdf(mode) > max(law.pdf(mode - 1e-4), law.pdf(mode + 1e-4))


@pytest.mark.parametrize("kind", ["Cauchy", "Laplace", "Logistic", "Normal", "StudentT"])
def test_the_slope_of_the_cdf_at_the_centre(kind):
    ours, theirs = both(kind)
    slopes = ms.grad(ours.cdf)(ours.mode()).asnumpy()
    assert_allclose(slopes, [law.pdf(law.median()) for law in theirs], 1e-9)


def test_a_falling_transformation_swaps_the_tails():
    ours = msb.ScalarAffine([-2.0, 3.0], 1.0)(msd.Exponential(1.0))
    points = np.array([[-2.0], [4.0]])
    expected = np.hstack([stats.expon.sf((points - 1) / -2), stats.expon.cdf((points - 1) / 3)])
    assert_allclose(ours.cdf(Tensor(points)).asnumpy(), expected, 1e-6)
    assert_allclose(ours.survival_function(Tensor(points)).asnumpy(), 1 - expected, 1e-6)
    assert (ours.mean().tolist(), ours.batch_shape) == ([-1, 4], (2,))
    ms.set_seed(0)
    drawn = ours.sample((5000,)).asnumpy()
    assert_allclose(drawn.mean(0), [-1, 4], atol=0.15)
    assert abs(np.corrcoef(drawn.T)[0, 1]) < 0.05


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
