import math

import numpy as np

from optable import FLOATS, NUMBERS, In, N, Op, everywhere, spelled

NAN, INF = np.nan, np.inf
POSITIVE = In((N, 5), 1, 9)
UNIT = In((N, 5), -0.9, 0.9)
ANY = In((N, 5))
SOME = (*FLOATS, "int32")


def unary(spellings, reference, x=ANY, dtypes=SOME, **options):
    return Op(spellings, reference, x=x, dtypes=dtypes, large=False, **options)


def rounding(name, reference, primitive, more=""):
    x = [-2.75, -0.25, 0.25, 1.75, 7.25]
    return unary(everywhere(name, primitive, more=more), reference, x, FLOATS)


def inverse(name, x, primitive=None):
    calls = everywhere(f"a{name}", primitive or f"A{name}") + everywhere(f"arc{name}")
    return unary(calls, getattr(np, f"arc{name}"), x)


def each(function):
    return np.vectorize(function, otypes=[float])


def gradient(name, reference, x=UNIT):
    return Op(
        f"G.{name}()(x, g)", lambda x, g: g * reference(x), x=x, g=ANY, large=False, condition=2
    )


ROWS = [
    unary(everywhere("abs", "Abs", more="ops.absolute .absolute"), np.abs, dtypes=NUMBERS),
    unary(everywhere("neg", "Neg") + everywhere("negative"), np.negative, dtypes=NUMBERS),
    unary(everywhere("sign", "Sign", more="ops.sgn .sgn .sign_"), np.sign, dtypes=NUMBERS),
    unary(everywhere("square", "Square"), np.square, dtypes=NUMBERS),
    unary(everywhere("real", "Real Conj", more="ops.conj .conj ops.positive .positive"), np.real),
    unary(everywhere("imag", "Imag"), np.imag),
    unary(everywhere("reciprocal", "Reciprocal"), lambda x: 1 / x, POSITIVE),
    unary(spelled("ops.inv .inv Inv"), np.reciprocal, POSITIVE),
    unary(everywhere("sqrt", "Sqrt"), np.sqrt, POSITIVE, raises={"ops.sqrt(4.0)": TypeError}),
    unary(everywhere("rsqrt", "Rsqrt"), lambda x: x**-0.5, POSITIVE),
    unary(everywhere("exp", "Exp", more=".exp_ ops.tensor_exp"), np.exp),
    unary(everywhere("expm1", "Expm1", more="ops.tensor_expm1 mint.special.expm1"), np.expm1),
    unary(spelled("ops.exp2 mint.exp2 mint.special.exp2"), np.exp2),
    unary(everywhere("log", "Log", more=".log_"), np.log, POSITIVE),
    unary(everywhere("log1p", "Log1p", more="mint.special.log1p"), np.log1p, POSITIVE),
    unary(everywhere("log2"), np.log2, POSITIVE),
    unary(everywhere("log10"), np.log10, POSITIVE),
    unary("ops.log2(2.0**x) == x", lambda x: x == x, list(range(-120, 120)), FLOATS[:2], grad=0),
    unary("ops.log10(10.0**x) == x", lambda x: x == x, list(range(11)), FLOATS[:2], grad=0),
    unary("ops.log2(x)", np.log2, [0, -1, INF, NAN], FLOATS, grad=0),
    unary(everywhere("sin", "Sin"), np.sin),
    unary(everywhere("cos", "Cos"), np.cos),
    unary(everywhere("tan", "Tan"), np.tan, UNIT),
    unary(everywhere("sinh", "Sinh"), np.sinh),
    unary(everywhere("cosh", "Cosh"), np.cosh),
    inverse("sin", UNIT),
    inverse("cos", UNIT, "ACos"),
    inverse("tan", ANY),
    inverse("sinh", ANY),
    inverse("cosh", In((N, 5), 1.5, 9)),
    inverse("tanh", UNIT),
    unary(
        everywhere("atan2", "Atan2", "x, y") + everywhere("arctan2", "", "x, y"), np.arctan2, y=(5,)
    ),
    unary(everywhere("erf", "Erf"), each(math.erf)),
    unary(everywhere("erfc", "Erfc", more="mint.special.erfc"), each(math.erfc)),
    unary(
        everywhere("erfinv", "Erfinv", "x.erf()", ".erfinv_ ops.erfinv_"), lambda x: x, UNIT, FLOATS
    ),
    rounding("floor", np.floor, "Floor", ".floor_"),
    rounding("ceil", np.ceil, "Ceil"),
    rounding("trunc", np.trunc, "Trunc", "mint.fix"),
    rounding("round", np.round, "Round Rint", "mint.special.round"),
    rounding("frac", lambda x: np.modf(x)[0], ""),
    unary(
        everywhere("round", "", "x, decimals=1"),
        lambda x: np.round(x, 1),
        [1.26, -7.34, INF],
        FLOATS,
        grad=0,
    ),
    unary("x.round(-50), x.round(308)", lambda x: (0 * x, x), [2.5, -125], FLOATS, grad=0),
    unary("x.round(-1)", lambda x: np.round(x, -1), [15, 25, -37], grad=0),
    unary(everywhere("sinc", "Sinc", more="mint.special.sinc"), np.sinc),
    unary("ops.sinc(x)", np.sinc, [0, 1e-9, 0.015, 0.017], FLOATS),
    unary(spelled("ops.deg2rad .deg2rad"), np.deg2rad),
    unary(spelled("ops.rad2deg .rad2deg"), np.rad2deg),
    unary(
        spelled("ops.logit .logit Logit"),
        lambda x: np.log(x / (1 - x)),
        In((N, 5), 0.1, 0.9),
        FLOATS,
    ),
    unary(
        ["ops.logit(x, 0.25)", "P.Logit(0.25)(x)"],
        lambda x: np.log([1 / 3, 1, 3]),
        [0, 0.5, 2],
        FLOATS,
    ),
    unary(everywhere("logaddexp", "", "x, y"), np.logaddexp, y=(5,)),
    unary(everywhere("logaddexp2", "", "x, y"), np.logaddexp2, y=(5,)),
    unary("ops.logaddexp(x, y)", np.logaddexp, [1, 2], y=[1, 2]),
    unary(
        "ops.logaddexp(x[:, None], x)",
        lambda x: np.logaddexp(x[:, None], x),
        [-INF, INF, NAN, 1e4, -1e4],
        FLOATS,
        grad=0,
    ),
    unary(spelled("ops.hypot .hypot Hypot", "x, y"), np.hypot, y=(5,)),
    unary(
        "ops.hypot(x, y)", np.hypot, [3e30, 0, INF, NAN], FLOATS[:2], y=[4e30, 0, NAN, 1], grad=0
    ),
    gradient("AbsGrad", np.sign),
    gradient("SqrtGrad", lambda y: 0.5 / y, POSITIVE),
    gradient("RsqrtGrad", lambda y: -0.5 * y**3),
    gradient("ReciprocalGrad", lambda y: -(y**2)),
    gradient("InvGrad", lambda y: -(y**2)),
    gradient("AsinGrad", lambda x: 1 / np.cos(np.arcsin(x))),
    gradient("ACosGrad", lambda x: -1 / np.sin(np.arccos(x))),
    gradient("AtanGrad", lambda x: np.cos(np.arctan(x)) ** 2),
    gradient("AsinhGrad", lambda y: (np.sinh(y) ** 2 + 1) ** -0.5),
    gradient("AcoshGrad", lambda y: (np.cosh(y) ** 2 - 1) ** -0.5, POSITIVE),
    unary(
        "G.LogitGrad(0.25)(x * 0 + 3, x)", lambda x: np.array([0, 12.0, 0]), [0.125, 0.5, 2], FLOATS
    ),
    Op(
        ["G.MaximumGrad()(x, y, g)", "G.MinimumGrad()(-x, -y, g)"],
        lambda x, y, g: (np.array([0, 2, 6], g.dtype), np.array([4], g.dtype)),
        x=[1, 2, 3],
        y=[2],
        g=[2, 4, 6],
        dtypes=SOME,
        grad=0,
    ),
    Op(
        ["G.MaximumGradGrad()(x, y, a, b)", "G.MinimumGradGrad()(-x, -y, a, b)"],
        lambda x, y, a, b: (0 * x, 0 * y, np.where(x >= y, a, b)),
        x=(2, 5),
        y=(5,),
        a=(2, 5),
        b=(5,),
    ),
]
