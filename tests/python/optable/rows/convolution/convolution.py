"""Dense layers and convolutions."""

import numpy as np

from optable import In, N, Op
from optable.references import convolved, first, last, pulled_back, read_between, transposed

F = "mint.nn.functional"
IMAGES = (N, 4, 5, 6)
VOLUMES = (N, 2, 3, 4, 5)
SLOW = {"dtypes": ["float32"], "large": False}
IDS = np.array([[0, 2], [2, 3]])


def deformed(x, w, offsets):
    """A (1, 2) kernel with two deformable groups, a vertical stride of 2 and one row on top."""
    shifts = offsets.reshape(len(x), 3, 2, 2, *offsets.shape[2:])
    result = np.zeros((len(x), len(w), *offsets.shape[2:]))
    for n, group, tap, i, j in np.ndindex(shifts[:, 0].shape):
        dx, dy, factor = shifts[n, :, group, tap, i, j]
        channels = slice(2 * group, 2 * group + 2)
        pixel = read_between(x[n, channels], 2 * i - 1 + dy, j + tap + dx)
        result[n, :, i, j] += factor * w[:, channels, 0, tap] @ pixel
    return result


def side_by_side(x, offsets):
    """The windows of a (2, 2) kernel on one channel."""
    shifts = offsets.reshape(3, 2, 2, 2, 3)
    result = np.zeros((1, 1, 4, 6))
    for row, column, i, j in np.ndindex(shifts.shape[1:]):
        dx, dy, factor = shifts[:, row, column, i, j]
        pixel = read_between(x[0], i + row + dy, j + column + dx)
        result[0, :, 2 * i + row, 2 * j + column] = factor * pixel
    return result


ROWS = [
    Op(
        ["ops.dense(x, w, b)", "P.Dense()(x, w, b)", f"{F}.linear(x, w, b)"],
        lambda x, w, b: x @ w.T + b,
        x=(N, 2, 4),
        w=(3, 4),
        b=(3,),
    ),
    Op(
        "ops.bidense(x, y, w, b)",
        lambda x, y, w, b: np.einsum("ni,oij,nj->no", x, w, y) + b,
        x=(N, 2),
        y=(N, 3),
        w=(4, 2, 3),
        b=(4,),
        raises={"ops.bidense(y, x, w)": ValueError},
    ),
    Op(
        ["ops.embedding(ids, w)", f"{F}.embedding(ids, w)"],
        lambda ids, w: w[ids],
        ids=In((N, 2), 0, 4, "int32"),
        w=(4, 3),
        raises={"ops.embedding(ids + 4, w)": IndexError, "ops.embedding(ids, w, 4)": ValueError},
    ),
    Op(
        "(ops.embedding(ids, w, max_norm=1.5), w)[1]",
        lambda ids, w: w / np.maximum(np.linalg.norm(w, axis=1) / 1.5 * [1, 0, 1, 1], 1)[:, None],
        ids=IDS,
        w=(4, 3),
        grad=0,
        dtypes=["float32"],
    ),
    Op(
        "ms.grad(lambda w, ids: ops.embedding(ids, w, -1, scale_grad_by_freq=True))(w, ids)",
        lambda ids, w: np.ones_like(w) * [[1], [0], [1], [0]],
        ids=IDS,
        w=(4, 3),
        grad=0,
    ),
    Op(
        [
            "ops.conv1d(x, w, b, 2, 'pad', 1, groups=2)",
            f"{F}.conv1d(x, w, b, 2, 1, groups=2)",
        ],
        lambda x, w, b: convolved(x, w, 2, 1, groups=2) + b[:, None],
        x=(N, 4, 7),
        w=(6, 2, 3),
        b=(6,),
    ),
    Op(
        "mint.conv_tbc(x, w, b, 1)",
        lambda x, w, b: convolved(x.transpose(1, 2, 0), w.T, 1, 1).transpose(2, 0, 1) + b,
        x=(5, N, 4),
        w=(3, 4, 2),
        b=(2,),
    ),
    Op(
        [
            "P.Conv2D(3, (3, 2), pad_mode='same', stride=2)(x, w)",
            "P.Conv2D(3, [3, 2], 1, 'PAD', (1, 1, 0, 0), (1, 1, 2, 2))(x, w)",
            "ops.conv2d(x, w, None, 2, 'pad', (1, 0))",
            "mint.conv2d(x, w, None, 2, (1, 0))",
            f"ops.stack([{F}.conv2d(image, w, None, 2, (1, 0)) for image in x])",
        ],
        lambda x, w: convolved(x, w, 2, [(1, 1), (0, 0)]),
        x=IMAGES,
        w=(3, 4, 3, 2),
        raises={
            "P.Conv2D(3, 3)(x, w)": ValueError,
            "P.Conv2D(3, 3, pad=1)": ValueError,
            "P.Conv2D(3, 3, pad_mode='full')": ValueError,
            "P.Conv2D(3, 3, stride=0)": ValueError,
            "P.Conv2D(3, 3.0)": TypeError,
            "ops.conv2d(x[0], w)": ValueError,
            "mint.conv2d(x, w, None, 2, 'same')": ValueError,
        },
    ),
    Op(
        "P.Conv2D(3, 2, dilation=2, data_format='NHWC')(x, w)",
        lambda x, w: last(convolved(first(x), first(w), dilation=2)),
        x=IMAGES,
        w=(3, 2, 2, 6),
    ),
    Op(
        "P.DepthwiseConv2dNative(2, 3)(x, w)",
        lambda x, w: convolved(x, w.swapaxes(0, 1).reshape(8, 1, 3, 3), groups=4),
        x=IMAGES,
        w=(2, 4, 3, 3),
    ),
    Op(
        [
            "P.Conv3D(3, 2, pad_mode='same')(x, w)",
            "ops.conv3d(x, w, None, 1, 'pad', (0, 1) * 3)",
            f"{F}.conv3d(x, w, padding='same')",
        ],
        lambda x, w: convolved(x, w, 1, (0, 1)),
        x=VOLUMES,
        w=(3, 2, 2, 2, 2),
    ),
    Op(
        [
            "ops.conv_transpose2d(g, w, None, 2, 1, (0, 1))",
            f"{F}.conv_transpose2d(g, w, None, 2, 1, (0, 1))",
            "P.Conv2DBackpropInput(3, 3, 'pad', 1, stride=2)(g, w, (2, 2, 5, 4))",
            "P.Conv2DTranspose(3, 3, pad_list=(1, 1, 1, 1), stride=2)(g, w, Tensor([2, 2, 5, 4]))",
        ],
        lambda g, w: transposed(lambda x: convolved(x, w, 2, 1), g, (2, 2, 5, 4)),
        g=(2, 3, 3, 2),
        w=(3, 2, 3, 3),
        **SLOW,
    ),
    Op(
        [
            "ops.conv3d_transpose(g, w, stride=(1, 2, 1))",
            "P.Conv3DTranspose(3, 1, 2, stride=(1, 2, 1))(g, w)",
            "P.Conv3DBackpropInput(3, 2, stride=(1, 2, 1))(w, g, (1, 1, 3, 4, 3))",
        ],
        lambda g, w: transposed(lambda x: convolved(x, w, (1, 2, 1)), g, (1, 1, 3, 4, 3)),
        g=(1, 3, 2, 2, 2),
        w=(3, 1, 2, 2, 2),
        **SLOW,
    ),
    Op(
        "G.Conv2DBackpropFilter(3, 3, 'pad', 1, stride=(2, 2))(g, x, (3, 2, 3, 3))",
        lambda g, x: transposed(lambda w: convolved(x, w, 2, 1), g, (3, 2, 3, 3)),
        g=(2, 3, 3, 2),
        x=(2, 2, 5, 4),
        **SLOW,
    ),
    Op(
        "G.Conv3DBackpropFilter(3, 2)(x, g, (3, 1, 2, 2, 2))",
        lambda g, x: transposed(lambda w: convolved(x, w), g, (3, 1, 2, 2, 2)),
        g=(1, 3, 2, 2, 2),
        x=(1, 1, 3, 3, 3),
        **SLOW,
    ),
    Op(
        "ops.deformable_conv2d(x, w, offsets, (1, 2), (1, 1, 2, 1), (1, 0, 0, 0), "
        "deformable_groups=2)",
        deformed,
        x=(N, 4, 4, 3),
        w=(3, 4, 1, 2),
        offsets=(N, 12, 3, 2),
        large=False,
    ),
    Op(
        "P.DeformableOffsets((1, 1, 1, 1), (0, 0, 0, 0), (2, 2))(x, offsets)",
        side_by_side,
        x=(1, 1, 3, 4),
        offsets=(1, 12, 2, 3),
    ),
    Op(
        "G.DeformableOffsetsGrad((1, 1, 1, 1), (0, 0, 0, 0), (2, 2))(g, x, offsets)",
        lambda g, x, offsets: (
            pulled_back(lambda x: side_by_side(x, offsets), g, x),
            pulled_back(lambda offsets: side_by_side(x, offsets), g, offsets),
        ),
        g=(1, 1, 4, 6),
        x=(1, 1, 3, 4),
        offsets=(1, 12, 2, 3),
        grad=0,
        **SLOW,
    ),
]
