"""Layers with arithmetic of their own. optable/thin_layers.py has those that call one function."""

import numpy as np

from optable import In, N, Op
from optable.references import convolved, normalised, windows

WIDE = ("float32", "float64")
IDS, SHARES, FIELDS = [0, 1, 2, 3], [0.5, 2, 0, 1], [0, 0, 1, 2]


def layer(spellings, reference, **options):
    return Op(spellings, reference, **{"large": False, **options})


def convolve(x, w, b, stride, padding):
    return convolved(x, w, stride, padding) + np.reshape(b, (-1,) + (1,) * len(padding))


def spread(x, w, b, stride, crop):
    """Each input adds a copy of the kernel. `crop` is a slice per axis of the result."""
    y = np.zeros(
        (
            len(x),
            w.shape[1],
            *((n + 1) * stride + k for n, k in zip(x.shape[2:], w.shape[2:], strict=True)),
        )
    )
    for place in np.ndindex(x.shape[2:]):
        reach = [slice(p * stride, p * stride + k) for p, k in zip(place, w.shape[2:], strict=True)]
        y[(..., *reach)] += np.tensordot(x[(..., *place)], w, 1)
    return y[(..., *crop)] + np.reshape(b, (-1,) + (1,) * len(crop))


def pool(reduce, x, size, stride, padding, fill=np.nan):
    return reduce(windows(x, size, stride, padding, fill=fill), axis=-1)


def per_channel(y, g, b):
    shape = (-1,) + (1,) * (y.ndim - 2)
    return y * g.reshape(shape) + b.reshape(shape)


def by_field(combine, table):
    result = np.zeros((1, 3, table.shape[1]))
    for field in range(3):
        entries = [
            (w, table[i]) for i, w, f in zip(IDS, SHARES, FIELDS, strict=True) if w and f == field
        ]
        if entries:
            result[0, field] = combine([w * row for w, row in entries], sum(w for w, _ in entries))
    return result


def similarities(x, y, size):
    bell = np.exp(-((np.arange(size) - size // 2) ** 2) / (2 * 1.5**2))
    weights = np.outer(bell, bell).ravel() / bell.sum() ** 2
    x, y = (windows(image, size, 1) for image in (x, y))

    def mean(values):
        return (values * weights).sum(-1, keepdims=True)

    dx, dy = x - mean(x), y - mean(y)
    light = (2 * mean(x) * mean(y) + 1e-4) / (mean(x) ** 2 + mean(y) ** 2 + 1e-4)
    structure = (2 * mean(dx * dy) + 9e-4) / (mean(dx * dx) + mean(dy * dy) + 9e-4)
    return (light * structure).mean((2, 3, 4)), structure.mean((2, 3, 4))


def two_scales(x, noise):
    y = x + noise
    halves = [pool(np.mean, image, (2, 2), 2, [(0, 0)] * 2) for image in (x, y)]
    return (similarities(x, y, 3)[1] ** 0.25 * similarities(*halves, 3)[0] ** 0.75).mean(1)


WEIGHTED = [
    layer(
        [
            "with_weights(nn.Dense(5, 4), weight=w, bias=b)(x)",
            "with_weights(nn.Linear(5, 4), weight=w, bias=b)(x)",
            "with_weights(mint.nn.Linear(5, 4), weight=w, bias=b)(x)",
        ],
        lambda x, w, b: x @ w.T + b,
        x=(N, 2, 5),
        w=(4, 5),
        b=(4,),
        raises={"nn.Dense(4, 4)(x)": ValueError},
    ),
    layer(
        "with_weights(nn.Dense(5, 4, has_bias=False, activation='tanh'), weight=w)(x)",
        lambda x, w: np.tanh(x @ w.T),
        x=(N, 5),
        w=In((4, 5), -0.5, 0.5),
    ),
    layer(
        "with_weights(nn.BiDense(2, 3, 4), weight=w, bias=b)(x, y)",
        lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
        x=(N, 2),
        y=(N, 3),
        w=(4, 2, 3),
        b=(4,),
        empty=False,
    ),
    layer(
        "with_weights(nn.Conv1d(2, 3, 4, 2, has_bias=True), weight=w, bias=b)(x)",
        lambda x, w, b: convolve(x, w[:, :, 0], b, 2, [(1, 2)]),
        x=(N, 2, 7),
        w=(3, 2, 1, 4),
        b=(3,),
    ),
    layer(
        [
            "with_weights(nn.Conv2d(2, 3, (2, 3), 2), weight=w)(x)",
            "with_weights(nn.Conv2d(2, 3, (2, 3), 2, 'pad', (0, 1, 0, 1)), weight=w)(x)",
        ],
        lambda x, w: convolve(x, w, 0, 2, [(0, 1), (0, 1)]),
        x=(N, 2, 5, 4),
        w=(3, 2, 2, 3),
        raises={"nn.Conv2d(2, 3, 1)(x[0])": ValueError},
    ),
    layer(
        "with_weights(nn.Conv2d(2, 3, 2, 1, 'valid', data_format='NHWC'), weight=w)(x)",
        lambda x, w: np.moveaxis(
            convolve(np.moveaxis(x, -1, 1), np.moveaxis(w, -1, 1), 0, 1, [(0, 0)] * 2), 1, -1
        ),
        x=(N, 4, 3, 2),
        w=(3, 2, 2, 2),
    ),
    layer(
        [
            "with_weights(nn.Conv3d(2, 3, 2, 1, 'pad', 1, has_bias=True), weight=w, bias=b)(x)",
            "with_weights(mint.nn.Conv3d(2, 3, 2, padding=1), weight=w, bias=b)(x)",
        ],
        lambda x, w, b: convolve(x, w, b, 1, [(1, 1)] * 3),
        x=(N, 2, 2, 3, 2),
        w=(3, 2, 2, 2, 2),
        b=(3,),
    ),
    layer(
        "with_weights(mint.nn.Conv1d(2, 3, 4, padding='same'), weight=w, bias=b)(x)",
        lambda x, w, b: convolve(x[None], w, b, 1, [(1, 2)])[0],
        x=(2, 6),
        w=(3, 2, 4),
        b=(3,),
    ),
    layer(
        "with_weights(mint.nn.Conv2d(2, 3, 3, 2, (1, 2), 1, 1, False, 'reflect'), weight=w)(x)",
        lambda x, w: convolve(
            np.pad(x, [(0, 0), (0, 0), (1, 1), (2, 2)], "reflect"), w, 0, 2, [(0, 0)] * 2
        ),
        x=(2, 2, 4, 5),
        w=(3, 2, 3, 3),
    ),
    layer(
        "with_weights(nn.Conv1dTranspose(2, 3, 2, 3, 'valid'), weight=w)(x)",
        lambda x, w: spread(x, w[:, :, 0], 0, 3, [slice(12)]),
        x=(N, 2, 4),
        w=(2, 3, 1, 2),
    ),
    layer(
        "with_weights(nn.Conv2dTranspose(2, 3, (5, 1), 2, has_bias=True), weight=w, bias=b)(x)",
        lambda x, w, b: spread(x, w, b, 2, [slice(1, 7), slice(4)]),
        x=(N, 2, 3, 2),
        w=(2, 3, 5, 1),
        b=(3,),
    ),
    layer(
        "with_weights(nn.Conv2dTranspose(2, 3, 3, 2, 'pad', 1, (1, 0)), weight=w)(x)",
        lambda x, w: np.pad(
            spread(x, w, 0, 2, [slice(1, 6)] * 2), [(0, 0), (0, 0), (0, 1), (0, 0)]
        ),
        x=(N, 2, 3, 3),
        w=(2, 3, 3, 3),
    ),
    layer(
        [
            "with_weights(mint.nn.ConvTranspose2d(2, 3, 3, 2, 1, (1, 0)), weight=w, bias=b)(x)",
            "with_weights(mint.nn.ConvTranspose2d(2, 3, 3, 2, 1), weight=w, bias=b)(x, (6, 5))",
        ],
        lambda x, w, b: spread(x, w, b, 2, [slice(1, 7), slice(1, 6)]),
        x=(N, 2, 3, 3),
        w=(2, 3, 3, 3),
        b=(3,),
    ),
    layer(
        "with_weights(nn.Conv3dTranspose(2, 1, 3, 2, 'pad', 1, output_padding=1), weight=w)(x)",
        lambda x, w: spread(x, w, 0, 2, [slice(1, 5)] * 3),
        x=(N, 2, 2, 2, 2),
        w=(2, 1, 3, 3, 3),
    ),
    layer(
        [
            "with_weights(nn.Embedding(4, 3), embedding_table=w)(i)",
            "with_weights(nn.EmbeddingLookup(4, 3), embedding_table=w)(i)",
            "with_weights(nn.EmbeddingLookup(4, 3, target='DEVICE'), embedding_table=w)(i)",
            "with_weights(nn.EmbeddingExt(4, 3), weight=w)(i)",
            "with_weights(mint.nn.Embedding(4, 3), weight=w)(i)",
        ],
        lambda w, i: w[i],
        w=(4, 3),
        i=In((N, 2), 0, 4, "int32"),
    ),
    layer(
        "with_weights(nn.EmbeddingLookup(4, 3, max_norm=1.5), embedding_table=w)(i)",
        lambda w, i: (w * np.minimum(1, 1.5 / np.linalg.norm(w, axis=1, keepdims=True)))[i],
        w=(4, 3),
        i=In((N, 2), 0, 4, "int32"),
        dtypes=WIDE,
    ),
    *(
        layer(
            f"with_weights(nn.MultiFieldEmbeddingLookup(4, 2, 3, operator='{name}'), "
            f"embedding_table=w)(Tensor([{IDS}]), Tensor([{SHARES}], w.dtype), "
            f"Tensor([{FIELDS}], ms.int32))",
            lambda w, combine=combine: by_field(combine, w),
            w=(4, 2),
            dtypes=WIDE,
        )
        for name, combine in {
            "SUM": lambda rows, _: sum(rows),
            "MEAN": lambda rows, total: sum(rows) / total,
            "MAX": lambda rows, _: np.max(rows, 0),
        }.items()
    ),
    layer(
        [
            "with_weights(nn.PReLU(3), w=w)(x)",
            "with_weights(nn.PReLUExt(3), weight=w)(x)",
            "with_weights(mint.nn.PReLU(3), weight=w)(x)",
        ],
        lambda x, w: np.where(x > 0, x, x * w[:, None]),
        x=(N, 3, 2),
        w=(3,),
    ),
    layer(
        [
            "with_weights(nn.TimeDistributed(nn.Dense(4, 2, 0, 0, False), 1), layer__weight=w)(x)",
            "with_weights(nn.TimeDistributed(nn.Linear(4, 2, False), 1, 0), layer__weight=w)(x)",
        ],
        lambda x, w: x @ w.T,
        x=(N, 5, 4),
        w=(2, 4),
    ),
    layer(
        "nn.TimeDistributed(nn.Flatten(), -1, 0)(x)",
        lambda x: np.moveaxis(x, -1, 1).reshape(2, 5, 12),
        x=(2, 3, 4, 5),
    ),
]

NORMS = [
    *(
        layer(
            [
                f"with_weights(nn.BatchNorm{n}d(2), {path}gamma=g, {path}beta=b).set_train()(x)",
                f"with_weights(mint.nn.BatchNorm{n}d(2), weight=g, bias=b).set_train()(x)",
                f"with_weights(mint.nn.BatchNorm{n}d(2, track_running_stats=False), "
                "weight=g, bias=b)(x)",
                "with_weights(mint.nn.SyncBatchNorm(2), weight=g, bias=b).set_train()(x)",
            ],
            lambda x, g, b: per_channel(normalised(x, (0, *range(2, x.ndim)), 1e-5), g, b),
            x=(3, 2, *[3] * n),
            g=(2,),
            b=(2,),
            raises={f"nn.BatchNorm{n}d(2)(x[None])": ValueError},
        )
        for n, path in ((1, ""), (2, ""), (3, "bn2d__"))
    ),
    layer(
        "with_weights(nn.BatchNorm2d(2, 0.5, 0.9, True, 1, 0, 1, 3), gamma=g, beta=b)(x)",
        lambda x, g, b: per_channel((x - 1) / np.sqrt(3.5), g, b),
        x=(N, 2, 3, 2),
        g=(2,),
        b=(2,),
        dtypes=WIDE,
    ),
    layer(
        "nn.BatchNorm2d(2, use_batch_statistics=True, data_format='NHWC')(x)",
        lambda x: normalised(x, (0, 1, 2), 1e-5),
        x=(3, 4, 3, 2),
    ),
    *(
        layer(
            f"with_weights(nn.InstanceNorm{n}d(2), gamma=g, beta=b).set_train()(x)",
            lambda x, g, b: per_channel(normalised(x, tuple(range(2, x.ndim)), 1e-5), g, b),
            x=(2, 2, *[4] * n),
            g=(2,),
            b=(2,),
        )
        for n in (1, 2, 3)
    ),
    layer(
        "with_weights(nn.LayerNorm((4,), 1), gamma=g, beta=b)(x)",
        lambda x, g, b: normalised(x, (1, 2), 1e-7) * g + b,
        x=(N, 3, 4),
        g=(4,),
        b=(4,),
        raises={"nn.LayerNorm((3, 4))(x)": ValueError},
    ),
    layer(
        [
            "with_weights(nn.LayerNormExt((3, 4)), weight=g, bias=b)(x)",
            "with_weights(mint.nn.LayerNorm([3, 4]), weight=g, bias=b)(x)",
        ],
        lambda x, g, b: normalised(x, (1, 2), 1e-5) * g + b,
        x=(N, 3, 4),
        g=(3, 4),
        b=(3, 4),
        raises={"nn.LayerNormExt(3, 1e-5, False)(x)": ValueError},
    ),
    layer(
        [
            "with_weights(nn.GroupNorm(2, 4), gamma=g, beta=b)(x)",
            "with_weights(mint.nn.GroupNorm(2, 4), weight=g, bias=b)(x)",
        ],
        lambda x, g, b: per_channel(
            normalised(x.reshape(2, 2, -1), 2, 1e-5).reshape(x.shape), g, b
        ),
        x=(2, 4, 3, 2),
        g=(4,),
        b=(4,),
    ),
]

POOLS = [
    *(
        layer(
            f"nn.MaxPool{n}d(3, 2, 'same')(x)",
            lambda x, n=n: pool(np.max, x, (3,) * n, 2, [(0, 1)] * n, -9),
            x=(N, 2, *[4] * n),
            dtypes=(*WIDE, "float16", "int32"),
        )
        for n in (1, 2, 3)
    ),
    layer(
        [
            "nn.MaxPool2d(2, 2, 'pad', 1)(x)",
            "nn.MaxPool2dExt(2, padding=1)(x)",
            "mint.nn.MaxPool2d(2, None, 1)(x)",
        ],
        lambda x: pool(np.max, x[None], (2, 2), 2, [(1, 1)] * 2, -np.inf)[0],
        x=(2, 4, 5),
    ),
    layer(
        "nn.MaxPool1d(3, 3, 'pad', return_indices=True)(x)",
        lambda x: (x.reshape(2, 2, 3).max(2), x.reshape(2, 2, 3).argmax(2) + np.array([0, 3])),
        x=(2, 6),
        dtypes=WIDE,
    ),
    layer(
        "nn.MaxPool2d(2, data_format='NHWC')(x)",
        lambda x: np.moveaxis(pool(np.max, np.moveaxis(x, -1, 1), (2, 2), 1, [(0, 0)] * 2), 1, -1),
        x=(N, 3, 4, 2),
    ),
    *(
        layer(
            f"nn.AvgPool{n}d(3, 2, 'same')(x)",
            lambda x, n=n, fill=fill: pool(np.nanmean, x, (3,) * n, 2, [(0, 1)] * n, fill),
            x=(N, 2, *[4] * n),
        )
        for n, fill in ((1, np.nan), (2, np.nan), (3, 0))
    ),
    *(
        layer(
            [
                f"nn.AvgPool{n}d(2, 2, 'pad', 1)(x)",
                f"nn.AvgPool{n}dExt(2, padding=1)(x)",
                f"mint.nn.AvgPool{n}d(2, 2, 1)(x)",
            ],
            lambda x, n=n: pool(np.mean, x, (2,) * n, 2, [(1, 1)] * n, 0),
            x=(N, 2, *[3] * n),
        )
        for n in (1, 2, 3)
    ),
    layer(
        "nn.AvgPool2d(2, 2, 'pad', ceil_mode=True, divisor_override=3)(x)",
        lambda x: pool(np.sum, x, (2, 2), 2, [(0, 1)] * 2, 0) / 3,
        x=(N, 2, 3, 5),
    ),
]

UNIT = In((2, 2, 6, 7), 0.1, 0.9)
OTHERS = [
    layer(
        ["nn.Flatten()(x)", "mint.nn.Flatten()(x)", "nn.Unflatten(0, (2, -1))(nn.Flatten(0)(x))"],
        lambda x: x.reshape(2, 12),
        x=(2, 3, 4),
    ),
    layer("nn.ChannelShuffle(2)(x)", lambda x: x[:, [0, 3, 1, 4, 2, 5]], x=(N, 6, 2)),
    layer("nn.LeakyReLU()(x)", lambda x: np.where(x > 0, x, 0.2 * x), x=(N, 4)),
    layer(
        "nn.Softmax2d()(x)", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), x=(N, 3, 2, 2)
    ),
    layer("nn.Norm(1, True)(x)", lambda x: np.linalg.norm(x, axis=1, keepdims=True), x=(N, 4)),
    layer("nn.Moments(0)(x)", lambda x: (x.mean(0), x.var(0)), x=(5, 4)),
    layer(
        "nn.ClipByNorm()(x, Tensor([1.5]))",
        lambda x: x * 1.5 / np.linalg.norm(x),
        x=(5, 4),
        dtypes=WIDE,
    ),
    layer("nn.L1Regularizer(0.5)(x)", lambda x: np.abs(x).sum() / 2, x=(N, 4)),
    layer("nn.MatMul(False, True)(x, y)", lambda x, y: x @ y.T, x=(N, 2, 4), y=(3, 4)),
    layer("nn.MatrixDiagPart()(x)", lambda x: np.diagonal(x, 0, 1, 2), x=(N, 3, 3)),
    layer(
        "nn.MatrixSetDiag()(x, d)",
        lambda x, d: np.where(np.eye(3), d[..., None], x),
        x=(N, 3, 3),
        d=(N, 3),
    ),
    layer(
        "nn.OneHot(0, 4, 2, -1)(i)",
        lambda i: np.where(np.arange(4)[:, None] == i, 2.0, -1.0),
        i=In((N,), 0, 4, "int32"),
        dtypes=["float32"],
    ),
    layer("nn.Range(1, 8, 2)()", lambda: np.int32([1, 3, 5, 7]), dtypes=["int32"]),
    *(
        layer(
            f"nn.Pad(((1, 2), (0, 1)), '{mode}')(x)",
            lambda x, mode=mode: np.pad(x, ((1, 2), (0, 1)), mode.lower()),
            x=(3, 4),
        )
        for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")
    ),
    layer(
        "nn.Unfold([1, 2, 3, 1], [1, 1, 1, 1], [1, 1, 1, 1])(x)",
        lambda x: np.moveaxis(windows(x, (2, 3), 1), -1, 1).reshape(1, 12, 2, 2),
        x=(1, 2, 3, 4),
    ),
    layer("nn.CentralCrop(0.5)(x)", lambda x: x[..., 2:6, 1:4], x=(N, 2, 8, 5)),
    layer(
        "nn.ImageGradients()(x)",
        lambda x: (np.diff(x, axis=2, append=x[:, :, -1:]), np.diff(x, append=x[..., -1:])),
        x=(N, 2, 3, 4),
    ),
    layer(
        "nn.PSNR(2)(x, y)",
        lambda x, y: 10 * np.log10(4 / ((x - y) ** 2).mean((1, 2, 3))),
        x=UNIT,
        y=UNIT,
        dtypes=WIDE,
    ),
    layer(
        "nn.SSIM(1.0, 5)(x, x + d)",
        lambda x, d: similarities(x, x + d, 5)[0].mean(1),
        x=UNIT,
        d=In(UNIT.shape, 0, 0.3),
        dtypes=WIDE,
    ),
    layer(
        "nn.MSSSIM(1.0, (0.25, 0.75), 3)(x, x + d)",
        two_scales,
        x=UNIT,
        d=In(UNIT.shape, 0, 0.3),
        dtypes=WIDE,
    ),
]

ROWS = WEIGHTED + NORMS + POOLS + OTHERS
