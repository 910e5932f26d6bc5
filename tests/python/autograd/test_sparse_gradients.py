"""Lookups give their tables rows, which stand for the dense gradient wherever one is needed."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import Parameter, RowTensor, Tensor, _core, mint, nn, ops

lookup = ops.SparseGatherV2()


def table(height=10, width=2, dtype=ms.float32):
    return Parameter(Tensor(np.random.default_rng(0).normal(size=(height, width)), dtype), "table")


def rows_of(g):
    assert type(g) is RowTensor
    return g.indices.tolist(), g.values.tolist()


def seven_twice():
    """Row 7 of 10, looked up with the gradients 3 and 4."""
    w = table(10, 1)
    return ms.grad(lambda: lookup(w, Tensor([7, 7]), 0)[:, 0] * Tensor([3.0, 4.0]), None, w)()


def summed(ids, values, height):
    total = np.zeros((height, *values.shape[ids.ndim :]))
    np.add.at(total, ids, values)
    return total


@pytest.fixture
def stays_sparse(monkeypatch):
    monkeypatch.setattr(RowTensor, "to_dense", lambda self: pytest.fail("The zeros were filled in"))


@pytest.mark.parametrize("dtype", [ms.float32, ms.float64, ms.float16, ms.bfloat16])
@pytest.mark.parametrize("index_dtype", [ms.int32, ms.int64, ms.int16])
@pytest.mark.parametrize(
    "layer",
    [
        lambda dtype: nn.EmbeddingLookup(50, 3, dtype=dtype),
        lambda dtype: nn.EmbeddingLookup(50, 3, target="DEVICE", dtype=dtype),
        lambda dtype: mint.nn.Embedding(50, 3, sparse=True, dtype=dtype),
    ],
)
def test_rows_are_the_dense_gradient(layer, index_dtype, dtype):
    net, random = layer(dtype), np.random.default_rng(1)
    ids, sens = random.integers(0, 50, (6, 7)), random.integers(-9, 9, (6, 7, 3))
    gradient = ms.grad(net, None, net.trainable_params(), sens_param=True)
    (g,) = gradient(Tensor(ids, index_dtype), Tensor(sens, dtype))
    distinct, expected = np.unique(ids), summed(ids, sens, 50)
    assert rows_of(g) == (distinct.tolist(), expected[distinct].tolist())
    assert (g.dense_shape, g.dtype, g.tolist()) == ((50, 3), dtype, expected.tolist())


@pytest.mark.parametrize("height", [3, 1000, 10**6, 2**40])
@pytest.mark.parametrize(("count", "width"), [(1, 1), (64, 5), (5000, 1), (40_000, 8), (300, 700)])
def test_merging_at_each_size(height, count, width):
    random = np.random.default_rng(2)
    ids = (random.random(count) ** 3 * height).astype(np.int64)
    values = random.random((count, width), np.float32)
    distinct, places = np.unique(ids, return_inverse=True)
    rows, sums = _core.merge_rows(Tensor(ids), Tensor(values), height)
    assert_array_equal(rows.asnumpy(), distinct)
    assert_allclose(sums.asnumpy(), summed(places, values, len(distinct)), rtol=1e-6)
    threads = ms.get_num_threads()
    try:
        for count in 1, 5:
            ms.set_num_threads(count)
            again = _core.merge_rows(Tensor(ids), Tensor(values), height)[1]
            assert_array_equal(again.asnumpy(), sums.asnumpy())
    finally:
        ms.set_num_threads(threads)


def test_halves_are_summed_in_float32():
    w = table(4, 1, ms.bfloat16)
    g = ms.grad(lambda: [lookup(w, ops.ones(3, ms.int32), 0) for _ in range(200)], None, w)()
    assert rows_of(g) == ([1], [[600.0]])


def test_which_rows_are_held():
    w = table(4, 1)
    g = ms.grad(lambda: ops.EmbeddingLookup()(w, Tensor([[9, 12], [12, 14]]), 10), None, w)()
    assert rows_of(g) == ([2], [[2.0]])
    assert rows_of(ms.grad(lambda: lookup(w, Tensor([-1, 3, 0]), 0), None, w)())[0] == [0, 3]
    assert rows_of(ms.grad(lambda x: lookup(x, Tensor(2), -2))(Tensor(w))) == ([2], [[1.0]])
    net = mint.nn.Embedding(4, 1, padding_idx=-1, scale_grad_by_freq=True, sparse=True)
    assert rows_of(ms.grad(net, None, net.weight)(Tensor([3, 1, 1]))) == ([1], [[1.0]])
    net = nn.MultiFieldEmbeddingLookup(9, 1, 2)
    inputs = Tensor([[5, 2, 5]]), Tensor([[1.0, 2.0, 4.0]]), Tensor([[0, 1, 1]])
    assert rows_of(ms.grad(net, None, net.embedding_table)(*inputs)) == ([2, 5], [[2.0], [5.0]])


def test_what_stays_dense():
    w, ids = table(), Tensor([1, 1])
    net = nn.EmbeddingLookup(10, 2, target="DEVICE", sparse=False)
    assert type(ms.grad(net, None, net.embedding_table)(ids)) is Tensor
    of_columns = ms.grad(lambda: lookup(w, ids, 1), None, w)()
    of_product = ms.grad(lambda: lookup(w * 3, ids, 0), None, w)()
    assert (type(of_columns), of_columns.tolist()) == (Tensor, [[0, 2]] * 10)
    assert (type(of_product), of_product.sum(1).tolist()) == (Tensor, [0, 12] + [0] * 8)


@pytest.mark.parametrize("product_first", [False, True])
def test_two_lookups_and_a_matmul(product_first):
    w, x = table(), np.array([[2, 3]], np.float32)

    def lookups():
        return lookup(w, Tensor([7, 1]), 0).sum() + 2 * lookup(w, Tensor([[7]], ms.int32), 0).sum()

    def both():
        terms = [lookups, lambda: (Tensor(x) @ w.T).sum()]
        return sum(term() for term in (terms[::-1] if product_first else terms))

    assert rows_of(ms.grad(lookups, None, w)()) == ([1, 7], [[1, 1], [3, 3]])
    expected = summed(np.array([1, 7]), np.array([[1, 1], [3, 3]]), 10) + x
    for g in ms.grad(both, None, [w, w])():
        assert (type(g), g.tolist()) == (Tensor, expected.tolist())
    # A use that the loss does not depend on is no reason to fill in the zeros.
    g, _ = ms.grad(lambda: (lookups(), w.square().sum()), None, w, has_aux=True)()
    assert rows_of(g)[0] == [1, 7]


def test_a_table_that_is_an_argument_and_a_weight():
    w = table(3, 1)
    of_argument, of_weight = ms.grad(lambda x: lookup(x, Tensor([1]), 0), 0, w)(w)
    assert of_argument.tolist() == of_weight.tolist() == [[0], [1], [0]]


def test_rows_own_their_memory():
    a, b, ids, sens = table(), table(), Tensor([1, 4]), ops.ones((2, 2))
    both = ms.grad(lambda: lookup(a, ids, 0) + lookup(b, ids, 0), None, [a, b], sens_param=True)
    first, second = both(sens)
    first.values.mul_(5)
    assert sens.tolist() == [[1, 1]] * 2
    sens[0], ids[0] = 9, 9
    assert rows_of(first) == ([1, 4], [[5, 5]] * 2)
    assert rows_of(second) == ([1, 4], [[1, 1]] * 2)


def test_higher_orders():
    w, ids = table(4, 1, ms.float64), Tensor([2, 2, 0])
    first = ms.grad(lambda: (lookup(w, ids, 0) ** 3).sum(), None, w)
    second = ms.grad(lambda: first().sum(), None, w)()
    assert_allclose(second.asnumpy(), 6 * w.asnumpy() * [[1], [0], [2], [0]])
    # The merged rows are 1 + 3 and 2, so the sum of squares has the slopes 8, 4 and 8.
    squares = ms.grad(lambda v: (RowTensor(Tensor([1, 0, 1]), v, (2,)) * 1).square())
    assert squares(Tensor([1.0, 2.0, 3.0])).tolist() == [8, 4, 8]
    assert ms.grad(lambda g: g.values * 2)(seven_twice())[7].item() == 2


def test_hooks_see_the_whole_gradient():
    w, seen = table(4, 1), []
    w.register_hook(lambda g: seen.append(g.tolist()))
    gradient = ms.grad(lambda: lookup(w, Tensor([2, 0]), 0) * Tensor([[3.0], [0.0]]), None, w)
    assert rows_of(gradient()) == ([0, 2], [[0], [3]])
    assert seen == [[[0], [0], [3], [0]]]
    w.register_hook(lambda g: g + Tensor([[0.0], [0.0], [1.0], [5.0]]))
    assert rows_of(gradient()) == ([0, 2, 3], [[0], [4], [5]])


def test_recomputed_and_in_half_precision():
    net = nn.SequentialCell(nn.EmbeddingLookup(5, 1, "ones"), nn.Dense(1, 1, 3.0))
    net.recompute()
    net.to_float(ms.float16)
    g = ms.grad(net, None, net.trainable_params())(Tensor([4, 4]))[0]
    assert (rows_of(g), g.dtype) == (([4], [[6.0]]), ms.float32)


KEEP_ROWS = {
    "g * 2": 14,
    "Tensor([2.0]) * g": 14,
    "np.float32(2) * g": 14,
    "g / Parameter(2.0)": 3.5,
    "-g": -7,
    "g + g * 2": 21,
    "g - g / 2": 3.5,
    "g.astype(ms.float16)": 7,
    "copy.deepcopy(g)": 7,
    "pickle.loads(pickle.dumps(g))": 7,
    "ops.stop_gradient([g])[0]": 7,
    "ms.jit(lambda grads: grads[0] * 1)((g,))": 7,
    "ms.jit(lambda: g)()": 7,
    "ops.clip_by_global_norm([g], 3.5)[0]": 3.5,
    "ops.clip_by_norm([g], 6.0, float('inf'))[0]": 6,
    "nn.ClipByNorm()(g, Tensor(6.0))": 6,
    "ops.clip_by_value(g, Tensor([-6.0]), 6)": 6,
    "ms.amp.StaticLossScaler(2).unscale([g])[0]": 3.5,
}


@pytest.mark.parametrize("source", KEEP_ROWS)
@pytest.mark.parametrize(
    "make", [seven_twice, lambda: RowTensor(Tensor([7, 7]), Tensor([[3.0], [4.0]]), (10, 1))]
)
def test_what_keeps_rows_merges_them_first(source, make, stays_sparse):
    result = eval(source, {**globals(), "copy": copy, "pickle": pickle, "g": make()})
    assert (type(result), result.shape, set(result.indices.tolist())) == (RowTensor, (10, 1), {7})
    assert result.values.sum().item() == pytest.approx(KEEP_ROWS[source])


def test_facts_and_checks_need_no_zeros(stays_sparse):
    g = seven_twice()
    assert (g.shape, g.size, g.ndim, len(g), ops.dtype(g)) == ((10, 1), 10, 2, 10, ms.float32)
    assert repr(g).startswith("RowTensor(shape=[10, 1], dtype=Float32, indices=Tensor(")
    assert ms.amp.all_finite([g])
    assert not ms.amp.all_finite([RowTensor(Tensor([1, 1]), Tensor([3e38, 3e38]), (2,))])


@pytest.mark.parametrize(
    "source",
    [
        "g.asnumpy()", "np.array(g)", "memoryview(g)", "np.from_dlpack(g)", "Tensor(g)", "g * g",
        "Parameter(g)", "g + 1", "g[6:8]", "ops.square(g).sum()", "g.norm()", "ops.concat([g, g])",
        "g * Tensor([1.0, 2.0])", "1 / (g + 1)", "ops.clip_by_value(g, 1, 6)", "g.T @ g",
        "ops.clip_by_norm(g, 1.0, -1.0)", "ops.assign_add(Parameter(ops.ones((10, 1))), g)",
    ],
)  # fmt: skip
def test_elsewhere_it_is_the_dense_tensor(source):
    dense = Tensor([[0.0]] * 7 + [[7.0], [0.0], [0.0]])
    got, expected = (
        np.asarray(eval(source, {**globals(), "g": g})) for g in (seven_twice(), dense)
    )
    assert_array_equal(got, expected, strict=True)


def test_writes_to_either_form_reach_the_other():
    g = seven_twice()
    g[2] = 1
    assert rows_of(g) == ([2, 7], [[1], [7]])
    g.asnumpy()[7] = 0
    assert rows_of(g * 2) == ([2, 7], [[2], [0]])
    g.values.add_(1)
    assert g.sum().item() == 3
    g.mul_(2)
    assert rows_of(g) == ([2, 7], [[4], [2]])


def test_overloads():
    scale = ops.MultitypeFuncGraph("scale")
    scale.register("Number", "Tensor")(lambda k, g: ops.mul(g, k))
    scale.register("Number", "Number")(lambda k, g: k * g)
    mapped = ops.HyperMap()(ops.partial(scale, 2), (seven_twice(), Tensor(1.0)))
    assert (rows_of(mapped[0]), type(mapped[1])) == (([7], [[14]]), Tensor)
    scale.register("Number", "RowTensor")(
        lambda k, g: RowTensor(g.indices, g.values * -k, g.dense_shape)
    )
    assert rows_of(scale(2, seven_twice())) == ([7], [[-14]])


def test_bad_rows():
    ids, values = Tensor([0, 3]), ops.ones((2, 2))
    with pytest.raises(ValueError, match=r"RowTensor.*values \(2, 2\) and shape \(4, 3\)"):
        RowTensor(ids, values, (4, 3))
    with pytest.raises(TypeError, match=r"RowTensor.*integers"):
        RowTensor(values[0], values, (4, 2))
    for use in (RowTensor.asnumpy, lambda g: g * 2, memoryview):
        with pytest.raises(IndexError, match=r"\[0, 3\).*got 3"):
            use(RowTensor(ids, values, dense_shape=(3, 2)))
