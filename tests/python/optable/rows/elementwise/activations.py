import math

import numpy as np

from optable import FLOATS, NUMBERS, In, N, Op
from optable.references import erf, gelu_tanh, log_softmax, pulled_back, selu, sigmoid, softmax

F = "mint.nn.functional"
WIDE = In((N, 5), -8, 8)
ONLY_FLOATS = {"x.astype(ms.int32)": TypeError, "x.asnumpy().tolist()": TypeError}


def activation(spellings, reference, x=WIDE, **options):
    return Op(spellings.replace("F.", f"{F}.").split("; "), reference, x=x, **options)


def for_floats(spellings, reference, **options):
    call = spellings.split("; ")[0]
    raises = {call.replace("(x", f"({bad}"): error for bad, error in ONLY_FLOATS.items()}
    return activation(spellings, reference, raises=raises, **options)


def leaky(slope):
    return lambda x: np.where(x > 0, x, x * slope)


def elu(alpha, scale=1):
    return lambda x: np.where(x > 0, x, alpha * np.expm1(x / scale))


def hard_sigmoid(x):
    return np.clip(x / 6 + 0.5, 0, 1)


def hard_shrink(x):
    return x * (np.abs(x) > 1.5)


def soft_shrink(x):
    return np.sign(x) * np.maximum(np.abs(x) - 1.5, 0)


def glu(x):
    return x[:, :2] * sigmoid(x[:, 2:])


def gradient(spellings, forward, x=(3, 4), g=(3, 4)):
    return Op(
        spellings.split("; "),
        lambda g, x: pulled_back(forward, g, x),
        g=g,
        x=In(x, -7, 7),
        dtypes=("float32",),
        condition=4,
        grad=0,
    )


ROWS = [
    activation(
        "ops.relu(x); ops.relu(x, True); P.ReLU()(x); P.ReLUV3()(x); F.relu(x); F.relu_(x)",
        lambda x: x * (x > 0),
        dtypes=NUMBERS,
    ),
    for_floats("ops.relu6(x); P.ReLU6()(x); F.relu6(x)", lambda x: x.clip(0, 6)),
    activation("F.relu6(x, True)", lambda x: x.clip(0, 6)),
    activation("ops.leaky_relu(x); F.leaky_relu(x, 0.2); ops.rrelu(x, 0.2, 0.2)", leaky(0.2)),
    Op(
        ["ops.prelu(x, w)", "P.PReLU()(x, w)", f"{F}.prelu(x, w)"],
        lambda x, w: leaky(w[:, None])(x),
        x=(N, 4, 2),
        w=(4,),
        raises={"ops.prelu(x, w[:3])": ValueError},
    ),
    for_floats("ops.elu(x, 0.7); P.Elu(0.7)(x); F.elu(x, 0.7)", elu(0.7)),
    activation("F.elu_(x, 0.7)", elu(0.7)),
    for_floats("ops.celu(x, 2.0); P.CeLU(2.0)(x)", elu(2, 2)),
    activation("ops.selu(x); P.SeLU()(x); F.selu(x)", selu),
    for_floats(
        "ops.gelu(x); F.gelu(x); mint.npu_gelu(x)", lambda x: x * (1 + erf(x / math.sqrt(2))) / 2
    ),
    for_floats(
        "P.GeLU()(x); P.Gelu()(x); ops.gelu(x, 'tanh'); F.gelu(x, approximate='tanh')", gelu_tanh
    ),
    for_floats(
        "ops.fast_gelu(x); P.FastGeLU()(x); P.FastGelu()(x)", lambda x: x * sigmoid(1.702 * x)
    ),
    activation(
        "ops.sigmoid(x); P.Sigmoid()(x); x.sigmoid(); x.sigmoid_(); mint.sigmoid(x); F.sigmoid(x); "
        "F.sigmoid_(x)",
        sigmoid,
    ),
    for_floats("ops.logsigmoid(x); F.logsigmoid(x)", lambda x: -np.logaddexp(0, -x)),
    for_floats("ops.silu(x); P.SiLU()(x); F.silu(x)", lambda x: x * sigmoid(x)),
    activation("F.silu(x, True)", lambda x: x * sigmoid(x)),
    activation(
        "ops.tanh(x); ops.tanh_(x); P.Tanh()(x); x.tanh(); x.tanh_(); mint.tanh(x); F.tanh(x)",
        np.tanh,
    ),
    activation("ops.tanhshrink(x)", lambda x: x - np.tanh(x)),
    for_floats("P.Softplus()(x); ops.softplus(x)", lambda x: np.logaddexp(x, 0)),
    activation(
        "ops.softplus(x, 2, 3); F.softplus(x, 2, 3)",
        lambda x: np.where(2 * x > 3, x, np.logaddexp(2 * x, 0) / 2),
    ),
    for_floats("ops.mish(x); P.Mish()(x); F.mish(x)", lambda x: x * np.tanh(np.logaddexp(x, 0))),
    for_floats("ops.softsign(x); P.Softsign()(x)", lambda x: x / (1 + np.abs(x))),
    activation("ops.hardsigmoid(x); P.HSigmoid()(x); F.hardsigmoid(x)", hard_sigmoid),
    activation("ops.hardswish(x); P.HSwish()(x); F.hardswish(x)", lambda x: x * hard_sigmoid(x)),
    activation(
        "P.HSwish()(x)",
        lambda x: (x * np.clip(x + 3, 0, 6) / 6).astype(x.dtype),
        dtypes=["int32", "int8"],
    ),
    activation(
        "F.hardtanh_(x, -2, 3); ops.hardtanh(x, -2, 3); F.hardtanh(x, -2.0, 3.0)",
        lambda x: x.clip(-2, 3),
        dtypes=(*FLOATS, "int32"),
    ),
    for_floats(
        "ops.hardshrink(x, 1.5); P.HShrink(1.5)(x); x.hardshrink(1.5); F.hardshrink(x, 1.5)",
        hard_shrink,
    ),
    for_floats(
        "ops.softshrink(x, 1.5); ops.soft_shrink(x, 1.5); P.SoftShrink(1.5)(x); "
        "x.soft_shrink(1.5); "
        "F.softshrink(x, 1.5)",
        soft_shrink,
    ),
    activation(
        "F.threshold_(x, 1, 9); ops.threshold(x, 1, 9); F.threshold(x, 1, 9)",
        lambda x: np.where(x > 1, x, 9),
        dtypes=(*FLOATS, "int32"),
    ),
    activation(
        "ops.glu(x, 1); P.GLU(1)(x); F.glu(x, 1)", glu, (N, 4, 3), raises={"ops.glu(x)": ValueError}
    ),
    activation("ops.swiglu(x)", lambda x: x[:, :2] * sigmoid(x[:, :2]) * x[:, 2:], (N, 4)),
    for_floats(
        "ops.softmax(x); P.Softmax()(x); P.Softmax((1,))(x); x.softmax(1); mint.softmax(x, 1); "
        "F.softmax(x); ops.softmin(-x)",
        softmax,
    ),
    activation(
        "ops.softmax(x, 0, dtype=ms.float32); F.softmax(x, None, ms.float32)",
        lambda x: softmax(x, 0),
        (2, N, 3),
        dtypes=["int32"],
    ),
    for_floats(
        "ops.log_softmax(x); P.LogSoftmax()(x); P.LogSoftmaxExt()(x, 1); F.log_softmax(x)"
        "; mint.special.log_softmax(x)",
        log_softmax,
    ),
    gradient("G.ReluGrad()(g, x)", leaky(0)),
    gradient("G.ReLU6Grad()(g, x)", lambda x: x.clip(0, 6)),
    gradient("G.LeakyReLUGrad(0.3)(g, x)", leaky(0.3)),
    gradient("G.PReLUGrad()(g, x, Tensor([0.3]))[0]", leaky(0.3)),
    gradient("G.SigmoidGrad()(ops.sigmoid(x), g)", sigmoid),
    gradient("G.TanhGrad()(ops.tanh(x), g)", np.tanh),
    gradient("G.EluGrad()(g, ops.elu(x))", elu(1)),
    gradient("G.SeluGrad()(g, ops.selu(x))", selu),
    gradient("G.GeLUGrad()(g, x, x); G.GeluGrad()(g, x, x)", gelu_tanh),
    gradient("G.FastGeLUGrad()(g, x)", lambda x: x * sigmoid(1.702 * x)),
    gradient("G.SiLUGrad()(g, x)", lambda x: x * sigmoid(x)),
    gradient("G.SoftplusGrad()(g, x)", lambda x: np.logaddexp(x, 0)),
    gradient("G.HSigmoidGrad()(g, x)", hard_sigmoid),
    gradient("G.HSwishGrad()(g, x)", lambda x: x * hard_sigmoid(x)),
    gradient("G.HShrinkGrad(1.5)(g, x)", hard_shrink),
    gradient("G.SoftShrinkGrad(1.5)(g, x)", soft_shrink),
    gradient("G.GluGrad(1)(g, x)", glu, g=(3, 2)),
    gradient("G.SoftmaxGrad()(ops.softmax(x), g)", softmax),
    gradient("G.LogSoftmaxGrad(0)(ops.log_softmax(x, 0), g)", lambda x: log_softmax(x, 0)),
    Op("G.DropoutGrad(0.25)(g, mask)", lambda g, mask: 4 * g * mask, g=(3,), mask=[1, 0, 1]),
]
