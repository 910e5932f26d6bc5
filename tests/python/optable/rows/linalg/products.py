import numpy as np

from optable import FLOATS, N, Op, everywhere, spelled

SOME = (*FLOATS, "int32")


def row(spellings, reference, **options):
    return Op(spellings, reference, **{"dtypes": SOME, "large": False, **options})


def scaled(name, product, more="", **inputs):
    calls = spelled(f"ops.{name} .{name} {more}", "z, x, y, beta=2, alpha=3")
    return row(calls, lambda z, x, y: 2 * z + 3 * product(x, y), **inputs)


def einsum(equation, *shapes, **options):
    inputs = dict(zip("xyz", shapes, strict=False))
    names = ", ".join(inputs)
    calls = spelled("ops.einsum mint.einsum", f"'{equation}', {names}")
    calls.append(f"P.Einsum('{equation}')(({names},))")
    return row(calls, lambda *arrays: np.einsum(equation, *arrays), **inputs, **options)


# Each row reaches from -7 to 8 in steps of 1, which 4 bits hold exactly.
LEVELS = np.arange(60, dtype=np.float32).reshape(3, 20) % 16 - 7

ROWS = [
    Op(
        "core.quantized_linear(x, *core.quantize(w, 4), 4, 20, b)",
        lambda x, b, w: x @ w.T + b,
        x=(N, 9, 20),
        b=(3,),
        w=LEVELS,
        condition=8,
    ),
    row(
        [*everywhere("mm", "MatMul", "x, y"), "P.MatMul(True, True)(x.adjoint(), y.H)"],
        np.matmul,
        x=(N, 4),
        y=(4, 5),
        raises={
            "P.MatMul()(x[None], y)": ValueError,
            "P.MatMul()(y, y)": ValueError,
            "P.MatMul()(x, y.astype(ms.float64))": TypeError,
        },
    ),
    row(everywhere("matmul", "", "x, y"), np.matmul, x=(2, 1, N, 4), y=(3, 4, 5)),
    row(
        [*everywhere("bmm", "BatchMatMul", "x, y"), "P.BatchMatMul(False, True)(x, y.mH)"],
        np.matmul,
        x=(2, N, 4),
        y=(2, 4, 5),
        raises={"ops.bmm(x, y[0, :, 0])": ValueError},
    ),
    row(spelled("ops.mv mint.mv", "x, y"), np.matmul, x=(N, 4), y=(4,)),
    row(
        spelled("mint.dot mint.vdot .dot", "x, y"),
        np.dot,
        x=(N,),
        y=(N,),
        raises={"ops.dot(x, y)": ValueError},
    ),
    row(spelled("ops.dot .dot", "x, y"), np.dot, x=(2, N, 4), y=(3, 4, 5)),
    row(
        everywhere("outer", "Ger", "x, y", "ops.ger .ger"),
        np.outer,
        x=(N,),
        y=(4,),
        raises={"ops.outer(x[None], y)": ValueError},
    ),
    row(spelled("ops.inner .inner", "x, y"), np.inner, x=(2, N, 4), y=(3, 4)),
    row("ops.vecdot(x, y, axis=0)", lambda x, y: (x * y).sum(0), x=(4, N), y=(4, 1)),
    row("ops.kron(x, y)", np.kron, x=(2, 3), y=(2, 3, 4)),
    row(
        [*everywhere("cross", "Cross", "x, y"), "P.Cross(1)(x, y)"],
        lambda x, y: np.cross(x, y, axis=1),
        x=(2, 3, 4),
        y=(1, 3, 4),
        raises={"ops.cross(x, y, 0)": ValueError},
    ),
    row(
        "ops.tensor_dot(x, y, ((2, 0), (0, -1)))",
        lambda x, y: np.tensordot(x, y, ((2, 0), (0, 2))),
        x=(2, N, 4),
        y=(4, 5, 2),
        raises={"ops.tensor_dot(x, y, 2)": ValueError, "ops.tensor_dot(x, y, 1.0)": TypeError},
    ),
    row(
        "ops.tensor_dot(x, y, 2), ops.tensor_dot(x, y, 0)",
        lambda x, y: (np.tensordot(x, y), np.tensordot(x, y, 0)),
        x=(2, 3, 4),
        y=(3, 4),
    ),
    row(
        ["ops.batch_dot(x, y)", "ops.batch_dot(x, y, (-1, 2))"],
        lambda x, y: np.einsum("bij,bkjl->bikl", x, y),
        x=(N, 3, 4),
        y=(N, 2, 4, 5),
        raises={"ops.batch_dot(x, y, 0)": ValueError, "ops.batch_dot(x[:1], y)": ValueError},
    ),
    row(
        "ops.batch_dot(x, y, 1)",
        lambda x, y: (x * y).sum(1, x.dtype, keepdims=True),
        x=(3, 4),
        y=(3, 4),
    ),
    scaled("addmm", np.matmul, "mint.addmm .addmm_", z=(N, 5), x=(N, 4), y=(4, 5)),
    scaled("addmv", np.matmul, "mint.addmv", z=(N,), x=(N, 4), y=(4,)),
    scaled("addr", np.outer, z=(4,), x=(N,), y=(4,)),
    Op(
        "mint.addr_(z, x, y, 2, 3), z",
        lambda z, x, y: (2 * z + 3 * np.outer(x, y),) * 2,
        z=(2, 4),
        x=(2,),
        y=(4,),
    ),
    scaled("baddbmm", np.matmul, "mint.baddbmm", z=(5,), x=(2, N, 4), y=(2, 4, 5)),
    Op(
        ["ops.baddbmm(z, x, y)", "z.baddbmm(x, y)", "z + x.matmul(other=y)"],
        lambda z, x, y: z + x @ y,
        z=(5,),
        x=(3, 4),
        y=(4, 5),
        raises={"ops.baddbmm(z, x[0], y)": ValueError},
    ),
    Op("z.addmv(x, y, 2, 3)", lambda z, x, y: 2 * z + 3 * x @ y, z=(3,), x=(3, 4), y=(4,)),
    scaled(
        "addbmm",
        lambda x, y: (x @ y).sum(0, x.dtype),
        "mint.addbmm",
        z=(5,),
        x=(N, 3, 4),
        y=(N, 4, 5),
    ),
    row("ops.addmm(x * np.nan, x, x, beta=0)", lambda x: x @ x, x=(3, 3), dtypes=FLOATS, grad=0),
    row(
        spelled("BiasAdd ops.bias_add", "x, y"),
        lambda x, y: x + y[:, None, None],
        x=(N, 4, 2, 5),
        y=(4,),
        raises={"ops.bias_add(x, y[:1])": ValueError, "P.BiasAdd('NWC')": ValueError},
    ),
    row("P.BiasAdd('NHWC')(x, y)", np.add, x=(N, 4, 2, 5), y=(5,)),
    row("G.BiasAddGrad()(x)", lambda x: x.sum((0, 2), x.dtype), x=(N, 4, 2)),
    einsum(
        "bhqd,bhkd->bhqk",
        (2, 3, N, 4),
        (2, 3, 5, 4),
        raises={
            "ops.einsum('ab,cd', x, y)": ValueError,
            "ops.einsum('abcd', x, y)": ValueError,
            "ops.einsum('abcd,abcd', x, y)": ValueError,
            "ops.einsum('abcd->e', x)": ValueError,
            "ops.einsum('abcd->aa', x)": ValueError,
            "ops.einsum('a..b', x)": ValueError,
            "ops.einsum('aacd', x)": ValueError,
            "ops.einsum('a', 1)": TypeError,
        },
    ),
    einsum("ba", (2, N)),
    einsum("iji->j", (3, N, 3)),
    einsum("iii->i", (3, 3, 3)),
    einsum("i,j", (N,), (4,)),
    einsum("i,->i", (N,), ()),
    einsum("ij,ij->", (N, 1), (N, 4)),
    einsum("...ij,...jk", (2, 1, N, 4), (3, 4, 5)),
    einsum("a...b,b->...a", (2, 3, N, 4), (4,)),
    einsum("bn,anm,bmx->ba", (N, 4), (2, 4, 5), (N, 5, 2)),
    row(
        "mint.einsum(x, [..., 0], y, [0, 1], [1, ...])", lambda x, y: (x @ y).T, x=(3, 4), y=(4, 5)
    ),
]
