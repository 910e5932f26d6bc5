"""Factorisations at sizes that are split into panels, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from sporeling import Tensor, _core, ops

KINDS = pytest.mark.parametrize("is_complex", [False, True])


def drawn(shape, is_complex=False):
    x, y = np.random.default_rng(shape).standard_normal((2, *shape))
    return x + 1j * y if is_complex else x


def check(found, expected):
    assert_allclose(found.asnumpy(), expected, 1e-9, 1e-10 * np.abs(expected).max())


@KINDS
@pytest.mark.parametrize("size", [17, 33, 150])
def test_square_systems(size, is_complex):
    a, b = drawn((2, size, size), is_complex), drawn((2, size, 300), is_complex)
    check(ops.matrix_solve(Tensor(a), Tensor(b)), np.linalg.solve(a, b))
    for found, expected in zip(ops.slogdet(Tensor(a)), np.linalg.slogdet(a), strict=True):
        check(found, expected)
    definite = a @ a.conj().swapaxes(1, 2) + np.eye(size)
    check(ops.cholesky(Tensor(definite)), np.linalg.cholesky(definite))
    for lower, triangle in (True, np.tril), (False, np.triu):
        found = _core.solve_triangular(Tensor(definite), Tensor(b), lower)
        check(found, np.linalg.solve(triangle(definite), b))


def test_a_fault_in_a_late_panel_is_found():
    a = np.diag([1.0] * 90 + [0] + [1] * 9)
    with pytest.raises(ValueError, match="singular"):
        ops.inverse(Tensor(a))
    with pytest.raises(RuntimeError, match="positive definite"):
        ops.cholesky(Tensor(a))


@KINDS
@pytest.mark.parametrize("shape", [(17, 17), (150, 150), (200, 70), (70, 200), (9, 40), (300, 5)])
def test_rectangles(shape, is_complex):
    a = drawn(shape, is_complex)
    for mode in "reduced", "complete":
        q, r = (x.asnumpy() for x in ops.qr(Tensor(a), mode))
        assert_allclose(q @ np.triu(r), a, atol=1e-12)
        assert_allclose(q.conj().T @ q, np.eye(q.shape[1]), atol=1e-13)
    s, u, v = (x.asnumpy() for x in ops.svd(Tensor(a)))
    assert_allclose(u * s @ v.conj().T, a, atol=1e-11)
    check(ops.svd(Tensor(a), compute_uv=False), np.linalg.svd(a, compute_uv=False))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("condition", [1, 7, 1e4, 1e6, np.inf])
@pytest.mark.parametrize("shape", [(40, 40), (100, 33), (33, 100)])
def test_singular_values_keep_their_digits_at_any_condition(shape, condition, dtype):
    u, _, vt = np.linalg.svd(drawn(shape), full_matrices=False)
    a = (u * np.linspace(1, 1 / condition, min(shape)) @ vt).astype(dtype)
    s, u, v = (x.asnumpy().astype(float) for x in ops.svd(Tensor(a)))
    rounding = max(4 * np.finfo(dtype).eps, 1e-13)
    assert_allclose(s, np.linalg.svd(a.astype(float), compute_uv=False), rounding, 1e-14)
    assert_allclose(u * s @ v.T, a, atol=rounding)
    for vectors in u, v:
        assert_allclose(vectors.T @ vectors, np.eye(len(s)), atol=rounding)


def test_householder_vectors_are_lapacks():
    a, b = drawn((200, 150)), drawn((200, 7))
    (vectors, scales), _ = linalg.qr(a, mode="raw")
    for found, expected in zip(ops.geqrf(Tensor(a)), (vectors, scales), strict=True):
        check(found, expected)
    q, factors = linalg.qr(a)[0], (Tensor(vectors), Tensor(scales))
    check(ops.orgqr(*factors), q[:, :150])
    check(ops.ormqr(*factors, Tensor(b), transpose=True), q.T @ b)


@KINDS
def test_eigenvalues_with_and_without_vectors(is_complex):
    a = drawn((60, 60), is_complex)
    values, vectors = (x.asnumpy() for x in ops.eig(Tensor(a)))
    assert_allclose(a @ vectors, vectors * values, atol=1e-11)
    assert_allclose(np.linalg.norm(vectors, axis=0), 1)
    gaps = np.abs(ops.eigvals(Tensor(a)).asnumpy()[:, None] - np.linalg.eigvals(a))
    assert gaps.min(0).max() < 1e-10
    hermitian = a + a.conj().T
    check(ops.Eigh(compute_eigenvectors=False)(Tensor(hermitian)), np.linalg.eigvalsh(hermitian))
    check(ops.matrix_exp(Tensor(a)), linalg.expm(a))


def awkward_matrices(size):
    a, steps = drawn((size, size)), np.arange(size)
    grades = np.geomspace(1, 1e-40, size)
    beside = np.eye(size, k=1) + np.eye(size, k=-1)
    return {
        "plain": a,
        "huge": a * 1e200,
        "tiny": a * 1e-200,
        "zero": a * 0,
        "rank one": np.ones_like(a),
        "clustered": np.eye(size) + a * 1e-9,
        "cyclic": np.roll(np.eye(size), 1, 0),
        "triangular": np.triu(a) + np.diag(steps),
        "skew": np.triu(a) - np.triu(a).T + np.eye(size),
        "in blocks": a * (steps[:, None] // 23 == steps // 23),
        "graded": a * grades * grades[:, None],
        "rising": a * grades[::-1] * grades[::-1, None],
        "close pairs": np.diag(abs(steps - size // 2)) + beside,
    }


@pytest.mark.parametrize("size", [16, 67, 150])
@pytest.mark.parametrize("name", awkward_matrices(2))
def test_eigenpairs_of_awkward_matrices(name, size):
    a = awkward_matrices(size)[name]
    error = 1e-13 * size * np.abs(a).max()
    values, vectors = (x.asnumpy() for x in ops.eig(Tensor(a)))
    assert_allclose(a @ vectors, vectors * values, 0, error)
    assert_allclose(np.linalg.norm(vectors, axis=0), 1)
    for found in values, ops.eigvals(Tensor(a)).asnumpy():
        gaps = np.abs(found[:, None] - np.linalg.eigvals(a))
        assert max(gaps.min(0).max(), gaps.min(1).max()) <= error

    symmetric = np.tril(a) + np.tril(a, -1).T
    values, vectors = (x.asnumpy() for x in ops.Eigh()(Tensor(a)))
    assert_allclose(values, np.linalg.eigvalsh(symmetric), 0, error)
    assert_allclose(symmetric @ vectors, vectors * values, 0, error)
    assert_allclose(vectors.T @ vectors, np.eye(size), 0, 1e-13)


@pytest.mark.parametrize("solver", [ops.eig, ops.Eigh()])
def test_large_eigenproblems_pass_nan_on(solver):
    a = drawn((70, 70))
    a[9, 3] = np.nan
    assert all(np.isnan(x.asnumpy()).all() for x in solver(Tensor(a)))
