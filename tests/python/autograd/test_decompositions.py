"""Gradients of decompositions at ties and at complex points, and of results beside the main one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sporeling.ops.operations import _grad_ops as G

import sporeling as ms
from sporeling import Tensor, ops


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def differences(function, x, step=1e-6):
    """The gradient of a function of an array, as d/dx + i d/dy where that is complex."""
    result = np.zeros_like(x)
    for at in np.ndindex(x.shape):
        for direction in (1, 1j) if np.iscomplexobj(x) else (1,):
            moved = np.zeros_like(x)
            moved[at] = step * direction
            result[at] += direction * (function(x + moved) - function(x - moved)) / (2 * step)
    return result


def check(function, x, dtype=None, tolerance=1e-6):
    def total(x):
        y = function(x)
        y = ops.view_as_real(y) if y.dtype.is_complex else y
        return (y * Tensor(normal(*y.shape, seed=5), y.dtype)).sum()

    expected = differences(lambda x: total(Tensor(x)).item(), x)
    assert_allclose(ms.grad(total)(Tensor(x, dtype)).asnumpy(), expected, atol=tolerance)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def of_singular_values(f):
    def function(x):
        s, u, v = ops.svd(x)
        return (u * f(s)[..., None, :] if f else u) @ adjoint(v)

    return function


def of_eigenvalues(f):
    def function(x):
        values, vectors = ops.Eigh()(x + adjoint(x))
        return vectors * f(values)[..., None, :] @ adjoint(vectors)

    return function


def leading_plane(x):
    u = ops.svd(x)[1][..., :2]
    return u @ adjoint(u)


def with_values(*values):
    turn = np.linalg.qr(normal(len(values), len(values)))[0]
    return turn * values @ turn.T


SMOOTH = {
    "polar": of_singular_values(None),
    "rebuilt": of_singular_values(lambda s: s),
    "cubed": of_singular_values(lambda s: s**3),
    "root": of_eigenvalues(ops.sqrt),
    "exponential": of_eigenvalues(lambda s: ops.exp(-s)),
    "nuclear": lambda x: ops.svd(x, compute_uv=False).sum(),
}
TIED = {
    "identity": np.eye(3),
    "pair": with_values(2, 2, 1),
    "two pairs": with_values(1, 1, 1.5, 1.5),
    "batch": np.stack([np.eye(2) * 2, with_values(1, 2)]),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(ms.float64, 1e-6), (ms.float32, 2e-4)])
@pytest.mark.parametrize("x", TIED.values(), ids=TIED)
@pytest.mark.parametrize("function", SMOOTH.values(), ids=SMOOTH)
def test_smooth_results_have_gradients_at_equal_values(function, x, dtype, tolerance):
    check(function, x, dtype, tolerance)


def test_the_space_of_equal_values_has_a_gradient():
    check(leading_plane, with_values(3, 3, 1, 1))
    check(SMOOTH["polar"], np.eye(4, 2))
    check(SMOOTH["cubed"], np.eye(2, 3) * (1 + 1j))


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: ops.svd(x)[1][0, 1], np.eye(2)),
        (lambda x: SMOOTH["rebuilt"](x)[0, 1], np.eye(2)),
        (lambda x: SMOOTH["rebuilt"](x).sum(), np.diag([1.0, 0, 0])),
        (lambda x: of_eigenvalues(ops.log)(x).sum(), np.eye(2) / 2),
        (lambda x: ops.qr(x, "complete")[0][2, 3], normal(4, 2)),
    ],
)
def test_a_gradient_that_is_not_determined_raises(function, x):
    with pytest.raises(RuntimeError, match="gradient cannot be found"):
        ms.grad(function)(Tensor(x))


@pytest.mark.parametrize(
    "square", [lambda x: ops.qr(x, "complete")[0], lambda x: ops.svd(x, True)[1]]
)
def test_the_added_columns_follow_the_others(square):
    check(lambda x: (rest := square(x)[:, 2:]) @ rest.T, normal(4, 2))
    check(square, normal(3, 2))


def positive(z):
    return z @ z.conj().T + 1


Z = normal(3, 3) + 1j * normal(3, 3, seed=1)
COMPLEX = {
    "det": (ops.det, np.linalg.det),
    "sign": (lambda z: ops.slogdet(z)[0], lambda z: np.linalg.slogdet(z)[0]),
    "logarithm": (lambda z: ops.slogdet(z)[1], lambda z: np.linalg.slogdet(z)[1]),
    "inverse": (ops.MatrixInverse(True), lambda z: np.linalg.inv(z).conj().T),
    "solve": (lambda z: ops.matrix_solve(z, z.T, True), lambda z: np.linalg.solve(z.conj().T, z.T)),
    "triangle": (
        lambda z: ops.MatrixTriangularSolve(True, True)(z, z),
        lambda z: np.linalg.solve(np.tril(z).conj().T, z),
    ),
    "cholesky": (
        lambda z: ops.cholesky(positive(z), True),
        lambda z: np.linalg.cholesky(positive(z)).conj().T,
    ),
    "cholesky_solve": (
        lambda z: ops.cholesky_solve(z, ops.cholesky(positive(z))),
        lambda z: np.linalg.solve(positive(z), z),
    ),
    "pinv": (lambda z: ops.pinv(z[:2]), lambda z: np.linalg.pinv(z[:2])),
    "lstsq": (lambda z: ops.lstsq(z[:, :2], z), lambda z: np.linalg.pinv(z[:, :2]) @ z),
    "q": (lambda z: ops.qr(z[:, :2])[0], lambda z: np.linalg.qr(z[:, :2])[0]),
    "r": (lambda z: ops.qr(z[:2])[1], lambda z: np.linalg.qr(z[:2])[1]),
    "svd": (lambda z: SMOOTH["cubed"](z[:2]), lambda z: z[:2] @ z[:2].conj().T @ z[:2]),
    "eigh": (of_eigenvalues(ops.square), lambda z: np.linalg.matrix_power(z + z.conj().T, 2)),
    "norm": (lambda z: ops.matrix_norm(z, "nuc"), lambda z: np.linalg.norm(z, "nuc")),
    "cond": (ops.cond, np.linalg.cond),
    "exponential": (lambda z: ops.det(ops.matrix_exp(z)), lambda z: np.exp(np.trace(z))),
}


@pytest.mark.parametrize("case", COMPLEX.values(), ids=COMPLEX)
def test_complex_matrices(case):
    function, reference = case
    assert_allclose(function(Tensor(Z)).asnumpy(), reference(Z), atol=1e-10)
    narrow = function(Tensor(Z, ms.complex64))
    assert narrow.dtype == (ms.complex64 if np.iscomplexobj(reference(Z)) else ms.float32)
    check(function, Z, tolerance=1e-5)


@pytest.mark.parametrize(
    ("name", "function", "of_output"),
    [
        ("Asin", np.arcsin, False),
        ("Atan", np.arctan, False),
        ("Asinh", np.arcsinh, True),
        ("Acosh", np.arccosh, True),
        ("Sqrt", np.sqrt, True),
        ("Rsqrt", lambda z: z**-0.5, True),
        ("Reciprocal", np.reciprocal, True),
        ("Tanh", np.tanh, True),
        ("Sigmoid", lambda z: 1 / (1 + np.exp(-z)), True),
    ],
)
def test_gradient_primitives_conjugate(name, function, of_output):
    z, g = Z[0], Z[1]
    found = getattr(G, f"{name}Grad")()(Tensor(function(z) if of_output else z), Tensor(g))
    assert_allclose(found.asnumpy(), differences(lambda z: np.vdot(g, function(z)).real, z), 1e-6)


def test_the_gradient_of_pdist_uses_the_given_distances():
    found = G.PdistGrad()(Tensor([2.0]), Tensor([[5.0, 12], [0, 0]]), Tensor([4.0]))
    assert_allclose(found.asnumpy(), [[2.5, 6], [-2.5, -6]])


ONES = Tensor(np.ones(4))
BESIDE = {
    "batch": lambda x: ops.stack(ops.BatchNorm(True)(x, ONES, ONES, ONES * 0, ONES * 1)[1:]),
    "layer": lambda x: ops.stack(ops.LayerNorm()(x, ONES, ONES)[1:]),
    "added": lambda x: ops.stack(ops.add_layer_norm(x, x, ONES, ONES)[1:3]),
    "instance": lambda x: ops.stack(
        ops.InstanceNorm()(x.T[None], ONES, ONES, ONES * 0, ONES * 1)[1:]
    ),
    "rms": lambda x: ops.rms_norm(x, ONES)[1],
    "iou": lambda x: ops.iou(x + Tensor([0, 0, 9, 9]), Tensor(np.array([[1.0, 1, 8, 7]]))),
    "flash": lambda x: ops.stack(ops.FlashAttentionScore(2)(x[None], x[None], x[None])[:2]),
}


@pytest.mark.parametrize("function", BESIDE.values(), ids=BESIDE)
def test_statistics_are_no_constants(function):
    check(function, normal(3, 4))
