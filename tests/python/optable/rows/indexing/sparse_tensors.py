"""COOTensor and CSRTensor, as far as MindSpore runs them without its kernel compiler.

`core/test_sparse_tensors.py` has the rest.
"""

import numpy as np
from scipy import special

from optable import FLOATS, In, Op

SOME = (*FLOATS, "int32")
CELLS = np.array([[0, 1], [0, 3], [2, 0], [2, 1]])
COO = "ms.COOTensor(i, v, (3, 4))"
CSR = "ms.CSRTensor(p, j, v, (3, 4))"
BY_ROWS = {"p": np.int32([0, 2, 2, 4]), "j": np.int32(CELLS[:, 1])}
ON_VALUES = {
    **{name: getattr(np, name) for name in "abs ceil cos cosh exp expm1 floor isfinite".split()},
    **{name: getattr(np, name) for name in "isinf isnan log log1p round sin sinh sqrt".split()},
    **{name: getattr(np, f"arc{name[1:]}") for name in "acos asin asinh atan atanh".split()},
    **{name: getattr(np, name) for name in "square tan tanh".split()},
    "acosh": np.arccosh,
    "inv": np.reciprocal,
    "neg": np.negative,
    "relu": lambda v: np.maximum(v, 0),
    "relu6": lambda v: np.clip(v, 0, 6),
    "sigmoid": special.expit,
    "softsign": lambda v: v / (1 + abs(v)),
}
RANGES = {"acosh": (1.2, 3), "relu6": (-8, 12)} | dict.fromkeys(
    "abs ceil floor round neg relu softsign".split(), (-3, 3)
)


def dense(v, cells=CELLS):
    result = np.zeros((3, 4), v.dtype)
    np.add.at(result, tuple(cells.T), v)
    return result


def coo(spellings, reference, **options):
    options = {"i": CELLS, "v": (4,), "dtypes": SOME, **options}
    return Op(spellings, lambda i, *rest: reference(*rest), **options)


def csr(spellings, reference, **options):
    options = {**BY_ROWS, "v": (4,), "dtypes": SOME, **options}
    return Op(spellings, lambda p, j, *rest: reference(*rest), **options)


def on_values(name, reference):
    spellings = [f"ops.coo_{name}({COO}).values", f"ops.csr_{name}({CSR}).values"]
    v = In((4,), *RANGES.get(name, (0.1, 0.8)))
    return Op(spellings, lambda i, p, j, v: reference(v), i=CELLS, **BY_ROWS, v=v, grad=1)


OTHER = "ms.COOTensor(i[1:] // 2, w, (3, 4))"
ROWS = [
    *(on_values(name, reference) for name, reference in ON_VALUES.items()),
    coo(
        [
            f"{COO}.to_dense()",
            f"nn.SparseToDense()({COO})",
            f"ms.COOTensor(coo_tensor={COO}).to_dense()",
        ],
        dense,
        raises={
            "ms.COOTensor(i * 1.0, v, (3, 4))": TypeError,
            "ms.COOTensor(i[1:], v, (3, 4))": ValueError,
        },
    ),
    coo(f"(-{COO}).abs().astype(v.dtype).values", abs),
    coo(f"{COO} + x, {COO} - x", lambda v, x: (dense(v) + x, dense(v) - x), x=(3, 4)),
    coo(f"({COO} * x).to_dense()", lambda v, x: dense(v) * x, x=(3, 4)),
    coo(f"({COO} / x).to_dense()", lambda v, x: dense(v) / x, x=In((3, 4), 1, 2), dtypes=FLOATS),
    coo(
        "ms.COOTensor(i // 2, v, (3, 4)).coalesce().to_tuple()[:2]",
        lambda v: (np.array([[0, 0], [0, 1], [1, 0]]), np.stack([v[0], v[1], v[2] + v[3]])),
    ),
    coo(
        [
            f"({COO} + {OTHER}).to_dense()",
            f"({COO} - -{OTHER}).to_dense()",
            f"ops.coo_add({COO}, {OTHER}, Tensor(0, v.dtype)).to_dense()",
        ],
        lambda v, w: dense(v) + dense(w, CELLS[1:] // 2),
        w=(3,),
        condition=4,
    ),
    coo(
        f"ops.coo_concat([{COO}, -{COO}], 1).to_dense()", lambda v: np.hstack([dense(v), -dense(v)])
    ),
    coo(
        "nn.SparseTensorDenseMatmul(True)(i, v, (3, 4), x)",
        lambda v, x: dense(v).T @ x,
        x=(3, 2),
        condition=4,
    ),
    coo(
        [
            f"ops.dense_to_sparse_coo({COO}.to_dense()).to_tuple()[:2]",
            f"{COO}.to_dense().to_coo().to_tuple()[:2]",
        ],
        lambda v: (np.int32(CELLS), v),
        v=In((4,), 1, 3),
    ),
    csr(
        [f"{CSR}.to_dense()", f"ops.csr_to_dense({CSR})"],
        dense,
        raises={"ms.CSRTensor(p[1:], j, v, (3, 4))": ValueError},
    ),
    csr(
        [
            f"ops.dense_to_sparse_csr({CSR}.to_dense()).to_tuple()[:3]",
            f"{CSR}.to_dense().to_csr().to_tuple()[:3]",
        ],
        lambda v: (*BY_ROWS.values(), v),
        v=In((4,), 1, 3),
    ),
    csr(
        f"ops.csr_add({CSR}, {CSR}.abs(), Tensor(2, v.dtype), Tensor(4, v.dtype)).to_dense()",
        lambda v: dense(2 * v + 4 * abs(v)),
    ),
    csr(
        f"ops.csr_softmax({CSR}, v.dtype).values",
        lambda v: special.softmax(v.reshape(2, 2), 1).ravel(),
        dtypes=FLOATS,
    ),
]
