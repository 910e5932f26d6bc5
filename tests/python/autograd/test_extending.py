"""Taylor series, operators on arrays, and hooks on saved values."""

import weakref

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from scipy.special import factorial

import sporeling as ms
from sporeling import Tensor, nn, ops


def test_a_jet_is_that_of_the_composed_polynomials():
    curves = np.random.default_rng(0).normal(size=(2, 5, 3))
    points, series = ([Tensor(c[k]) for c in curves] for k in (0, slice(1, None)))
    values, derivatives = ops.jet(lambda x, y: (x * x * y, x.sum()), points, series)
    for i in range(3):
        x, y = (Polynomial(c[:, i] / factorial(range(5))) for c in curves)
        expected = (x * x * y).coef[:5] * factorial(range(5))
        assert_allclose([values[0][i].item(), *derivatives[0][:, i].tolist()], expected, 1e-12)
    assert_allclose(derivatives[1].asnumpy(), curves[0, 1:].sum(1), 1e-12)


def test_a_derivative_has_a_gradient_for_weights():
    w, x = ms.Parameter(Tensor(2.0)), np.array([0, 1, 2])
    fifth = ms.value_and_grad(
        lambda: ops.derivative(lambda x: ops.sin(w * x), Tensor(x), 5)[1], None, w
    )
    value, gradient = fifth()
    assert_allclose(value.asnumpy(), 32 * np.cos(2 * x), 1e-5)
    assert_allclose(gradient.item(), sum(80 * np.cos(2 * x) - 32 * x * np.sin(2 * x)), 1e-5)


def test_misused_series():
    for order in 0, 13:
        with pytest.raises(ValueError, match="'order' must be in"):
            ops.derivative(ops.sin, Tensor(1.0), order)
    with pytest.raises(ValueError, match="'series' needs the shapes"):
        ops.jet(ops.sin, ops.ones(2), ops.ones((3, 1)))


def test_a_custom_operator_with_two_results():
    def bprop(x, y, out, dout):
        return dout[0] + dout[1] * y, dout[0] + dout[1] * x

    kinds = [ops.DataType.F32_Default] * 4
    info = ops.CustomRegOp().input(0, "x").output(0, "y").dtype_format(*kinds).get_op_info()
    function = ops.custom_info_register(info)(lambda x, y: (np.add(x, y), (x * y).astype(float)))
    both = ops.Custom(function, lambda x, y: (x, y), lambda x, y: (x, y), "pyfunc", bprop)
    results, gradients = ms.value_and_grad(both, (0, 1))(Tensor([2.0]), Tensor([5.0]))
    assert [x.item() for x in (*results, *gradients)] == [7, 10, 6, 3]
    assert results[1].dtype is ms.float32


def test_a_custom_operator_makes_nothing_up():
    x = Tensor([0.0, 3.0])
    assert ops.Custom(np.flatnonzero, (-1,), ms.int32)(x).tolist() == [1]
    ops.Custom(lambda x: x)(x)[0] = 9
    assert x.tolist() == [0, 3]
    with pytest.raises(NotImplementedError, match="needs a 'bprop'"):
        ms.grad(ops.Custom(np.sin))(x)
    with pytest.raises(ValueError, match=r"says \(3,\), but 'func' returned \(2,\)"):
        ops.Custom(np.sin, (3,))(x)
    compiled = ops.Custom("add.so:Add", (2,), ms.float32, "aot")
    with pytest.raises(NotImplementedError, match="only the 'func_type' 'pyfunc'"):
        compiled(x)


DOUBLING = ms.saved_tensors_hooks(lambda x: x.asnumpy() * 2, Tensor)


def test_hooks_decide_what_the_gradient_reads_in_their_block_alone():
    def inside(x):
        with DOUBLING:
            y = x * x
        return y + x * x

    x = Tensor(3.0)
    assert ms.grad(inside)(x).item() == 12 + 6
    assert (
        ms.grad(ms.register_saved_tensors_hooks(lambda x: -x, lambda x: x)(ops.square))(x).item()
        == -6
    )
    with DOUBLING:
        assert ms.grad(lambda x: x * x)(x).item() == 12
    assert ms.grad(lambda x: x * x)(x).item() == 6


def test_packed_values_are_unpacked_and_freed_one_by_one():
    class Box:
        def __init__(self, x):
            self.x = x
            boxes.add(self)

    boxes, alive = weakref.WeakSet(), []
    with ms.saved_tensors_hooks(Box, lambda box: alive.append(len(boxes)) or box.x):
        ms.grad(lambda x: x.sin().sin().sin())(Tensor(1.0))
    assert (alive, len(boxes)) == ([3, 2, 1], 0)


def test_hooks_with_writes_higher_orders_and_recomputing():
    def overwriting(x):
        y = x + 0
        z = y * y
        y.mul_(0)
        return z + ms.recompute(lambda x: (x * x) * x, x)

    with ms.saved_tensors_hooks(lambda x: x, lambda x: x):
        assert ms.grad(overwriting)(Tensor(3.0)).item() == 6 + 27
        assert ms.grad(ms.grad(overwriting))(Tensor(3.0)).item() == 2 + 18


def test_hooks_of_one_cell():
    net = nn.SequentialCell(
        nn.Dense(1, 1, 3.0, has_bias=False), nn.Dense(1, 1, 5.0, has_bias=False)
    )
    net(x := Tensor([[1.0]]))
    net[1].register_saved_tensors_hooks(lambda x: x, lambda x: x * 10)
    assert [g.item() for g in ms.grad(net, None, net.trainable_params())(x)] == [50, 30]


@pytest.mark.parametrize(
    ("pack", "unpack", "error"),
    [
        (lambda x: 1 / 0, lambda x: x, ZeroDivisionError),
        (lambda x: x, lambda x: None, TypeError),
        (lambda x: x, lambda x: x[None], ValueError),
    ],
)
def test_a_failing_hook_leaves_nothing_behind(pack, unpack, error):
    with pytest.raises(error), ms.saved_tensors_hooks(pack, unpack):
        ms.grad(ops.square)(Tensor(3.0))
    assert ms.grad(ops.square)(Tensor(3.0)).item() == 6
