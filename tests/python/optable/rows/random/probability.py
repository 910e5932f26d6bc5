"""The densities of `nn.probability` against SciPy's, and its bijectors against their formulas."""

import numpy as np
from scipy import stats

from optable import In, Op

WIDE = ("float32", "float64")
# kind -> SciPy's distribution for the parameters a and b
LAWS = {
    "Beta(a, b)": stats.beta,
    "Cauchy(a, b)": stats.cauchy,
    "Exponential(a * b)": lambda a, b: stats.expon(0, 1 / (a * b)),
    "Gamma(a, b)": lambda a, b: stats.gamma(a, 0, 1 / b),
    "Gumbel(a, b)": stats.gumbel_r,
    "HalfNormal(-a, b)": lambda a, b: stats.halfnorm(-a, b),
    "Laplace(a, b)": stats.laplace,
    "Logistic(a, b)": stats.logistic,
    "LogNormal(a, b)": lambda a, b: stats.lognorm(b, 0, np.exp(a)),
    "Normal(a, b)": stats.norm,
    "StudentT(a, -a, b)": lambda a, b: stats.t(a, -a, b),
}
# bijector -> its function and that one's derivative
BIJECTORS = {
    "Exp()": (np.exp, np.exp),
    "PowerTransform(0.5)": (lambda x: (1 + x / 2) ** 2, lambda x: 1 + x / 2),
    "ScalarAffine([-2.0, 1.0, 0.5], 1.0)": (
        lambda x: x * [-2, 1, 0.5] + 1,
        lambda x: np.array([2, 1, 0.5]),
    ),
    "Softplus(2.0)": (lambda x: np.logaddexp(0, 2 * x) / 2, lambda x: 1 / (1 + np.exp(-2 * x))),
    "GumbelCDF(0.5, 2.0)": (stats.gumbel_r(0.5, 2).cdf, stats.gumbel_r(0.5, 2).pdf),
    "Invert(msb.Exp())": (np.log, np.reciprocal),
}
OPTIONS = {"dtypes": WIDE, "condition": 30, "grad": 1, "x": In((3,), 0.1, 0.9)}


def of_law(made, law):
    parameters = {"a": In((3,), 0.6, 3), "b": In((3,), 0.6, 3)}
    for ours, theirs in ("log_prob", "logpdf"), ("cdf", "cdf"):
        yield Op(
            f"msd.{made}.{ours}(x)",
            lambda x, a, b, theirs=theirs: getattr(law(a, b), theirs)(x),
            **OPTIONS,
            **parameters,
        )


def of_bijector(made, function, slope):
    there = f"msb.{made}.forward(x)"
    yield Op(there, function, **OPTIONS)
    yield Op(f"msb.{made}.inverse({there})", lambda x: x, **OPTIONS)
    yield Op(
        [f"msb.{made}.forward_log_jacobian(x)", f"-msb.{made}.inverse_log_jacobian({there})"],
        lambda x: np.log(slope(x)),
        **OPTIONS,
    )


ROWS = [
    *(row for made, law in LAWS.items() for row in of_law(made, law)),
    *(row for made, pair in BIJECTORS.items() for row in of_bijector(made, *pair)),
    Op(
        "msd.TransformedDistribution(msb.Exp(), msd.Normal(0.5, Tensor(2, x.dtype))).prob(x)",
        stats.lognorm(2, 0, np.exp(0.5)).pdf,
        **OPTIONS,
    ),
]
