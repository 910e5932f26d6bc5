import itertools

import numpy as np

from optable import NUMBERS, In, N, Op

REPEATS = [3, 1, 1, 2, 3, 3]
TABLE = [[2, 1], [1, 5], [1, 5], [2, 0], [1, 5]]


def ranked(x, count=None, descending=False, dtype=np.int32):
    order = np.argsort(-x.astype(float) if descending else x, -1, "stable")[..., :count]
    return np.take_along_axis(x, order, -1), order.astype(dtype)


def places(side, dtype=np.int64):
    return lambda s, v: np.array(
        [np.searchsorted(*row, side) for row in zip(np.sort(s), v, strict=True)], dtype
    )


def spelt(*words):
    """The coordinates, the letters and the shape of a sparse tensor with a word per row."""
    cells = [[n, i] for n, word in enumerate(words) for i in range(len(word))]
    letters = [ord(letter) for letter in "".join(words)]
    return np.array(cells), np.int32(letters), np.array([len(words), max(map(len, words))])


GUESSES = spelt("kitten", "flaw", "", "", "so", "abc")
TRUTHS = spelt("sitting", "lawn", "no", "", "", "abc", "z")
WORDS = dict(zip("abcdef", GUESSES + TRUTHS, strict=True))
EDITS = np.array([3.0, 2, 2, 0, 2, 0, 1])


ROWS = [
    Op(
        [
            "ops.sort(x)",
            "P.Sort()(x)",
            "x.sort()",
            "x.sort(axis=1)",
            "ops.msort(x.T).T, ops.argsort(x)",
            "x.T.msort().T, x.argsort()",
            "x.topk(7, 1, False)",
        ],
        ranked,
        x=(N, 7),
        dtypes=NUMBERS,
        raises={"ops.sort(x, 2)": ValueError},
    ),
    Op(
        [
            "mint.sort(x, descending=True)",
            "mint.topk(x, 7)",
            "x.sort(-1, True)[0], mint.argsort(x, 1, True)",
        ],
        lambda x: ranked(x, None, True, np.int64),
        x=(N, 7),
    ),
    Op(
        ["ops.topk(x, 2)", "P.TopK()(x, 2)", "ops.top_k(x, 2)", "x.top_k(2)", "x.topk(2)"],
        lambda x: ranked(x, 2, True),
        x=(N, 7),
        dtypes=NUMBERS,
        raises={"ops.topk(x, 8)": ValueError, "ops.topk(x, 1.0)": TypeError},
    ),
    Op(
        [
            "mint.kthvalue(x, 3)",
            "x.kthvalue(3, 1)",
            "P.NthElement()(x, 2), x.kthvalue(3, 1, True)[1][:, 0]",
        ],
        lambda x: [part[:, 2] for part in ranked(x, dtype=np.int64)],
        x=(N, 7),
        large=False,
    ),
    Op(
        ["ops.intopk(x, i, 2)", "P.InTopK(2)(x, i)"],
        lambda x, i: np.array([True, False, False, False]),
        x=[[3, 2, 2], [3, 1, 2], [1, 2, 3], [1, np.nan, 0]],
        i=np.array([2, 1, 3, 1]),
        grad=0,
    ),
    Op(
        [
            "ops.searchsorted(s.sort()[0], v)",
            "ops.searchsorted(s, v, sorter=s.argsort())",
            "P.SearchSorted()(s.sort()[0], v)",
            "P.SearchSorted(out_int32=False)(s.sort()[0], v)",
            "P.LowerBound(ms.int64)(s.sort()[0], v)",
        ],
        places("left"),
        s=In((2, N), 0, 4),
        v=In((2, 9), 0, 5),
        dtypes=NUMBERS[::-1],
        grad=0,
        raises={
            "ops.searchsorted(s, v[:1])": ValueError,
            "ops.searchsorted(s, v, right=True, side='left')": ValueError,
        },
    ),
    Op(
        [
            "P.UpperBound()(s.sort()[0], v)",
            "mint.searchsorted(s.sort()[0], v, side='right', out_int32=True)",
            "P.SearchSorted(True, True)(s.sort()[0], v)",
        ],
        places("right", np.int32),
        s=In((2, 13), 0, 9),
        v=In((2, N), 0, 10),
        dtypes=NUMBERS[4:7],
        grad=0,
    ),
    Op(
        "s.searchsorted(v), s.searchsorted(v, 'right')",
        lambda s, v: [np.searchsorted(s, v, side).astype(np.int32) for side in ("left", "right")],
        s=[1, 2, np.inf, np.nan],
        v=[[np.nan, np.inf], [2, -np.inf]],
        grad=0,
    ),
    Op(
        ["ops.bucketize(x, [1.0, 2.5], right=True)", "P.Bucketize([1.0, 2.5])(x)"],
        lambda x: np.digitize(x, [1, 2.5]).astype(np.int32),
        x=REPEATS,
        dtypes=NUMBERS,
        grad=0,
    ),
    Op(
        ["ops.unique(x)", "P.Unique()(x)"],
        lambda x: (x[[0, 1, 3]], np.array([0, 1, 1, 2, 0, 0], np.int32)),
        x=REPEATS,
        dtypes=("float32", "float16", "int32", "uint8"),
        grad=0,
    ),
    Op(
        ["ops.unique_with_pad(x, 9)", "P.UniqueWithPad()(x, 9)", "x.unique_with_pad(9)"],
        lambda x: ([3, 1, 2, 9, 9, 9], [0, 1, 1, 2, 0, 0]),
        x=np.array(REPEATS),
    ),
    Op(
        ["mint.unique(x, True, True, True)", "x.unique(return_inverse=True, return_counts=True)"],
        lambda x: np.unique(x, return_inverse=True, return_counts=True),
        x=In((N,), 0, 50),
        dtypes=("int32", "float32"),
        grad=0,
    ),
    Op(
        "mint.unique(x, dim=0, return_counts=True)",
        lambda x: np.unique(x, axis=0, return_counts=True),
        x=TABLE,
        grad=0,
    ),
    Op(
        [
            "ops.unique_consecutive(x, True, True, 0)",
            "mint.unique_consecutive(x, True, True, 0)",
            "P.UniqueConsecutive(True, True, 0)(x)",
            "x.unique_consecutive(True, True, 0)",
            "ops.unique_consecutive(x, return_idx=True, return_counts=True, axis=0)",
        ],
        lambda x: (x[[0, 1, 3, 4]], [0, 1, 1, 2, 3], [1, 2, 1, 1]),
        x=TABLE,
        grad=0,
    ),
    Op(
        "P.ListDiff(ms.int64)(x, y)",
        lambda x, y: (x[1:4], [1, 2, 3]),
        x=REPEATS,
        y=[5, 3],
        dtypes=NUMBERS,
        grad=0,
    ),
    Op("ops.combinations(x)", lambda x: np.array(list(itertools.combinations(x, 2))), x=(4,)),
    Op(
        "P.InvertPermutation()((1, 2, 0))",
        lambda: (2, 0, 1),
        dtypes=["int64"],
        raises={"P.InvertPermutation()((1, 1))": ValueError},
    ),
    Op(
        "P.UnravelIndex()(i, Tensor([2, 3, 4]))",
        lambda i: np.stack(np.unravel_index(i, (2, 3, 4))),
        i=np.array([0, 7, 23]),
        raises={"P.UnravelIndex()(i, Tensor([2, 3]))": ValueError},
    ),
    Op("P.DataFormatDimMap()(i)", lambda i: np.array([0, 3, 2]), i=np.array([0, 1, -1])),
    Op("P.DataFormatVecPermute()(x)", lambda x: x[[0, 3, 1, 2]], x=(4,)),
    Op("P.MapUniform()(i, 3, 2)", lambda i: np.array([0, 3, 1, 4, 2, 5]), i=np.arange(6)),
    Op("P.SubAndFilter()(i, 10, 5)", lambda i: ([0, 9], [1, 3]), i=np.array([4, 5, 15, 14])),
    Op(
        "P.NoRepeatNGram(3)(tokens.int(), x) < -1e38",
        lambda tokens, x: np.array([[[False, False, False, True], [False] * 4]]),
        tokens=np.array([[[1, 2, 3, 1, 2], [0, 2, 3, 1, 2]]]),
        x=(1, 2, 4),
        dtypes=["float32"],
        grad=0,
    ),
    Op(
        "P.RaggedRange(ms.int64)(a, b, step)",
        lambda a, b, step: ([0, 2, 2, 5], np.array([2, 3, 5, 3, 1], a.dtype)),
        a=[2, 3, 5],
        b=[4, 1, 0],
        step=[1, 1, -2],
        dtypes=("int32", "float32"),
        grad=0,
    ),
    Op("P.EditDistance(False)(a, b, c, d, e, f)", lambda *_: EDITS, **WORDS, dtypes=["float32"]),
    Op(
        "P.EditDistance()(a, b, c, d, e, f)",
        lambda *_: EDITS / [7, 4, 2, 1, 0, 3, 1],
        **WORDS,
        dtypes=["float32"],
    ),
]
