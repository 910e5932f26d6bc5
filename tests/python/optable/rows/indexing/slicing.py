import numpy as np

from optable import ALL, N, Op


def replaced(x, key, values):
    x[key] = values
    return x


def reversed_prefixes(x, lengths):
    for sample, length in enumerate(lengths):
        x[:length, :, sample] = x[:length, :, sample][::-1].copy()
    return x


def padded(spellings, widths, mode, **options):
    return Op(spellings, lambda x: np.pad(x, widths, mode), x=(N, 3, 4), dtypes=ALL, **options)


def unpadded(spelling, mode):
    def reference(dy):
        sources = np.pad(np.arange(6).reshape(2, 3), ((1, 0), (2, 1)), mode)
        return np.bincount(sources.ravel(), dy.ravel()).reshape(2, 3)

    return Op(spelling, reference, dy=(3, 6))


def block_cells(x):
    """The cells of 2 by 2 blocks, in row-major order."""
    return [x[..., i::2, j::2] for i in range(2) for j in range(2)]


def columns(x):
    """Windows of 2 by 3 with dilation (2, 1), padding (1, 0) and stride (1, 2), on 4 by 5."""
    x = np.pad(x, ((0, 0), (0, 0), (1, 1), (0, 0)))
    cells = [x[..., 2 * i : 2 * i + 4, j : j + 3 : 2] for i in range(2) for j in range(3)]
    return np.stack(cells, 2).reshape(len(x), x.shape[1], 6, 8)


def folded(windows):
    slots = columns(np.arange(1, 21).reshape(1, 1, 4, 5)).ravel()
    sums = [np.bincount(slots, plane, 21)[1:] for plane in windows.reshape(-1, 48)]
    return np.reshape(sums, (2, 2, 4, 5))


def patches(x):
    x = np.pad(x, ((0, 0), (0, 0), (0, 1), (0, 1)))
    return np.concatenate(block_cells(x), 1)


SLIDE = "(2, 3), (2, 1), (1, 0), (1, 2)"
WIDTHS = ((0, 0), (1, 2), (3, 0))

ROWS = [
    Op(
        [
            "ops.slice(x, (0, 1), (-1, 2))",
            "P.Slice()(x, Tensor([0, 1]), (3, 2))",
            "ops.tensor_slice(x, (0, 1), (3, 2))",
            "ops.narrow(x, 1, 1, 2)",
            "x.narrow(1, 1, 2)",
            "x.narrow(axis=1, start=1, length=2)",
            "mint.narrow(x, -1, -3, 2)",
        ],
        lambda x: x[:, 1:3],
        x=(N, 4),
        raises={
            "ops.slice(x, (0, 3), (1, 2))": ValueError,
            "ops.slice(x, (0, -1), (1, 1))": ValueError,
            "ops.slice(x, (0,), (1,))": ValueError,
        },
    ),
    Op(
        [
            "x.select(1, -1)",
            "mint.select(x, 1, 3)",
            "P.StridedSlice(1, shrink_axis_mask=1)(x.T[::-1], (2,), (3,), (1,))",
        ],
        lambda x: x[:, 3],
        x=(N, 4),
        raises={"x.select(1, 4)": IndexError},
    ),
    Op("x.select(x > 0, y)", lambda x, y: np.where(x > 0, x, y), x=(4,), y=(4,)),
    Op(
        [
            "ops.strided_slice(x, (0, 0, 9, 2), (0, 0, 0, 0), (1, 1, -2, 1), 0, 4, 2, 1, 8)",
            "P.StridedSlice(4, 4, 2, 1, 8)(x, Tensor([0, 0, 0, -1]), (0, 0, 0, 0), (1, 1, -2, 1))",
        ],
        lambda x: x[None, ..., ::-2, 2],
        x=(N, 2, 5, 3),
        dtypes=ALL,
        raises={
            "ops.strided_slice(x, (0,), (1,), (0,))": ValueError,
            "ops.strided_slice(x, (0,), (1, 1), (1,))": ValueError,
            "ops.strided_slice(x, (0,) * 5, (1,) * 5, (1,) * 5)": ValueError,
            "ops.strided_slice(x, (0, 0), (1, 1), (1, 1), ellipsis_mask=3)": ValueError,
            "ops.strided_slice(x, (0,), (1,), (1,), ellipsis_mask=0.5)": TypeError,
            "ops.strided_slice(x, (5,), (9,), (1,), shrink_axis_mask=1)": IndexError,
        },
    ),
    Op(
        [
            "ops.slice_scatter(x, y, 1, 1, None, 2)",
            "x.slice_scatter(y, -1, 1, 4, 2)",
            "ops.select_scatter(x.select_scatter(y[:, 0], 1, 1), y[:, 1], 1, 3)",
            "inner.TensorCopySlices()(x, y, (0, 1), (3, 4), (1, 2))",
        ],
        lambda x, y: replaced(x, np.s_[:, 1::2], y),
        x=(N, 4),
        y=(N, 2),
        raises={"ops.slice_scatter(x, y)": ValueError},
    ),
    Op(
        [
            "G.SliceGrad()(dy, ops.zeros((3, 4)), (1, 1), (2, 2))",
            "G.StridedSliceGrad()(dy, (3, 4), (1, 1), (3, 3), (1, 1))",
        ],
        lambda dy: np.pad(dy, ((1, 0), (1, 1))),
        dy=(2, 2),
    ),
    Op(
        [
            "ops.flip(x, (0, 1))",
            "x.flip([0, -1])",
            "mint.flip(x, (0, 1))",
            "x.fliplr().flipud()",
            "ops.reverse(x, (0, 1))",
            "x.reverse([0, 1])",
            "P.ReverseV2((0, 1))(x)",
            "ops.fliplr(x.flipud())",
        ],
        np.flip,
        x=(N, 4),
        dtypes=ALL,
        raises={"ops.flip(x, (0, 0))": ValueError},
    ),
    Op(
        [
            "[ops.rot90(x, k, (2, 0)) for x in [x] for k in range(-1, 3)]",
            "[x.rot90(k, (2, 0)) for x in [x] for k in range(-1, 3)]",
        ],
        lambda x: [np.rot90(x, k, (2, 0)) for k in range(-1, 3)],
        x=(2, 3, 4),
    ),
    Op(
        [
            "ops.roll(x, (1, -6), (0, 1))",
            "P.Roll((1, 2), (0, -1))(x)",
            "x.roll((1, 1, 1), (0, 1, 1))",
        ],
        lambda x: np.roll(x, (1, 2), (0, 1)),
        x=(N, 4),
        raises={"ops.roll(x, 1, (0, 1))": ValueError},
    ),
    Op("mint.roll(x, 5)", lambda x: np.roll(x, 5), x=(3, 4)),
    Op(
        [
            "ops.reverse_sequence(x, n, 0, 2)",
            "P.ReverseSequence(0, -1)(x, n)",
            "x.reverse_sequence(n, 0, 2)",
        ],
        reversed_prefixes,
        x=(4, N, 3),
        n=np.array([4, 0, 2], np.int32),
        raises={"ops.reverse_sequence(x, n + 1, 0, 2)": ValueError},
    ),
    padded(
        [
            "ops.pad(x, (3, 0, 1, 2))",
            f"ops.pad(x, {WIDTHS})",
            f"P.Pad({WIDTHS})(x)",
            "P.PadV3()(x, Tensor([3, 0, 1, 2]), Tensor(0.0))",
            "P.PadV3('constant', False)(x, (3, 1, 0, 2))",
            "mint.nn.functional.pad(x, [3, 0, 1, 2])",
        ],
        WIDTHS,
        "constant",
        raises={
            "ops.pad(x, (1,))": ValueError,
            "P.Pad(((1, 0),))(x)": ValueError,
            "P.Pad(((-1, 0),))": ValueError,
        },
    ),
    padded(
        [
            "ops.pad(x, (3, 0, 1, 2), 'reflect')",
            f"P.MirrorPad()(x, Tensor({WIDTHS}))",
            "P.PadV3('reflect')(x, (3, 0, 1, 2))",
        ],
        WIDTHS,
        "reflect",
        raises={
            "ops.pad(x, (4, 0), 'reflect')": ValueError,
            "ops.pad(x, (1, 0), 'reflect', 1.0)": ValueError,
        },
    ),
    padded(f"ops.mirror_pad(x, {WIDTHS}, 'SYMMETRIC')", WIDTHS, "symmetric", large=False),
    padded(
        ["ops.pad(x, (3, 0, 1, 2), 'replicate')", "P.PadV3('edge')(x, (3, 0, 1, 2))"],
        WIDTHS,
        "edge",
        large=False,
    ),
    padded("ops.pad(x, (3, 0, 1, 2), 'circular')", WIDTHS, "wrap", large=False),
    Op("ops.pad(x, (1, -1), value=7)", lambda x: np.append(7, x[:-1]), x=(3,)),
    Op(
        ["ops.pad(x, ((-1, 0), (1, -2)))", "ops.pad(x, paddings=[[-1, 0], [1, -2]])"],
        lambda x: np.pad(x[1:, :-2], ((0, 0), (1, 0))),
        x=(3, 4),
    ),
    Op("ops.pad(x, (2, -1), 'reflect')", lambda x: x[[2, 1, 0, 1]], x=(3,)),
    Op("ops.pad(x, (1, -1), 'circular')", lambda x: x[[1, 0, 1]], x=(3,)),
    Op(["ops.padding(x, 3)", "P.Padding(3)(x)"], lambda x: np.pad(x, ((0, 0), (0, 2))), x=(3, 1)),
    unpadded("G.MirrorPadGrad('SYMMETRIC')(dy, Tensor([[1, 0], [2, 1]]))", "symmetric"),
    unpadded("G.PadV3Grad()(dy, Tensor([2, 1, 1, 0]))", "reflect"),
    Op(
        "P.SpaceToDepth(2)(x)",
        lambda x: np.concatenate(block_cells(x), 1),
        x=(N, 3, 4, 6),
        raises={"P.SpaceToDepth(3)(x)": ValueError, "P.SpaceToDepth(1)": ValueError},
    ),
    Op(
        "ops.pixel_unshuffle(x, 2)",
        lambda x: np.stack(block_cells(x), 1).reshape(12, 2, 3),
        x=(3, 4, 6),
    ),
    Op(
        [
            "P.SpaceToBatchND([2, 2], [[1, 0], [0, 2]])(x)",
            "P.SpaceToBatch(2, [[1, 0], [0, 2]])(x)",
            "ops.space_to_batch_nd(x, 2, [[1, 0], [0, 2]])",
        ],
        lambda x: np.concatenate(block_cells(np.pad(x, ((0, 0), (0, 0), (1, 0), (0, 2))))),
        x=(2, 3, 3, 4),
    ),
    Op(
        [
            "P.DepthToSpace(2)(P.SpaceToDepth(2)(x))",
            "ops.pixel_shuffle(ops.pixel_unshuffle(x, 2), 2)",
            "ops.batch_to_space_nd(ops.space_to_batch_nd(x, [3, 2], [[2, 0], [1, 1]]),"
            " [3, 2], [[2, 0], [1, 1]])",
            *(
                f"{inverse}(P.SpaceToBatch(2, [[0, 0], [1, 1]])(x){rest})"
                for inverse, rest in [
                    ("P.BatchToSpace(2, [[0, 0], [1, 1]])", ""),
                    ("P.BatchToSpaceND([2, 2], [[0, 0], [1, 1]])", ""),
                    ("P.BatchToSpaceNDV2()", ", Tensor([2, 2]), Tensor([[0, 0], [1, 1]])"),
                ]
            ),
        ],
        lambda x: x,
        x=(2, 3, 4, 6),
    ),
    Op(
        ["ops.channel_shuffle(x, 2)", "P.ChannelShuffle(2)(x)"],
        lambda x: x[:, [0, 3, 1, 4, 2, 5]],
        x=(2, 6, 2, 2),
    ),
    Op(
        [
            f"ops.unfold(x, {SLIDE})",
            f"x.unfold({SLIDE})",
            "P.Im2Col((2, 3), (1, 2), (2, 1), (1, 0))(x).flatten(1, 2)",
        ],
        lambda x: columns(x).reshape(len(x), 12, 8),
        x=(N, 2, 4, 5),
        raises={"ops.unfold(x, 5)": ValueError, "ops.unfold(x, 2, stride=0)": ValueError},
    ),
    Op(
        [
            f"ops.col2im(x, Tensor([4, 5]), {SLIDE})",
            f"x.col2im((4, 5), {SLIDE})",
            f"P.Col2Im({SLIDE})(x, Tensor([4, 5]))",
            f"ops.fold(x.flatten(1, 2), (4, 5), {SLIDE})",
            f"x.flatten(1, 2).fold((4, 5), {SLIDE})",
        ],
        folded,
        x=(2, 2, 6, 8),
        raises={f"ops.col2im(x, Tensor([5, 5]), {SLIDE})": ValueError},
    ),
    Op(
        [
            "P.ExtractImagePatches([1, 1, 2, 2], [1, 1, 2, 2], [1, 1, 1, 1], 'same')(x)",
            "P.ExtractImagePatches([1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], 'same')(x)",
            "P.ExtractVolumePatches((1, 1, 1, 2, 2), (1, 1, 1, 2, 2), 'SAME')"
            "(x[:, :, None])[:, :, 0]",
        ],
        patches,
        x=(2, 3, 3, 5),
    ),
]
