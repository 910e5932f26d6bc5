"""COOTensor and CSRTensor against SciPy's sparse matrices."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import sporeling as ms
from sporeling import Tensor, nn, ops

RANDOM = np.random.default_rng(0)


def pair(shape, density=0.3):
    theirs = sparse.random(*shape, density, "csr", random_state=RANDOM)
    return ms.CSRTensor(*map(Tensor, (theirs.indptr, theirs.indices, theirs.data)), shape), theirs


def assert_same(ours, theirs):
    theirs = sparse.csr_matrix(theirs).sorted_indices()
    assert_array_equal(ours.indptr.asnumpy(), theirs.indptr)
    assert_array_equal(ours.indices.asnumpy(), theirs.indices)
    assert_allclose(ours.values.asnumpy(), theirs.data, 1e-12)
    assert ours.shape == theirs.shape


@pytest.mark.parametrize("density", [0, 0.1, 1])
def test_conversions_products_and_sums(density):
    (a, x), (b, y), (c, z) = (pair(shape, density) for shape in [(6, 5), (5, 7), (6, 5)])
    coo, dense = ops.csr_to_coo(a), y.toarray()
    assert_array_equal(coo.indices.asnumpy().T, x.nonzero())
    assert_array_equal(ops.csr2coo(a.indptr, a.size).asnumpy(), x.tocoo().row)
    assert_array_equal(ops.coo2csr(coo.indices[:, 0], 6).asnumpy(), x.indptr)
    assert_same(ms.COOTensor(coo.indices[::-1], coo.values[::-1], (6, 5)).to_csr(), x)
    assert_same(a.mm(b), x @ y)
    assert_same(ops.csr_mm(a, c, trans_b=True), x @ z.T)
    assert_same(ops.csr_mm(a, c, adjoint_a=True), x.T @ z)
    assert_same(a - c, x - z)
    assert_same(a + a.astype(ms.float64), 2 * x)
    assert_allclose((c.to_dense() - a).asnumpy(), (z - x).toarray())
    assert_allclose((c.to_dense() + coo).asnumpy(), (z + x).toarray())
    assert_same(ops.csr_mul(a, Tensor(dense[:, 0] + 1)), x.multiply(dense[:, 0] + 1))
    assert_allclose(ops.csr_div(a, 4).asnumpy(), x.data / 4)
    for product in (
        a.mm(Tensor(dense)),
        coo @ Tensor(dense),
        ops.csr_mm(a, Tensor(dense.T), False, True),
    ):
        assert_allclose(product.asnumpy(), x @ dense, 1e-12)
    assert_allclose(ops.csr_mv(a, Tensor(dense[:, :1])).asnumpy(), x @ dense[:, :1], 1e-12)
    for axis in 0, 1:
        assert_allclose(ops.csr_reduce_sum(a, axis).asnumpy(), x.sum(axis), 1e-12)
    found = ops.csr_gather(a.indptr, a.indices, Tensor(z.toarray()), (6, 5))
    assert_array_equal(found.asnumpy(), z.toarray()[x.nonzero()])


def test_a_product_in_many_blocks_and_its_gradients():
    (a, x), dense, sens = (
        pair((300, 200)),
        RANDOM.normal(size=(200, 70)),
        RANDOM.normal(size=(300, 70)),
    )
    y, pull_back = ms.vjp(
        lambda v, d: ms.CSRTensor(a.indptr, a.indices, v, a.shape).mm(d), a.values, Tensor(dense)
    )
    of_values, of_dense = pull_back(Tensor(sens))
    assert_allclose(y.asnumpy(), x @ dense, 0, 1e-11)
    assert_allclose(of_values.asnumpy(), (sens @ dense.T)[x.nonzero()], 0, 1e-11)
    assert_allclose(of_dense.asnumpy(), x.T @ sens, 0, 1e-11)


def test_the_cost_follows_the_values():
    size = 3_000_000
    x = ms.COOTensor(Tensor([[size - 1, 5], [5, size - 1]]), Tensor([2.0, 3.0]), (size, size))
    square = ((x + x) @ x).to_coo()
    assert square.indices.tolist() == [[5, 5], [size - 1, size - 1]]
    assert square.values.tolist() == [12, 12]
    assert (x @ ops.ones((size, 1))).sum().item() == 5


def test_the_gradient_of_a_sparse_argument_has_its_places():
    (a, x), (b, y) = pair((4, 5), 0.6), pair((5, 3), 0.6)
    of_a, of_b = ops.GradOperation(get_all=True)(lambda a, b: a.mm(b))(a, b)
    assert_same(ms.vjp(lambda a: a * 2, a)[1](a)[0], 2 * x)
    assert_array_equal(of_a.indices.asnumpy(), x.indices)
    assert_allclose(of_a.values.asnumpy(), y.toarray().sum(1)[x.indices], 1e-12)
    assert_allclose(of_b.values.asnumpy(), x.toarray().sum(0)[y.tocoo().row], 1e-12)


def test_a_graph_network_takes_one_in_graph_mode():
    class Layer(nn.Cell):
        def __init__(self):
            super().__init__()
            self.dense = nn.Dense(2, 1, "ones", has_bias=False)

        @ms.jit
        def construct(self, links, x):
            return links.mm(self.dense(x))

    net, links = Layer(), Tensor([[0.0, 2.0], [1.0, 0.0]]).to_csr()
    y, gradient = ms.value_and_grad(net, None, net.dense.weight)(links, Tensor([[1.0, 2], [3, 4]]))
    assert (y.tolist(), gradient.tolist()) == ([[14], [3]], [[7, 10]])


def test_parts_and_pickles():
    x = ops.make_csr_tensor(Tensor([0, 0, 1]), Tensor([1]), Tensor([[5, 6]]), (2, 2, 2))
    assert b"sporeling.ops" not in (data := pickle.dumps(x))
    assert pickle.loads(data).to_dense().tolist() == [[[0, 0], [0, 0]], [[0, 0], [5, 6]]]
    assert (x.size, x.ndim, x.itemsize, x.dtype) == (2, 3, 8, ms.int64)
    parts = ops.csr_tensor_get_indptr, ops.csr_tensor_get_indices, ops.csr_tensor_get_values
    assert [get(x).tolist() for get in parts] == [[0, 0, 1], [1], [[5, 6]]]
    assert ops.csr_tensor_get_dense_shape(x) == (2, 2, 2)
    for make in ops.make_coo_tensor, ops.make_sparse_tensor:
        y = make(Tensor([[1]]), Tensor([5]), (3,))
        parts = ops.coo_tensor_get_indices(y).tolist(), ops.coo_tensor_get_values(y).tolist()
        assert (*parts, ops.coo_tensor_get_dense_shape(y)) == ([[1]], [5], (3,))


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("ms.CSRTensor(Tensor([0, 2, 1]), i[0, :1], v, (2, 3)).to_dense()", ValueError),
        ("ms.COOTensor(i, v, (2, 2)).to_dense()", ValueError),
        ("ms.COOTensor(-i, v, (2, 3)).to_dense()", ValueError),
        ("ms.COOTensor(i, v, (2, 2)).coalesce()", ValueError),
        ("ms.COOTensor(i, v, (2, 3)) @ ops.ones((2, 2))", ValueError),
        ("ms.COOTensor(i, v, (2, 3)) + ms.COOTensor(i, v, (3, 3))", ValueError),
        ("ms.COOTensor(i, v)", TypeError),
        ("ops.csr_abs(ms.COOTensor(i, v, (2, 3)))", TypeError),
        ("ops.ones(3).to_csr()", ValueError),
    ],
)
def test_misuse(source, error):
    with pytest.raises(error, match="For '"):
        eval(
            source,
            {"ms": ms, "ops": ops, "Tensor": Tensor, "i": Tensor([[0, 2]]), "v": Tensor([1.0])},
        )
