"""Norms, and the ranges and rounding of quantisation."""

import numpy as np

from optable import In, N, Op
from optable.references import normalised, pulled_back, response_normalised

F = "mint.nn.functional"
CHANNELS = {"x": (N, 4, 5), "w": (4,), "b": (4,)}
RUNNING = {"mean": In((4,), dtype="float32"), "var": In((4,), 0.5, 2, "float32")}
WIDE = {"dtypes": ["float32", "float64"], "empty": False}
BY_DIFFERENCES = {"dtypes": ["float32"], "grad": 0, "condition": 4}


def affine(x, w, b):
    return x * w[:, None] + b[:, None]


def rms(x, w):
    inverse = 1 / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6)
    return x * inverse * w, inverse


def each_gradient(function, g, *inputs):
    return [
        pulled_back(lambda v, i=i: function(*inputs[:i], v, *inputs[i + 1 :]), g, x)
        for i, x in enumerate(inputs)
    ]


def levels(x, step, lowest, highest):
    return np.floor(x / step + 0.5).clip(lowest, highest) * step


def quantisation(spellings, reference, low, high, x=(N, 2)):
    bounds = {"low": np.float32(low), "high": np.float32(high)}
    return Op(
        spellings, reference, x=x, **bounds, dtypes=["float32"], grad=0, large=False, empty=False
    )


def instances(x, w, b, mean, var):
    centre, spread = x.mean((2, 3), keepdims=True), x.var((2, 3), keepdims=True)
    moved = 0.75 * mean + centre / 4, 0.75 * var + x.var((2, 3), ddof=1, keepdims=True) / 4
    return normalised(x, (2, 3)) * w + b, centre, (spread + 1e-5) ** -0.5, *moved


EACH = (2, 3, 1, 1)
INSTANCES = {
    "x": (2, 3, 2, 4),
    "w": EACH,
    "b": EACH,
    "mean": In(EACH, dtype="float32"),
    "var": In(EACH, 0.5, 2, "float32"),
}


ROWS = [
    Op(
        "mint.batch_norm_elemt(x, w, b, *mint.batch_norm_stats(x, 0.1))",
        lambda x, w, b: affine(
            (x - x.mean((0, 2))[:, None]) / np.sqrt(x.var((0, 2))[:, None] + 0.1), w, b
        ),
        large=False,
        **CHANNELS,
        **WIDE,
    ),
    Op(
        [
            "ops.batch_norm(x, mean, var, w, b)",
            f"{F}.batch_norm(x, mean, var, w, b)",
            "P.BatchNorm()(x, w, b, mean, var)[0]",
            "P.BatchNorm(data_format='NHWC')(x.swapaxes(1, 2), w, b, mean, var)[0].swapaxes(1, 2)",
        ],
        lambda x, w, b, mean, var: affine((x - mean[:, None]) / np.sqrt(var[:, None] + 1e-5), w, b),
        **CHANNELS,
        **RUNNING,
        dtypes=["float32", "float16"],
        raises={"P.BatchNorm(momentum=2.0)": ValueError, "P.BatchNorm(1)": TypeError},
    ),
    Op(
        [
            "(ops.batch_norm(x, mean, var, w, b, True), mean, var)",
            "(P.BatchNorm(True)(x, w, b, mean, var)[0], mean, var)",
            "P.FusedBatchNorm()(x, w, b, mean, var)[:3]",
            "P.FusedBatchNormEx()(x, w, b, mean, var)[:3]",
        ],
        lambda x, w, b, mean, var: (
            affine(normalised(x, (0, 2)), w, b),
            0.9 * mean + 0.1 * x.mean((0, 2)),
            0.9 * var + 0.1 * x.var((0, 2), ddof=1),
        ),
        **CHANNELS,
        **RUNNING,
        dtypes=["float32"],
        grad=0,
        empty=False,
    ),
    Op(
        "(P.InstanceNorm()(x, w, b, mean, var)[0], mean, var)",
        lambda x, w, b, mean, var: (
            affine(normalised(x, 2), w, b),
            0.9 * mean + 0.1 * x.mean((0, 2)),
            0.9 * var + 0.1 * x.var(2, ddof=1).mean(0),
        ),
        **CHANNELS,
        **RUNNING,
        dtypes=["float32"],
        grad=0,
        empty=False,
    ),
    Op(
        ["ops.group_norm(x, 2, w, b)", f"{F}.group_norm(x, 2, w, b)"],
        lambda x, w, b: affine(normalised(x.reshape(-1, 2, 10), 2).reshape(x.shape), w, b),
        **CHANNELS,
        raises={"ops.group_norm(x, 3)": ValueError},
    ),
    # Samples this large take a kernel of their own.
    Op(
        "ops.group_norm(x + 5, 2, w, b)",
        lambda x, w, b: affine(normalised(x.reshape(-1, 2, 531), 2).reshape(x.shape), w, b),
        x=(N, 6, 177),
        w=(6,),
        b=(6,),
        condition=2,
    ),
    Op(
        [
            "ops.layer_norm(x, (4, 5), w, b)",
            f"{F}.layer_norm(x, [4, 5], w, b)",
            "ops.add_layer_norm(x / 4, 3 * x / 4, w, b)[0]",
        ],
        lambda x, w, b: normalised(x, (1, 2)) * w + b,
        x=(N, 4, 5),
        w=(4, 5),
        b=(4, 5),
        raises={"ops.layer_norm(x, 4)": ValueError},
    ),
    Op(
        "P.LayerNorm(1, 2)(x, w, b)",
        lambda x, w, b: (
            normalised(x, (1, 2), 1e-7) * w + b,
            x.mean((1, 2), keepdims=True),
            x.var((1, 2), keepdims=True),
        ),
        x=(N, 4, 5),
        w=(5,),
        b=(5,),
        **WIDE,
        raises={"P.LayerNorm()(x, w, b)": ValueError},
    ),
    Op(
        ["ops.rms_norm(x, w)", "P.RmsNorm()(x, w)", "ops.add_rms_norm(x / 2, x / 2, w)[:2]"],
        rms,
        x=(N, 5),
        w=(5,),
        **WIDE,
    ),
    Op(f"{F}.normalize(x, 3)", lambda x: x / np.linalg.norm(x, 3, 1, True), x=(N, 5)),
    Op(
        ["ops.lrn(x, 1, 2.0, 0.5, 0.75)", "P.LRN(1, 2.0, 0.5, 0.75)(x)"],
        lambda x: response_normalised(x, 1, 2, 0.5, 0.75),
        x=(N, 4, 2, 3),
    ),
    Op(
        "G.LRNGrad()(g, x, x)",
        lambda g, x: pulled_back(lambda x: response_normalised(x, 5, 1, 1, 0.5), g, x),
        g=(1, 3, 2, 2),
        x=(1, 3, 2, 2),
        **BY_DIFFERENCES,
    ),
    Op(
        "G.BatchNormGrad(True)(g, x, w, x.mean((0, 2)), x.var((0, 2)), w)",
        lambda g, *inputs: each_gradient(
            lambda x, w, b: affine(normalised(x, (0, 2)), w, b), g, *inputs
        ),
        g=(2, 4, 3),
        **CHANNELS | {"x": (2, 4, 3)},
        **BY_DIFFERENCES,
    ),
    Op(
        "G.LayerNormGrad()(x, g, *P.LayerNorm()(x, w, b)[:0:-1], w)",
        lambda g, *inputs: each_gradient(lambda x, w, b: normalised(x, 1, 0) * w + b, g, *inputs),
        g=(3, 4),
        **CHANNELS | {"x": (3, 4)},
        **BY_DIFFERENCES,
    ),
    Op(
        "G.RmsNormGrad()(g, x, ops.rms_norm(x, w)[1], w)",
        lambda g, *inputs: each_gradient(lambda x, w: rms(x, w)[0], g, *inputs),
        g=(3, 4),
        x=(3, 4),
        w=(4,),
        **BY_DIFFERENCES,
    ),
    # Eight levels, a quarter apart. The range moves up by 0.1, so that 0 is one of them.
    quantisation(
        [
            "P.FakeQuantPerLayer(3)(x, low, high)",
            "P.FakeQuantWithMinMax(num_bits=3)(x, low, high)",
            "P.FakeQuantWithMinMaxVars(3)(x, low, high)",
        ],
        lambda x, *_: levels(x, 0.25, -2, 5),
        [-0.6],
        [1.15],
    ),
    quantisation(
        "P.FakeQuantPerLayer(3, symmetric=True, narrow_range=True)(x, low, high)",
        lambda x, *_: levels(x, 0.5, -3, 3),
        [-1.5],
        [0.2],
    ),
    quantisation(
        [
            "P.FakeQuantPerChannel(3)(x, low, high)",
            "P.FakeQuantWithMinMaxVarsPerChannel(3)(x, low, high)",
        ],
        lambda x, *_: levels(x, np.array([0.25, 0.5]), [-2, 0], [5, 7]),
        [-0.5, 0],
        [1.25, 3.5],
    ),
    quantisation(
        "ms.grad(P.FakeQuantWithMinMaxVars(3), (0, 1, 2))(x, low, high)",
        lambda x, *_: (
            1.0 * (abs(x - 0.375) <= 0.875),
            [1.0 * (x < -0.5).sum()],
            [1.0 * (x > 1.25).sum()],
        ),
        [-0.5],
        [1.25],
    ),
    quantisation(
        [
            "P.MinMaxUpdatePerLayer(True, 0.75)(x, low, high)",
            "P.FakeQuantWithMinMaxUpdate(8, True, 0.75)(x, low, high)",
        ],
        lambda x, low, high: (0 * low, 0.75 * high + x.max() / 4),
        [2],
        [3],
    ),
    quantisation(
        "P.MinMaxUpdatePerChannel()(x, low, high)",
        lambda x, *_: (x.min((0, 2), initial=0), x.max((0, 2), initial=0)),
        [-9, -9],
        [9, 9],
        (N, 2, 3),
    ),
    Op(
        "P.nn_ops.InstanceNormV2(True, 0.25)(x, w, b, mean, var), mean, var",
        instances,
        **INSTANCES,
        dtypes=["float32"],
        grad=0,
        raises={"P.nn_ops.InstanceNormV2()(x, w[0], b, mean, var)": ValueError},
    ),
    Op(
        "P.nn_ops.InstanceNormV2()(x, w, b, mean, var)[0]",
        lambda *inputs: instances(*inputs)[0],
        **INSTANCES,
    ),
    Op(
        "P.nn_ops.InstanceNormV2(False)(x, w, b, mean, var)[0]",
        lambda x, w, b, mean, var: (x - mean) / np.sqrt(var + 1e-5) * w + b,
        **INSTANCES,
        dtypes=["float32", "float16"],
    ),
    Op(
        "G.InstanceNormV2Grad()(g, x, w, mean, var, "
        "*P.nn_ops.InstanceNormV2()(x, w, b, mean, var)[1:])",
        lambda g, *inputs: each_gradient(
            lambda x, w, b: normalised(x, (2, 3)) * w + b, g, *inputs[:3]
        ),
        g=INSTANCES["x"],
        **INSTANCES,
        **BY_DIFFERENCES,
    ),
]
