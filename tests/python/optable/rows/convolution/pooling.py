import numpy as np

from optable import N, Op
from optable.references import adaptive, first, last, max_pooled, pulled_back, windows

F = "mint.nn.functional"
SEQUENCES = (N, 2, 7)
IMAGES = (N, 2, 5, 6)
VOLUMES = (N, 2, 3, 4, 5)
SAME = [(1, 1), (0, 1)]
BY_DIFFERENCES = {"dtypes": ["float32"], "grad": 0}


def pool(spellings, reference, x=IMAGES, **options):
    return Op(spellings.replace("F.", f"{F}.").split("; "), reference, x=x, **options)


def rare(spellings, reference, x=IMAGES, **options):
    return pool(spellings, reference, x, large=False, **options)


def mean_of_inside(x, *window):
    return np.nanmean(windows(x, *window, fill=np.nan), -1)


def with_sample_positions(x):
    values, places = max_pooled(x, 3, 2, SAME)
    return values, (places + 30 * np.arange(2)[:, None, None]).astype(np.int32)


def only_maxima(x):
    """`x` where it is the maximum of its window of 2 per axis, and 0 elsewhere."""
    largest = max_pooled(x, 2, 2)[0]
    for axis in range(2, x.ndim):
        largest = largest.repeat(2, axis)
    return x * (x == largest)


def at_starts(x, *starts):
    """Windows of 2 per axis, at these positions."""
    return tuple(result[(..., *np.ix_(*starts))] for result in max_pooled(x, 2, 1))


def maxima(x):
    return max_pooled(x, 2, 2)[0]


def means(x):
    return windows(x, 2, 2).mean(-1)


def through(spellings, forward, rank):
    """The gradient, for `g`, of a pool that halves each axis of `x`."""
    return pool(
        spellings,
        lambda x, g: pulled_back(forward, g, x),
        (1, 2, *[4, 2, 4][:rank]),
        g=(1, 2, *[2, 1, 2][:rank]),
        **BY_DIFFERENCES,
    )


def picked(spellings, rank):
    """The elements of `g` where `x` has its maxima."""
    shape = (1, 2, *[4, 2, 4][:rank])
    return pool(
        spellings,
        lambda x, g: windows(g * (only_maxima(x) != 0), 2, 2).sum(-1),
        shape,
        g=shape,
        **BY_DIFFERENCES,
    )


ROWS = [
    pool(
        "P.MaxPool(3, 2, 'same')(x); P.MaxPool(ksize=3, strides=(1, 1, 2, 2), padding='SAME')(x)",
        lambda x: max_pooled(x, 3, 2, SAME)[0],
        raises={
            "P.MaxPool(2, 2, 'pad')": ValueError,
            "P.MaxPool(0)": ValueError,
            "P.MaxPool(2.0)": TypeError,
            "P.MaxPool(2)(x[0])": ValueError,
            "P.MaxPool(9)(x)": ValueError,
        },
    ),
    pool("P.MaxPool(2, data_format='NHWC')(x)", lambda x: last(max_pooled(first(x), 2, 1)[0])),
    pool("P.AvgPool(3, 2, 'same')(x)", lambda x: mean_of_inside(x, 3, 2, SAME)),
    rare(
        "P.MaxPoolWithArgmax(3, 2, 'same')(x)", with_sample_positions, dtypes=["float32", "float64"]
    ),
    rare(
        "ops.max_pool2d(x, 2, 2, 1, 2, True); P.MaxPoolWithArgmaxV2(2, None, 1, 2)(x); "
        "F.max_pool2d(x, 2, 2, 1, 2, return_indices=True)",
        lambda x: max_pooled(x, 2, 2, 1, 2),
        dtypes=["float32", "float64"],
    ),
    rare(
        "ops.max_pool2d(x, 2, ceil_mode=True)",
        lambda x: max_pooled(x[None], 2, 2, [(0, 1), (0, 0)])[0][0],
        (2, 5, 6),
    ),
    rare(
        "ops.max_pool3d(x, 2, return_indices=True); P.MaxPool3DWithArgmax(2, 2, 0)(x)",
        lambda x: max_pooled(x, 2, 2),
        VOLUMES,
        dtypes=["float32", "float64"],
    ),
    pool(
        "P.MaxPool3D(2, 1, 'same')(x); P.MaxPool3D(2, 1, 'pad', (0, 1) * 3)(x)",
        lambda x: max_pooled(x, 2, 1, (0, 1))[0],
        VOLUMES,
    ),
    rare(
        "ops.avg_pool1d(x, 3, 3, 1); F.avg_pool1d(x, 3, None, 1)",
        lambda x: windows(x, 3, 3, 1).mean(-1),
        SEQUENCES,
    ),
    rare(
        "ops.avg_pool2d(x, 3, 2, 1, False, False); F.avg_pool2d(x, 3, 2, 1, False, False)",
        lambda x: mean_of_inside(x, 3, 2, 1),
    ),
    rare(
        "ops.avg_pool2d(x, 2, 2, 0, True, divisor_override=3); "
        "F.avg_pool2d(x, 2, None, 0, True, True, 3)",
        lambda x: windows(x, 2, 2, [(0, 1), (0, 0)]).sum(-1) / 3,
    ),
    rare("ops.avg_pool3d(x, 2, 2); P.AvgPool3D(2, 2)(x); F.avg_pool3d(x, 2)", means, VOLUMES),
    rare("ops.lp_pool1d(x, 2, 3)", lambda x: np.linalg.norm(windows(x, 3, 3), axis=-1), SEQUENCES),
    rare("ops.lp_pool2d(x, 4, 2, 1)", lambda x: np.linalg.norm(windows(x, 2, 1), 4, -1)),
    rare(
        "P.Dilation2D(2, 1)(x, w)",
        lambda x, w: (windows(x, 3, 2, SAME, fill=-np.inf) + w.reshape(2, 1, 1, 9)).max(-1),
        w=(2, 3, 3),
    ),
    rare(
        "ops.adaptive_avg_pool1d(x, 3); F.adaptive_avg_pool1d(x, 3)",
        lambda x: adaptive(x, [3]),
        SEQUENCES,
    ),
    pool(
        "P.AdaptiveAvgPool2D((3, None))(x); ops.adaptive_avg_pool2d(x, (3, 6)); "
        "F.adaptive_avg_pool2d(x, [3, 6])",
        lambda x: adaptive(x, [3, 6]),
        raises={"ops.adaptive_avg_pool2d(x, 0)": ValueError},
    ),
    rare(
        "P.AdaptiveAvgPool3D(2)(x); ops.adaptive_avg_pool3d(x, 2); F.adaptive_avg_pool3d(x, 2)",
        lambda x: adaptive(x, [2, 2, 2]),
        (2, 3, 4, 5),
    ),
    rare(
        "ops.adaptive_max_pool1d(x, 3); F.adaptive_max_pool1d(x, 3)",
        lambda x: adaptive(x, [3], np.max),
        SEQUENCES,
    ),
    rare(
        "P.AdaptiveMaxPool2D((1, 2))(x); ops.adaptive_max_pool2d(x, (1, 2), True); "
        "F.adaptive_max_pool2d(x, (1, 2), True)",
        lambda x: max_pooled(x, (5, 3), 3),
        dtypes=["float32", "float64"],
    ),
    rare(
        "P.AdaptiveMaxPool3D()(x, Tensor([1, 2, 1]))[0]; ops.adaptive_max_pool3d(x, (1, 2, 1))",
        lambda x: adaptive(x, [1, 2, 1], np.max),
        VOLUMES,
    ),
    rare(
        "ops.max_unpool1d(*mint.nn.functional.adaptive_max_pool1d(x, 3, True), 2)",
        only_maxima,
        (N, 2, 6),
        dtypes=["float32"],
    ),
    rare(
        "ops.max_unpool2d(*ops.max_pool2d(x, 2, return_indices=True), 2); "
        "F.max_unpool2d(*P.MaxPoolWithArgmaxV2(2)(x), 2, output_size=(4, 6)); "
        "P.MaxUnpool2D(2)(*P.MaxPoolWithArgmaxV2(2)(x))",
        only_maxima,
        (N, 2, 4, 6),
        dtypes=["float32"],
        raises={
            "ops.max_unpool2d(*P.MaxPoolWithArgmaxV2(2)(x), 2, output_size=(9, 6))": ValueError
        },
    ),
    rare(
        "ops.max_unpool3d(*P.MaxPool3DWithArgmax(2, 2, 0)(x), 2); "
        "P.MaxUnpool3D(2, output_shape=x.shape)(*P.MaxPool3DWithArgmax(2, 2, 0)(x))",
        only_maxima,
        (N, 2, 2, 4, 2),
        dtypes=["float32"],
    ),
    rare(
        "ops.fractional_max_pool2d(x, 2, 3, None, True, phases); "
        "ops.fractional_max_pool2d(x, 2, None, 0.6, True, phases); "
        "P.FractionalMaxPoolWithFixedKsize(2, 3)(x, phases)",
        lambda x, _: at_starts(x, [0, 1, 3], [0, 2, 3]),
        (1, 1, 5, 5),
        phases=np.float32([[[0.5, 0.1]]]),
        dtypes=["float32"],
    ),
    rare(
        "ops.fractional_max_pool3d(x, 2, 3, None, True, phases); "
        "P.FractionalMaxPool3DWithFixedKsize(2, 3)(x, phases)",
        lambda x, _: at_starts(x, [0, 2, 3], [0, 1, 3], [0, 1, 3]),
        (1, 1, 5, 5, 5),
        phases=np.float32([[[0.5, 0.1, 0.1]]]),
        dtypes=["float32"],
    ),
    rare(
        "P.FractionalMaxPool([1.0, 1.5, 3.0, 1.0])(x)",
        lambda x: (last(max_pooled(first(x), (2, 3), (2, 3))[0]), [0, 2, 4], [0, 3, 6]),
        (N, 4, 6, 2),
    ),
    rare(
        "P.FractionalAvgPool([1.0, 1.5, 3.0, 1.0], True, True)(x)[0]",
        lambda x: last(mean_of_inside(first(x), (3, 4), (2, 3), (0, 1))),
        (N, 4, 6, 2),
    ),
    through(
        "G.MaxPoolGrad(2, 2)(x, g, g); "
        "G.MaxPoolGradWithArgmax(2, 2)(x, g, P.MaxPoolWithArgmax(2, 2)(x)[1]); "
        "G.MaxPoolGradWithArgmaxV2(2)(x, g, P.MaxPoolWithArgmaxV2(2)(x)[1]); "
        "G.AdaptiveMaxPool2DGrad()(g, x, P.MaxPoolWithArgmaxV2(2)(x)[1])",
        maxima,
        2,
    ),
    through(
        "G.MaxPool3DGrad(2, 2)(x, g, g); "
        "G.MaxPool3DGradWithArgmax(2, 2, 0)(x, g, P.MaxPool3DWithArgmax(2, 2, 0)(x)[1]); "
        "G.AdaptiveMaxPool3DGrad()(g, x, P.MaxPool3DWithArgmax(2, 2, 0)(x)[1])",
        maxima,
        3,
    ),
    through("G.AvgPoolGrad(2, 2)(x, g, g); G.AdaptiveAvgPool2DGrad()(g, x.shape)", means, 2),
    through("G.AvgPool3DGrad(2, 2)(x.shape, g); G.AdaptiveAvgPool3DGrad()(g, x.shape)", means, 3),
    picked(
        "G.MaxPoolGradGrad(2, 2)(x, P.MaxPool(2, 2)(x), g); "
        "G.MaxPoolGradGradWithArgmax(2, 2)(x, g, P.MaxPoolWithArgmax(2, 2)(x)[1]); "
        "G.MaxUnpool2DGrad(2)(P.MaxPool(2, 2)(x), g, P.MaxPoolWithArgmaxV2(2)(x)[1])",
        2,
    ),
    picked(
        "G.MaxPool3DGradGrad(2, 2)(x, P.MaxPool3D(2, 2)(x), g); "
        "G.MaxUnpool3DGrad(2)(P.MaxPool3D(2, 2)(x), g, P.MaxPool3DWithArgmax(2, 2, 0)(x)[1])",
        3,
    ),
]
