"""The primitives of `ops.auto_generate`, which take all their arguments by position."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from sporeling import Tensor, mint, ops

X = np.array([[3.0, 1.0, 2.0, 0.0], [0.5, 4.0, -1.0, 6.0]], np.float32)
MEAN, SCALE = X.mean(1, keepdims=True), (X.var(1, keepdims=True) + 0.1) ** -0.5
COLUMNS = np.array([[1], [3]])
PUT = np.eye(4, dtype=np.float32)[[1, 3]]
TOTAL = (np.square(2 * X).mean(1, keepdims=True) + 0.1) ** -0.5
SIGMOID = 1 / (1 + np.exp(-X[:, :2]))

CASES = {
    "AddExt()(x, x, 2)": 3 * X,
    "Addmm()(x, x, ops.eye(4), 2, 3)": 5 * X,
    "AddRmsNorm()(x, x, ops.ones(4), 0.1)": (2 * X * TOTAL, TOTAL, 2 * X),
    "Arange()(1, 7, 2, ms.float32)": [1, 3, 5],
    "BatchNormExt()(x.T, None, None, None, None, True, 0.1, 0.1)": (
        ((X - MEAN) * SCALE).T, MEAN[:, 0], SCALE[:, 0],
    ),
    "Chunk()(x, 2, 1)": (X[:, :2], X[:, 2:]),
    "ConstantPadND()(x, (1, 0), 9.0)": np.pad(X, [(0, 0), (1, 0)], constant_values=9),
    "Convolution()(x[None], ops.ones((1, 2, 1)), None, 2)[0]": X.sum(0, keepdims=True)[:, ::2],
    "CumsumExt()(x, 1, ms.float64)": X.cumsum(1),
    "DivMods()(x, 2, 'floor')": X // 2,
    "EinsumExt()('ij,kj', [x, x])": X @ X.T,
    "EluExt(2.0)(x)": np.where(X > 0, X, 2 * np.expm1(X)),
    "Embedding()(columns, x.T)": X.T[COLUMNS],
    "FmodScalar()(x, 2)": np.fmod(X, 2),
    "GroupNorm()(x, 1, None, None, 0.1)": ((X - MEAN) * SCALE, MEAN, SCALE),
    "IndexFillScalar()(x, 1, columns[0], 0.0)": X * (1 - PUT[0]),
    "IndexSelect()(x, 1, columns[:, 0])": X[:, [1, 3]],
    "InplaceCopy()(x, 2 * x), x": (2 * X, 2 * X),
    "InplaceSiLU()(x), x": (X / (1 + np.exp(-X)),) * 2,
    "LayerNormExt()(x, (4,), None, None, 0.1)": ((X - MEAN) * SCALE, MEAN, SCALE),
    "LogSigmoid()(x)[0]": -np.logaddexp(0, -X),
    "MaxDim()(x, 1)": (X.max(1), X.argmax(1)),
    "NonZeroExt()(x)": np.nonzero(X),
    "OneHotExt(0)(columns[:, 0], -1, Tensor(2.0), Tensor(0.0))": 2 * PUT.T,
    "ReflectionPad1D()(x, (1, 2))": np.pad(X, [(0, 0), (1, 2)], "reflect"),
    "RepeatInterleaveInt()(x, 2, 1, None)": X.repeat(2, 1),
    "Scatter()(x, 1, columns, ops.ones((2, 1)), 'add'), x": (X + PUT, X),
    "ScatterValue()(x, 1, columns, 0.0)": X * (1 - PUT),
    "SliceExt()(x, -1, 1, 4, 2)": X[:, 1::2],
    "SortExt()(x, 1, True, True)": (-np.sort(-X), np.argsort(-X)),
    "SplitWithSize()(x, split_size=(1, 3), dim=1)": (X[:, :1], X[:, 1:]),
    "StackExt(1)((x, -x))": np.stack([X, -X], 1),
    "Std()(x, 1, 0, True)": X.std(1, keepdims=True),
    "Swiglu()(x, 1)": X[:, :2] * SIGMOID * X[:, 2:],
    "SwigluGrad()(ops.ones((2, 2)), x, 1)[:, 2:]": X[:, :2] * SIGMOID,
    "TopkExt()(x, 1, 1, False)": (X.min(1, keepdims=True), X.argmin(1, keepdims=True)),
    "TrilExt()(x, 1)": np.tril(X, 1),
    "Unique2()(x > 2)": np.unique(X > 2, return_inverse=True, return_counts=True),
    "ZerosLikeExt()(x, ms.int32)": 0 * X,
    "sum_ext(x, 1, True)": X.sum(1, keepdims=True),
    "add_ext_op(x, x, 3)": 4 * X,
}  # fmt: skip


@pytest.mark.parametrize("call", CASES)
def test_values(call):
    names = {"ms": ms, "ops": ops, "Tensor": Tensor, "x": Tensor(X), "columns": Tensor(COLUMNS)}
    found, expected = eval(f"ops.auto_generate.{call}", names), CASES[call]
    if not isinstance(expected, tuple):
        found, expected = (found,), (expected,)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == np.shape(theirs) or call.startswith("Unique")
        assert_allclose(ours.asnumpy().ravel(), np.ravel(theirs), 1e-5, 1e-6)


def test_they_shard_differentiate_and_refuse_an_input_too_many():
    outer = ops.auto_generate.Outer().shard(((1,), (1,)))
    assert ms.grad(lambda x: outer(x, Tensor([1.0, 2.0])))(ops.ones(2)).tolist() == [3, 3]
    with pytest.raises(TypeError, match="'Outer'"):
        outer(ops.ones(2), ops.ones(2), 3)


def test_a_seed_and_an_offset_stand_for_a_generators_draw():
    generator, x = ms.Generator().manual_seed(-5), ops.ones(1000, ms.float64)
    seed, offset = generator._step(1)
    expected = mint.rand(1000, generator=ms.Generator().manual_seed(-5), dtype=ms.float64).tolist()
    assert ops.auto_generate.RandExt()((1000,), seed, offset, ms.float64).tolist() == expected
    assert ops.auto_generate.RandLikeExt()(x, seed, offset).tolist() == expected
    assert ops.auto_generate.RandLikeExt()(x, *generator._step(1)).tolist() != expected
    dropped, kept = ops.auto_generate.DropoutExt()(x, 0.75, seed, offset)
    assert dropped.tolist() == (4 * kept.double()).tolist() and 200 < kept.sum() < 300
    assert (
        ops.auto_generate.FuncDropoutExt()(x, 0.75, True, False, seed, offset).equal(dropped).all()
    )
    images = ops.ones((1, 100, 2, 2))
    ops.auto_generate.Dropout2dExt()(images, 0.5, True, True, seed, offset)
    assert set(images.sum((0, 2, 3)).tolist()) == {0, 8}
    assert ops.auto_generate.InplaceUniform()(x, 0, 1, seed, offset).tolist() == expected


@pytest.mark.parametrize("amsgrad", [False, True])
def test_a_step_of_adamw(amsgrad):
    w, m, v, peak, g = map(Tensor, ([1.0], [0.5], [0.25], [4.0], [2.0]))
    ops.auto_generate.AdamW()(w, m, v, peak, g, Tensor(2.0), 0.1, 0.5, 0.75, 0.2, 0.01, amsgrad)
    mean, square = 1.25, 0.75 * 0.25 + 1
    divisor = np.sqrt((4 if amsgrad else square) / (1 - 0.75**2)) + 0.01
    expected = [0.98 - 0.1 * mean / 0.75 / divisor, mean, square]
    assert_allclose([w.item(), m.item(), v.item()], expected, 1e-6)
