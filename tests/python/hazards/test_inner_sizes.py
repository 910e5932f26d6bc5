"""Compositions hold no value that is far larger than their inputs and results."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from sporeling import Tensor, _core, ops
from sporeling.ops import _in_blocks


class Sizes:
    """Sees the largest result of a kernel."""

    largest = 0

    def before_op(self, name):
        pass

    def after_op(self, name, inputs, outputs):
        self.largest = max([self.largest, *(x.size for x in outputs)])


def distances(x, w):
    return np.linalg.norm(x[:, None] - w, axis=-1)


def hinges(x, w):
    return np.maximum(1 - x[:, :2, None] + x[:, None, 2:], 0).sum((1, 2)) / x.shape[1]


SIDE = 64
TARGETS = np.tile([0, 1] + [-1] * (SIDE - 2), (SIDE, 1))
CASES = {
    "cdist": (ops.cdist, distances),
    "cdist 3": (
        lambda x, w: ops.cdist(x, w, 3.0),
        lambda x, w: np.linalg.norm(x[:, None] - w, 3, -1),
    ),
    "pdist": (lambda x, w: ops.pdist(x), lambda x, w: distances(x, x)[np.triu_indices(SIDE, 1)]),
    "einsum": (lambda x, w: ops.einsum("ab,cd,bc->ad", x, x, w), lambda x, w: x @ w @ x),
    "broadcast": (lambda x, w: ops.einsum("abc,abc->ab", x[:, None], w[None]), np.inner),
    "vecdot": (lambda x, w: ops.vecdot(x[:, None], w), np.inner),
    "cosine": (
        lambda x, w: ops.cosine_similarity(x[:, None], w[None], -1),
        lambda x, w: x @ w.T / np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(w, axis=1)),
    ),
    "bidense": (
        lambda x, w: ops.bidense(x, x[:, :1], w[..., None]),
        lambda x, w: x @ w.T * x[:, :1],
    ),
    "multilabel": (lambda x, w: ops.multilabel_margin_loss(x, Tensor(TARGETS), "none"), hinges),
}


@contextlib.contextmanager
def observed():
    previous = _core.swap_observer(sizes := Sizes())
    try:
        yield sizes
    finally:
        _core.swap_observer(previous)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_no_inner_value_has_three_long_axes(case, monkeypatch):
    function, reference = case
    monkeypatch.setattr(_in_blocks, "_BLOCK_ELEMENTS", 2 * SIDE**2)
    x, w, dx, dw = np.random.default_rng(0).standard_normal((4, SIDE, SIDE))
    with observed() as sizes:
        result, (of_x, of_w) = ms.value_and_grad(function, (0, 1))(Tensor(x), Tensor(w))
    assert SIDE**2 <= sizes.largest < SIDE**3 / 8
    assert_allclose(result.asnumpy(), reference(x, w), atol=1e-9)
    ahead, behind = (reference(x + h * dx, w + h * dw).sum() for h in (1e-7, -1e-7))
    slope = np.vdot(of_x.asnumpy(), dx) + np.vdot(of_w.asnumpy(), dw)
    assert_allclose(slope, (ahead - behind) / 2e-7, 1e-4)


def test_thin_systems_never_square_their_long_side():
    x = np.random.default_rng(0).standard_normal((3, 200))
    x[1, ::7] = 0
    dense = np.diag(x[0, :-1], 1) + np.diag(x[1]) + np.diag(x[2, 1:], -1)
    with observed() as sizes:
        solved = ops.TridiagonalSolve()(Tensor(x), Tensor(x.T))
        ridge = ops.MatrixSolveLs()(Tensor(x), Tensor(np.eye(3)), Tensor(0.5))
        wide, tall = (ms.grad(ops.pinv)(Tensor(a)) for a in (x, x.T))
    assert sizes.largest <= 4 * x.size
    assert_allclose(dense @ solved.asnumpy(), x.T, atol=1e-6)
    assert_allclose(ridge.asnumpy(), np.linalg.solve(x.T @ x + np.eye(200) / 2, x.T), atol=1e-9)
    assert_allclose(wide.asnumpy(), tall.asnumpy().T, atol=1e-12)
