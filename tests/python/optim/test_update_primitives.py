"""The Apply* primitives against their formulas in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from sporeling import Parameter, Tensor, ops

_random = np.random.default_rng(0)
ARRAYS = {name: _random.normal(size=(4, 3)) for name in "wmg"}
ARRAYS |= {name: _random.uniform(2, 3, (4, 3)) for name in "vu"}

SHRUNK = "w = sign(w) * maximum(abs(w) - 4 * r, 0) / (1 + 0.2 * r)"
MEANS = "m = 0.9 * m + 0.1 * g; v = 0.8 * v + 0.2 * g * g"
ADAM = f"{MEANS}; w -= 0.1 * sqrt(0.4) / 0.5 * m / (sqrt(v) + 0.01)"
AMSGRAD = f"{MEANS}; u = maximum(u, v); w -= 0.1 * sqrt(0.4) / 0.5 * m / (sqrt(u) + 0.01)"
DECAYED = f"{MEANS}; w -= 0.1 * (m / (sqrt(v) + 0.01) + 0.2 * w)"
ADAGRAD = "v += g * g; w -= 0.1 * g / sqrt(v)"
PROXIMAL = f"v += g * g; r = 0.1 / sqrt(v); w -= r * g; {SHRUNK}"
ADADELTA = "v = .9 * v + .1 * g * g; d = sqrt((u + .01) / (v + .01)) * g; u = .9 * u + .1 * d * d"
ADADELTA += "; w -= 0.1 * d"
RMSPROP = "v = 0.9 * v + 0.1 * g * g; m = 0.5 * m + 0.1 * g / sqrt(v + 0.01); w -= m"
FTRL = (
    "m += g - (sqrt(v + g * g) - sqrt(v)) / 0.1 * w; v += g * g; "
    "w = where(abs(m) > 0.5, (0.5 * sign(m) - m) / (sqrt(v) / 0.1 + 0.4), 0)"
)
DUAL_AVERAGING = (
    "m += g; v += g * g; w = -0.1 * sign(m) * maximum(abs(m) - 0.4, 0) / (0.06 + sqrt(v))"
)
CENTERED = (
    "m = .9 * m + .1 * g; v = .9 * v + .1 * g * g; u = .5 * u + .1 * g / sqrt(v - m * m + 9)"
    "; w -= u"
)
BETAS = "0.1, 0.9, 0.8, 0.01"

DENSE = {
    "ops.ApplyGradientDescent()(w, 0.1, g)": "w -= 0.1 * g",
    "ops.ApplyProximalGradientDescent()(w, 0.1, 4, 0.2, g)": f"r = 0.1; w -= r * g; {SHRUNK}",
    "ops.ApplyMomentum()(w, m, Tensor([0.1]), g, 0.9)": "m = 0.9 * m + g; w -= 0.1 * m",
    "ops.FusedWeightScaleApplyMomentum()(0.2, 0.5, w, m, 0.1, g, 0.9)": (
        "m = 0.9 * m + (g + 0.2 * w) * 0.5; w -= 0.1 * m"
    ),
    "ops.ApplyKerasMomentum(use_nesterov=True)(w, m, 0.1, g, 0.9)": (
        "m = 0.9 * m - 0.1 * g; w += 0.9 * m - 0.1 * g"
    ),
    "ops.SGD(0.3, 0.2)(w, g, 0.1, m, 0.9, u)": "m = g + 0.2 * w; w -= 0.1 * m; u *= 0",
    "ops.SGD(0.3)(w, g, 0.1, m, 0.9, u * 0)": "m = 0.9 * m + 0.7 * g; w -= 0.1 * m",
    "ops.SGD(0.3)(w, g, 0.1, m, 0.0, u)": "w -= 0.1 * g",
    f"ops.Adam()(w, m, v, 0.5, 0.6, {BETAS}, g)": ADAM,
    f"ops.assign_add(w, ops.AdamNoUpdateParam()(m, v, 0.5, 0.6, {BETAS}, g))": ADAM,
    f"ops.AdamWeightDecay()(w, m, v, {BETAS}, 0.2, g)": DECAYED,
    f"ops.FusedCastAdamWeightDecay()(w, m, v, {BETAS}, 0.2, g * 2, 2.0)": DECAYED,
    f"ops.ApplyAdamWithAmsgradV2()(w, m, v, u, 0.5, 0.6, {BETAS}, g)": AMSGRAD,
    "ops.ApplyAdamWithAmsgrad(0.9, 0.8, 0.01)(w, m, v, u, 0.5, 0.6, 0.1, g)": AMSGRAD,
    f"ops.ApplyAdaMax()(w, m, v, 0.5, {BETAS}, g)": (
        "m = 0.9 * m + 0.1 * g; v = maximum(0.8 * v, abs(g)); w -= 0.2 * m / (v + 0.01)"
    ),
    "ops.ApplyAdadelta()(w, v, u, 0.1, 0.9, 0.01, g)": ADADELTA,
    "ops.ApplyAdagrad()(w, v, 0.1, g)": ADAGRAD,
    "ops.ApplyAdagradV2(0.5, False)(w, v, 0.1, g)": "w -= 0.1 * g / (sqrt(v) + 0.5)",
    "ops.ApplyAdagradDA()(w, m, v, g, 0.1, 0.2, 0.3, Tensor(2))": DUAL_AVERAGING,
    "ops.ApplyProximalAdagrad()(w, v, 0.1, 4, 0.2, g)": PROXIMAL,
    "ops.ApplyFtrl()(w, v, m, g, 0.1, 0.5, 0.2, -0.5)": FTRL,
    "ops.ApplyRMSProp()(w, v, m, 0.1, g, 0.9, 0.5, 0.01)": RMSPROP,
    "ops.ApplyCenteredRMSProp()(w, m, v, u, g, 0.1, 0.9, 0.5, 9.0)": CENTERED,
    "ops.ApplyAddSign()(w, m, 0.1, 1.0, 0.7, 0.9, g)": (
        "m = 0.9 * m + 0.1 * g; w -= 0.1 * (1 + 0.7 * sign(g * m)) * g"
    ),
    "ops.ApplyPowerSign()(w, m, 0.1, 2.0, 0.7, 0.9, g)": (
        "m = 0.9 * m + 0.1 * g; w -= 0.1 * exp(1.4 * sign(g * m)) * g"
    ),
    "ops.assign(m, ops.LARSUpdate(0.5, 0.3, True)(w, g, 4.0, 9.0, 0.25, 0.2))": (
        "m = (g + 0.25 * w) * 0.3 * 2 / (3 + 0.5 + 0.5) / 0.2"
    ),
}

SPARSE = {
    "ops.SparseApplyMomentum(use_nesterov=True)(w, m, 0.1, g, i, 0.9)": (
        "m = 0.9 * m + g; w -= 0.1 * (g + 0.9 * m)"
    ),
    "ops.SparseApplyProximalGradientDescent()(w, 0.1, 4, 0.2, g, i)": (
        f"r = 0.1; w -= r * g; {SHRUNK}"
    ),
    "ops.SparseApplyAdagradDA()(w, m, v, g, i, 0.1, 0.2, 0.3, Tensor(2))": DUAL_AVERAGING,
    "ops.SparseApplyCenteredRMSProp()(w, m, v, u, 0.1, 0.9, 0.5, 9.0, g, i)": CENTERED,
    "ops.SparseApplyProximalAdagrad()(w, v, 0.1, 4, 0.2, g, i)": PROXIMAL,
    "ops.FusedSparseProximalAdagrad()(w, v, 0.1, 4, 0.2, g, i)": PROXIMAL,
    "ops.SparseApplyAdagrad(0.1)(w, v, g, i)": ADAGRAD,
    "ops.SparseApplyAdagradV2(0.1, 0.5)(w, v, g, i)": "v += g * g; w -= 0.1 * g / sqrt(v + 0.5)",
    "ops.SparseApplyAdadelta(0.01)(w, v, u, 0.1, 0.9, g, i)": ADADELTA,
    "ops.SparseApplyRMSProp(0.9, 0.5, 0.01)(w, v, m, 0.1, g, i)": RMSPROP,
    "ops.SparseApplyFtrl(0.1, 0.5, 0.2, -0.5)(w, v, m, g, i)": FTRL,
    "ops.FusedSparseFtrl(0.1, 0.5, 0.2, -0.5)(w, v, m, g, i)": FTRL,
    "ops.SparseApplyFtrlV2(0.1, 0.5, 0.2, 0.3, -0.5)(w, v, m, g, i)": f"m += 0.6 * w; {FTRL}",
    f"ops.FusedSparseLazyAdam()(w, m, v, 0.5, 0.6, {BETAS}, g, i)": ADAM,
}
INDICES = [2, 0, 2, 2]


def ours(source, dtype=ms.float64, **others):
    tensors = {name: Parameter(Tensor(array, dtype), name) for name, array in ARRAYS.items()}
    eval(
        source, {"ops": ops, "Tensor": Tensor, "i": Tensor(INDICES, ms.int32), **tensors, **others}
    )
    return np.array([tensors[name].asnumpy() for name in "wmvu"])


def expected(formula, **others):
    values = {**vars(np), **{name: array.copy() for name, array in ARRAYS.items()}, **others}
    exec(formula, values)
    return np.array([values[name] for name in "wmvu"])


def summed():
    dense = np.zeros((4, 3))
    np.add.at(dense, INDICES, ARRAYS["g"])
    return dense


@pytest.mark.parametrize(("dtype", "tolerance"), [(ms.float64, 1e-7), (ms.float16, 1e-2)])
@pytest.mark.parametrize("source", DENSE)
def test_dense(source, dtype, tolerance):
    assert_allclose(ours(source, dtype), expected(DENSE[source]), tolerance, tolerance)


@pytest.mark.parametrize("source", SPARSE)
def test_sparse_sums_repeated_rows_and_leaves_the_others(source):
    wanted = expected(SPARSE[source], g=summed())
    wanted[:, [1, 3]] = expected("")[:, [1, 3]]
    assert_allclose(ours(source), wanted, 1e-7)
    assert_allclose(ours(source, g=ops.zeros((0, 3)), i=ops.zeros(0, ms.int32)), expected(""), 0)
    for error, indices in (IndexError, [0, 1, 2, 4]), (ValueError, [0]), (TypeError, [0.0] * 4):
        with pytest.raises(error):
            ours(source, i=Tensor(indices))


def test_sparse_adam_decays_every_row():
    source = f"ops.FusedSparseAdam()(w, m, v, 0.5, 0.6, {BETAS}, g, i)"
    assert_allclose(ours(source), expected(ADAM, g=summed()), 1e-7)


def test_sparse_rmsprop_averages_only_where_there_is_a_gradient():
    gradient = ARRAYS["g"] * [1, 0, 1]
    found = ours(
        "ops.SparseApplyRMSProp(0.9, 0.5, 0.01)(w, v, m, 0.1, g, i)",
        g=Tensor(gradient),
        i=Tensor([0, 1, 2, 3]),
    )
    wanted = expected(RMSPROP, g=gradient)
    wanted[2, :, 1] = ARRAYS["v"][:, 1]
    assert_allclose(found, wanted, 1e-7)


@pytest.mark.parametrize("source", [*DENSE, *SPARSE])
def test_integer_weights_are_refused(source):
    with pytest.raises(TypeError, match="float"):
        ours(source, ms.int32)


@pytest.mark.parametrize("source", DENSE)
def test_a_gradient_of_another_shape_is_refused(source):
    with pytest.raises(ValueError):
        ours(source, g=ops.ones(3, ms.float64))


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (f"ops.Adam()(w, m, v, 1, 0.6, {BETAS}, g)", "'Adam', 'beta1_power'"),
        (f"ops.Adam()(w, m, v, 0.5, 2.0, {BETAS}, g)", "'Adam', 'beta2_power'"),
        (f"ops.ApplyAdaMax()(w, m, v, 1.0, {BETAS}, g)", "'ApplyAdaMax', 'beta1_power'"),
    ],
)
def test_powers_that_give_no_correction_are_refused(source, named):
    with pytest.raises(ValueError, match=named):
        ours(source)
