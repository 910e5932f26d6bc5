import numpy as np

from optable import FLOATS, INTEGERS, NUMBERS, In, N, Op, everywhere, spelled

NAN, INF = np.nan, np.inf
DIVISOR = In((5,), 1, 4)


def binary(spellings, reference, **options):
    inputs = {"x": In((N, 5), -9, 9), "y": options.pop("y", DIVISOR)}
    return Op(spellings, reference, **{"dtypes": NUMBERS, "large": False, **inputs, **options})


def pair(names):
    return spelled(names, "x, y")


def truncated(x, y):
    return np.trunc(x / y).astype(x.dtype)


# Quotients that are far from whole numbers in every dtype.
STEPS = {"x": [[-7, 7, 5], [1, -1, 9]], "y": [2, 4, -2], "dtypes": (*FLOATS, "int32", "int8")}

ROWS = [
    Op(
        ["x + y", *everywhere("add", "Add TensorAdd", "x, y", ".add_ ops.tensor_add")],
        np.add,
        x=(N, 5),
        y=(5,),
        dtypes=NUMBERS,
        raises={"x + y[:2]": ValueError, "ops.add(x, 'a')": TypeError},
    ),
    Op(
        [
            "x - y",
            *everywhere("sub", "Sub", "x, y", ".sub_ .subtract ops.subtract ops.tensor_sub"),
            "x.sub(y=y)",
        ],
        np.subtract,
        x=(N, 5),
        y=(N, 1),
        dtypes=NUMBERS,
    ),
    Op(
        [
            "x * y",
            *everywhere("mul", "Mul", "x, y", ".mul_ .multiply ops.multiply"),
            *pair("ops.tensor_mul ops.tensor_muls"),
        ],
        np.multiply,
        x=(N, 5),
        y=(),
        dtypes=NUMBERS,
    ),
    binary(
        [
            *spelled("mint.add .add .add_", "x, y, alpha=2"),
            *spelled("mint.sub .sub ops.subtract", "x, y, alpha=-2"),
        ],
        lambda x, y: x + 2 * y,
    ),
    binary(
        [
            *everywhere("div", "Div", "x, y", ".div_ ops.true_divide .true_divide"),
            *everywhere("divide", "", "x, y"),
        ],
        np.true_divide,
        raises={"ops.div(x, y, rounding_mode='up')": ValueError},
    ),
    binary(
        pair("RealDiv ops.tensor_div"),
        lambda x, y: x / y if x.dtype.kind == "f" else truncated(x, y),
    ),
    Op(
        [
            *everywhere("floor_divide", "FloorDiv", "x, y", ".floor_divide_ ops.floor_div"),
            *pair("ops.floordiv ops.tensor_floordiv"),
            "ops.div(x, y, rounding_mode='floor')",
        ],
        np.floor_divide,
        **STEPS,
    ),
    Op(
        [*pair("TruncateDiv ops.truncate_div"), "x.div(y, rounding_mode='trunc')"],
        truncated,
        **STEPS,
    ),
    Op(
        [
            *everywhere("remainder", "FloorMod", "x, y", ".remainder_"),
            *pair("ops.floor_mod ops.floormod ops.tensor_mod"),
            "x.remainder(divisor=y)",
        ],
        np.remainder,
        **STEPS,
    ),
    Op(everywhere("fmod", "Mod TruncateMod", "x, y", "ops.truncate_mod"), np.fmod, **STEPS),
    binary(
        everywhere("pow", "Pow", "x, y", "ops.pows ops.tensor_pow"), np.power, x=In((N, 5), 1, 3)
    ),
    binary(
        everywhere("float_power", "", "x, y"),
        np.float_power,
        x=In((N, 5), 1, 3),
        result="float64",
        raises={"ops.float_power(2, 3)": TypeError},
    ),
    binary(pair("ops.ldexp .ldexp"), lambda x, y: x * 2.0**y),
    binary(everywhere("maximum", "Maximum", "x, y", "mint.max"), np.maximum),
    binary(everywhere("minimum", "Minimum", "x, y", "mint.min"), np.minimum),
    Op(pair("ops.fmax .fmax Fmax"), np.fmax, x=[1, NAN, 3, NAN, 0], y=[2, 1, NAN, NAN, -1], grad=0),
    Op(pair("ops.fmin .fmin Fmin"), np.fmin, x=[1, NAN, 3, NAN, 0], y=[2, 1, NAN, NAN, -1], grad=0),
    Op(
        "P.DivNoNan()(x, y)",
        lambda x, y: np.array([0, 0, 0, 2], x.dtype),
        x=[1, 0, 0, 6],
        y=[0, 0, 5, 3],
        dtypes=NUMBERS,
        grad=0,
    ),
    Op(
        "P.DivNoNan()(x, y * m)",
        lambda x, y, m: x / y * m,
        x=(N, 2),
        y=In((2,), 1, 2),
        m=np.array([True, False]),
        large=False,
    ),
    Op(
        "P.MulNoNan()(x, y)",
        lambda x, y: np.array([0, 0, NAN, 6]),
        x=[INF, NAN, NAN, 2],
        y=[0, 0, 1, 3],
        grad=0,
    ),
    binary("P.MulNoNan()(x, y)", np.multiply),
    Op(
        pair("ops.xdivy .xdivy Xdivy"),
        lambda x, y: np.array([0, 0, INF, 2]),
        x=[0, 0, 1, 6],
        y=[0, 2, 0, 3],
        grad=0,
    ),
    binary(everywhere("xlogy", "Xlogy", "x, y"), lambda x, y: x * np.log(y), dtypes=FLOATS),
    Op(
        "ops.xlogy(x, y)",
        lambda x, y: np.array([0, 0, NAN, -INF]),
        x=[0, 0, 0, 1],
        y=[0, -1, NAN, 0],
        grad=0,
    ),
    binary("P.SquaredDifference()(x, y)", lambda x, y: (x - y) ** 2),
    binary(
        everywhere("lerp", "Lerp", "x, y, w"),
        lambda x, y, w: x + w * (y - x),
        w=(N, 1),
        dtypes=FLOATS,
    ),
    binary(
        spelled("ops.lerp LerpScalar", "x, y, 0.25"), lambda x, y: 0.75 * x + y / 4, dtypes=FLOATS
    ),
    binary(
        [*everywhere("addcmul", "", "x, y, z, value=3"), "P.Addcmul()(x, y, z, Tensor([3]))"],
        lambda x, y, z: x + 3 * y * z,
        z=(N, 1),
    ),
    binary(
        [*everywhere("addcdiv", "", "x, z, y, value=3"), "P.Addcdiv()(x, z, y, Tensor([3.0]))"],
        lambda x, y, z: x + 3 * z / y,
        z=(N, 1),
        dtypes=FLOATS,
    ),
    binary(
        spelled("ops.addn AddN ops.accumulate_n AccumulateNV2", "[x, y, x]"),
        lambda x, y: 2 * x + y,
        y=(N, 5),
        raises={
            "ops.addn([x, y[0]])": ValueError,
            "ops.addn([x, y > 0])": TypeError,
            "ops.addn(x)": TypeError,
            "ops.addn([])": ValueError,
        },
    ),
    *(
        binary(
            everywhere(f"bitwise_{name}", f"Bitwise{name.title()}", "x, y"),
            getattr(np, f"bitwise_{name}"),
            dtypes=(*INTEGERS, "bool"),
            raises={f"ops.bitwise_{name}(x, 0.5)": TypeError},
        )
        for name in ("and", "or", "xor")
    ),
    Op(
        spelled("ops.invert .invert Invert mint.bitwise_not .bitwise_not"),
        np.invert,
        x=In((N, 5), -99, 99),
        dtypes=(*INTEGERS, "bool"),
        raises={"ops.invert(x * 0.5)": TypeError},
    ),
    binary(
        pair("ops.bitwise_left_shift .bitwise_left_shift LeftShift"), np.left_shift, dtypes=INTEGERS
    ),
    binary(
        pair("ops.bitwise_right_shift .bitwise_right_shift RightShift"),
        np.right_shift,
        dtypes=INTEGERS,
    ),
    Op(
        spelled("ops.population_count PopulationCount"),
        lambda x: np.unpackbits(x[:, None].view(np.uint8), axis=1).sum(1, dtype=np.uint8),
        x=In((7,), -99, 99),
        dtypes=INTEGERS,
    ),
    Op(
        "P.CompareAndBitpack()(x, Tensor(0.5))",
        lambda x: np.packbits(x > 0.5, 1),
        x=(N, 16),
        grad=0,
        raises={"P.CompareAndBitpack()(x[:, :3], x[0, 0])": ValueError},
    ),
    binary(everywhere("gcd", "Gcd", "x, y"), np.gcd, y=In((5,), -9, 9), dtypes=INTEGERS),
    binary(pair("ops.lcm .lcm Lcm"), np.lcm, y=In((5,), -9, 9), dtypes=INTEGERS),
    Op(spelled("ops.signbit .signbit"), np.signbit, x=[0.0, -0.0, -2, 3, -INF], grad=0),
    Op(pair("ops.copysign .copysign"), np.copysign, x=[[1], [-2]], y=[3, -1, -2]),
    Op("1 / ops.copysign(x, -0.0)", lambda x: np.array([-INF, -1]), x=[0, 1], grad=0),
    Op(
        [f"{call} == z" for call in pair("ops.nextafter .nextafter NextAfter")],
        lambda x, y, z: np.ones(6, bool),
        x=[0, 0, 1, 1, -1, 2],
        y=[1, -1, 2, 0, 0, 2],
        z=[2.0**-149, -(2.0**-149), 1 + 2.0**-23, 1 - 2.0**-24, 2.0**-24 - 1, 2],
        dtypes=("float32",),
        grad=0,
    ),
    Op("P.math_ops.DivMod()(x, y, 'floor')", np.floor_divide, **STEPS),
]
