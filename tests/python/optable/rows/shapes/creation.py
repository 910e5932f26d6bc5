import itertools

import numpy as np

from optable import ALL, FLOATS, NUMBERS, In, N, Op

CLASSES = np.array([[0, 3], [-1, 7]], np.int32)
HITS = CLASSES[..., None] == np.arange(4)


def constant(spellings, values, result=None, **options):
    return Op(spellings, lambda: np.asarray(values), dtypes=["float32"], result=result, **options)


def like(spellings, value, **options):
    return Op(spellings, lambda x: np.full_like(x, value), x=(N, 2), dtypes=ALL, grad=0, **options)


def cast(spellings, dtype):
    return Op(spellings, lambda x: x.astype(dtype), x=In((N,), 0, 9), result=dtype, grad=0)


def fact(spellings, value):
    return Op(spellings, lambda x: np.asarray(value), x=(2, 3), dtypes=["float32"], grad=0)


ROWS = [
    Op(
        ["ops.zeros_like(x).set_(x, 1, (2, 2))", "ops.zeros_like(x).set_(x, 1, (2, 2), (1, 2)).T"],
        lambda x: x[1:5].reshape(2, 2),
        x=(6,),
    ),
    Op("x.set_()", lambda x: x[:0], x=(6,), grad=0),
    constant(
        [
            "ops.zeros((2, 3))",
            "P.Zeros()((2, 3), ms.float32)",
            "mint.zeros([2, 3])",
            "mint.empty(2, 3).zero_()",
        ],
        np.zeros((2, 3)),
        raises={"ops.zeros(-1)": ValueError, "ops.zeros(2.0)": TypeError},
    ),
    constant(["ops.ones(2)", "P.Ones()(2, ms.float32)", "mint.ones((2,))"], np.ones(2)),
    constant(
        [
            "ops.fill(ms.float32, (2,), 2.5)",
            "P.Fill()(ms.float32, (2,), 2.5)",
            "P.FillV2()(Tensor([2]), Tensor(2.5))",
            "ops.full((2,), 2.5, dtype=ms.float32)",
            "mint.full((2,), 2.5)",
            "ops.tuple_to_array((2.5, 2.5))",
        ],
        [2.5, 2.5],
        raises={"P.FillV2()((2,), Tensor([1, 2]))": ValueError},
    ),
    constant(["ops.full((2,), 2**53 + 1)", "mint.full((2,), 2**53 + 1)"], [2**53 + 1] * 2),
    constant("P.TupleToArray()((1, 2))", [1, 2], "int32"),
    constant(
        [
            "ops.scalar_to_tensor(2)",
            "P.ScalarToTensor()(2)",
            "ops.scalar_to_array(2.0)",
            "P.ScalarToArray()(2.0)",
            "P.Cast()(2, ms.float32)",
        ],
        2.0,
    ),
    constant(["ops.scalar_cast(2.5, ms.int64)", "P.ScalarCast()(2.5, ms.int64)"], 2),
    like(
        [
            "ops.zeros_like(x)",
            "P.ZerosLike()(x)",
            "mint.zeros_like(x)",
            "x.new_zeros(x.shape)",
            "ops.zero_(x)",
            "mint.empty_like(x).zero_()",
        ],
        0,
        raises={"ops.zeros_like(3)": TypeError},
    ),
    like(
        [
            "ops.ones_like(x)",
            "P.OnesLike()(x)",
            "mint.ones_like(x, dtype=x.dtype)",
            "x.new_ones(x.shape)",
        ],
        1,
    ),
    like(
        [
            "ops.full_like(x, 3)",
            "mint.full_like(x, 3)",
            "ops.fills(x, 3)",
            "P.Fills()(x, Tensor(3.0))",
            "x.fill(3)",
            "x.fills(3)",
            "x.new_full(x.shape, 3)",
            "x.new_empty(x.shape).fill_(3)",
        ],
        3,
    ),
    constant(
        [
            "ops.eye(2, 3)",
            "P.Eye()(2, 3, ms.float32)",
            "mint.eye(2, 3)",
            "ops.eye(2, 3, t=ms.float32)",
        ],
        np.eye(2, 3),
        raises={"ops.eye(-1)": ValueError},
    ),
    constant(
        [
            "ops.arange(7, 0, -3)",
            "ops.range(7, 0, -3)",
            "ops.range(7, limit=0, delta=-3)",
            "ops.tensor_range(7, 0, -3)",
            "P.Range()(Tensor(7), Tensor(0), Tensor(-3))",
            "mint.arange(7, 0, -3)",
        ],
        [7, 4, 1],
        raises={"ops.arange(3, 0)": ValueError, "ops.arange(0, 3, 0)": ValueError},
    ),
    constant("ops.arange(2.5)", [0.0, 1, 2]),
    constant("mint.linspace(0, 1, 1)", [0.0]),
    Op(
        [
            "ops.linspace(a, b, 5)",
            "P.LinSpace()(a, b, 5)",
            "mint.linspace(a, b, 5)",
            "ops.linspace(a, stop=b, num=5)",
        ],
        lambda a, b: np.linspace(a, b, 5),
        a=(),
        b=(),
        raises={"ops.linspace(a, b, 0)": ValueError},
    ),
    constant(
        ["ops.logspace(0, 3, 4, 2)", "P.LogSpace(4, 2)(Tensor(0.0), Tensor(3.0))"], [1.0, 2, 4, 8]
    ),
    Op(
        [
            "ops.meshgrid(x, y, z)",
            "P.Meshgrid()((x, y, z))",
            "mint.meshgrid(x, y, z, indexing='xy')",
        ],
        np.meshgrid,
        x=(N,),
        y=(2,),
        z=(4,),
        dtypes=ALL,
        large=False,
        raises={
            "ops.meshgrid(x, y, indexing='a')": ValueError,
            "ops.meshgrid(x[None])": ValueError,
        },
    ),
    Op(
        [
            "mint.meshgrid(x, y)",
            "ops.meshgrid([x, y], 'ij')",
            "ops.meshgrid(inputs=(x, y), indexing='ij')",
        ],
        lambda x, y: np.meshgrid(x, y, indexing="ij"),
        x=(3,),
        y=(2,),
    ),
    Op(
        "ops.cartesian_prod(x, y)",
        lambda x, y: np.array(list(itertools.product(x, y))),
        x=(3,),
        y=(2,),
    ),
    Op(
        ["ops.one_hot(i, 4, on, off, 1)", "P.OneHot(1)(i, 4, on, off)"],
        lambda i, on, off: np.where(HITS, on, off).swapaxes(1, 2),
        i=CLASSES,
        on=(),
        off=(),
        dtypes=NUMBERS,
        raises={"ops.one_hot(on, 4)": TypeError, "ops.one_hot(i, -1)": ValueError},
    ),
    Op(
        "ops.one_hot(i, 40, on, off, 1)",
        lambda i, on, off: np.where(i[..., None] == np.arange(40), on, off).swapaxes(1, 2),
        i=In((N, 2), -3, 44, "int32"),
        on=(),
        off=(),
        dtypes=NUMBERS,
        large=False,
    ),
    Op(
        ["ops.one_hot(i, 3)", "mint.nn.functional.one_hot(i)"],
        lambda i: np.eye(3, dtype=np.int64)[i],
        i=np.array([2, 0]),
        raises={"mint.nn.functional.one_hot(i, 2)": ValueError},
    ),
    Op(
        ["ops.sequence_mask(n)", "inner.SequenceMask()(n, 3)"],
        lambda n: np.arange(3) < n[:, None],
        n=np.array([1, 3, 0]),
    ),
    constant(["ops.bartlett_window(6)", "P.BartlettWindow()(Tensor(6))"], np.bartlett(7)[:-1]),
    constant(
        ["ops.blackman_window(6, False)", "P.BlackmanWindow(False)(Tensor(6))"], np.blackman(6)
    ),
    constant(
        ["ops.hamming_window(6, False)", "P.HammingWindow(False)(Tensor([6]))"], np.hamming(6)
    ),
    constant(
        "ops.hann_window(5)",
        np.hanning(6)[:-1],
        "float64",
        raises={"ops.hann_window(-1)": ValueError},
    ),
    constant("ops.hamming_window(2)", np.hamming(3)[:-1]),
    constant("ops.hamming_window(2, False)", np.hamming(2)),
    constant("ops.hann_window(1)", [1.0], "float64"),
    constant("ops.kaiser_window(9, False)", np.kaiser(9, 12), "float64"),
    Op(
        [
            "ops.cast(x, ms.float64)",
            "P.Cast()(x, ms.float64)",
            "x.double()",
            "x.to(ms.float64)",
            "x.to(x.device, ms.float64)",
            "x.to(dtype=ms.float64, copy=True)",
            "x.type(ms.float64)",
            "x.to(y)",
            "x.type_as(y)",
            "ops.type_as(x, y)",
            "P.TypeAs()(x, y)",
            "ops.mixed_precision_cast(ms.float64, x)",
            "inner.MixedPrecisionCast()(ms.float64, x)",
        ],
        lambda x, y: x,
        x=(N, 2),
        y=np.zeros(1),
        result="float64",
    ),
    cast("x.float()", "float32"),
    cast("x.half()", "float16"),
    cast("x.long()", "int64"),
    cast("x.int()", "int32"),
    cast("x.short()", "int16"),
    cast("x.byte()", "uint8"),
    cast("x.bool()", "bool"),
    Op("x.bfloat16()", lambda x: x, x=(N,), result="bfloat16", grad=0),
    Op(
        "x.view(ms.int32)",
        lambda x: x.astype(np.float32).view(np.int32),
        x=np.array([1.5, -2], np.float32),
    ),
    Op(
        [
            "x.clone()",
            "x.contiguous()",
            "ops.deepcopy(x)",
            "ops.zeros(1).set_(x)",
            "(y := x.double(), y.set_dtype(x.dtype))[0]",
            "P.PyFunc(np.copy, [x.dtype], [x.shape], [x.dtype], [x.shape])(x)",
            "mint.clone(x)",
            "ops.identity(x)",
            "P.Identity()(x)",
            "P.IdentityN()([x])",
            "ops.move_to(x, x.device)",
            "P.MoveTo()(x, x.device)",
            "x.to_(x.device)",
            "ops.zeros_like(x).copy_(x)",
            "ops.depend(x, None)",
            "P.Depend()(x, x)",
            "P.UpdateState()(x, 1)",
            "P.CheckNumerics()(x)",
            "ops.stop_gradient(x)",
            "P.StopGradient()([x])",
            "inner.GpuConvertToDynamicShape()(x)",
            "inner.ConvertToDynamic()(x)",
        ],
        lambda x: x,
        x=(N, 4),
        dtypes=ALL,
        raises={"P.CheckNumerics()(x / 0)": RuntimeError, "P.Identity()(3)": TypeError},
    ),
    Op(
        ["ops.shape(x)", "P.Shape()(x)", "ops.shape_(x)", "P.TensorToTuple()(Tensor([2, 3]))"],
        lambda x: x.shape,
        x=(2, 3),
        dtypes=FLOATS[:1],
        grad=0,
        raises={"ops.shape(3)": TypeError, "P.DType()(3)": TypeError},
    ),
    fact(["ops.dyn_shape(x)", "P.TensorShape()(x)", "P.DynamicShape()(x)"], [2, 3]),
    fact(
        ["ops.rank(x)", "P.Rank()(x)", "mint.item(Tensor([2]))", "x.contiguous().T.stride(1) - 1"],
        2,
    ),
    fact(["ops.size(x)", "P.Size()(x)", "ops.numel(x)", "ops.shape_mul(x.shape)"], 6),
    fact(
        [
            "x.contiguous()[1].storage_offset()",
            "(x[1].data_ptr() - x.data_ptr()) * 3 // x.strides[0]",
        ],
        3,
    ),
    fact(
        [
            "ops.dtype(x) is ms.float32",
            "P.DType()(x) is ms.float32",
            "x.type() == 'Float32'",
            "ops.is_floating_point(x)",
            "not x.int().is_floating_point()",
            "not ops.is_complex(x)",
            "not x.is_complex()",
            "x.is_signed()",
            "not x.T.is_contiguous()",
            "ops.is_nonzero(x[0, 0])",
            "ops.is_tensor(x)",
        ],
        True,
    ),
]
