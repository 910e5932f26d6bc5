import math

import numpy as np

from optable import FLOATS, In, N, Op, spelled
from optable.references import lgamma

NAN, INF = np.nan, np.inf


@np.vectorize
def upper_gamma(a, x):
    """For a whole `a`, the chance of fewer than `a` events of a Poisson process with mean `x`."""
    return math.exp(-x) * sum(x**k / math.factorial(k) for k in range(int(a)))


# Both tables are SciPy's values.
BESSEL_POINTS = np.array([0.015625, 1.5, 20, 40])
BESSEL = {
    "i0e": [0.98455652681616, 0.36743360905416, 0.089780311884826, 0.063278279875235],
    "i1e": [0.0076916131387341, 0.21903938742093, 0.087506222183289, 0.062482229074442],
    "j0": [0.99993896577507, 0.51182767173592, 0.16702466434058, 0.007366890584237],
    "j1": [0.0078122615838462, 0.5579365079101, 0.06683312417585, 0.12603831803759],
    "y0": [-2.7212265411804, 0.38244892379776, 0.062640596809384, 0.12593641705826],
    "y1": [-40.767412572523, -0.41230862697391, -0.16551161436252, -0.0057935058215495],
    "k0e": [4.3424601581428, 0.9582100532949, 0.27854487665718, 0.1975555849573],
    "k1e": [64.969961331979, 1.2431658735526, 0.28542549694073, 0.20000996725443],
}
POLYGAMMA_POINTS = [-2.25, 0.125, 1.5, 40]
POLYGAMMA = [
    [4.158583564658, -8.3884926632959, 0.036489973978577, 3.6763273740348],
    [19.379410511869, 65.388133444988, 0.93480220054468, 0.025315103841291],
    [123.89694977406, -1025.7533381181, -0.82879664423432, -0.0006408202718353],
]


def bessel(name, more=""):
    """The row gives the ratio to the table, so that each value counts whatever its size."""
    growth = 0 if name in BESSEL else 1 if name[0] == "i" else -1
    values = BESSEL[name + "e" * abs(growth)] * np.exp(growth * BESSEL_POINTS)
    calls = spelled(f"ops.bessel_{name} Bessel{name.capitalize()} {more}")
    return Op(
        [f"{call} / y" for call in calls],
        lambda x, y: values / y,
        x=list(BESSEL_POINTS),
        y=list(values),
        dtypes=FLOATS[:2],
        grad=0,
    )


@np.vectorize
def lower_beta(a, b, x):
    """For whole `a` and `b`, the chance of `a` or more hits in `a + b - 1` tries of chance `x`."""
    tries = int(a + b - 1)
    return sum(
        math.comb(tries, k) * x**k * (1 - x) ** (tries - k) for k in range(int(a), tries + 1)
    )


ROWS = [
    Op(spelled("ops.lgamma .lgamma Lgamma"), lgamma, x=In((N, 5), 0.1, 30), large=False),
    Op("ops.lgamma(x)", lgamma, x=[-7.5, -0.25, 1, 2]),
    Op(
        "ops.lgamma(x)", lambda x: np.array([INF, INF, INF, 0, NAN]), x=[0, -3, INF, 1, NAN], grad=0
    ),
    Op(
        [*spelled("ops.mvlgamma .mvlgamma", "x, 2"), "P.Mvlgamma(2)(x)"],
        lambda x: math.log(math.pi) / 2 + lgamma(x) + lgamma(x - 0.5),
        x=In((5,), 1, 5),
        raises={"ops.mvlgamma(-x, 2)": ValueError},
    ),
    Op(
        [*spelled("ops.digamma .digamma Digamma"), "ops.polygamma(Tensor(0), x)"],
        lambda x: np.array(POLYGAMMA[0]),
        x=POLYGAMMA_POINTS,
    ),
    Op(
        spelled("ops.polygamma Polygamma", "Tensor(1), x"),
        lambda x: np.array(POLYGAMMA[1]),
        x=POLYGAMMA_POINTS,
    ),
    Op("ops.polygamma(2, x)", lambda x: np.array(POLYGAMMA[2]), x=POLYGAMMA_POINTS, grad=1),
    Op(
        spelled("ops.zeta Zeta", "s, q"),
        lambda s, q: np.array([math.pi**2 / 6, math.pi**4 / 90 - 1, math.pi**2 / 2]),
        s=[2, 4, 2],
        q=[1, 2, 0.5],
        grad=1,
    ),
    Op(
        spelled("ops.igamma .igamma Igamma", "a, x"),
        lambda a, x: 1 - upper_gamma(a, x),
        a=[1, 3, 3, 40, 40],
        x=[0.5, 2, 9, 35, 50],
        grad=0,
    ),
    Op(
        spelled("ops.igammac .igammac Igammac", "a, x"),
        upper_gamma,
        a=[1, 3, 3, 40, 40, 2],
        x=[2.5, 2, 9, 35, 50, 0],
        grad=0,
    ),
    Op(
        "ops.igamma(x * 0 + 0.5, x)",
        np.vectorize(lambda x: math.erf(math.sqrt(x))),
        x=[0.25, 1.625, 4],
        grad=1,
    ),
    bessel("i0", "ops.i0 .i0"),
    *map(bessel, ("i1", "k0", "k1", *BESSEL)),
    Op("ops.i0(x)", np.i0, x=[-30, -3, 0, 2], dtypes=FLOATS[:2]),
    Op(
        "ops.bessel_j0(x), ops.bessel_j1(x), ops.bessel_i1e(x)",
        lambda x: (np.array(BESSEL["j0"]), -np.array(BESSEL["j1"]), -np.array(BESSEL["i1e"])),
        x=list(-BESSEL_POINTS),
        grad=1,
    ),
    Op(
        "P.Betainc()(a, b, x)",
        lower_beta,
        a=[1, 2, 9, 200, 3, 3],
        b=[4, 3, 2, 192, 2, 2],
        x=[0.125, 0.75, 0.5, 0.5, 0, 1],
        grad=0,
        raises={"P.Betainc()(a, b[:1], x)": ValueError, "P.Betainc()(a.int(), b, x)": TypeError},
    ),
    Op("P.Betainc()(a, a * 0 + 1, x)", lambda a, x: x**a, a=[0.5, 2.5], x=[0.125, 0.875], grad=1),
    Op(
        "P.Betainc()(a, a, x)",
        lambda a, x: np.append(np.arcsin(np.sqrt(x[:2])) * 2 / math.pi, [NAN, NAN]),
        a=[0.5, 0.5, 0, 1],
        x=[0.25, 0.875, 0.5, 2],
        grad=0,
    ),
]
