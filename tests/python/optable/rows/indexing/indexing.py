import numpy as np

from optable import ALL, NUMBERS, In, N, Op

ROW_IDS = np.array([2, 0, 2], np.int32)
CELLS = np.array([[2, 1], [0, 0], [2, 1]])
ALONG = np.array([[2, 0], [2, 3], [0, 0]])
MASK = np.array([True, False, True])
IDS = np.array([2, -1, 0, 2])
UPDATES = {
    "update": lambda old, new: new,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda old, new: old / new if old.dtype.kind == "f" else np.trunc(old / new),
    "max": np.maximum,
    "min": np.minimum,
}


def updated(x, places, updates, verb):
    for place, update in zip(places, updates, strict=True):
        x[place] = UPDATES[verb](x[place], update)
    return x


def along(x, src, verb):
    places = [(row, ALONG[row, k]) for row, k in np.ndindex(3, 2)]
    return updated(x, places, src[:, :2].ravel(), verb)


def scatter_rows(verb):
    name = verb.title()
    by_rows = [f"P.Scatter{name}()(x, i, u)"] + [f"ops.scatter_{verb}(x, i, u)"] * (verb != "sub")
    yield Op(
        [*by_rows, f"[P.Scatter{name}(True)(x, i, u), x][1]"],
        lambda x, i, u: updated(x, i, u, verb),
        x=In((4, N), 4, 12),
        i=ROW_IDS,
        u=In((3, N), 1, 4),
        dtypes=NUMBERS,
        large=None if verb == "add" else False,
        raises={
            f"P.Scatter{name}()(x, i + 2, u)": IndexError,
            f"P.Scatter{name}()(x, i, u[0])": ValueError,
        },
    )
    yield Op(
        [
            f"ops.tensor_scatter_{verb}(x, i, u)",
            f"P.TensorScatter{name}()(x, i, u)",
            f"ops.scatter_nd_{verb}(x, i, u)",
            f"P.ScatterNd{name}()(x, i, u)",
            *[f"x.scatter_{verb}(i, u)"] * (verb != "update"),
            *["P.ScatterNonAliasingAdd()(x, i, u)"] * (verb == "add"),
        ],
        lambda x, i, u: updated(x, map(tuple, i), u, verb),
        x=In((3, 2, N), 1, 4),
        i=CELLS,
        u=In((3, N), 1, 4),
        large=False,
        raises={
            f"ops.tensor_scatter_{verb}(x, i - 1, u)": IndexError,
            f"ops.tensor_scatter_{verb}(x, i, u.int())": TypeError,
        },
    )


def segments(reduce, empty, ids=IDS, count=3):
    def reference(x, _):
        blank = np.full(x.shape[1:], empty(x.dtype) if callable(empty) else empty, x.dtype)
        parts = [reduce(x[ids == k], 0) if k in ids else blank for k in range(count)]
        return np.stack(parts).astype(x.dtype)

    return reference


def unsorted(name, reduce, empty, dtypes, **options):
    spellings = [
        f"ops.unsorted_segment_{name}(x, i, 3)",
        f"P.UnsortedSegment{name.title()}()(x, i, Tensor(3))",
    ]
    spellings += [f"x.unsorted_segment_{name}(i, 3)"] * (name != "sum")
    raises = {
        f"ops.unsorted_segment_{name}(x, i, 2)": IndexError,
        f"ops.unsorted_segment_{name}(x, i[1:], 3)": ValueError,
    }
    return Op(
        spellings, segments(reduce, empty), x=(4, N), i=IDS, dtypes=dtypes, raises=raises, **options
    )


def in_order(name, reduce, empty):
    ids = np.array([0, 0, 2, 2])
    spelling = f"P.Segment{name}()(x, i)"
    return Op(
        spelling,
        segments(reduce, empty, ids),
        x=(4, 2),
        i=ids,
        raises={f"P.Segment{name}()(x, 2 - i)": ValueError},
    )


ROWS = [
    Op(
        [
            "ops.row_tensor_add(ops.make_row_tensor(Tensor([2, 2]), x, y.shape), y)",
            "ms.RowTensor(ops.row_tensor_get_indices(r := ops.make_row_tensor_inner("
            "Tensor([2, 2]), x, y.shape)), ops.row_tensor_get_values(r), "
            "ops.row_tensor_get_dense_shape(r)) + y",
        ],
        lambda x, y: y + np.pad(x.sum(0, keepdims=True), ((2, 0), (0, 0))),
        x=(2, N),
        y=(3, N),
    ),
    Op(
        ["P.SparseGatherV2()(x, i, 0)", "P.SparseGatherV2()(x, i - 4, -2)"],
        lambda x, i: x[i],
        x=(4, N),
        i=In((2, 3), 0, 4, dtype="int32"),
    ),
    Op(
        [
            "ops.gather(x, i, 1)",
            "P.Gather()(x, i, 1)",
            "P.GatherV2()(x, i - 4, -1)",
            "P.SparseGatherV2()(x, i, Tensor([1]))",
            "x.gather(i, 1)",
            "ops.index_select(x, 1, i)",
            "x.index_select(1, i)",
            "mint.index_select(x, 1, i)",
            "x.take(i, 1)",
            "x.take(i + 4, 1, 'wrap')",
        ],
        lambda x, i: x[:, i],
        x=(N, 4),
        i=ROW_IDS,
        dtypes=ALL,
        raises={
            "ops.gather(x, i + 2, 1)": IndexError,
            "x.take(i + 2, 1, 'raise')": IndexError,
            "ops.gather(x, x, 1)": TypeError,
            "ops.gather(x, i, 2)": ValueError,
        },
    ),
    Op(
        ["x.index([i, i // 2])", "x[i, i // 2]"],
        lambda x, i: x[i, i // 2],
        x=(4, 2, N),
        i=ALONG,
        raises={"x.index(i)": TypeError},
    ),
    Op(
        [
            "ops.take(x, i)",
            "mint.take(x, i)",
            "x.take(i)",
            "x.take(i - (i == 0) * 9 + (i == 3) * 9)",
            "x.take(index=i - 4)",
        ],
        np.take,
        x=(2, 2),
        i=ALONG,
    ),
    Op(
        ["ops.gather(x, i, 2, 1)", "P.Gather(-1)(x, i, 2)"],
        lambda x, i: np.stack([x[b][:, i[b]] for b in range(3)]),
        x=(3, 2, 4, N),
        i=ALONG,
        raises={"ops.gather(x, i, 0, 1)": ValueError},
    ),
    Op(
        [
            "ops.gather_elements(x, 1, i)",
            "ops.gather_d(x, -1, i)",
            "P.GatherD()(x, 1, i)",
            "mint.gather(x, 1, i)",
            "x.gather(1, i)",
            "x.gather_elements(1, i)",
        ],
        lambda x, i: np.take_along_axis(x, i, 1),
        x=(3, 4),
        i=ALONG,
        dtypes=ALL,
        raises={"x.gather(1, i + 1)": IndexError},
    ),
    Op(
        ["ops.gather_nd(x, i)", "P.GatherNd()(x, i)", "x.gather_nd(i)"],
        lambda x, i: x[tuple(i.T)],
        x=(3, 2, N),
        i=CELLS,
        dtypes=ALL,
        raises={"x.gather_nd(i - 1)": IndexError},
    ),
    Op(
        "P.EmbeddingLookup()(x, i, 1)",
        lambda x, i: np.pad(x, ((1, 1), (0, 0)))[i],
        x=(2, N),
        i=ALONG,
        dtypes=NUMBERS,
    ),
    Op(
        "i.choose([x, y, 0 * x])",
        lambda i, x, y: np.choose(i, [x, y, 0 * x]),
        i=ROW_IDS - 1 + (ROW_IDS == 0),
        x=(3,),
        y=(2, 3),
    ),
    Op(
        [
            "ops.nonzero(x > 0)",
            "P.NonZero()(x > 0)",
            "ops.argwhere(x > 0)",
            "mint.nonzero(x > 0)",
            "(x > 0).argwhere()",
            "ops.stack((x > 0).nonzero(as_tuple=True), 1)",
        ],
        lambda x: np.argwhere(x > 0),
        x=(N, 4),
        grad=0,
    ),
    Op(
        [
            "ops.masked_fill(x, m, 7.0)",
            "P.MaskedFill()(x, m, Tensor(7.0))",
            "x.masked_fill(m, 7)",
            "x.masked_fill_(m, 7)",
            "ops.index_fill(x, 1, m.nonzero()[:, 0].int(), 7.0)",
            "P.IndexFill()(x, Tensor(1).int(), Tensor([0, -1]).int(), Tensor(7.0))",
            "x.index_fill_(1, Tensor([0, 2]), 7)",
            "x.index_fill(1, Tensor([0, 2], ms.int32), 7.0)",
        ],
        lambda x, m: np.where(m, np.asarray(7).astype(x.dtype), x),
        x=(N, 3),
        m=MASK,
        dtypes=ALL,
        raises={"x.masked_fill(x, 1)": TypeError},
    ),
    Op(
        [
            "ops.masked_select(x, m)",
            "mint.masked_select(x, m)",
            "P.MaskedSelect()(x, m)",
            "x.masked_select(m)",
        ],
        lambda x, m: x[:, m].ravel(),
        x=(N, 3),
        m=MASK,
        dtypes=ALL,
    ),
    Op(
        [
            "x.masked_scatter(m, s)",
            "x.masked_scatter_(m, s)",
            "P.MaskedScatter()(x, m, s)",
            "x.put_(Tensor([0, 2, 3, -1]), s[:4])",
        ],
        lambda x, m, s: updated(x, [(0, 0), (0, 2), (1, 0), (1, 2)], s[:4], "update"),
        x=(2, 3),
        m=MASK,
        s=(5,),
        raises={"x.masked_scatter(m, s[:3])": ValueError},
    ),
    Op(
        "G.MaskedSelectGrad()(ops.zeros(3), m, g)",
        lambda m, g: np.array([[g[0], 0, g[1]], [g[2], 0, g[3]]]),
        m=np.stack([MASK] * 2),
        g=(4,),
    ),
    *(row for verb in UPDATES for row in scatter_rows(verb)),
    Op(
        [
            "ops.scatter_nd(i, u, (3, 2))",
            "P.ScatterNd()(i, u, Tensor([3, 2]))",
            "u.new_zeros((3, 2)).index_put(list(i.T), u, True)",
            "P.IndexPut(1)(ops.zeros((3, 2)), u, list(i.T))",
        ],
        lambda i, u: updated(np.zeros((3, 2), u.dtype), map(tuple, i), u, "add"),
        i=CELLS,
        u=(3,),
        dtypes=NUMBERS,
        raises={
            "ops.scatter_nd(i, u, (2, 2))": IndexError,
            "ops.scatter_nd(i, u, (3,))": ValueError,
        },
    ),
    Op(
        [
            "x.index_put_([Tensor([False, True]), Tensor([-1])], v)",
            "x.itemset(5, v)",
            "x.itemset((1, 2), v)",
            "x.itemset((1, 2), v).itemset(0, x[0, 0])",
        ],
        lambda x, v: updated(x, [(1, 2)], [v], "update"),
        x=(2, 3),
        v=(),
    ),
    Op(
        [
            "ops.scatter(x, 1, i, s)",
            "mint.scatter(x, 1, i, s)",
            "x.scatter(1, i, s)",
            "x.scatter_(-1, i, s)",
            "ops.tensor_scatter_elements(x, i, s[:, :2], 1)",
            "P.TensorScatterElements(1)(x, i, s[:, :2])",
        ],
        lambda x, i, s: along(x, s, "update"),
        x=(3, 4),
        i=ALONG,
        s=(3, 3),
        dtypes=ALL,
        raises={
            "x.scatter(1, i + 1, s)": IndexError,
            "ops.tensor_scatter_elements(x, i, s)": ValueError,
        },
    ),
    Op(
        [
            "x.scatter_add(1, i, s)",
            "x.scatter_add_(1, i, s)",
            "mint.scatter_add(x, 1, i, s)",
            "x.scatter(1, i, s, 'add')",
            "ops.tensor_scatter_elements(x, i, s, 1, 'add')",
            "P.ScatterAddWithAxis(1)(x, i, s)",
            "x + G.GatherDGradV2()(x, 1, i, s)",
        ],
        lambda x, i, s: along(x, s, "add"),
        x=(3, 4),
        i=ALONG,
        s=(3, 2),
    ),
    Op(
        "x.scatter_(1, i, value=3, reduce='multiply')",
        lambda x, i: along(x, np.full((3, 2), 3), "mul"),
        x=(3, 4),
        i=ALONG,
    ),
    Op(
        [
            "ops.index_add(x, i, y, 1)",
            "P.IndexAdd(1)(x, i, y)",
            "ops.inplace_index_add(x, i, y, -1)",
            "P.InplaceIndexAdd(1)(x, i, y)",
            "x.index_add(i, y, 1)",
            "x.index_add(1, i, y / 2, alpha=2)",
            "x.index_add_(1, i, y)",
            "mint.index_add(x, 1, i, y)",
            "ops.inplace_add(x.T, y.T, (2, 0, 2)).T",
            "P.InplaceAdd((2, 0, 2))(x.T, y.T).T",
            "ops.inplace_sub(x.T, -y.T, (2, 0, -2)).T",
            "P.InplaceSub((2, 0, 2))(x.T, -y.T).T",
        ],
        lambda x, i, y: updated(x.T, i, y.T, "add").T,
        x=(N, 4),
        i=ROW_IDS,
        y=(N, 3),
    ),
    Op(
        [
            "ops.inplace_update(x, v, (2, 0))",
            "P.InplaceUpdate((2, 0))(x, v)",
            "P.InplaceUpdateV2()(x, Tensor([2, 0]), v)",
            "x.inplace_update(v, (2, 0))",
            "x.index_copy_(0, Tensor([2, 0]), v)",
            "inner.DynamicStitch()([ops.arange(3), Tensor([2, 0])], [x, v])",
        ],
        lambda x, v: updated(x, (2, 0), v, "update"),
        x=(3, 2),
        v=(2, 2),
    ),
    unsorted("sum", np.sum, 0, NUMBERS),
    unsorted("prod", np.prod, 1, NUMBERS, large=False),
    unsorted("max", np.max, lambda t: np.iinfo(t).min, NUMBERS[4:], large=False),
    unsorted("min", np.min, lambda t: np.iinfo(t).max, NUMBERS[4:], large=False),
    Op(
        "ops.unsorted_segment_max(x, i, 3)[::2], ops.unsorted_segment_min(x, i, 3)[::2]",
        lambda x, i: [segments(reduce, 0)(x, i)[::2] for reduce in (np.max, np.min)],
        x=(4, N),
        i=IDS,
    ),
    Op(
        "ops.unsorted_segment_max(x, Tensor([0]), 2)",
        lambda x: np.array([-np.inf, np.finfo(np.float32).min]),
        x=np.array([-np.inf], np.float32),
        dtypes=["float32"],
    ),
    in_order("Sum", np.sum, 0),
    in_order("Prod", np.prod, 1),
    in_order("Max", np.max, 0),
    in_order("Min", np.min, 0),
    in_order("Mean", np.mean, 0),
    Op(
        "ops.sparse_segment_mean(x, i, Tensor([0, 0, 1], i.dtype))",
        lambda x, i: np.stack([(x[0] + x[2]) / 2, x[2]]),
        x=(3, 2),
        i=ROW_IDS,
    ),
    Op(
        "P.SparseToDense()(i, u, (3, 2))",
        lambda i, u: updated(np.zeros((3, 2)), map(tuple, i), u, "update"),
        i=CELLS,
        u=(3,),
    ),
    Op(
        "P.SparseTensorDenseAdd()(i, u, Tensor([3, 2]), x)",
        lambda i, u, x: updated(x, map(tuple, i), u, "add"),
        i=CELLS,
        u=(3,),
        x=(3, 2),
    ),
    Op(
        [
            "P.SparseTensorDenseMatmul()(i, u, (3, 2), x)",
            "P.SparseTensorDenseMatmul(True, True)(i[:, ::-1], u, (2, 3), x.T)",
        ],
        lambda i, u, x: updated(np.zeros((3, 2)), map(tuple, i), u, "add") @ x,
        i=CELLS,
        u=(3,),
        x=(2, 4),
        raises={"P.SparseTensorDenseMatmul()(i, u, (3, 3), x)": ValueError},
    ),
    Op(
        "P.UpdateCache()(x, i, u, 2), x",
        lambda x, i, u: (np.zeros(1, x.dtype), updated(x, [1, 0], u[[0, 3]], "update")),
        x=(4, 2),
        i=np.int32([1, -1, 2, 0]),
        u=(4, 2),
        dtypes=("float32", "int32"),
        grad=0,
    ),
    Op("(P.DynamicAssign()(x, y), x)[1]", lambda x, y: y, x=(2, 3), y=(2, 3), grad=0),
]
