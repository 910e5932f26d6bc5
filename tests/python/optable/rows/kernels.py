"""The native ops, called directly: every kernel and every way of making a view."""

import itertools
import math

import numpy as np

from optable import ALL, FLOATS, INTEGERS, NUMBERS, In, N, Op
from optable.references import adaptive, convolved, erf, gelu_tanh, log_softmax, sigmoid, windows

SIGNED = (*FLOATS, "int32", "int64", "int8", "int16")
POSITIVE = In((N, 5), 0.2, 3)
UNIT = In((N, 5), -0.9, 0.9)
MASK = In((N, 5), dtype="bool")


def erfinv(y):
    x = np.zeros_like(y)
    for _ in range(12):
        x -= (erf(x) - y) * np.exp(x * x) * math.sqrt(math.pi) / 2
    return x


def truncated(x, y):
    return ((x - np.fmod(x, y)) / y).round().astype(x.dtype)


UNARY = {
    "reciprocal": (np.reciprocal, POSITIVE),
    "sqrt": (np.sqrt, POSITIVE),
    "rsqrt": (lambda x: x**-0.5, POSITIVE),
    "exp": (np.exp, (N, 5)),
    "expm1": (np.expm1, (N, 5)),
    "log": (np.log, POSITIVE),
    "log1p": (np.log1p, POSITIVE),
    "sin": (np.sin, (N, 5)),
    "cos": (np.cos, (N, 5)),
    "tan": (np.tan, UNIT),
    "asin": (np.arcsin, UNIT),
    "acos": (np.arccos, UNIT),
    "atan": (np.arctan, (N, 5)),
    "sinh": (np.sinh, (N, 5)),
    "cosh": (np.cosh, (N, 5)),
    "asinh": (np.arcsinh, (N, 5)),
    "acosh": (np.arccosh, In((N, 5), 1.2, 4)),
    "atanh": (np.arctanh, UNIT),
    "erf": (erf, (N, 5)),
    "erfc": (lambda x: 1 - erf(x), (N, 5)),
    "erfinv": (erfinv, UNIT),
    "sigmoid": (sigmoid, (N, 5)),
    "tanh": (np.tanh, (N, 5)),
    "softplus": (lambda x: np.logaddexp(x, 0), (N, 5)),
    "silu": (lambda x: x * sigmoid(x), (N, 5)),
    "gelu": (lambda x: x * (1 + erf(x / math.sqrt(2))) / 2, (N, 5)),
    "gelu_tanh": (gelu_tanh, (N, 5)),
    "hard_swish": (lambda x: x * np.clip(x + 3, 0, 6) / 6, In((N, 5), -5, 5)),
}
ROUNDING = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.round}
EXACT_UNARY = {
    "neg": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "square": np.square,
    "relu": lambda x: x * (x > 0),
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
DIVISIONS = {
    "floor_div": np.floor_divide,
    "floor_mod": np.mod,
    "trunc_div": truncated,
    "trunc_mod": np.fmod,
}
BITS = {
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}
PREDICATES = [
    "equal",
    "not_equal",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "logical_and",
    "logical_or",
    "logical_xor",
]

ELEMENTWISE = [
    *(Op(f"core.{name}(x)", reference, x=x) for name, (reference, x) in UNARY.items()),
    *(Op(f"core.{name}(x)", reference, x=(N, 5)) for name, reference in ROUNDING.items()),
    *(Op(f"core.{name}(x)", f, x=(N, 5), dtypes=NUMBERS) for name, f in EXACT_UNARY.items()),
    *(
        Op(f"core.{name}(x, y)", f, x=(N, 1, 5), y=(2, 1), dtypes=NUMBERS)
        for name, f in BINARY.items()
    ),
    *(
        Op(f"core.{name}(x, y)", f, x=In((N, 5), -9, 9), y=[2, -4, 8, -2, 4], dtypes=SIGNED)
        for name, f in DIVISIONS.items()
    ),
    *(
        Op(f"core.{name}(x, y)", f, x=In((N, 5), -99, 99), y=In((5,), 0, 7), dtypes=INTEGERS)
        for name, f in BITS.items()
    ),
    *(
        Op(f"core.{name}(x, y)", getattr(np, name), x=(N, 5), y=(5,), dtypes=ALL, grad=0)
        for name in PREDICATES
    ),
    Op("core.logical_not(x)", np.logical_not, x=(N, 5), dtypes=ALL, grad=0),
    Op("x / y", np.divide, x=(N, 5), y=In((5,), 1, 4), dtypes=NUMBERS),
    Op("x ** y", np.power, x=POSITIVE, y=In((N, 5), 0, 3), dtypes=NUMBERS),
    Op(
        "(x ** 2, x ** 3, x ** 0.5, x ** -1, x ** 1.7, 2 ** x)",
        lambda x: (x**2, x**3, x**0.5, 1 / x, x**1.7, 2**x),
        x=POSITIVE,
    ),
    Op("core.atan2(y, x)", np.arctan2, y=(N, 5), x=POSITIVE),
    Op("core.where(m, x, y)", np.where, m=MASK, x=(N, 5), y=(5,), dtypes=ALL),
    Op("core.masked_scale(m, x, y)", lambda m, x, y: m * x * y, m=MASK, x=(N, 5), y=()),
    Op("core.clamp(x, a, b)", np.clip, x=(N, 5), a=In((5,), -2, 0), b=In((), 1, 2), dtypes=NUMBERS),
    Op("core.leaky_relu(x, a)", lambda x, a: np.where(x > 0, x, x * a), x=(N, 5), a=(5,)),
    Op("core.elu(x, a)", lambda x, a: np.where(x > 0, x, np.expm1(x) * a), x=(N, 5), a=(5,)),
]


def assigned(x, key, value):
    x[key] = value
    return x


def scattered(ufunc):
    return lambda x, i, u: (ufunc.at(x, (slice(None), i), u), x)[1]


POSITIONS = np.array([[4, -1, 0], [2, 0, 0]])
SUBSCRIPTS = [
    "1", "-1, 2", ":, 1:3", "..., None, ::2", "::-1, :, 3:0:-2", ":, [2, 0, 2]",
    "[0, 2], :, [1, 3]",
    "1, :, [0, 3]", "::-1, [[0], [2]], [1, 2]", ":, [True, False, True, True], ::-1", "True", "5:",
]  # fmt: skip

MOVEMENT = [
    *(Op(f"x[{key}]", eval(f"lambda x: x[{key}]"), x=(3, 4, 5), dtypes=ALL) for key in SUBSCRIPTS),
    *(
        Op(
            f"(x.__setitem__(np.s_[{key}], y), x)[1]",
            lambda x, y, key=key: assigned(x, eval(f"np.s_[{key}]"), y),
            x=(3, 4, 5),
            y=np.empty((3, 4, 5))[eval(f"np.s_[{key}]")].shape,
            dtypes=ALL,
        )
        for key in SUBSCRIPTS
    ),
    Op("x[m]", lambda x, m: x[m], x=(N, 5), m=MASK, dtypes=ALL),
    Op("(x.__setitem__(m, y), x)[1]", assigned, x=(N, 5), m=MASK, y=(), dtypes=ALL),
    Op(
        "core.merge_rows(Tensor([7, 2, 7]), x, 9)[1]",
        lambda x: np.stack([x[1], x[0] + x[2]]),
        x=(3, N),
    ),
    Op("core.nonzero(x)", np.argwhere, x=(N, 5), dtypes=ALL, grad=0),
    Op("core.cast(x, ms.float64)", lambda x: x, x=(N, 5), dtypes=ALL, result="float64"),
    Op("core.bitcast(x, ms.uint8)", lambda x: x.view(np.uint8), x=(N, 5), dtypes=INTEGERS),
    Op(
        "core.arange(1, 10, 2, x.dtype, x)",
        lambda x: np.arange(1, 10, 2, x.dtype),
        x=(),
        dtypes=NUMBERS,
        grad=0,
    ),
    Op(
        "core.concat([x, y, x], 1)",
        lambda x, y: np.concatenate([x, y, x], 1),
        x=(N, 2, 3),
        y=(N, 4, 3),
        dtypes=ALL,
    ),
    Op("core.stack([x, y], -1)", lambda x, y: np.stack([x, y], -1), x=(N, 2), y=(N, 2), dtypes=ALL),
    Op("core.flip(x, (0, 2))", lambda x: x[::-1, :, ::-1], x=(N, 2, 3), dtypes=ALL),
    Op(
        "core.pad(x, (1, -1), (2, 1), 1)",
        lambda x: np.pad(x[:, 1:], [(1, 2), (0, 1)], constant_values=1),
        x=(N, 5),
        dtypes=ALL,
    ),
    Op("core.tile(x, (2, 1, 3))", lambda x: np.tile(x, (2, 1, 3)), x=(N, 2), dtypes=ALL),
    Op(
        "core.permute(x, (1, 2, 0)).reshape(6, len(x))",
        lambda x: x.transpose(1, 2, 0).reshape(6, len(x)),
        x=(N, 2, 3),
        dtypes=ALL,
    ),
    Op("core.broadcast_to(x, (2, -1, 4))", lambda x: np.broadcast_to(x, (2, len(x), 4)), x=(N, 1)),
    Op("core.split(x, (1, 0, 4), 1)", lambda x: np.split(x, [1, 1], 1), x=(N, 5)),
    Op("core.diagonal(x, 1, 2, 0)", lambda x: x.diagonal(1, 2, 0), x=(N, 2, 4)),
    Op(
        "core.as_strided(x, (3, 3), (2, 1), 1)",
        lambda x: np.array([x[1:4], x[3:6], x[5:8]]),
        x=(9,),
    ),
    Op(
        "core.take(x, i, 1)",
        lambda x, i: x[:, i],
        x=(N, 5, 2),
        i=POSITIONS,
        dtypes=ALL,
        raises={"core.take(x, i + 1, 1)": IndexError, "core.take(x, x, 1)": TypeError},
    ),
    Op(
        "core.take_along_axis(x, i, 1)",
        lambda x, i: np.take_along_axis(x, i, 1),
        x=(N, 5),
        i=In((N, 7), -5, 5, "int32"),
        dtypes=ALL,
    ),
    *(
        Op(
            f"(core.scatter_into(x, [i], u, 1, False, True, '{mode}'), x)[1]",
            scattered(ufunc),
            x=(N, 5),
            i=POSITIONS,
            u=(N, 2, 3),
            dtypes=NUMBERS,
        )
        for mode, ufunc in {
            "add": np.add,
            "mul": np.multiply,
            "max": np.maximum,
            "min": np.minimum,
        }.items()
    ),
]


def in_dtype(function, *args):
    return lambda x: np.asarray(function(x, *args)).astype(x.dtype)


def top(x, k):
    order = np.argsort(-x.astype(float), 1, kind="stable")[:, :k]
    return np.take_along_axis(x, order, 1), order


REDUCTIONS = [
    *(
        Op(
            f"core.sum(x, {axes}, False)",
            in_dtype(np.sum, axes),
            x=In((N, 4, 5), -1, 3),
            dtypes=NUMBERS,
            raises={"core.sum(x, 3, False)": ValueError},
        )
        for axes in [0, 1, -1, (0, 2), None]
    ),
    Op(
        "core.mean(x, (0, 2), True)",
        lambda x: x.mean((0, 2), keepdims=True),
        x=In((N, 4, 5), -1, 3),
        empty=False,
    ),
    Op("core.prod(x, (1, 3), False)", in_dtype(np.prod, (1, 3)), x=(N, 2, 2, 3), dtypes=NUMBERS),
    Op(
        "core.amax(x, (1, 2), False)",
        lambda x: x.max((1, 2)),
        x=(N, 4, 5),
        dtypes=ALL,
        raises={"core.amax(x[:0], 0, False)": ValueError},
    ),
    Op("core.amin(x, 1, True)", lambda x: x.min(1, keepdims=True), x=(N, 4, 5), dtypes=ALL),
    Op(
        "(core.all(x, 0, False), core.any(x, 1, False))",
        lambda x: (x.all(0), x.any(1)),
        x=(N, 2),
        dtypes=ALL,
        grad=0,
    ),
    Op(
        "(core.argmax(x, 1, False), core.argmin(x, 2, False))",
        lambda x: (x.argmax(1), x.argmin(2)),
        x=(N, 4, 5),
        dtypes=ALL,
        grad=0,
    ),
    *(
        Op(
            f"core.sum_of_squares(x, {axes}, False).astype(x.dtype)",
            lambda x, axes=axes: (x * x).sum(axes),
            x=(N, 4, 5),
        )
        for axes in (None, 0, (0, 2))
    ),
    Op("core.variance(x, 1, False, 1)", lambda x: x.var(1, ddof=1), x=(N, 4, 5), dtypes=NUMBERS),
    Op("core.cumsum(x, 1)", in_dtype(np.cumsum, 1), x=(N, 4, 5), dtypes=NUMBERS),
    Op("core.cumprod(x, -1)", in_dtype(np.cumprod, -1), x=(N, 5), dtypes=NUMBERS),
    Op("core.topk(x, 3, 1, True)", lambda x: top(x, 3), x=(N, 7, 2), dtypes=NUMBERS),
    Op(
        "core.sort(x, -1, False)",
        lambda x: (np.sort(x), np.argsort(x, kind="stable")),
        x=(N, 7),
        dtypes=NUMBERS,
    ),
]


def convolution(*options):
    return lambda x, w, b: convolved(x, w, *options) + b[:, None, None]


def transposed(x, w):
    result = np.zeros((len(x), w.shape[1], 2 * x.shape[2] + 1, 2 * x.shape[3] + 1))
    for i, j in itertools.product(range(3), repeat=2):
        result[:, :, i : i + 2 * x.shape[2] : 2, j : j + 2 * x.shape[3] : 2] += np.einsum(
            "nchw,co->nohw", x, w[:, :, i, j]
        )
    return result[:, :, 1:, 1:]


def normalised(x, axes, scale, shift, mean=None, variance=None):
    mean = x.mean(axes, keepdims=True) if mean is None else mean
    variance = x.var(axes, keepdims=True) if variance is None else variance
    return (x - mean) / np.sqrt(variance + 1e-5) * scale + shift


def lstm_step(a, b, c):
    admit, forget, fresh, emit = np.split(a + b, 4, 1)
    c = sigmoid(forget) * c + sigmoid(admit) * np.tanh(fresh)
    return np.stack([sigmoid(emit) * np.tanh(c), c])


IMAGE = (N, 4, 7, 6)
LAYERS = [
    Op(
        "x @ y",
        np.matmul,
        x=(N, 6),
        y=(6, 5),
        dtypes=NUMBERS,
        raises={"x @ x": ValueError, "x @ y.astype(ms.int32)": TypeError},
    ),
    Op("x @ y", np.matmul, x=(N, 1, 3, 4), y=(2, 4, 5), dtypes=NUMBERS),
    Op(
        "(x @ y, y @ x[:, 0], y @ y)", lambda x, y: (x @ y, y @ x[:, 0], y @ y), x=(4, 2, 4), y=(4,)
    ),
    Op("core.matmul(x, y, True, False)", lambda x, y: x.T @ y, x=(N, 6), y=(N, 5)),
    Op(
        "core.matmul(x, y, True, True)",
        lambda x, y: x.swapaxes(1, 2) @ y.swapaxes(1, 2),
        x=(N, 6, 3),
        y=(N, 5, 6),
    ),
    Op(
        "core.linear(x @ w @ w, w, None)",
        lambda x, w: x @ w @ w @ w.T,
        x=(N, 5),
        w=(5, 5),
        condition=3,
    ),
    Op("core.linear(x, w, b)", lambda x, w, b: x @ w.T + b, x=(N, 2, 6), w=(5, 6), b=(5,)),
    Op(
        "core.convolution(x, w, b, (1, 1, 1), 1)",
        convolution(1, 1),
        x=IMAGE,
        w=(5, 4, 3, 3),
        b=(5,),
        raises={
            "core.convolution(x, w, b, (0, 1, 1), 1)": ValueError,
            "core.convolution(x, w, b, (1, 0, 9), 1)": ValueError,
        },
    ),
    Op(
        "core.convolution(x, w, b, (2, (0, 3, 0, 3), 2), 2)",
        convolution(2, (0, 3), 2, 2),
        x=IMAGE,
        w=(6, 2, 3, 3),
        b=(6,),
    ),
    Op(
        "core.convolution(x, w, b, (1, 'same', 1), 4)",
        convolution(1, (0, 1), 1, 4),
        x=IMAGE,
        w=(4, 1, 2, 2),
        b=(4,),
    ),
    Op("core.conv_transpose(x, w, None, (2, 1, 1), 1, 1)", transposed, x=IMAGE, w=(4, 3, 3, 3)),
    Op(
        "core.max_pool(x, 3, (2, 1, 1), False)",
        lambda x: windows(x, 3, 2, 1, fill=-np.inf).max(-1),
        x=IMAGE,
    ),
    Op(
        "core.avg_pool(x, 2, (2, 0, 1), True, True)",
        lambda x: np.nanmean(windows(x, 2, 2, (0, 1), fill=np.nan), -1),
        x=IMAGE,
    ),
    Op(
        "core.avg_pool(x, 3, (1, 1, 1), False, True)",
        lambda x: windows(x, 3, 1, 1).mean(-1),
        x=IMAGE,
    ),
    Op("core.adaptive_avg_pool(x, 3)", lambda x: adaptive(x, [3]), x=(N, 2, 7)),
    Op("core.adaptive_max_pool(x, 3)[0]", lambda x: adaptive(x, [3], np.max), x=(N, 2, 7)),
    Op(
        "core.batch_norm_train(x, s, b, None, None, 0.1, 1e-5)[0]",
        lambda x, s, b: normalised(x, (0, 2), s[:, None], b[:, None]),
        x=(N, 4, 5),
        s=(4,),
        b=(4,),
    ),
    Op(
        "core.batch_norm_infer(x, s, b, m, v, 1e-5)",
        lambda x, *p: normalised(x, None, *(a[:, None] for a in p)),
        x=(N, 4, 5),
        s=(4,),
        b=(4,),
        m=(4,),
        v=In((4,), 0.5, 2),
    ),
    Op(
        "core.layer_norm(x, s, b, 1, 1e-5)[0]",
        lambda x, s, b: normalised(x, (1, 2), s, b),
        x=(N, 4, 5),
        s=(4, 5),
        b=(4, 5),
    ),
    Op(
        "core.layer_norm(x, s, None, 1, 1e-5)[0]",
        lambda x, s: normalised(x, (1, 2), s, 0),
        x=(N, 4, 5),
        s=(5,),
    ),
    Op("core.lstm_step(a, b, c)", lstm_step, a=(N, 76), b=(N, 76), c=(N, 19)),
    Op("core.softmax(x, 1)", lambda x: np.exp(log_softmax(x, 1)), x=(N, 4, 5)),
    Op("core.log_softmax(x, -1)", lambda x: log_softmax(x, -1), x=(N, 21)),
    Op(
        "core.nll_loss(x, i, 2)",
        lambda x, i: -x[np.arange(len(x)), i] * (i != 2),
        x=(N, 5),
        i=In((N,), 0, 5, "int32"),
        raises={"core.nll_loss(x, i - 5, None)": IndexError},
    ),
    # Where the mask holds, the result is 2 * x; elsewhere it is 0, and the second term is 2 * x.
    Op(
        "(lambda y, kept: y + 2 * x * ~kept)(*core.dropout(x, 0.5, (1, 0)))",
        lambda x: 2 * x,
        x=(N, 5),
    ),
]


def momentum_step(w, a, g):
    g = g * 0.5 + 0.1 * w
    a = 0.9 * a + g
    return w - 0.2 * (g + 0.9 * a), a


def adam_step(w, m, v, g):
    m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
    return 0.95 * w - 0.2 * m / (np.sqrt(v) + 1e-3), m, v


def adam_row_step(w, m, v, g):
    w, m, v, rows = w.copy(), m.copy(), v.copy(), [0, 3]
    m[rows], v[rows] = 0.9 * m[rows] + 0.1 * g, 0.99 * v[rows] + 0.01 * g * g
    w[rows] -= 0.2 * m[rows] / (np.sqrt(v[rows]) + 1e-3)
    return w, m, v


UPDATES = [
    Op(
        "(core.adam_row_step(w, m, v, g, Tensor([0, 3]), 0.2, 0.9, 0.99, 1e-3, 0, 1, False),"
        " w, m, v)[1:]",
        adam_row_step,
        w=(5, N),
        m=(5, N),
        v=In((5, N), 0.2, 3),
        g=(2, N),
        grad=0,
    ),
    Op(
        "(core.momentum_step([w], [a], [g], 0.2, 0.9, 1, 0.1, 0.5, True), w, a)[1:]",
        momentum_step,
        w=(N, 5),
        a=(N, 5),
        g=(N, 5),
        grad=0,
    ),
    Op(
        "(core.adam_step([w], [m], [v], [g], 0.2, 0.9, 0.99, 1e-3, 0.95, 0, 1, False),"
        " w, m, v)[1:]",
        adam_step,
        w=(N, 5),
        m=(N, 5),
        v=POSITIVE,
        g=(N, 5),
        grad=0,
    ),
]

ROWS = ELEMENTWISE + MOVEMENT + REDUCTIONS + LAYERS + UPDATES
